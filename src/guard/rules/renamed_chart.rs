use super::{Check, Guard};
use crate::explanation::Doc;
use crate::guard::scene::Scene;
use crate::guard::verdict::{Notice, Verdict};
use crate::plan::{Intent, SourceKind};

pub const GUARD: Guard = Guard {
    name: "renamed-chart",
    summary: "A release is updated from a chart of another name only after a question",
    doc: DOC,
    if_unknown: "",
    flags: &[],
    check: Check::Start(check),
};

const DOC: Doc = Doc {
    details: "
Answer `y`, or pass `--yes`. The other guards judge what the new chart does to the release's data.",
    why: "
A chart may well have been renamed. But the same happens when a command names the wrong release.",
    example: "
The release `db` was installed from the chart `postgres`, so this asks first.

```text
$ kubectl lifecycle run update -f ./postgresql --release db
```",
};

fn check(scene: &Scene<'_>) -> Vec<Verdict> {
    let facts = scene.facts;
    let given = &facts.plan.bundle.source;
    if given.kind != SourceKind::Chart || facts.phase.intent != Intent::Deploy || facts.rolled_back_to.is_some() {
        return Vec::new();
    }
    match facts.history.readable().next_back().map(|latest| latest.spec.source.identity.name.clone()) {
        Some(earlier) if earlier != given.name => {
            vec![Verdict::Allow(Notice::Consequence(format!("replaces the chart {earlier} with {}", given.name)))]
        }
        _ => Vec::new(),
    }
}
