//! A chart may make up the password that guards a volume, and would make up another each time it is
//! rendered. So a Secret that a pod with a volume needs is data, for as long as that volume is there.

use crate::engine::preview::Previewer;
use crate::manifest::needs::mounts;
use crate::manifest::{Fields, Kind, Object, is_password_key, needs};
use crate::plan::SourceKind;
use crate::report::{Failure, Result};

/// The claim whose data the live `secret` may be the key to.
pub async fn volume_behind(cx: &mut Previewer<'_>, secret: &Object) -> Result<Option<String>> {
    let (id, bundle) = (secret.id(), &cx.request.plan.bundle);
    if secret.kind() != Kind::Secret || bundle.source.kind != SourceKind::Chart {
        return Ok(None);
    }
    let has_volume = |object: &&Object| {
        needs::claims(object).next().is_some() || !object.items("spec.volumeClaimTemplates").is_empty()
    };
    let holders = cx.recorded.values().chain(bundle.all_objects()).filter(has_volume);
    let holders: Vec<_> = holders.filter(|holder| needs::required(holder).any(|need| need.id == id)).cloned().collect();
    if holders.is_empty() {
        return Ok(None);
    }
    let claims = cx.list_kind(Kind::PersistentVolumeClaim, secret.namespace()).await?.unwrap_or_default();
    let is_used =
        |claim: &&Object| !cx.removed.contains(&claim.id()) && holders.iter().any(|holder| mounts(holder, &claim.id()));
    Ok(claims.iter().find(is_used).map(|claim| cx.shown(&claim.id())))
}

/// Refuses to replace a password unless the user has changed the chart or its values, and so may mean to.
pub async fn check_change(cx: &mut Previewer<'_>, live: &Object, wanted: &Object) -> Result<()> {
    let keys = live.at("data").as_object().filter(|_| live.kind() == Kind::Secret).into_iter().flatten();
    let is_replaced =
        |(key, old): &(&String, _)| is_password_key(key) && wanted.at("data").get(*key).is_some_and(|new| new != *old);
    let replaced: Vec<_> = keys.filter(is_replaced).map(|(key, _)| format!("`{key}`")).collect();
    if replaced.is_empty() || cx.options.new_credentials {
        return Ok(());
    }
    let Some(claim) = volume_behind(cx, live).await? else { return Ok(()) };
    let request = cx.request;
    let message = format!(
        "{} of {} would change, while {claim} holds data from the old value",
        replaced.join(" and "),
        cx.shown(&live.id())
    );
    let is_same_input = request
        .history
        .current()?
        .is_some_and(|current| current.spec.fingerprint() == request.draft.spec.fingerprint());
    if request.rolled_back_to.is_some() || request.history.is_installed() && !is_same_input {
        cx.events.warn(message);
    } else {
        cx.refuse(
            Failure::refused(message)
                .hint("give the chart the old value with --values, or let it change with --new-credentials"),
        );
    }
    Ok(())
}
