//! Helm's records, read and written so that Helm 3 and 4 can carry on with them.

use std::sync::Arc;

use anyhow::Context;
use base64::prelude::*;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Label, Store, StoreKind, checked_label, gzip, labels_of, parse, unpack};
use crate::manifest::{Fields, Kind, Object, Selector, keys};
use crate::plan::{ReleaseId, Source, SourceKind};
use crate::release::{HookRun, RecordedSource, ReleaseSpec, ReleaseVersion, StatusCode, StoredHook, VersionStatus};
use crate::report::{Failure, Result};

/// The API server's limit on a Secret's or ConfigMap's data, less room for a longer status.
const MAX_BYTES: usize = (1 << 20) - (4 << 10);
/// Helm's JSON has no place for these, and an annotation does no harm: Helm drops it when it rewrites.
const OPTIONS: &str = "kubectl-lifecycle.dev/options";
/// Keys of ours in Helm's JSON, since they may hold secrets. Helm drops them too.
const PLAN: &str = "kubectl_lifecycle_plan";
const PROVENANCE: &str = "kubectl_lifecycle_provenance";

pub struct HelmStore(pub StoreKind);

/// A version from Helm's JSON, as it is stored and as `helm -o json` prints it.
pub fn version_from(record: Value, store: StoreKind) -> anyhow::Result<ReleaseVersion> {
    let mut record = Object::from(record);
    let id = ReleaseId { name: record.text("name").to_owned(), namespace: record.text("namespace").to_owned() };
    let revision = record.int("version").and_then(|version| u32::try_from(version).ok());
    let revision = revision.filter(|_| !id.name.is_empty()).context("it is not a Helm release")?;
    let runs = record.items("hooks").iter().filter_map(|hook| Some((stored_hook(hook).key(), last_run(hook)?)));
    let status = VersionStatus {
        code: StatusCode::from_word(record.text("info.status")),
        details: record.text("info.description").to_owned(),
        notes: record.text("info.notes").to_owned(),
        version: revision,
        deployed: moment(record.json(), "info.last_deployed"),
        first_deployed: moment(record.json(), "info.first_deployed"),
        deleted: moment(record.json(), "info.deleted"),
        hooks: runs.collect(),
        run: None,
    };
    let identity = Source {
        kind: SourceKind::Chart,
        name: record.text("chart.metadata.name").to_owned(),
        version: record.filled("chart.metadata.version").map(str::to_owned),
    };
    let spec = ReleaseSpec {
        values: record.at("config").as_object().cloned().unwrap_or_default(),
        manifest: record.remove(&["manifest"]).as_ref().and_then(Value::as_str).unwrap_or_default().to_owned(),
        hooks: record.items("hooks").iter().map(stored_hook).collect(),
        source: RecordedSource { identity, chart: record.remove(&["chart"]).map(Arc::new) },
        plan: record.remove(&[PLAN]).map(serde_json::from_value).transpose().ok().context("its plan is damaged")?,
        provenance: serde_json::from_value(record.remove(&[PROVENANCE]).unwrap_or(json!({})))
            .ok()
            .context("its note of where the values came from is damaged")?,
        version: revision,
        options: Default::default(),
    };
    Ok(ReleaseVersion { helm_fields: Arc::new(record.edit().take()), ..ReleaseVersion::new(id, spec, status, store) })
}

/// Go writes "never" as an empty string or as the year 1.
fn moment(value: &Value, path: &str) -> Option<Timestamp> {
    value.time(path).filter(|moment| moment.as_second() > 0)
}

fn stored_hook(hook: &Value) -> StoredHook {
    let texts = |path| hook.texts(path).into_iter().map(str::to_owned).collect();
    StoredHook {
        name: hook.text("name").to_owned(),
        kind: hook.text("kind").to_owned(),
        path: hook.text("path").to_owned(),
        manifest: hook.text("manifest").to_owned(),
        events: texts("events"),
        weight: hook.int("weight").unwrap_or(0),
        delete_policies: texts("delete_policies"),
    }
}

fn last_run(hook: &Value) -> Option<HookRun> {
    let phase = serde_json::from_value(hook.at("last_run.phase").clone()).ok()?;
    Some(HookRun {
        phase,
        started: moment(hook, "last_run.started_at"),
        completed: moment(hook, "last_run.completed_at"),
    })
}

/// Both Helms read an absent time as "never".
fn set_moment(target: &mut Object, path: &[&str], moment: Option<Timestamp>) {
    match moment {
        Some(moment) => target.set(path, moment.to_string()),
        None => _ = target.remove(path),
    }
}

fn to_json(version: &ReleaseVersion) -> Object {
    let (spec, status) = (&version.spec, &version.status);
    let mut record = Object::from(Value::clone(&version.helm_fields));
    record.set(&["version"], spec.version);
    record.set(&["manifest"], spec.manifest.as_str());
    record.set(&["chart"], spec.source.chart.as_deref().cloned());
    if let Some(plan) = &spec.plan {
        record.set(&[PLAN], json!(plan));
    }
    if !spec.values.is_empty() {
        record.set(&["config"], spec.values.clone());
    }
    if !spec.provenance.is_empty() {
        record.set(&[PROVENANCE], json!(spec.provenance));
    }
    record.set(&["info", "status"], status.code.to_string());
    record.set(&["info", "description"], status.details.as_str());
    set_moment(&mut record, &["info", "first_deployed"], status.first_deployed);
    set_moment(&mut record, &["info", "last_deployed"], status.deployed);
    set_moment(&mut record, &["info", "deleted"], status.deleted);
    for (index, hook) in record.edit().get_mut("hooks").and_then(Value::as_array_mut).into_iter().flatten().enumerate()
    {
        let run = status.hooks.get(&stored_hook(hook).key());
        let mut edited = Object::from(hook.take());
        if let Some(stored) = spec.hooks.get(index).filter(|stored| !stored.manifest.is_empty()) {
            edited.set(&["manifest"], stored.manifest.as_str());
        }
        edited.set(&["last_run", "phase"], run.map_or(json!(""), |run| json!(run.phase)));
        set_moment(&mut edited, &["last_run", "started_at"], run.and_then(|run| run.started));
        set_moment(&mut edited, &["last_run", "completed_at"], run.and_then(|run| run.completed));
        *hook = edited.edit().take();
    }
    record
}

