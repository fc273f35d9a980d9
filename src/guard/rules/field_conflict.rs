use super::{Check, Guard};
use crate::explanation::Doc;
use crate::guard::change::{Change, Obstacle};
use crate::guard::permissions::Flag;
use crate::guard::scene::Scene;
use crate::guard::verdict::Verdict;
use crate::manifest::Fields;
use crate::manifest::{Object, ObjectId};
use crate::plan::{Effect, Query};
use crate::report::Failure;

pub const GUARD: Guard = Guard {
    name: "field-conflict",
    summary: "An apply is refused if it would undo a field that another field manager set",
    doc: DOC,
    if_unknown: "",
    flags: &[FORCE_CONFLICTS],
    check: Check::Change(check),
};

const DOC: Doc = Doc {
    details: "
The refusal lists each field and its field manager. A workload that someone scaled to zero counts too,
although the server records no field manager for that.",
    why: "
The other change may be an emergency fix. An update should not silently revert it, or restart a workload that
was stopped on purpose.",
    example: "
Someone ran `kubectl set image` on a Deployment of the release, so the first command is refused. Put their
change in the manifest, or overrule it with the second.

```text
$ kubectl lifecycle run update -f ./shop -n shop
$ kubectl lifecycle run update -f ./shop -n shop --force-conflicts
```",
};

pub const FORCE_CONFLICTS: Flag =
    Flag::new("force-conflicts", "Overrule changes that others made to the fields being applied");

fn check(change: &Change, scene: &Scene<'_>) -> Vec<Verdict> {
    let (Some(apply), Some(live)) = (change.as_apply(), &change.live) else { return Vec::new() };
    // Taking an object over takes its fields too.
    if scene.allows(&FORCE_CONFLICTS) || apply.is_hook || live.is_terminating() || !scene.holds(live) {
        return Vec::new();
    }
    let mut fields = match &apply.obstacle {
        Some(Obstacle::Conflict(fields)) => {
            fields.iter().map(|(field, manager)| format!("{field} is set by {manager}")).collect()
        }
        _ => Vec::new(),
    };
    if was_scaled_to_zero(live, &apply.wanted) && !is_own_scaling(&change.id, scene) {
        fields.push(".spec.replicas was scaled to 0".to_owned());
    }
    if fields.is_empty() {
        return Vec::new();
    }
    let what = scene.facts.described(&apply.wanted);
    let failure =
        Failure::refused(format!("{what} has a field conflict: this run would undo what another field manager set"));
    vec![Verdict::Refuse(
        failure.details(fields).hint("put their change in the manifest, or overrule it with --force-conflicts"),
    )]
}

/// The `scale` subresource leaves a count of zero out, so no field manager has it and the server sees no conflict.
fn was_scaled_to_zero(live: &Object, wanted: &Object) -> bool {
    let entries = live.items("metadata.managedFields");
    live.kind().may_scale()
        && live.int("spec.replicas") == Some(0)
        && wanted.int("spec.replicas").is_some_and(|replicas| replicas > 0)
        && !entries.is_empty()
        && entries.iter().all(|entry| entry["fieldsV1"]["f:spec"].get("f:replicas").is_none())
}

/// A `scale` step takes the field where it may patch the workload itself. Where it may not, the plan shows it.
fn is_own_scaling(id: &ObjectId, scene: &Scene<'_>) -> bool {
    let last = scene.facts.history.journal.as_ref().and_then(|journal| scene.facts.plan.phases.get(&journal.phase));
    let stops_it = |effect: &Effect| match effect {
        Effect::Scale { targets, replicas: 0 } => {
            let finds = |query: &Query| query.resource.name.as_ref().is_none_or(|name| *name == id.name);
            targets.objects.iter().any(|object| object.id() == *id) || targets.queries.iter().any(finds)
        }
        _ => false,
    };
    scene.projection.is_touched(id) || last.is_some_and(|phase| phase.effects().any(stops_it))
}

#[cfg(test)]
mod tests {
    use crate::guard::testing::*;

    #[test]
    fn verdicts() {
        let web = workload("Deployment", "web").ours();
        let stopped = web
            .clone()
            .with("spec.replicas", 0)
            .with("metadata.managedFields", serde_json::json!([{"fieldsV1": {"f:spec": {}}}]));
        let conflict = || Some(Obstacle::Conflict(vec![(".spec.replicas".into(), "kubectl".into())]));
        let rows = [
            (live([&web]), update(&web, &web, None), ""),
            (live([&web]), update(&web, &web, conflict()), "refuse"),
            (live([&web]).flag("force-conflicts"), update(&web, &web, conflict()), ""),
            (live([&stopped]), update(&stopped, &web, None), "refuse"),
        ];
        check_table(&super::GUARD, rows);
    }
}
