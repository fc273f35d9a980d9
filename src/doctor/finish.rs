//! What is left to do of a revision that stopped half way.

use std::collections::HashSet;

use super::{Case, Survey};
use crate::health::State;
use crate::manifest::{Kind, Object, ObjectId};
use crate::plan::{Action, Amendment, Bundle, Hook, HookEvent, Mend, Operation, Step};
use crate::release::{HookPhase, StatusCode};
use crate::report::count;

#[derive(Clone, Debug)]
pub struct Rest {
    operation: Operation,
    /// The Jobs and Pods that need not run again, each for one event.
    done: HashSet<(HookEvent, ObjectId)>,
    /// Those of them that are still at work, and are awaited first.
    running: Vec<Object>,
    /// The other hooks that this revision has made, and that are still there.
    in_place: HashSet<ObjectId>,
    /// The live hooks that will not run again, and that their policy deletes on success.
    spent: Vec<Object>,
    /// The Deployments whose progress deadline passed while they waited. That stands until a pod next gets ready.
    overdue: Vec<Object>,
}

impl Rest {
    /// `None` where that cannot be worked out: a plan has steps of its own, and `--resume` for them.
    pub(super) fn of(survey: &Survey, case: &Case) -> Option<Self> {
        let is_unfinished = case.code().is_pending() || case.code() == StatusCode::Failed;
        if !is_unfinished || case.version.spec.plan.is_some() || case.version.spec.options.disable_hooks {
            return None;
        }
        let operation = case.version.operation();
        let is_overdue = |object: &&Object| {
            let progressing = survey.live.get(&object.id()).and_then(|live| live.condition("Progressing"));
            object.kind() == Kind::Deployment && progressing.is_some_and(|condition| condition.status() == "False")
        };
        let overdue = case.objects.iter().filter(is_overdue).cloned().collect();
        let (done, running, in_place, spent) = Default::default();
        let mut rest = Self { operation, done, running, in_place, spent, overdue };
        let [pre, post] = operation.events();
        let is_past_pre = case.has_failed_in_post_hooks()
            || case.hooks_of(post).any(|hook| !hook.events.contains(&pre) && case.run_of(hook).is_some());
        for hook in case.hooks.iter().filter(|hook| hook.object.kind().runs_once()) {
            let id = hook.object.id();
            let Some(event) = [pre, post].into_iter().find(|event| hook.events.contains(event)) else { continue };
            let live = survey.made_for(case, hook);
            let is_done = match live.and_then(|live| survey.health.get(&live.id())).map(|health| health.state) {
                _ if event == pre && is_past_pre => true,
                Some(State::Ready) => true,
                Some(State::Failing | State::Failed) => false,
                // Readiness says nothing of when a bare Pod ends.
                Some(_) if hook.object.kind() == Kind::Pod => return None,
                Some(_) => {
                    rest.running.extend(live.cloned());
                    true
                }
                None => case.run_of(hook).is_some_and(|run| run.phase == HookPhase::Succeeded),
            };
            rest.done.extend(is_done.then_some((event, id)));
        }
        // Making these again would restart a workload, or take away a Secret that pods mount.
        for hook in case.hooks.iter().filter(|hook| !hook.object.kind().runs_once()) {
            let id = hook.object.id();
            let has_run = case.run_of(hook).is_some_and(|run| run.phase != HookPhase::Failed);
            if has_run && survey.made_for(case, hook).is_some_and(|live| !live.is_terminating()) {
                rest.in_place.insert(id);
            }
        }
        let is_spent = |hook: &&Hook| {
            let (id, kind) = (hook.object.id(), hook.object.kind());
            let mut events = [pre, post].into_iter().filter(|event| hook.events.contains(event)).peekable();
            let is_over = events.peek().is_some()
                && (rest.in_place.contains(&id) || events.all(|event| rest.done.contains(&(event, id.clone()))));
            is_over && hook.policy.on_success && !kind.is_data() && kind != Kind::CustomResourceDefinition
        };
        let spent =
            case.hooks.iter().filter(is_spent).filter_map(|hook| survey.made_for(case, hook)).cloned().collect();
        Some(Self { spent, ..rest })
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
            left.iter().any(is_owed).then(|| Step::new(Action::Hooks(event), count(left.len(), "hook")))
        };
        let wait = |objects: &[Object], until| {
            let action = Action::WaitReady { targets: objects.to_vec().into(), until };
            (!objects.is_empty()).then(|| Step::new(action, count(objects.len(), "object")))
        };
        let spent = self.spent.iter().map(|live| (live.clone(), "its policy is hook-succeeded".to_owned())).collect();
        let [pre, post] = self.operation.events();
        let steps = [
            wait(&self.running, None),
            hooks(pre),
            Some(Step::new(Action::Apply(bundle.objects.clone()), count(bundle.objects.len(), "object"))),
            (self.operation != Operation::Install).then(|| Step::new(Action::Prune, "")),
            hooks(post),
            (!self.spent.is_empty())
                .then(|| Step::new(Action::Mend(Mend::Discard(spent)), count(self.spent.len(), "hook"))),
            wait(&self.overdue, "condition=Progressing".parse().ok()),
            wait(&bundle.objects, None),
            Some(Step::new(Action::Mend(Mend::Record(Amendment::Complete)), "")),
        ];
        steps.into_iter().flatten().collect()
    }
}
