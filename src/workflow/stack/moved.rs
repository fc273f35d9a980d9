//! Finds what a release was before its stack's file moved or renamed it, and the data that it has there.

use std::collections::BTreeSet;
use std::time::Duration;

use itertools::Itertools;

use super::Host;
use super::gather::{Gathered, ListedRelease, records_of};
use crate::guard::LeftCopy;
use crate::manifest::data::DataRisk;
use crate::manifest::{Kind, Object, ObjectId, needs};
use crate::release::{History, Membership, StackRecord};
use crate::report::{Failure, Result};
use crate::snapshot::{Answer, ClusterSnapshot};
use crate::stack::Stack;
use crate::workflow::examined::Examined;

/// The run has no other use for the current context, which may lead nowhere.
const PATIENCE: Duration = Duration::from_secs(5);

/// The installed releases of the stack's name that are no members.
pub async fn candidates(host: &dyn Host, stack: &Stack, gathered: &mut Gathered) -> Result<Vec<ListedRelease>> {
    let mut all = [gathered.departed.clone(), gathered.elsewhere.clone()].concat();
    let is_arriving = |index: usize| {
        !gathered.installed.contains(&index) && (stack.context.is_some() || stack.members[index].context.is_some())
    };
    // No record leads from a new cluster back to the old one. To try every context would log in to them all.
    if gathered.selected.iter().any(|chosen| is_arriving(chosen.index))
        && let Some(current) = host.current_context()?
        && gathered.selected.iter().all(|chosen| chosen.site.cluster.endpoint().context != current)
    {
        let late = |_| Err(Failure::failed("it did not answer in time"));
        match tokio::time::timeout(PATIENCE, listed_in(host, &current, stack, gathered)).await.unwrap_or_else(late) {
            Ok(found) => all.extend(found),
            Err(failure) => {
                gathered.warnings.push(format!("the context {current} was not checked for an earlier copy: {failure}"))
            }
        }
    }
    // A stack that has an id knows another's release by that.
    all.retain(|one| {
        let StackRecord { release, membership, .. } = &one.record;
        let may_be_own = !stack.is_named
            && membership.id.as_deref() != Some(Membership::NAMED)
            && (gathered.is_new || stack.index_of(&release.name).is_some());
        one.is_installed() && (membership.fits_id(&gathered.id) || may_be_own)
    });
    Ok(all.into_iter().unique_by(|one| one.record.uid.clone()).collect())
}

async fn listed_in(host: &dyn Host, context: &str, stack: &Stack, gathered: &Gathered) -> Result<Vec<ListedRelease>> {
    let site = host.site(Some(context)).await?;
    let namespaces: BTreeSet<_> = gathered.ids.iter().map(|id| id.namespace.clone()).collect();
    let (records, _) = records_of(&site.cluster, &stack.name, &namespaces).await?;
    Ok(records.into_iter().map(|record| ListedRelease { site: site.clone(), record, is_own: false }).collect())
}

/// Empty for a release that is installed where the file puts it.
pub async fn left_behind(one: &Examined, stack: &Stack, candidates: &[ListedRelease]) -> Result<Vec<LeftCopy>> {
    let mut copies = Vec::new();
    let Some(role) = one.part.member.as_ref().filter(|_| !one.history.is_installed()) else { return Ok(copies) };
    let own = &role.membership;
    for old in candidates {
        let StackRecord { release, membership: recorded, .. } = &old.record;
        let is_namesake = release.name == one.part.release.name;
        let is_of_environment = recorded.environment.is_none() || recorded.environment == own.environment;
        if !is_of_environment || !is_namesake && stack.index_of(&release.name).is_some() {
            continue;
        }
        let is_certain = old.is_own || recorded.is_of_stack(own) && (stack.is_named || recorded.id.is_some());
        let is_same_cluster = old.site.cluster.endpoint().server == one.part.server();
        let is_beside = is_same_cluster && release.namespace == one.part.release.namespace;
        let is_moved = (is_namesake || is_certain) && is_placed_anew(one, stack, own, recorded);
        if !(old.is_own || is_beside || is_moved) {
            continue;
        }
        let history = History::load(&old.site.cluster, release).await?;
        if history.is_installed() && (is_namesake && is_certain || is_same_source(one, own, recorded, &history)?) {
            let mut data = data_of(old, &history).await?;
            data.found.retain(|id| !(is_same_cluster && goes_on_using(one, id)));
            let context = old.site.cluster.endpoint().context.clone();
            copies.push(LeftCopy { release: release.clone(), context, data, is_certain });
        }
    }
    Ok(copies)
}

/// Whether it is the file that puts the release elsewhere, and not `-n` or `--context`.
fn is_placed_anew(one: &Examined, stack: &Stack, own: &Membership, recorded: &Membership) -> bool {
    if recorded.place.is_some() {
        return recorded.place != own.place;
    }
    let Some(member) = stack.index_of(&one.part.name).map(|index| &stack.members[index]) else { return false };
    let (context, namespace) = stack.place_of(member);
    namespace.is_some() || context.is_some_and(|context| !recorded.contexts.contains(&Membership::context_key(context)))
}

fn is_same_source(one: &Examined, own: &Membership, recorded: &Membership, history: &History) -> Result<bool> {
    let Some(loaded) = one.loaded.as_ref().filter(|_| recorded.source != own.source) else {
        return Ok(recorded.source == own.source);
    };
    let (then, now) = (history.version(None)?.spec, loaded.draft().spec);
    let (earlier, source) = (&then.source.identity, &now.source.identity);
    // A plan with no name goes by its release's.
    Ok(earlier.kind == source.kind && earlier.name == source.name || then.own_plan().is_some() && then.plan == now.plan)
}

async fn data_of(old: &ListedRelease, history: &History) -> Result<Answer<ObjectId>> {
    let cluster = &old.site.cluster;
    let objects = cluster.catalog().placed(history.objects()?, &history.id.namespace);
    let question = |snapshot: &ClusterSnapshot| {
        let (mut found, mut unknown) = (Vec::new(), Vec::new());
        for object in &objects {
            found.extend(snapshot.pvcs_of(object).or_note(&mut unknown).iter().flatten().map(Object::id));
            // A password or a Namespace holds nothing by itself.
            if object.is_custom()
                || !matches!(object.kind(), Kind::Secret | Kind::Namespace) && DataRisk::of(object).is_some()
            {
                let live = snapshot.get(&object.id()).or_note(&mut unknown).flatten();
                found.extend(live.filter(|live| DataRisk::of(live).is_some()).map(|live| live.id()));
            }
        }
        Answer { found: found.into_iter().unique().collect(), unknown, ..Answer::new() }
    };
    ClusterSnapshot::new(cluster.catalog()).ask(cluster, question).await
}

fn goes_on_using(one: &Examined, data: &ObjectId) -> bool {
    let uses = |object: &Object| {
        object.id() == *data
            || needs::mounted_pvcs(object).any(|pvc| pvc == *data)
            || object.namespace() == data.namespace.as_deref() && object.pvc_ordinal(&data.name).is_some()
    };
    one.loaded.as_ref().is_some_and(|loaded| loaded.bundle.objects.iter().any(uses))
}
