# One PostgreSQL server, with a generated password and a volume that outlives mistakes.
#
#   kubectl lifecycle run init -n db --create-namespace
#   kubectl lifecycle run update -n db --set memory=1Gi
#   kubectl lifecycle run delete -n db         # keeps the volume and the password
name: postgresql

values:
  image: postgres:15
  database: app
  storage: 1Gi
  storageClass: "" # the cluster's default
  cpu: 100m
  memory: 512Mi

notes: |
  PostgreSQL listens on {{ release.name }}.{{ release.namespace }}.svc:5432, database {{ values.database }}, user postgres.
  Its password:
    kubectl get secret {{ release.name }}-credentials -n {{ release.namespace }} -o 'jsonpath={.data.password}' | base64 -d

manifest_plan:
  init:
    # Fills the Secret that the StatefulSet reads, and never overwrites it.
    - action: create-credentials
    - action: apply
      file: claim
      skip_if_exists: true
    - action: apply
      file: service
    - action: apply
      file: statefulset
    - action: wait-ready
    # Sets the volume to Retain, so that deleting the claim or the namespace leaves the data.
    - action: protect-volume
      file: claim

  update:
    - action: apply
      file: service
    - action: apply
      file: statefulset
    - action: wait-ready

  restart:
    - action: rollout-restart
      file: statefulset
      # Shortens the shutdown, and so the time without a database.
      pre:
        - action: exec
          params:
            command: [psql, --username, postgres, --command, CHECKPOINT]
      post:
        - action: wait-ready

  # Logs in as a client would: over the network, with the password.
  test:
    - action: run-job
      file: login-check

  delete:
    - action: delete
      file: statefulset
    - action: delete
      file: service
    - action: delete
      file: login-check
