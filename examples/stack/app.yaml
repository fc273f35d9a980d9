database:
  host: db
  name: shop
  secret: db-credentials