impl HelmStore {
    fn payload(&self, version: &ReleaseVersion) -> Result<String> {
        let text = BASE64_STANDARD.encode(gzip(to_json(version).json().to_string().as_bytes())?);
        Ok(if self.holder() == Kind::Secret { BASE64_STANDARD.encode(text) } else { text })
    }
}

impl Store for HelmStore {
    fn holder(&self) -> Kind {
        if self.0 == StoreKind::HelmConfigMaps { Kind::ConfigMap } else { Kind::Secret }
    }

    fn selector(&self, release: Option<&str>) -> Selector {
        match release {
            Some(name) => Selector::equal("owner", "helm").and("name", name),
            None => Selector::equal("owner", "helm").except("status", "superseded"),
        }
    }

    fn superseded(&self) -> Selector {
        Selector::equal("owner", "helm").and("status", "superseded")
    }

    fn label(&self, object: &Object) -> Option<Label> {
        let release = ReleaseId::new(object.label("name")?, object.namespace()?).ok()?;
        let code = Some(StatusCode::from_word(object.label("status").unwrap_or_default()));
        Some(Label { release, revision: object.label("version")?.parse().ok()?, code })
    }

    fn encode(&self, version: &ReleaseVersion) -> Result<Vec<Object>> {
        if let Some(key) = version.labels.keys().find(|key| keys::HELM_RECORD_LABELS.contains(&key.as_str())) {
            return Err(Failure::usage(format!("the label `{key}` is reserved by Helm")).hint("choose another key"));
        }
        let ReleaseId { name, namespace } = &version.id;
        let payload = self.payload(version)?;
        let size = if self.holder() == Kind::Secret { payload.len() / 4 * 3 } else { payload.len() };
        if size > MAX_BYTES {
            return Err(Failure::refused(format!("the record of {name} would take {} KiB, and a Helm record holds at most 1024 KiB", size >> 10))
                .hint("list large files that the templates do not read in .helmignore")
                .hint(format!("or keep it in our split records: helm template {name} CHART -n {namespace} | kubectl lifecycle run init -f - --release {name} -n {namespace}")));
        }
        let mut record = Object::from(json!({
            "apiVersion": "v1", "kind": self.holder().name(),
            "metadata": {
                "name": format!("sh.helm.release.v1.{name}.v{}", version.revision()), "namespace": namespace,
                "labels": {
                    "name": name, "owner": "helm", "status": version.status.code,
                    "version": version.revision().to_string(), "createdAt": Timestamp::now().as_second().to_string(),
                },
                "annotations": {keys::RUN: version.status.run, OPTIONS: json!(version.spec.options).to_string()},
            },
            "data": {"release": payload},
        }));
        version.labels.iter().for_each(|(key, value)| record.set_label(key, value));
        if self.holder() == Kind::Secret {
            record.set(&["type"], "helm.sh/release.v1");
        }
        Ok(vec![record])
    }

    fn decode(&self, head: &Object, _parts: &[Object]) -> anyhow::Result<ReleaseVersion> {
        let text = match self.holder() {
            Kind::Secret => head.secret_value("release"),
            _ => head.filled("data.release").map(Into::into),
        };
        let packed =
            BASE64_STANDARD.decode(text.context("it has no `release` key")?).ok().context("it is not base64")?;
        let mut version = version_from(parse(&unpack(packed)?)?, self.0)?;
        version.id = checked_label(self, head, version.revision())?.release;
        version.status.run = head.annotation(keys::RUN).map(str::to_owned);
        if let Some(options) = head.annotation(OPTIONS).and_then(|options| serde_json::from_str(options).ok()) {
            Arc::make_mut(&mut version.spec).options = options;
        }
        version.labels = labels_of(head);
        version.labels.retain(|key, _| !keys::HELM_RECORD_LABELS.contains(&key.as_str()));
        Ok(version)
    }

    fn status_patch(&self, version: &ReleaseVersion) -> Result<Value> {
        let labels = json!({"status": version.status.code, "modifiedAt": Timestamp::now().as_second().to_string()});
        let metadata = json!({"labels": labels, "annotations": {keys::RUN: version.status.run}});
        Ok(json!({"metadata": metadata, "data": {"release": self.payload(version)?}}))
    }

    /// Under any other name, Helm would conflict with us and fields that it removes would stay.
    fn manager(&self) -> &'static str {
        "helm"
    }

    fn stamp(&self, object: &mut Object, release: &ReleaseId) {
        object.set_label(keys::MANAGED_BY, "Helm");
        object.set_annotation(keys::HELM_RELEASE, &release.name);
        object.set_annotation(keys::HELM_RELEASE_NAMESPACE, &release.namespace);
    }
}
