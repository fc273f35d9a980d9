//! What is left to do of a revision that stopped half way.

use std::collections::HashSet;

use super::{Checkup, LoadedRelease};
use crate::health::State;
use crate::manifest::data::DataRisk;
use crate::manifest::{Kind, Object, ObjectId};
use crate::plan::{
    Amendment, Awaited, Bundle, Deletion, Effect, FoundObject, Hook, HookEvent, ReleaseOperation, Repair, Step, Until,
};
use crate::release::{HookPhase, StatusCode};
use crate::report::count;

#[derive(Clone, Debug)]
pub struct Rest {
    operation: ReleaseOperation,
    /// The Jobs and Pods that need not run again, each for one event.
    done: HashSet<(HookEvent, ObjectId)>,
    /// Those of them that are still running, and are awaited first.
    running: Vec<Object>,
    /// The other hooks that this revision has made, and that are still there.
    in_place: HashSet<ObjectId>,
    /// The live hooks that will not run again, and that their policy deletes on success.
    completed: Vec<Object>,
    /// The Deployments whose progress deadline passed while they waited. That stands until a pod next gets ready.
    overdue: Vec<Object>,
}

impl Rest {
    /// `None` where that cannot be worked out: a plan has steps of its own, and `--resume` for them.
    pub(super) fn of(checkup: &Checkup, loaded: &LoadedRelease) -> Option<Self> {
        let is_unfinished = loaded.code().is_pending() || loaded.code() == StatusCode::Failed;
        if !is_unfinished || loaded.version.spec.own_plan().is_some() || loaded.version.spec.options.disable_hooks {
            return None;
        }
        let operation = loaded.version.operation();
        let is_overdue = |object: &&Object| {
            let progressing = checkup.snapshot.seen(&object.id()).and_then(|live| live.condition("Progressing"));
            object.kind() == Kind::Deployment && progressing.is_some_and(|condition| condition.status() == "False")
        };
        let overdue = loaded.objects.iter().filter(is_overdue).cloned().collect();
        let (done, running, in_place, completed) = Default::default();
        let mut rest = Self { operation, done, running, in_place, completed, overdue };
        let [pre, post] = operation.events();
        let is_past_pre = loaded.has_failed_in_post_hooks()
            || loaded.hooks_of(post).any(|hook| !hook.events.contains(&pre) && loaded.run_of(hook).is_some());
        for hook in loaded.hooks.iter().filter(|hook| hook.object.kind().runs_once()) {
            let id = hook.object.id();
            let Some(event) = [pre, post].into_iter().find(|event| hook.events.contains(event)) else { continue };
            let live = checkup.made_for(loaded, hook);
            let is_done = match live.and_then(|live| checkup.health.get(&live.id())).map(|health| health.state) {
                _ if event == pre && is_past_pre => true,
                Some(State::Ready) => true,
                Some(State::Failing | State::Failed) => false,
                // Readiness says nothing of when a bare Pod ends.
                Some(_) if hook.object.kind() == Kind::Pod => return None,
                Some(_) => {
                    rest.running.extend(live.cloned());
                    true
                }
                None => loaded.run_of(hook).is_some_and(|run| run.phase == HookPhase::Succeeded),
            };
            rest.done.extend(is_done.then_some((event, id)));
        }
        // Making these again would restart a workload, or take away a Secret that pods mount.
        for hook in loaded.hooks.iter().filter(|hook| !hook.object.kind().runs_once()) {
            let id = hook.object.id();
            let has_run = loaded.run_of(hook).is_some_and(|run| run.phase != HookPhase::Failed);
            if has_run && checkup.made_for(loaded, hook).is_some_and(|live| !live.is_terminating()) {
                rest.in_place.insert(id);
            }
        }
        let is_completed = |hook: &&Hook| {
            let (id, kind) = (hook.object.id(), hook.object.kind());
            let mut events = [pre, post].into_iter().filter(|event| hook.events.contains(event)).peekable();
            let is_over = events.peek().is_some()
                && (rest.in_place.contains(&id) || events.all(|event| rest.done.contains(&(event, id.clone()))));
            is_over
                && hook.policy.on_success
                && DataRisk::of(&hook.object).is_none()
                && kind != Kind::CustomResourceDefinition
        };
        let completed = loaded
            .hooks
            .iter()
            .filter(is_completed)
            .filter_map(|hook| checkup.made_for(loaded, hook))
            .cloned()
            .collect();
        Some(Self { completed, ..rest })
    }

    /// Takes what is done out of the bundle's hooks. Those that run nothing go again with the Jobs that need them.
    pub(super) fn steps(&self, bundle: &mut Bundle) -> Vec<Step> {
        bundle.hooks.retain(|hook| !self.in_place.contains(&hook.object.id()));
        for hook in &mut bundle.hooks {
            let id = hook.object.id();
            hook.events.retain(|event| !self.done.contains(&(*event, id.clone())));
        }
        let hooks = |event: HookEvent| {
            let (left, has_begun) = (bundle.hooks_of(event), self.done.iter().any(|(done, _)| *done == event));
            let is_owed = |hook: &Hook| !has_begun || hook.object.kind().has_pods() || !hook.policy.on_success;
            left.iter().any(is_owed).then(|| Step::hooks(event, count(left.len(), "hook")))
        };
        let wait = |id, objects: &[Object], until| {
            (!objects.is_empty()).then(|| Step::wait(objects, until, count(objects.len(), "object")).with_id(id))
        };
        let found = |live: &Object| FoundObject {
            live: live.clone(),
            reason: "its policy is hook-succeeded".into(),
            is_picked: false,
        };
        let deletion = Effect::Delete(Deletion::Found(self.completed.iter().map(found).collect()));
        let progressing = Until::Condition { kind: "Progressing".into(), status: "True".into() };
        let [pre, post] = self.operation.events();
        let steps = [
            wait("wait-for-hooks", &self.running, Awaited::Ready),
            hooks(pre),
            Some(Step::apply(&bundle.objects, count(bundle.objects.len(), "object"))),
            (self.operation != ReleaseOperation::Install).then(Step::prune),
            hooks(post),
            (!self.completed.is_empty()).then(|| Step::of("delete", deletion, count(self.completed.len(), "hook"))),
            wait("wait-for-progress", &self.overdue, Awaited::Condition(progressing)),
            wait("wait-ready", &bundle.objects, Awaited::Ready),
            Some(Step::repair(Repair::Record(Amendment::Complete), "")),
        ];
        steps.into_iter().flatten().collect()
    }
}
