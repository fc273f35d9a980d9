//! A run does not start without the RBAC permissions that it needs to finish.

use super::previewer::Previewer;
use crate::cluster::{RbacPermission, Verb};
use crate::engine::options::DryRun;
use crate::engine::work::Namespace;
use crate::manifest::Kind;
use crate::plan::Effect;
use crate::release::Lock;
use crate::report::{Failure, Result};

pub async fn check(cx: &mut Previewer<'_>, namespace: &Namespace) -> Result<()> {
    let (request, release) = (cx.request, cx.request.release());
    if request.options.dry_run == Some(DryRun::Client) {
        return Ok(());
    }
    if !matches!(namespace, Namespace::Absent) && !cx.is_dry_run() {
        let records =
            [Kind::Secret, request.draft.store.store().holder()].map(|kind| kind.named(&release.namespace, ""));
        for id in records.iter().chain([&Lock::lease_id(release)]) {
            [Verb::Create, Verb::Patch, Verb::Delete].into_iter().for_each(|verb| cx.need(verb, id));
        }
    }
    let missing = cx.cluster.missing_permissions(std::mem::take(&mut cx.report.needed)).await?;
    if missing.is_empty() {
        return Ok(());
    }
    let mut failure =
        Failure::refused(format!("you lack RBAC permissions that {} needs; nothing was changed", request.phase.name))
            .details(missing.iter().map(|permission| format!("forbidden: {permission}")))
            .hint("ask for them, or choose another user with --context or --as");
    let protects = request.phase.effects().any(|effect| matches!(effect, Effect::ProtectVolumes(_)));
    if protects && missing.iter().any(RbacPermission::is_for_pvs) {
        failure = failure.hint("--protect-claim-only marks a PVC as protected and leaves its PV alone");
    }
    cx.report.refusals.insert(0, failure);
    Ok(())
}
