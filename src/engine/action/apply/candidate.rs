//! Readies one object for its dry run: its stamp, its owner, and what must be done before it is applied.

use super::fields::{self, owned, sendable};
use super::{Mode, Preparation, Write};
use crate::engine::DryRun;
use crate::engine::guard::ownership::{self, Claim};
use crate::engine::guard::{chart_secret, released_volume};
use crate::engine::preview::Previewer;
use crate::manifest::needs::mounts;
use crate::manifest::{Fields, Kind, Object, keys};
use crate::release::owner_of;
use crate::report::{Failure, Result};

/// An object on its way to becoming a [`Write`].
pub struct Candidate {
    pub manifest: Object,
    /// What the apply will find, if anything.
    pub live: Option<Object>,
    pub write: Write,
    pub is_checkable: bool,
}

pub async fn candidate(
    cx: &mut Previewer<'_>,
    manifest: &Object,
    peers: &[Object],
    skip_if_exists: bool,
) -> Result<Candidate> {
    let (id, mut write) = (manifest.id(), Write::new(sendable(manifest)?));
    if manifest.has_generated_name() {
        return Err(Failure::usage(format!(
            "{} has only a `generateName`, so it could never be found again",
            cx.described(manifest)
        ))
        .hint("give it a name, or make it a hook or a `run-job` step"));
    }
    cx.store().stamp(&mut write.object, cx.release);
    let live = cx.live(&id).filter(|live| !live.is_terminating()).cloned();
    if let Some(terminating) = cx.live(&id).filter(|live| live.is_terminating()).cloned() {
        check_terminating(cx, &terminating);
    }
    if skip_if_exists {
        write.mode = if cx.will_exist(&id) { Mode::Skip } else { Mode::ApplyIfAbsent };
    }
    write.force = cx.options.force_conflicts;
    let mut is_checkable =
        write.mode != Mode::Skip && !cx.is_unreadable(&id) && cx.options.dry_run != Some(DryRun::Client);
    if let Some(live) = live.as_ref().filter(|_| write.mode != Mode::Skip) {
        let claim = ownership::claim(cx, live);
        is_checkable &= claim != Claim::Refused;
        write.force |= claim == Claim::Adopted;

        if live.kind() == Kind::PersistentVolumeClaim && cx.request.rolled_back_to.is_some() {
            keep_size(cx, &mut write.object, live);
        }
        if live.kind() == Kind::PersistentVolume && live.label(keys::PROTECTED).is_some() {
            // Only --unprotect undoes protect-volume, whatever the manifest says.
            write.object.set(&["spec", "persistentVolumeReclaimPolicy"], "Retain");
        }
        write
            .preparations
            .extend((claim == Claim::Adopted && owner_of(live).is_some()).then_some(Preparation::Unstamp));
        write.preparations.extend(fields::folded(live, cx.store().manager()).map(|_| Preparation::Fold(live.clone())));
        write.preparations.extend(strategy_switch(&write.object, live));
    }
    if write.mode != Mode::Skip {
        chart_secret::check_change(cx, live.as_ref(), &write.object).await?;
        is_checkable &= is_served(cx, &mut write.object, peers)?;
        autoscaling(cx, &mut write, live.as_ref(), peers).await?;
        let rebinds = released_volume::check(cx, manifest).await?;
        write.preparations.extend(rebinds.into_iter().map(|(claim, volume)| Preparation::Rebind { claim, volume }));
    }
    Ok(Candidate { manifest: manifest.clone(), live, write, is_checkable })
}

/// A claim cannot shrink, and a record cannot be corrected.
fn keep_size(cx: &mut Previewer<'_>, claim: &mut Object, live: &Object) {
    const SIZE: &str = "spec.resources.requests.storage";
    if let Some(size) = live.filled(SIZE).filter(|size| *size != claim.text(SIZE)) {
        claim.set(&["spec", "resources", "requests", "storage"], size);
        cx.remark(format!("{} keeps its size, {size}", cx.shown(&live.id())));
    }
}

