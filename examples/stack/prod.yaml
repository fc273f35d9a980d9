replicas: 2
greeting: Welcome
