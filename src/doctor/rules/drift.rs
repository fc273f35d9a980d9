use itertools::Itertools;

use super::Rule;
use crate::doctor::edits::{edits_of, restorable};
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
- A field that was added is drift if `kubectl` or a similar tool added it. The exceptions are the object's own
  labels and annotations, a rollout restart, and a count of replicas that the record leaves out.
- What the server defaults, a webhook rewrites or a step of the plan changes is not drift.

The fix `undo-edits` applies the record again, takes the changed fields back and removes the added ones. It
asks before it removes a key of a Secret, and adds no revision.",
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
    let changed = loaded.objects.iter().filter(|object| ids.contains(&object.id()));
    let objects = changed.map(|object| restorable(checkup, object)).collect_vec();
    let added = edits.iter().filter_map(|edit| Some((edit.id.clone(), edit.added.clone()?))).into_group_map();
    let diagnosis =
        Diagnosis::new(Severity::Warning, format!("{names} {verb} from revision {}", loaded.version.revision()))
            .of(loaded)
            .about(ids)
            .evidence(edits.iter().take(MOST_SHOWN).map(ToString::to_string))
            .evidence((edits.len() > MOST_SHOWN).then(|| format!("and {} more", edits.len() - MOST_SHOWN)))
            .fixes([Fix::UndoEdits { objects, added }]);
    Some(diagnosis.advice("To keep a change, put it in the source and update the release"))
}
