//! The kinds that the general rules would misread. Each entry restates its operator's own API.

use serde_json::Value;

use super::fields::by_counts;
use super::parts::is_stale;
use super::sign::{sign, stale};
use super::words::Meaning;
use crate::health::{Health, ReadinessRule, State};
use crate::manifest::{Fields, Object};

pub struct KnownKind {
    group: &'static str,
    kinds: &'static [&'static str],
    ready: Test,
    /// The general rules are not asked, since the rest of the status is about something else.
    pub stands_alone: bool,
}

/// Paths start below `status`.
enum Test {
    /// The field has one of these values.
    Is(&'static str, &'static [&'static str]),
    /// The condition is true.
    Holds(&'static str),
    /// The two fields are set and equal: in each item of a list, or with no list in the status itself.
    Same(Option<&'static str>, &'static str, &'static str),
    /// The counts of replicas are reached.
    Counts,
    /// It only ever reports faults.
    Always,
}

const fn also(group: &'static str, kinds: &'static [&'static str], ready: Test) -> KnownKind {
    KnownKind { group, kinds, ready, stands_alone: false }
}

const fn only(group: &'static str, kinds: &'static [&'static str], ready: Test) -> KnownKind {
    KnownKind { group, kinds, ready, stands_alone: true }
}

const TABLE: &[KnownKind] = &[
    also("apps.kruise.io", &["BroadcastJob"], Test::Is("phase", &["completed"])),
    only("apps.kruise.io", &["CloneSet"], Test::Counts),
    only("argoproj.io", &["Application"], Test::Is("health.status", &["Healthy", "Suspended"])),
    also("argoproj.io", &["CronWorkflow"], Test::Always),
    also("argoproj.io", &["Experiment"], Test::Is("phase", &["Successful"])),
    also("argoproj.io", &["Workflow"], Test::Is("phase", &["Succeeded"])),
    also("gateway.networking.k8s.io", &["Gateway"], Test::Holds("Programmed")),
    also("minio.min.io", &["Tenant"], Test::Is("currentState", &["Initialized"])),
    also("promoter.argoproj.io", &["ChangeTransferPolicy"], Test::Same(None, "active.dry.sha", "proposed.dry.sha")),
    // Its phase is the result that it passes on to Git.
    only("promoter.argoproj.io", &["CommitStatus"], Test::Holds("Ready")),
    also(
        "promoter.argoproj.io",
        &["PromotionStrategy"],
        Test::Same(Some("environments"), "active.dry.sha", "proposed.dry.sha"),
    ),
];

/// Crossplane has thousands of kinds of managed resource. Each is `Synced` long before it is `Ready`.
const MANAGED_RESOURCE: KnownKind = also("", &[], Test::Holds("Ready"));

/// With the completion policy `Never` a BroadcastJob stays `running`, for the nodes that may join later.
const LASTING_BROADCAST: KnownKind = also("", &[], Test::Same(None, "succeeded", "desired"));

pub fn entry_for(object: &Object) -> Option<&'static KnownKind> {
    if object.group() == "apps.kruise.io" && object.text("spec.completionPolicy.type") == "Never" {
        return Some(&LASTING_BROADCAST);
    }
    let is_managed = object.at("spec.forProvider").is_object() || object.at("status.atProvider").is_object();
    let listed = TABLE.iter().find(|entry| entry.group == object.group() && entry.kinds.contains(&object.kind_name()));
    listed.or(is_managed.then_some(&MANAGED_RESOURCE))
}

impl KnownKind {
    pub fn sign(&self, object: &Object) -> Health {
        let status = object.at("status");
        let lack = match self.ready {
            Test::Always => None,
            Test::Is(path, values) => match status.filled(path) {
                Some(value) => (!values.contains(&value)).then(|| format!("{path} is {value}")),
                None => Some(format!("{path} is not set")),
            },
            Test::Holds(kind) => match status.items("conditions").iter().find(|one| one.text("type") == kind) {
                Some(found) if is_stale(object, found) => return stale(),
                _ => match object.condition(kind) {
                    Some(found) => (!found.holds()).then(|| found.explanation()),
                    None => Some(format!("it has no condition {kind} yet")),
                },
            },
            Test::Same(list, one, other) => {
                let items = list.map_or(std::slice::from_ref(status), |list| status.items(list));
                let agrees =
                    |item: &Value| !item.at(one).is_null() && item.at(one) != "" && item.at(one) == item.at(other);
                (items.is_empty() || !items.iter().all(agrees)).then(|| format!("{one} has not reached {other}"))
            }
            Test::Counts => {
                let counted = by_counts(object).unwrap_or_else(|| Health::new(State::Progressing, "not ready"));
                return counted.by(ReadinessRule::KnownKind);
            }
        };
        match lack {
            Some(lack) => sign(Meaning::Unfinished, ReadinessRule::KnownKind, "not ready", lack),
            None => sign(Meaning::Good, ReadinessRule::KnownKind, "ready", ""),
        }
    }
}
