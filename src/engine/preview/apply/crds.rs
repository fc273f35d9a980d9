//! A chart's `crds/`. They belong to no release, so they are never deleted, and updated only on request.

use crate::cluster::{ApiVerb, ApplyOptions};
use crate::engine::options::{CrdMode, DryRun};
use crate::engine::preview::previewer::Previewer;
use crate::engine::summary::{ChangeKind, Changed};
use crate::engine::work::{Course, Mode, Sending, Work, Write, Writes};
use crate::guard::{Apply, Change, Operation};
use crate::manifest::apply::{is_within, sendable, three_way};
use crate::manifest::{Fields, Object};
use crate::report::{Failure, Result, abridge};
use crate::snapshot::Read;

pub async fn resolve(cx: &mut Previewer<'_>, crds: &[Object]) -> Result<Course> {
    let mode = cx.request.options.crds;
    if mode == CrdMode::Skip {
        return Ok(Course::Skip("--crds skip".into()));
    }
    let crds = cx.facts.placed(crds).iter().map(sendable).collect::<Result<Vec<_>>>()?;
    // Discovery tells which are there, even to a user who may not read CRDs.
    let (present, mut missing): (Vec<_>, Vec<_>) =
        crds.into_iter().partition(|crd| cx.facts.catalog.serves_kind_of(crd));
    let (mut writes, mut outdated) = (Writes::default(), Vec::new());
    cx.read(&[&present[..], &missing].concat()).await?;
    // One whose new version is not served yet is there all the same.
    let present = [present, missing.extract_if(.., |crd| cx.live(&crd.id()).is_some()).collect()].concat();
    for crd in missing {
        [ApiVerb::Patch, ApiVerb::Create].into_iter().for_each(|verb| cx.need(verb, &crd.id()));
        let change = Change { id: crd.id(), live: None, operation: Operation::Apply(Apply::new(crd.clone())) };
        let sending = Sending { mode: Mode::ApplyIfAbsent, ..Sending::new(crd.clone(), cx.manager()) };
        writes.writes.extend(cx.clear(change).await?.map(|cleared| Write::new(cleared, sending)));
        report(cx, crd.clone(), None, crd, false);
    }
    for crd in present {
        let live = match cx.snapshot.get(&crd.id()) {
            Read::Known(live) => live,
            Read::Unknown(unknown) => {
                if mode == CrdMode::Update {
                    cx.need(ApiVerb::Get, &crd.id())
                } else {
                    _ = cx.report.not_checked.insert(unknown)
                }
                None
            }
        };
        let Some(live) = live else { continue };
        let Some((after, is_validated)) = updated(cx, &crd, &live).await else { continue };
        if mode == CrdMode::Create {
            outdated.push(crd.name().to_owned());
            continue;
        }
        cx.need(ApiVerb::Patch, &crd.id());
        let change = Change { id: crd.id(), live: Some(live.clone()), operation: Operation::UpdateCrd(crd.clone()) };
        let sending = Sending { force: true, ..Sending::new(crd.clone(), cx.manager()) };
        writes.writes.extend(cx.clear(change).await?.map(|cleared| Write::new(cleared, sending)));
        report(cx, crd, Some(live.essence()), after, is_validated);
    }
    if !outdated.is_empty() {
        cx.report.warn(format!(
            "these CRDs differ from the chart's and stay as they are, unless you add --crds update: {}",
            abridge(&outdated, 8)
        ));
    }
    Ok(if writes.writes.is_empty() { Course::Skip("already installed".into()) } else { Work::Apply(writes).into() })
}

/// What an update would make of the CRD, and whether the server said so. `None` if it is up to date.
async fn updated(cx: &mut Previewer<'_>, crd: &Object, live: &Object) -> Option<(Object, bool)> {
    if is_within(crd.at("spec"), live.at("spec")) && is_within(live.at("spec.versions"), crd.at("spec.versions")) {
        return None;
    }
    let guess = || {
        (
            Object::from(three_way(live.json(), &serde_json::json!({"spec": live.at("spec")}), crd.json())).essence(),
            false,
        )
    };
    if cx.request.options.dry_run == Some(DryRun::Client) {
        return Some(guess());
    }
    match cx.cluster.dry_run().apply(crd, ApplyOptions::forced(cx.manager())).await {
        Ok(after) => (after.at("spec") != live.at("spec")).then(|| (after.essence(), true)),
        Err(error) => {
            // A guard names a stored version that would be dropped, and a missing permission is reported with the others.
            if cx.request.options.crds == CrdMode::Update && !error.is_forbidden() && !error.drops_stored_version() {
                cx.report.refuse(
                    Failure::refused(format!("cannot update {}: {}", crd.id().short(), error.explanation()))
                        .hint("correct the CRD, or leave the live one unchanged with --crds create"),
                );
            }
            Some(guess())
        }
    }
}

fn report(cx: &mut Previewer<'_>, crd: Object, before: Option<Object>, after: Object, validated: bool) {
    let kind = if before.is_some() { ChangeKind::Update } else { ChangeKind::Create };
    let versions = cx.keeps_versions().then_some((before, after));
    cx.report.summary.changes.push(Changed { id: crd.id(), kind, validated, versions });
    cx.projection.new_definitions.push(crd);
}
