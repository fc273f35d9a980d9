//! What a session can do to a release, in words and as a command.

use std::collections::HashSet;

use crate::doctor::checkup::live::Assessment;
use crate::doctor::{Diagnosis, Fix, Reach};
use crate::manifest::{Fields, Object};
use crate::plan::Phase;
use crate::release::History;

#[derive(Clone, Debug)]
pub enum SessionAction {
    Fix(Box<(Diagnosis, Fix)>),
    /// `None` is the last successful revision.
    RollBack(Option<u32>),
    Phase(String),
    CleanHooks,
    Unlock,
    /// With the name of the file.
    Report(String),
    DeletePod(Object),
    Scale {
        workload: Object,
        replicas: u32,
    },
}

impl SessionAction {
    /// The fixes of the findings, each once.
    pub fn fixes(findings: &[Diagnosis]) -> Vec<Self> {
        let mut seen = HashSet::new();
        let offers = findings.iter().flat_map(|one| one.fixes.iter().map(move |fix| (one, fix)));
        let offers = offers.filter(|(one, fix)| seen.insert(fix.identity(one)));
        offers.map(|(one, fix)| Self::Fix(Box::new((one.clone(), fix.clone())))).collect()
    }

    /// The phases that the latest record has, if it can be read.
    pub fn phases(history: &History) -> Vec<Self> {
        let names = history.recorded_phases().into_iter().flatten().map(|phase| phase.name);
        let mut names: Vec<_> = names.filter(|name| name != Phase::ROLLBACK).collect();
        // Those that an incident is least likely to call for come last.
        names.sort_by_key(|name| [Phase::UPDATE, Phase::INIT, Phase::DELETE].iter().position(|late| late == name));
        names.into_iter().map(Self::Phase).collect()
    }

    /// All that makes sense as things stand, the fixes first.
    pub(super) fn offered(assessment: &Assessment) -> Vec<Self> {
        let mut all = Self::fixes(&assessment.findings);
        if let Some(history) = &assessment.history {
            let latest = history.latest();
            let has_past = latest.is_some_and(|latest| latest.revision > 1) || !history.is_installed();
            let is_locked = history.lease.is_some() || latest.is_some_and(|latest| latest.code.is_pending());
            all.extend(has_past.then_some(Self::RollBack(None)));
            all.extend(is_locked.then_some(Self::Unlock));
            all.extend(Self::phases(history));
        }
        all.push(Self::CleanHooks);
        all
    }

    pub fn title(&self) -> String {
        match self {
            Self::Fix(offer) => format!("Fix {}: {}", offer.0.rule, offer.1.title()),
            Self::RollBack(None) => "Roll back to the last successful revision".into(),
            Self::RollBack(Some(revision)) => format!("Roll back to revision {revision}"),
            Self::Phase(name) if name == Phase::RESTART => "Restart".into(),
            Self::Phase(name) if name == Phase::TEST => "Run the tests".into(),
            Self::Phase(name) => format!("Run the phase {name}, as the record has it"),
            Self::CleanHooks => "Clean up the hooks that nothing needs".into(),
            Self::Unlock => "Unlock".into(),
            Self::Report(_) => "Save a report".into(),
            Self::DeletePod(pod) => format!("Delete {}", pod.id().short()),
            Self::Scale { workload, replicas } => {
                let now = workload.int("spec.replicas").unwrap_or_default();
                format!("Scale {} from {now} to {replicas}", workload.id().short())
            }
        }
    }

    /// The command that does the same, if one does. `flags` are those that point it at the same cluster.
    pub fn command(&self, subject: &Reach, flags: &str) -> Option<String> {
        let quoted = |word: &str| shlex::try_quote(word).unwrap_or_default().into_owned();
        let command = match (self, subject) {
            (Self::Fix(offer), _) => return Some(offer.1.command(&offer.0, flags)),
            (Self::DeletePod(_) | Self::Scale { .. }, _) => return None,
            (Self::RollBack(Some(revision)), Reach::Release(id)) => {
                format!("kubectl lifecycle rollback {} {revision} -n {}", id.name, id.namespace)
            }
            (Self::RollBack(_), _) => subject.command("rollback"),
            (Self::Phase(name), _) => subject.command(&format!("run {} --release", quoted(name))),
            (Self::CleanHooks, _) => subject.command("hooks clean"),
            (Self::Unlock, _) => subject.command("unlock"),
            (Self::Report(file), _) => format!("{} --report {}", subject.command("doctor"), quoted(file)),
        };
        Some(command + flags)
    }

    /// Whether `--resume` can carry on from where it stopped.
    pub(super) fn can_resume(&self) -> bool {
        matches!(self, Self::RollBack(_) | Self::Phase(_))
    }
}
