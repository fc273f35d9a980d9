apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-migrate
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: migrate
          image: {{ .Values.image }}
          env: {{- include "database" . | nindent 12 }}
          command: [sh, -ec]
          args:
            - |
              until pg_isready --quiet; do sleep 1; done
              psql --command 'CREATE TABLE IF NOT EXISTS orders (id serial PRIMARY KEY)'
