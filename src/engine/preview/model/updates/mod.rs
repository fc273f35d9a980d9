//! The model for updates: two versions of an application, and a run from one to the other with no flag but `--yes`.

mod app;
mod edits;
mod oracle;

use std::collections::BTreeSet;

use self::app::App;
use self::edits::{Edit, HARMLESS, RISKY};
use self::oracle::Deleted;
use super::proposals;
use super::world::Dice;
use crate::guard::testing::*;
use crate::guard::{Notice, Projection, Ruling, Safeguard};
use crate::manifest::Kind;
use crate::release::StatusCode;

const SEEDS: u64 = 800;

struct ModelUpdate {
    old: App,
    new: App,
    edits: Vec<&'static str>,
    /// How many of the edits are risky. Those come first.
    risky: usize,
}

/// A run that no guard has refused.
struct ModelRun {
    deleted: Deleted,
    asks: bool,
}

impl ModelUpdate {
    /// Makes up to three harmless edits, after this many risky ones.
    fn generate(seed: u64, risky: usize) -> Self {
        let mut dice = Dice::new(seed);
        let old = edits::generate(&mut dice);
        let mut edits: Vec<Edit> = (0..risky).map(|_| dice.pick(RISKY)).collect();
        edits.extend((0..dice.below(3) + usize::from(risky == 0)).map(|_| dice.pick(HARMLESS)));
        let mut new = old.clone();
        for (_, edit) in &edits {
            if !new.components.is_empty() {
                let at = dice.below(new.components.len());
                edit(&mut new, at, &mut dice);
            }
        }
        Self { old, new, edits: edits.iter().map(|(name, _)| *name).collect(), risky }
    }

    fn risky(seed: u64) -> Self {
        Self::generate(seed, 1 + usize::from(seed.is_multiple_of(3)))
    }

    /// Applies, prunes and judges the outcome, as a preview does. The server takes every change, even one to an
    /// immutable field, so that nothing but a guard stands in the way. The error is the first refusal.
    fn run(&self, without: &str) -> Result<ModelRun, String> {
        let (installed, wanted) = (self.old.installed(), self.new.manifests());
        let trial = live(&installed).recording(&self.old.manifests(), StatusCode::Deployed).rendering(&wanted);
        let (mut projection, mut changes) = (Projection::default(), Vec::new());
        for manifest in &wanted {
            let found = installed.iter().find(|live| live.id() == manifest.id());
            changes.extend(found.map_or_else(|| create(manifest), |live| update(live, manifest, None)));
        }
        let applies = trial.ask(&projection, |scene| judge_without(without, &changes, scene));
        projection
            .new_definitions
            .extend(wanted.iter().filter(|it| it.kind() == Kind::CustomResourceDefinition).cloned());
        wanted.into_iter().for_each(|manifest| projection.apply(manifest));

        let prune = trial.ask(&projection, |scene| judge_without(without, &proposals::dropped(scene).changes, scene));
        let mut deleted = Deleted::default();
        for cleared in prune.rulings.iter().cloned().filter_map(Ruling::cleared) {
            let id = cleared.id();
            projection.remove(id);
            deleted.objects.push(format!("{}/{}", id.kind, id.name));
            deleted
                .unretained
                .extend((id.kind == "StatefulSet" && !cleared.has(&Safeguard::RetainPvcs)).then(|| id.name.clone()));
        }
        let judgements = [applies, prune, trial.ask(&projection, |scene| judge_whole_without(without, scene))];
        if let Some(refusal) = judgements.iter().flat_map(|judgement| &judgement.refusals).next() {
            return Err(refusal.message.clone());
        }
        let mut notices = judgements.iter().flat_map(|judgement| &judgement.notices);
        Ok(ModelRun { deleted, asks: notices.any(|notice| matches!(notice, Notice::Consequence(_))) })
    }

    fn harm(&self, run: &ModelRun) -> Option<String> {
        let is_unasked = oracle::exposes(&self.old, &self.new) && !run.asks;
        oracle::loss(&self.old, &self.new, &run.deleted).or(is_unasked.then(|| "exposed with no question".into()))
    }

    fn would_lose_data(&self) -> bool {
        oracle::loss(&self.old, &self.new, &Deleted::at_least(&self.new)).is_some()
    }
}

/// Whether some update does harm when this guard is switched off.
pub fn misses(guard: &str) -> bool {
    (0..SEEDS).map(ModelUpdate::risky).any(|update| update.run(guard).is_ok_and(|run| update.harm(&run).is_some()))
}

#[test]
fn an_update_is_refused_if_and_only_if_it_would_lose_data() {
    let (mut faults, mut stopped, mut refused, mut asked) = (Vec::new(), BTreeSet::new(), 0, 0);
    for seed in 0..SEEDS {
        let update = ModelUpdate::risky(seed);
        let result = update.run("");
        let fault = match &result {
            Ok(run) if run.asks && !oracle::exposes(&update.old, &update.new) => Some("a needless question".into()),
            Ok(run) => update.harm(run),
            Err(refusal) => (!update.would_lose_data()).then(|| format!("a false alarm: {refusal}")),
        };
        faults.extend(fault.map(|fault| format!("seed {seed}, {:?}: {fault}", update.edits)));
        let asks = result.as_ref().is_ok_and(|run| run.asks);
        (refused, asked) = (refused + u64::from(result.is_err()), asked + u64::from(asks));
        if update.risky == 1 && (asks || result.is_err()) {
            stopped.insert(update.edits[0]);
        }
    }
    let figures = format!("of {SEEDS} updates, {refused} are refused and {asked} ask");
    println!("{figures}");
    assert_eq!(faults, [""; 0]);
    assert!(refused > SEEDS / 4 && refused + asked < SEEDS * 3 / 4, "{figures}");
    let idle = RISKY.iter().map(|(name, _)| *name).filter(|name| !stopped.contains(name));
    assert_eq!(Vec::from_iter(idle), [""; 0], "these edits never put data at risk by themselves");
}

#[test]
fn a_harmless_update_needs_no_flag_and_no_answer() {
    let fault = |seed| {
        let update = ModelUpdate::generate(seed, 0);
        let fault = match update.run("") {
            Ok(run) => update.harm(&run).or(run.asks.then(|| "it asks".into()))?,
            Err(refusal) => refusal,
        };
        Some(format!("seed {seed}, {:?}: {fault}", update.edits))
    };
    assert_eq!(Vec::from_iter((0..SEEDS).filter_map(fault)), [""; 0]);
}

#[test]
fn there_is_harm_with_any_one_comparison_switched_off() {
    let guards = ["data", "detach", "lock-out", "expose", "dropped-field", "operator"];
    assert_eq!(Vec::from_iter(guards.into_iter().filter(|guard| !misses(guard))), [""; 0]);
}
