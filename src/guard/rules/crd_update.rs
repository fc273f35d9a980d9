use super::{Check, Guard};
use crate::explanation::Doc;
use crate::guard::change::{Change, Operation};
use crate::guard::scene::Scene;
use crate::guard::verdict::Verdict;
use crate::manifest::{Fields, Object};
use crate::release::Ownership;
use crate::report::Failure;

pub const GUARD: Guard = Guard {
    name: "crd-update",
    summary: "`--crds update` is refused if a CRD would lose a stored version, or is another release's",
    doc: DOC,
    if_unknown: "",
    flags: &[],
    check: Check::Change(check),
};

const DOC: Doc = Doc {
    details: "
`--crds create`, the default, leaves an existing CRD as it is.",
    why: "
The server cannot read objects that are stored in a removed version. A CRD is cluster-wide, so that reaches every
namespace.",
    example: "
The new chart's CRD has only `v2`, and objects are still stored as `v1`, so this is refused.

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
    Vec::new()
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
                live([&old]),
                to("v2", "size"),
                "refuse: the update of customresourcedefinition/widgets.example.com would drop the version v1",
            ),
        ];
        check_table(&super::GUARD, rows);
    }
}
