use serde_json::Value;

use super::{Check, Guard};
use crate::explanation::Doc;
use crate::guard::change::{Change, Operation};
use crate::guard::scene::Scene;
use crate::guard::verdict::Verdict;
use crate::manifest::{Fields, Object};
use crate::release::Ownership;
use crate::report::{Failure, abridge};

pub const GUARD: Guard = Guard {
    name: "crd-update",
    summary: "`--crds update` is refused if a CRD would lose a stored version or a field that is in use",
    doc: DOC,
    if_unknown: "The run is refused.",
    flags: &[],
    check: Check::Change(check),
};

const DOC: Doc = Doc {
    details: "
The guard compares the new schema with every live instance. It also refuses to update a CRD that another
release manages. `--crds create`, the default, leaves an existing CRD as it is.",
    why: "
The server drops each field that a CRD's schema no longer has, and cannot read objects that are stored in a
removed version. A CRD is cluster-wide, so the loss reaches every namespace.",
    example: "
The new chart's CRD has no `spec.size`, and a live custom resource sets it. This is refused, and names that
resource.

```text
$ kubectl lifecycle run update -f ./operator -n operators --crds update
```",
};

fn check(change: &Change, scene: &Scene<'_>) -> Vec<Verdict> {
    let (Operation::UpdateCrd(wanted), Some(live)) = (&change.operation, &change.live) else { return Vec::new() };
    let shown = scene.shown(&change.id);
    let refuse = |message: String, hint: &str| {
        vec![Verdict::Refuse(Failure::refused(message).hint(hint).hint("--crds create leaves the CRD as it is"))]
    };
    if let Ownership::Other(owner) = scene.ownership(live) {
        return refuse(
            format!("{shown} belongs to the release {} in {}", owner.name, owner.namespace),
            "update it through that release",
        );
    }
    let named = |crd: &'_ Object, name: &str| {
        crd.items("spec.versions").iter().find(|version| version.text("name") == name).cloned()
    };
    if let Some(stored) = live.texts("status.storedVersions").into_iter().find(|stored| named(wanted, stored).is_none())
    {
        let hint =
            "first store every instance at a newer version, and take this one out of the CRD's status.storedVersions";
        return refuse(
            format!("the update of {shown} would drop the version {stored}, which objects are stored in"),
            hint,
        );
    }
    let mut unknown = Vec::new();
    let instances =
        scene.snapshot.list_named(live.text("spec.group"), live.text("spec.names.kind"), None).or_note(&mut unknown);
    let storage = wanted.items("spec.versions").iter().find(|version| version.flag("storage"));
    let mut losses = Vec::new();
    for instance in instances.iter().flatten() {
        let version = named(wanted, instance.api_version().rsplit('/').next().unwrap_or_default())
            .or(storage.cloned())
            .unwrap_or_default();
        let mut fields = Vec::new();
        pruned(instance.json(), version.at("schema.openAPIV3Schema"), "", &mut fields);
        losses.extend(fields.into_iter().map(|field| format!("{field} of {}", scene.shown(&instance.id()))));
    }
    if !losses.is_empty() {
        return refuse(
            format!("the update of {shown} would drop fields that are in use: {}", abridge(&losses, 5)),
            "first remove them from those objects",
        );
    }
    Vec::from_iter(Verdict::refuse_unless_known(&unknown, || {
        format!("cannot tell whether the update of {shown} would drop a field that is in use")
    }))
}

/// Adds the paths in `value` that `schema` has no place for.
fn pruned(value: &Value, schema: &Value, path: &str, found: &mut Vec<String>) {
    let keeps_all = schema["x-kubernetes-preserve-unknown-fields"] == true;
    match value {
        Value::Object(fields) => {
            let is_resource = path.is_empty() || schema["x-kubernetes-embedded-resource"] == true;
            for (name, field) in fields
                .iter()
                .filter(|(name, _)| !(is_resource && ["apiVersion", "kind", "metadata"].contains(&name.as_str())))
            {
                match schema["properties"].get(name).or(schema.get("additionalProperties")) {
                    Some(Value::Bool(true)) => {}
                    Some(inner) => pruned(field, inner, &format!("{path}.{name}"), found),
                    None if keeps_all => {}
                    None => found.push(format!("{path}.{name}")),
                }
            }
        }
        Value::Array(items) if schema["items"].is_object() => {
            items.iter().for_each(|item| pruned(item, &schema["items"], &format!("{path}[]"), found))
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use crate::guard::testing::*;

    #[test]
    fn verdicts() {
        let (old, widget) = (widget_crd("v1", "size"), object("Widget", "a").with("spec.size", 1));
        let to = |version, field| change(&old, true, Operation::UpdateCrd(widget_crd(version, field)));
        let rows = [
            (live([&old, &widget]), to("v1", "size"), ""),
            (live([&old]), to("v1", "color"), ""),
            (
                live([&old, &widget]),
                to("v1", "color"),
                "refuse: the update of customresourcedefinition/widgets.example.com would drop fields that are in use: .spec.size",
            ),
            (
                live([&old]),
                to("v2", "size"),
                "refuse: the update of customresourcedefinition/widgets.example.com would drop the version v1",
            ),
            (live([&old]).denying("Widget"), to("v1", "color"), "refuse: cannot tell"),
        ];
        check_table(&super::GUARD, rows);
    }
}
