//! An init container that waits for the database to be migrated, and names no Job.
//!
//! It polls the database and not the Job, so the Job may be long gone. Only the order of the two follows from it.

use serde_json::Value;

use crate::manifest::{Fields, Kind, Object, keys};

const WAITING: [&str; 4] = ["wait", "await", "check", "until"];
const MIGRATING: [&str; 6] = ["migrat", "db upgrade", "upgrade db", "upgrade-db", "db-upgrade", "upgradedb"];

fn mentions(text: &str, words: &[&str]) -> bool {
    let text = text.to_lowercase();
    words.iter().any(|word| text.contains(word))
}

fn words_of(container: &Value) -> impl Iterator<Item = &str> {
    [container.text("name")].into_iter().chain(container.texts("command")).chain(container.texts("args"))
}

/// Both ideas in one name, such as `wait-for-migrations`. A script that waits for a database and then migrates it
/// has them in different words.
fn awaits(container: &Value) -> bool {
    let says_so = |name: &str| {
        let name = name.to_lowercase();
        let parts: Vec<_> = name.split(|c: char| !c.is_ascii_alphabetic()).collect();
        let does_both = parts.iter().any(|part| ["and", "then", "run"].contains(part));
        name.contains("migration") && !does_both && parts.iter().any(|part| WAITING.contains(part))
    };
    words_of(container).flat_map(str::split_whitespace).any(says_so)
}

/// The name of such an init container.
pub fn waiter_in(object: &Object) -> Option<&str> {
    let is_idle = object.int("spec.replicas") == Some(0) || object.flag("spec.suspend") || !object.kind().has_pods();
    let inits = object.pod_template().filter(|_| !is_idle)?.items("spec.initContainers");
    inits.iter().find(|init| init.text("restartPolicy") != "Always" && awaits(init)).map(|init| init.text("name"))
}

pub fn migrates(object: &Object) -> bool {
    let containers = || object.pod_template().into_iter().flat_map(|pod| pod.items("spec.containers"));
    let mut words = containers().map(|container| words_of(container).collect::<Vec<_>>().join(" "));
    object.kind() == Kind::Job
        && waiter_in(object).is_none()
        && (mentions(object.name(), &MIGRATING) || words.any(|words| mentions(&words, &MIGRATING)))
}

/// Whether the Job runs only once the release's objects are applied, on an install or else on an upgrade.
pub fn runs_late(job: &Object) -> bool {
    let events: Vec<_> = job.listed(keys::HELM_HOOK).collect();
    let is_late = |pre, post| events.contains(&post) && !events.contains(&pre);
    is_late("pre-install", "post-install") || is_late("pre-upgrade", "post-upgrade")
}
