//! Runs the checks that `doctor` shares. Here they are at most warnings, since another release may supply the rest.

use foldhash::HashSet;

use super::{Fault, Scene};
use crate::lint::wiring::{Check, Flaw, Presence, World};
use crate::manifest::{Object, ObjectId};
use crate::report::Severity;

/// Before a run they are left out: they stop no step, and the cluster may have what the manifests lack.
pub(super) fn faults(scene: &Scene<'_>, check: Check) -> Vec<Fault> {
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
