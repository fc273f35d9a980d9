//! Runs the checks that `doctor` shares. Here they are at most warnings, since another release may supply the rest.

use foldhash::HashSet;

use super::{Fault, LintRule, LintScene};
use crate::explanation::Doc;
use crate::lint::wiring::{Flaw, ObjectPresence, WiringCheck, WiringRule, WiringWorld};
use crate::lint::wiring::{autoscaler, backends, certificate, eviction, ports, selection};
use crate::manifest::{Object, ObjectId};
use crate::report::Severity;

pub const NO_ENDPOINTS: LintRule = rule(selection::RULE, |scene| faults(scene, selection::check));
pub const WRONG_PORT: LintRule = rule(ports::RULE, |scene| faults(scene, ports::check));
pub const MISSING_BACKEND: LintRule = rule(backends::RULE, |scene| faults(scene, backends::check));
pub const CERTIFICATE_EXPIRY: LintRule = rule(certificate::RULE, |scene| faults(scene, certificate::check));
pub const BLOCKED_EVICTION: LintRule = rule(eviction::RULE, |scene| faults(scene, eviction::check));
pub const AUTOSCALER: LintRule = rule(autoscaler::RULE, |scene| faults(scene, autoscaler::check));

const fn rule(shared: WiringRule, check: fn(&LintScene<'_>) -> Vec<Fault>) -> LintRule {
    let doc = Doc { details: shared.lint_details, why: shared.why, example: shared.lint_example };
    LintRule { id: shared.id, summary: shared.summary, doc, check }
}

/// Before a run they are left out: they stop no step, and the cluster may have what the manifests lack.
fn faults(scene: &LintScene<'_>, check: WiringCheck) -> Vec<Fault> {
    if scene.live.is_some() {
        return Vec::new();
    }
    let release = &scene.release;
    let filled: HashSet<_> = scene.plan.bundle.credentials().collect();
    let find = |id: &ObjectId| match release.index.get(id) {
        Some(object) => ObjectPresence::Found(object.clone()),
        // A script, an operator or a step makes it.
        None if filled.contains(id) || !release.graph.waits_of(id).is_empty() => ObjectPresence::Unknown,
        None => ObjectPresence::Absent,
    };
    let (pods, now) = (&release.pods, jiff::Timestamp::now());
    let world = WiringWorld { release: &release.objects, pods, find: &find, is_live: false, now };
    let of = |object: &&Object| check(object, &world).into_iter().map(|flaw| fault(object, flaw)).collect::<Vec<_>>();
    release.objects.iter().flat_map(of).collect()
}

fn fault(object: &Object, flaw: Flaw) -> Fault {
    let predicate = flaw.evidence.iter().fold(flaw.predicate, |predicate, line| format!("{predicate}; {line}"));
    let severity = if flaw.is_often_supplied { Severity::Info } else { Severity::Warning };
    Fault::of(object, predicate, flaw.advice).severity(severity).involving(flaw.lacks)
}
