image: postgres:15 # any image with sh and psql
replicas: 1
greeting: Hello
database:
  host: postgresql
  name: app
  secret: postgresql-credentials
