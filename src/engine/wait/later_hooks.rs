//! Pods that stay unready may be waiting for a hook that starts only after the wait.

use std::time::Duration;

use super::area::Areas;
use super::subject::Seen;
use crate::engine::context::StepContext;
use crate::health::State;
use crate::manifest::{Fields, Object};
use crate::plan::HookEvent;
use crate::report::abridge;

/// How long pods may sit in init containers before this is suggested.
const INITIALIZING: Duration = Duration::from_secs(10);
/// The same for pods that run, many of which are merely slow to start.
const RUNNING: Duration = Duration::from_secs(30);

/// The words for it, if it is time to say so. `waited` is `None` when the wait is about to fail.
pub fn suspicion(run: &StepContext<'_>, seen: &[Seen], areas: &Areas, waited: Option<Duration>) -> Option<String> {
    let event = run.later_hooks?;
    let is_due = |limit| waited.is_none_or(|waited| waited > limit);
    let is_started = |pod: &Object| pod.text("status.phase") == "Running" && pod.holding("Ready").is_none();
    let runs_unready = |one: &Seen| {
        let is_open = one.health.state > State::NoStatus && is_due(RUNNING);
        is_open && one.object.as_ref().is_some_and(|object| areas.pods_of(object).iter().any(is_started))
    };
    let labels = |is_stuck: &dyn Fn(&Seen) -> bool| {
        let labels: Vec<_> = seen.iter().filter(|one| is_stuck(one)).map(|one| &one.label).collect();
        (!labels.is_empty()).then(|| abridge(&labels, 4))
    };
    let finding = match labels(&|one| one.health.initializing && is_due(INITIALIZING)) {
        Some(stuck) => format!("likely deadlock: the pods of {stuck} sit in init containers"),
        None => format!("the pods of {} run but are not ready", labels(&runs_unready)?),
    };
    let names = names(run, event).map(|names| format!(" ({names})")).unwrap_or_default();
    Some(format!(
        "{finding}, and the {event} hooks{names} start only after this wait. \
         If they wait for those hooks, run with --wait after-hooks"
    ))
}

/// Those of the hooks that run something.
fn names(run: &StepContext<'_>, event: HookEvent) -> Option<String> {
    let hooks = &run.preview.request.plan.bundle.hooks;
    let hooks = hooks.iter().filter(|hook| hook.events.contains(&event) && hook.object.pod_template().is_some());
    let names: Vec<_> = hooks.map(|hook| run.shown(&hook.object.id())).collect();
    (!names.is_empty()).then(|| abridge(&names, 4))
}
