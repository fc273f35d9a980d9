use super::Rule;
use crate::doctor::{Checkup, Diagnosis, Fix, LoadedRelease};
use crate::explanation::Doc;
use crate::health::State;
use crate::plan::{Hook, HookEvent};
use crate::release::{HookPhase, StatusCode};
use crate::report::Severity;

pub const RULE: Rule = Rule {
    id: "failed-hook",
    summary: "A hook of the latest revision failed, or cannot start",
    doc: DOC,
    fixes: &["run-hooks", "finish", "roll-back"],
    check,
};

const DOC: Doc = Doc {
    details: "
The finding has the exit code, the events and the end of the log. It is an error if the hook stopped the
revision or is a test, and otherwise a warning.

- `run-hooks` runs that event's hooks again, and leaves the revision's status as it is.
- `finish` also completes the revision.
- `roll-back` returns to the last successful revision.

A pending revision is first marked failed, after a confirmation if Helm left it. A failed pre-delete hook gets
advice only.",
    why: "
Helm reports only that the Job failed. The reason is in the log of a pod that you would have to find yourself,
and the release may be half upgraded.",
    example: "
A migration failed because the database was down. Read the whole log, then complete the upgrade:

```text
$ kubectl lifecycle hooks logs db -n data
$ kubectl lifecycle doctor db -n data --fix failed-hook --remedy finish
```",
};

fn check(checkup: &Checkup) -> Vec<Diagnosis> {
    // What stopped an uninstall is that rule's evidence.
    let loaded_releases = checkup
        .loaded_releases()
        .filter(|loaded| loaded.holder().is_none() && loaded.code() != StatusCode::Uninstalling);
    loaded_releases.flat_map(|loaded| loaded.hooks.iter().filter_map(|hook| diagnose(checkup, loaded, hook))).collect()
}

pub fn has_failed(checkup: &Checkup, loaded: &LoadedRelease, hook: &Hook) -> bool {
    let live = checkup.made_for(loaded, hook).filter(|live| live.kind().runs_once());
    // The cluster knows better than the record: a hook that outlasted a timeout may have succeeded since.
    match live.and_then(|live| checkup.state_of(live)) {
        Some(state) => state >= State::Failing,
        None => loaded.run_of(hook).is_some_and(|run| run.phase == HookPhase::Failed),
    }
}

fn diagnose(checkup: &Checkup, loaded: &LoadedRelease, hook: &Hook) -> Option<Diagnosis> {
    if !has_failed(checkup, loaded, hook) {
        return None;
    }
    let live = checkup.made_for(loaded, hook);
    let (id, deploying) = (live.unwrap_or(&hook.object).id(), loaded.version.operation().events());
    let likely = match loaded.code() {
        StatusCode::Uninstalled => &[HookEvent::PostDelete][..],
        StatusCode::Deployed => &[HookEvent::Test, HookEvent::PreDelete],
        _ if loaded.has_failed_in_post_hooks() => &deploying[1..],
        _ => &deploying,
    };
    let event = likely.iter().chain(&deploying).chain(&hook.events).find(|event| hook.events.contains(event)).copied();
    let stopped_it = loaded.is_installed() && loaded.code() != StatusCode::Deployed;
    let outcome =
        if live.and_then(|live| checkup.state_of(live)) == Some(State::Failing) { "cannot start" } else { "failed" };
    let what = event.map(|event| format!("the {event} hook ")).unwrap_or_default();
    let mut evidence = live.map(|_| checkup.explain_status(&id, &loaded.id().namespace)).unwrap_or_default();
    if evidence.is_empty() {
        let is_old = live.is_none() && !hook.object.has_generated_name() && checkup.instance_of(loaded, hook).is_some();
        let trace =
            if is_old { "the one in the cluster is from an earlier revision" } else { "it has no pod or log left" };
        evidence.push(format!("{trace}; the record says: {}", loaded.version.masked_details()));
    }
    let diagnosis = Diagnosis::new(
        if stopped_it || event == Some(HookEvent::Test) { Severity::Error } else { Severity::Warning },
        format!("{what}{} {outcome}", loaded.shown(&id)),
    )
    .of(loaded)
    .about([id])
    .evidence(evidence);
    // Running pre-delete hooks on their own would dismantle a release that then stays.
    if event == Some(HookEvent::PreDelete) {
        return Some(
            diagnosis.advice("It stopped a delete. Deal with what it reports before you delete the release again"),
        );
    }
    let runnable = event.filter(|event| loaded.is_installed() || *event == HookEvent::PostDelete);
    let fixes = [runnable.map(Fix::RunHooks), checkup.finish(loaded), checkup.roll_back(loaded).filter(|_| stopped_it)];
    let diagnosis = diagnosis.fixes(fixes.into_iter().flatten());
    Some(if event.is_none() { diagnosis.advice("Run its phase again with --resume") } else { diagnosis })
}
