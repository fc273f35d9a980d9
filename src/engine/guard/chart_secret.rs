//! A chart may make up the password that guards a volume, and would make up another each time it is
//! rendered. So a Secret that a pod with a volume reads is data, for as long as that volume is there.

use itertools::Itertools;

use crate::engine::action::sendable;
use crate::engine::preview::Previewer;
use crate::manifest::needs::mounts;
use crate::manifest::{Fields, Kind, Object, is_password_key, needs};
use crate::plan::SourceKind;
use crate::report::{Failure, Result};

/// A chart may well issue new certificates each time.
const CERTIFICATES: [&str; 3] = [".crt", ".key", ".pem"];

/// Like [`claims_behind`], for a chart's Secret. Any other is as its files have it, and can be made again.
pub async fn volumes_behind(cx: &mut Previewer<'_>, secret: &Object) -> Result<Vec<Object>> {
    if cx.request.plan.bundle.source.kind == SourceKind::Chart {
        claims_behind(cx, secret).await
    } else {
        Ok(Vec::new())
    }
}

/// The claims, of those that the steps so far leave, whose data the `secret` may be the key to.
pub async fn claims_behind(cx: &mut Previewer<'_>, secret: &Object) -> Result<Vec<Object>> {
    if secret.kind() != Kind::Secret || secret.text("type").starts_with("kubernetes.io/docker") {
        return Ok(Vec::new());
    }
    let mut claims = cx.list_kind(Kind::PersistentVolumeClaim, secret.namespace()).await?.unwrap_or_default();
    if !claims.is_empty() {
        let (id, workloads) = (secret.id(), cx.ever_recorded().iter().chain(cx.request.plan.bundle.all_objects()));
        let holders: Vec<_> = workloads.filter(|holder| needs::secrets_beside_volume(holder).contains(&id)).collect();
        claims.retain(|claim| {
            !cx.removed.contains(&claim.id()) && holders.iter().any(|holder| mounts(holder, &claim.id()))
        });
    }
    Ok(claims)
}

pub fn why_data(cx: &Previewer<'_>, claim: &Object) -> String {
    format!("it may hold the password of {}", cx.shown(&claim.id()))
}

/// Refuses to replace a password unless the user has changed the chart or its values, and so may mean to.
pub async fn check_change(cx: &mut Previewer<'_>, live: Option<&Object>, wanted: &Object) -> Result<()> {
    if wanted.kind() != Kind::Secret || cx.options.new_credentials {
        return Ok(());
    }
    // A Secret that was deleted has left its values in the record.
    let old = live.cloned().or_else(|| sendable(cx.recorded.get(&wanted.id())?).ok());
    let changed = old.as_ref().map_or_else(|| keys_not_in(wanted, None), |old| keys_not_in(old, Some(wanted)));
    let is_same_input = |cx: &Previewer<'_>| -> Result<bool> {
        let current = cx.request.history.current()?;
        Ok(current.is_some_and(|current| current.spec.fingerprint() == cx.request.draft.spec.fingerprint()))
    };
    let (passwords, others): (Vec<_>, Vec<_>) = changed.into_iter().partition(|key| is_password_key(key));
    let is_password = !passwords.is_empty();
    let keys = if is_password { passwords } else { others };
    if keys.is_empty() || !is_password && old.is_none() {
        return Ok(());
    }
    let claims = volumes_behind(cx, wanted).await?;
    let Some(claim) = claims.iter().find(|claim| claim.filled("spec.volumeName").is_some()) else { return Ok(()) };
    let (claim, keys) = (cx.shown(&claim.id()), keys.iter().map(|key| format!("`{key}`")).join(" and "));
    let subject = format!("{keys} of {}", cx.shown(&wanted.id()));
    if old.is_none() {
        cx.events.warn(format!("{claim} already holds data, which {subject} opens only if it has the old value"));
        return Ok(());
    }
    let message = format!("{subject} would change, while {claim} holds data from the old value");
    let is_meant = cx.request.rolled_back_to.is_some() || cx.request.history.is_installed() && !is_same_input(cx)?;
    if is_password && !is_meant {
        let failure = Failure::refused(message)
            .hint("give the chart the old value with --values, or let it change with --new-credentials");
        let recorded = live.is_none().then(|| format!("`{}` has the old value", cx.release.command("get manifest")));
        cx.refuse(recorded.into_iter().fold(failure, Failure::hint));
    } else if is_password || !is_meant {
        cx.events.warn(message);
    }
    Ok(())
}

/// The keys of `secret` whose values `other` does not carry on, under the same name or, if that has gone, another.
fn keys_not_in(secret: &Object, other: Option<&Object>) -> Vec<String> {
    let entries = |secret: &'_ Object| secret.at("data").as_object().cloned().unwrap_or_default();
    let theirs = other.map(entries).unwrap_or_default();
    let is_lost = |(key, value): &(String, serde_json::Value)| match theirs.get(key) {
        Some(new) => new != value && !CERTIFICATES.iter().any(|suffix| key.ends_with(suffix) && !is_password_key(key)),
        None => is_password_key(key) && theirs.values().all(|new| new != value),
    };
    entries(secret).into_iter().filter(is_lost).map(|(key, _)| key).collect()
}
