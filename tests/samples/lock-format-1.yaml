# Written by `kubectl lifecycle pin`. Commit it, and move a chart with `pin --update NAME`.
format: 1
charts:
- chart: app
  repo: https://charts.example.com
  constraint: ^1.2
  version: 1.10.0
  digest: sha256:87428fc522803d31065e7bce3cf03fe475096631e5e07bbd7a0fde60c4cf25c7
  usedBy:
  - lifecycle.yaml
- chart: oci://registry.example.com/charts/db
  version: 2.0.0
  digest: sha256:0263829989b6fd954f72baaf2fc64bc2e2f01d692d4de72986ea808f6e99813f
  usedBy:
  - lifecycle.yaml
