//! One thing that is wrong, and what can be done about it.

use serde::Serialize;

use super::{Changes, Checkup, Fix, LoadedRelease};
use crate::manifest::ObjectId;
use crate::plan::ReleaseId;
use crate::release::StatusCode;
use crate::report::{Finding, Severity, aimed};

#[derive(Clone, Debug)]
pub struct Diagnosis {
    pub rule: &'static str,
    pub severity: Severity,
    /// `None` for what belongs to no release that has a record.
    pub release: Option<ReleaseId>,
    /// The release's latest revision and its status, for which alone the fixes hold.
    pub observed: Option<(u32, StatusCode)>,
    /// `None` for the cluster as a whole.
    pub namespace: Option<String>,
    pub objects: Vec<ObjectId>,
    pub message: String,
    pub evidence: Vec<String>,
    /// What else is broken because of it, and is not reported by itself.
    pub effects: Vec<String>,
    /// The first is the one that `--fix` applies.
    pub fixes: Vec<Fix>,
    /// What only a person can do.
    pub advice: Vec<String>,
}

/// A diagnosis as it is printed.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    #[serde(flatten)]
    pub finding: Finding,
    pub release: Option<String>,
    pub namespace: Option<String>,
    #[serde(rename = "remedies")]
    pub fixes: Vec<Offer>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub effects: Vec<String>,
    /// On the errors of a release.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub what_changed: Option<Changes>,
    /// What could not be read, and might have led to other findings.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub not_checked: Vec<String>,
    #[serde(skip)]
    pub advice: Vec<String>,
    #[serde(skip)]
    pub is_problem: bool,
}

#[derive(Debug, Serialize)]
pub struct Offer {
    pub name: &'static str,
    pub title: String,
    pub command: String,
}

impl Diagnosis {
    /// The rule's name is filled in by whoever runs the rule.
    pub(super) fn new(severity: Severity, message: String) -> Self {
        let (rule, release, observed, namespace, objects, evidence, effects, fixes, advice) = Default::default();
        Self { rule, severity, release, observed, namespace, objects, message, evidence, effects, fixes, advice }
    }

    /// The occasion for a fix that the user asks for, with no finding.
    pub fn by_hand(loaded: Option<&LoadedRelease>, namespace: Option<&str>) -> Self {
        Self::new(Severity::Info, String::new()).of(loaded).within(namespace)
    }

    /// Completed hooks are what most charts leave behind, and make no release unhealthy.
    pub fn is_problem(&self) -> bool {
        self.severity != Severity::Info || !matches!(self.fixes.as_slice(), [Fix::CleanHooks(_)])
    }

    pub(super) fn of<'a>(mut self, loaded: impl Into<Option<&'a LoadedRelease>>) -> Self {
        if let Some(loaded) = loaded.into() {
            (self.release, self.namespace) = (Some(loaded.id().clone()), Some(loaded.id().namespace.clone()));
            self.observed = Some((loaded.version.revision(), loaded.code()));
        }
        self
    }

    pub(super) fn about(mut self, objects: impl IntoIterator<Item = ObjectId>) -> Self {
        self.objects.extend(objects);
        self.namespace = self.namespace.or_else(|| self.objects.iter().find_map(|id| id.namespace.clone()));
        self
    }

    pub(super) fn within(self, namespace: Option<&str>) -> Self {
        Self { namespace: self.namespace.or(namespace.map(str::to_owned)), ..self }
    }

    pub(super) fn evidence(mut self, lines: impl IntoIterator<Item = String>) -> Self {
        self.evidence.extend(lines);
        self
    }

    pub(super) fn fixes(mut self, fixes: impl IntoIterator<Item = Fix>) -> Self {
        self.fixes.extend(fixes);
        self
    }

    pub(super) fn advice(mut self, advice: impl Into<String>) -> Self {
        self.advice.push(advice.into());
        self
    }

    /// `flags` are those that point a command at the same cluster.
    pub fn entry(&self, flags: &str) -> Entry {
        let offer = |fix: &Fix| Offer { name: fix.name(), title: fix.title(), command: fix.command(self, flags) };
        let fixes: Vec<_> = self.fixes.iter().map(offer).collect();
        let advice: Vec<_> = self.advice.iter().map(|advice| aimed(advice, flags)).collect();
        let offers = fixes.iter().map(|offer| format!("{}: {}", offer.title, offer.command));
        let finding = Finding {
            rule: self.rule,
            severity: self.severity,
            objects: self.objects.iter().map(ToString::to_string).collect(),
            message: self.message.clone(),
            fix: offers.chain(advice.iter().cloned()).collect::<Vec<_>>().join("\n"),
            location: None,
            evidence: self.evidence.clone(),
        };
        let (release, namespace) = (self.release.as_ref().map(|id| id.name.clone()), self.namespace.clone());
        Entry {
            finding,
            release,
            namespace,
            fixes,
            effects: self.effects.clone(),
            what_changed: None,
            not_checked: Vec::new(),
            advice,
            is_problem: self.is_problem(),
        }
    }
}

impl Entry {
    /// The findings, each with what bears on it.
    pub fn all(checkup: &Checkup, found: &[Diagnosis], flags: &str) -> Vec<Self> {
        let (not_checked, mut changes) = (checkup.unread(), std::collections::HashMap::new());
        let entry = |one: &Diagnosis| {
            let loaded = one.release.as_ref().and_then(|release| checkup.loaded(release));
            let loaded = loaded.filter(|loaded| one.severity == Severity::Error && loaded.is_installed());
            let what_changed =
                loaded.map(|loaded| changes.entry(loaded.id()).or_insert_with(|| Changes::of(checkup, loaded)).clone());
            Self { what_changed, not_checked: not_checked.clone(), ..one.entry(flags) }
        };
        found.iter().map(entry).collect()
    }
}
