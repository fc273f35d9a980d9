//! Makes sense of a dry run that the server refused.

use super::candidate::Candidate;
use crate::cluster::ApiError;
use crate::engine::preview::previewer::Previewer;
use crate::engine::server_apply as check;
use crate::engine::work::Mode;
use crate::guard::Obstacle;
use crate::manifest::apply::sendable;
use crate::manifest::{Fields, Kind, Object};
use crate::report::{Failure, Result};
use crate::snapshot::Read;

/// Turns the server's refusal into ours, unless the run itself will remove its cause or it is for a guard to judge.
pub async fn explain(
    cx: &mut Previewer<'_>,
    candidate: &mut Candidate,
    peers: &[Object],
    error: ApiError,
    is_stale: bool,
) -> Result<Option<Obstacle>> {
    let Candidate { manifest, live, sending, .. } = candidate;
    let (what, reason) = (cx.facts.described(manifest), error.explanation());
    let conflicts = error.conflicts();
    let immutable =
        live.as_ref().map(|live| check::immutable_fields(&error, &sending.object, live)).unwrap_or_default();
    let namespace = manifest.namespace().filter(|_| error.lacks_namespace());
    let is_coming = |namespace: &str| {
        let id = Kind::Namespace.global(namespace);
        namespace == cx.facts.release().namespace
            || cx.projection.has_run_code
            || cx.request.others.has_namespace(namespace)
            || cx.will_exist(&id)
            || peers.iter().any(|peer| peer.id() == id)
    };
    if let Some(namespace) = namespace.filter(|namespace| !is_coming(namespace)) {
        cx.report.refuse(
            Failure::refused(format!("the namespace {namespace} does not exist"))
                .hint("create it, or apply it in an earlier step"),
        );
    } else if error.is_premature()
        || error.lacks_permission()
        || cx.projection.new_definitions.iter().chain(peers).any(|crd| crd.defines(manifest))
    {
        // Shown as not validated. A missing permission is reported with the others.
    } else if error.is_untypable() && cx.request.draft.store.is_helm() {
        cx.report
            .warn(format!("{what} cannot be applied server-side ({reason}), so it is sent as Helm 3 would send it"));
        sending.mode = Mode::ClientSide(cx.facts.recorded.get(&manifest.id()).map(sendable).transpose()?);
    } else if error.is_untypable() {
        let hint = if error.wants_text() {
            "put quotes around the value: YAML reads no, on and 010 as other things"
        } else {
            "correct that field; `kubectl explain` lists the right ones"
        };
        cx.report.refuse(Failure::usage(format!("{what} is invalid: {reason}")).hint(hint));
    } else if manifest.kind() == Kind::Service && error.is_node_port_taken() && !is_stale {
        return Ok(Some(Obstacle::NodePortTaken));
    } else if is_stale {
    } else if !conflicts.is_empty() {
        let theirs = conflicts.iter().filter(|(_, manager)| !check::is_own(manager, &sending.installers));
        return Ok(Some(Obstacle::Conflict(
            theirs.map(|(field, manager)| ((*field).to_owned(), (*manager).to_owned())).collect(),
        )));
    } else if let Some(live) = live.as_ref().filter(|_| !immutable.is_empty()) {
        let leaves_pods = live.kind() == Kind::StatefulSet && would_adopt_pods(cx, manifest, live).await?;
        return Ok(Some(Obstacle::Immutable { fields: immutable, leaves_pods }));
    } else if error.is_denied() || error.is_forbidden() {
        if !cx.projection.has_run_code {
            cx.report.refuse(
                Failure::refused(format!("the cluster's admission control rejects {what}: {reason}"))
                    .hint("change the manifest to meet that policy or quota, or ask an administrator of the cluster"),
            );
        }
    } else if matches!(error.code(), Some(400 | 413 | 415 | 422)) {
        cx.report.refuse(Failure::usage(format!("{what} is invalid: {reason}")).hint("correct the manifest"));
    } else {
        return Err(error.during(format!("cannot check {what}")));
    }
    Ok(None)
}

/// A pod that the new StatefulSet does not select would hold the name that the set needs, for good.
async fn would_adopt_pods(cx: &mut Previewer<'_>, set: &Object, live: &Object) -> Result<bool> {
    // The controller cannot give a running pod other PVCs, and tries for ever.
    let templates = |set: &Object| {
        Vec::from_iter(set.items("spec.volumeClaimTemplates").iter().map(|it| it.at("metadata.name").clone()))
    };
    if templates(set) != templates(live) {
        return Ok(false);
    }
    let Some(selector) = set.pod_selector() else { return Ok(true) };
    let scope = cx.cluster.pod_scope(live)?;
    Ok(match cx.ask(|scene| scene.snapshot.list(&scope)).await? {
        Read::Known(pods) => pods.iter().filter(|pod| live.has_pod(pod)).all(|pod| selector.matches(pod)),
        Read::Unknown(_) => selector.matches_labels(live.at("spec.template.metadata.labels")),
    })
}
