//! Puts a guard to the test with no cluster.

mod objects;

use std::sync::Arc;

pub use objects::*;

pub use super::judge::{judge_member_without, judge_whole_without, judge_without};
use super::rules::{Check, Guard};
use super::verdict::Verdict;
pub use super::{Apply, Cause, Change, DeleteMode, Motive, Obstacle, Operation, RolloutChange};
use super::{GUARDS, Permissions, Projection, RunFacts, Scene};
use crate::manifest::{Kind, Object};
use crate::plan::{Bundle, Derivation, Phase, Plan, ReleaseId, Source, SourceKind};
use crate::release::{History, ReleaseVersion, StatusCode};
use crate::snapshot::fake::FakeCluster;
pub use crate::snapshot::fake::RECORDS;

/// A run of the chart `app` against some live objects.
#[derive(Clone)]
pub struct Trial {
    pub cluster: FakeCluster,
    pub bundle: Bundle,
    pub history: History,
    pub phase: &'static str,
    pub permissions: Permissions,
    pub others: super::Others,
    pub purpose: Motive,
    pub rolled_back_to: Option<u32>,
}

/// One row of a guard's table: the run, what it changes, and the start of what the guard says. "" is nothing.
pub type Row = (Trial, Option<Change>, &'static str);

pub fn chart(name: &str, objects: Vec<Object>) -> Bundle {
    Bundle::new(
        ReleaseId::new(name, "ns").unwrap(),
        Source { kind: SourceKind::Chart, name: name.into(), version: None },
        objects,
    )
}

/// A release with one revision.
pub fn release(name: &str, objects: Vec<Object>, code: StatusCode) -> History {
    let mut version = ReleaseVersion::draft(&chart(name, objects));
    (Arc::make_mut(&mut version.spec).version, version.status.code) = (1, code);
    History::fixture(&version)
}

pub fn live<'a>(objects: impl IntoIterator<Item = &'a Object>) -> Trial {
    let cluster = FakeCluster { objects: objects.into_iter().cloned().collect(), ..FakeCluster::default() };
    let bundle = chart("app", Vec::new());
    let (history, permissions) = (History::empty(bundle.release.clone()), Permissions::default());
    Trial {
        cluster,
        bundle,
        history,
        phase: Phase::UPDATE,
        permissions,
        others: Default::default(),
        purpose: Motive::Asked,
        rolled_back_to: None,
    }
}

pub fn delete(live: &Object, cause: Cause) -> Option<Change> {
    let successor = cause.has_successor().then(|| live.clone());
    let delete =
        super::Delete { object: live.clone(), cause, mode: DeleteMode::WithDependents, successor, unread: None };
    change(live, true, Operation::Delete(delete))
}

pub fn create(wanted: &Object) -> Option<Change> {
    change(wanted, false, Operation::Apply(Apply::new(wanted.clone())))
}

pub fn update(live: &Object, wanted: &Object, obstacle: Option<Obstacle>) -> Option<Change> {
    change(live, true, Operation::Apply(Apply { obstacle, after: Some(wanted.clone()), ..Apply::new(wanted.clone()) }))
}

/// With no count it restarts.
pub fn roll_out(live: &Object, replicas: Option<u32>) -> Option<Change> {
    change(live, true, Operation::Rollout(RolloutChange { before: live.clone(), replicas, is_from_file: true }))
}

#[expect(clippy::unnecessary_wraps, reason = "a row with no change is for the whole run")]
pub fn change(object: &Object, exists: bool, operation: Operation) -> Option<Change> {
    Some(Change { id: object.id(), live: exists.then(|| object.clone()), operation })
}

impl Trial {
    pub fn flag(mut self, name: &str) -> Self {
        let flag = GUARDS.iter().flat_map(|guard| guard.flags).find(|flag| flag.name == name).unwrap();
        self.permissions = self.permissions.with(flag, true);
        self
    }

    pub fn denying(mut self, kind: &'static str) -> Self {
        self.cluster.denied.push(kind);
        self
    }

    pub fn phase(self, phase: &'static str) -> Self {
        Self { phase, ..self }
    }

