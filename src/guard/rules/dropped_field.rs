use super::data::PURGE;
use super::{Check, Guard};
use crate::explanation::Doc;
use crate::guard::data_map::{DataMap, dropped_fields, narrows};
use crate::guard::scene::Scene;
use crate::guard::verdict::{Notice, Verdict};
use crate::manifest::{Fields, Object};
use crate::report::{Failure, abridge};

pub const GUARD: Guard = Guard {
    name: "dropped-field",
    summary: "A CRD loses a field that is in use only with `--purge`",
    doc: DOC,
    if_unknown: "The run is refused if the CRD loses any field.",
    flags: &[PURGE],
    check: Check::Outcome(check),
};

const DOC: Doc = Doc {
    details: "
The guard compares the new schema with every instance, as the run will leave it. It covers a CRD among the templates,
in a hook, and in `crds/` under `--crds update`. A status, and a field that only has its default, do not count.",
    why: "
The server drops each field that a CRD's schema no longer has. A CRD is cluster-wide, so the loss reaches every
namespace.",
    example: "
The new chart's CRD has no `spec.size`, and a live custom resource sets it. This is refused, and names that
resource.

```text
$ kubectl lifecycle run update -f ./operator -n operators --yes
```",
};

fn check(scene: &Scene<'_>) -> Vec<Verdict> {
    let is_own = |crd: &&Object| scene.facts.others.definitions().all(|other| other.id() != crd.id());
    scene.projection.new_definitions.iter().filter(is_own).filter_map(|crd| judge(crd, scene)).collect()
}

fn judge(new: &Object, scene: &Scene<'_>) -> Option<Verdict> {
    // A run that may not read a CRD may not change it either.
    let old = scene.live(&new.id()).or_note(&mut Vec::new())?.filter(|old| narrows(old, new))?;
    let ([_, after], shown) = (DataMap::around(scene), scene.shown(&new.id()));
    let (mut unknown, mut losses) = (Vec::new(), Vec::new());
    let instances = scene.snapshot.list_named(old.text("spec.group"), old.text("spec.names.kind"), None);
    for live in instances.or_note(&mut unknown).into_iter().flatten() {
        let Some(Some(instance)) = after.get(&live.id()).or_note(&mut unknown) else { continue };
        for field in dropped_fields(&instance, &old, new) {
            losses.push(format!("{field} of {}", scene.shown(&live.id())));
        }
    }
    if losses.is_empty() {
        let doubt = || format!("cannot tell whether the update of {shown} would drop a field that is in use");
        return Verdict::refuse_unless_known(&unknown, doubt);
    }
    let losses = abridge(&losses, 5);
    if scene.purges_data() {
        return Some(Verdict::Allow(Notice::Erasure(format!("destroys {losses}, which {shown} no longer has"))));
    }
    let failure = Failure::refused(format!("the update of {shown} would drop fields that are in use: {losses}"));
    Some(Verdict::Refuse(failure.hint("first remove them from those objects, or destroy them with --purge")))
}

#[cfg(test)]
mod tests {
    use crate::guard::testing::*;

    #[test]
    fn verdicts() {
        let (old, new) = (widget_crd("v1", "size"), widget_crd("v1", "color"));
        let (using, plain) = (object("Widget", "a").with("spec.size", 1), object("Widget", "a"));
        let rows = [
            (live([&old, &using]).rendering([&old]), ""),
            (live([&old, &plain]).rendering([&new]), ""),
            (live([&old, &using]).rendering([&new]), "refuse: the update of customresourcedefinition/widgets"),
            (live([&old, &using]).rendering([&new]).flag("purge"), "destroy: destroys .spec.size of widget/a"),
            (live([&old]).rendering([&new]).denying("Widget"), "refuse: cannot tell"),
            (live([&old]).rendering([&old]).denying("Widget"), ""),
        ];
        check_outcomes(&super::GUARD, rows);
    }
}
