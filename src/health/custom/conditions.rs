//! Conditions. The words of a type tell whether `True` is good or bad.

use serde_json::Value;

use super::parts::{StatusPart, is_stale};
use super::sign::{sign, stale};
use super::words::{Meaning, Words};
use crate::health::{Health, ReadinessRule};
use crate::manifest::{Fields, Object};

/// These speak for the whole object.
const OVERALL: &str = "ready available programmed";
/// When one of these is false, the object does not do its job, whatever the overall condition says.
const VITAL: &str = "accepted admitted available healthy programmed ready reconciled refs synced valid";
/// The operator has done its work.
const FINAL: &str =
    "applied complete completed date deployed established installed promoted succeeded success successful";
/// Only their absence tells.
const INTERMEDIATE: &str = "adopted advertised bound configured connected created discoverable generated initialized \
    provisioned reachable registered resolved running scheduled validated verified";

struct WordedCondition<'a> {
    fields: &'a Value,
    kind: Words,
    /// `None` for `Unknown`, and for any other word.
    holds: Option<bool>,
}

impl<'a> WordedCondition<'a> {
    fn read(fields: &'a Value) -> Option<Self> {
        let status = &fields["status"];
        let holds = status.as_bool().or_else(|| status.as_str()?.to_lowercase().parse().ok());
        (!status.is_null()).then(|| Self { fields, kind: Words::of(fields.text("type")), holds })
    }

    fn is_overall(&self) -> bool {
        self.kind.is(OVERALL)
    }

    /// It informs, as `UpgradeAvailable` and `LastBackupSucceeded` do, and says nothing of readiness.
    fn is_aside(&self) -> bool {
        let offers = self.kind.has("update updates upgrade new newer") && self.kind.ends_with("available");
        let is_minor = self.fields.text("severity") == "Info" || self.kind.has("warning warnings deprecated");
        !self.is_overall() && (offers || is_minor || self.kind.starts_with("last"))
    }

    fn reason(&self) -> Option<Meaning> {
        Words::of(self.fields.text("reason")).meaning()
    }

    /// Something good is not so. The operator may well retry, so even an error is not final.
    fn lack(&self) -> Meaning {
        let is_error = self.reason() >= Some(Meaning::Impaired) || self.fields.text("severity") == "Error";
        if is_error { Meaning::Impaired } else { Meaning::Unfinished }
    }

    /// `is_vouched` if an overall condition beside it holds.
    fn meaning(&self, is_vouched: bool) -> Option<Meaning> {
        let (kind, holds) = (&self.kind, self.holds == Some(true));
        match kind.meaning() {
            _ if self.is_aside() => None,
            // The other words only name what is ready, as in `FailureDomainsReady`.
            _ if kind.ends_with("ready healthy") && !kind.denies_good() && !kind.is_partial() => {
                Some(if holds { Meaning::Good } else { self.lack() })
            }
            Some(Meaning::Failed) if kind.is("stalled failed failure invalid invalidspec") || kind.has("terminal") => {
                holds.then_some(Meaning::Failed)
            }
            Some(Meaning::Failed | Meaning::Impaired) => holds.then_some(Meaning::Impaired),
            _ if kind.denies_good() => holds.then(|| self.lack()),
            _ if kind.is_partial() => (holds && !is_vouched).then(|| self.lack()),
            // As on a Deployment, `Progressing` may stay true when all is done, and turn false on giving up.
            _ if kind.ends_in_work() => match (holds, self.reason()) {
                (true, Some(Meaning::Good)) if kind.is("progressing") => None,
                (true, _) => Some(Meaning::Unfinished),
                (false, reason) => (reason >= Some(Meaning::Impaired)).then_some(Meaning::Impaired),
            },
            _ if kind.ends_with(VITAL) => Some(if holds { Meaning::Good } else { self.lack() }),
            _ if holds => kind.ends_with(FINAL).then_some(Meaning::Good),
            _ if self.reason() == Some(Meaning::Failed) => Some(Meaning::Impaired),
            _ => (!is_vouched && (kind.ends_with(FINAL) || kind.ends_with(INTERMEDIATE))).then(|| self.lack()),
        }
    }

    fn sign(&self, meaning: Meaning, path: &str) -> Health {
        let (kind, status) = (self.fields.text("type"), &self.fields["status"]);
        let said = self.fields.filled("message").or(self.fields.filled("reason"));
        let stated = format!("{path}{kind}={}", status.unquoted());
        let cause = match said {
            Some(said) if self.is_overall() && path.is_empty() => said.to_owned(),
            Some(said) => format!("{stated}: {said}"),
            None => stated,
        };
        let summary = match meaning {
            Meaning::Good => "ready".to_owned(),
            _ if self.kind.is("stalled reconciling degraded failed invalid") => kind.to_lowercase(),
            _ => "not ready".to_owned(),
        };
        sign(meaning, ReadinessRule::Conditions, summary, cause)
    }
}

pub fn signs(object: &Object, part: &StatusPart<'_>) -> Vec<Health> {
    let mut all: Vec<_> = part.fields.items("conditions").iter().filter_map(WordedCondition::read).collect();
    // Some operators append, and leave the earlier entries of a type as a log.
    all.sort_by_key(|one| one.fields.time("lastTransitionTime"));
    let latest: std::collections::HashMap<_, _> = all.iter().map(|one| (one.fields.text("type"), one.fields)).collect();
    all.retain(|one| latest.get(one.fields.text("type")).is_some_and(|last| std::ptr::eq(*last, one.fields)));
    all.sort_by_key(|one| !one.is_overall());

    let is_current = |one: &WordedCondition<'_>| !is_stale(object, one.fields);
    let has_current_overall = all.iter().any(|one| one.is_overall() && is_current(one));
    let is_vouched = all.iter().any(|one| one.is_overall() && one.holds == Some(true));
    let is_at_rest = all.iter().any(|one| one.kind.is_at_rest() && one.holds == Some(true));
    let sign_of = |one: &WordedCondition<'_>| {
        let meaning = one.meaning(is_vouched).filter(|_| !is_at_rest || one.holds.is_some())?;
        match is_current(one) {
            true => Some(one.sign(meaning, &part.path)),
            // Many operators touch a lesser condition only when it changes.
            false => (one.is_overall() || !has_current_overall).then(stale),
        }
    };
    all.iter().filter_map(sign_of).collect()
}
