//! A workload that is stopped so that its volumes stand still. All that it takes to start it again is noted on the
//! workload itself, in the same write that stops it. The note is a stored format.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Fields, Kind, Object, keys};

/// The field manager that stops and starts workloads.
pub const STOPPER: &str = "kubectl-lifecycle-stop";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StopNote {
    /// The user asked for it to stay stopped.
    pub is_deliberate: bool,
    pub was_ready: bool,
    changed: Vec<ChangedField>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct ChangedField {
    switch: Switch,
    was: Value,
    /// Each field manager that had it, with its operation. Unless they get it back, Helm's next change conflicts.
    managers: Vec<(String, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Switch {
    /// Scaling down would delete the PVCs, so this one comes first.
    WhenScaled,
    Replicas,
    Suspend,
}

impl Switch {
    fn path(self) -> &'static [&'static str] {
        match self {
            Self::WhenScaled => &["spec", "persistentVolumeClaimRetentionPolicy", "whenScaled"],
            Self::Replicas => &["spec", "replicas"],
            Self::Suspend => &["spec", "suspend"],
        }
    }

    fn off(self) -> Value {
        match self {
            Self::WhenScaled => "Retain".into(),
            Self::Replicas => 0.into(),
            Self::Suspend => true.into(),
        }
    }

    /// Those that the workload has, and that are on.
    fn on_in(live: &Object) -> impl Iterator<Item = Self> {
        let main = if live.kind() == Kind::CronJob { Self::Suspend } else { Self::Replicas };
        let all = live.deletes_pvcs("whenScaled").then_some(Self::WhenScaled).into_iter().chain([main]);
        all.filter(|switch| *switch.value_in(live) != switch.off())
    }

    fn value_in(self, live: &Object) -> &Value {
        self.path().iter().fold(live.json(), |value, key| &value[key])
    }

    fn managers_in(self, live: &Object) -> Vec<(String, String)> {
        let has_it = |entry: &&Value| {
            self.path().iter().fold(&entry["fieldsV1"], |fields, key| &fields[format!("f:{key}")]).is_object()
        };
        live.items("metadata.managedFields").iter().filter(has_it).map(manager_of).collect()
    }

    /// False once someone else has set the field. The manager that keeps a count for an autoscaler is one of ours.
    fn is_still_ours(self, live: &Object) -> bool {
        let managers = self.managers_in(live);
        managers.iter().all(|(manager, _)| manager == STOPPER || manager.ends_with("-handover"))
    }
}

fn manager_of(entry: &Value) -> (String, String) {
    (entry.text("manager").to_owned(), entry.text("operation").to_owned())
}

pub fn can_be_stopped(kind: Kind) -> bool {
    matches!(kind, Kind::Deployment | Kind::StatefulSet | Kind::CronJob)
}

impl StopNote {
    pub fn on(workload: &Object) -> Option<Self> {
        serde_json::from_str(workload.annotation(keys::STOPPED)?).ok()
    }

    /// The next merge patch that stops the workload, which must have its managed fields. `None` once it is stopped.
    pub fn next_to_stop(live: &Object, is_deliberate: bool, is_ready: bool) -> Option<Object> {
        let earlier = Self::on(live);
        let mut note = earlier.clone().unwrap_or(Self { is_deliberate, was_ready: is_ready, changed: Vec::new() });
        note.is_deliberate |= is_deliberate;
        let mut patch = Object::from(json!({}));
        let next = Switch::on_in(live).next();
        if let Some(switch) = next {
            note.changed.retain(|field| field.switch != switch);
            let (was, managers) = (switch.value_in(live).clone(), switch.managers_in(live));
            note.changed.push(ChangedField { switch, was, managers });
            patch.set(switch.path(), switch.off());
        }
        patch.set_annotation(keys::STOPPED, &json!(note).to_string());
        (next.is_some() || earlier != Some(note)).then_some(patch)
    }

    /// The next merge patch that starts it again. `None` once it has no note. After an apply the manifest has the
    /// last word on the retention policy, and on who manages which field.
    pub fn next_to_start(live: &Object, is_applied: bool) -> Option<Object> {
        let mut changed = Self::on(live)?.changed;
        changed.retain(|field| field.switch.is_still_ours(live) && !(is_applied && field.switch == Switch::WhenScaled));
        let mut patch = Object::from(json!({}));
        for ChangedField { switch, was, .. } in &changed {
            if *switch.value_in(live) == switch.off() {
                patch.set(switch.path(), was.clone());
            }
        }
        if patch.at("spec").is_null() {
            let returned = if is_applied { &[] } else { changed.as_slice() };
            patch.set(&["metadata", "managedFields"], managers_after(live, returned));
            patch.set(&["metadata", "annotations", keys::STOPPED], Value::Null);
        }
        Some(patch)
    }
}

fn managers_after(live: &Object, returned: &[ChangedField]) -> Vec<Value> {
    let mut entries = Vec::new();
    for entry in live.items("metadata.managedFields").iter().filter(|entry| entry["manager"] != STOPPER) {
        let mut fields = Object::from(entry.clone());
        let had_it =
            |field: &&ChangedField| entry["subresource"] != "status" && field.managers.contains(&manager_of(entry));
        for field in returned.iter().filter(had_it) {
            let keys: Vec<_> = field.switch.path().iter().map(|key| format!("f:{key}")).collect();
            fields.set(&Vec::from_iter(["fieldsV1"].into_iter().chain(keys.iter().map(String::as_str))), json!({}));
        }
        entries.push(fields.json().clone());
    }
    entries
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::manifest::apply::overlay;
    use crate::manifest::fixture;

    fn set() -> Object {
        fixture(
            "{apiVersion: apps/v1, kind: StatefulSet, spec: {replicas: 3, persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}},
              metadata: {name: db, managedFields: [{manager: helm, operation: Apply, fieldsV1: {'f:spec': {'f:replicas': {}}}}]}}",
        )
    }

    fn stopped() -> Object {
        let mut live = set();
        while let Some(patch) = StopNote::next_to_stop(&live, false, true) {
            overlay(live.edit(), patch.json());
        }
        let entries = json!([
            {"manager": "helm", "operation": "Apply", "fieldsV1": {}},
            {"manager": STOPPER, "operation": "Update", "fieldsV1": {"f:spec": {"f:replicas": {}}}},
        ]);
        live.set(&["metadata", "managedFields"], entries);
        live
    }

    #[test]
    fn a_set_retains_its_pvcs_before_it_is_scaled_down() {
        let first = StopNote::next_to_stop(&set(), false, true).unwrap();
        assert_eq!(*first.at("spec"), json!({"persistentVolumeClaimRetentionPolicy": {"whenScaled": "Retain"}}));
        assert_eq!(stopped().int("spec.replicas"), Some(0));
    }

    #[test]
    fn starting_returns_each_field_and_its_manager() {
        let mut live = stopped();
        while let Some(patch) = StopNote::next_to_start(&live, false) {
            overlay(live.edit(), patch.json());
        }
        assert_eq!(live.at("spec"), set().at("spec"));
        assert_eq!(live.at("metadata.managedFields"), set().at("metadata.managedFields"));
    }

    #[test]
    fn a_count_that_a_manifest_has_set_since_is_left() {
        let mut live = stopped();
        live.set(&["metadata", "managedFields"], set().at("metadata.managedFields").clone());
        assert!(StopNote::next_to_start(&live, true).unwrap().at("spec").is_null());
    }
}
