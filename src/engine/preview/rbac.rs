//! A run does not start without the RBAC permissions that it needs to finish.

use super::previewer::Previewer;
use crate::cluster::Cluster;
use crate::cluster::{ApiVerb, RbacPermission};
use crate::engine::options::DryRun;
use crate::engine::request::Request;
use crate::engine::work::Namespace;
use crate::manifest::Kind;
use crate::plan::Effect;
use crate::release::Lock;
use crate::report::{Failure, Result};
use crate::snapshot::ClusterSnapshot;
use std::collections::BTreeSet;

/// Those that the user lacks for the records, the journal and the lock. They are known before anything has been read.
pub async fn missing_for_records(
    cluster: &Cluster,
    snapshot: &ClusterSnapshot,
    request: &Request,
) -> Result<Vec<RbacPermission>> {
    let mut needed = BTreeSet::new();
    if request.options.dry_run.is_none() {
        let (release, catalog) = (request.release(), cluster.catalog());
        let records =
            [Kind::Secret, request.draft.store.store().holder()].map(|kind| kind.named(&release.namespace, ""));
        for id in records.iter().chain([&Lock::lease_id(release)]) {
            needed.extend(
                [ApiVerb::Create, ApiVerb::Patch, ApiVerb::Delete]
                    .into_iter()
                    .filter_map(|verb| RbacPermission::of(verb, id, &catalog)),
            );
        }
    }
    Ok(snapshot.missing_permissions(cluster, needed).await?)
}

pub async fn check(cx: &mut Previewer<'_>, namespace: &Namespace, for_records: Vec<RbacPermission>) -> Result<()> {
    let request = cx.request;
    if request.options.dry_run == Some(DryRun::Client) {
        return Ok(());
    }
    let mut missing =
        BTreeSet::from_iter(cx.snapshot.missing_permissions(cx.cluster, std::mem::take(&mut cx.report.needed)).await?);
    missing.extend(for_records.into_iter().filter(|_| !matches!(namespace, Namespace::Absent)));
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
