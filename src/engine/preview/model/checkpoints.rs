//! Releases with checkpoints, copies and swaps. The oracle knows what it has put into each world, and asks no guard.

use super::world::Dice;
use crate::guard::testing::*;
use crate::guard::{Projection, Ruling, VolumeChange};
use crate::release::StatusCode;

const SEEDS: u64 = 300;

/// Whether the seed's run would do harm, and whether the guards let it, with the guard `off` switched off.
fn ending(seed: u64, off: &str) -> (bool, bool) {
    let mut dice = Dice::new(seed);
    let (data, kept) = (pvc("data").ours(), pvc("kept").of_checkpoint("old"));
    let owner = dice.pick(&["app", "app", "other"]);
    let [has_snapshot, has_writer, is_swapping] = [2, 2, 2].map(|sides| dice.one_in(sides));
    let mut objects = vec![data.clone().of_release(owner), kept.clone()];
    if has_snapshot {
        objects.extend(checkpoint_by_snapshot("first", &data));
    }
    objects.push(swap_record(!is_swapping));
    let scenario = dice.below(4);
    if has_writer && scenario == 2 {
        objects.push(workload("Pod", "writer").mounting("data"));
    }
    let trial = live(&objects).recording([&data], StatusCode::Deployed).rendering([&data]).flag("purge");
    let (change, harms) = match scenario {
        0 => (delete(&kept, Cause::Named), true),
        1 => (delete(&objects[0], Cause::Named), has_snapshot || owner != "app"),
        2 => (
            change(&objects[0], true, Operation::Volume(VolumeChange::Capture { stops: true })),
            has_writer || owner != "app",
        ),
        _ => (None, is_swapping),
    };
    let goes_ahead = trial.ask(&Projection::default(), |scene| match &change {
        Some(change) => {
            matches!(judge_without(off, std::slice::from_ref(change), scene).rulings[0], Ruling::Cleared(_))
        }
        None => judge_whole_without(off, scene).refusals.is_empty(),
    });
    (harms, goes_ahead)
}

/// Whether some seed comes to harm without this guard.
pub fn misses(guard: &str) -> bool {
    (0..SEEDS).any(|seed| ending(seed, guard) == (true, true))
}

#[test]
fn the_guards_stop_each_harmful_run_and_no_other() {
    for seed in 0..SEEDS {
        let (harms, goes_ahead) = ending(seed, "");
        assert_ne!(harms, goes_ahead, "seed {seed}");
    }
}
