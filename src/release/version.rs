//! One revision of a release. The serialized form of these types is the stored format.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use base64::prelude::*;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::StoreKind;
use crate::manifest::{self, Fields, Object, Scopes, Secrets, yaml};
use crate::plan::file::{PlanFile, StoredPlan};
use crate::plan::values::Values;
use crate::plan::{Bundle, DeletePolicy, Hook, HookEvent, Provenance, ReleaseId, ReleaseOperation, Source};
use crate::report::{Location, Result};

/// Helm's words.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum StatusCode {
    Deployed,
    Superseded,
    Failed,
    Uninstalling,
    Uninstalled,
    PendingInstall,
    PendingUpgrade,
    PendingRollback,
    #[default]
    #[serde(other)]
    Unknown,
}

impl StatusCode {
    pub fn from_word(word: &str) -> Self {
        serde_json::from_value(word.into()).unwrap_or_default()
    }

    pub fn is_pending(self) -> bool {
        matches!(self, Self::PendingInstall | Self::PendingUpgrade | Self::PendingRollback)
    }

    /// Whether the run that made the version went through, whatever has happened since.
    pub fn is_complete(self) -> bool {
        self.is_successful() || self == Self::Uninstalled
    }

    /// Whether the version was deployed in full, now or once.
    pub fn is_successful(self) -> bool {
        matches!(self, Self::Deployed | Self::Superseded)
    }
}

