//! A claim was deleted while a pod uses it. It goes, and its volume with it, when that pod next stops.

use super::{Rule, since};
use crate::doctor::{Checkup, Diagnosis, Remedy};
use crate::manifest::needs::mounts;
use crate::manifest::{Fields, Kind, Object};
use crate::report::{Severity, abridge};

pub const RULE: Rule = Rule { id: "volume-at-risk", remedies: &["retain"], check };

fn check(checkup: &Checkup) -> Vec<Diagnosis> {
    let deleted = checkup.of_kind(Kind::PersistentVolumeClaim).filter(|claim| claim.is_terminating());
    deleted.filter_map(|claim| diagnose(checkup, claim)).collect()
}

fn diagnose(checkup: &Checkup, claim: &Object) -> Option<Diagnosis> {
    let (id, case, name) = (claim.id(), checkup.case_of(claim), claim.filled("spec.volumeName")?);
    let pods = checkup.around(claim.namespace()).pods.iter();
    // An ephemeral claim is its pod's, and meant to go with it.
    let users: Vec<_> =
        pods.filter(|pod| mounts(pod, &id) && !claim.is_owned_by(pod.uid())).map(|pod| pod.id().short()).collect();
    if users.is_empty() || case.is_none() && !checkup.reach.covers(claim.namespace()?) {
        return None;
    }
    let volume = checkup.live.get(&Kind::PersistentVolume.global(name));
    let policy = volume.and_then(|volume| volume.filled("spec.persistentVolumeReclaimPolicy"));
    let (severity, fate) = match policy {
        Some("Retain") => (Severity::Warning, "its volume will outlive it"),
        Some(_) => (Severity::Error, "its data will be destroyed when that stops"),
        None => (Severity::Error, "its data may be destroyed when that stops"),
    };
    let users = abridge(&users, 3);
    let diagnosis = Diagnosis::new(severity, format!("{} was deleted while {users} uses it: {fate}", id.short()))
        .of(case)
        .about([id.clone(), Kind::PersistentVolume.global(name)])
        .evidence([
            format!(
                "it has been terminating{}, which cannot be undone",
                since(claim.time("metadata.deletionTimestamp"))
            ),
            format!(
                "the reclaim policy of its volume {name} is {}",
                policy.unwrap_or("unknown: volumes may not be read")
            ),
        ]);
    Some(match (policy, volume) {
        (Some("Retain"), _) => diagnosis.advice(
            "At a quiet time stop the pod and keep it stopped. Then `--fix released-volume` gives it a claim again",
        ),
        (_, Some(volume)) => diagnosis
            .remedies([Remedy::Retain { claim: id, volume: volume.clone() }])
            .advice("Until then, do not restart the pod"),
        (_, None) => diagnosis
            .advice("Do not restart the pod. Have someone with rights to volumes run this with `--fix volume-at-risk`"),
    })
}
