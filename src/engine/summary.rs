//! What a preview found, for people and scripts.

use std::collections::HashSet;

use crate::report::{Failure, Finding, count};
use serde::{Serialize, Serializer};

use crate::manifest::{Kind, Object, ObjectId};
use crate::plan::{Source, SourceKind};
use crate::release::History;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Summary {
    /// Set if the run deploys a chart.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chart: Option<Box<ChartChange>>,
    pub changes: Vec<Changed>,
    pub removals: Vec<Removal>,
    pub kept: Vec<Kept>,
    /// What else needs the user's agreement, such as running delete hooks.
    pub consequences: Vec<String>,
    /// The `confirm` sentences of the steps that run.
    pub confirmations: Vec<String>,
    /// Whether the release's history goes, which like data needs its name typed.
    #[serde(rename = "purgesHistory")]
    pub purges_history: bool,
    /// Whether one of the consequences is that stored fields are lost.
    #[serde(skip)]
    pub erases_fields: bool,
    pub remarks: Vec<String>,
    pub warnings: Vec<String>,
    /// Those of `lint`. Each is an event of its own.
    #[serde(skip)]
    pub findings: Vec<Finding>,
    /// The reads that failed, and without which the run goes ahead.
    #[serde(rename = "notChecked")]
    pub not_checked: Vec<String>,
    /// What has to be typed to agree, where that is not the release's name.
    #[serde(skip)]
    pub to_type: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ChartChange {
    pub name: String,
    /// `None` if the release is not installed.
    pub old_version: Option<String>,
    pub new_version: String,
}

impl ChartChange {
    /// From the deployed revision to `source`, if that is a chart.
    pub fn to(source: &Source, history: &History) -> Option<Self> {
        let new_version = source.version.clone().filter(|_| source.kind == SourceKind::Chart)?;
        let old_version = history.deployed().or(history.latest()).filter(|_| history.is_installed()).map(|record| {
            let old = record.open().ok().map(|version| version.spec.source.identity.clone());
            match old.and_then(|old| Some((old.version?, old.name))) {
                Some((version, name)) if name == source.name => version,
                Some((version, name)) => format!("{name}-{version}"),
                None => "unknown".to_owned(),
            }
        });
        Some(Self { name: source.name.clone(), old_version, new_version })
    }

    pub fn is_move(&self) -> bool {
        self.old_version.as_ref().is_some_and(|old| *old != self.new_version)
    }
}

/// "app 1.0.0 -> 1.1.0", or with one version if it stays.
impl std::fmt::Display for ChartChange {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.old_version.as_ref().filter(|_| self.is_move()) {
            Some(old) => write!(f, "{} {old} -> {}", self.name, self.new_version),
            None => write!(f, "{} {}", self.name, self.new_version),
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Changed {
    #[serde(rename = "object", serialize_with = "as_text")]
    pub id: ObjectId,
    #[serde(rename = "change")]
    pub kind: ChangeKind,
    /// False where the server could not judge the object yet.
    pub validated: bool,
    /// The object before and after. Kept only for a diff, and never serialized: it may be a Secret.
    #[serde(skip)]
    pub versions: Option<(Option<Object>, Object)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ChangeKind {
    Create,
    Update,
    Unchanged,
}

#[derive(Clone, Debug, Serialize)]
pub struct Removal {
    #[serde(rename = "object", serialize_with = "as_text")]
    pub id: ObjectId,
    #[serde(rename = "data")]
    pub is_data: bool,
    /// What goes with it, or why it goes.
    pub detail: Option<String>,
    /// `None` for an object that the run itself makes first.
    #[serde(skip)]
    pub uid: Option<String>,
    /// Kept only for a diff.
    #[serde(skip)]
    pub live: Option<Object>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Kept {
    #[serde(rename = "object", serialize_with = "as_text")]
    pub id: ObjectId,
    pub reason: String,
}

fn as_text<S: Serializer>(id: &ObjectId, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(id)
}

impl Summary {
    pub fn destroys(&self) -> bool {
        !self.removals.is_empty() || !self.consequences.is_empty() || !self.confirmations.is_empty()
    }

    /// Whether something goes that cannot be made again from the files.
    pub fn destroys_data(&self) -> bool {
        self.purges_history || self.erases_fields || self.removals.iter().any(|removal| removal.is_data)
    }

    /// Whether having reviewed it is agreement enough.
    pub fn is_ordinary(&self) -> bool {
        !self.destroys_data() && self.confirmations.is_empty()
    }

    /// The refusal for when it needs agreement, and there is no one to ask.
    pub fn unconfirmed(&self, phase: &str) -> Failure {
        let what = match self.removals.len() {
            0 if self.consequences.is_empty() => "has a step that must be confirmed".to_owned(),
            0 => self.consequences.join(", and "),
            removals => format!("deletes {}", count(removals, "object")),
        };
        Failure::refused(format!("{phase} {what}, and there is no terminal to confirm on; nothing was changed"))
            .hint("check the list above, then run again with --yes")
    }

    /// Whether it deletes only what the `failed` run created, and pods that the run broke.
    pub fn only_undoes(&self, failed: &Self) -> bool {
        let created = failed.changes.iter().filter(|change| change.kind == ChangeKind::Create);
        let created: HashSet<_> = created.map(|change| &change.id).collect();
        let is_undone = |it: &Removal| !it.is_data && (created.contains(&it.id) || it.id.known_kind() == Kind::Pod);
        self.consequences.is_empty() && self.confirmations.is_empty() && self.removals.iter().all(is_undone)
    }

    pub fn count(&self, kind: ChangeKind) -> usize {
        self.changes.iter().filter(|change| change.kind == kind).count()
    }
}
