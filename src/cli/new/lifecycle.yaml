# `kubectl lifecycle plan` shows these steps, and `kubectl lifecycle run PHASE` runs them.
# To have an editor check this file, run `kubectl lifecycle schema > lifecycle.schema.json` and add
# the comment `yaml-language-server: $schema=lifecycle.schema.json` on a line of its own.
name: "@NAME@"

# Defaults for the .j2 manifests. --set and --values override them.
values:
  image: "" # yours, such as nginx:1.27. Until it is set there is no Deployment
  replicas: 1
  greeting: Hello

notes: |
  {% if values.image -%}
  {{ release.name }} runs {{ values.image }}.
  {%- else -%}
  {{ release.name }} has its ConfigMap and no pods yet. Set `image` in lifecycle.yaml, then run the update phase.
  {%- endif %}

manifest_plan:
  init:
    - action: apply
      file: config
    - action: apply
      file: deployment
    - action: wait-ready

  update:
    - action: apply
      file: config
    - action: apply
      file: deployment
    - action: wait-ready

  restart:
    - action: rollout-restart
      file: deployment
    - action: wait-ready

  delete:
    - action: delete
      file: deployment
    - action: delete
      file: config
