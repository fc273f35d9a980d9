//! Makes sense of a dry run that the server refused.

use super::candidate::Candidate;
use super::check::{self};
use super::fields::sendable;
use super::{Mode, Preparation};
use crate::cluster::{ApiError, Propagation, Verb};
use crate::engine::action::Doomed;
use crate::engine::guard::removal::{self, Cause};
use crate::engine::preview::Previewer;
use crate::manifest::{Fields, Kind, Object};
use crate::report::{Failure, Result};

/// Turns the server's refusal into ours, unless the run itself will remove its cause.
pub async fn explain(cx: &mut Previewer<'_>, candidate: &mut Candidate, error: ApiError, is_stale: bool) -> Result<()> {
    let Candidate { manifest, live, write, .. } = candidate;
    let (what, reason) = (cx.described(manifest), check::reason(&error));
    let conflicts = check::conflicts(&error);
    let immutable = live.as_ref().map(|live| check::immutable_fields(&error, &write.object, live)).unwrap_or_default();
    let is_switching = write.preparations.iter().any(|step| matches!(step, Preparation::SwitchStrategy { .. }))
        && error.says("rollingUpdate");
    let lacks_right = error.is_forbidden() && error.says("cannot ") && error.says(" resource ");
    let namespace = manifest.namespace().filter(|_| error.is_not_found() && error.says("namespaces \""));
    let is_coming = |namespace: &str| {
        let id = Kind::Namespace.global(namespace);
        namespace == cx.release.namespace || cx.is_disturbed || cx.will_exist(&id)
    };
    if let Some(namespace) = namespace.filter(|namespace| !is_coming(namespace)) {
        cx.refuse(
            Failure::refused(format!("the namespace {namespace} does not exist"))
                .hint("create it, or apply it in an earlier step"),
        );
    } else if check::is_premature(&error)
        || is_switching
        || lacks_right
        || cx.new_definitions.iter().any(|crd| crd.defines(manifest))
    {
        // Shown as not validated. A missing right is reported with the others.
    } else if error.is_untypable() && cx.request.draft.store.is_helm() {
        cx.events
            .warn(format!("{what} cannot be applied server-side ({reason}), so it is sent as Helm 3 would send it"));
        write.mode = Mode::ClientSide(cx.recorded.get(&manifest.id()).map(sendable).transpose()?);
    } else if error.is_untypable() {
        let hint = if reason.contains("expected string") {
            "put quotes around the value: YAML reads no, on and 010 as other things"
        } else {
            "correct that field; `kubectl explain` lists the right ones"
        };
        cx.refuse(Failure::usage(format!("{what} is invalid: {reason}")).hint(hint));
    } else if is_stale {
    } else if !conflicts.is_empty() {
        let theirs = conflicts.iter().filter(|(_, manager)| !check::is_own(manager, cx.store().manager()));
        let fields = theirs.map(|(field, manager)| format!("{field} is set by {manager}"));
        cx.refuse(
            Failure::refused(format!("{what} was changed by someone else, and this would undo that: a conflict"))
                .details(fields)
                .hint("put their change in the manifest, or overrule it with --force-conflicts"),
        );
    } else if !immutable.is_empty() {
        write.replaces = replace(cx, manifest, &immutable.join(", ")).await?;
    } else if error.says("denied") || error.is_forbidden() {
        if !cx.is_disturbed {
            cx.refuse(Failure::refused(format!("the cluster does not admit {what}: {reason}")));
        }
    } else if matches!(error.code(), Some(400 | 413 | 415 | 422)) {
        cx.refuse(Failure::usage(format!("{what} is invalid: {reason}")).hint("correct the manifest"));
    } else {
        return Err(error.during(format!("cannot check {what}")));
    }
    Ok(())
}

/// Deletes and creates an object whose `fields` cannot be changed, if the user allows it.
async fn replace(cx: &mut Previewer<'_>, manifest: &Object, fields: &str) -> Result<Option<Doomed>> {
    let id = manifest.id();
    let refusal =
        Failure::refused(format!("{} has an immutable field that this would change: {fields}", cx.described(manifest)));
    let is_set = manifest.kind() == Kind::StatefulSet;
    let leaves_pods = is_set && would_adopt_pods(cx, manifest).await?;
    if !cx.options.replace_immutable || manifest.kind().is_data() {
        let leaves = match (is_set, leaves_pods) {
            (_, true) => ", leaving its pods and claims",
            (true, false) => ", which stops its pods and leaves its claims",
            (false, false) => "",
        };
        let hint =
            format!("undo that change, or pass --replace-immutable to delete the object and create it again{leaves}");
        cx.refuse(refusal.hint(if manifest.kind().is_data() { "undo that change".into() } else { hint }));
        return Ok(None);
    }
    let count = cx.live(&id).and_then(|live| live.int("spec.replicas")).filter(|count| *count > 1);
    if let Some(count) = count.filter(|_| is_set && manifest.int("spec.replicas").is_none()) {
        cx.refuse(
            refusal.hint(format!(
                "created again, it would shrink to one pod: first put `replicas: {count}` in its manifest"
            )),
        );
        return Ok(None);
    }
    if leaves_pods && cx.live(&id).is_some_and(|live| !live.is_kept()) {
        let doomed = Doomed { propagation: Propagation::Orphan, ..Doomed::new(id.clone(), cx.live(&id).cloned()) };
        cx.need(Verb::Delete, &id);
        cx.list_removal(
            &id,
            false,
            Some(format!("created again, as {fields} cannot be changed; this deletes none of its pods or claims")),
        );
        return Ok(Some(doomed));
    }
    // Nobody asked for a set's claims to go, so it is first made to retain them.
    let cause = if is_set { Cause::Replaced } else { Cause::Named };
    let doomed = removal::condemn(cx, vec![manifest.clone()], cause).await?.into_iter().find(|doomed| doomed.id == id);
    if doomed.is_none() {
        cx.refuse(refusal.hint("undo that change: the object may not be deleted"));
    }
    Ok(doomed)
}

/// A pod that the new StatefulSet does not select would hold the name that the set needs, for good.
async fn would_adopt_pods(cx: &mut Previewer<'_>, set: &Object) -> Result<bool> {
    let Some((live, selector)) = cx.live(&set.id()).cloned().zip(set.pod_selector()) else { return Ok(true) };
    Ok(match cx.list(cx.cluster.pod_scope(&live)?).await {
        Ok(pods) => pods.iter().filter(|pod| live.has_pod(pod)).all(|pod| selector.matches(pod)),
        Err(_) => selector.matches_labels(live.at("spec.template.metadata.labels")),
    })
}
