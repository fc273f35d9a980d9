//! What the user should know of a run, beyond what its steps say.

use super::previewer::Previewer;
use crate::manifest::{Object, ObjectId};
use crate::plan::Intent;
use crate::report::abridge;

pub fn add(cx: &mut Previewer<'_>) {
    let request = cx.request;
    cx.report.remarks = request.phase.remarks.iter().cloned().chain(std::mem::take(&mut cx.report.remarks)).collect();
    if let Some(revision) = request.rolled_back_to {
        cx.report.remark(format!("rolling back to revision {revision}"));
    }
    if request.phase.intent == Intent::Deploy && !request.kept_values.is_empty() {
        cx.report.remark(format!(
            "keeping earlier values: {} (--reset-values forgets them)",
            abridge(&request.kept_values, 12)
        ));
    }
    warn_of_inherited_failure(cx);
    if cx.request.options.resume && request.resumed.is_none() {
        cx.report.remark(
            "there is no unfinished run of this same plan to resume, so this one starts from the beginning".into(),
        );
    }
    if request.plan.bundle.written.is_some() && request.phase.intent != Intent::Operate {
        let named: std::collections::HashSet<_> =
            cx.facts.placed(&request.plan.bundle.objects).iter().map(Object::id).collect();
        let is_orphan = |id: &&_| !named.contains(*id) && cx.live(id).is_some();
        let orphans: Vec<_> = cx.facts.recorded.keys().filter(is_orphan).map(|id| cx.shown(id)).collect();
        if !orphans.is_empty() {
            cx.report.remark(format!(
                "no step names {} any more; plans never prune, so add a `delete` step",
                abridge(&orphans, 8)
            ));
        }
    }
    if request.plan.bundle.written.is_some() && request.phase.intent == Intent::Remove {
        let stays = |id: &&ObjectId| cx.live(id).is_some_and(|live| !live.is_terminating() && !live.kind().is_data());
        for id in cx.facts.recorded.keys().filter(stays).cloned().collect::<Vec<_>>() {
            cx.report.keep(id, "no step deletes it");
        }
    }
}

/// A custom phase may well be the repair, so it is not refused. But its success says nothing of the rest.
fn warn_of_inherited_failure(cx: &mut Previewer<'_>) {
    let (phase, history) = (&cx.request.phase, &cx.request.history);
    let is_partial = phase.is_custom() && phase.intent == Intent::Deploy;
    let Some(unfinished) = history.latest().filter(|latest| is_partial && !latest.code.is_complete()) else { return };
    let is_untouched = |id: &&ObjectId| !cx.projection.applied().contains_key(*id) && !cx.projection.is_removed(id);
    let untouched: Vec<_> = cx.facts.recorded.keys().filter(is_untouched).map(|id| cx.shown(id)).collect();
    if !untouched.is_empty() && cx.request.resumed.is_none() {
        cx.report.warn(format!(
            "revision {} is {}, and `{}` leaves {} as they are. If it succeeds the release is recorded as deployed, \
             and a later rollback may return to that state",
            unfinished.revision,
            unfinished.code,
            phase.name,
            abridge(&untouched, 4)
        ));
    }
}
