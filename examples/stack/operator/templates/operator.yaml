apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .Release.Name }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ .Release.Name }}
rules:
  - apiGroups: [events.example.com]
    resources: [topics, topics/status]
    verbs: [get, list, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ .Release.Name }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ .Release.Name }}
subjects:
  - kind: ServiceAccount
    name: {{ .Release.Name }}
    namespace: {{ .Release.Namespace }}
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
      serviceAccountName: {{ .Release.Name }}
      containers:
        - name: operator
          image: {{ .Values.image }}
          command: [sh, -c]
          args:
            - |
              trap exit TERM
              topics=topics.events.example.com
              columns=custom-columns=:.metadata.name,:.metadata.deletionTimestamp,:.status.conditions[0].status
              while sleep 1; do
                kubectl get $topics --no-headers -o "$columns" | while read -r name deleted ready; do
                  if [ "$deleted" != '<none>' ]; then
                    kubectl patch $topics "$name" --type merge -p '{"metadata": {"finalizers": null} }'
                  elif [ "$ready" != True ]; then
                    kubectl patch $topics "$name" --type merge -p '{"metadata": {"finalizers": ["events.example.com/drain"]} }' &&
                      kubectl patch $topics "$name" --subresource status --type merge \
                        -p '{"status": {"conditions": [{"type": "Ready", "status": "True"}]} }'
                  fi
                done
              done
