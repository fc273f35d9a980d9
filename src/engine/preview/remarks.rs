//! What the user should know of a run, beyond what its steps say.

use super::previewer::Previewer;
use crate::engine::summary::ChartChange;
use crate::manifest::{Object, ObjectId};
use crate::plan::Intent;
use crate::release::StatusCode;
use crate::report::{abridge, age, short_duration};

pub fn add(cx: &mut Previewer<'_>, intent: Intent) {
    let request = cx.request;
    cx.report.remarks = request.phase.remarks.iter().cloned().chain(std::mem::take(&mut cx.report.remarks)).collect();
    if intent == Intent::Deploy {
        cx.report.summary.chart = ChartChange::to(&request.plan.bundle.source, &request.history).map(Box::new);
    }
    if let Some(revision) = request.rolled_back_to {
        cx.report.remark(format!("rolling back to revision {revision}"));
    }
    if let Some(latest) = request.history.latest().filter(|_| intent == Intent::Deploy && !request.phase.is_custom())
        && (latest.code == StatusCode::Failed || latest.code.is_pending())
        && request.rolled_back_to.is_none()
    {
        cx.report
            .remark(format!("revision {} is {}, and this run deploys the release again", latest.revision, latest.code));
    }
    if let Some(failed) =
        request.history.failed_test().filter(|_| intent == Intent::Deploy && !request.plan.derivation.test)
    {
        let ago = short_duration(age(failed));
        cx.report.warn(format!("the release's last test failed {ago} ago, and this run does not test it; --test does"));
    }
    if intent == Intent::Deploy && !request.kept_values.is_empty() {
        cx.report.remark(format!(
            "keeping earlier values: {} (--reset-values forgets them)",
            abridge(&request.kept_values, 12)
        ));
    }
    if cx.request.options.resume && request.resumed.is_none() {
        cx.report.remark(
            "there is no unfinished run of this same plan to resume, so this one starts from the beginning".into(),
        );
    }
    if request.plan.bundle.is_plan() && intent != Intent::Operate {
        let named: std::collections::HashSet<_> =
            cx.facts.placed(&request.plan.bundle.objects).iter().map(Object::id).collect();
        let is_orphan = |id: &&_| !named.contains(*id) && cx.live(id).is_some();
        let orphans: Vec<_> = cx.facts.recorded.keys().filter(is_orphan).map(|id| cx.shown(id)).collect();
        if !orphans.is_empty() {
            cx.report.remark(format!(
                "no step names {} any more; --prune, or `prune: true` in the plan, deletes such objects",
                abridge(&orphans, 8)
            ));
        }
    }
    if request.plan.bundle.is_plan() && intent == Intent::Remove {
        let stays = |id: &&ObjectId| cx.live(id).is_some_and(|live| !live.is_terminating() && !live.kind().is_data());
        for id in cx.facts.recorded.keys().filter(stays).cloned().collect::<Vec<_>>() {
            cx.report.keep(id, "no step deletes it");
        }
    }
}
