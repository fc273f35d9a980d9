//! Ordering faults, found without running anything. Pure: a plan in, findings out.
//!
//! An error blocks a run, so it is kept for what is sure to fail or hang. The rest are warnings.

mod fault;
mod order;
mod rbac;
mod release;
mod requests;
mod rules;
#[cfg(test)]
mod tests;
pub mod wiring;

pub use fault::ignores;
use foldhash::HashSet;
pub use rules::{LintRule, RULES};

use self::order::{Present, Stall};
use self::release::Inventory;
use crate::plan::{Effect, Hook, Phase, Plan, Step};
use crate::report::Finding;

/// Checks every phase and the rollback, with no cluster. The most severe findings come first.
pub fn check(plan: &Plan) -> Vec<Finding> {
    let derived = (!plan.phases.contains_key(Phase::ROLLBACK)).then(|| plan.rollback(&plan.bundle.objects));
    LintScene::new(plan, plan.phases.values().chain(&derived).collect(), None).findings()
}

/// Checks one phase just before it runs. What concerns only other phases, or only Helm, is left out.
///
/// `live` has those of the plan's objects and hooks that exist now, which rules out false alarms.
pub fn check_phase(plan: &Plan, phase: &Phase, live: &Present) -> Vec<Finding> {
    LintScene::new(plan, vec![phase], Some(live)).findings()
}

/// What the rules look at.
struct LintScene<'a> {
    plan: &'a Plan,
    phases: Vec<&'a Phase>,
    live: Option<&'a Present>,
    release: Inventory<'a>,
    stalls: Vec<Stall>,
}

impl<'a> LintScene<'a> {
    fn new(plan: &'a Plan, phases: Vec<&'a Phase>, live: Option<&'a Present>) -> Self {
        let release = Inventory::of(plan, &phases);
        let stalls = order::stalls(plan, &phases, &release, live);
        Self { plan, phases, live, release, stalls }
    }

    fn findings(&self) -> Vec<Finding> {
        let of_rule = |rule: &LintRule| fault::findings(rule.id, (rule.check)(self), &self.release);
        let mut findings: Vec<_> = RULES.iter().flat_map(of_rule).collect();
        findings.sort_by_key(|finding| finding.severity);
        findings
    }

    fn steps(&self) -> impl Iterator<Item = &'a Step> {
        self.phases.iter().flat_map(|phase| phase.in_order())
    }

    fn effects(&self) -> impl Iterator<Item = &'a Effect> {
        self.phases.iter().flat_map(|phase| phase.effects())
    }

    /// All of the bundle's hooks, or before a run those that it will run.
    fn hooks(&self) -> impl Iterator<Item = &'a Hook> {
        let event = |effect: &Effect| if let Effect::RunHooks(hooks) = effect { hooks.event() } else { None };
        let (events, all): (HashSet<_>, _) = (self.effects().filter_map(event).collect(), self.live.is_none());
        self.plan.bundle.hooks.iter().filter(move |hook| all || hook.events.iter().any(|event| events.contains(event)))
    }

    /// The hooks, if it matters what Helm would do with them: it may run a chart, but never a plan file.
    fn helm_hooks(&self) -> impl Iterator<Item = &'a Hook> {
        let matters = self.live.is_none() && !self.plan.bundle.is_plan();
        self.hooks().filter(move |_| matters)
    }
}
