//! Searches for the smallest change of annotations that cures a stall under plain Helm.
//!
//! A change can uncover the next stall, so each approach is followed until none is left. A result
//! is offered only if walking the changed release shows the stall gone and no new one in any phase.

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use itertools::Itertools;

use super::stall::{Stall, StallCause, StallVerdict};
use super::timeline::{PhaseStage, Present, Runner, Timeline};
use super::walk::walk;
use crate::lint::release::Inventory;
use crate::manifest::waits::names_a_service;
use crate::manifest::{Kind, ObjectId, keys};
use crate::plan::{Bundle, DeletePolicy, Hook, HookEvent, Phase};

const MAX_ROUNDS: usize = 16;
/// Objects walked in all searches together. It keeps a huge, faulty release quick to lint.
const BUDGET: usize = 12_000;
const PHASES: [&str; 5] = [Phase::INIT, Phase::UPDATE, Phase::ROLLBACK, Phase::DELETE, Phase::TEST];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Approach {
    /// Run the blocker sooner.
    Advance,
    /// Run the waiter later, or let the blocker start along with it.
    Defer,
}

/// An object's hook annotations. An ordinary object has no events.
#[derive(Clone, Debug, PartialEq, Eq)]
struct HookSettings {
    events: Vec<HookEvent>,
    weight: i64,
    policy: DeletePolicy,
}

type Edits = IndexMap<ObjectId, HookSettings>;
type StallKey = (Option<ObjectId>, ObjectId, String);

pub struct Repairer<'a> {
    bundle: &'a Bundle,
    release: &'a Inventory<'a>,
    live: Option<&'a Present>,
    hooks: HashMap<ObjectId, &'a Hook>,
    needed_for_good: HashSet<&'a ObjectId>,
    /// The stalls of the unchanged release.
    known: Option<HashSet<StallKey>>,
    budget: usize,
}

impl<'a> Repairer<'a> {
    pub fn new(bundle: &'a Bundle, release: &'a Inventory<'a>, live: Option<&'a Present>) -> Self {
        let hooks = bundle.hooks.iter().map(|hook| (hook.object.id(), hook)).collect();
        Self { bundle, release, live, hooks, needed_for_good: release.needed_for_good(), known: None, budget: BUDGET }
    }

    pub fn repair(&mut self, group: &[&Stall]) -> Option<String> {
        let phase = &group.first()?.phase;
        if self.known.is_none() {
            self.known = Some(self.stalls(&Edits::new(), phase)?.iter().map(key).collect());
        }
        let found = [Approach::Advance, Approach::Defer].map(|approach| self.follow(approach, group, phase));
        let edits = found.into_iter().flatten().min_by_key(IndexMap::len)?;
        Some(self.describe(&edits))
    }

    fn follow(&mut self, approach: Approach, group: &[&Stall], phase: &str) -> Option<Edits> {
        let waiters: HashSet<_> = group.iter().map(|stall| stall.waiter_id()).collect();
        let (mut edits, mut open): (_, Vec<Stall>) = (Edits::new(), group.iter().copied().cloned().collect());
        for _ in 0..MAX_ROUNDS {
            let before = edits.clone();
            for stall in &open {
                stall.blockers().try_for_each(|blocker| self.edit(&mut edits, approach, stall, blocker))?;
            }
            if edits == before {
                return None;
            }
            open = self.stalls(&edits, phase)?;
            let is_new = |stall: &Stall| self.known.as_ref().is_none_or(|known| !known.contains(&key(stall)));
            open.retain(|stall| is_new(stall) || stall.phase == phase && waiters.contains(&stall.waiter_id()));
            if open.is_empty() {
                edits.retain(|id, slot| *slot != self.slot(&Edits::new(), id));
                return Some(edits).filter(|edits| !edits.is_empty());
            }
        }
        None
    }

    /// `None` if this approach has no move for the stall.
    fn edit(&self, edits: &mut Edits, approach: Approach, stall: &Stall, blocker: &ObjectId) -> Option<()> {
        let waiter = stall.waiter_id()?;
        // Advice names an object by its identity, so it must be the only one that has it.
        [&waiter, blocker].iter().all(|id| self.release.graph.versions_of(id) == 1).then_some(())?;
        // Helm does not learn the kinds of a CRD that a hook creates.
        (blocker.known_kind() != Kind::CustomResourceDefinition).then_some(())?;
        let (mut own, mut other) = (self.slot(edits, &waiter), self.slot(edits, blocker));
        // As a hook, a workload or a PVC would be recreated at each upgrade and left by an uninstall.
        let kind = blocker.known_kind();
        let can_be_hook = !other.events.is_empty() || !(kind.is_workload() || kind.is_data() || kind == Kind::Service);
        let advances = can_be_hook && (approach == Approach::Advance || !stall.is_wait);
        match (&stall.stage, &stall.cause) {
            (_, StallCause::Cycle) | (PhaseStage::Step { .. }, _) => return None,
            (PhaseStage::Hooks(HookEvent::PostDelete), StallCause::Deleted(PhaseStage::Main)) => {
                shift(&mut own, true, true)
            }
            (_, StallCause::Deleted(_)) => other.policy = DeletePolicy::from_names([]),
            (PhaseStage::Main, StallCause::Late(_)) if approach == Approach::Advance => {
                // A migration that is moved ahead of its database fails, though it shows no wait.
                (!names_a_service(self.release.index.get(blocker)?, &self.release.index)).then_some(())?;
                shift(&mut other, true, false);
            }
            (PhaseStage::Main, _) => other.events.clear(),
            (PhaseStage::Hooks(event), _) if advances => {
                if other.events.is_empty() {
                    other.events.extend(own.events.iter().filter(|event| is_pre(**event) && !event.is_delete()));
                    // As a hook of the install alone, it would be pruned by the next upgrade.
                    let outlasts =
                        self.needed_for_good.contains(blocker) && !other.events.contains(&HookEvent::PreUpgrade);
                    other.events.extend(outlasts.then_some(HookEvent::PreUpgrade));
                }
                other.events.extend((!other.events.contains(event)).then_some(*event));
                other.weight = other.weight.min(own.weight.saturating_sub(1));
            }
            (PhaseStage::Hooks(event), _) if other.events.contains(event) => {
                own.weight = own.weight.max(other.weight.saturating_add(1));
            }
            (PhaseStage::Hooks(_), _) => shift(&mut own, false, false),
        }
        for (id, slot) in [(waiter, own), (blocker.clone(), other)] {
            if slot != self.slot(edits, &id) {
                edits.insert(id, slot);
            }
        }
        Some(())
    }

