//! Helm's hooks: how they are recognised, and the order they run in.

use std::str::FromStr;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::{IntoEnumIterator, VariantNames};

use super::ReleaseOperation;
use crate::manifest::order::{helm_rank, in_tiers};
use crate::manifest::{Fields, Kind, Object, keys};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[derive(strum::Display, strum::EnumIter, strum::VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum HookEvent {
    PreInstall,
    PostInstall,
    PreUpgrade,
    PostUpgrade,
    PreRollback,
    PostRollback,
    PreDelete,
    PostDelete,
    Test,
}

impl HookEvent {
    pub const AROUND_DELETE: [Self; 2] = [Self::PreDelete, Self::PostDelete];

    /// In the order of the variants.
    pub const NAMES: &[&str] = Self::VARIANTS;

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }

    pub fn is_delete(self) -> bool {
        Self::AROUND_DELETE.contains(&self)
    }

    /// The pre and the post event of this one's operation. `test` has no such pair.
    pub fn pair(self) -> Option<[Self; 2]> {
        ReleaseOperation::ALL
            .map(ReleaseOperation::events)
            .into_iter()
            .chain([Self::AROUND_DELETE])
            .find(|pair| pair.contains(&self))
    }
}

impl FromStr for HookEvent {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let name = text.trim().to_lowercase();
        let name = if name == "test-success" { "test" } else { &name };
        Self::iter().find(|event| event.name() == name).ok_or_else(|| format!("unknown hook event `{name}`"))
    }
}

/// When a hook's object is deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DeletePolicy {
    pub before_creation: bool,
    pub on_success: bool,
    pub on_failure: bool,
}

impl DeletePolicy {
    pub const NEVER: Self = Self { before_creation: false, on_success: false, on_failure: false };
    pub const NAMES: [&str; 3] = ["before-hook-creation", "hook-succeeded", "hook-failed"];

    /// As in Helm, only an empty list gets the default: an unknown name switches it off.
    pub fn from_names<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        let names: Vec<_> = names.into_iter().map(|name| name.trim().to_lowercase()).collect();
        let [before, on_success, on_failure] = Self::NAMES.map(|known| names.iter().any(|name| name == known));
        Self { before_creation: before || names.is_empty(), on_success, on_failure }
    }

    pub fn names(self) -> Vec<&'static str> {
        let set = [self.before_creation, self.on_success, self.on_failure];
        Self::NAMES.into_iter().zip(set).filter_map(|(name, set)| set.then_some(name)).collect()
    }
}

#[derive(Clone, Debug)]
pub struct Hook {
    pub object: Object,
    pub events: Vec<HookEvent>,
    pub weight: i64,
    pub policy: DeletePolicy,
}

impl Hook {
    /// `None` for an ordinary object, and an error if any event is unknown.
    pub fn recognise(object: &Object) -> Option<Result<Self, String>> {
        let events = object.at("metadata.annotations").get(keys::HELM_HOOK)?.as_str().unwrap_or_default();
        let events: Result<Vec<_>, _> = events.split(',').map(str::parse).collect();
        Some(events.map(|events| Self::new(object.clone(), events)))
    }

    /// Its name in a record's list of hook runs, before any generated suffix.
    pub fn key(&self) -> String {
        format!("{}/{}", self.object.kind_name(), self.object.text("metadata.name"))
    }

    /// Whether it is a workload that an install leaves running.
    pub fn is_lasting(&self) -> bool {
        self.object.kind().is_workload()
            && !self.policy.on_success
            && self.events.iter().any(|event| matches!(event, HookEvent::PreInstall | HookEvent::PostInstall))
    }

    /// Whether it is marked to be kept, or is data, or is a CRD, which Helm never deletes.
    pub fn is_meant_to_last(&self) -> bool {
        let kind = self.object.kind();
        self.object.is_kept() || kind.is_data() || kind == Kind::CustomResourceDefinition
    }

    /// Takes the weight and the policy from the object's annotations.
    pub fn new(object: Object, events: Vec<HookEvent>) -> Self {
        let weight = match &object.at("metadata.annotations")[keys::HELM_HOOK_WEIGHT] {
            Value::String(text) => text.parse().ok(),
            other => other.as_i64(),
        };
        let policies = object.annotation(keys::HELM_HOOK_POLICY).into_iter().flat_map(|list| list.split(','));
        Self { policy: DeletePolicy::from_names(policies), weight: weight.unwrap_or(0), events, object }
    }
}

