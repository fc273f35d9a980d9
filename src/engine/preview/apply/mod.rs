//! Works out what applying some objects would do, and has the guards judge it.

pub mod autoscaling;
pub mod candidate;
pub mod crds;
mod forecast;
mod refusal;

use self::candidate::Candidate;
use self::forecast::Forecast;
use super::delete::note_needs;
use super::previewer::Previewer;
use super::stuck_pods;
use crate::cluster::{ApiError, ApiVerb};
use crate::engine::summary::{ChangeKind, Changed};
use crate::engine::work::{Mode, Write, Writes};
use crate::guard::{Apply, Cause, Change, Cleared, Delete, DeleteMode, Obstacle, Operation, flags};
use crate::manifest::data::DataRisk;
use crate::manifest::{Fields, Kind, Object, defaults, order};
use crate::release::Ownership;
use crate::report::Result;

/// A candidate with the server's answer, ready for the guards.
struct Checked {
    candidate: Candidate,
    forecast: Forecast,
    is_validated: bool,
    obstacle: Option<Obstacle>,
}

pub async fn resolve(cx: &mut Previewer<'_>, objects: &[Object], skip_if_exists: bool) -> Result<Writes> {
    let objects = order::in_tiers(cx.facts.placed(objects), Object::id).concat();
    cx.read(&objects).await?;
    let (mut writes, mut candidates) = (Writes::default(), Vec::with_capacity(objects.len()));
    for manifest in &objects {
        if cx.projection.volumes.refilled.contains(&manifest.id()) {
            // The swap has applied it, to its new volume.
            cx.projection.apply(manifest.clone());
        } else if skip_if_exists && cx.will_exist(&manifest.id()) {
            skip(cx, manifest);
            writes.skipped.push(manifest.id());
        } else {
            candidates.push(candidate::of(cx, manifest, &objects, skip_if_exists)?);
        }
    }
    autoscaling::prepare(cx, &mut candidates, &objects).await?;

    let answers = cx.cluster.each(&candidates, |candidate| forecast::dry_run(cx, candidate)).await;
    let mut checked = Vec::with_capacity(candidates.len());
    for (candidate, answer) in candidates.into_iter().zip(answers) {
        checked.push(check(cx, candidate, &objects, answer).await?);
    }
    let changes: Vec<_> = checked.iter().map(|one| (application(cx, one), replacement(cx, one))).collect();
    let batch: Vec<_> = changes.iter().flat_map(|(apply, delete)| [apply].into_iter().chain(delete)).cloned().collect();
    let mut rulings = cx.clear_all(&batch).await?.into_iter();
    for (one, (_, replacement)) in checked.into_iter().zip(changes) {
        let (cleared, replaces) = (rulings.next().flatten(), replacement.and_then(|_| rulings.next().flatten()));
        writes.writes.extend(conclude(cx, one, cleared, replaces).await?);
    }
    Ok(writes)
}

/// A skipped object is the release's only if the release made it.
fn skip(cx: &mut Previewer<'_>, manifest: &Object) {
    let id = manifest.id();
    if cx.live(&id).is_some_and(|live| cx.scene().ownership(live) == Ownership::Ours)
        && !cx.facts.recorded.contains_key(&id)
    {
        cx.projection.apply(manifest.clone());
    }
}

async fn check(
    cx: &mut Previewer<'_>,
    mut candidate: Candidate,
    peers: &[Object],
    answer: Option<Result<Forecast, ApiError>>,
) -> Result<Checked> {
    let id = candidate.manifest.id();
    // The server judged it against an object that is gone by then.
    let is_stale = candidate.live.is_none() && (cx.projection.is_removed(&id) || cx.live(&id).is_some());
    let keeps_headless =
        candidate.live.as_ref().is_some_and(|live| defaults::stays_headless(&candidate.manifest, live));
    let obstacle = match answer {
        _ if keeps_headless => Some(Obstacle::Immutable { fields: vec!["spec.clusterIP".into()], leaves_pods: false }),
        Some(Ok(forecast)) if !is_stale => {
            return Ok(Checked { candidate, forecast, is_validated: true, obstacle: None });
        }
        Some(Err(error)) => refusal::explain(cx, &mut candidate, peers, error, is_stale).await?,
        _ => None,
    };
    Ok(Checked { forecast: forecast::guess(cx, &candidate), candidate, is_validated: false, obstacle })
}

fn application(cx: &Previewer<'_>, checked: &Checked) -> Change {
    let Checked { candidate, forecast, obstacle, .. } = checked;
    let wanted = candidate.sending.object.clone();
    let mut after = forecast.after.clone().filter(|_| candidate.live.is_some() && wanted.kind().is_workload());
    match (obstacle, &mut after) {
        (Some(Obstacle::Immutable { leaves_pods: false, .. }), after) => *after = None,
        // Its successor takes over its pods, and changes them as an update would, but starts from its own count.
        (Some(Obstacle::Immutable { .. }), Some(after)) => {
            after.set(&["spec", "replicas"], wanted.int("spec.replicas").unwrap_or(1))
        }
        _ => {}
    }
    let id = wanted.id();
    Change {
        live: cx.live(&id).cloned(),
        id,
        operation: Operation::Apply(Apply { wanted, after, obstacle: obstacle.clone(), is_hook: false }),
    }
}

