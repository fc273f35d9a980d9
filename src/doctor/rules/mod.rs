//! The rules, one to a file with its explanation. Their ids are stable: `--fix` and scripts name them.

mod blocked_traffic;
mod causes;
mod damaged_record;
mod dead_api;
mod drift;
mod failed_hook;
mod failed_revision;
mod failing_cronjob;
mod hook_deadlock;
mod leftover_hooks;
mod log_error;
mod missing_object;
mod missing_reference;
mod released_volume;
mod removed_api;
mod restarting;
mod stale_config;
mod stuck_pending;
mod stuck_pod;
mod stuck_terminating;
mod stuck_uninstalling;
#[cfg(test)]
mod tests;
mod unfinished_rotation;
mod unfinished_swap;
mod unready;
mod upstream;
mod volume_at_risk;
mod volume_mismatch;
mod wiring;

use std::collections::HashSet;

use jiff::Timestamp;

use super::checkup::Workload;
use super::{Checkup, Diagnosis, Fix, LoadedRelease};
use crate::explanation::Doc;
use crate::health::State;
use crate::manifest::{Object, ObjectId};
use crate::plan::Hook;
use crate::report::{Severity, age, short_duration};

pub struct Rule {
    pub id: &'static str,
    /// The problem that it finds, in one line.
    pub summary: &'static str,
    pub doc: Doc,
    /// The names of the fixes that it may offer.
    pub fixes: &'static [&'static str],
    check: fn(&Checkup) -> Vec<Diagnosis>,
}

/// Causes before their symptoms, which is the order to fix them in.
pub const RULES: &[Rule] = &[
    volume_at_risk::RULE,
    unfinished_swap::RULE,
    damaged_record::RULE,
    hook_deadlock::RULE,
    stuck_pending::RULE,
    stuck_uninstalling::RULE,
    removed_api::RULE,
    dead_api::RULE,
    stuck_terminating::RULE,
    failed_hook::RULE,
    released_volume::RULE,
    missing_object::RULE,
    missing_reference::RULE,
    unfinished_rotation::RULE,
    drift::RULE,
    stale_config::RULE,
    stuck_pod::RULE,
    blocked_traffic::RULE,
    unready::RULE,
    restarting::RULE,
    failing_cronjob::RULE,
    log_error::RULE,
    wiring::NO_ENDPOINTS,
    wiring::WRONG_PORT,
    wiring::MISSING_BACKEND,
    wiring::CERTIFICATE_EXPIRY,
    wiring::BLOCKED_EVICTION,
    wiring::AUTOSCALER,
    volume_mismatch::RULE,
    failed_revision::RULE,
    leftover_hooks::RULE,
];

/// What is wrong within the checkup's reach, the most severe first.
pub fn diagnose(checkup: &Checkup) -> Vec<Diagnosis> {
    let named =
        |rule: &'static Rule| (rule.check)(checkup).into_iter().map(|found| Diagnosis { rule: rule.id, ..found });
    let mut found: Vec<_> = RULES.iter().flat_map(named).collect();
    if checkup.reach.is_by_name() {
        let is_named = |one: &Diagnosis| one.release.as_ref().is_some_and(|release| checkup.reach.names(release));
        found.retain(|one| is_named(one) || checkup.bears_on_all(one));
    }
    drop_symptoms_of_swaps(&mut found);
    drop_symptoms(&mut found);
    causes::gather_effects(checkup, &mut found);
    for one in &mut found {
        one.message = checkup.secrets.hide_in_message(&one.message);
        for text in one.evidence.iter_mut().chain(&mut one.effects) {
            *text = checkup.secrets.hide(text);
        }
    }
    found.sort_by_key(|one| one.severity);
    found
}

/// What a more exact rule has explained is not reported again.
fn drop_symptoms(found: &mut Vec<Diagnosis>) {
    let by = |rules: &[&Rule]| {
        found.iter().filter(|one| rules.iter().any(|rule| rule.id == one.rule)).cloned().collect::<Vec<_>>()
    };
    let objects: HashSet<_> = by(&[&hook_deadlock::RULE, &stuck_pod::RULE, &dead_api::RULE])
        .into_iter()
        .flat_map(|one| one.objects)
        .collect();
    let releases: HashSet<_> =
        by(&[&hook_deadlock::RULE, &failed_hook::RULE]).into_iter().map(|one| one.release).collect();
    let cut_off: HashSet<_> = by(&[&blocked_traffic::RULE]).into_iter().flat_map(|one| one.evidence).collect();
    found.retain(|one| {
        !(one.rule == log_error::RULE.id && one.evidence.iter().any(|line| cut_off.contains(line))
            || one.rule == unready::RULE.id && one.objects.iter().all(|id| objects.contains(id))
            || one.rule == failed_revision::RULE.id && releases.contains(&one.release))
    });
}

