{{- $name := .Values.fullnameOverride | default .Release.Name }}
apiVersion: v1
kind: Pod
metadata:
  name: {{ $name }}-test
  annotations: {helm.sh/hook: test, helm.sh/hook-delete-policy: "before-hook-creation,hook-succeeded"}
spec:
  restartPolicy: Never
  securityContext: {{ toJson .Values.podSecurityContext }}
  containers:
    - name: psql
      image: {{ .Values.image }}
      securityContext: {{ toJson .Values.securityContext }}
      command: [psql, --host, {{ $name }}, --username, postgres, --command, {{ quote .Values.check }}]
      env:
        - {name: PGPASSWORD, valueFrom: {secretKeyRef: {name: {{ $name }}, key: password}}}
