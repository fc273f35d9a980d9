//! Conditions. The words of a type tell whether `True` is good or bad.

use itertools::Itertools;
use jiff::Timestamp;
use serde_json::Value;

use super::parts::{StatusPart, has_schedule, is_stale};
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

/// Work that comes before an object is ready, and so cannot go on beside it.
const SETTING_UP: &str = "bootstrapping creating init initializing installing pending provisioning starting";

/// What is known of the object, apart from the condition that is being read.
#[derive(Clone, Copy)]
struct Setting {
    /// An overall condition holds.
    is_vouched: bool,
    /// `Ready` holds, which by convention sums up the conditions that matter.
    is_ready: bool,
    has_schedule: bool,
}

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

    fn time(&self) -> Option<Timestamp> {
        self.fields.time("lastTransitionTime")
    }

    fn is_overall(&self) -> bool {
        self.kind.is(OVERALL)
    }

    /// It informs, as `UpgradeAvailable` and `LastBackupSucceeded` do, and says nothing of readiness.
    fn is_aside(&self) -> bool {
        let offers = self.kind.has("update updates upgrade new newer") && self.kind.ends_with("available");
        let is_minor = self.fields.text("severity") == "Info" || self.kind.has("warning warnings deprecated");
        !self.is_overall() && (offers || is_minor || self.kind.starts_with("last") || self.is_counter())
    }

    /// It carries a number in its message, and is neither true nor false.
    fn is_counter(&self) -> bool {
        let message = self.fields.text("message");
        self.holds.is_none() && !message.is_empty() && message.bytes().all(|byte| byte.is_ascii_digit())
    }

    /// It is about one part or feature, which has not been put to use or is turned off.
    fn is_idle_part(&self) -> bool {
        let reason = Words::of(self.fields.text("reason"));
        let is_idle = self.holds.is_none() || self.holds == Some(false) && reason.is_turned_off();
        is_idle && !self.kind.is(VITAL) && self.lack() < Meaning::Impaired
    }

    /// What runs on a schedule is never complete for good. As with a CronJob, it does its job between and during runs.
    fn awaits_a_run(&self, has_schedule: bool) -> bool {
        let reason = Words::of(self.fields.text("reason"));
        let is_in_order = reason.ends_with("scheduled running suspended") && !reason.denies_good();
        (has_schedule || reason.has("cron")) && self.kind.has_ended() && is_in_order && self.lack() < Meaning::Impaired
    }

    fn reason(&self) -> Option<Meaning> {
        Words::of(self.fields.text("reason")).meaning()
    }

    /// Something good is not so. The operator may well retry, so even an error is not final.
    fn lack(&self) -> Meaning {
        let is_error = self.reason() >= Some(Meaning::Impaired) || self.fields.text("severity") == "Error";
        if is_error { Meaning::Impaired } else { Meaning::Unfinished }
    }

    fn meaning(&self, Setting { is_vouched, is_ready, has_schedule }: Setting) -> Option<Meaning> {
        let (kind, holds) = (&self.kind, self.holds == Some(true));
        match kind.meaning() {
            _ if self.is_aside() || is_ready && self.is_idle_part() => None,
            _ if self.awaits_a_run(has_schedule) => Some(Meaning::Good),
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

/// Whether the list is a log of the states that the object has been in, oldest first. No entry of one ever turns
/// false. A state has come back, or else setting up has given way to the state that the phase now names.
fn is_log(states: &[&WordedCondition<'_>], part: &StatusPart<'_>) -> bool {
    let kinds = || states.iter().map(|one| one.fields.text("type"));
    let is_phase = |kind: &str| ["phase", "state"].iter().any(|key| part.fields.text(key).eq_ignore_ascii_case(kind));
    let has_moved_on = match states {
        [.., before, last] => before.kind.is(SETTING_UP) && is_phase(last.fields.text("type")),
        _ => false,
    };
    states.iter().all(|one| one.holds == Some(true)) && (has_moved_on || !kinds().dedup().all_unique())
}

/// Without the entries that later ones have replaced, which some operators leave in the list.
fn standing<'a>(part: &StatusPart<'a>) -> Vec<WordedCondition<'a>> {
    let mut all: Vec<_> = part.fields.items("conditions").iter().filter_map(WordedCondition::read).collect();
    all.sort_by_key(WordedCondition::time);
    let states: Vec<_> = all.iter().filter(|one| one.holds.is_some() && !one.is_aside()).collect();
    let present = states.last().filter(|_| is_log(&states, part)).map(|last| last.fields.text("type"));
    let latest_first = all.into_iter().rev().unique_by(|one| one.fields.text("type"));
    let mut all: Vec<_> =
        latest_first.filter(|one| present.is_none_or(|kind| kind == one.fields.text("type"))).collect();
    all.reverse();
    all
}

/// Whether the controller has reported on this spec, and has nothing to say against it: the list is empty at the
/// current generation, or it has counted what it manages.
pub fn has_no_complaint(object: &Object) -> bool {
    let Some(listed) = object.at("status.conditions").as_array() else { return false };
    let counts =
        |fields| WordedCondition::read(fields).is_some_and(|one| one.is_counter()) && !is_stale(object, fields);
    let observed = object.int("status.observedGeneration");
    listed.iter().any(counts)
        || listed.is_empty() && observed.is_some() && observed == object.int("metadata.generation")
}

/// A condition with no `status`, as Argo CD writes them, is listed only while it holds.
pub fn listed_errors(object: &Object) -> impl Iterator<Item = Health> {
    let is_error = |one: &&Value| one["status"].is_null() && Words::of(one.text("type")).ends_with("error");
    object.items("status.conditions").iter().filter(is_error).map(|one| {
        let cause = format!("{}: {}", one.text("type"), one.text("message"));
        sign(Meaning::Impaired, ReadinessRule::Conditions, "not ready", cause)
    })
}

pub fn signs(object: &Object, part: &StatusPart<'_>) -> Vec<Health> {
    let mut all = standing(part);
    all.sort_by_key(|one| !one.is_overall());

    let is_current = |one: &WordedCondition<'_>| !is_stale(object, one.fields);
    let has_current_overall = all.iter().any(|one| one.is_overall() && is_current(one));
    let setting = Setting {
        is_vouched: all.iter().any(|one| one.is_overall() && one.holds == Some(true)),
        is_ready: all.iter().any(|one| one.kind.is("ready") && one.holds == Some(true)),
        has_schedule: has_schedule(object),
    };
    let is_at_rest = all.iter().any(|one| one.kind.is_at_rest() && one.holds == Some(true));
    let sign_of = |one: &WordedCondition<'_>| {
        let meaning = one.meaning(setting).filter(|_| !is_at_rest || one.holds.is_some())?;
        match is_current(one) {
            true => Some(one.sign(meaning, &part.path)),
            // Many operators touch a lesser condition only when it changes.
            false => (one.is_overall() || !has_current_overall).then(stale),
        }
    };
    all.iter().filter_map(sign_of).collect()
}
