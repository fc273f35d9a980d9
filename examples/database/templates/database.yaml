{{- $name := .Values.fullnameOverride | default .Release.Name }}
{{- $live := (lookup "v1" "Secret" .Release.Namespace $name).data | default dict }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
data:
  password: {{ .Values.password | b64enc | default (get $live "password") | default (randAlphaNum 16 | b64enc) }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
spec:
  selector: {app: {{ $name }}}
  ports: [{name: postgresql, port: 5432}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
spec:
  replicas: {{ .Values.replicas }}
  serviceName: {{ $name }}
  selector:
    matchLabels: {app: {{ $name }}}
  {{- with .Values.retentionPolicy }}
  persistentVolumeClaimRetentionPolicy: {{ toJson . }}
  {{- end }}
  template:
    metadata:
      labels: {app: {{ $name }}}
    spec:
      securityContext: {{ toJson .Values.podSecurityContext }}
      containers:
        - name: postgresql
          image: {{ .Values.image }}
          securityContext: {{ toJson .Values.securityContext }}
          env:
            - {name: PGDATA, value: /data/postgresql}
            - {name: POSTGRES_PASSWORD, valueFrom: {secretKeyRef: {name: {{ $name }}, key: password}}}
          readinessProbe:
            exec: {command: [pg_isready, --host, 127.0.0.1, --username, postgres]}
            periodSeconds: 2
            timeoutSeconds: 5
          volumeMounts: [{name: data, mountPath: /data}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.storageClass }}
        storageClassName: {{ . }}
        {{- end }}
        resources:
          requests: {storage: {{ .Values.size }}}
