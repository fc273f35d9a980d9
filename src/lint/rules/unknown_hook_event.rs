use super::{Fault, LintRule, LintScene};
use crate::explanation::Doc;
use crate::manifest::{Object, keys};
use crate::plan::HookEvent;
use crate::report::closest;

pub const RULE: LintRule = LintRule {
    id: "unknown-hook-event",
    summary: "An unknown hook event keeps an object from ever being created",
    doc: DOC,
    check,
};

const DOC: Doc = Doc {
    details: "
The rule checks each entry of `helm.sh/hook`. It also catches a stray comma, and the Helm 2 events
`crd-install` and `test-failure`. This is a warning.",
    why: "
One unknown event makes Helm drop the whole object, with only a log line. The install succeeds without it.",
    example: "
The event is misspelt, so this ConfigMap is never created.

```yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  annotations: {helm.sh/hook: pre-instal}
```

Write `pre-install`.",
};

fn check(scene: &LintScene<'_>) -> Vec<Fault> {
    // A run has already warned of these, as it read the source.
    scene.plan.bundle.ignored.iter().filter(|_| scene.live.is_none()).filter_map(fault).collect()
}

fn fault(object: &Object) -> Option<Fault> {
    let mut events = object.annotation(keys::HELM_HOOK).unwrap_or_default().split(',').map(str::trim);
    let unknown = events.find(|event| event.parse::<HookEvent>().is_err())?;
    let names = HookEvent::NAMES;
    let fix = match (unknown, closest(unknown, names.iter().copied())) {
        ("", _) => format!("remove the stray comma, or the empty {}", keys::HELM_HOOK),
        ("crd-install", _) => format!("remove {}, and move the CRD to the chart's crds/", keys::HELM_HOOK),
        ("test-failure", _) => "write \"test\", and have the test succeed when it should".to_owned(),
        (_, Some(meant)) => format!("write {meant:?} for {unknown:?}"),
        (_, None) => format!("choose from: {}", names.join(", ")),
    };
    Some(Fault::of(object, format!("has the unknown hook event {unknown:?}, so it is never created"), fix))
}