/// A release that waits for its volumes looks broken in many ways, and the fixes for those would get in the way.
fn drop_symptoms_of_swaps(found: &mut Vec<Diagnosis>) {
    for swap in found.iter().filter(|one| one.rule == unfinished_swap::RULE.id).cloned().collect::<Vec<_>>() {
        let has_begun = matches!(swap.fixes.as_slice(), [Fix::FinishSwap { has_begun: true }]);
        let of_a_stop =
            [&drift::RULE, &wiring::NO_ENDPOINTS].into_iter().filter(|_| has_begun || !swap.objects.is_empty());
        let of_a_swap = [&released_volume::RULE, &stuck_pending::RULE, &failed_revision::RULE, &missing_object::RULE];
        let symptoms: Vec<_> =
            of_a_stop.chain(of_a_swap.into_iter().filter(|_| has_begun)).map(|rule| rule.id).collect();
        found.retain(|one| one.release != swap.release || !symptoms.contains(&one.rule));
    }
}

/// "for 3m", to end a sentence with.
fn since(moment: Option<Timestamp>) -> String {
    moment.map(|moment| format!(" for {}", short_duration(age(moment)))).unwrap_or_default()
}

impl Checkup {
    /// A namespace that is going takes the named releases with it, whoever's object holds it up.
    pub(super) fn bears_on_all(&self, one: &Diagnosis) -> bool {
        self.reach.is_by_name()
            && one.rule == stuck_terminating::RULE.id
            && self.reach.namespace().is_some_and(|namespace| self.is_terminating(namespace))
    }

    /// The installed releases that no run of ours is changing.
    fn settled(&self) -> impl Iterator<Item = &LoadedRelease> {
        self.loaded_releases().filter(|loaded| loaded.is_installed() && loaded.holder().is_none())
    }

    /// A finding that is first of all about the workload, and belongs to its release if it has one.
    fn finding(&self, workload: &Workload, severity: Severity, message: String) -> Diagnosis {
        let diagnosis = Diagnosis::new(severity, message).of(self.loaded_of(workload)).about([workload.live.id()]);
        Diagnosis { release: workload.release.clone(), ..diagnosis }
    }

    /// An object's name in a finding about the workload.
    fn shown(&self, workload: &Workload, id: &ObjectId) -> String {
        let home = workload.release.as_ref().map(|release| release.namespace.as_str());
        id.seen_from(home.or(workload.live.namespace()).unwrap_or_default())
    }

    fn roll_back(&self, loaded: &LoadedRelease) -> Option<Fix> {
        let is_serving = crate::release::is_serving(&loaded.history, |id| self.snapshot.seen(id).cloned());
        loaded.roll_back(self.reach.is_by_name()).filter(|_| !is_serving)
    }

    fn finish(&self, loaded: &LoadedRelease) -> Option<Fix> {
        super::finish::Rest::of(self, loaded).map(Fix::Finish)
    }

    fn state_of(&self, object: &Object) -> Option<State> {
        self.health.get(&object.id()).map(|health| health.state)
    }

    fn missing<'a>(&self, loaded: &'a LoadedRelease) -> Vec<&'a Object> {
        // A Job may be deleted once it has run, and a kind that is not served is another rule's.
        let is_expected = |object: &&Object| {
            !object.kind().runs_once()
                && removed_api::move_of(self, loaded, object).is_none()
                && self.is_missing(&object.id())
        };
        loaded.objects.iter().filter(is_expected).collect()
    }

    /// What the record says of a hook, beside how it stands now.
    fn hook_evidence(&self, loaded: &LoadedRelease, hook: &Hook) -> Vec<String> {
        let live = self.instance_of(loaded, hook);
        let (id, events) =
            (live.unwrap_or(&hook.object).id(), hook.events.iter().map(ToString::to_string).collect::<Vec<_>>());
        let recorded = loaded.run_of(hook).map_or_else(|| "not started".to_owned(), |run| run.phase.to_string());
        let is_current = live.map(|live| loaded.has_made(hook, live));
        let now = match (is_current, self.health.get(&id)) {
            (None, _) => "absent".to_owned(),
            (Some(false), _) => "left from an earlier revision".to_owned(),
            (Some(true), None) => "present".to_owned(),
            (Some(true), Some(health)) => {
                let summary = if health.state == State::Progressing { "still running" } else { &health.summary };
                health.cause.iter().fold(summary.to_owned(), |summary, cause| format!("{summary}: {cause}"))
            }
        };
        let headline = format!("hook {} ({}): recorded as {recorded}, now {now}", loaded.shown(&id), events.join(", "));
        let traces = self.traces_of(&id).filter(|_| is_current == Some(true));
        [headline].into_iter().chain(traces.map(|line| format!("  {line}"))).collect()
    }

    /// One line on how the release's own objects stand.
    fn overview(&self, loaded: &LoadedRelease) -> String {
        let is_unready = |object: &&Object| self.state_of(object).is_some_and(|state| state > State::NoStatus);
        let names = |objects: Vec<&Object>, what: &str| {
            let names: Vec<_> = objects.iter().map(|object| loaded.shown(&object.id())).collect();
            (!names.is_empty()).then(|| format!("{what}: {}", crate::report::abridge(&names, 5)))
        };
        let parts =
            [names(self.missing(loaded), "missing"), names(loaded.lasting().filter(is_unready).collect(), "not ready")];
        let parts: Vec<_> = parts.into_iter().flatten().collect();
        if parts.is_empty() { "its objects are all there and ready".to_owned() } else { parts.join("; ") }
    }
}
