"""Manifests shaped like a large chart's rendering, for `lint`: about 2 KB an object, with hooks and a fault in each service."""

CONTAINER = """\
        - name: {name}
          image: localhost/tools:1
          envFrom:
            - configMapRef:
                name: {service}
          env:
{variables}
          volumeMounts:
            - name: settings
              mountPath: /etc/{name}
"""
SERVICE = """\
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {service}
data:
  settings.conf: |
{settings}
---
apiVersion: v1
kind: Service
metadata:
  name: {service}
spec:
  selector:
    app: {service}
  ports:
    - port: 80
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {service}-migrate
  annotations:
    helm.sh/hook: post-install,post-upgrade
spec:
  template:
    spec:
      restartPolicy: OnFailure
      containers:
{migrate}\
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {service}
spec:
  selector:
    matchLabels:
      app: {service}
  template:
    metadata:
      labels:
        app: {service}
    spec:
      initContainers:
        - name: wait
          image: localhost/tools:1
          command: [sh, -c, "kubectl wait --for condition=complete job/{service}-migrate"]
      containers:
{containers}\
"""


def service(name: str) -> str:
    variables = "\n".join(f"            - name: OPTION_{n}\n              value: value-{n}" for n in range(20))
    migrate, *containers = (CONTAINER.format(name=n, service=name, variables=variables) for n in ("migrate", "a", "b"))
    settings = "\n".join(f"    option_{n} = some value of {name}" for n in range(60))
    return SERVICE.format(service=name, settings=settings, migrate=migrate, containers="".join(containers))


def rendering(size: int) -> str:
    return "".join(service(f"s{index}") for index in range(size // len(service("s100")) + 2))
