# A small operator, installed and torn down by a plan alone.
#
# A chart needs a Job, an account and a role for each step of such a teardown. Here the steps run with
# your own rights, are previewed, and say what they wait for.
#
#   kubectl lifecycle run init -n queues --create-namespace
#   kubectl lifecycle run delete -n queues
name: broker-operator

values:
  image: alpine/kubectl:1.34.1 # any image with sh and kubectl

manifest_plan:
  init:
    # Other namespaces may share the definitions, so the plan neither takes them over nor deletes them.
    - action: apply
      file: crds
      skip_if_exists: true
    - action: apply
      file: operator
    - action: apply
      file: broker
    - action: wait-ready
      file: operator
    - action: wait-ready
      file: broker
      params:
        for: condition=Ready

  delete:
    # Stop while anyone still uses the broker.
    - action: require-absent
      params:
        resources: [queues.messaging.example.com]
    # The operator must be alive to release the broker's finalizer.
    - action: delete
      file: broker
    - action: wait-deleted
      params:
        resources: [deployments, pods]
        selector: app=broker
    - action: delete
      file: operator
    # The operator would recreate this one, so it goes last.
    - action: delete
      params:
        resources: [configmap/broker-operator-state]
