# A web server with weighted hooks. Helm and `kubectl lifecycle` can take turns on its release.
#
#   kubectl lifecycle plan init                # the hooks, in the order they will run
#   kubectl lifecycle run init -n web --create-namespace
#   kubectl lifecycle run test -n web
apiVersion: v2
name: greeter
description: A web server with weighted hooks
version: 0.1.0
