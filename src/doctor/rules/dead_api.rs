use super::Rule;
use crate::doctor::checkup::{Backend, backends_of, fault_of};
use crate::doctor::{Checkup, Diagnosis};
use crate::explanation::Doc;
use crate::manifest::{Kind, Object};
use crate::report::Severity;

pub const RULE: Rule = Rule {
    id: "dead-api",
    summary: "An APIService or an admission webhook has no backend",
    doc: DOC,
    fixes: &[],
    check,
};

const DOC: Doc = Doc {
    details: "
The finding names the registration and the Service behind it. It is an error if the registration belongs to a
release and makes requests fail, and otherwise a warning.

There is no automatic fix, because deleting a webhook switches a policy off. Start the backend, or delete the
registration if the backend is gone for good.",
    why: r#"
Both break requests that seem unrelated. A webhook causes "failed calling webhook" on every write that it
matches. An APIService causes "unable to retrieve the complete list of server APIs", and keeps namespaces from
being deleted."#,
    example: "
A policy engine was uninstalled, and its webhook stayed. Find it, then delete it:

```text
$ kubectl lifecycle doctor -A
$ kubectl delete validatingwebhookconfiguration/policy
```",
};

fn check(checkup: &Checkup) -> Vec<Diagnosis> {
    let kinds = [Kind::APIService, Kind::MutatingWebhookConfiguration, Kind::ValidatingWebhookConfiguration];
    kinds
        .into_iter()
        .flat_map(|kind| checkup.snapshot.seen_of_kind(kind))
        .filter(|live| checkup.may_report(live))
        .filter_map(|live| diagnose(checkup, live))
        .collect()
}

fn diagnose(checkup: &Checkup, live: &Object) -> Option<Diagnosis> {
    let fault = |backend: &Backend| match live.kind() {
        Kind::APIService => {
            let unavailable = live.condition("Available").filter(|available| !available.holds());
            unavailable.map(|condition| format!("is unavailable: {}", condition.explanation()))
        }
        _ => fault_of(&checkup.snapshot, &backend.service).map(str::to_owned),
    };
    let dead = backends_of(live).into_iter().filter_map(|backend| Some((fault(&backend)?, backend)));
    let (fault, Backend { service, fails_closed }) = dead.max_by_key(|(_, backend)| backend.fails_closed)?;
    let effect = match (live.kind(), fails_closed) {
        (Kind::APIService, _) => "which breaks discovery and keeps namespaces from being deleted",
        (_, true) => "so the requests that it matches are refused",
        (_, false) => "so the requests that it matches go unchecked",
    };
    let loaded = checkup.release_of(live).or_else(|| checkup.recorder(&service));
    // Someone else's may be what breaks this namespace, but cannot be said to.
    let is_own = loaded.is_some() || service.namespace.as_deref().is_some_and(|at| checkup.reach.covers(at));
    let severity = if is_own && fails_closed { Severity::Error } else { Severity::Warning };
    Some(
        Diagnosis::new(severity, format!("{} has no backend, {effect}", live.id().short()))
            .of(loaded)
            .about([live.id()])
            .evidence([format!("{} {fault}", service.seen_from(""))])
            .advice(format!("Start its backend. If that is gone for good: kubectl delete {}", live.id().short())),
    )
}
