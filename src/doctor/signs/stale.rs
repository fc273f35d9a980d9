//! The keys of Secrets and ConfigMaps that were written after a container had read them.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde_json::Value;

use crate::guard::KeyRole;
use crate::health::ContainerRef;
use crate::manifest::apply::sendable;
use crate::manifest::{Fields, Kind, Object, ObjectId, needs};
use crate::release::History;

const DATA_FIELDS: [&str; 3] = ["data", "stringData", "binaryData"];

#[derive(Clone, Debug)]
pub struct StaleRead {
    pub source: Object,
    pub keys: BTreeSet<String>,
    pub pod: String,
    pub started: Timestamp,
    pub manager: String,
    pub written: Timestamp,
}

/// The server records only when a field manager last wrote any of its fields. So a key counts if its manager wrote since.
pub fn stale_reads<'a>(pod: &Object, find: &dyn Fn(&ObjectId) -> Option<&'a Object>) -> Vec<StaleRead> {
    let mut found = Vec::new();
    for (container, status) in ContainerRef::all_of(pod) {
        // The pod's time is the API server's, and so holds whatever the node's clock says.
        let started = status
            .time("state.running.startedAt")
            .map(|time| pod.time("metadata.creationTimestamp").map_or(time, |made| made.max(time)));
        let Some((started, spec)) = started.zip(pod.containers().find(|one| one.text("name") == container.container))
        else {
            continue;
        };
        for (id, keys) in read_at_start(pod, spec, find) {
            let Some(source) = find(&id) else { continue };
            for entry in source.items("metadata.managedFields") {
                let Some(written) = entry.time("time").filter(|written| *written > started) else { continue };
                let owns = |key: &&String| {
                    DATA_FIELDS
                        .iter()
                        .any(|field| entry["fieldsV1"][format!("f:{field}")].get(format!("f:{key}")).is_some())
                };
                let keys: BTreeSet<_> = keys.iter().filter(owns).cloned().collect();
                if !keys.is_empty() {
                    let (pod, manager) = (pod.name().to_owned(), entry.text("manager").to_owned());
                    found.push(StaleRead { source: source.clone(), keys, pod, started, manager, written });
                }
            }
        }
    }
    found
}

/// Each field manager that has some of the object's data, with when it last wrote.
pub fn data_writes(source: &Object) -> impl Iterator<Item = (&str, Timestamp)> {
    let has_data =
        |entry: &&Value| DATA_FIELDS.iter().any(|field| entry["fieldsV1"].get(format!("f:{field}")).is_some());
    let entries = source.items("metadata.managedFields").iter().filter(has_data);
    entries.filter_map(|entry| Some((entry.text("manager"), entry.time("time")?)))
}

/// Variables, and files that are mounted with `subPath`. The kubelet keeps other files up to date.
fn read_at_start<'a>(
    pod: &Object,
    container: &Value,
    find: &dyn Fn(&ObjectId) -> Option<&'a Object>,
) -> BTreeMap<ObjectId, Vec<String>> {
    let home = pod.namespace().unwrap_or_default();
    // A database has such a value in its volume, and would ignore the new one after a restart too.
    let has_volume = needs::mounted_pvcs(pod).next().is_some();
    let matters = |variable: &str| !has_volume || KeyRole::of(variable) != Some(KeyRole::FirstStart);
    let mut read = BTreeMap::<_, Vec<_>>::new();
    for (kind, field) in [(Kind::Secret, "secret"), (Kind::ConfigMap, "configMap")] {
        let id =
            |reference: &Value| Some(kind.named(home, reference.filled("name").or(reference.filled("secretName"))?));
        for variable in container.items("env").iter().filter(|variable| matters(variable.text("name"))) {
            let reference = &variable["valueFrom"][format!("{field}KeyRef")];
            if let Some(id) = id(reference) {
                read.entry(id).or_default().push(reference.text("key").to_owned());
            }
        }
        for source in container.items("envFrom") {
            let Some(holder) = id(&source[format!("{field}Ref")]).and_then(|id| find(&id)) else { continue };
            let keys = holder.at("data").as_object().into_iter().flat_map(|data| data.keys());
            let keys = keys.filter(|key| matters(&format!("{}{key}", source.text("prefix"))));
            read.entry(holder.id()).or_default().extend(keys.cloned());
        }
        for mount in container.items("volumeMounts") {
            let volume = pod.items("spec.volumes").iter().find(|volume| volume["name"] == mount["name"]);
            let Some((path, volume)) = mount.filled("subPath").zip(volume) else { continue };
            for source in [volume].into_iter().chain(volume.items("projected.sources")).map(|source| &source[field]) {
                let item = source.items("items").iter().find(|item| item.text("path") == path);
                if let Some(id) = id(source) {
                    read.entry(id).or_default().push(item.map_or(path, |item| item.text("key")).to_owned());
                }
            }
        }
    }
    read
}

