//! Plays each phase through, tracking what exists and what is ready, to find where it would stop.

mod advice;
mod repair;
mod stall;
mod state;
mod timeline;
mod walk;

use foldhash::{HashMap, HashSet};
pub use stall::{Stall, StallCause};
pub use timeline::Present;

use self::stall::StallVerdict;
use self::timeline::{Runner, Timeline};
use self::walk::walk;
use super::release::Inventory;
use crate::manifest::Object;
use crate::plan::{Phase, Plan, WaitMode};

/// Each stall once, with its most severe verdict and its fix.
pub fn stalls(plan: &Plan, phases: &[&Phase], release: &Inventory<'_>, live: Option<&Present>) -> Vec<Stall> {
    let nothing = Present::default();
    let leaves = |phase| Timeline::of(phase, plan, release, &nothing).leaves();
    let left: Vec<_> = plan.phases.values().map(|phase| (phase.name.as_str(), leaves(phase))).collect();
    let mut stalls = Vec::new();
    for phase in phases {
        let assumed = assumed_before(&phase.name, plan, &left);
        let found = live.map_or_else(|| assumed.clone(), |live| found_in(live, plan));
        let timeline = Timeline::of(phase, plan, release, &found);
        let likely = stalls_of(&timeline, &found, release, &phase.name, StallVerdict::Likely);
        // What is sure to stop the phase is among what may.
        if !likely.is_empty() {
            // Where the cluster lacks what an install should have left, the phase is not to blame.
            let created: HashSet<_> = timeline.created().collect();
            let excused = found.iter().chain(assumed.iter().filter(|id| !created.contains(id))).cloned().collect();
            stalls.extend(stalls_of(&timeline, &excused, release, &phase.name, StallVerdict::Certain));
        }
        stalls.extend(likely);
        if live.is_none() && differs_under_helm(plan) {
            let timeline = Timeline::of_helm(&phase.name, &plan.bundle, Runner::Helm);
            stalls.extend(stalls_of(&timeline, &found, release, &phase.name, StallVerdict::HelmOnly));
        }
    }
    stalls.sort_by_key(|stall| stall.verdict);
    let mut seen = HashSet::default();
    stalls
        .retain(|stall| seen.insert((stall.waiter_id(), stall.blocker.clone(), std::mem::discriminant(&stall.cause))));
    // What one phase deletes too soon is absent from the next, which is the same fault.
    let deleted = stalls.iter().filter(|stall| matches!(stall.cause, StallCause::Deleted(_)));
    let deleted: HashSet<_> = deleted.map(|stall| (stall.waiter_id(), stall.blocker.clone())).collect();
    stalls.retain(|stall| {
        stall.cause != StallCause::Absent || !deleted.contains(&(stall.waiter_id(), stall.blocker.clone()))
    });
    advice::fill_in(&mut stalls, plan, release, live);
    stalls
}

/// Helm never runs a plan file, and with no hooks it does what we do.
fn differs_under_helm(plan: &Plan) -> bool {
    let (bundle, how) = (&plan.bundle, plan.derivation);
    !bundle.is_plan() && !how.no_hooks && (!bundle.hooks.is_empty() || how.wait == WaitMode::None)
}

/// A chart's `crds/` are no part of the release, so the cluster is not asked for them.
fn found_in(live: &Present, plan: &Plan) -> Present {
    live.iter().cloned().chain(plan.bundle.crds.iter().map(Object::id)).collect()
}

/// What a phase can count on finding, when there is no cluster to ask.
fn assumed_before(phase: &str, plan: &Plan, left: &[(&str, Present)]) -> Present {
    let follows_install = [Phase::UPDATE, Phase::RESTART, Phase::DELETE, Phase::TEST, Phase::ROLLBACK];
    let may_precede = |other: &str| match plan.bundle.is_plan() {
        _ if other == phase => false,
        false => other == Phase::INIT,
        // A phase with a name of the user's own may be meant to run first.
        true => phase != Phase::INIT || !follows_install.contains(&other),
    };
    left.iter().filter(|(other, _)| may_precede(other)).flat_map(|(_, present)| present).cloned().collect()
}

/// A wait that no order can meet is reported as the cycle that it is, and not as a late start.
fn stalls_of(
    timeline: &Timeline,
    present: &Present,
    release: &Inventory<'_>,
    phase: &str,
    verdict: StallVerdict,
) -> Vec<Stall> {
    let stalls = walk(timeline, present, release, phase, verdict);
    let is_late = |stall: &Stall| stall.is_wait && matches!(stall.cause, StallCause::Late(_));
    if !stalls.iter().any(is_late) {
        return stalls;
    }
    let cycles = walk(&timeline.all_at_once(), present, release, phase, verdict).into_iter();
    let cycles: HashMap<_, _> =
        cycles.filter(|stall| stall.cause == StallCause::Cycle).map(|stall| (stall.waiter_id(), stall)).collect();
    let or_cycle = |stall: Stall| cycles.get(&stall.waiter_id()).filter(|_| is_late(&stall)).cloned().unwrap_or(stall);
    stalls.into_iter().map(or_cycle).collect()
}
