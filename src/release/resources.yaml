apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: releases.kubectl-lifecycle.dev
spec:
  group: kubectl-lifecycle.dev
  scope: Namespaced
  names: {kind: Release, plural: releases, singular: release, categories: [lifecycle]}
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Revision, type: integer, jsonPath: .spec.version}
        - {name: Status, type: string, jsonPath: .status.code}
        - {name: Source, type: string, jsonPath: .spec.source.name}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Details, type: string, jsonPath: .status.details, priority: 1}
      schema:
        openAPIV3Schema:
          description: A release of kubectl lifecycle. It mirrors the release's records, and editing it changes nothing.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              properties:
                release: {type: string}
                version: {type: integer}
                source:
                  type: object
                  properties:
                    kind: {type: string}
                    name: {type: string}
                    version: {type: string}
                values: {description: The names of the values that were given., type: array, items: {type: string}}
                manifest: {description: The objects as Kind/name., type: array, items: {type: string}}
                hooks: {description: The hooks as Kind/name., type: array, items: {type: string}}
                plan: {description: The name of the plan file., type: string}
                disableHooks: {type: boolean}
                recreate: {type: boolean}
                timeout: {description: The limit on each wait in seconds., type: integer}
                purge: {type: boolean}
                dryRun: {type: boolean}
            status:
              type: object
              properties:
                code: {type: string}
                details: {type: string}
                notes: {type: string}
                lastDeployedVersion: {type: integer}
                firstDeployed: {type: string, format: date-time}
                lastDeployed: {type: string, format: date-time}
                observedGeneration: {type: integer}
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type: {type: string}
                      status: {type: string}
                      reason: {type: string}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: releaseversions.kubectl-lifecycle.dev
spec:
  group: kubectl-lifecycle.dev
  scope: Namespaced
  names: {kind: ReleaseVersion, plural: releaseversions, singular: releaseversion, categories: [lifecycle]}
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Release, type: string, jsonPath: .spec.release}
        - {name: Revision, type: integer, jsonPath: .spec.version}
        - {name: Status, type: string, jsonPath: .status.code}
        - {name: Source, type: string, jsonPath: .spec.source.name}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Details, type: string, jsonPath: .status.details, priority: 1}
      schema:
        openAPIV3Schema:
          description: One revision of a release of kubectl lifecycle.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              x-kubernetes-validations:
                - {rule: self == oldSelf, message: the spec of a ReleaseVersion is immutable}
              properties:
                release: {type: string}
                version: {type: integer}
                source:
                  type: object
                  properties:
                    kind: {type: string}
                    name: {type: string}
                    version: {type: string}
                values: {description: The names of the values that were given., type: array, items: {type: string}}
                manifest: {description: The objects as Kind/name., type: array, items: {type: string}}
                hooks: {description: The hooks as Kind/name., type: array, items: {type: string}}
                plan: {description: The name of the plan file., type: string}
                disableHooks: {type: boolean}
                recreate: {type: boolean}
                timeout: {description: The limit on each wait in seconds., type: integer}
                purge: {type: boolean}
                dryRun: {type: boolean}
            status:
              type: object
              properties:
                code: {type: string}
                details: {type: string}
                notes: {type: string}
                version: {type: integer}
                deployed: {type: string, format: date-time}
                observedGeneration: {type: integer}
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type: {type: string}
                      status: {type: string}
                      reason: {type: string}