impl StaleRead {
    /// Leaves out the keys that are as the release had them when the container started. An update writes a chart's
    /// version in the labels of every object, as the field manager that also has the data.
    pub fn narrow_by(&mut self, history: &History) {
        let is_earlier =
            |record: &&crate::release::Record| record.head.time("metadata.creationTimestamp") <= Some(self.started);
        let record = history.records.iter().rfind(is_earlier).or(history.records.first());
        let Some(version) = record.and_then(|record| record.open().ok()) else { return };
        let hooks = version.hooks().into_iter().flatten().map(|hook| hook.object);
        let is_source = |one: &Object| (one.kind(), one.name()) == (self.source.kind(), self.source.name());
        let manifest = version.objects().into_iter().flatten().chain(hooks).find(is_source);
        if let Some(then) = manifest.and_then(|manifest| sendable(&manifest).ok()) {
            let now = &self.source;
            self.keys.retain(|key| DATA_FIELDS.iter().any(|field| then.at(field)[key] != now.at(field)[key]));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::manifest::fixture;
    use crate::plan::Bundle;
    use crate::release::ReleaseVersion;

    const SETTINGS: &str = "apiVersion: v1, kind: ConfigMap, data: {a: '1', b: '2'}";
    const WHOLE: &str = "envFrom: [{configMapRef: {name: c}}]";

    /// The container started in 2021.
    fn reads(container: &str, year: u16, fields: &str) -> Vec<StaleRead> {
        let source = fixture(&format!(
            "{{{SETTINGS}, metadata: {{name: c, managedFields: [{{time: '{year}-01-01T00:00:00Z', fieldsV1: {{{fields}}}}}]}}}}"
        ));
        let pod = fixture(&format!(
            "{{apiVersion: v1, kind: Pod, metadata: {{name: p}},
              spec: {{containers: [{{name: m, {container}}}], volumes: [{{name: v, configMap: {{name: c}}}}]}},
              status: {{containerStatuses: [{{name: m, state: {{running: {{startedAt: '2021-01-01T00:00:00Z'}}}}}}]}}}}"
        ));
        stale_reads(&pod, &|id| (*id == source.id()).then_some(&source))
    }

    #[test]
    fn only_a_later_write_of_a_key_that_is_read_at_the_start_counts() {
        let key_a = "'f:data': {'f:a': {}}";
        for (container, year, fields, expected) in [
            (WHOLE, 2022, key_a, true),
            (WHOLE, 2020, key_a, false),
            (WHOLE, 2022, "'f:metadata': {'f:labels': {}}", false),
            ("env: [{name: B, valueFrom: {configMapKeyRef: {name: c, key: b}}}]", 2022, key_a, false),
            ("volumeMounts: [{name: v}]", 2022, key_a, false),
            ("volumeMounts: [{name: v, subPath: a}]", 2022, key_a, true),
        ] {
            assert_eq!(!reads(container, year, fields).is_empty(), expected, "{container} {year} {fields}");
        }
    }

    #[test]
    fn the_record_tells_which_keys_an_update_left_as_they_were() {
        let mut read = reads(WHOLE, 2022, "'f:data': {'f:a': {}, 'f:b': {}}").remove(0);
        let then = Bundle::fixture("{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {a: '1', b: '0'}}");
        read.narrow_by(&History::fixture(&ReleaseVersion::draft(&then)));
        assert_eq!(Vec::from_iter(read.keys), ["b"]);
    }
}
