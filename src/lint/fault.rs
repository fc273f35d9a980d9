//! What a rule reports, and how repeated reports become one [`Finding`].

use std::mem::discriminant;

use foldhash::HashSet;
use indexmap::{IndexMap, IndexSet};

use super::release::Inventory;
use crate::manifest::{Object, ObjectId, keys};
use crate::report::{Finding, Location, Severity, abridge};

/// A finding lists this many of its faults in full. `objects` always names them all.
const MAX_EVIDENCE: usize = 12;

/// Faults of one rule with the same severity and fix are reported together.
#[derive(Clone, Debug)]
pub struct Fault {
    pub severity: Severity,
    /// `None` if the fault is a step's or a file's.
    pub subject: Option<Object>,
    pub others: Vec<ObjectId>,
    pub message: String,
    pub fix: String,
    pub location: Option<Location>,
}

impl Fault {
    /// A warning whose message is the object's name and then `predicate`.
    pub fn of(object: &Object, predicate: impl AsRef<str>, fix: impl Into<String>) -> Self {
        let message = format!("{} {}", object.id(), predicate.as_ref());
        Self { subject: Some(object.clone()), ..Self::at(object.origin.clone(), message, fix) }
    }

    /// A warning about a place in a plan.
    pub fn at(location: Option<Location>, message: String, fix: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, subject: None, others: Vec::new(), message, fix: fix.into(), location }
    }

    #[must_use]
    pub fn severity(self, severity: Severity) -> Self {
        Self { severity, ..self }
    }

    #[must_use]
    pub fn involving(self, others: impl IntoIterator<Item = ObjectId>) -> Self {
        Self { others: others.into_iter().collect(), ..self }
    }

    /// The annotation counts on the subject. A step has none, so there it counts on what the step names.
    fn is_ignored(&self, rule: &str, release: &Inventory<'_>) -> bool {
        let is_ignored_on = |id| release.index.get(id).is_some_and(|object| ignores(object, rule));
        match &self.subject {
            Some(subject) => ignores(subject, rule),
            None => !self.others.is_empty() && self.others.iter().all(is_ignored_on),
        }
    }
}

/// Whether the object's annotation turns the rule off.
pub fn ignores(object: &Object, rule: &str) -> bool {
    object.listed(keys::LINT_IGNORE).any(|listed| listed == rule || listed == "all")
}

pub fn findings(rule: &'static str, faults: Vec<Fault>, release: &Inventory<'_>) -> Vec<Finding> {
    let (mut groups, mut seen) = (IndexMap::<_, Vec<&Fault>>::new(), HashSet::default());
    for fault in faults.iter().filter(|fault| !fault.is_ignored(rule, release) && seen.insert(&fault.message)) {
        groups.entry((discriminant(&fault.severity), &fault.fix)).or_default().push(fault);
    }
    groups.values().filter_map(|group| merge(rule, group)).collect()
}

fn merge(rule: &'static str, group: &[&Fault]) -> Option<Finding> {
    let (first, rest) = group.split_first()?;
    let subjects: IndexSet<_> = group.iter().flat_map(|fault| &fault.subject).map(|o| o.id().to_string()).collect();
    let others = group.iter().flat_map(|fault| &fault.others).map(ToString::to_string);
    let alike: Vec<_> = subjects.iter().skip(usize::from(first.subject.is_some())).collect();
    let message = match (alike.as_slice(), rest.len()) {
        (_, 0) => first.message.clone(),
        ([], more) => format!("{} (and {more} more like it)", first.message),
        (alike, _) => format!("{} (likewise {})", first.message, abridge(alike, 3)),
    };
    let mut evidence: Vec<_> = rest.iter().take(MAX_EVIDENCE).map(|fault| fault.message.clone()).collect();
    evidence.extend((rest.len() > MAX_EVIDENCE).then(|| format!("and {} more", rest.len() - MAX_EVIDENCE)));
    Some(Finding {
        rule,
        severity: first.severity,
        objects: subjects.iter().cloned().chain(others).collect::<IndexSet<_>>().into_iter().collect(),
        message,
        fix: first.fix.clone(),
        location: first.location.clone(),
        evidence,
    })
}
