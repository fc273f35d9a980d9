use super::{Check, Guard};
use crate::explanation::Doc;
use crate::guard::facts::Motive;
use crate::guard::scene::Scene;
use crate::guard::verdict::Verdict;
use crate::manifest::ObjectId;
use crate::release::is_serving;
use crate::report::Failure;

pub const GUARD: Guard = Guard {
    name: "serving",
    summary: "`doctor --fix` never rolls back a revision that is serving",
    doc: DOC,
    if_unknown: "The fix is refused.",
    flags: &[],
    check: Check::Start(check),
};

const DOC: Doc = Doc {
    details: "
The guard applies only to fixes. The `rollback` command is not affected.",
    why: "
A revision can be recorded as failed and still work, for example after a timeout. Rolling it back
automatically could put old code on a migrated database.",
    example: "
The latest revision timed out, but its pods are ready now. `doctor` does not roll it back. To do so anyway:

```text
$ kubectl lifecycle rollback shop -n shop
```",
};

fn check(scene: &Scene<'_>) -> Vec<Verdict> {
    let facts = scene.facts;
    if facts.purpose != Motive::Fix || facts.rolled_back_to.is_none() {
        return Vec::new();
    }
    let unknown = std::cell::RefCell::new(Vec::new());
    let live = |id: &ObjectId| scene.snapshot.get(id).or_note(&mut unknown.borrow_mut()).flatten();
    if !is_serving(facts.history, live) {
        return Vec::from_iter(Verdict::refuse_unless_known(&unknown.take(), || {
            "cannot tell whether the latest revision is serving".into()
        }));
    }
    let failure = Failure::refused("the latest revision is serving, so a fix does not roll it back");
    vec![Verdict::Refuse(
        failure.hint(format!("to roll it back anyway, run `{}`", facts.history.id.command("rollback"))),
    )]
}

#[cfg(test)]
mod tests {
    use crate::guard::testing::*;
    use crate::release::StatusCode;

    #[test]
    fn verdicts() {
        let down = workload("Deployment", "web");
        let up =
            down.clone().with("status", serde_json::json!({"replicas": 1, "updatedReplicas": 1, "readyReplicas": 1}));
        let rollback = |web, purpose| Trial {
            purpose,
            rolled_back_to: Some(1),
            ..live([web]).recording([&down], StatusCode::Deployed)
        };
        let rows = [
            (rollback(&down, Motive::Fix), None, ""),
            (rollback(&up, Motive::Fix), None, "refuse: the latest revision is serving"),
            (rollback(&up, Motive::Asked), None, ""),
            (rollback(&down, Motive::Fix).denying("Deployment"), None, "refuse: cannot tell"),
        ];
        check_table(&super::GUARD, rows);
    }
}
