//! Generated sets of hooks, run through Helm and through us. The order of their Jobs and what is left must agree.
//!
//! `LIFECYCLE_HOOK_SEEDS=0..20` runs other seeds than the usual two.

use crate::support::charts::documents;
use crate::support::manifests::{Manifest, config_map, job, object};
use crate::support::{Cluster, Fields};

/// SplitMix64, so that a seed means the same everywhere.
struct Dice(u64);

impl Dice {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
        choices[((mixed ^ (mixed >> 31)) % choices.len() as u64) as usize]
    }
}

/// On an odd seed, one Job fails.
fn generate(seed: u64) -> Vec<Manifest> {
    const POLICIES: [&str; 6] = [
        "",
        "hook-succeeded",
        "hook-failed",
        "hook-succeeded,hook-failed",
        "before-hook-creation,hook-succeeded",
        "typo",
    ];
    let mut dice = Dice(seed);
    let failing = (seed % 2 == 1).then(|| dice.pick(&[0, 1, 2]));
    let mut hooks = vec![config_map("main")];
    for index in 0..8 {
        let name = format!("{}{index}", dice.pick(&["a", "b", "ab"]));
        let manifest = match index {
            0..3 => job(&name, if failing == Some(index) { "exit 1" } else { "true" }),
            _ if dice.pick(&[true, false]) => config_map(&name),
            _ => object("v1", dice.pick(&["ServiceAccount", "Secret"]), &name),
        };
        let events = dice.pick(&["pre-install", "pre-install", "post-install", "pre-install,post-upgrade"]);
        hooks.push(manifest.hook(events, dice.pick(&[-10, 0, 0, 2, 10]), dice.pick(&POLICIES)));
    }
    hooks
}

/// Whether it succeeded, the Jobs in the order they started, and what is left.
fn outcome(seed: u64, install: impl Fn(&Cluster) -> Option<i32>) -> (bool, Vec<String>, Vec<String>) {
    let cluster = Cluster::new();
    cluster.chart(documents(generate(seed)));
    let succeeded = install(&cluster) == Some(0);
    // Events outlive their Jobs, and each is named after the nanosecond that it happened in.
    let mut started = cluster.list("events --field-selector reason=SuccessfulCreate");
    started.sort_by_key(|event| event.name().rsplit('.').next().map(str::to_owned));
    let order = started.iter().map(|event| event.text("involvedObject.name").to_owned()).collect();
    (succeeded, order, cluster.names("jobs,configmaps,secrets,serviceaccounts -l app"))
}

fn compare(seed: u64) {
    let helm = if seed % 4 < 2 { "helm" } else { "helm3" };
    let theirs = outcome(seed, |cluster| cluster.program(helm, "install app .").run().code);
    assert!(!theirs.1.is_empty(), "seed {seed}: {helm} ran no Job");
    assert_eq!(
        outcome(seed, |cluster| cluster.lifecycle("run init").run().code),
        theirs,
        "seed {seed}, against {helm}"
    );
}

#[test]
fn jobs_run_in_helms_order_and_the_same_objects_are_left() {
    crate::support::seeds("LIFECYCLE_HOOK_SEEDS", 1..3).for_each(compare);
}
