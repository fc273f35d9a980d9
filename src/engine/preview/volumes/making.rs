//! The snapshots, PVCs and pods that a checkpoint or a transfer makes. The server is asked about each beforehand.

use std::collections::BTreeSet;

use serde_json::json;

use super::inventory::certain;
use super::pod::{PodJob, PodSetting, User};
use super::quota;
use crate::cluster::{ApiError, ApiVerb, ApplyOptions};
use crate::engine::options::{DryRun, VolumeOptions};
use crate::engine::preview::previewer::Previewer;
use crate::engine::volume_work::{Filling, Leftovers, Made};
use crate::guard::{Change, Operation, Scene, VolumeChange};
use crate::health;
use crate::manifest::pvc::Shape;
use crate::manifest::{Kind, Object, ObjectId, keys, needs};
use crate::release::checkpoint::{Checkpoint, Method, SNAPSHOT_GROUP, SNAPSHOT_KIND, name_beside};
use crate::release::{MANAGER, Ownership, digest, set_ownership_label};
use crate::report::{Failure, Result};
use crate::snapshot::{Answer, Read};

#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    /// It stays, as a part of this checkpoint.
    Checkpoint(&'a str),
    Scratch,
}

pub struct Maker {
    /// Those that wrote the data.
    workloads: Vec<Object>,
    pods: Vec<Object>,
    leftovers: Leftovers,
    made: Vec<Object>,
}

/// The identity of something that is needed only on the way. `role` tells it from the others for the same PVC.
pub fn scratch_id(cx: &Previewer<'_>, (group, kind): (&str, &str), role: &str, pvc: &ObjectId) -> ObjectId {
    let release = cx.request.release();
    let mark = digest(format!("{}/{}", release.namespace, release.name).as_bytes(), 6);
    ObjectId::new(group, kind, pvc.namespace.as_deref(), &name_beside(&format!("{role}-{mark}"), &pvc.name))
}

pub const PVC: (&str, &str) = ("", "PersistentVolumeClaim");
pub const SNAPSHOT: (&str, &str) = (SNAPSHOT_GROUP, SNAPSHOT_KIND);

/// What runs that were cut short have left in the namespaces of these PVCs.
pub async fn leftovers(cx: &mut Previewer<'_>, pvcs: &[Object]) -> Result<Leftovers> {
    let (release, checkpoints) = (cx.facts.release(), cx.volumes.checkpoints.clone());
    if checkpoints.half_done_swap().is_some() {
        return Ok(Leftovers::default());
    }
    // One that has got as far as holding an original volume has the only copy of that.
    let has_original = |one: &Checkpoint, scene: &Scene<'_>| {
        let mut originals = one.volumes.iter().filter(|volume| volume.method == Method::Original);
        originals.any(|volume| !matches!(scene.snapshot.pvc(&volume.holder_id()), Read::Known(None)))
    };
    let abandoned =
        cx.ask(|scene| Vec::from_iter(checkpoints.abandoned().filter(|one| !has_original(one, scene)))).await?;
    let namespaces: BTreeSet<_> =
        pvcs.iter().filter_map(Object::namespace).chain([release.namespace.as_str()]).collect();
    let has_snapshots = abandoned.iter().flat_map(|one| &one.volumes).any(|volume| volume.method == Method::Snapshot);
    let find = |scene: &Scene<'_>| {
        let mut answer = Answer::new();
        for namespace in &namespaces {
            for kind in [Kind::Pod, Kind::PersistentVolumeClaim] {
                let listed = scene.snapshot.list_kind(kind, Some(namespace)).or_note(&mut answer.unknown);
                answer.found.extend(listed.into_iter().flatten());
            }
            let unknown = if has_snapshots { &mut answer.unknown } else { &mut answer.not_checked };
            answer
                .found
                .extend(scene.snapshot.volume_snapshots(release, namespace).or_note(unknown).into_iter().flatten());
        }
        answer.found.retain(|live| {
            let is_abandoned = abandoned.iter().any(|one| live.label(keys::CHECKPOINT) == Some(&one.name));
            scene.ownership(live) == Ownership::Ours && (live.label(keys::SCRATCH).is_some() || is_abandoned)
        });
        answer
    };
    let mut changes = Vec::new();
    for live in certain(cx.ask(find).await?, "what earlier runs have left")? {
        cx.need(ApiVerb::Delete, &live.id());
        changes.push(Change { id: live.id(), live: Some(live), operation: Operation::Volume(VolumeChange::Scratch) });
    }
    if !changes.is_empty() {
        cx.report.remark("the unfinished copies that an earlier run left are removed".into());
    }
    let objects = cx.clear_all(&changes).await?.into_iter().flatten().collect();
    Ok(Leftovers { objects, checkpoints: abandoned.iter().map(|one| one.name.clone()).collect() })
}