impl fmt::Display for StatusCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct ReleaseVersion {
    #[serde(flatten)]
    pub id: ReleaseId,
    /// Never changes once it is stored.
    pub spec: Arc<ReleaseSpec>,
    pub status: VersionStatus,
    #[serde(skip)]
    pub store: StoreKind,
    /// Helm's record as it came, less what `spec` holds, so that unknown fields survive a rewrite.
    #[serde(skip)]
    pub helm_fields: Arc<Value>,
    /// The labels that the user gave the release through Helm.
    #[serde(skip)]
    pub labels: BTreeMap<String, String>,
    /// For a draft rendered from a chart's files, a digest of its subcharts.
    #[serde(skip)]
    pub subcharts: Option<String>,
    /// Those of the command that read it.
    #[serde(skip)]
    pub secrets: Secrets,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ReleaseSpec {
    pub source: RecordedSource,
    pub values: Values,
    /// The objects that should be deployed, as YAML.
    pub manifest: String,
    pub hooks: Vec<StoredHook>,
    pub plan: Option<StoredPlan>,
    #[serde(default, skip_serializing_if = "Provenance::is_empty")]
    pub provenance: Provenance,
    pub version: u32,
    #[serde(flatten)]
    pub options: RunOptions,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RecordedSource {
    #[serde(flatten)]
    pub identity: Source,
    /// The chart in Helm's form, which only Helm interprets.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub chart: Option<Arc<Value>>,
}

/// The options of the run that made a version.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RunOptions {
    pub disable_hooks: bool,
    pub recreate: bool,
    /// In seconds.
    pub timeout: u64,
    pub purge: bool,
    pub dry_run: bool,
}

/// A hook runs from these fields, not from the annotations in its manifest.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct StoredHook {
    pub name: String,
    pub kind: String,
    pub path: String,
    pub manifest: String,
    pub events: Vec<String>,
    pub weight: i64,
    pub delete_policies: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct VersionStatus {
    pub code: StatusCode,
    pub details: String,
    pub notes: String,
    pub version: u32,
    pub deployed: Option<Timestamp>,
    pub first_deployed: Option<Timestamp>,
    pub deleted: Option<Timestamp>,
    /// The last run of each hook, by `Kind/name`.
    pub hooks: BTreeMap<String, HookRun>,
    /// The run of ours that wrote this status. `None` if Helm wrote it.
    pub run: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HookRun {
    pub phase: HookPhase,
    pub started: Option<Timestamp>,
    pub completed: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum HookPhase {
    Running,
    Succeeded,
    Failed,
}

impl fmt::Display for HookPhase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl StoredHook {
    fn of(hook: &Hook) -> Self {
        let policies =
            hook.object.annotation(manifest::keys::HELM_HOOK_POLICY).into_iter().flat_map(|list| list.split(','));
        Self {
            name: hook.object.text("metadata.name").to_owned(),
            kind: hook.object.kind_name().to_owned(),
            path: hook.object.origin.as_ref().map(|origin| origin.file.to_string()).unwrap_or_default(),
            manifest: yaml::to_string(hook.object.json()),
            events: hook.events.iter().map(ToString::to_string).collect(),
            weight: hook.weight,
            delete_policies: policies.map(|name| name.trim().to_lowercase()).collect(),
        }
    }

    /// Its key in [`VersionStatus::hooks`].
    pub fn key(&self) -> String {
        format!("{}/{}", self.kind, self.name)
    }

    fn hooks(&self) -> Result<Vec<Hook>> {
        let file = Location::file(self.path.as_str());
        let hook = |mut object: Object| {
            object.origin = Some(file.clone());
            let events = self.events.iter().filter_map(|event| event.parse().ok()).collect();
            let policy = DeletePolicy::from_names(self.delete_policies.iter().map(String::as_str));
            Hook { object, events, weight: self.weight, policy }
        };
        Ok(manifest::read(&self.manifest, &file)?.objects.into_iter().map(hook).collect())
    }
}

impl ReleaseSpec {
    /// The plan that has the release's objects. A chart's plan only has phases.
    pub fn own_plan(&self) -> Option<&StoredPlan> {
        self.plan.as_ref().filter(|_| self.source.chart.is_none())
    }

    /// Equal for two specs made from the same input, even if a chart rendered differently each time.
    pub fn fingerprint(&self) -> String {
        let input = match (&self.source.chart, &self.plan) {
            (Some(chart), plan) => {
                let files = chart.items("templates").iter().chain(chart.items("files"));
                let files: BTreeMap<_, _> = files.map(|file| (file.text("name"), &file["data"])).collect();
                let input = json!([self.source.identity, chart["values"], files, self.values]);
                // A stranger's plan is among those files.
                plan.iter().filter(|plan| !plan.stranger).fold(input, |input, plan| json!([input, plan]))
            }
            (None, Some(plan)) => json!([plan, self.values]),
            (None, None) => json!([self.manifest, self.hooks.iter().map(|hook| &hook.manifest).collect::<Vec<_>>()]),
        };
        super::digest(input.to_string().as_bytes(), 32)
    }
}

impl ReleaseVersion {
    /// In the details of a deleted release whose post-delete hooks are still owed.
    pub const POST_DELETE_PENDING: &str = "post-delete hooks have not succeeded";
    /// The details of a deleted release whose last revision had failed.
    pub const DELETED_AFTER_FAILURE: &str = "Uninstallation complete; the revision had failed";

    /// An unnumbered version for our own store.
    pub fn draft(bundle: &Bundle) -> Self {
        let spec = ReleaseSpec {
            source: RecordedSource { identity: bundle.source.clone(), chart: None },
            values: bundle.values.clone(),
            manifest: yaml::to_stream(bundle.objects.iter().map(Object::json)),
            hooks: bundle.hooks.iter().map(StoredHook::of).collect(),
            plan: bundle.written.as_ref().map(|written| written.stored.clone()),
            provenance: bundle.provenance.clone(),
            version: 0,
            options: RunOptions::default(),
        };
        let status = VersionStatus { notes: bundle.notes.clone(), ..VersionStatus::default() };
        Self::new(bundle.release.clone(), spec, status, StoreKind::Own)
    }

    pub(super) fn new(id: ReleaseId, spec: ReleaseSpec, status: VersionStatus, store: StoreKind) -> Self {
        Self {
            id,
            spec: Arc::new(spec),
            status,
            store,
            helm_fields: Arc::default(),
            labels: BTreeMap::new(),
            subcharts: None,
            secrets: Secrets::default(),
        }
    }

    /// The release as its objects know it. Flux may store a Helm record apart from the namespace that the record names.
    pub fn target(&self) -> ReleaseId {
        let namespace = self.helm_fields.filled("namespace").unwrap_or(&self.id.namespace);
        ReleaseId { name: self.id.name.clone(), namespace: namespace.to_owned() }
    }

    pub fn revision(&self) -> u32 {
        self.spec.version
    }

    /// Whether the release is deleted, and a post-delete hook has yet to succeed.
    pub fn owes_post_delete(&self) -> bool {
        let has_failed = |hook: &StoredHook| {
            hook.events.iter().any(|event| event.parse() == Ok(HookEvent::PostDelete))
                && self.status.hooks.get(&hook.key()).is_some_and(|run| run.phase != HookPhase::Succeeded)
        };
        self.status.code == StatusCode::Uninstalled
            && (self.status.details.contains(Self::POST_DELETE_PENDING) || self.spec.hooks.iter().any(has_failed))
    }

    /// Whether its description is that of a run that did not go through.
    pub fn tells_of_failure(&self) -> bool {
        let details = &self.status.details;
        let is_of_a_run =
            ["Release ", "Install ", "Upgrade ", "Rollback "].iter().any(|word| details.starts_with(word));
        is_of_a_run && details.contains(" failed")
            || ["Initial install underway", "Preparing upgrade", "Interrupted", Self::DELETED_AFTER_FAILURE]
                .contains(&details.as_str())
    }

    /// What made it. A record has no field for that: once it is no longer pending, only its description tells.
    pub fn operation(&self) -> ReleaseOperation {
        match (self.status.code, self.status.details.split(' ').next().unwrap_or_default()) {
            (StatusCode::PendingInstall, _) => ReleaseOperation::Install,
            (StatusCode::PendingUpgrade, _) => ReleaseOperation::Upgrade,
            (StatusCode::PendingRollback, _) | (_, "Rollback") => ReleaseOperation::Rollback,
            (_, "Install") => ReleaseOperation::Install,
            _ if self.revision() == 1 => ReleaseOperation::Install,
            _ => ReleaseOperation::Upgrade,
        }
    }

    /// The objects of the manifest, placed in their namespaces.
    pub fn objects(&self) -> Result<Vec<Object>> {
        Ok(self.recorded()?.objects)
    }

    /// The recorded hooks, placed in their namespaces.
    pub fn hooks(&self) -> Result<Vec<Hook>> {
        let mut hooks = Vec::new();
        for stored in &self.spec.hooks {
            hooks.extend(stored.hooks()?);
        }
        let scopes = Scopes::of(hooks.iter().map(|hook| &hook.object));
        let namespace = self.target().namespace;
        hooks.iter_mut().for_each(|hook| scopes.place(&mut hook.object, &namespace));
        Ok(hooks)
    }

    /// The chart's templates and other files, each with its path. A record lacks those of subcharts.
    pub fn chart_files(&self) -> impl Iterator<Item = (&str, String)> {
        let files =
            self.spec.source.chart.iter().flat_map(|chart| chart.items("templates").iter().chain(chart.items("files")));
        let text =
            |file: &Value| Some(String::from_utf8_lossy(&BASE64_STANDARD.decode(file.text("data")).ok()?).into_owned());
        files.filter_map(move |file| Some((file.text("name"), text(file)?)))
    }

    /// The chart's defaults.
    pub fn chart_values(&self) -> Option<&Value> {
        self.spec.source.chart.as_ref()?.get("values")
    }

    pub fn chart_defaults(&self) -> Values {
        self.chart_values().and_then(Value::as_object).cloned().unwrap_or_default()
    }

    /// What this version was made from, with no need of its files.
    pub fn bundle(&self) -> Result<Bundle> {
        self.bundle_with(&self.spec.values)
    }

    /// Like [`Self::bundle`]. Only a plan can be rendered with other values: a record lacks a chart's subcharts.
    pub fn bundle_with(&self, values: &Values) -> Result<Bundle> {
        if let Some(plan) = self.spec.own_plan() {
            let bundle = PlanFile::open(plan, &plan.path)?.bundle(self.id.clone(), values)?;
            return Ok(Bundle { provenance: self.spec.provenance.clone(), ..bundle });
        }
        let recorded = self.recorded()?;
        let empty = Bundle::new(self.target(), self.spec.source.identity.clone(), Vec::new());
        let bundle = Bundle {
            values: self.spec.values.clone(),
            objects: recorded.objects,
            hooks: self.hooks()?,
            notes: self.status.notes.clone(),
            provenance: self.spec.provenance.clone(),
            warnings: recorded.warnings,
            ..empty
        };
        match &self.spec.plan {
            Some(plan) => PlanFile::open(plan, &plan.path)?.over_chart(bundle, &self.chart_defaults()),
            None => Ok(bundle),
        }
    }

    fn recorded(&self) -> Result<manifest::Manifest> {
        let mut read =
            manifest::read_rendering(&self.spec.manifest, &Location::file(format!("manifest of {}", self.id.name)))?;
        manifest::place_all(&mut read.objects, &self.target().namespace);
        Ok(read)
    }
}
