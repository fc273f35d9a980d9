# Within an event the lowest weight runs first, so the settings exist before any Job that reads them.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-hook-settings
  annotations:
    helm.sh/hook: pre-install,pre-upgrade,pre-delete,test
    helm.sh/hook-weight: "-10"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
data:
  SCHEMA: {{ .Chart.Version | quote }}
  URL: http://{{ .Release.Name }}
---
{{ include "greeter.job" (dict "root" . "name" "migrate" "events" "pre-install,pre-upgrade" "weight" 0
  "script" "echo migrated to schema $SCHEMA") }}
---
# By name alone this would run before the migration.
{{ include "greeter.job" (dict "root" . "name" "fill" "events" "pre-install" "weight" 5
  "script" "echo filled the tables") }}
---
{{ include "greeter.job" (dict "root" . "name" "backup" "events" "pre-delete" "weight" 0
  "script" "echo backed up schema $SCHEMA") }}
---
{{ include "greeter.job" (dict "root" . "name" "check" "events" "test" "weight" 0
  "script" "for try in 1 2 3 4 5; do timeout 5 wget -q -O - $URL && exit; sleep 1; done; exit 1") }}
