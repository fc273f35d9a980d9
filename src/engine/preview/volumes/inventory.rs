//! What a release has that a checkpoint holds: its PVCs, the Secrets that open them, and its revision.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use jiff::Timestamp;

use crate::engine::preview::previewer::Previewer;
use crate::guard::{DataMap, KeyValue, Scene};
use crate::manifest::apply::{is_within, sendable};
use crate::manifest::{Fields, Kind, Object, ObjectId, Selector, is_password_key, keys, needs, pvc};
use crate::plan::Intent;
use crate::release::checkpoint::{
    Checkpoint, Contents, SNAPSHOT_GROUP, SavedSecret, SavedValue, SavedVariable, SavedVolume,
};
use crate::release::{Record, ReleaseVersion};
use crate::report::{Failure, Result};
use crate::snapshot::{Answer, Read, Unknown};

const DEFAULT_CLASS: &str = "snapshot.storage.kubernetes.io/is-default-class";

/// What was found, or a refusal that says what could not be read.
pub fn certain<T>(answer: Answer<T>, doubt: &str) -> Result<Vec<T>> {
    if answer.unknown.is_empty() {
        return Ok(answer.found);
    }
    Err(Failure::refused(format!("cannot tell {doubt}: {}", Unknown::sentences(&answer.unknown).join("; ")))
        .hint("ask for that RBAC permission, or choose another user with --context or --as"))
}

pub fn known<T>(read: Read<T>, doubt: &str) -> Result<T> {
    let mut answer = Answer::<()>::new();
    let value = read.or_note(&mut answer.unknown);
    certain(answer, doubt)?;
    value.ok_or_else(|| Failure::refused(format!("cannot tell {doubt}")))
}

/// The release's workloads as they are, or as they were recorded if they have been deleted. Some are hooks.
pub fn workloads(scene: &Scene<'_>) -> Vec<Object> {
    let hooks = scene.facts.ever_run().iter().filter(|hook| hook.kind().is_workload());
    let live_hooks = hooks.filter_map(|hook| scene.snapshot.get(&hook.id()).or_note(&mut Vec::new()).flatten());
    let [before, _] = DataMap::around(scene);
    let recorded = before.consumers().into_iter().map(|consumer| consumer.workload);
    recorded.chain(live_hooks).unique_by(Object::id).collect()
}

/// The release's PVCs that have a volume, with those of replicas that are scaled away.
pub async fn pvcs(cx: &mut Previewer<'_>) -> Result<Vec<Object>> {
    let find = |scene: &Scene<'_>| {
        let mut answer = Answer::new();
        for id in scene.facts.recorded.keys().filter(|id| id.known_kind() == Kind::PersistentVolumeClaim) {
            answer.found.extend(scene.snapshot.pvc(id).or_note(&mut answer.unknown).flatten());
        }
        for workload in workloads(scene) {
            // The controller puts a set's selector on its PVCs. Without it, a like name is someone else's.
            let labels = Selector::from_labels(workload.at("spec.selector.matchLabels"));
            let is_its = |pvc: &Object| match workload.pvc_ordinal(pvc.name()) {
                Some(ordinal) => {
                    let first = workload.int("spec.ordinals.start").unwrap_or(0);
                    ordinal < first + workload.int("spec.replicas").unwrap_or(1).max(1)
                        || labels.as_ref().is_none_or(|labels| labels.matches(pvc))
                }
                None => true,
            };
            let mounted = scene.snapshot.pvcs_of(&workload).or_note(&mut answer.unknown);
            answer.found.extend(mounted.into_iter().flatten().filter(is_its));
        }
        answer
    };
    let found = certain(cx.ask(find).await?, "which PVCs the release has")?;
    let bound = found.into_iter().filter(|pvc| pvc.filled("spec.volumeName").is_some());
    Ok(bound.unique_by(Object::id).sorted_by_key(Object::id).collect())
}

/// The VolumeSnapshotClass that fits the PVC's driver, if there is one.
pub fn snapshot_class(pvc: &Object, scene: &Scene<'_>) -> Read<Option<String>> {
    let classes = scene.snapshot.list_named(SNAPSHOT_GROUP, "VolumeSnapshotClass", None);
    let pv = scene.snapshot.get(&Kind::PersistentVolume.global(pvc.text("spec.volumeName"))).or_note(&mut Vec::new());
    // A driver that has taken over an in-tree volume cannot snapshot it.
    let is_in_tree = pvc.annotation("pv.kubernetes.io/migrated-to").is_some();
    let provisioner = pvc::PROVISIONER.into_iter().find_map(|key| pvc.annotation(key)).filter(|_| !is_in_tree);
    let pv = pv.flatten();
    let driver = pv.as_ref().and_then(|pv| pv.filled("spec.csi.driver")).or(provisioner);
    classes.map(|classes| {
        let fitting = classes.iter().filter(|class| Some(class.text("driver")) == driver);
        fitting.min_by_key(|class| class.annotation(DEFAULT_CLASS) != Some("true")).map(|class| class.name().to_owned())
    })
}

