# An operator, a database and an application that uses both, in two environments that differ by their variables.
#
#   kubectl lifecycle diff -e staging
#   kubectl lifecycle run init -e staging
#   kubectl lifecycle run update -e staging -l tier=web --var greeting=Ahoy
#   kubectl lifecycle rollback --stack -e staging
#   kubectl lifecycle run delete -e staging      # keeps the database's volume and password
name: shop
namespace: "{{ variables.namespace }}"

variables:
  image: postgres:15 # any image with sh and psql
  replicas: 1
  greeting: Hello
  db: {memory: 256Mi, storage: 1Gi}

releases:
  operator:
    path: ./operator
    create_namespace: true
    crds: update
  db:
    path: ../postgresql
    labels: {tier: data}
    values: [{database: shop, memory: "{{ variables.db.memory }}", storage: "{{ variables.db.storage }}"}]
  app:
    path: ./app
    labels: {tier: web}
    needs: [operator, db]
    values: [app.yaml.j2]

environments:
  staging:
    variables: {namespace: shop-staging}
  prod:
    # context: prod      # name the kubeconfig context, and the environment runs on no other
    variables: [prod.yaml]
