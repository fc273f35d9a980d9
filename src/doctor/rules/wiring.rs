//! Runs the checks that `lint` shares on the live objects of each release.

use itertools::Itertools;

use super::Rule;
use crate::doctor::{Checkup, Diagnosis, LoadedRelease};
use crate::explanation::Doc;
use crate::lint::wiring::{Flaw, ObjectPresence, Pods, WiringCheck, WiringRule, WiringWorld, labels_of};
use crate::lint::wiring::{autoscaler, backends, certificate, eviction, ports, selection};
use crate::manifest::{Object, ObjectId};
use crate::release::StatusCode;

pub const NO_ENDPOINTS: Rule = rule(selection::RULE, |checkup| among_pods(checkup, selection::check));
pub const WRONG_PORT: Rule = rule(ports::RULE, |checkup| among_pods(checkup, ports::check));
pub const MISSING_BACKEND: Rule = rule(backends::RULE, |checkup| alone(checkup, backends::check));
pub const CERTIFICATE_EXPIRY: Rule = rule(certificate::RULE, |checkup| of_secrets(checkup, certificate::check));
pub const BLOCKED_EVICTION: Rule = rule(eviction::RULE, |checkup| alone(checkup, eviction::check));
pub const AUTOSCALER: Rule = rule(autoscaler::RULE, |checkup| alone(checkup, autoscaler::check));

const fn rule(shared: WiringRule, check: fn(&Checkup) -> Vec<Diagnosis>) -> Rule {
    let doc = Doc { details: shared.doctor_details, why: shared.why, example: shared.doctor_example };
    Rule { id: shared.id, summary: shared.summary, doc, fixes: &[], check }
}

fn of_secrets(checkup: &Checkup, check: WiringCheck) -> Vec<Diagnosis> {
    diagnose(checkup, &Pods::default(), check, |loaded| checkup.secrets_of(loaded))
}

fn among_pods(checkup: &Checkup, check: WiringCheck) -> Vec<Diagnosis> {
    diagnose(checkup, &checkup.pod_sources(), check, |loaded| checkup.live_of(loaded).cloned().collect())
}

fn alone(checkup: &Checkup, check: WiringCheck) -> Vec<Diagnosis> {
    diagnose(checkup, &Pods::default(), check, |loaded| checkup.live_of(loaded).cloned().collect())
}

fn diagnose(
    checkup: &Checkup,
    pods: &Pods<'_>,
    check: WiringCheck,
    subjects: impl Fn(&LoadedRelease) -> Vec<Object>,
) -> Vec<Diagnosis> {
    let (find, now) = (|id: &ObjectId| -> ObjectPresence { checkup.presence(id) }, jiff::Timestamp::now());
    let mut found = Vec::new();
    // What is being taken apart is not expected to fit together.
    let is_meant_to_serve = |loaded: &&LoadedRelease| {
        loaded.code() != StatusCode::Uninstalling && !checkup.is_terminating(&loaded.id().namespace)
    };
    for loaded in checkup.settled().filter(is_meant_to_serve) {
        let release = checkup.live_of(loaded).collect_vec();
        let world = WiringWorld { release: &release, pods, find: &find, is_live: true, now };
        for subject in subjects(loaded).iter().filter(|subject| !subject.is_terminating()) {
            let flaws = check(subject, &world).into_iter().filter(|flaw| !is_a_symptom(checkup, loaded, subject, flaw));
            found.extend(flaws.map(|flaw| {
                Diagnosis::new(flaw.severity, format!("{} {}", loaded.shown(&subject.id()), flaw.predicate))
                    .of(loaded)
                    .about([subject.id()].into_iter().chain(flaw.lacks))
                    .evidence(flaw.evidence)
                    .evidence(loaded.last_change_of(&subject.id()))
                    .advice(flaw.advice)
            }));
        }
    }
    found
}

/// What follows from a missing object of the same release is told as an effect of that.
fn is_a_symptom(checkup: &Checkup, loaded: &LoadedRelease, subject: &Object, flaw: &Flaw) -> bool {
    let is_selected = |missing: &Object| {
        let selector = subject.pod_selector().filter(|_| subject.kind() == crate::manifest::Kind::Service);
        missing.pod_template().is_some() && selector.is_some_and(|selector| selector.matches_labels(labels_of(missing)))
    };
    let explains = |missing: &&Object| flaw.lacks == Some(missing.id()) || is_selected(missing);
    loaded.code() == StatusCode::Deployed && checkup.missing(loaded).iter().any(explains)
}
