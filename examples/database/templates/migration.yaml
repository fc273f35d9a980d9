{{- $name := .Values.fullnameOverride | default .Release.Name }}
{{- with .Values.migration }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}-migration
  annotations: {helm.sh/hook: pre-upgrade}
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      securityContext: {{ toJson $.Values.podSecurityContext }}
      containers:
        - name: psql
          image: {{ $.Values.image }}
          securityContext: {{ toJson $.Values.securityContext }}
          command: [psql, --host, {{ $name }}, --username, postgres, --command, {{ quote . }}]
          env:
            - {name: PGPASSWORD, valueFrom: {secretKeyRef: {name: {{ $name }}, key: password}}}
{{- end }}
