# values: {}

# A phase that is not written here is the chart's own. To add these two, remove the comment signs and fill in the commands.
# phases:
#   backup:
#     args: {file: {description: The local file to write}}
#   restore:
#     args: {file: {description: The local file to read}}
# manifest_plan:
#   backup:
#     - action: exec
#       params:
#         resources: @WORKLOAD@
#         command: [a-command-that-prints-the-data]
#         stdout: "{{ args.file }}"
#   restore:
#     - action: exec
#       confirm: This replaces the data with the backup.
#       params:
#         resources: @WORKLOAD@
#         command: [a-command-that-reads-the-data]
#         stdin: "{{ args.file }}"
