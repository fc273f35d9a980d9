use itertools::Itertools;

use super::Rule;
use crate::doctor::checkup::{Link, Workload};
use crate::doctor::{Checkup, Diagnosis};
use crate::explanation::Doc;
use crate::health::State;
use crate::manifest::needs::{self, Need};
use crate::manifest::{Fields, Object};
use crate::release::StatusCode;
use crate::report::Severity;
use crate::snapshot::Read;

pub const RULE: Rule = Rule {
    id: "missing-reference",
    summary: "A workload needs a Secret, ConfigMap, ServiceAccount or Service that is not there",
    doc: DOC,
    fixes: &[],
    check,
};

const DOC: Doc = Doc {
    details: "
A Secret, ConfigMap, key or ServiceAccount that the pods cannot start without is an error. One that the
release itself records is reported by `missing-object`.

A Service that a variable or an argument names, and that does not exist, is a warning. So is one whose
workload, in another release, is failing. It is an error if the pods log that they cannot reach it. A host in
a Secret or a mounted file is reported only then. Workloads that are scaled to zero are not checked.",
    why: "
Running pods do not notice that their Secret has gone, and the next one cannot start. A pod that cannot find
its database often stays ready, and fails every request.",
    example: "
`DB_HOST` is `order-database`, and the Service is `orders-db`. `doctor` names both. Correct the value:

```text
$ kubectl lifecycle doctor shop -n shop
$ kubectl lifecycle run update -f ./shop -n shop --set db.host=orders-db
```",
};

fn check(checkup: &Checkup) -> Vec<Diagnosis> {
    // Its hooks may be yet to make them, or may have removed them.
    let is_whole = |workload: &&Workload| {
        checkup.loaded_of(workload).is_none_or(|it| !it.code().is_pending() && it.code() != StatusCode::Uninstalling)
    };
    let mut found = Vec::new();
    for workload in checkup.active_workloads().filter(is_whole) {
        let needed = needs::required(&workload.live).filter(|need| !need.id.known_kind().is_data());
        let missing = needed.filter_map(|need| of_need(checkup, workload, &need));
        found.extend(missing.unique_by(|one| one.message.clone()));
        found.extend(checkup.links_of(workload).iter().filter_map(|link| of_link(checkup, workload, link)));
    }
    let is_told_as_missing = |one: &Diagnosis| {
        let recorder = one.objects.last().and_then(|id| checkup.recorder(id).filter(|_| checkup.is_missing(id)));
        recorder
            .is_some_and(|loaded| one.release.as_ref() == Some(loaded.id()) && loaded.code() == StatusCode::Deployed)
    };
    found.retain(|one| !is_told_as_missing(one));
    found
}

fn of_need(checkup: &Checkup, workload: &Workload, need: &Need) -> Option<Diagnosis> {
    let has_key = |holder: &Object, key: &str| holder.at("data").get(key).is_some();
    let what = match (checkup.snapshot.get(&need.id), &need.key) {
        (Read::Known(None), _) => need.id.short(),
        (Read::Known(Some(holder)), Some(key)) if !has_key(&holder, key) => {
            format!("the key {key} of {}", need.id.short())
        }
        _ => return None,
    };
    let name = checkup.shown(workload, &workload.live.id());
    let message = format!("{name} needs {what}, which does not exist, so no new pod of it can start");
    let diagnosis = checkup.finding(workload, Severity::Error, message).about([need.id.clone()]);
    Some(diagnosis.advice("Create it again. Until then, do not restart the pods that still run"))
}

fn of_link(checkup: &Checkup, workload: &Workload, link: &Link) -> Option<Diagnosis> {
    let (address, failure) = (&link.address, checkup.failure_to_reach(workload, link));
    let (name, service) = (checkup.shown(workload, &workload.live.id()), checkup.shown(workload, &address.service));
    let finding = |severity, fault: &str| {
        let message = format!("{name} names {service} in {}, and that {fault}", address.setting);
        checkup.finding(workload, severity, message).about([address.service.clone()])
    };
    if let Some(service) = &link.service {
        // A client that is itself in trouble has a finding of its own, which leads to the same root.
        let is_failing = |server: &Workload| {
            server.release != workload.release && checkup.state_of(&server.live) >= Some(State::Blocked)
        };
        let is_reported = !checkup.may_wait_for_others(workload)
            && checkup.is_down(service)
            && checkup.servers_of(service).any(is_failing);
        return is_reported.then(|| {
            finding(Severity::Warning, "has no ready pod").evidence(checkup.servers_behind(workload, service))
        });
    }
    let severity = match failure {
        Some(_) if address.is_cluster_name() => Severity::Error,
        _ if address.is_stated => Severity::Warning,
        _ => return None,
    };
    let namespace = address.service.namespace.as_deref()?;
    let nearest = checkup.service_like(&address.service).map(|name| format!("there is a service/{name}"));
    let advice = format!(
        "Correct the name, or install what provides it. To see the Services: kubectl get services -n {namespace}"
    );
    Some(finding(severity, "does not exist").evidence(failure).evidence(nearest).advice(advice))
}
