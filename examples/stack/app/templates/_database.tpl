{{- define "database" -}}
- name: PGHOST
  value: {{ .Values.database.host }}
- name: PGDATABASE
  value: {{ .Values.database.name }}
- name: PGUSER
  value: postgres
- name: PGPASSWORD
  valueFrom:
    secretKeyRef:
      name: {{ .Values.database.secret }}
      key: password
{{- end }}
