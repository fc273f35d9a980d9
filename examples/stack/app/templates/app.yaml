apiVersion: events.example.com/v1
kind: Topic
metadata:
  name: {{ .Release.Name }}-orders
  annotations:
    kubectl-lifecycle.dev/ready-when: condition=Ready
    # A topic counts as data. Without this line a delete would keep it, and with it the operator.
    kubectl-lifecycle.dev/data: "false"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      app: {{ .Release.Name }}
  template:
    metadata:
      labels:
        app: {{ .Release.Name }}
    spec:
      containers:
        - name: shop
          image: {{ .Values.image }}
          env:
            - name: GREETING
              value: {{ .Values.greeting | quote }}
            {{- include "database" . | nindent 12 }}
          command: [sh, -c, 'echo "$GREETING"; trap exit TERM; sleep 2147483647 & wait']
          readinessProbe:
            exec:
              command: [psql, --command, SELECT count(*) FROM orders]
            periodSeconds: 2
            timeoutSeconds: 5
