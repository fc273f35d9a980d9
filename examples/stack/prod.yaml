namespace: shop
replicas: 2
greeting: Welcome
db: {memory: 512Mi, storage: 10Gi}