    pub fn rendering<'a>(self, objects: impl IntoIterator<Item = &'a Object>) -> Self {
        Self { bundle: chart("app", objects.into_iter().cloned().collect()), ..self }
    }

    pub fn recording<'a>(self, objects: impl IntoIterator<Item = &'a Object>, code: StatusCode) -> Self {
        let history = release("app", objects.into_iter().cloned().collect(), code);
        Self { history: history.clone(), ..self }.beside(history)
    }

    pub fn beside(mut self, release: History) -> Self {
        self.cluster.releases.push(release);
        self
    }

    /// Answers a question about the run once the earlier changes are made.
    pub fn ask<T>(&self, projection: &Projection, question: impl Fn(&Scene<'_>) -> T) -> T {
        let (plan, mut snapshot) = (Plan::new(self.bundle.clone(), Derivation::default()), FakeCluster::snapshot());
        let (draft, served) = (ReleaseVersion::draft(&self.bundle), FakeCluster::snapshot());
        let facts = RunFacts {
            plan: &plan,
            phase: plan.phase(self.phase).unwrap(),
            history: &self.history,
            draft: &draft,
            permissions: &self.permissions,
            spared: &Default::default(),
            others: &self.others,
            purpose: self.purpose,
            rolled_back_to: self.rolled_back_to,
            context: Some("test"),
            server: "https://test.example:443",
            catalog: served.catalog(),
            recorded: self.history.objects().unwrap().into_iter().map(|object| (object.id(), object)).collect(),
            derived: Default::default(),
        };
        self.cluster
            .ask(&mut snapshot, |snapshot| question(&Scene { facts: &facts, snapshot, projection, together: None }))
    }
}

#[track_caller]
pub fn check_table(guard: &Guard, rows: impl IntoIterator<Item = Row>) {
    check_rows(guard, rows.into_iter().map(|row| (row, Projection::default())));
}

/// Like [`check_table`], for what a run comes to once all that it renders is applied.
#[track_caller]
pub fn check_outcomes(guard: &Guard, rows: impl IntoIterator<Item = (Trial, &'static str)>) {
    let applied = |(trial, expected): (Trial, _)| {
        let mut projection = Projection::default();
        for object in trial.bundle.all_objects() {
            projection
                .new_definitions
                .extend((object.kind() == Kind::CustomResourceDefinition).then(|| object.clone()));
            projection.apply(object.clone());
        }
        ((trial, None, expected), projection)
    };
    check_rows(guard, rows.into_iter().map(applied));
}

#[track_caller]
fn check_rows(guard: &Guard, rows: impl Iterator<Item = (Row, Projection)>) {
    for (index, ((trial, change, expected), projection)) in rows.enumerate() {
        let verdicts = trial.ask(&projection, |scene| match guard.check {
            Check::Change(check) => check(change.as_ref().unwrap(), scene),
            Check::Start(check) | Check::Outcome(check) => check(scene),
            Check::Member(check) => check(scene.facts.others, scene.facts.permissions),
        });
        let said = verdicts.iter().map(said).collect::<Vec<_>>().join("\n");
        let fits =
            if expected.is_empty() { said.is_empty() } else { said.lines().any(|line| line.starts_with(expected)) };
        assert!(fits, "row {index} of {}: expected {expected:?}, got {said:?}", guard.name);
    }
}

fn said(verdict: &Verdict) -> String {
    use super::Notice;
    match verdict {
        Verdict::Keep(reason) => format!("keep: {reason}"),
        Verdict::KeepUnchecked(unknown) => format!("keep: {}", crate::snapshot::Unknown::not_checked(unknown)),
        Verdict::Refuse(failure) => format!("refuse: {}", failure.message),
        Verdict::Amend(safeguard) => format!("amend: {safeguard:?}"),
        Verdict::Allow(Notice::Consequence(text)) => format!("ask: {text}"),
        Verdict::Allow(Notice::Data(text) | Notice::Erasure(text)) => format!("destroy: {text}"),
        Verdict::Allow(Notice::Detail(text) | Notice::Remark(text) | Notice::Warning(text)) => format!("tell: {text}"),
        Verdict::Allow(Notice::Finding(finding)) => format!("tell: {}", finding.message),
        Verdict::Allow(Notice::NotChecked(unknown)) => crate::snapshot::Unknown::not_checked(unknown),
    }
}
