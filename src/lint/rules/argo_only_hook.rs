use super::{Fault, LintRule, LintScene};
use crate::explanation::Doc;
use crate::manifest::{Object, keys};
use crate::plan::{SourceKind, argo};

pub const RULE: LintRule = LintRule {
    id: "argo-only-hook",
    summary: "Only Argo CD would treat an object of a chart as a hook",
    doc: DOC,
    check,
};

const DOC: Doc = Doc {
    details: "
The rule reports an object of a chart that has `argocd.argoproj.io/hook` and no `helm.sh/hook`. It does not
apply to plain manifests, where Argo CD's annotations are honoured. This is a warning.",
    why: "
Helm ignores Argo CD's annotations, and so does a run of a chart. A migration that Argo CD runs first is then
applied at the same time as everything else.",
    example: "
In a chart, this Job is an ordinary object.

```yaml
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  annotations: {argocd.argoproj.io/hook: PreSync}
spec:
  template:
    spec:
      containers: [{name: migrate}]
```

Add `helm.sh/hook: pre-install,pre-upgrade`.",
};

fn check(scene: &LintScene<'_>) -> Vec<Fault> {
    let bundle = &scene.plan.bundle;
    let fault = |object: &Object| {
        let hook = object.annotation(argo::HOOK).filter(|_| bundle.source.kind == SourceKind::Chart)?;
        let predicate = format!("is a {hook:?} hook only to Argo CD, so here it is applied with the other objects");
        Some(Fault::of(object, predicate, format!("add the annotation {} with the matching event", keys::HELM_HOOK)))
    };
    bundle.objects.iter().filter_map(fault).collect()
}
