//! The fix for each stall. Stalls on one blocker share a fix, and so become one finding.

use indexmap::IndexMap;

use super::repair::Repairer;
use super::stall::{Stall, StallCause, StallVerdict};
use super::timeline::{PhaseStage, Present};
use crate::lint::release::Inventory;
use crate::manifest::{Kind, keys};
use crate::plan::{Phase, Plan};

pub fn fill_in(stalls: &mut [Stall], plan: &Plan, release: &Inventory<'_>, live: Option<&Present>) {
    let mut groups = IndexMap::<_, Vec<&mut Stall>>::new();
    for stall in stalls {
        // One cycle is met at each of its members, so those would not share a blocker.
        let blocker = (stall.cause != StallCause::Cycle).then(|| stall.blocker.clone());
        groups.entry((blocker, stall.phase.clone(), stall.verdict)).or_default().push(stall);
    }
    let mut repairer = Repairer::new(&plan.bundle, release, live);
    for group in groups.into_values() {
        let shared: Vec<&Stall> = group.iter().map(|stall| &**stall).collect();
        let Some(first) = shared.first() else { continue };
        let is_repairable = !plan.bundle.is_plan() && first.cause != StallCause::Cycle;
        let repair = is_repairable.then(|| repairer.repair(&shared)).flatten();
        let mut fix = repair.unwrap_or_else(|| in_words(first));
        if live.is_some() && first.verdict == StallVerdict::Certain {
            fix.push_str(way_round(first));
        }
        group.into_iter().for_each(|stall| stall.fix.clone_from(&fix));
    }
}

fn in_words(stall: &Stall) -> String {
    let blocker = &stall.blocker;
    match &stall.cause {
        StallCause::Cycle => "remove one of these waits, since no order can meet them all".into(),
        StallCause::Late(PhaseStage::Main | PhaseStage::Hooks(_))
            if blocker.known_kind() == Kind::CustomResourceDefinition =>
        {
            format!("move {blocker} to the chart's crds/, or install it ahead of the release")
        }
        StallCause::Late(stage) if *stage == stall.stage => {
            format!("give {blocker} a lower {} than the hooks that need it", keys::HELM_HOOK_WEIGHT)
        }
        StallCause::Late(PhaseStage::Main) => {
            format!("run what needs {blocker} as a post hook, or make {blocker} an earlier hook")
        }
        StallCause::Late(stage) => format!("create {blocker} sooner: move {stage} before {}", stall.stage),
        StallCause::Deleted(PhaseStage::Hooks(_)) => {
            format!("remove hook-succeeded from {} on {blocker}", keys::HELM_HOOK_POLICY)
        }
        StallCause::Deleted(stage) => format!("use {blocker} while it exists: move {} before {stage}", stall.stage),
        StallCause::Absent => format!("create {blocker} in `{}`, before {}", stall.phase, stall.stage),
    }
}

/// A release that is installed cannot have its annotations changed first.
fn way_round(stall: &Stall) -> &'static str {
    match (&stall.stage, &stall.cause) {
        (PhaseStage::Hooks(_), _) if stall.phase == Phase::DELETE => {
            "; or delete it without its hooks, with --no-hooks"
        }
        (PhaseStage::Main, StallCause::Late(PhaseStage::Hooks(_))) => "; or use --wait auto",
        _ => "",
    }
}
