use std::collections::{BTreeSet, HashMap};

use super::{Rule, failed_hook};
use crate::doctor::{Checkup, Diagnosis, Fix, LoadedRelease};
use crate::explanation::Doc;
use crate::health::State;
use crate::manifest::waits::WaitGraph;
use crate::manifest::{Object, ObjectId};
use crate::plan::{Hook, HookEvent};
use crate::release::StatusCode;
use crate::report::{Severity, abridge};

pub const RULE: Rule = Rule {
    id: "hook-deadlock",
    summary: "Pods wait for a hook that runs only after they are ready",
    doc: DOC,
    fixes: &["finish", "run-hooks", "roll-back"],
    check,
};

const DOC: Doc = Doc {
    details: "
The finding is an error, and prints each chain of waits. If the manifests show no wait, it reports a likely
deadlock when pods sit in init containers and no post hook has started. It also finds pods that wait for a
hook Job that was deleted later.

The fix `finish` runs the hooks that have not succeeded, and completes the revision. For a deleted Job,
`run-hooks` runs that event's hooks again. `roll-back` returns to the last successful revision.",
    why: "
`helm install --wait` starts post-install hooks only after the pods are ready. If the pods wait for one of
those hooks, both sides wait until Helm's timeout.",
    example: "
`helm install --wait` hangs, with pods in `Init:0/1`. `doctor` shows a chain such as this:

```text
job/bootstrap waits for service/api, which waits for deployment/api, which waits for job/db-sync
```

Stop `helm`, then finish the revision:

```text
$ kubectl lifecycle doctor api -n shop --fix hook-deadlock
```",
};

fn check(checkup: &Checkup) -> Vec<Diagnosis> {
    checkup
        .settled()
        .filter(|loaded| loaded.code() != StatusCode::Uninstalling)
        .filter_map(|loaded| diagnose(checkup, loaded))
        .collect()
}

fn diagnose(checkup: &Checkup, loaded: &LoadedRelease) -> Option<Diagnosis> {
    let is_unready = |object: &&Object| checkup.state_of(object).is_some_and(|state| state > State::NoStatus);
    let unready: Vec<_> = loaded.lasting().filter(|object| object.kind().has_pods()).filter(is_unready).collect();
    let is_at_fault = |hook: &Hook| {
        let live = checkup.instance_of(loaded, hook).filter(|live| live.kind().runs_once()).filter(is_unready);
        let is_at_work = live.is_some_and(|live| checkup.state_of(live) < Some(State::Failing));
        is_at_work || failed_hook::has_failed(checkup, loaded, hook)
    };
    if unready.is_empty() || loaded.hooks.iter().any(is_at_fault) {
        return None;
    }
    let [_, post] = loaded.version.operation().events();
    let event_of = |hook: &Hook| [post, HookEvent::PostInstall].into_iter().find(|event| hook.events.contains(event));
    let absent = loaded.hooks.iter().filter(|hook| checkup.is_missing(&hook.object.id()));
    let absent: HashMap<_, _> = absent.filter_map(|hook| Some((hook.object.id(), event_of(hook)?))).collect();
    let graph = WaitGraph::of(loaded.objects.iter().chain(loaded.hooks.iter().map(|hook| &hook.object)));
    let chains: Vec<_> =
        unready.iter().filter_map(|object| graph.chain(&object.id(), |id| absent.contains_key(id))).collect();
    let awaited: BTreeSet<_> = chains.iter().filter_map(|chain| chain.last()).collect();
    let is_deployed = loaded.code() == StatusCode::Deployed;
    let event = awaited.first().and_then(|hook| absent.get(hook)).copied().unwrap_or(post);
    let names = |ids: &[&ObjectId]| abridge(&ids.iter().map(|id| loaded.shown(id)).collect::<Vec<_>>(), 3);
    let diagnosis = if chains.is_empty() {
        suspect(checkup, loaded, &unready, post).filter(|_| !is_deployed)?
    } else {
        let waiting: Vec<_> = chains.iter().filter_map(|chain| chain.first()).collect();
        let hooks = names(&awaited.iter().copied().collect::<Vec<_>>());
        let why = if is_deployed { "is not in the cluster" } else { "Helm runs only once all is ready" };
        let verb = if waiting.len() == 1 { "waits" } else { "wait" };
        let line = |chain: &Vec<ObjectId>| {
            let links: Vec<_> = chain.iter().map(|id| loaded.shown(id)).collect();
            links.join(", which waits for ").replacen(", which", "", 1)
        };
        Diagnosis::new(
            Severity::Error,
            format!("deadlock: {} {verb} for the {event} hook {hooks}, which {why}", names(&waiting)),
        )
        .about(waiting.into_iter().chain(awaited).cloned())
        .evidence(chains.iter().map(line))
    };
    let fixes =
        [checkup.finish(loaded).filter(|_| event == post), Some(Fix::RunHooks(event)), checkup.roll_back(loaded)];
    let diagnosis = diagnosis.of(loaded).fixes(fixes.into_iter().flatten());
    Some(match loaded.code() {
        StatusCode::Deployed => diagnosis,
        code if code.is_pending() => {
            diagnosis.advice("First stop `helm`, if it is still waiting. Next time leave out its --wait")
        }
        _ => diagnosis
            .advice("Next time leave out Helm's --wait, or use `kubectl lifecycle run` with --wait after-hooks"),
    })
}

/// The manifests show no wait, but pods sit in init containers while the post hooks have not started.
fn suspect(checkup: &Checkup, loaded: &LoadedRelease, unready: &[&Object], post: HookEvent) -> Option<Diagnosis> {
    let is_initializing = |id: &ObjectId| checkup.health.get(id).is_some_and(|health| health.initializing);
    let waiting: Vec<_> = unready.iter().map(|object| object.id()).filter(is_initializing).collect();
    let hooks: Vec<_> = loaded.hooks_of(post).filter(|hook| hook.object.kind().runs_once()).collect();
    if waiting.is_empty() || hooks.is_empty() || hooks.iter().any(|hook| loaded.run_of(hook).is_some()) {
        return None;
    }
    let message = format!("likely deadlock: pods sit in their init containers, and the {post} hooks have not started");
    Some(
        Diagnosis::new(Severity::Error, message)
            .evidence(waiting.iter().flat_map(|id| checkup.explain_status(id, &loaded.id().namespace)))
            .evidence(hooks.iter().flat_map(|hook| checkup.hook_evidence(loaded, hook)))
            .about(waiting.into_iter().chain(hooks.iter().map(|hook| hook.object.id()))),
    )
}
