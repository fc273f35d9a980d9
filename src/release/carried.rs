//! What each run hands on to the next. It is in the journal, since Helm drops from a record all that it does not know.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::masked::Encrypted;
use super::{History, HookPhase, ReleaseVersion, digest};
use crate::manifest::{Fields, ObjectId};
use crate::plan::file::{FILE_NAMES, StoredPlan};
use crate::plan::{Derivation, HookEvent, Phase, Plan, Rotation};
use crate::report::Result;

/// The serialized form is a stored format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Carried {
    /// The plan that the user last gave a chart's release.
    pub plan: Option<StoredPlan>,
    pub retired: Vec<Retired>,
    /// When `run test` failed, if no test has passed since.
    pub failed_test: Option<Timestamp>,
    pub encrypted: Option<Arc<Encrypted>>,
}

/// A password that a rotation has replaced.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Retired {
    namespace: Option<String>,
    secret: String,
    key: String,
    sha256: String,
}

impl Carried {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Takes over what Helm would drop from the version that a run records.
    pub fn note(&mut self, version: &ReleaseVersion) {
        if version.spec.own_plan().is_none() {
            self.plan = version.spec.plan.clone().filter(|plan| !plan.stranger).or(self.plan.take());
        }
        if version.spec.source.chart.is_some() {
            self.encrypted = Encrypted::after(self.encrypted.as_deref(), version).map(Arc::new);
        }
    }

    pub fn retire(&mut self, Rotation { secret, key, .. }: &Rotation, password: &str) {
        let (namespace, sha256) = (secret.namespace.clone(), digest(password.as_bytes(), 64));
        let retired = Retired { namespace, secret: secret.name.clone(), key: key.clone(), sha256 };
        if !self.retired.contains(&retired) {
            self.retired.push(retired);
        }
    }
}

impl Retired {
    fn secret(&self) -> ObjectId {
        ObjectId::new("", "Secret", self.namespace.as_deref(), &self.secret)
    }
}

impl History {
    /// Nothing is carried over to a release that Helm has installed afresh under the same name.
    pub fn carried(&self) -> Option<&Carried> {
        let journal = self.journal.as_ref().filter(|journal| !journal.carried.is_empty())?;
        let is_afresh = |latest: ReleaseVersion| {
            latest.status.run.is_none()
                && latest.status.first_deployed > Some(journal.finished.unwrap_or(journal.started))
        };
        (!self.latest()?.open().is_ok_and(is_afresh)).then_some(&journal.carried)
    }

    pub fn failed_test(&self) -> Option<Timestamp> {
        let failed = self.carried()?.failed_test?;
        // `helm test` leaves its results in the record alone.
        let has_passed = |latest: ReleaseVersion| {
            let tests =
                latest.spec.hooks.iter().filter(|hook| hook.events.iter().any(|it| it.parse() == Ok(HookEvent::Test)));
            let runs: Vec<_> = tests.map(|hook| latest.status.hooks.get(&hook.key())).collect();
            let is_pass = |run: &super::HookRun| run.phase == HookPhase::Succeeded && run.started > Some(failed);
            !runs.is_empty() && runs.iter().all(|run| run.is_some_and(is_pass))
        };
        (!self.version(None).is_ok_and(has_passed)).then_some(failed)
    }

    pub fn current_with_plan(&self) -> Result<Option<ReleaseVersion>> {
        Ok(self.current()?.map(|version| self.with_plan(version)))
    }

    /// A chart's version gets the plan that the user last gave, or else the chart's own.
    pub fn with_plan(&self, mut version: ReleaseVersion) -> ReleaseVersion {
        if version.spec.source.chart.is_some() && version.spec.plan.as_ref().is_none_or(|plan| plan.stranger) {
            let carried = self.carried().and_then(|carried| carried.plan.clone());
            if let Some(plan) = carried.or_else(|| version.plan_inside_chart()) {
                Arc::make_mut(&mut version.spec).plan = Some(plan);
            }
        }
        version
    }

    /// Those that can be run from the record.
    pub fn recorded_phases(&self) -> Result<Vec<Phase>> {
        let Some(version) = self.current_with_plan()? else { return Ok(Vec::new()) };
        Ok(Plan::new(version.bundle()?, Derivation::default()).phases.into_values().collect())
    }

    /// `version` with the present password in place of each that a rotation has replaced, and a remark on each.
    pub fn without_retired(&self, mut version: ReleaseVersion) -> Result<(ReleaseVersion, Vec<String>)> {
        let mut remarks = Vec::new();
        for retired in self.carried().into_iter().flat_map(|carried| &carried.retired) {
            let (secret, key) = (retired.secret(), &retired.key);
            let is_retired = |old: &String| digest(old.as_bytes(), 64) == retired.sha256;
            let Some(old) = version.secret_text(&secret, key)?.filter(is_retired) else { continue };
            let Some(present) = self.version(None)?.secret_text(&secret, key)?.filter(|it| *it != old) else {
                continue;
            };
            if let Some(password) = version.password(&secret, key)? {
                version = version.with_password(&password, &present);
                remarks.push(format!("`{key}` of {} keeps its rotated value, and not the earlier one", secret.short()));
            }
        }
        Ok((version, remarks))
    }
}

impl ReleaseVersion {
    pub fn plan_inside_chart(&self) -> Option<StoredPlan> {
        let names = self.spec.source.chart.as_ref()?.items("files").iter().map(|file| file.text("name"));
        names.into_iter().find(|name| FILE_NAMES.contains(name))?;
        let files = self.chart_files().filter(|(path, _)| !path.starts_with("templates/"));
        StoredPlan::inside_chart(files.map(|(path, text)| (path.to_owned(), text)).collect())
    }
}