impl Maker {
    /// `pvcs` are where the data is, or once was.
    pub async fn new(cx: &mut Previewer<'_>, pvcs: &[Object], workloads: Vec<Object>) -> Result<Self> {
        let leftovers = leftovers(cx, pvcs).await?;
        let users = |scene: &Scene<'_>| {
            Vec::from_iter(pvcs.iter().flat_map(|pvc| scene.snapshot.workloads_using(&pvc.id()).found))
        };
        let mut pods = cx.ask(users).await?;
        pods.retain(|pod| pod.kind() == Kind::Pod && health::is_running(pod) && pod.label(keys::SCRATCH).is_none());
        Ok(Self { workloads, pods, leftovers, made: Vec::new() })
    }

    /// Checks that the quotas have room for all that was made, and for the PVCs that come to other namespaces.
    pub async fn finish(self, cx: &mut Previewer<'_>, arriving: &[Object]) -> Result<Leftovers> {
        let freed: Vec<_> = self.leftovers.objects.iter().filter_map(|one| one.change().live.clone()).collect();
        quota::check(cx, &[&self.made, arriving].concat(), &freed).await?;
        Ok(self.leftovers)
    }

    pub async fn snapshot(
        &mut self,
        cx: &mut Previewer<'_>,
        (pvc, id): (&ObjectId, &ObjectId),
        class: &str,
        purpose: Purpose<'_>,
    ) -> Result<Option<Filling>> {
        let mut snapshot = Object::stub(id);
        snapshot.set(
            &["spec"],
            json!({"volumeSnapshotClassName": class, "source": {"persistentVolumeClaimName": pvc.name}}),
        );
        Ok(self.make(cx, snapshot, purpose).await?.map(Filling::Snapshot))
    }

    /// A volume with what a snapshot of the PVC `of` holds.
    pub async fn volume_from_snapshot(
        &mut self,
        cx: &mut Previewer<'_>,
        (snapshot, of): (&ObjectId, &ObjectId),
        (id, shape): (&ObjectId, &Shape),
    ) -> Result<Option<Filling>> {
        let mut pvc = shape.pvc(id);
        pvc.set(
            &["spec", "dataSource"],
            json!({"apiGroup": SNAPSHOT_GROUP, "kind": SNAPSHOT_KIND, "name": snapshot.name}),
        );
        cx.need(ApiVerb::Get, snapshot);
        let pvc = self.make(cx, pvc, Purpose::Scratch).await?;
        let pod = self.pod(cx, "bind", (of, id), &PodJob::Bind { shape }).await?;
        Ok(pvc.zip(pod).map(|(pvc, pod)| Filling::FromSnapshot { snapshot: snapshot.clone(), pvc, pod }))
    }

    /// A copy of `source`, which holds what the PVC `of` once did.
    pub async fn copy(
        &mut self,
        cx: &mut Previewer<'_>,
        (source, of): (&Object, &ObjectId),
        (id, shape): (&ObjectId, &Shape),
        purpose: Purpose<'_>,
    ) -> Result<Option<Filling>> {
        let (shown, from) = (cx.shown(of), Shape::of_bound(source));
        let obstacle = match shape.class.as_deref() {
            _ if from.is_block || shape.is_block => {
                Some(("it is a raw block volume, and has no files", "give its driver a VolumeSnapshotClass"))
            }
            Some("") => {
                Some(("it has no StorageClass to make a new volume with", "move it to a class with --migrate-volumes"))
            }
            _ => None,
        };
        if let Some((reason, hint)) = obstacle {
            cx.report.refuse(Failure::refused(format!("{shown} cannot be copied: {reason}")).hint(hint));
            return Ok(None);
        }
        let (source, room) = (source.id(), (shape.size < from.size).then_some(shape.size));
        let pvc = self.make(cx, shape.pvc(id), purpose).await?;
        let pod = self.pod(cx, "copy", (of, id), &PodJob::Copy { source: &source, room }).await?;
        Ok(pvc.zip(pod).map(|(pvc, pod)| Filling::Copy { source, pvc, pod, probe: None }))
    }

    /// Like [`Self::copy`], of a PVC whose workloads have to stop first.
    pub async fn copy_in_use(
        &mut self,
        cx: &mut Previewer<'_>,
        live: &Object,
        (id, shape): (&ObjectId, &Shape),
        purpose: Purpose<'_>,
    ) -> Result<Option<Filling>> {
        let (own, from) = (live.id(), Shape::of_bound(live));
        let mut filling = self.copy(cx, (live, &own), (id, shape), purpose).await?;
        if let Some(Filling::Copy { probe, .. }) = &mut filling {
            let source = (!from.has_access_mode("ReadWriteOncePod")).then_some(&own);
            let room = (shape.size < from.size).then_some(shape.size);
            *probe = self.pod(cx, "probe", (&own, id), &PodJob::Probe { source, room }).await?;
        }
        Ok(filling)
    }

    async fn pod(
        &mut self,
        cx: &mut Previewer<'_>,
        role: &str,
        (of, target): (&ObjectId, &ObjectId),
        job: &PodJob<'_>,
    ) -> Result<Option<Made>> {
        let given = cx.request.options.volumes.copy_image.as_deref();
        let setting = PodSetting {
            image: given.unwrap_or(VolumeOptions::DEFAULT_IMAGE),
            workload: self.workloads.iter().find(|workload| needs::mounts(workload, of)),
            pvc: of,
            running: self.pods.iter().find(|pod| needs::mounts(pod, of)),
        };
        if setting.user() == User::OfImage && given.is_none() && matches!(job, PodJob::Copy { .. }) {
            let message = format!("cannot tell as which user to copy {}: only its workload's image says", cx.shown(of));
            let hint = "set `runAsUser` on the workload, or give --copy-image an image that runs as that user";
            cx.report.refuse(Failure::refused(message).hint(hint));
        }
        let name = format!("lifecycle-{role}-{}", digest(target.name.as_bytes(), 10));
        let mut pod = setting.pod(&Kind::Pod.named(of.namespace.as_deref().unwrap_or_default(), &name), target, job);
        if rejection(cx, &pod).await.is_some_and(|error| !error.is_already_exists())
            && let Some(resources) = pod.edit().pointer_mut("/spec/containers/0/resources")
        {
            *resources = setting.resources_of_workload();
        }
        self.make(cx, pod, Purpose::Scratch).await
    }

    async fn make(&mut self, cx: &mut Previewer<'_>, mut object: Object, purpose: Purpose<'_>) -> Result<Option<Made>> {
        let id = object.id();
        set_ownership_label(&mut object, cx.facts.release());
        match purpose {
            Purpose::Checkpoint(name) => object.set_label(keys::CHECKPOINT, name),
            Purpose::Scratch => object.set_label(keys::SCRATCH, "true"),
        }
        for verb in [ApiVerb::Create, ApiVerb::Get, ApiVerb::List, ApiVerb::Delete] {
            cx.need(verb, &id);
        }
        let is_leftover = self.leftovers.objects.iter().any(|one| *one.id() == id);
        check_admitted(cx, &object, is_leftover).await;
        self.made.push(object.clone());
        let cleared = cx.clear(Change { id, live: None, operation: Operation::Volume(VolumeChange::Scratch) }).await?;
        Ok(cleared.map(|cleared| Made { cleared, object }))
    }
}

