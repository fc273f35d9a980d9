//! A restore: each volume of the checkpoint returns to its PVC, and each password to its Secret.

use itertools::Itertools;

use super::inventory::{self, certain, known};
use super::keys;
use super::transfer::{Move, Source, Wish, inherit_marks};
use crate::engine::preview::previewer::Previewer;
use crate::guard::{Scene, flags};
use crate::manifest::pvc::Shape;
use crate::manifest::stopped::can_be_stopped;
use crate::manifest::{Fields, Object, is_password_key, needs};
use crate::release::checkpoint::{Checkpoint, KeyWrite, OpenCheckpoint, SavedSecret};
use crate::release::{Ownership, is_hook, owner_of};
use crate::report::{Failure, Result, abridge};
use crate::snapshot::Wholeness;

pub async fn wish(cx: &mut Previewer<'_>, open: &OpenCheckpoint) -> Result<Wish> {
    let checkpoint = &open.checkpoint;
    check_whole(cx, checkpoint).await?;
    let taken = checkpoint.created.strftime("%Y-%m-%d %H:%M:%S UTC");
    cx.report.remark(format!("restoring the checkpoint {}, taken {taken}", checkpoint.name));

    let mut present = inventory::pvcs(cx).await?;
    for id in checkpoint.volumes.iter().map(|volume| volume.pvc.id()) {
        let live = known(cx.ask(|scene| scene.snapshot.pvc(&id)).await?, "which PVCs the release has")?;
        present.extend(live.filter(|live| live.filled("spec.volumeName").is_some()));
    }
    let is_left = |live: &Object| checkpoint.left_out.iter().any(|name| name == live.name());
    let (left, outgoing): (Vec<_>, Vec<_>) = present.into_iter().unique_by(Object::id).partition(is_left);
    let left_out: Vec<_> = left.iter().map(|live| live.name().to_owned()).collect();
    if !left_out.is_empty() {
        cx.report.warn(format!("the checkpoint does not hold {}, whose data stays as it is", abridge(&left_out, 5)));
    }
    for live in outgoing.iter().filter(|live| checkpoint.volumes.iter().all(|volume| volume.pvc.id() != live.id())) {
        cx.report.remark(format!("{} is not in the checkpoint, so its volume is set aside", cx.shown(&live.id())));
    }

    let mut moves = Vec::new();
    for volume in &checkpoint.volumes {
        let (mut to, saved) = (volume.pvc.clone(), Shape::of(&volume.pvc));
        if let Some(live) = outgoing.iter().find(|live| live.id() == to.id()) {
            let now = Shape::of_bound(live);
            if now.size > saved.size {
                to.set(&["spec", "resources", "requests", "storage"], now.size.to_string());
            }
            inherit_marks(cx, &mut to, live);
        }
        moves.push(Move { source: Source::Saved(volume.clone()), to });
    }
    let (mut writes, mut readers) = (Vec::new(), Vec::new());
    for saved in &open.contents.secrets {
        if let Some(write) = key_write(cx, saved).await? {
            readers.extend(readers_of(cx, &saved.secret).await?);
            writes.push(write);
        }
    }
    let writers = cx.facts.placed(cx.request.plan.bundle.all_objects());
    check_has_passwords(cx, open, &writers);
    let title = format!("the restore of {}", checkpoint.name);
    Ok(Wish { title, moves, outgoing, left_out, keys: Some(writes), writers, readers })
}

/// A Secret may have been deleted before the checkpoint was taken, as `helm uninstall` does. Its manifest proves nothing.
fn check_has_passwords(cx: &mut Previewer<'_>, open: &OpenCheckpoint, manifests: &[Object]) {
    let beside_data: Vec<_> = manifests.iter().flat_map(needs::secrets_beside_pvc).collect();
    for secret in manifests.iter().filter(|manifest| beside_data.contains(&manifest.id())) {
        let is_saved = open.contents.secrets.iter().any(|saved| saved.secret.id() == secret.id());
        let opens_data = inventory::may_open_data(secret) && secret.secret_texts().any(|(key, _)| is_password_key(key));
        // A hook's Secret may be gone by design.
        if opens_data && !is_saved && !is_hook(secret) && !cx.allows(&flags::NEW_CREDENTIALS) {
            let (shown, name) = (cx.shown(&secret.id()), &open.checkpoint.name);
            let message = format!("{shown} was gone when {name} was taken, so the password of its data is not known");
            cx.report.refuse(Failure::refused(message).hint("--new-credentials restores the data all the same"));
        }
    }
}

/// A snapshot that is still being stored is waited for.
pub async fn check_whole(cx: &mut Previewer<'_>, checkpoint: &Checkpoint) -> Result<()> {
    match cx.ask(|scene| scene.snapshot.wholeness(checkpoint)).await? {
        Wholeness::Whole | Wholeness::Pending(_) => Ok(()),
        Wholeness::Broken(reason) => Err(checkpoint.not_whole(&reason)),
        Wholeness::Unknown(reason) => {
            Err(Failure::refused(format!("cannot tell whether the checkpoint {} is whole: {reason}", checkpoint.name))
                .hint("ask for that RBAC permission, or choose another user with --context or --as"))
        }
    }
}

/// `None` if the Secret has the checkpoint's values, or is not the release's to write.
async fn key_write(cx: &mut Previewer<'_>, saved: &SavedSecret) -> Result<Option<KeyWrite>> {
    let id = saved.secret.id();
    cx.read(std::slice::from_ref(&saved.secret)).await?;
    let live = known(cx.snapshot.get(&id), "whether the passwords have changed")?;
    let values = saved.secret.at("data").as_object().into_iter().flatten();
    let differing = values.filter(|(key, value)| live.as_ref().is_none_or(|live| live.at("data")[key] != **value));
    let changed = differing.map(|(key, _)| key).join("` and `");
    if changed.is_empty() {
        return Ok(None);
    }
    let is_own = |live: &Object| cx.scene().holds(live) && live.controller().is_none();
    if live.as_ref().map_or(saved.foreign_keys.is_none(), is_own) {
        cx.report.remark(format!("restoring `{changed}` of {}", cx.shown(&id)));
        return keys::write(cx, &saved.secret, live.as_ref()).map(Some);
    }
    let message = format!(
        "`{changed}` of {} is not what it was at the checkpoint, and that Secret is not this release's",
        cx.shown(&id)
    );
    if cx.allows(&flags::NEW_CREDENTIALS) {
        cx.report.warn(message);
    } else {
        let failure =
            Failure::refused(message).hint("have its owner put the old value back, so that it opens the data");
        cx.report.refuse(failure.hint("--new-credentials restores the data all the same"));
    }
    Ok(None)
}

/// The release's workloads that read the Secret, and so have to start again. Those of others are named.
async fn readers_of(cx: &mut Previewer<'_>, secret: &Object) -> Result<Vec<Object>> {
    let id = secret.id();
    let users =
        certain(cx.ask(|scene: &Scene<'_>| scene.snapshot.workloads_using(&id)).await?, "who reads the passwords")?;
    let workloads = users.into_iter().filter(|user| user.kind().is_workload() || can_be_stopped(user.kind()));
    let (own, others): (Vec<_>, Vec<_>) = workloads.partition(|user| cx.scene().ownership(user) == Ownership::Ours);
    for other in others {
        let whose = owner_of(&other).map(|owner| format!(" of the release {}", owner.name)).unwrap_or_default();
        let (reader, shown) = (cx.shown(&other.id()), cx.shown(&id));
        cx.report.warn(format!("{reader}{whose} reads {shown}, and needs a restart to get the restored value"));
    }
    Ok(own)
}