    fn slot(&self, edits: &Edits, id: &ObjectId) -> HookSettings {
        edits.get(id).cloned().unwrap_or_else(|| match self.hooks.get(id) {
            Some(hook) => HookSettings { events: hook.events.clone(), weight: hook.weight, policy: hook.policy },
            None => HookSettings { events: Vec::new(), weight: 0, policy: DeletePolicy::from_names([]) },
        })
    }

    /// The stalls of every phase once `edits` are made. `None` when the budget is used up.
    fn stalls(&mut self, edits: &Edits, current: &str) -> Option<Vec<Stall>> {
        self.budget = self.budget.checked_sub(self.release.objects.len())?;
        let mut bundle = self.bundle.clone();
        bundle.objects.retain(|object| !edits.contains_key(&object.id()));
        bundle.hooks.retain(|hook| !edits.contains_key(&hook.object.id()));
        for (id, HookSettings { events, weight, policy }) in edits.clone() {
            match self.release.index.get(&id)?.clone() {
                object if events.is_empty() => bundle.objects.push(object),
                object => bundle.hooks.push(Hook { object, events, weight, policy }),
            }
        }
        let timelines = PHASES.map(|phase| (phase, Timeline::of_helm(phase, &bundle, Runner::Either)));
        let (nothing, installed) = (Present::default(), timelines[0].1.leaves());
        let stalls = timelines.iter().flat_map(|(phase, timeline)| {
            let assumed = if *phase == Phase::INIT { &nothing } else { &installed };
            let present = self.live.filter(|_| *phase == current).unwrap_or(assumed);
            walk(timeline, present, self.release, phase, StallVerdict::HelmOnly)
        });
        Some(stalls.collect())
    }

    fn describe(&self, edits: &Edits) -> String {
        let mut changes = IndexMap::<String, Vec<String>>::new();
        for (id, new) in edits.iter().sorted_by_key(|(id, _)| *id) {
            changes.entry(change(&self.slot(&Edits::new(), id), new)).or_default().push(id.to_string());
        }
        let sentences: Vec<_> =
            changes.iter().map(|(change, ids)| format!("on {}: {change}", ids.join(", "))).collect();
        let frees_a_job = edits.iter().any(|(id, slot)| id.known_kind() == Kind::Job && slot.events.is_empty());
        let caveat = " (an ordinary Job cannot be changed, so put the revision in its name if upgrades alter it)";
        sentences.join("; ") + if frees_a_job { caveat } else { "" }
    }
}

fn change(old: &HookSettings, new: &HookSettings) -> String {
    if new.events.is_empty() {
        return format!("remove {}", keys::HELM_HOOK);
    }
    let events = new.events.iter().map(|event| event.name()).collect::<Vec<_>>().join(",");
    let settings = [
        (new.events != old.events, keys::HELM_HOOK, events),
        (new.weight != old.weight, keys::HELM_HOOK_WEIGHT, new.weight.to_string()),
        (new.policy != old.policy, keys::HELM_HOOK_POLICY, new.policy.names().join(",")),
    ];
    let changed = settings.into_iter().filter(|(differs, ..)| *differs);
    changed.map(|(_, key, value)| format!("set {key}: \"{value}\"")).collect::<Vec<_>>().join(" and ")
}

/// Moves a hook to the pre or the post side: of the delete events, or of all the others.
fn shift(slot: &mut HookSettings, to_pre: bool, of_delete: bool) {
    let shifted = |event: &HookEvent| {
        let pair = event.pair().filter(|_| event.is_delete() == of_delete);
        pair.map_or(*event, |[pre, post]| if to_pre { pre } else { post })
    };
    slot.events = slot.events.iter().map(shifted).unique().collect();
}

fn is_pre(event: HookEvent) -> bool {
    event.pair().is_some_and(|[pre, _]| pre == event)
}

fn key(stall: &Stall) -> StallKey {
    (stall.waiter_id(), stall.blocker.clone(), stall.phase.clone())
}
