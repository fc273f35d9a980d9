//! The data that a release made, and the PVCs of its StatefulSets. Pure.

use std::collections::{BTreeSet, HashSet};

use indexmap::IndexMap;

use crate::cluster::ListScope;
use crate::guard::Scene;
use crate::manifest::data::DataRisk;
use crate::manifest::{Fields, Kind, Object, ObjectId, Selector, keys};
use crate::release::Ownership;
use crate::snapshot::{Read, Unknown};

#[derive(Default)]
pub struct ReleaseData {
    /// Live, and not deleted by an earlier step.
    pub found: Vec<Object>,
    /// Data that lies near, and is not the release's.
    pub kept: Vec<(ObjectId, String)>,
    pub unknown: Vec<Unknown>,
}

pub fn find(scene: &Scene<'_>) -> ReleaseData {
    let (facts, mut release_data, mut found) = (scene.facts, ReleaseData::default(), IndexMap::new());
    let mut namespaces: BTreeSet<_> = facts.recorded.values().filter_map(Object::namespace).collect();
    namespaces.insert(&facts.release().namespace);
    let mut mounted = Vec::new();
    for manifest in manifests(scene) {
        // What is deleted by now still counts, so this is the snapshot's word and not the scene's.
        let Some(live) = scene.snapshot.get(&manifest.id()).or_note(&mut release_data.unknown) else { continue };
        let ownership = live.as_ref().map(|live| scene.ownership(live));
        // The name of an object that the release once had may be another's by now.
        let is_ours = ownership.as_ref().is_none_or(|ownership| *ownership == Ownership::Ours);
        if manifest.pod_template().is_some() && is_ours {
            namespaces.extend(manifest.namespace());
            let pvcs = scene.snapshot.pvcs_of(manifest).or_note(&mut release_data.unknown).into_iter().flatten();
            let (of_set, others): (Vec<_>, Vec<_>) = pvcs.partition(|pvc| is_pvc_of(pvc, manifest));
            found.extend(of_set.into_iter().map(|pvc| (pvc.id(), pvc)));
            mounted.extend(others.iter().map(Object::id));
        }
        let Some(live) = live else { continue };
        let is_held = match DataRisk::of(&live) {
            // The guards tell the user that another release has taken it over.
            Some(_) if facts.recorded.contains_key(&live.id()) => ownership != Some(Ownership::Unstamped),
            Some(_) => is_ours && !live.kind().is_data(),
            // One that is left by now was kept for the sake of some data, by this run or by an earlier prune.
            None => is_ours && scene.may_be_generated(&live),
        };
        found.extend(is_held.then(|| (live.id(), live)));
    }

    let mut unlabelled = Vec::new();
    for object in
        namespaces.into_iter().flat_map(|namespace| labelled_candidates(namespace, scene, &mut release_data.unknown))
    {
        match scene.ownership(&object) {
            Ownership::Ours => _ = found.insert(object.id(), object),
            Ownership::Unstamped if facts.history.records.is_empty() => unlabelled.push(object.id()),
            _ => {}
        }
    }
    let credentials =
        facts.plan.bundle.credentials().filter(|id| matches!(scene.live(id), Read::Known(Some(_)))).cloned();
    let near = (mounted.into_iter().map(|id| (id, "data that the release did not make")))
        .chain(unlabelled.into_iter().map(|id| (id, "data: no record shows whether it is this release's")))
        .chain(credentials.map(|id| (id, "data: credentials that the release did not make")));
    release_data.kept = near
        .filter(|(id, _)| !found.contains_key(id) && !scene.is_going(id))
        .map(|(id, why)| (id, why.to_owned()))
        .collect();
    release_data.found = found.into_values().filter(|object| !scene.is_going(&object.id())).collect();
    release_data
}

/// Has the snapshot make, with its next reads, the lists that [`find`] always needs.
pub fn ask_ahead(scene: &Scene<'_>) {
    labelled_candidates(&scene.facts.release().namespace, scene, &mut Vec::new());
}

/// The recorded objects that bear on data. Earlier revisions matter to a purge, and where there are PVCs.
fn manifests<'a>(scene: &Scene<'a>) -> impl Iterator<Item = &'a Object> {
    let facts = scene.facts;
    let pvcs = scene.snapshot.list_kind(Kind::PersistentVolumeClaim, Some(&facts.release().namespace));
    let looks_back = scene.purges_data() || matches!(pvcs, Read::Known(pvcs) if !pvcs.is_empty());
    let earlier = if looks_back { facts.ever_recorded() } else { &[] };
    let mut seen = HashSet::new();
    facts.recorded.values().chain(earlier).filter(move |object| match object.kind() {
        // Each revision of a workload may have had other volumes.
        _ if object.pod_template().is_some() => true,
        Kind::Secret if !looks_back => DataRisk::of(object).is_some(),
        kind => (kind == Kind::Secret || kind.is_data() || object.is_custom()) && seen.insert(object.id()),
    })
}

/// The PVCs and the generated credentials of a namespace, whoever's they are.
fn labelled_candidates(namespace: &str, scene: &Scene<'_>, unknown: &mut Vec<Unknown>) -> Vec<Object> {
    let pvcs = scene.snapshot.list_kind(Kind::PersistentVolumeClaim, Some(namespace)).or_note(unknown);
    let scope = |secrets| ListScope::new(secrets, Some(namespace)).labelled(Selector::exists(keys::CREDENTIALS));
    let credentials = scene
        .facts
        .catalog
        .of(Kind::Secret)
        .into_iter()
        .filter_map(|secrets| scene.snapshot.list(&scope(secrets)).or_note(unknown));
    pvcs.into_iter().chain(credentials).flatten().collect()
}

/// The name alone could be anyone's. The controller also puts the set's selector labels on its PVCs.
fn is_pvc_of(pvc: &Object, stateful_set: &Object) -> bool {
    let labels = Selector::from_labels(stateful_set.at("spec.selector.matchLabels"));
    stateful_set.pvc_ordinal(pvc.name()).is_some() && labels.is_none_or(|labels| labels.matches(pvc))
}
