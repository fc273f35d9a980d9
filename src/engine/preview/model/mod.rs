//! A seeded model test of the safety policy: random clusters, commands and denied reads, with no cluster.

mod checkpoints;
mod oracle;
mod runs;
mod updates;
mod world;

use self::world::{Dice, PASSWORD, World};
use super::proposals;
use crate::guard::testing::*;
use crate::guard::{Cleared, Projection, Ruling, Scene, judge_outcome};
use crate::manifest::{Fields, Kind, Object};
use crate::plan::Phase;
use crate::release::is_hook;
use crate::snapshot::fake::KINDS;

const SEEDS: u64 = 1500;

type ModelStep = Box<dyn Fn(&Scene<'_>) -> Vec<Change>>;

struct ModelCommand {
    trial: Trial,
    flags: Vec<&'static str>,
    steps: Vec<ModelStep>,
}

fn command(world: &World, dice: &mut Dice) -> ModelCommand {
    let mut some = |is_wanted: &dyn Fn(&Object) -> bool| {
        Vec::from_iter(world.objects.iter().filter(|object| is_wanted(object) && dice.one_in(2)).cloned())
    };
    let (named, hooks, workloads) = (some(&|_| true), some(&is_hook), some(&|object| object.kind().is_workload()));
    let (secrets, pvcs) = (some(&|object| !object.at("data").is_null()), some(&|object| object.kind().is_data()));
    let ours = |changes: Vec<Option<Change>>| -> Vec<ModelStep> {
        // As in a preview, nothing is judged against a live object that could not be read.
        let is_read =
            |change: &&Change, scene: &Scene<'_>| matches!(scene.live(&change.id), crate::snapshot::Read::Known(_));
        vec![Box::new(move |scene| changes.iter().flatten().filter(|change| is_read(change, scene)).cloned().collect())]
    };
    let flags = dice.pick(&[&[][..], &[], &["purge"], &["purge", "unprotect"]]).to_vec();
    let mut trial = flags.iter().fold(world.trial(), |trial, flag| trial.flag(flag));
    let steps: Vec<ModelStep> = match dice.below(13) {
        11 => ours(vec![change(
            &widget_crd("v1", "size"),
            true,
            Operation::UpdateCrd(widget_crd(dice.pick(&["v1", "v2"]), "size")),
        )]),
        10 => ours(
            secrets.iter().map(|secret| change(secret, true, Operation::Rotate { key: PASSWORD.into() })).collect(),
        ),
        0 | 1 => {
            trial = trial.phase(Phase::DELETE).rendering(&world.recorded);
            let purge =
                |scene: &Scene<'_>| if scene.purges_data() { proposals::data(scene).changes } else { Vec::new() };
            vec![
                Box::new(|scene| proposals::release(scene).changes),
                Box::new(|scene| proposals::leftover_hooks(scene).changes),
                Box::new(purge),
            ]
        }
        2 => {
            trial = trial.rendering(world.recorded.iter().filter(|_| dice.one_in(2)));
            vec![Box::new(|scene| proposals::dropped(scene).changes)]
        }
        3 | 4 => {
            trial = trial.phase(dice.pick(&[Phase::DELETE, Phase::UPDATE]));
            vec![Box::new(move |scene| proposals::named(&named, &Cause::Named, scene).changes)]
        }
        5 => {
            let cause = dice.pick(&[Cause::BeforeHook, Cause::Found]);
            let is_listed = |hook: &&Object| cause == Cause::BeforeHook || !world.shared_hooks.contains(hook);
            ours(hooks.iter().filter(is_listed).map(|hook| delete(hook, cause.clone())).collect())
        }
        6 => ours(workloads.iter().map(|workload| roll_out(workload, dice.pick(&[None, Some(0), Some(1)]))).collect()),
        7 => ours(
            secrets
                .iter()
                .map(|secret| change(secret, true, Operation::FillSecret { generated: vec![PASSWORD.into()] }))
                .collect(),
        ),
        8 => {
            trial = trial.rendering(&world.recorded);
            ours(
                secrets
                    .iter()
                    .map(|old| update(old, &old.clone().with(&format!("data.{PASSWORD}"), "bmV3"), None))
                    .collect(),
            )
        }
        9 => ours(pvcs.iter().map(|pvc| update(pvc, pvc, None)).chain(world.detached.iter().map(create)).collect()),
        _ => {
            let conflict = Obstacle::Conflict(vec![(".spec.replicas".into(), "kubectl".into())]);
            let obstacle = dice.pick(&[
                conflict,
                Obstacle::NodePortTaken,
                Obstacle::Immutable { fields: vec!["spec.selector".into()], leaves_pods: false },
            ]);
            ours(workloads.iter().map(|workload| update(workload, workload, Some(obstacle.clone()))).collect())
        }
    };
    ModelCommand { trial, flags, steps }
}

/// The changes that are made, with one guard switched off if it is named. `None` if the run is refused.
fn carry_out(trial: &Trial, steps: &[ModelStep], without: &str) -> Option<Vec<Cleared>> {
    let (mut projection, mut made) = (Projection::default(), Vec::new());
    for step in steps {
        let judgement = trial.ask(&projection, |scene| judge_without(without, &step(scene), scene));
        if !judgement.refusals.is_empty() {
            return None;
        }
        for cleared in judgement.rulings.into_iter().filter_map(Ruling::cleared) {
            let deletions = cleared.along().iter().chain([&cleared]).filter(|one| one.change().as_delete().is_some());
            deletions.for_each(|deletion| projection.remove(deletion.id()));
            if let Some(apply) = cleared.change().as_apply().filter(|apply| apply.wanted.kind() == Kind::Secret) {
                projection.apply(apply.wanted.clone());
            }
            made.push(cleared);
        }
    }
    // A change of key shows only in the outcome.
    (projection.applied().is_empty() || trial.ask(&projection, judge_outcome).refusals.is_empty()).then_some(made)
}

fn harm(seed: u64, without: &str) -> Option<String> {
    let mut dice = Dice::new(seed);
    let world = World::generate(&mut dice);
    let ModelCommand { trial, flags, steps } = command(&world, &mut dice);
    let trial =
        if dice.one_in(3) { trial.denying(dice.pick(&["PersistentVolumeClaim", "Widget", "Database"])) } else { trial };
    let harm = oracle::harm(&world, &carry_out(&trial, &steps, without)?, &flags)?;
    Some(format!("seed {seed}, flags {flags:?}: {harm}"))
}

#[test]
fn no_command_does_harm_that_its_flags_do_not_allow() {
    assert_eq!(Vec::from_iter((0..SEEDS).filter_map(|seed| harm(seed, ""))), [""; 0]);
}

/// The oracle knows the whole cluster, so it finds the harm that a guard could not see.
#[test]
fn a_denied_read_never_deletes_more() {
    let (mut faults, mut runs_that_delete, mut runs_held_back) = (Vec::new(), 0, 0);
    for seed in 0..SEEDS {
        let mut dice = Dice::new(seed);
        let world = World::generate(&mut dice);
        let ModelCommand { trial, flags, steps } = command(&world, &mut dice);
        let unhindered = carry_out(&trial, &steps, "").map(|made| oracle::gone_after(&world, &made));
        runs_that_delete += usize::from(unhindered.as_ref().is_some_and(|gone| !gone.is_empty()));
        let is_present = |kind: &&str| world.objects.iter().any(|object| object.kind_name() == *kind);
        let present: Vec<_> = KINDS.iter().map(|(_, kind, _)| *kind).filter(is_present).chain([RECORDS]).collect();
        let pair = vec![dice.pick(&present), dice.pick(&present)];
        for denied in present.iter().map(|kind| vec![*kind]).chain([pair]) {
            let trial = denied.iter().fold(trial.clone(), |trial, kind| trial.denying(kind));
            let made = carry_out(&trial, &steps, "").unwrap_or_default();
            let gone = oracle::gone_after(&world, &made);
            runs_held_back += usize::from(unhindered.as_ref().is_some_and(|all| gone.len() < all.len()));
            // What the source can make again, or a step names, goes even where its users cannot be seen.
            let is_named = |one: &Cleared| one.change().as_delete().is_some_and(|it| it.cause == Cause::Named);
            let is_precious = |id: &&_| {
                world.data.contains(*id)
                    || world.passwords.iter().any(|(secret, _)| secret == *id)
                    || world.get(id).is_some_and(is_hook) && !made.iter().any(|one| one.id() == *id && is_named(one))
            };
            for id in gone.iter().filter(is_precious) {
                // A run that the unread object would have stopped may do the rest, if that does no harm.
                let harm = match &unhindered {
                    Some(all) => (!all.contains(id)).then(|| format!("{id} goes only now")),
                    None => oracle::loss(&world, &made, &flags, &gone, id),
                };
                faults.extend(harm.map(|harm| format!("seed {seed}, {flags:?}, denied {denied:?}: {harm}")));
            }
        }
    }
    assert_eq!(faults, [""; 0]);
    assert!(runs_that_delete > SEEDS as usize / 6, "only {runs_that_delete} runs delete anything");
    assert!(runs_held_back > SEEDS as usize / 6, "a denied read held back only {runs_held_back} runs");
}

/// `runs` does the same for the guards of a whole run.
#[test]
fn the_oracle_finds_harm_with_any_one_guard_of_changes_switched_off() {
    let of_changes = crate::guard::GUARDS.iter().filter(|guard| guard.judges_changes());
    let unmissed = of_changes.filter(|guard| (0..SEEDS * 2).all(|seed| harm(seed, guard.name).is_none()));
    let unmissed = unmissed.filter(|guard| !updates::misses(guard.name) && !checkpoints::misses(guard.name));
    assert_eq!(Vec::from_iter(unmissed.map(|guard| guard.name)), [""; 0]);
}
