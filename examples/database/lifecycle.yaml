# The chart's day two. Helm ignores this file, and packages it with the chart.
chart: .

phases:
  backup:
    description: Saves the database to a new file on this machine.
    args:
      file: {description: The file to write}
  restore:
    description: Puts back the tables of a backup.
    args:
      file: {description: A file that `backup` wrote}
  rotate:
    description: Gives the user postgres a new password, and restarts the workloads that read it.

manifest_plan:
  backup:
    - action: exec
      name: back up to {{ args.file }}
      params:
        resources: &server statefulset/{{ values.fullnameOverride or release.name }}
        command: pg_dump --username postgres --format custom --lock-wait-timeout 60s
        stdout: "{{ args.file }}"
        timeout: 12h

  # In one transaction, so a restore that fails changes nothing.
  restore:
    - action: exec
      name: restore from {{ args.file }}
      confirm: This replaces the tables that are in {{ args.file }}.
      params:
        resources: *server
        command: pg_restore --username postgres --dbname postgres --clean --if-exists --single-transaction
        stdin: "{{ args.file }}"
        timeout: 12h

  rotate:
    - action: rotate-credentials
      params:
        resources: *server
        secret: "{{ values.fullnameOverride or release.name }}"
        key: password
        restart: true
        # psql's \password sends the server only a salted hash. It asks twice.
        command:
          - sh
          - -ec
          - |
            password=$(cat)
            printf '%s\n' "$password" "$password" | psql --username postgres --command '\password postgres'