/// The deletion of an object whose immutable field changes, if the user allows that.
fn replacement(cx: &Previewer<'_>, checked: &Checked) -> Option<Change> {
    let Some(Obstacle::Immutable { leaves_pods, ref fields }) = checked.obstacle else { return None };
    let is_allowed =
        cx.allows(&flags::REPLACE_IMMUTABLE) || cx.projection.volumes.refits(&checked.candidate.manifest, fields);
    let live = checked.candidate.live.clone().filter(|live| is_allowed && DataRisk::of(live).is_none())?;
    let mode = if leaves_pods { DeleteMode::Orphaning } else { DeleteMode::WithDependents };
    let (object, successor) =
        (cx.projection.foresee(&live.id(), Some(&live))?, Some(checked.candidate.sending.object.clone()));
    let delete = Delete { object, cause: Cause::Replaced, mode, successor, unread: None };
    Some(Change { id: live.id(), live: Some(live), operation: Operation::Delete(delete) })
}

/// Reports the change, and takes it as made from here on. `None` if a guard refused it.
async fn conclude(
    cx: &mut Previewer<'_>,
    checked: Checked,
    cleared: Option<Cleared>,
    replaces: Option<Cleared>,
) -> Result<Option<Write>> {
    let Checked { candidate: Candidate { manifest, live, mut sending, .. }, forecast, is_validated, obstacle } =
        checked;
    let id = manifest.id();
    let kind = match &live {
        None => ChangeKind::Create,
        Some(_) if forecast.changes_content => ChangeKind::Update,
        Some(_) => ChangeKind::Unchanged,
    };
    let is_touched = cx.projection.has_run_code || cx.projection.creates(&id) || cx.projection.is_touched(&id);
    let has_safeguards = cleared.as_ref().is_some_and(|cleared| !cleared.safeguards().is_empty());
    if kind == ChangeKind::Unchanged
        && !forecast.changes_owners
        && sending.preparations.is_empty()
        && !has_safeguards
        && !is_touched
    {
        sending.mode = Mode::Unchanged;
    }
    if let Some((live, after)) = live
        .as_ref()
        .zip(forecast.after.as_ref())
        .filter(|(live, _)| live.kind() == Kind::Secret && (!cx.scene().holds(live) || sending.installers.has_claims()))
    {
        let dropped =
            live.at("data").as_object().into_iter().flatten().filter(|(key, _)| after.at("data").get(key).is_none());
        let dropped: Vec<_> = dropped
            .map(|(key, _)| format!("drops the key `{key}` of {}, which the manifest lacks", cx.shown(&id)))
            .collect();
        cx.report.summary.consequences.extend(dropped.into_iter().filter(|_| cleared.is_some()));
    }
    let mut write = cleared.map(|cleared| Write { replaces, ..Write::new(cleared, sending) });
    if let Some(write) = &mut write {
        list_losses(cx, write, obstacle.as_ref()).await?;
    }
    if !is_validated {
        [ApiVerb::Get, ApiVerb::Patch]
            .into_iter()
            .chain(live.is_none().then_some(ApiVerb::Create))
            .for_each(|verb| cx.need(verb, &id));
    }
    if kind != ChangeKind::Unchanged && manifest.kind() == Kind::CustomResourceDefinition {
        cx.projection.new_definitions.push(manifest.clone());
    }
    if cx.own_namespace.is_none() && id == Kind::Namespace.global(&cx.request.release().namespace) {
        cx.own_namespace.clone_from(&write);
    }
    match forecast.after.as_ref().filter(|after| is_validated && after.kind().is_workload()) {
        Some(after) => cx.projection.forecasts.insert(id.clone(), after.clone()),
        None => cx.projection.forecasts.remove(&id),
    };
    let versions =
        forecast.after.filter(|_| cx.keeps_versions()).map(|after| (live.as_ref().map(Object::essence), after));
    cx.report.summary.changes.push(Changed { id, kind, validated: is_validated, versions });
    cx.projection.apply(manifest);
    Ok(write)
}

/// Lists all that goes because of the write: the object that it replaces, the data that follows, and stuck pods.
async fn list_losses(cx: &mut Previewer<'_>, write: &mut Write, obstacle: Option<&Obstacle>) -> Result<()> {
    if let (Some(old), Some(Obstacle::Immutable { fields, leaves_pods })) = (&write.replaces, obstacle) {
        let leaves = if *leaves_pods { "; this deletes none of its pods or PVCs" } else { "" };
        cx.list_removal(old, Some(format!("created again, as {} cannot be changed{leaves}", fields.join(", "))));
        cx.list_along(old);
        note_needs(cx, old);
    }
    cx.list_along(&write.cleared);
    let change = write.cleared.change();
    if let Some((live, after)) = change.live.as_ref().zip(change.as_apply().and_then(|apply| apply.after.as_ref())) {
        write.stuck_pods = stuck_pods::resolve(cx, live, live.at("spec.template") != after.at("spec.template")).await?;
    }
    Ok(())
}
