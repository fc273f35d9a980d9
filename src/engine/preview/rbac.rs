//! A run does not start without the RBAC permissions that it needs to finish.

use std::collections::BTreeSet;

use super::previewer::Previewer;
use crate::cluster::{ApiVerb, Cluster, RbacPermission};
use crate::engine::options::DryRun;
use crate::engine::request::Request;
use crate::engine::work::Namespace;
use crate::health;
use crate::manifest::{Kind, Object};
use crate::plan::{Effect, Intent};
use crate::release::Lock;
use crate::report::{Failure, Result};
use crate::snapshot::ClusterSnapshot;

/// Those that [`check`] is likely to ask about. The snapshot keeps the answers, so asking early saves a round trip.
pub fn likely(cx: &Previewer<'_>) -> BTreeSet<RbacPermission> {
    let (facts, request) = (cx.facts, cx.request);
    let on_its_kind = |verb, object: &Object| {
        let resource = facts.catalog.serving(&object.id()).ok()?;
        Some(RbacPermission::new(verb, &resource, object.namespace().or(Some(&request.release().namespace)), None))
    };
    let awaited = request.plan.bundle.objects.iter().filter(|object| health::has_readiness(object));
    match request.phase.intent {
        _ if request.options.dry_run == Some(DryRun::Client) => BTreeSet::new(),
        Intent::Remove => facts.recorded.values().filter_map(|object| on_its_kind(ApiVerb::Delete, object)).collect(),
        Intent::Deploy => awaited.filter_map(|object| on_its_kind(ApiVerb::List, object)).collect(),
        _ => BTreeSet::new(),
    }
}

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
