# One PostgreSQL server, with a generated password and a volume that outlives mistakes.
#
#   kubectl lifecycle run init -n db --create-namespace
#   kubectl lifecycle run update -n db --set memory=1Gi
#   kubectl lifecycle run backup -n db --arg file=monday.dump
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

phases:
  backup:
    description: Saves the database to a new file on this machine.
    args:
      file: {description: The file to write}
  restore:
    description: Replaces the database's contents with those of a backup.
    args:
      file: {description: A file that `backup` wrote}
  rotate:
    description: Gives the user postgres a new password.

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
    # Sets the volume to Retain, so that deleting the PVC or the namespace leaves the data.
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

  # One consistent snapshot, in the format that lets pg_restore notice a file that is cut short.
  backup:
    - action: exec
      name: back up {{ values.database }} to {{ args.file }}
      file: statefulset
      params:
        command: pg_dump --username postgres --format custom --lock-wait-timeout 60s --dbname {{ values.database }}
        stdout: "{{ args.file }}"
        timeout: 12h

  # In one transaction, so a restore that fails or is cut off changes nothing. Tables that the backup lacks stay.
  restore:
    - action: exec
      name: restore {{ values.database }} from {{ args.file }}
      confirm: This replaces the tables of the database {{ values.database }} with those in {{ args.file }}.
      file: statefulset
      params:
        command: pg_restore --username postgres --clean --if-exists --single-transaction --dbname {{ values.database }}
        stdin: "{{ args.file }}"
        timeout: 12h
    # A backup holds no statistics for the query planner.
    - action: exec
      name: analyze {{ values.database }}
      file: statefulset
      params:
        command: vacuumdb --username postgres --analyze-only --dbname {{ values.database }}
        timeout: 12h

  rotate:
    - action: rotate-credentials
      name: rotate the password of postgres
      file: statefulset
      params:
        secret: "{{ release.name }}-credentials"
        key: password
        # The password reaches psql by its environment, so it is on no command line, and the session logs no
        # statement. A cut connection would give a short password, which is refused.
        command:
          - sh
          - -ec
          - |
            NEW_PASSWORD=$(cat)
            test "${#NEW_PASSWORD}" -ge 32
            export NEW_PASSWORD PGOPTIONS='-c log_statement=none -c log_min_duration_statement=-1 -c log_min_error_statement=panic'
            psql --username postgres --quiet --set ON_ERROR_STOP=1 <<'SQL'
            \getenv password NEW_PASSWORD
            ALTER ROLE postgres PASSWORD :'password';
            SQL
    - action: run-phase
      params: {phase: test}

  delete:
    - action: delete
      file: statefulset
    - action: delete
      file: service
    - action: delete
      file: login-check
