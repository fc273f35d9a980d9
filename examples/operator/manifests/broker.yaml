apiVersion: messaging.example.com/v1
kind: Broker
metadata:
  name: main
  # A finalizer makes a resource count as data. This broker stores nothing.
  annotations: {kubectl-lifecycle.dev/data: "false"}
  finalizers: [messaging.example.com/teardown]
