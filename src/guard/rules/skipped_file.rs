use super::{Check, Guard};
use crate::explanation::Doc;
use crate::guard::scene::Scene;
use crate::guard::verdict::Verdict;
use crate::plan::Intent;
use crate::report::{Failure, abridge};

pub const GUARD: Guard = Guard {
    name: "skipped-file",
    summary: "An update is refused if it would prune an object whose file is still in the folder, and is not read",
    doc: DOC,
    if_unknown: "A template may hold any object of its kinds, and an unreadable manifest any at all.",
    flags: &[],
    check: Check::Outcome(check),
};

const DOC: Doc = Doc {
    details: "
A file is not read if it is hidden, is below a hidden folder, or has another ending than a manifest. To prune its
objects, delete it or move it out of the folder.",
    why: "
A slip in a file's name would delete a running workload.",
    example: "
`web.yaml` has become `web.yam`, so this is refused.

```text
$ kubectl lifecycle run update -f ./manifests --release shop --yes
```",
};

fn check(scene: &Scene<'_>) -> Vec<Verdict> {
    let (facts, bundle) = (scene.facts, &scene.facts.plan.bundle);
    if bundle.skipped.is_empty() || facts.phase.intent == Intent::Remove {
        return Vec::new();
    }
    let mut verdicts = Vec::new();
    for file in &bundle.skipped {
        let held = facts
            .recorded
            .iter()
            .filter(|(id, object)| scene.projection.is_removed(id) && !facts.is_wanted(id) && file.may_hold(object));
        let held: Vec<_> = held.map(|(id, _)| scene.shown(id)).collect();
        if !held.is_empty() {
            let failure = Failure::refused(format!("{} would be pruned: {file}", abridge(&held, 5)))
                .hint("rename the file so that it is read; to prune, delete it or move it out of the folder");
            verdicts.push(Verdict::Refuse(failure));
        }
    }
    verdicts
}

#[cfg(test)]
mod tests {
    use crate::guard::Projection;
    use crate::guard::testing::*;
    use crate::manifest::SkippedFile;
    use crate::release::StatusCode;
    use crate::report::Location;

    #[test]
    fn verdicts() {
        let map = object("ConfigMap", "a");
        let skipping = |name: Option<&str>, rendered: &[_]| {
            let text = name.map(|name| format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\n"));
            let mut trial = live([&map]).recording([&map], StatusCode::Deployed).rendering(rendered);
            trial.bundle.skipped.extend(SkippedFile::of(Location::file(".a.yaml"), "it is hidden", text.as_deref()));
            trial
        };
        let rows = [
            (skipping(Some("a"), &[]), true, true),
            (skipping(Some("{{ values.name }}"), &[]), true, true),
            (skipping(Some("a\n{% endif %}"), &[]), true, true),
            (skipping(None, &[]), true, true),
            (skipping(Some("a"), &[]), false, false),
            (skipping(Some("b"), &[]), true, false),
            (skipping(Some("b\n{% endif %}"), &[]), true, false),
            (skipping(Some("a"), std::slice::from_ref(&map)), true, false),
            (skipping(Some("a"), &[]).phase("delete"), true, false),
        ];
        for (index, (trial, is_deleted, is_refused)) in rows.into_iter().enumerate() {
            let mut projection = Projection::default();
            if is_deleted {
                projection.remove(&map.id());
            }
            assert_eq!(trial.ask(&projection, super::check).len(), usize::from(is_refused), "row {index}");
        }
    }
}
