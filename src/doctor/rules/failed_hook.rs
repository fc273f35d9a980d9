//! A hook of the latest revision failed, or cannot start.

use super::Rule;
use crate::doctor::{Case, Checkup, Diagnosis, Remedy};
use crate::health::State;
use crate::plan::{Hook, HookEvent};
use crate::release::{HookPhase, StatusCode};
use crate::report::Severity;

pub const RULE: Rule = Rule { id: "failed-hook", remedies: &["run-hooks", "finish", "roll-back"], check };

fn check(checkup: &Checkup) -> Vec<Diagnosis> {
    // What stopped an uninstall is that rule's evidence.
    let cases = checkup.cases().filter(|case| case.holder().is_none() && case.code() != StatusCode::Uninstalling);
    cases.flat_map(|case| case.hooks.iter().filter_map(|hook| diagnose(checkup, case, hook))).collect()
}

pub fn has_failed(checkup: &Checkup, case: &Case, hook: &Hook) -> bool {
    let live = checkup.made_for(case, hook).filter(|live| live.kind().runs_once());
    // The cluster knows better than the record: a hook that outlasted a timeout may have succeeded since.
    match live.and_then(|live| checkup.state_of(live)) {
        Some(state) => state >= State::Failing,
        None => case.run_of(hook).is_some_and(|run| run.phase == HookPhase::Failed),
    }
}

fn diagnose(checkup: &Checkup, case: &Case, hook: &Hook) -> Option<Diagnosis> {
    if !has_failed(checkup, case, hook) {
        return None;
    }
    let live = checkup.made_for(case, hook);
    let (id, deploying) = (live.unwrap_or(&hook.object).id(), case.version.operation().events());
    let likely = match case.code() {
        StatusCode::Uninstalled => &[HookEvent::PostDelete][..],
        StatusCode::Deployed => &[HookEvent::Test, HookEvent::PreDelete],
        _ if case.has_failed_in_post_hooks() => &deploying[1..],
        _ => &deploying,
    };
    let event = likely.iter().chain(&deploying).chain(&hook.events).find(|event| hook.events.contains(event)).copied();
    let stopped_it = case.is_installed() && case.code() != StatusCode::Deployed;
    let outcome =
        if live.and_then(|live| checkup.state_of(live)) == Some(State::Failing) { "cannot start" } else { "failed" };
    let what = event.map(|event| format!("the {event} hook ")).unwrap_or_default();
    let mut account = live.map(|_| checkup.account_of(&id, &case.id().namespace)).unwrap_or_default();
    if account.is_empty() {
        let is_old = live.is_none() && !hook.object.has_generated_name() && checkup.instance_of(case, hook).is_some();
        let trace =
            if is_old { "the one in the cluster is from an earlier revision" } else { "it has no pod or log left" };
        account.push(format!("{trace}; the record says: {}", case.version.masked_details()));
    }
    let diagnosis = Diagnosis::new(
        if stopped_it { Severity::Error } else { Severity::Warning },
        format!("{what}{} {outcome}", case.shown(&id)),
    )
    .of(case)
    .about([id])
    .evidence(account);
    // Running pre-delete hooks on their own would dismantle a release that then stays.
    if event == Some(HookEvent::PreDelete) {
        return Some(
            diagnosis.advice("It stopped a delete. Deal with what it reports before you delete the release again"),
        );
    }
    let remedies = [event.map(Remedy::RunHooks), checkup.finish(case), checkup.roll_back(case).filter(|_| stopped_it)];
    let diagnosis = diagnosis.remedies(remedies.into_iter().flatten());
    Some(if event.is_none() { diagnosis.advice("Run its phase again with --resume") } else { diagnosis })
}
