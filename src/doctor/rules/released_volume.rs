//! A retained volume whose claim is gone. It holds its data, and no new claim will get it by itself.

use super::Rule;
use crate::doctor::{Checkup, Diagnosis, Remedy};
use crate::manifest::{Fields, Kind, Object};
use crate::release::owner_of;
use crate::report::Severity;

pub const RULE: Rule = Rule { id: "released-volume", remedies: &["rebind"], check };

fn check(checkup: &Checkup) -> Vec<Diagnosis> {
    let is_released = |volume: &&Object| {
        volume.text("status.phase") == "Released"
            && volume.text("spec.persistentVolumeReclaimPolicy") == "Retain"
            && volume.filled("spec.claimRef.uid").is_some()
            && !volume.is_terminating()
    };
    let released: Vec<_> = checkup.of_kind(Kind::PersistentVolume).filter(is_released).collect();
    released.iter().filter_map(|volume| diagnose(checkup, volume, &released)).collect()
}

fn diagnose(checkup: &Checkup, volume: &Object, released: &[&Object]) -> Option<Diagnosis> {
    let claim_of = |volume: &Object| {
        Kind::PersistentVolumeClaim.named(volume.text("spec.claimRef.namespace"), volume.text("spec.claimRef.name"))
    };
    let (claim, namespace) = (claim_of(volume), volume.filled("spec.claimRef.namespace")?);
    let case = checkup.case_of(&Object::stub(&claim)).or_else(|| checkup.case(&owner_of(volume)?));
    if case.is_none() && !checkup.reach.covers(namespace) {
        return None;
    }
    let message = format!("the volume {} still holds the data of the deleted claim {}", volume.name(), claim.name);
    let diagnosis = Diagnosis::new(Severity::Warning, message)
        .of(case)
        .within(Some(namespace))
        .about([volume.id(), claim.clone()])
        .evidence([format!("it is Released, has {} and is set to Retain", volume.text("spec.capacity.storage"))]);
    let made = |volume: &Object| (volume.time("metadata.creationTimestamp"), volume.id());
    if let Some(newer) = released.iter().find(|other| claim_of(other) == claim && made(other) > made(volume)) {
        return Some(
            diagnosis
                .advice(format!("The claim was last on the volume {}, so that is the one to rebind", newer.name())),
        );
    }
    let live = checkup.live.get(&claim);
    if let Some(other) = live.and_then(|live| live.filled("spec.volumeName")).filter(|other| *other != volume.name()) {
        return Some(diagnosis.advice(format!(
            "A new claim of that name is on the volume {other}. To go back to the old data, stop its pods, delete it, and run this again"
        )));
    }
    let recorded = case.filter(|case| case.is_installed() && live.is_none()).into_iter().flat_map(|case| &case.objects);
    let manifest = recorded.into_iter().find(|object| object.id() == claim).cloned();
    Some(diagnosis.remedies([Remedy::Rebind { claim, volume: volume.clone(), manifest }]))
}
