//! A run does not start without the rights that it needs to finish.

use crate::cluster::{Right, Verb};
use crate::engine::DryRun;
use crate::engine::preview::{Namespace, Previewer};
use crate::manifest::Kind;
use crate::release::Lock;
use crate::report::{Failure, Result};

pub async fn check(cx: &mut Previewer<'_>, namespace: &Namespace) -> Result<()> {
    if cx.options.dry_run == Some(DryRun::Client) {
        return Ok(());
    }
    if !matches!(namespace, Namespace::Absent) && cx.options.dry_run.is_none() {
        let records = [Kind::Secret, cx.store().holder()].map(|kind| kind.named(&cx.release.namespace, ""));
        for id in records.iter().chain([&Lock::lease_id(cx.release)]) {
            [Verb::Create, Verb::Patch, Verb::Delete].into_iter().for_each(|verb| cx.need(verb, id));
        }
    }
    let missing = cx.cluster.missing_rights(std::mem::take(&mut cx.rights)).await?;
    if missing.is_empty() {
        return Ok(());
    }
    let mut failure =
        Failure::refused(format!("you lack rights that {} needs; nothing was changed", cx.request.phase.name))
            .details(missing.iter().map(|right| format!("forbidden: {right}")))
            .hint("ask for them, or choose another user with --context or --as");
    if missing.iter().any(Right::is_to_volumes) {
        failure = failure.hint("--protect-claim-only marks a claim as protected and leaves its volume alone");
    }
    cx.refusals.insert(0, failure);
    Ok(())
}
