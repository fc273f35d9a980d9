apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
spec:
  selector:
    app: {{ .Release.Name }}
  ports:
    - port: 80
      targetPort: http
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  selector:
    matchLabels:
      app: {{ .Release.Name }}
  template:
    metadata:
      labels:
        app: {{ .Release.Name }}
    spec:
      containers:
        - name: server
          image: {{ .Values.image }}
          env:
            - name: GREETING
              value: {{ .Values.greeting | quote }}
          command: [sh, -c]
          args:
            - |
              echo "$GREETING" >/tmp/index.html
              trap exit TERM
              httpd -f -p 8080 -h /tmp & wait
          ports:
            - name: http
              containerPort: 8080
          readinessProbe:
            httpGet:
              port: http
            periodSeconds: 1
