use super::Rule;
use crate::doctor::{Checkup, Diagnosis};
use crate::explanation::Doc;
use crate::manifest::{Fields, Object};
use crate::plan::Rotation;
use crate::report::Severity;

pub const RULE: Rule = Rule {
    id: "unfinished-rotation",
    summary: "A rotation has left its new password beside the old one",
    doc: DOC,
    fixes: &[],
    check,
};

const DOC: Doc = Doc {
    details: "
The finding is an error. It stands while a Secret that the release has or reads holds both `KEY` and `KEY.pending`.",
    why: "
The database may have the new password already, while its clients still read the old one.",
    example: "
The command of a `rotate-credentials` step failed. Run its phase again, which uses the same new password:

```text
$ kubectl lifecycle run rotate --release db -n data
```",
};

fn check(checkup: &Checkup) -> Vec<Diagnosis> {
    let mut found = Vec::new();
    for loaded in checkup.settled() {
        for secret in checkup.secrets_of(loaded) {
            for key in half_rotated(&secret) {
                let message = format!("the rotation of `{key}` of {} has not ended", loaded.shown(&secret.id()));
                let diagnosis = Diagnosis::new(Severity::Error, message).of(loaded).about([secret.id()]);
                found.push(diagnosis.advice("Run the phase that rotates it again"));
            }
        }
    }
    found
}

fn half_rotated(secret: &Object) -> impl Iterator<Item = &str> {
    let keys = secret.at("data").as_object().into_iter().flat_map(|data| data.keys());
    keys.filter_map(|key| key.strip_suffix(Rotation::PENDING)).filter(|key| secret.at("data").get(key).is_some())
}
