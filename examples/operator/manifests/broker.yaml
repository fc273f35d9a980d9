apiVersion: messaging.example.com/v1
kind: Broker
metadata:
  name: main
  finalizers: [messaging.example.com/teardown]
