{{/* A hook Job. Takes the chart's context as `root`, and `name`, `events`, `weight` and `script`. */}}
{{- define "greeter.job" -}}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .root.Release.Name }}-{{ .name }}
  annotations:
    helm.sh/hook: {{ .events }}
    helm.sh/hook-weight: {{ .weight | quote }}
    # A failed Job stays for inspection, and is replaced by the next attempt.
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: {{ .name }}
          image: {{ .root.Values.image }}
          command: [sh, -c, {{ .script | quote }}]
          envFrom:
            - configMapRef:
                name: {{ .root.Release.Name }}-hook-settings
{{- end }}