/// Objects, told apart by their hook annotation.
#[derive(Debug, Default)]
pub struct Sorted {
    pub objects: Vec<Object>,
    pub hooks: Vec<Hook>,
    pub ignored: Vec<Object>,
    pub warnings: Vec<String>,
}

impl Sorted {
    pub fn of(objects: Vec<Object>) -> Self {
        let mut sorted = Self::default();
        for object in objects {
            match Hook::recognise(&object) {
                None => sorted.objects.push(object),
                Some(Ok(hook)) => sorted.hooks.push(hook),
                Some(Err(reason)) => {
                    sorted.warnings.push(format!("{} is left out, as Helm leaves it out: {reason}", object.id()));
                    sorted.ignored.push(object);
                }
            }
        }
        sorted
    }
}

/// Helm's order: weight, then name, then kind, then as given. A generated name sorts first.
pub fn in_run_order<'a>(hooks: impl IntoIterator<Item = &'a Hook>) -> Vec<Hook> {
    fn key(hook: &Hook) -> (i64, &str, (usize, &str)) {
        (hook.weight, hook.object.text("metadata.name"), helm_rank(&hook.object))
    }
    hooks.into_iter().sorted_by_cached_key(|hook| key(hook)).cloned().collect()
}

/// Splits hooks that are in run order into batches that may each be sent at once.
///
/// ServiceAccounts, RBAC, ConfigMaps and Secrets run nothing, so no one can observe the order within an
/// unbroken row of them: such a row goes tier by tier. Any other hook is a batch of its own.
pub fn batches<T>(hooks: &[T], object: impl Fn(&T) -> &Object) -> Vec<Vec<&T>> {
    use Kind::{ClusterRole, ClusterRoleBinding, ConfigMap, Role, RoleBinding, Secret, ServiceAccount};
    let is_inert = |hook: &T| {
        let kind = object(hook).kind();
        matches!(kind, ServiceAccount | Role | ClusterRole | RoleBinding | ClusterRoleBinding | ConfigMap | Secret)
    };
    let mut batches = Vec::new();
    for row in hooks.chunk_by(|a, b| is_inert(a) && is_inert(b)) {
        batches.extend(in_tiers(row, |hook| object(hook).id()));
    }
    batches
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::manifest::fixture;

    fn object(kind: &str, name: &str, annotations: &str) -> Object {
        let api = if kind == "Job" { "batch/v1" } else { "v1" };
        fixture(&format!(
            "{{apiVersion: {api}, kind: {kind}, metadata: {{name: {name}, annotations: {{{annotations}}}}}}}"
        ))
    }

    fn hook(kind: &str, name: &str, weight: &str) -> Hook {
        let annotations = format!("helm.sh/hook: test, helm.sh/hook-weight: {weight}");
        Hook::recognise(&object(kind, name, &annotations)).unwrap().unwrap()
    }

    #[test]
    fn weights_are_read_as_helm_reads_them() {
        let weights =
            ["'+7'", "'010'", "' 5'", "'1.5'", "010", "2.0", "true"].map(|text| hook("Job", "a", text).weight);
        assert_eq!(weights, [7, 10, 0, 0, 8, 2, 0]);
    }

    #[test]
    fn one_unknown_event_leaves_the_object_out() {
        let sorted = Sorted::of(vec![object("Job", "a", "helm.sh/hook: 'pre-install,bogus'")]);
        assert_eq!((sorted.objects.len(), sorted.hooks.len(), sorted.ignored.len()), (0, 0, 1));
        assert!(sorted.warnings[0].contains("`bogus`"));
    }

    #[test]
    fn any_policy_switches_the_default_off() {
        assert!(DeletePolicy::from_names([]).before_creation);
        assert_eq!(DeletePolicy::from_names([" Hook-Succeeded"]).names(), ["hook-succeeded"]);
        assert!(DeletePolicy::from_names(["typo"]).names().is_empty());
    }

    #[test]
    fn weight_then_name_then_kind_and_a_job_is_a_barrier() {
        let hooks = in_run_order(&[
            hook("ServiceAccount", "c", "'1'"),
            hook("Job", "b", "'1'"),
            hook("ConfigMap", "b", "'1'"),
            hook("ConfigMap", "z", "'-1'"),
        ]);
        let names =
            |batch: Vec<&Hook>| batch.iter().map(|hook| hook.object.id().to_string()).collect::<Vec<_>>().join(" ");
        let batches: Vec<_> = batches(&hooks, |hook| &hook.object).into_iter().map(names).collect();
        assert_eq!(batches, ["ConfigMap/z ConfigMap/b", "Job/b", "ServiceAccount/c"]);
    }
}
