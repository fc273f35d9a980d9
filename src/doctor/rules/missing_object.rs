use super::Rule;
use crate::doctor::{Checkup, Diagnosis, Fix, LoadedRelease};
use crate::explanation::Doc;
use crate::manifest::Object;
use crate::release::StatusCode;
use crate::report::{Severity, abridge};

pub const RULE: Rule = Rule {
    id: "missing-object",
    summary: "An object of a deployed release is not in the cluster",
    doc: DOC,
    fixes: &["apply-again"],
    check,
};

const DOC: Doc = Doc {
    details: "
The finding is an error. Jobs and Pods are not reported, because they may have finished and been removed.

The fix `apply-again` applies the object from the record, and adds no revision. A missing PVC or PV is
reported but not recreated, because it would be empty.",
    why: "
The release still shows as deployed. A missing ConfigMap or Secret may do no harm until a pod restarts, long
after it was deleted.",
    example: "
Someone deleted a ConfigMap of the release:

```text
$ kubectl lifecycle doctor shop -n shop --fix missing-object
```",
};

fn check(checkup: &Checkup) -> Vec<Diagnosis> {
    // Any other revision may never have got as far as making it.
    let is_whole = |loaded: &&LoadedRelease| {
        loaded.code() == StatusCode::Deployed && !checkup.is_terminating(&loaded.id().namespace)
    };
    checkup.settled().filter(is_whole).filter_map(|loaded| diagnose(checkup, loaded)).collect()
}

fn diagnose(checkup: &Checkup, loaded: &LoadedRelease) -> Option<Diagnosis> {
    let missing = checkup.missing(loaded);
    let names: Vec<_> = missing.iter().map(|object| loaded.shown(&object.id())).collect();
    let verb = match names.len() {
        0 => return None,
        1 => "is",
        _ => "are",
    };
    let (data, others): (Vec<_>, Vec<_>) = missing
        .iter()
        .copied()
        .cloned()
        .partition(|object: &Object| object.kind().is_data() && object.kind() != crate::manifest::Kind::Namespace);
    let message = format!(
        "{} {verb} in the record of revision {}, and not in the cluster",
        abridge(&names, 5),
        loaded.version.revision()
    );
    let diagnosis = Diagnosis::new(Severity::Error, message)
        .of(loaded)
        .about(missing.iter().map(|object| object.id()))
        .fixes((!others.is_empty()).then_some(Fix::ApplyAgain(others)));
    Some(match data.is_empty() {
        true => diagnosis,
        false => diagnosis.advice("A recreated PVC would be empty, so it is left out. Rebind its PV if that was retained; otherwise an update creates it"),
    })
}
