use super::Rule;
use crate::doctor::{Checkup, Diagnosis};
use crate::explanation::Doc;
use crate::report::Severity;

pub const RULE: Rule = Rule {
    id: "damaged-record",
    summary: "The latest record of a release, or its journal, cannot be read",
    doc: DOC,
    fixes: &[],
    check,
};

const DOC: Doc = Doc {
    details: "
This is an error, and the record is left as it is. If a newer version of the plugin wrote the record, upgrade
the plugin. If it is damaged, save a copy and delete it. The revision before it is then the latest, and
`failed-revision` gives the command that deploys it again.

Until then, hooks that no release owns count as in use.",
    why: "
The record says which objects belong to the release. Without it, an update cannot tell what to prune, and a
delete cannot tell what to remove.",
    example: "
The Secret that holds revision 4 of a Helm release was overwritten. Save it, delete it, and check again:

```text
$ kubectl get secret sh.helm.release.v1.db.v4 -n data -o yaml > damaged.yaml
$ kubectl delete secret sh.helm.release.v1.db.v4 -n data
$ kubectl lifecycle doctor db -n data
```",
};

fn check(checkup: &Checkup) -> Vec<Diagnosis> {
    let diagnose = |(history, failure): &(crate::release::History, crate::report::Failure)| Diagnosis {
        release: Some(history.id.clone()),
        advice: failure.hints.clone(),
        ..Diagnosis::new(Severity::Error, failure.message.clone())
            .about(history.latest().map(|latest| latest.head.id()))
    };
    checkup.damaged.iter().map(diagnose).collect()
}
