//! The rules that `doctor` shares. Here they are at most warnings, since another release may supply the rest.

use foldhash::HashSet;

use super::{Fault, Rule, Scene};
use crate::lint::wiring::{self, Check, Flaw, Presence, World};
use crate::manifest::{Object, ObjectId};
use crate::report::Severity;

pub const NO_ENDPOINTS: Rule = Rule {
    id: "no-endpoints",
    summary: "A Service's selector matches no workload",
    check: |scene| faults(scene, wiring::no_endpoints),
};

pub const WRONG_PORT: Rule = Rule {
    id: "wrong-port",
    summary: "A Service, Ingress or route names a port that nothing offers",
    check: |scene| faults(scene, wiring::wrong_port),
};

pub const MISSING_BACKEND: Rule = Rule {
    id: "missing-backend",
    summary: "An Ingress or route names a Service or TLS Secret that is absent",
    check: |scene| faults(scene, wiring::missing_backend),
};

pub const CERTIFICATE_EXPIRY: Rule = Rule {
    id: "certificate-expiry",
    summary: "A TLS Secret has expired, or soon will",
    check: |scene| faults(scene, wiring::certificate_expiry),
};

pub const BLOCKED_EVICTION: Rule = Rule {
    id: "blocked-eviction",
    summary: "A PodDisruptionBudget allows no eviction even with all its pods ready",
    check: |scene| faults(scene, wiring::blocked_eviction),
};

pub const AUTOSCALER: Rule = Rule {
    id: "autoscaler",
    summary: "An autoscaler has no target, or its target lacks the requests that it needs",
    check: |scene| faults(scene, wiring::autoscaler),
};

/// Before a run they are left out: they stop no step, and the cluster may have what the manifests lack.
fn faults(scene: &Scene<'_>, check: Check) -> Vec<Fault> {
    if scene.live.is_some() {
        return Vec::new();
    }
    let release = &scene.release;
    let filled: HashSet<_> = scene.plan.bundle.credentials().collect();
    let find = |id: &ObjectId| match release.index.get(id) {
        Some(object) => Presence::Found(object.clone()),
        // A script, an operator or a step makes it.
        None if filled.contains(id) || !release.graph.waits_of(id).is_empty() => Presence::Unknown,
        None => Presence::Absent,
    };
    let (pods, now) = (&release.pods, jiff::Timestamp::now());
    let world = World { release: &release.objects, pods, find: &find, is_live: false, now };
    let of = |object: &&Object| check(object, &world).into_iter().map(|flaw| fault(object, flaw)).collect::<Vec<_>>();
    release.objects.iter().flat_map(of).collect()
}

fn fault(object: &Object, flaw: Flaw) -> Fault {
    let predicate = flaw.evidence.iter().fold(flaw.predicate, |predicate, line| format!("{predicate}; {line}"));
    let severity = if flaw.is_often_supplied { Severity::Info } else { Severity::Warning };
    Fault::of(object, predicate, flaw.advice).severity(severity).involving(flaw.lacks)
}
