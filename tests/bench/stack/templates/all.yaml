apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}}
data: {release: {{ .Release.Name }}}
{{- range $i := until 3 }}
{{- $name := printf "%s-s%d" $.Release.Name $i }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: {{ $name }}}
---
apiVersion: v1
kind: Secret
metadata: {name: {{ $name }}}
stringData: {token: {{ $name }}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ $name }}}
data: {service: {{ $name }}}
---
apiVersion: v1
kind: Service
metadata: {name: {{ $name }}}
spec:
  clusterIP: None
  selector: {app: {{ $name }}}
  ports: [{port: 80}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ $name }}}
spec:
  replicas: 0
  selector:
    matchLabels: {app: {{ $name }}}
  template:
    metadata:
      labels: {app: {{ $name }}}
    spec:
      serviceAccountName: {{ $name }}
      containers:
        - name: main
          image: localhost/tools:1
          envFrom: [{configMapRef: {name: {{ $name }}}}, {secretRef: {name: {{ $name }}}}]
{{- end }}
