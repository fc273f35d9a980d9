use super::{Check, Guard};
use crate::explanation::Doc;
use crate::guard::change::{Change, Operation};
use crate::guard::scene::Scene;
use crate::guard::verdict::Verdict;
use crate::manifest::{Fields, Object};
use crate::release::Ownership;
use crate::report::Failure;

pub const GUARD: Guard = Guard {
    name: "rotation",
    summary: "`rotate-credentials` is refused for a key that something else sets",
    doc: DOC,
    if_unknown: "",
    flags: &[],
    check: Check::Change(check),
};

const DOC: Doc = Doc {
    details: "
The guard refuses a Secret of another release, a Secret that a controller keeps up to date, and a key that one
of a plan's manifests sets. A chart's key can be rotated, since the rotation then adds a revision that holds it.",
    why: "
A rotated value exists only in its Secret. The next apply or reconcile would put the old value back, while the
database expects the new one.",
    example: "
This manifest sets `password`, so that key cannot be rotated. Remove it, and let `create-credentials` fill the
key.

```yaml
apiVersion: v1
kind: Secret
metadata: {name: db-login}
stringData: {password: change-me}
```",
};

fn check(change: &Change, scene: &Scene<'_>) -> Vec<Verdict> {
    let Operation::Rotate { key } = &change.operation else { return Vec::new() };
    let sets_it = |manifest: &Object| ["data", "stringData"].iter().any(|field| manifest.at(field).get(key).is_some());
    let (live, own) = (change.live.as_ref(), "leave the key to `create-credentials`");
    let (reason, hint) = match (live.map(|live| scene.ownership(live)), live.and_then(Object::controller)) {
        (Some(Ownership::Other(owner)), _) => {
            (format!("it belongs to the release {}", owner.name), "rotate it from that release")
        }
        (_, Some(controller)) => (
            format!("the {} {} keeps it up to date", controller.text("kind"), controller.text("name")),
            "rotate it at its source",
        ),
        _ if scene.facts.draft.spec.source.chart.is_none()
            && scene.facts.manifests().get(&change.id).is_some_and(sets_it) =>
        {
            ("its manifest sets that key, so the next apply would undo it".to_owned(), own)
        }
        _ => return Vec::new(),
    };
    vec![Verdict::Refuse(
        Failure::refused(format!("cannot rotate `{key}` of {}: {reason}", scene.shown(&change.id))).hint(hint),
    )]
}

#[cfg(test)]
mod tests {
    use crate::guard::testing::*;

    #[test]
    fn verdicts() {
        let (login, theirs) =
            (secret("login", "password", "eA=="), secret("login", "password", "eA==").of_release("other"));
        let rotate = |secret| change(secret, true, Operation::Rotate { key: "password".into() });
        let rows = [
            (live([&login]), rotate(&login), ""),
            (live([&theirs]), rotate(&theirs), "refuse: cannot rotate `password` of secret/login: it belongs"),
            (
                live([&login]).rendering([&login]),
                rotate(&login),
                "refuse: cannot rotate `password` of secret/login: its manifest",
            ),
        ];
        check_table(&super::GUARD, rows);
    }
}
