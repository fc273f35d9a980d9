//! Claims that would be lost though no step names them.

use std::collections::HashSet;

use itertools::Itertools;

use super::removal::{Cause, describe_claim, needs_purge, require_unprotect};
use crate::cluster::Verb;
use crate::engine::action::Doomed;
use crate::engine::preview::Previewer;
use crate::manifest::needs::mounts;
use crate::manifest::{Fields, Kind, Object, needs};
use crate::release::Ownership;
use crate::report::{Failure, Result};

/// How far up a chain of owners to look.
const MAX_OWNERS: usize = 6;

/// Adds the claims that go with the `doomed`, or arranges for them to stay, or refuses.
pub async fn of_deletion(cx: &mut Previewer<'_>, doomed: Vec<Doomed>, cause: Cause) -> Result<Vec<Doomed>> {
    let named: HashSet<_> = doomed.iter().map(|one| one.id.clone()).collect();
    let (mut going, mut owners) = (Vec::new(), Owners::default());
    for mut one in doomed {
        let Some(live) = cx.foreseen(&one.id, one.live.as_ref()).filter(|live| !live.kind().is_data()) else {
            going.push(one);
            continue;
        };
        let is_custom = live.is_custom();
        // A cluster-scoped object can own claims anywhere, but only an operator's resource is likely to.
        let namespace = live.namespace().or((!is_custom).then_some(&cx.release.namespace));
        let Some(claims) = cx.list_kind(Kind::PersistentVolumeClaim, namespace).await? else {
            if is_custom || live.deletes_claims("whenDeleted") {
                cx.keep(one.id, "claims may go with it, and they may not be listed");
            } else {
                going.push(one);
            }
            continue;
        };
        for claim in claims.iter().filter(|claim| !named.contains(&claim.id())) {
            let by_policy = live.deletes_claims("whenDeleted") && live.claim_ordinal(claim.name()).is_some();
            let why = if claim.is_terminating() && mounts(&live, &claim.id()) {
                "was deleted, and lives only while it is mounted by"
            } else if by_policy && !cx.options.purges_data() && (cause != Cause::Named || cx.options.keep_data)
                || by_policy && (claim.is_kept() || cause == Cause::Replaced)
            {
                one.retains_claims = true;
                cx.need(Verb::Patch, &one.id);
                cx.keep(claim.id(), format!("data: {} is first set to retain it", one.id.short()));
                continue;
            } else if by_policy || one.live.is_some() && owners.of(cx, claim).await.contains(live.uid()) {
                "would be deleted with"
            } else {
                continue;
            };
            going.extend(lose(cx, claim, &format!("{why} {}", one.id.short())).await);
        }
        going.push(one);
    }
    Ok(going.into_iter().unique_by(|one| one.id.clone()).collect())
}

/// For a workload whose pods are about to be replaced, or scaled to `replicas` under the policy of `after`.
pub async fn of_change(
    cx: &mut Previewer<'_>,
    live: &Object,
    after: &Object,
    replicas: Option<i64>,
    replaces_pods: bool,
) -> Result<()> {
    let ordinals = |set: &Object, replicas: Option<i64>| {
        let start = set.int("spec.ordinals.start").unwrap_or(0);
        start..start.saturating_add(replicas.or(live.int("spec.replicas")).unwrap_or(1))
    };
    let (now, then) = (ordinals(live, None), ordinals(after, replicas));
    let shrinks = !now.is_empty() && (then.start > now.start || then.end < now.end);
    let has_claims = needs::claims(live).next().is_some() || !live.items("spec.volumeClaimTemplates").is_empty();
    let drops_claims = after.deletes_claims("whenScaled") && shrinks;
    if !has_claims || !(replaces_pods || shrinks) {
        return Ok(());
    }
    let shown = cx.shown(&live.id());
    let Some(claims) = cx.list_kind(Kind::PersistentVolumeClaim, live.namespace()).await? else {
        if drops_claims {
            cx.refuse(
                Failure::refused(format!("scaling {shown} down deletes claims, and they may not be listed"))
                    .hint("ask for the right to list claims, or set its whenScaled policy to Retain"),
            );
        }
        return Ok(());
    };
    for claim in claims.iter().filter(|claim| mounts(live, &claim.id())) {
        let ordinal = live.claim_ordinal(claim.name());
        let is_scaled_away =
            shrinks && ordinal.is_none_or(|ordinal| now.contains(&ordinal) && !then.contains(&ordinal));
        let why = if claim.is_terminating() && (replaces_pods || is_scaled_away) {
            format!("was deleted, and lives only as long as the present pods of {shown}")
        } else if drops_claims && is_scaled_away && ordinal.is_some() {
            format!("would be deleted by scaling {shown} down, as its whenScaled policy is Delete")
        } else {
            continue;
        };
        if let Some(lost) = lose(cx, claim, &why).await {
            cx.list_removal(&lost.id, true, lost.detail);
        }
    }
    Ok(())
}