/// An apply waits for a deleted object to go. A claim that is still in use never would.
fn check_terminating(cx: &mut Previewer<'_>, live: &Object) {
    let is_mounted =
        |other: &Object| !other.is_terminating() && cx.live(&other.id()).is_some() && mounts(other, &live.id());
    if live.kind() == Kind::PersistentVolumeClaim && cx.existing().any(is_mounted) {
        let failure = Failure::refused(format!(
            "{} was deleted, and lives only as long as the pods that use it",
            cx.shown(&live.id())
        ));
        cx.refuse(failure.hint(format!("`{}` can save its volume", cx.release.command("doctor"))));
    }
}

/// False for a kind that may be served by the time it is applied.
fn is_served(cx: &Previewer<'_>, object: &mut Object, peers: &[Object]) -> Result<bool> {
    let catalog = cx.cluster.catalog();
    let Err(unknown) = catalog.exact(object) else { return Ok(true) };
    if cx.new_definitions.iter().chain(peers).any(|crd| crd.defines(object)) {
        return Ok(false);
    }
    match catalog.serving(&object.id()) {
        Ok(served) if cx.request.rolled_back_to.is_some() => {
            object.set(&["apiVersion"], served.api_version());
            Ok(true)
        }
        Ok(served) => Err(Failure::usage(format!("{}: {unknown}", cx.described(object)))
            .hint(format!("it serves {}", served.api_version()))),
        // An operator that an earlier step starts may register its own kinds.
        Err(_)
            if cx.is_disturbed
                || cx.applied.values().any(|earlier| earlier.kind().has_pods()) && object.group().contains('.') =>
        {
            Ok(false)
        }
        Err(_) => Err(unknown.during(cx.described(object))),
    }
}

fn strategy_switch(wanted: &Object, live: &Object) -> Option<Preparation> {
    let field = if wanted.kind() == Kind::Deployment { "strategy" } else { "updateStrategy" };
    let to =
        wanted.at("spec")[field].filled("type").filter(|to| *to != "RollingUpdate" && wanted.kind().is_workload())?;
    live.at("spec")[field]["rollingUpdate"]
        .is_object()
        .then(|| Preparation::SwitchStrategy { field, to: to.to_owned() })
}

async fn autoscaling(cx: &mut Previewer<'_>, write: &mut Write, live: Option<&Object>, peers: &[Object]) -> Result<()> {
    let object = &write.object;
    if !matches!(object.kind(), Kind::Deployment | Kind::StatefulSet | Kind::ReplicaSet) {
        return Ok(());
    }
    let owns_count = |live: &Object| {
        let mut fields =
            ["Apply", "Update"].into_iter().flat_map(|operation| owned(live, cx.store().manager(), operation));
        fields.any(|fields| fields["f:spec"].get("f:replicas").is_some())
    };
    let (sets_count, gives_up_count) = (object.int("spec.replicas").is_some(), live.is_some_and(owns_count));
    let scales_it = |other: &Object| {
        let target = other.at("spec.scaleTargetRef");
        target.text("name") == object.name()
            && target.filled("kind").is_none_or(|kind| kind == object.kind_name())
            && other.namespace() == object.namespace()
    };
    let listed =
        if live.is_some() { cx.list_kind(Kind::HorizontalPodAutoscaler, object.namespace()).await? } else { None };
    let planned = peers
        .iter()
        .chain(&cx.request.plan.bundle.objects)
        .filter(|other| other.kind() == Kind::HorizontalPodAutoscaler || other.kind() == Kind::Other);
    match planned.chain(listed.iter().flatten()).find(|other| scales_it(other)).map(|scaler| scaler.id().short()) {
        Some(scaler) if sets_count => {
            cx.events
                .warn(format!("{} sets `replicas`, though {scaler} scales it; drop the field", cx.shown(&object.id())));
        }
        Some(_) if gives_up_count => write.preparations.push(Preparation::HandOverReplicas),
        _ => {}
    }
    Ok(())
}
