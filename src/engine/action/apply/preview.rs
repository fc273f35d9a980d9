//! Works out what applying some objects would do, and whether it may be done.

use super::candidate::{Candidate, candidate};
use super::fields::sendable;
use super::forecast::{Forecast, dry_run, guess};
use super::refusal::explain;
use super::{Mode, Write};
use crate::cluster::{ApiError, Propagation, Verb};
use crate::engine::action::{Work, stuck_pods};
use crate::engine::guard::cascade;
use crate::engine::guard::ownership::{self};
use crate::engine::preview::Previewer;
use crate::engine::{Change, ChangeKind};
use crate::manifest::{Fields, Kind, Object, order};
use crate::release::Ownership;
use crate::report::Result;

pub async fn preview(cx: &mut Previewer<'_>, objects: &[Object], skip_if_exists: bool) -> Result<Vec<Write>> {
    let objects = order::in_tiers(cx.placed(objects), Object::id).concat();
    cx.read(&objects).await?;
    let mut candidates = Vec::with_capacity(objects.len());
    for manifest in &objects {
        candidates.push(candidate(cx, manifest, &objects, skip_if_exists).await?);
    }
    let forecasts = cx.cluster.each(&candidates, |candidate| dry_run(cx, candidate)).await;
    let mut writes = Vec::with_capacity(candidates.len());
    for (candidate, forecast) in candidates.into_iter().zip(forecasts) {
        writes.push(conclude(cx, candidate, forecast).await?);
    }
    Ok(writes)
}

/// A chart's `crds/`, which like Helm we only ever create. Discovery tells which are there, even to a
/// user who may not read CRDs.
pub async fn preview_crds(cx: &mut Previewer<'_>) -> Result<Work> {
    let missing = cx.request.plan.bundle.crds.iter().filter(|crd| !cx.cluster.catalog().serves_kind_of(crd));
    let mut writes = Vec::new();
    for crd in cx.placed(missing) {
        cx.need(Verb::Patch, &crd.id());
        cx.need(Verb::Create, &crd.id());
        let versions = cx.options.dry_run.map(|_| (None, crd.clone()));
        cx.summary.changes.push(Change { id: crd.id(), kind: ChangeKind::Create, validated: false, versions });
        writes.push(Write { mode: Mode::ApplyIfAbsent, ..Write::new(sendable(&crd)?) });
        cx.new_definitions.push(crd);
    }
    Ok(if writes.is_empty() { Work::Skip("already installed".into()) } else { Work::Apply(writes) })
}

/// For `recreate`, whose deletes would otherwise hide whose objects they were.
pub fn check_owners(cx: &mut Previewer<'_>, objects: &[Object]) {
    for live in objects.iter().filter_map(|object| cx.live(&object.id()).cloned()).collect::<Vec<_>>() {
        ownership::claim(cx, &live);
    }
}

async fn conclude(
    cx: &mut Previewer<'_>,
    mut candidate: Candidate,
    answer: Option<Result<Forecast, ApiError>>,
) -> Result<Write> {
    let id = candidate.manifest.id();
    if candidate.write.mode == Mode::Skip {
        // A skipped object is the release's only if the release made it.
        if cx.live(&id).is_some_and(|live| cx.ownership(live) == Ownership::Ours) && !cx.recorded.contains_key(&id) {
            cx.applied.insert(id, candidate.manifest);
        }
        return Ok(candidate.write);
    }
    // The server judged it against an object that an earlier step deletes.
    let is_stale = candidate.live.is_none() && (cx.removed.contains(&id) || cx.live(&id).is_some());
    let validated = matches!(answer, Some(Ok(_))) && !is_stale;
    let forecast = match answer {
        Some(Ok(forecast)) if !is_stale => forecast,
        Some(Err(error)) => {
            explain(cx, &mut candidate, error, is_stale).await?;
            guess(cx, &candidate)
        }
        _ => guess(cx, &candidate),
    };
    let Candidate { manifest, live, mut write, .. } = candidate;
    let kind = match &live {
        None => ChangeKind::Create,
        Some(_) if forecast.changes_content => ChangeKind::Update,
        Some(_) => ChangeKind::Unchanged,
    };
    // A StatefulSet that is replaced leaves its pods to its successor, which then changes them as an update would.
    let keeps_pods = write.replaces.as_ref().is_none_or(|old| old.propagation == Propagation::Orphan);
    if let Some((live, after)) = live.as_ref().zip(forecast.after.as_ref()).filter(|_| keeps_pods) {
        let replaces_pods = live.at("spec.template") != after.at("spec.template");
        let after = if write.replaces.is_some() { &write.object } else { after };
        cascade::of_change(cx, live, after, after.int("spec.replicas").or(Some(1)), replaces_pods).await?;
        write.stuck_pods = stuck_pods::preview(cx, live, replaces_pods).await?;
    }
    let is_touched = cx.is_disturbed || cx.applied.contains_key(&id) || cx.touched.contains(&id);
    if kind == ChangeKind::Unchanged && !forecast.changes_owners && write.preparations.is_empty() && !is_touched {
        write.mode = Mode::Unchanged;
    }
    if !validated {
        [Verb::Get, Verb::Patch]
            .into_iter()
            .chain(live.is_none().then_some(Verb::Create))
            .for_each(|verb| cx.need(verb, &id));
    }
    if kind != ChangeKind::Unchanged && manifest.kind() == Kind::CustomResourceDefinition {
        cx.new_definitions.push(manifest.clone());
    }
    if id == Kind::Namespace.global(&cx.release.namespace) {
        cx.own_namespace.get_or_insert_with(|| write.clone());
    }
    let versions = cx.options.dry_run.and(forecast.after).map(|after| (live.as_ref().map(Object::essence), after));
    cx.summary.changes.push(Change { id: id.clone(), kind, validated, versions });
    cx.applied.insert(id, manifest);
    Ok(write)
}
