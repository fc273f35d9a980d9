# An operator, a database and an application that uses both, in two environments.
#
#   kubectl lifecycle diff -e staging
#   kubectl lifecycle run init -e staging
#   kubectl lifecycle run update -e staging --only app
#   kubectl lifecycle run delete -e staging      # keeps the database's volume and password
name: shop

releases:
  operator:
    path: ./operator
    create_namespace: true
    crds: update
  db:
    path: ../postgresql
    values: [{database: shop}]
  app:
    path: ./app
    needs: [operator, db]
    values: [app.yaml]

environments:
  staging:
    namespace: shop-staging
    releases:
      db:
        values: [{memory: 256Mi}]
  prod:
    # context: prod      # name the kubeconfig context, and the environment runs on no other
    namespace: shop
    releases:
      db:
        values: [{storage: 10Gi}]
      app:
        values: [prod.yaml]
