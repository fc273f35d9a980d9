//! Readies one object for its dry run: its ownership label, and what must be done before it is applied.

use crate::engine::options::DryRun;
use crate::engine::preview::previewer::Previewer;
use crate::engine::work::{Mode, Preparation, Sending};
use crate::guard::flags;
use crate::manifest::apply::sendable;
use crate::manifest::defaults;
use crate::manifest::managers::{Installers, OwnedSince};
use crate::manifest::{Fields, Kind, Object, Size, keys};
use crate::release::owner_of;
use crate::report::{Failure, Result};

/// An object on its way to being applied.
pub struct Candidate {
    pub manifest: Object,
    /// What the apply will find, if anything.
    pub live: Option<Object>,
    pub sending: Sending,
    pub is_checkable: bool,
}

pub fn of(cx: &mut Previewer<'_>, manifest: &Object, peers: &[Object], skip_if_exists: bool) -> Result<Candidate> {
    let (id, mut sending) = (manifest.id(), Sending::new(sendable(manifest)?, cx.manager()));
    if manifest.has_generated_name() {
        return Err(Failure::usage(format!(
            "{} has only a `generateName`, so it could never be found again",
            cx.facts.described(manifest)
        ))
        .hint("give it a name, or make it a hook or a `run-job` step"));
    }
    cx.request.draft.store.store().stamp(&mut sending.object, cx.facts.release());
    sending.mode = if skip_if_exists { Mode::ApplyIfAbsent } else { Mode::Apply };
    // The passwords have to be those of the data, whoever has changed them since.
    sending.force =
        cx.allows(&flags::FORCE_CONFLICTS) || manifest.kind() == Kind::Secret && cx.projection.volumes.brings_keys;
    let live = cx.live(&id).filter(|live| !live.is_terminating()).cloned();
    let mut is_checkable = !cx.snapshot.is_unreadable(&id) && cx.request.options.dry_run != Some(DryRun::Client);
    if let Some(live) = &live {
        let is_held = cx.scene().holds(live);
        let first_deployed = cx.request.history.latest().and_then(|latest| latest.open().ok()?.status.first_deployed);
        sending.installers = Installers::of(
            live,
            cx.manager(),
            if is_held { OwnedSince::Since(first_deployed) } else { OwnedSince::New },
        )
        .claiming(cx.request.options.unwanted_fields.get(&id).cloned().unwrap_or_default());
        if live.pod_template().is_some() {
            defaults::refresh(&mut sending.object, live, &sending.installers.others_fields(live));
        }
        if !is_held {
            // Without the flag a guard refuses it, whatever the server would say.
            is_checkable &= cx.allows(&flags::TAKE_OWNERSHIP);
            sending.force = true;
            sending.preparations.extend(owner_of(live).map(|_| Preparation::Disown));
        }
        keep_sizes(cx, &mut sending.object, live);
        if live.kind() == Kind::PersistentVolume && live.label(keys::PROTECTED).is_some() {
            // Only --unprotect undoes protect-volume, whatever the manifest says.
            sending.object.set(&["spec", "persistentVolumeReclaimPolicy"], "Retain");
        }
        sending.preparations.extend(sending.installers.merged(live).map(|_| Preparation::MergeManagers(live.clone())));
        sending.preparations.extend(strategy_switch(&sending.object, live));
    }
    is_checkable &= is_served(cx, &mut sending.object, peers)?;
    Ok(Candidate { manifest: manifest.clone(), live, sending, is_checkable })
}

/// A PVC cannot shrink, and a record cannot be corrected. So a rollback keeps the size of a PVC or a template that has
/// grown, and so do the updates after it, until they ask for another.
fn keep_sizes(cx: &mut Previewer<'_>, wanted: &mut Object, live: &Object) {
    const SIZE: &str = "/spec/resources/requests/storage";
    let templates = 0..wanted.items("spec.volumeClaimTemplates").len();
    let places: Vec<_> = match live.kind() {
        Kind::PersistentVolumeClaim => vec![SIZE.to_owned()],
        Kind::StatefulSet => templates.map(|index| format!("/spec/volumeClaimTemplates/{index}{SIZE}")).collect(),
        _ => return,
    };
    let (is_rollback, recorded) = (cx.request.rolled_back_to.is_some(), cx.facts.recorded.get(&live.id()));
    for place in places {
        let size = |object: &Object| Size::of(object.json().pointer(&place)?);
        let Some((asked, now)) = size(wanted).zip(size(live)).filter(|(asked, now)| asked != now) else { continue };
        let may_shrink = cx.allows(&flags::MIGRATE_VOLUMES) || cx.projection.volumes.finishes_swap;
        let keeps = match is_rollback {
            true => asked < now || live.kind() == Kind::PersistentVolumeClaim,
            false => asked < now && recorded.and_then(size) == Some(asked) && !may_shrink,
        };
        if let Some(field) = wanted.edit().pointer_mut(&place).filter(|_| keeps) {
            *field = now.to_string().into();
            cx.report.remark(format!("{} keeps its size, {now}", cx.shown(&live.id())));
        }
    }
}

/// False for a kind that may be served by the time it is applied.
pub fn is_served(cx: &Previewer<'_>, object: &mut Object, peers: &[Object]) -> Result<bool> {
    let catalog = cx.facts.catalog;
    let Err(unknown) = catalog.exact(object) else { return Ok(true) };
    if cx.projection.new_definitions.iter().chain(peers).any(|crd| crd.defines(object)) {
        return Ok(false);
    }
    match catalog.serving(&object.id()) {
        Ok(served) if cx.request.rolled_back_to.is_some() => {
            object.set(&["apiVersion"], served.api_version());
            Ok(true)
        }
        Ok(served) => Err(Failure::usage(format!("{}: {unknown}", cx.facts.described(object)))
            .hint(format!("use an API version that the server has: {}", served.api_version()))),
        // An operator that an earlier step starts may register its own kinds.
        Err(_)
            if cx.projection.has_run_code
                || cx.request.others.may_register(object.group())
                || cx.projection.applied().values().any(|earlier| earlier.kind().has_pods())
                    && object.group().contains('.') =>
        {
            Ok(false)
        }
        Err(_) => Err(unknown.during(cx.facts.described(object))),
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
