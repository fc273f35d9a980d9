use super::{Fault, LintRule, LintScene};
use crate::explanation::Doc;
use crate::manifest::data::DataRisk;
use crate::manifest::{Fields, Kind, Object};
use crate::plan::{Deletion, Effect, Query, Step};
use crate::report::abridge;

pub const RULE: LintRule = LintRule {
    id: "removes-data",
    summary: "A step deletes or recreates data, such as a PVC, a snapshot or a Namespace",
    doc: DOC,
    check,
};

const DOC: Doc = Doc {
    details: "
The rule checks `delete` and `recreate` steps. It also checks a step that deletes or scales down a StatefulSet
whose `persistentVolumeClaimRetentionPolicy` is `Delete`. This is a warning.",
    why: "
A run refuses such a step unless you pass `--purge`. This rule tells you while you write the plan, and not on
the day that you need the phase.",
    example: "
The `delete` phase deletes a PVC.

```yaml
# lifecycle.yaml
manifest_plan:
  init: [{action: apply, file: data}]
  delete: [{action: delete, file: data}]
```

```yaml
# data.yaml
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
```

Take the PVC out of the step. `run delete --purge` deletes the release's data when you ask for it.",
};

fn check(scene: &LintScene<'_>) -> Vec<Fault> {
    scene.steps().filter(|_| scene.live.is_none()).filter_map(|step| fault(step, scene)).collect()
}

fn fault(step: &Step, scene: &LintScene<'_>) -> Option<Fault> {
    let release = &scene.release;
    let (targets, when) = step.action.effects.iter().find_map(|effect| match effect {
        Effect::Delete(deletion @ (Deletion::Named(_) | Deletion::ToRecreate(_))) => {
            Some((deletion.foreseen(&scene.plan.bundle), "whenDeleted"))
        }
        Effect::Scale { targets, replicas } => {
            let mut shrunk = release.resolve(targets);
            shrunk.retain(|set| {
                set.kind() == Kind::StatefulSet && set.int("spec.replicas").unwrap_or(1) > (*replicas).into()
            });
            Some((shrunk.into(), "whenScaled"))
        }
        _ => None,
    })?;
    let finds_data = |query: &&Query| {
        release.index.resources.named(&query.resource.kind).is_some_and(|resource| resource.known_kind().is_data())
    };
    let queries: Vec<_> = targets.queries.iter().filter(finds_data).collect();
    let objects = targets
        .objects
        .iter()
        .filter(|object| !object.is_kept() && (DataRisk::of(object).is_some() || object.deletes_pvcs(when)));
    let mut ids: Vec<_> = objects.map(Object::id).collect();
    let names: Vec<_> = ids.iter().map(ToString::to_string).chain(queries.iter().map(ToString::to_string)).collect();
    ids.extend(queries.iter().filter_map(|query| release.named_by(query)));
    let message = format!("the step `{}` removes data: {}", step.title(), abridge(&names, 4));
    let fix = "take it out of the step, and leave data to `run delete --purge`; as it is, the phase needs --purge";
    (!names.is_empty()).then(|| Fault::at(step.origin.clone(), message, fix).involving(ids))
}
