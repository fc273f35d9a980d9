image: postgres:15
fullnameOverride: ""
replicas: 1 # each is a database of its own
password: "" # generated if empty
size: 1Gi
storageClass: ""
migration: "" # SQL that a pre-upgrade hook runs
check: SELECT 1 # SQL that the test hook runs
podSecurityContext: {}
securityContext: {}
retentionPolicy: {}
