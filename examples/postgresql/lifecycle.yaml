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

  # One consistent snapshot, in the format that lets pg_restore notice a file that is cut short. pg_dump leaves out the
  # roles, so they follow on a last line, which pg_restore ignores.
  backup:
    - action: exec
      name: back up {{ values.database }} to {{ args.file }}
      file: statefulset
      params:
        stdout: "{{ args.file }}"
        timeout: 12h
        command:
          - sh
          - -ec
          - |
            export PGUSER=postgres PGDATABASE="$1" PGOPTIONS='-c client_connection_check_interval=1s'
            pg_dump --format custom --lock-wait-timeout 60s
            roles=$(pg_dumpall --roles-only)
            printf '\nroles: %s\n' "$(printf '%s\n' "$roles" | gzip | base64 | tr -d '\n')"
          - backup
          - "{{ values.database }}"

  # Fills a new database, and swaps it in only when it is whole. So nothing that came after the backup remains, and a
  # restore that fails leaves the old database as it was. It needs room for both, and for the backup in the pod's /tmp.
  restore:
    - action: exec
      name: restore {{ values.database }} from {{ args.file }}
      confirm: This replaces the database {{ values.database }} with the one in {{ args.file }}, and disconnects its clients.
      file: statefulset
      params:
        stdin: "{{ args.file }}"
        timeout: 12h
        command:
          - sh
          - -ec
          - |
            export PGUSER=postgres PGDATABASE=template1
            export PGOPTIONS='-c client_connection_check_interval=1s -c client_min_messages=warning'
            sql() { psql --no-psqlrc --quiet --tuples-only --no-align --set ON_ERROR_STOP=1 "$@"; }
            discard() { dropdb --if-exists --force "$1"; }
            clean_up() { cd /; rm -rf /tmp/lifecycle-restore; discard restore_incoming; }
            clean_up
            trap clean_up EXIT
            trap 'exit 1' INT TERM
            mkdir -m 700 /tmp/lifecycle-restore
            cd /tmp/lifecycle-restore
            cat >dump

            # The database's own definition (owner, encoding, settings and grants), under the new name.
            pg_restore --create --list dump >contents
            grep -E '^[0-9; ]+ (DATABASE|(ACL|COMMENT) - DATABASE) ' contents >entries
            pg_restore --create --use-list entries --file original.sql dump
            sed -E '/^\\connect /d
              /^(CREATE|ALTER|COMMENT|GRANT|REVOKE) /s/DATABASE ("[^"]*"|[^ ]+)/DATABASE restore_incoming/' original.sql >database.sql

            # The roles that this server lacks. Those that it has keep their passwords and attributes.
            tail -n 1 dump | sed -n 's/^roles: //p' | base64 -d >roles.sql.gz
            if [ -s roles.sql.gz ]; then
              gunzip roles.sql.gz
              sql --command "SELECT format(E'CREATE ROLE %1\$I;\nALTER ROLE %1\$I ', rolname) FROM pg_roles" >present
              grep -vFf present roles.sql | sql --single-transaction --file -
            fi

            # A plain pg_dump has no roles, so add each one that it turns out to need, and start again.
            load() {
              discard restore_incoming && sql --file database.sql >/dev/null &&
                pg_restore --exit-on-error --dbname restore_incoming dump
            }
            until load 2>errors; do
              role=$(sed -n 's/.*ERROR:  role "\(.*\)" does not exist$/\1/p' errors)
              [ -n "$role" ] || { cat errors >&2; exit 1; }
              createuser --no-login -- "$role"
              echo "created the role $role, which cannot log in"
            done

            # Let the old database's transactions finish; it may also have been dropped. Then swap, in one transaction.
            discard restore_replaced
            sql --set database="$1" <<'SQL'
            SELECT format('CREATE DATABASE %I', :'database') WHERE :'database' NOT IN (SELECT datname FROM pg_database) \gexec
            \connect :"database"
            SELECT format('BEGIN; LOCK %s; COMMIT', oid::regclass) FROM pg_class
              WHERE relkind = 'r' AND relnamespace::regnamespace::text !~ '^pg_' \gexec
            SQL
            swap() {
              sql --single-transaction --set database="$1" --file - >/dev/null <<'SQL'
            SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = :'database' \;
            ALTER DATABASE :"database" RENAME TO restore_replaced;
            ALTER DATABASE restore_incoming RENAME TO :"database";
            SQL
            }
            # A client may connect just before the rename.
            swap "$1" || swap "$1" || swap "$1"
            discard restore_replaced
          - restore
          - "{{ values.database }}"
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
        # psql's \password sends the server only a salted hash, so no log or statistic can hold the password.
        # It asks twice.
        command:
          - sh
          - -ec
          - |
            password=$(cat)
            printf '%s\n' "$password" "$password" | psql --username postgres --command '\password postgres'
    - action: run-phase
      params: {phase: test}

  delete:
    - action: delete
      file: statefulset
    - action: delete
      file: service
    - action: delete
      file: login-check
