//! No new password is made up for a volume that already holds data: it would lock the user out.

use super::released_volume;
use crate::engine::preview::Previewer;
use crate::manifest::needs::mounts;
use crate::manifest::{Fields, Kind, Object, ObjectId, needs};
use crate::release::{Ownership, StepState};
use crate::report::{Failure, Result};

pub async fn check(cx: &mut Previewer<'_>, secret: &ObjectId, keys: &[&str]) -> Result<()> {
    if keys.is_empty() || cx.options.new_credentials {
        return Ok(());
    }
    let Some(holder) = data_behind(cx, secret).await? else { return Ok(()) };
    let (name, namespace) = (&secret.name, secret.namespace.as_deref().unwrap_or_default());
    let files: Vec<_> = keys.iter().map(|key| format!("--from-file={key}=FILE")).collect();
    cx.refuse(
        Failure::refused(format!(
            "secret/{name} has no {}, and {holder} already holds data that a new one would not open",
            keys.join(" or ")
        ))
        .hint(format!(
            "create the Secret with the old value: kubectl create secret generic {name} -n {namespace} {}",
            files.join(" ")
        ))
        .hint("or make up a new one all the same with --new-credentials"),
    );
    Ok(())
}

async fn data_behind(cx: &mut Previewer<'_>, secret: &ObjectId) -> Result<Option<String>> {
    let objects = &cx.request.plan.bundle.objects;
    let mut users: Vec<_> =
        objects.iter().filter(|object| needs::references(object).iter().any(|need| need.id == *secret)).collect();
    if users.is_empty() {
        // Whatever reads the Secret does so unseen, so any of the plan's claims may depend on it.
        users = objects.iter().collect();
    }
    let is_used = |claim: &Object| users.iter().any(|user| mounts(user, &claim.id()) || user.id() == claim.id());
    let claims = cx.list_kind(Kind::PersistentVolumeClaim, secret.namespace.as_deref()).await?;
    let claims = claims
        .unwrap_or_else(|| cx.existing().filter(|live| live.kind() == Kind::PersistentVolumeClaim).cloned().collect());
    let holds_data = |claim: &&Object| {
        claim.filled("spec.volumeName").is_some() && !cx.removed.contains(&claim.id()) && !is_unused(cx, claim)
    };
    if let Some(claim) = claims.iter().filter(holds_data).find(|claim| is_used(claim)) {
        return Ok(Some(cx.shown(&claim.id())));
    }
    let released = if cx.options.fresh_volume { Vec::new() } else { released_volume::find(cx).await? };
    Ok(released
        .iter()
        .find(|(claim, _)| is_used(&Object::stub(claim)))
        .map(|(_, volume)| format!("the volume {}", volume.name())))
}

/// A claim made by a first install that was cut short before it had any credentials.
fn is_unused(cx: &Previewer<'_>, claim: &Object) -> bool {
    let history = &cx.request.history;
    let never_deployed = history
        .records
        .iter()
        .all(|record| record.code.is_pending() || record.code == crate::release::StatusCode::Failed);
    let first = history.current().ok().flatten().and_then(|version| version.status.first_deployed);
    let is_from_then = first
        .zip(claim.time("metadata.creationTimestamp"))
        .is_some_and(|(first, made)| made.as_second() >= first.as_second());
    let steps = history.journal.iter().flat_map(|journal| &journal.steps);
    let had_credentials =
        steps.filter(|step| step.title.starts_with("create-credentials")).any(|step| step.state == StepState::Done);
    never_deployed
        && is_from_then
        && !had_credentials
        && history.journal.is_some()
        && cx.ownership(claim) == Ownership::Ours
}
