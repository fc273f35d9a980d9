//! What `explain` and SARIF say of the lint rules for stacks.

use crate::explanation::Doc;

pub struct StackRule {
    pub id: &'static str,
    pub summary: &'static str,
    pub doc: Doc,
}

pub const RULES: [StackRule; 5] = [UNKNOWN_NEED, NEEDS_CYCLE, SHARED_OBJECT, MISSING_NEED, UNPINNED_CHART];

pub const UNKNOWN_NEED: StackRule = StackRule {
    id: "unknown-need",
    summary: "A release of a stack needs one that the stack does not have",
    doc: Doc {
        details: "The rule checks each name in `needs`, as the chosen environment has them. This is an error.",
        why: "With a misspelt name, the release would not wait for the one that it is meant to.",
        example: "
```yaml
releases:
  database: {path: ./database}
  app: {path: ./app, needs: [db]}
```",
    },
};

pub const NEEDS_CYCLE: StackRule = StackRule {
    id: "needs-cycle",
    summary: "Releases of a stack need each other",
    doc: Doc {
        details: "The finding lists the releases of one cycle, and points at the need that closes it. This is an error.",
        why: "None of these releases could ever start.",
        example: "
```yaml
releases:
  db: {path: ./db, needs: [app]}
  app: {path: ./app, needs: [db]}
```",
    },
};

pub const SHARED_OBJECT: StackRule = StackRule {
    id: "shared-object",
    summary: "Two releases of a stack define the same object",
    doc: Doc {
        details: "
This is an error. The CRDs in a chart's `crds/` may be shared, and so may what a plan applies with `skip_if_exists`,
other than a PVC. Hooks may share a name if one release needs the other.",
        why: "Each release would overwrite the other's object, and deleting either would take it from both.",
        example: "
The chart gives its objects fixed names, and both releases are in one namespace.

```yaml
releases:
  blue: {path: ./web}
  green: {path: ./web}
```",
    },
};

pub const MISSING_NEED: StackRule = StackRule {
    id: "missing-need",
    summary: "A release of a stack uses what another provides, and has no `needs` for it",
    doc: Doc {
        details: "
The rule finds the Secrets, ConfigMaps, PVCs, ServiceAccounts, namespaces and CRDs that a release refers to, and the Services
whose addresses are in its settings. The fix is the line to add. This is a warning.",
        why: "The two releases start at the same time, so the stack works once it is installed and fails on an empty cluster.",
        example: "
The pods of `app` read a Secret of `db`, so `app` should have `needs: [db]`.

```yaml
releases:
  db: {path: ./db}
  app: {path: ./app}
```",
    },
};

pub const UNPINNED_CHART: StackRule = StackRule {
    id: "unpinned-chart",
    summary: "A chart has no exact version, and `lifecycle.lock` does not pin it",
    doc: Doc {
        details: "
The rule checks each chart that a stack or a plan takes from a repository or a registry. `kubectl lifecycle pin` fixes it, and
so does an exact `version`. This is a warning.",
        why: "Each run takes the newest version that fits, so a run with no change to any file can upgrade the application.",
        example: "
```yaml
releases:
  db: {chart: acme/postgresql}
  app: {chart: acme/app, version: ^1.2}
```",
    },
};