/// Why the server would not create the object. A missing permission is reported with the others, and a quota of
/// storage is checked for all the objects at once.
async fn rejection(cx: &Previewer<'_>, object: &Object) -> Option<ApiError> {
    if cx.request.options.dry_run == Some(DryRun::Client) {
        return None;
    }
    let error = cx.cluster.dry_run().create(object, ApplyOptions::by(MANAGER)).await.err()?;
    let is_counted = error.is_over_quota() && object.kind() != Kind::Pod;
    (!(error.lacks_permission() || error.lacks_namespace() || error.is_about_dry_run() || is_counted)).then_some(error)
}

/// Refuses the run if the server would not create the object. `is_vacated` if its name will be free by then.
pub async fn check_admitted(cx: &mut Previewer<'_>, object: &Object, is_vacated: bool) {
    let shown = cx.shown(&object.id());
    let failure = match rejection(cx, object).await {
        None => return,
        Some(error) if error.is_already_exists() && is_vacated => return,
        Some(error) if error.is_already_exists() => {
            Failure::refused(format!("{shown} is in the way")).hint("if nothing needs it, delete it, and run again")
        }
        Some(error) => Failure::refused(format!("the cluster would not create {shown}: {}", error.explanation()))
            .hint("ask an administrator of the cluster about that policy or quota; --copy-image names another image"),
    };
    cx.report.refuse(failure);
}
