//! A manifest beside a plan is applied only if a step names it.

use super::{Fault, Rule, Scene};

pub const RULE: Rule =
    Rule { id: "unused-manifest", summary: "No step uses a manifest in the folder of the plan", check };

fn check(scene: &Scene<'_>) -> Vec<Fault> {
    let unused = scene.plan.bundle.written.iter().filter(|_| scene.live.is_none()).flat_map(|written| &written.unused);
    let fix = "name it in the `file` of a step, or remove it";
    unused.map(|file| Fault::at(Some(file.clone()), format!("no step uses {file}"), fix)).collect()
}
