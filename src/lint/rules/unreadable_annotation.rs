//! A slip in one of our own annotations would otherwise do nothing, silently.

use super::{Fault, RULES, Rule, Scene};
use crate::lint::fault::ignored_rules;
use crate::manifest::{keys, waits};
use crate::report::closest;

pub const RULE: Rule = Rule {
    id: "unreadable-annotation",
    summary: "A `waits-for` or `lint-ignore` annotation has an entry that means nothing",
    check,
};

fn check(scene: &Scene<'_>) -> Vec<Fault> {
    let mut faults = Vec::new();
    for object in scene.release.objects.iter().filter(|_| scene.live.is_none()) {
        for entry in waits::unreadable_annotation(object, &scene.release.index) {
            let predicate = format!("has {entry:?} in {}, which is not a known Kind/name", keys::WAITS_FOR);
            faults.push(Fault::of(object, predicate, "write a comma list such as \"Job/migrate,Service/db\""));
        }
        let ids = || RULES.iter().map(|rule| rule.id).chain(["all"]);
        for entry in ignored_rules(object).filter(|entry| !ids().any(|id| id == *entry)) {
            let fix =
                closest(entry, ids()).map_or_else(|| "name a rule, or \"all\"".into(), |id| format!("write {id:?}"));
            faults.push(Fault::of(object, format!("has {entry:?} in {}, which is not a rule", keys::LINT_IGNORE), fix));
        }
    }
    faults
}
