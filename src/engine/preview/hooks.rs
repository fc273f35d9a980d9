//! Which hooks run, and what their delete policies may delete. `run-job` and `actions/NAME.yaml` are hooks too.

use super::delete::note_needs;
use super::hook_trial;
use super::previewer::Previewer;
use crate::cluster::ApiVerb;
use crate::engine::work::{Course, HookSet, Launch, Work};
use crate::guard::{Apply, Cause, Change, Cleared, Delete, DeleteMode, Operation, Ruling};
use crate::health;
use crate::manifest::apply::sendable;
use crate::manifest::data::DataRisk;
use crate::manifest::{Kind, Object};
use crate::plan::{DeletePolicy, Hook, HookSource, WaitMode};
use crate::release;
use crate::report::{Failure, Result, abridge, count};

pub async fn resolve(cx: &mut Previewer<'_>, set: &HookSource, skip_if_exists: bool) -> Result<Course> {
    let (event, hooks) = (set.event(), set.in_run_order(&cx.request.plan.bundle));
    match event {
        Some(event) if hooks.is_empty() => return Ok(Course::Skip(format!("no {event} hooks"))),
        Some(event) if event.is_delete() => {
            cx.report.summary.consequences.push(format!("runs {}", count(hooks.len(), &format!("{event} hook"))));
        }
        _ => {}
    }
    let objects = cx.facts.placed(hooks.iter().map(|hook| &hook.object));
    cx.read(&objects).await?;
    if cx.request.options.dry_run.is_some() {
        let names: Vec<_> = objects.iter().map(|object| cx.shown(&object.id())).collect();
        cx.report.remark(format!("would run {}", abridge(&names, 12)));
    }
    let mut launches = Vec::new();
    for (hook, object) in hooks.into_iter().zip(objects) {
        if !(skip_if_exists && cx.will_exist(&object.id())) {
            launches.extend(launch(cx, Hook { object, ..hook }).await?);
        }
    }
    // Only now, since every hook of the event is there until the last has run.
    clear_cleanup(cx, &mut launches).await?;
    hook_trial::run(cx, &launches).await;
    let awaits_workloads = cx.request.plan.derivation.wait != WaitMode::None;
    Ok(Work::Hooks(HookSet { event, hooks: launches, awaits_workloads }).into())
}

/// `None` if a guard refuses the hook.
async fn launch(cx: &mut Previewer<'_>, hook: Hook) -> Result<Option<Launch>> {
    let (key, Hook { object: manifest, mut policy, .. }) = (hook.key(), hook);
    let (id, kind, mut object) = (manifest.id(), manifest.kind(), sendable(&manifest)?);
    release::set_ownership_label(&mut object, cx.facts.release());
    let live = cx.live(&id).filter(|_| !manifest.has_generated_name()).cloned();
    // A Job runs only when it is created, so a leftover one goes whatever its policy says.
    policy.before_creation |= kind.runs_once();
    if kind == Kind::CustomResourceDefinition {
        policy = DeletePolicy::NEVER;
        cx.projection.new_definitions.push(manifest.clone());
    }

    let operation = Operation::Apply(Apply { is_hook: true, ..Apply::new(object.clone()) });
    let mut changes = vec![Change { id: id.clone(), live: live.clone(), operation }];
    changes.extend(policy.before_creation.then(|| deletion(cx, &object, live.clone(), Cause::BeforeHook)));
    let mut rulings = cx.judge(&changes).await?.into_iter();
    let (cleared, before) = (rulings.next().and_then(Ruling::cleared), rulings.next());
    let Some(cleared) = cleared else { return Ok(None) };
    if let (Some(Ruling::Kept(reason)), Some(_)) = (&before, &live) {
        cx.report.keep(id.clone(), reason);
        (policy.on_success, policy.on_failure) = (false, false);
        if kind.runs_once() {
            let failure = Failure::refused(format!(
                "the hook {} cannot run again, as the old one stays: {reason}",
                cx.shown(&id)
            ));
            cx.report.refuse(failure.hint("delete the old one yourself, and run again"));
        }
    }
    let before = before.and_then(Ruling::cleared);
    if let Some((before, live)) = before.as_ref().zip(live.as_ref()) {
        list(cx, before);
        warn_of_interruption(cx, live);
    }
    cx.list_along(&cleared);
    cx.need(ApiVerb::Create, &id);
    if kind.has_pods() {
        cx.need(ApiVerb::List, &id);
    }
    if !manifest.has_generated_name() {
        cx.projection.leave_hook(manifest);
    }
    let is_data = live.iter().chain([&object]).any(|object| DataRisk::of(object).is_some());
    let is_left_alone = is_data && before.is_none() && !kind.is_workload();
    Ok(Some(Launch { cleared, object, key, policy, before, after: None, is_left_alone }))
}

async fn clear_cleanup(cx: &mut Previewer<'_>, launches: &mut [Launch]) -> Result<()> {
    let mut going: Vec<_> =
        launches.iter_mut().filter(|launch| launch.policy.on_success || launch.policy.on_failure).collect();
    let change = |launch: &&mut Launch| {
        let outlasts_creation = launch.cleared.change().live.clone().filter(|_| launch.before.is_none());
        deletion(cx, &launch.object, outlasts_creation, Cause::AfterHook)
    };
    let changes: Vec<_> = going.iter().map(change).collect();
    for (launch, after) in going.iter_mut().zip(cx.clear_all(&changes).await?) {
        if let Some(after) = &after {
            list(cx, after);
            match launch.policy.on_success {
                true => cx.projection.remove(after.id()),
                false if launch.object.has_generated_name() => {}
                false => cx.projection.leave_hook(launch.object.clone()),
            }
        }
        launch.after = after;
    }
    Ok(())
}

/// With nothing in its place now, it is judged as the hook that this run will have made.
fn deletion(cx: &Previewer<'_>, hook: &Object, live: Option<Object>, cause: Cause) -> Change {
    let successor = (cause == Cause::BeforeHook).then(|| hook.clone());
    let object =
        live.as_ref().and_then(|live| cx.projection.foresee(&hook.id(), Some(live))).unwrap_or_else(|| hook.clone());
    let delete = Delete { object, cause, mode: DeleteMode::WithDependents, successor, unread: None };
    Change { id: hook.id(), live, operation: Operation::Delete(delete) }
}

/// A hook's own policy needs no question, unless it deletes data or something that is not this release's hook.
fn list(cx: &mut Previewer<'_>, deletion: &Cleared) {
    let is_plain_leftover = |live: &Object| release::is_hook(live) && deletion.data().is_none();
    if deletion.change().live.as_ref().is_some_and(|live| !is_plain_leftover(live)) {
        cx.list_removal(deletion, None);
    }
    cx.list_along(deletion);
    note_needs(cx, deletion);
}

fn warn_of_interruption(cx: &mut Previewer<'_>, live: &Object) {
    let shown = cx.shown(&live.id());
    if live.kind().runs_once() && cx.request.resumed.is_none() && health::is_running(live) {
        cx.report.warn(format!("{shown} is still running from earlier, and will be stopped and run again"));
    } else if live.kind().is_workload() {
        cx.report.warn(format!("{shown} is a hook, so it is deleted and created again: its pods stop meanwhile"));
    }
}