/// The variables that open the data, and the Secrets that hold them or that a workload with a PVC reads.
pub fn passwords(scene: &Scene<'_>) -> (Answer<SavedSecret>, Vec<SavedVariable>) {
    let ([before, _], mut variables) = (DataMap::around(scene), Vec::new());
    let mut wanted = BTreeMap::<ObjectId, BTreeSet<String>>::new();
    for workload in workloads(scene) {
        for (name, variable) in before.variables(&workload) {
            let value = match (variable.origin, variable.value) {
                (Some((secret, key)), _) if secret.known_kind() == Kind::Secret => {
                    wanted.entry(secret.clone()).or_default().insert(key.clone());
                    SavedValue::Key { secret: secret.name.clone(), key }
                }
                (_, KeyValue::Known(bytes)) => SavedValue::Text(String::from_utf8_lossy(&bytes).into_owned()),
                (_, KeyValue::At(_)) => continue,
            };
            variables.push(SavedVariable { workload: workload.id().short(), name, value });
        }
        for secret in needs::secrets_beside_pvc(&workload) {
            wanted.entry(secret).or_default();
        }
    }
    let recorded = scene.facts.recorded.keys().filter(|id| id.known_kind() == Kind::Secret);
    for secret in recorded.chain(scene.facts.plan.bundle.credentials()) {
        wanted.entry(secret.clone()).or_default();
    }

    let mut secrets = Answer::new();
    for (id, mut opening) in wanted {
        let Some(live) = scene.snapshot.get(&id).or_note(&mut secrets.unknown).flatten() else { continue };
        if !may_open_data(&live) {
            continue;
        }
        let all = live.at("data").as_object().into_iter().flat_map(|data| data.keys());
        opening.extend(all.filter(|key| is_password_key(key)).cloned());
        let is_own = scene.holds(&live) && live.controller().is_none();
        if is_own || !opening.is_empty() {
            secrets.found.push(SavedSecret::of(&live, (!is_own).then(|| Vec::from_iter(opening))));
        }
    }
    (secrets, variables)
}

/// A certificate or a registry's login opens no data, and an old one may have expired.
pub fn may_open_data(secret: &Object) -> bool {
    matches!(secret.text("type"), "" | "Opaque" | "kubernetes.io/basic-auth")
}

/// The records from before this run.
pub fn earlier_records<'a>(cx: &Previewer<'a>) -> &'a [Record] {
    let request = cx.request;
    let has_own = request.resumed.is_some() && request.phase.intent == Intent::Deploy;
    request.history.records.split_last().filter(|_| has_own).map_or(&request.history.records, |(_, earlier)| earlier)
}

/// The revision that the live objects are of. A failed one may have stopped before it applied anything.
fn standing_version(cx: &Previewer<'_>) -> Result<Option<ReleaseVersion>> {
    let records = earlier_records(cx);
    let Some(latest) = records.last() else { return Ok(None) };
    let Some(complete) = records.iter().rfind(|record| record.is_complete()).filter(|_| !latest.is_complete()) else {
        return latest.open().map(Some);
    };
    let (attempt, settled) = (latest.open()?, complete.open()?);
    let (attempted, earlier) = (cx.facts.placed(&attempt.objects()?), cx.facts.placed(&settled.objects()?));
    let is_live = |manifest: &Object| {
        let live = cx.snapshot.found(&manifest.id()).zip(sendable(manifest).ok());
        live.is_some_and(|(live, sent)| is_within(sent.json(), live.json()))
    };
    let was_applied = attempted.iter().any(|manifest| !earlier.contains(manifest) && is_live(manifest));
    Ok(Some(if was_applied { attempt } else { settled }))
}

/// The name that a checkpoint gets if the user gives none.
pub fn next_name(cx: &mut Previewer<'_>) -> String {
    let stem = match adds_revision(cx) {
        Some(next) => format!("before-{next}"),
        None => format!("revision-{}", cx.request.history.revision().unwrap_or_default()),
    };
    reserve_name(cx, &stem)
}

/// A name like `stem` that no other checkpoint has, and that no other step of this run will get.
pub fn reserve_name(cx: &mut Previewer<'_>, stem: &str) -> String {
    let name = cx.volumes.checkpoints.free_name(stem, &cx.volumes.new_names);
    cx.volumes.new_names.push(name.clone());
    name
}

fn adds_revision(cx: &Previewer<'_>) -> Option<u32> {
    let next = earlier_records(cx).last().map_or(1, |latest| latest.revision.saturating_add(1));
    (cx.request.phase.intent == Intent::Deploy).then_some(next)
}

/// The record of the release as it is now. One with no history takes the revision that the run deploys.
pub async fn record(
    cx: &mut Previewer<'_>,
    (name, taker): (String, String),
    volumes: Vec<SavedVolume>,
    left_out: Vec<String>,
) -> Result<(Checkpoint, Contents)> {
    let version = standing_version(cx)?.map_or_else(|| cx.request.draft.clone(), |it| cx.request.history.with_plan(it));
    let (secrets, variables) = cx.ask(passwords).await?;
    let contents = Contents::new(&version, certain(secrets, "which passwords open the data")?, variables)?;
    let latest = earlier_records(cx).last();
    // An attempt that ended while it took its checkpoint has changed nothing, so this one stands in for that.
    let interrupted =
        |one: &&Checkpoint| one.precedes.is_some() && one.precedes == latest.map(|latest| latest.revision);
    let latest = match cx.volumes.checkpoints.abandoned().find(interrupted) {
        Some(earlier) => earlier.latest.clone(),
        None => latest.map(|latest| latest.head.uid().to_owned()),
    };
    let checkpoint = Checkpoint {
        name,
        release: cx.request.release().clone(),
        revision: version.revision(),
        created: Timestamp::now(),
        taker,
        latest,
        precedes: adds_revision(cx),
        volumes,
        left_out,
        is_taken: false,
        packing: Default::default(),
    };
    Ok((checkpoint, contents))
}

pub fn is_protected(object: &Object) -> bool {
    object.label(keys::PROTECTED).is_some()
}
