use super::{Check, Guard};
use crate::explanation::Doc;
use crate::guard::change::{Apply, Change, Obstacle};
use crate::guard::permissions::Flag;
use crate::guard::scene::Scene;
use crate::guard::verdict::Verdict;
use crate::manifest::Fields;
use crate::manifest::Kind;
use crate::manifest::Object;
use crate::manifest::data::DataRisk;
use crate::report::Failure;
use serde_json::Value;

pub const GUARD: Guard = Guard {
    name: "immutable",
    summary: "A change to an immutable field is refused before the first write",
    doc: DOC,
    if_unknown: "",
    flags: &[REPLACE_IMMUTABLE],
    check: Check::Change(check),
};

const DOC: Doc = Doc {
    details: "
With `--replace-immutable`, the object is deleted after a confirmation and created again. A StatefulSet keeps
its PVCs, and keeps its pods if its new selector matches them. Data is never replaced. A StatefulSet whose PVCs grow, or are migrated, to fit its
new templates needs no flag.",
    why: "
The server rejects such a change only when it reaches that object, which would leave the release half updated.
Replacing the object can cause an outage, so you have to ask for it.",
    example: "
The update changes a StatefulSet's `volumeClaimTemplates`, so the first command is refused and names that
field.

```text
$ kubectl lifecycle run update -f ./db -n data
$ kubectl lifecycle run update -f ./db -n data --replace-immutable
```",
};

pub const REPLACE_IMMUTABLE: Flag = Flag::new(
    "replace-immutable",
    "Delete and create again an object whose immutable field changes. A StatefulSet keeps its pods and PVCs",
);

fn check(change: &Change, scene: &Scene<'_>) -> Vec<Verdict> {
    let Some(Apply { wanted, obstacle: Some(Obstacle::Immutable { fields, leaves_pods }), .. }) = change.as_apply()
    else {
        return Vec::new();
    };
    let is_set = wanted.kind() == Kind::StatefulSet;
    let count = change.live.as_ref().and_then(|live| live.int("spec.replicas")).filter(|count| *count > 1);
    let hint = if change.live.iter().chain([wanted]).any(|object| DataRisk::of(object).is_some()) {
        "undo that change".to_owned()
    } else if !scene.allows(&REPLACE_IMMUTABLE) && !scene.projection.volumes.refits(wanted, fields) {
        let leaves = match (is_set, leaves_pods) {
            (_, true) => ", leaving its pods and PVCs",
            (true, false) => ", which stops its pods and leaves its PVCs",
            (false, false) => "",
        };
        format!("undo that change, or pass --replace-immutable to delete the object and create it again{leaves}")
    } else if let Some(count) = count.filter(|_| is_set && wanted.int("spec.replicas").is_none()) {
        format!("created again, it would shrink to one pod: first put `replicas: {count}` in its manifest")
    } else if !scene.is_going(&change.id) {
        "undo that change: the object may not be deleted".to_owned()
    } else {
        return unchanged_pvcs(wanted, scene);
    };
    let what = scene.facts.described(wanted);
    let failure =
        Failure::refused(format!("{what} has an immutable field that this would change: {}", fields.join(", ")));
    vec![Verdict::Refuse(failure.hint(hint))]
}

/// A StatefulSet's template is only for the PVCs that it has yet to create.
fn unchanged_pvcs(set: &Object, scene: &Scene<'_>) -> Vec<Verdict> {
    const SIZE: &str = "spec.resources.requests.storage";
    const CLASS: &str = "spec.storageClassName";
    let mut unknown = Vec::new();
    let differs = |pvc: Object| {
        let is_its_template =
            |template: &&Value| pvc.name().starts_with(&format!("{}-{}-", template.text("metadata.name"), set.name()));
        let template = set.items("spec.volumeClaimTemplates").iter().find(is_its_template)?;
        let (shown, size, class) = (scene.shown(&pvc.id()), pvc.text(SIZE), pvc.text(CLASS));
        if let Some(other) = template.filled(CLASS).filter(|other| *other != class) {
            let message = format!(
                "{shown} would stay on the StorageClass `{class}`, since the template's `{other}` is only for new PVCs"
            );
            return Some(Verdict::Refuse(Failure::refused(message).hint("undo that change")));
        }
        let wanted = template.filled(SIZE)?;
        (wanted != size).then(|| Verdict::warn(format!(
            "{shown} keeps its size of {size}, since the template's {wanted} is only for new PVCs. --migrate-volumes moves its data to a volume of that size"
        )))
    };
    let pvcs = scene.snapshot.pvcs_of(set).or_note(&mut unknown).into_iter().flatten();
    pvcs.filter(|pvc| !scene.projection.volumes.fitted.contains(&pvc.id()))
        .filter_map(differs)
        .chain(Verdict::not_checked(unknown))
        .collect()
}

#[cfg(test)]
mod tests {
    use crate::guard::testing::*;

    #[test]
    fn verdicts() {
        let (web, data_pvc) = (workload("Deployment", "web"), pvc("a"));
        let fixed = || Some(Obstacle::Immutable { fields: vec!["spec.selector".into()], leaves_pods: false });
        let rows = [
            (live([&web]), update(&web, &web, None), ""),
            (live([&web]), update(&web, &web, fixed()), "refuse"),
            // Its deletion has not been cleared.
            (live([&web]).flag("replace-immutable"), update(&web, &web, fixed()), "refuse"),
            (
                live([&data_pvc]).flag("replace-immutable").flag("purge"),
                update(&data_pvc, &data_pvc, fixed()),
                "refuse",
            ),
        ];
        check_table(&super::GUARD, rows);
    }
}
