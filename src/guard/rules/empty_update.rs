use super::{Check, Guard};
use crate::explanation::Doc;
use crate::guard::permissions::Flag;
use crate::guard::scene::Scene;
use crate::guard::verdict::Verdict;
use crate::plan::{Deletion, Effect, Intent};
use crate::report::Failure;
use crate::report::count;

pub const GUARD: Guard = Guard {
    name: "empty-update",
    summary: "An update is refused if its source has no objects, and it would prune the whole release",
    doc: DOC,
    if_unknown: "",
    flags: &[ALLOW_EMPTY],
    check: Check::Start(check),
};

const DOC: Doc = Doc {
    details: "
The guard does not apply to a first install, a rollback or a delete.",
    why: "
One wrong value can make a chart render nothing. With `--yes` in a pipeline, that update would delete the
whole application.",
    example: "
Every template of the chart depends on `enabled`, so the first command is refused. The second says that you
mean it.

```text
$ kubectl lifecycle run update -f ./shop -n shop --set enabled=false --yes
$ kubectl lifecycle run update -f ./shop -n shop --set enabled=false --yes --allow-empty
```",
};

pub const ALLOW_EMPTY: Flag = Flag::new("allow-empty", "Let an update that has no objects prune the whole release");

fn check(scene: &Scene<'_>) -> Vec<Verdict> {
    let facts = scene.facts;
    let prunes = facts.phase.effects().any(|effect| matches!(effect, Effect::Delete(Deletion::Dropped)));
    let is_update =
        facts.phase.intent == Intent::Deploy && facts.rolled_back_to.is_none() && facts.history.is_installed();
    if !prunes
        || !is_update
        || !facts.plan.bundle.objects.is_empty()
        || facts.recorded.is_empty()
        || scene.allows(&ALLOW_EMPTY)
    {
        return Vec::new();
    }
    let (source, objects) = (&facts.plan.bundle.source, count(facts.recorded.len(), "object"));
    let failure =
        Failure::refused(format!("the {source} has no objects, so this would prune the whole release ({objects})"))
            .hint("check the values, for example for a misspelt `enabled`")
            .hint("if the release is meant to be empty, add --allow-empty");
    vec![Verdict::Refuse(failure)]
}

#[cfg(test)]
mod tests {
    use crate::guard::testing::*;
    use crate::release::StatusCode;

    #[test]
    fn verdicts() {
        let map = object("ConfigMap", "a");
        let installed = || live([&map]).recording([&map], StatusCode::Deployed);
        let rows = [
            (installed().rendering([&map]), None, ""),
            (installed(), None, "refuse"),
            (installed().flag("allow-empty"), None, ""),
            (installed().phase("delete"), None, ""),
        ];
        check_table(&super::GUARD, rows);
    }
}