/// A claim that cannot be kept: it goes if the user allows that, and otherwise the run is refused.
async fn lose(cx: &mut Previewer<'_>, claim: &Object, why: &str) -> Option<Doomed> {
    let (id, shown) = (claim.id(), cx.shown(&claim.id()));
    if cx.removed.contains(&id) {
        return None;
    }
    if !claim.is_terminating() && (claim.is_kept() || matches!(cx.ownership(claim), Ownership::Other(_))) {
        cx.refuse(Failure::refused(format!("{shown} is marked keep or belongs to another release, yet it {why}")));
        return None;
    }
    if !cx.options.purges_data() {
        let failure = needs_purge(format!("{shown} {why}"));
        cx.refuse(match claim.is_terminating() {
            true => failure.hint(format!("`{}` can save its volume first", cx.release.command("doctor"))),
            false => failure.hint("to keep it, set the owner's persistentVolumeClaimRetentionPolicy to Retain, or remove the claim's owner reference"),
        });
        return None;
    }
    let (what, is_protected) = describe_claim(cx, claim).await;
    require_unprotect(cx, Vec::from_iter(is_protected.then(|| id.clone())).as_slice());
    cx.remember(std::slice::from_ref(claim));
    Some(Doomed { is_data: true, detail: Some(format!("{what}; it {why}")), ..Doomed::new(id, Some(claim.clone())) })
}

/// The UIDs of each claim's owners, and of theirs.
#[derive(Default)]
struct Owners(std::collections::HashMap<String, HashSet<String>>);

impl Owners {
    async fn of(&mut self, cx: &Previewer<'_>, claim: &Object) -> &HashSet<String> {
        if !self.0.contains_key(claim.uid()) {
            self.0.insert(claim.uid().to_owned(), Self::climb(cx, claim).await);
        }
        self.0.entry(claim.uid().to_owned()).or_default()
    }

    async fn climb(cx: &Previewer<'_>, claim: &Object) -> HashSet<String> {
        let (mut uids, mut level, catalog) = (HashSet::new(), vec![claim.clone()], cx.cluster.catalog());
        for _ in 0..MAX_OWNERS {
            for object in std::mem::take(&mut level) {
                // A claim that a pod owns is scratch space, made to go with it.
                for owner in object.items("metadata.ownerReferences").iter().filter(|owner| owner.text("kind") != "Pod")
                {
                    let group = owner.text("apiVersion").split_once('/').map_or("", |(group, _)| group);
                    if uids.insert(owner.text("uid").to_owned())
                        && let Ok(resource) = catalog.preferred(group, owner.text("kind"))
                        && let Ok(Some(next)) =
                            cx.cluster.get(&resource.id(claim.namespace(), owner.text("name"))).await
                    {
                        level.push(next);
                    }
                }
            }
        }
        uids
    }
}
