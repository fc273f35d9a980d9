use serde_json::Value;

use super::{Fault, LintRule, LintScene};
use crate::explanation::Doc;
use crate::manifest::{Fields, keys};
use crate::plan::Hook;

pub const RULE: LintRule = LintRule {
    id: "hook-weight",
    summary: "A weight is not the quoted whole number that Helm expects",
    doc: DOC,
    check,
};

const DOC: Doc = Doc {
    details: "
The rule checks `helm.sh/hook-weight`, and says which number Helm reads instead. This is a warning.",
    why: "
Helm reads a weight that it cannot parse as 0, and an unquoted one by the rules of YAML 1.1. The hooks then
run in an order that you did not intend, and nothing says so.",
    example: r#"
Helm reads this weight as 0.

```yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  annotations:
    helm.sh/hook: pre-install
    helm.sh/hook-weight: "1.5"
```

Write a whole number in quotes, such as `"2"`."#,
};

fn check(scene: &LintScene<'_>) -> Vec<Fault> {
    scene.hooks().filter_map(fault).collect()
}

fn fault(hook: &Hook) -> Option<Fault> {
    let weight = hook.weight;
    let predicate = match hook.object.at("metadata.annotations").get(keys::HELM_HOOK_WEIGHT)? {
        Value::String(text) if text.parse::<i64>().is_ok() => return None,
        Value::String(text) => format!("has the weight {text:?}, which Helm reads as {weight}"),
        _ => format!("has an unquoted weight, which Helm reads as {weight}"),
    };
    Some(Fault::of(
        &hook.object,
        predicate,
        format!("write a whole number in quotes, as in {}: \"5\"", keys::HELM_HOOK_WEIGHT),
    ))
}
