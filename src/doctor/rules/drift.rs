use itertools::Itertools;

use super::Rule;
use crate::doctor::edits::{Edit, edits_of, restorable};
use crate::doctor::{Checkup, Diagnosis, Fix, LoadedRelease};
use crate::explanation::Doc;
use crate::release::StatusCode;
use crate::report::{Severity, abridge};

pub const RULE: Rule = Rule {
    id: "drift",
    summary: "Live fields differ from the release's record",
    doc: DOC,
    fixes: &["undo-edits"],
    check,
};

const DOC: Doc = Doc {
    details: "
The finding is a warning. It lists each field with its field manager and the time of that manager's last
write. Jobs and Pods are not compared.

- A recorded field that another field manager changed is drift. The exceptions are a field that was recorded
  empty, a `caBundle`, and the replicas of an autoscaled workload.
- A list item, map key or probe that was removed is drift, and so is a scale to zero. The server does not
  record who did it.
- A field that was added is drift only if `kubectl` or a similar tool added it, and it is not a label or an
  annotation.
- What the server defaults, a webhook rewrites or a step of the plan changes is not drift.

The fix `undo-edits` applies the record again and takes those fields back. It adds no revision, and leaves
fields that were added.",
    why: "
An edit made during an incident is easily forgotten. The cluster then runs something that is not in your
source, and the next update conflicts with it.",
    example: r#"
Someone ran `kubectl set image`. `doctor` shows a line such as this:

```text
deployment/web: spec.template.spec.containers[main].image changed from "web:1" to "web:2", by kubectl-set
```

To keep the change, put it in the source. To undo it:

```text
$ kubectl lifecycle doctor shop -n shop --fix drift
```"#,
};

const MOST_SHOWN: usize = 20;

fn check(checkup: &Checkup) -> Vec<Diagnosis> {
    // The record of any other revision was never applied in full.
    checkup
        .settled()
        .filter(|loaded| loaded.code() == StatusCode::Deployed)
        .filter_map(|loaded| diagnose(checkup, loaded))
        .collect()
}

fn diagnose(checkup: &Checkup, loaded: &LoadedRelease) -> Option<Diagnosis> {
    let edits = edits_of(checkup, loaded);
    let ids = edits.iter().map(|edit| edit.id.clone()).unique().collect_vec();
    let verb = match ids.len() {
        0 => return None,
        1 => "differs",
        _ => "differ",
    };
    let names = abridge(&ids.iter().map(|id| loaded.shown(id)).collect_vec(), 3);
    let is_undone = |edit: &Edit| edit.change.before.is_some();
    let changed =
        loaded.objects.iter().filter(|object| edits.iter().any(|edit| edit.id == object.id() && is_undone(edit)));
    let changed = changed.map(|object| restorable(checkup, object)).collect_vec();
    let diagnosis =
        Diagnosis::new(Severity::Warning, format!("{names} {verb} from revision {}", loaded.version.revision()))
            .of(loaded)
            .about(ids)
            .evidence(edits.iter().take(MOST_SHOWN).map(ToString::to_string))
            .evidence((edits.len() > MOST_SHOWN).then(|| format!("and {} more", edits.len() - MOST_SHOWN)))
            .fixes((!changed.is_empty()).then_some(Fix::UndoEdits(changed)))
            .advice("To keep a change, put it in the source and update the release");
    Some(match edits.iter().all(is_undone) {
        true => diagnosis,
        false => diagnosis.advice("Applying the record leaves a field that was added. Remove that with `kubectl edit`"),
    })
}
