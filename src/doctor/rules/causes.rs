//! A root cause is reported once, with what it breaks beneath it.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::{blocked_traffic, hook_deadlock, missing_object, missing_reference, stuck_pod, unready};
use crate::doctor::signs::names;
use crate::doctor::{Checkup, Diagnosis, LoadedRelease};
use crate::health::State;
use crate::lint::wiring::{labels_of, links_of, target_of};
use crate::manifest::waits::WaitGraph;
use crate::manifest::{Kind, Object, ObjectId};
use crate::report::Severity;

pub fn gather_effects(checkup: &Checkup, found: &mut Vec<Diagnosis>) {
    let mut merged = HashSet::new();
    for (release, members) in (0..found.len()).into_group_map_by(|index| found[*index].release.clone()) {
        let Some(loaded) = release.and_then(|release| checkup.loaded(&release)) else { continue };
        let mut broken: HashMap<_, _> = members.iter().map(|index| (*index, broken_by(&found[*index]))).collect();
        for (effect, root) in roots(checkup, loaded, found, &members) {
            let symptom = found[effect].clone();
            let cause = &mut found[root];
            cause.effects.push(symptom.message);
            cause.effects.extend(symptom.evidence.iter().map(|line| format!("  {line}")));
            if symptom.severity < cause.severity {
                (cause.severity, cause.fixes, cause.advice) = (symptom.severity, symptom.fixes, symptom.advice);
            }
            broken.remove(&effect);
            broken.entry(root).or_default().extend(symptom.objects);
            merged.insert(effect);
        }
        for (index, broken) in broken {
            if found[index].severity == Severity::Error && !broken.is_empty() {
                found[index].effects.extend(downstream(checkup, loaded, broken));
            }
        }
    }
    let mut indexes = 0..;
    found.retain(|_| indexes.next().is_some_and(|index| !merged.contains(&index)));
}

/// The objects that do not work because of it.
fn broken_by(one: &Diagnosis) -> Vec<ObjectId> {
    let whole = [missing_object::RULE.id, unready::RULE.id, stuck_pod::RULE.id, hook_deadlock::RULE.id];
    let first = [super::wiring::NO_ENDPOINTS.id, super::wiring::CERTIFICATE_EXPIRY.id];
    let count = if whole.contains(&one.rule) { one.objects.len() } else { usize::from(first.contains(&one.rule)) };
    one.objects.iter().take(count).cloned().collect()
}

/// Each finding of an unready object that another finding explains, with the one at the end of that chain.
fn roots(checkup: &Checkup, loaded: &LoadedRelease, found: &[Diagnosis], members: &[usize]) -> Vec<(usize, usize)> {
    let is_unready = |index: &usize| found[*index].rule == unready::RULE.id;
    if members.len() < 2 || !members.iter().any(is_unready) {
        return Vec::new();
    }
    // A PVC that merely has no PV yet may be waiting for its pod, and not the other way round.
    let can_explain = |id: &ObjectId| {
        id.known_kind() != Kind::PersistentVolumeClaim
            || checkup.health.get(id).is_none_or(|it| it.state >= State::Blocked)
    };
    let culprits = members.iter().flat_map(|index| broken_by(&found[*index]).into_iter().map(|id| (id, *index)));
    let culprits: HashMap<_, _> = culprits.filter(|(id, _)| can_explain(id)).collect();
    let graph = WaitGraph::of(loaded.lasting());
    let cause_of = |index: usize| {
        let id = found[index].objects.first().filter(|_| is_unready(&index))?;
        let health = checkup.health.get(id)?;
        let is_told_by = |other: &Diagnosis| match other.objects.as_slice() {
            [needy, needed] if other.rule == missing_reference::RULE.id && is_mounted(needed) => {
                needy == id && health.cause.as_ref().is_some_and(|cause| names(cause, &needed.name))
            }
            // Both quote the same line of its log.
            [client, ..] if [missing_reference::RULE.id, blocked_traffic::RULE.id].contains(&other.rule) => {
                client == id && other.evidence.iter().any(|line| found[index].evidence.contains(line))
            }
            _ => false,
        };
        if let Some(cause) = members.iter().find(|other| is_told_by(&found[**other])) {
            return Some(*cause);
        }
        let chain = graph.chain(id, |other| culprits.contains_key(other))?;
        // It may be broken for a reason of its own, so its cause has to point the same way.
        let next = chain.get(1)?;
        let waits = health.initializing && health.state == State::Progressing && !is_mounted(next);
        let names_it = is_mounted(next) && health.cause.as_ref().is_some_and(|cause| names(cause, &next.name));
        culprits.get(chain.last()?).copied().filter(|_| waits || names_it)
    };
    let causes: HashMap<_, _> = members.iter().filter_map(|index| Some((*index, cause_of(*index)?))).collect();
    // Objects that wait for each other have no root, and stay as they are.
    let root_of = |index| {
        let chain = std::iter::successors(causes.get(&index), |cause| causes.get(cause)).take(members.len());
        chain.last().copied().filter(|root| !causes.contains_key(root))
    };
    members.iter().filter_map(|index| Some((*index, root_of(*index)?))).collect()
}

fn is_mounted(id: &ObjectId) -> bool {
    matches!(id.known_kind(), Kind::ConfigMap | Kind::Secret | Kind::ServiceAccount | Kind::PersistentVolumeClaim)
}

/// The Services that are left with no ready pod, and then what routes to or scales the broken objects.
fn downstream(checkup: &Checkup, loaded: &LoadedRelease, mut broken: Vec<ObjectId>) -> Vec<String> {
    let mut effects = Vec::new();
    let workloads =
        loaded.lasting().filter(|one| one.pod_template().is_some() && broken.contains(&one.id())).collect_vec();
    for service in checkup.live_of(loaded).filter(|live| live.kind() == Kind::Service) {
        let Some(selector) = service.pod_selector() else { continue };
        let is_selected =
            |one: &&Object| one.namespace() == service.namespace() && selector.matches_labels(labels_of(one));
        if workloads.iter().any(is_selected) && checkup.is_down(service) {
            effects.push(format!("{} has no ready pod", loaded.shown(&service.id())));
            broken.push(service.id());
        }
    }
    for live in checkup.live_of(loaded) {
        let name = || loaded.shown(&live.id());
        for target in links_of(live).into_iter().map(|link| link.target).unique().filter(|id| broken.contains(id)) {
            effects.push(format!("{} cannot serve the requests that need {}", name(), loaded.shown(&target)));
        }
        if target_of(live).is_some_and(|target| broken.contains(&target) && checkup.is_missing(&target)) {
            effects.push(format!("{} has nothing to scale", name()));
        }
    }
    effects
}
