//! What a custom phase that applies or deletes objects means for the release's revisions.

use super::previewer::Previewer;
use super::version;
use crate::plan::{Intent, Phase};
use crate::release::Record;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RevisionEffect {
    /// It adds a revision, which is deployed if the run succeeds.
    Ordinary,
    /// It leaves the recorded manifest as it is, and so adds no revision.
    Unchanged,
    /// It adds a revision, which stays failed since this earlier one was never completed.
    AfterFailure(u32),
}

pub fn revision_effect(cx: &mut Previewer<'_>) -> RevisionEffect {
    let (phase, history) = (&cx.request.phase, &cx.request.history);
    if !phase.is_custom() || phase.intent != Intent::Deploy || !history.is_installed() {
        return RevisionEffect::Ordinary;
    }
    let maker =
        |record: &Record| history.runs().iter().find(|run| run.adds_revision && run.revision == Some(record.revision));
    let has_built_in = [Phase::INIT, Phase::UPDATE].iter().any(|name| cx.request.plan.phases.contains_key(*name));
    let is_by_built_in =
        |record: &&Record| maker(record).map_or(has_built_in, |run| !Phase::new(&run.phase, Vec::new()).is_custom());
    let unfinished: Vec<_> = history.records.iter().rev().take_while(|record| !record.is_complete()).collect();
    let failed = unfinished.iter().copied().rfind(is_by_built_in).map(|record| record.revision);
    if let Some(revision) = failed {
        cx.report.warn(format!(
            "revision {revision} is failed, and `{}` does not complete it. The release stays failed until an update or a rollback succeeds",
            phase.name
        ));
    }
    let is_own_retry = unfinished.first().and_then(|latest| maker(latest)).is_some_and(|run| run.phase == phase.name);
    match failed {
        _ if !is_own_retry && version::objects(cx) == version::carried_over(cx) => RevisionEffect::Unchanged,
        Some(revision) => RevisionEffect::AfterFailure(revision),
        None => RevisionEffect::Ordinary,
    }
}
