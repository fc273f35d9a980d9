use super::{Doc, LintRule};
use crate::lint::LintScene;
use crate::lint::fault::Fault;
use crate::plan::{Awaited, Effect, ExecInput, Phase, Query, Targets};

pub const RULE: LintRule = LintRule {
    id: "unknown-target",
    summary: "A step names an object that the plan's chart does not render",
    doc: DOC,
    check,
};

const DOC: Doc = Doc {
    details: "
The rule checks the `resources` and `selector` of the steps that need their target to exist, and the Secret of a
rotation. It is a warning, since the object may belong to another release.",
    why: "
A chart's names depend on its values and its version. Without this rule, a backup that names the wrong workload is
found out only when it is needed.",
    example: "
The chart renders no StatefulSet of this name.

```yaml
# lifecycle.yaml
chart: .
manifest_plan:
  backup:
    - action: exec
      params: {resources: statefulset/database, command: pg_dumpall}
```

Use the name that `kubectl lifecycle plan` shows, with `{{ release.name }}` where the chart has it.",
};

fn check(scene: &LintScene<'_>) -> Vec<Fault> {
    let (bundle, mut faults) = (&scene.plan.bundle, Vec::new());
    if bundle.is_plan() {
        return faults;
    }
    let is_unknown = |query: &Query, phase: &Phase| {
        // Until the phase runs, an argument's name stands in for its value.
        let is_open = |argument: &str| query.to_string().contains(&argument.to_lowercase().replace('_', "-"));
        query.namespace.as_ref() == Some(&bundle.release.namespace)
            && (scene.live.is_some() || !phase.parameters.iter().any(|one| one.default.is_none() && is_open(&one.name)))
            && query.among(&scene.release.objects).is_some_and(|found| found.is_empty())
    };
    for (phase, step) in scene.phases.iter().flat_map(|phase| phase.in_order().into_iter().map(move |it| (phase, it))) {
        let mut unknown = Vec::new();
        for effect in &step.action.effects {
            let queries = needed(effect).into_iter().flat_map(|targets| &targets.queries);
            unknown.extend(queries.filter(|query| is_unknown(query, phase)).map(ToString::to_string));
            if let Effect::Exec(exec) = effect
                && let Some(ExecInput::NewValue(rotation)) = &exec.stdin
                && scene.release.index.get(&rotation.secret).is_none()
                && !bundle.credentials().any(|filled| *filled == rotation.secret)
            {
                unknown.push(rotation.secret.short());
            }
        }
        for target in unknown {
            let message = format!("`{}` names {target}, which the chart does not render", phase.name);
            faults.push(Fault::at(step.origin.clone(), message, "use the name that `kubectl lifecycle plan` shows"));
        }
    }
    faults
}

fn needed(effect: &Effect) -> Option<&Targets> {
    match effect {
        Effect::Exec(exec) => Some(&exec.targets),
        Effect::Restart(targets) | Effect::Scale { targets, .. } => Some(targets),
        Effect::Wait(wait) if wait.until != Awaited::Gone => Some(&wait.targets),
        _ => None,
    }
}
