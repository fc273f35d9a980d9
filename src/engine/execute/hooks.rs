//! Creates hooks in order, follows each Job to its end, and applies the delete policies.

use std::collections::HashSet;

use jiff::Timestamp;

use super::apply::await_definitions;
use super::delete;
use super::volumes;
use crate::cluster::{ApiError, ApplyOptions};
use crate::engine::context::StepContext;
use crate::engine::event::Done;
use crate::engine::recheck::PlannedDeletion;
use crate::engine::wait;
use crate::engine::work::{Goal, HookSet, Launch};
use crate::health::{self, State, Surroundings};
use crate::manifest::{Kind, MAX_NAME_PREFIX, Object, keys};
use crate::plan::batches;
use crate::release::{HookPhase, HookRun, digest};
use crate::report::{Failure, Result, abridge};

/// A hook as this run sends it: marked with the run, and with its name generated if it has none.
struct Marked<'a> {
    launch: &'a Launch,
    object: Object,
    /// Its name in the journal.
    name: String,
}

pub async fn run<'a>(run: &StepContext<'_>, set: &'a HookSet) -> Result<()> {
    let mut seen = HashSet::new();
    let mark = |(index, launch): (usize, &'a Launch)| marked(run, launch, index, !seen.insert(launch.object.id()));
    let hooks: Vec<_> = set.hooks.iter().enumerate().map(mark).collect();
    let mut ran: Vec<(&Launch, Object)> = Vec::new();
    for batch in batches(&hooks, |hook| &hook.object) {
        let started = run.cluster.each(&batch, |hook| start(run, hook)).await;
        let mut failure = None;
        for (hook, started) in batch.into_iter().zip(started) {
            let outcome = match started {
                Ok(None) => continue,
                Ok(Some(live)) => {
                    follow(run, hook, &live).await.map(|()| live.clone()).map_err(|failure| (failure, Some(live)))
                }
                Err(failure) => Err((failure, None)),
            };
            match outcome {
                Ok(live) => {
                    ran.retain(|(_, replaced)| replaced.id() != live.id());
                    ran.push((hook.launch, live));
                }
                Err((error, live)) => {
                    failure = failure.or(Some((
                        error,
                        live.filter(|_| hook.launch.policy.on_failure)
                            .and_then(|live| cleanup(run, hook.launch, &live)),
                    )))
                }
            }
        }
        if let Some((failure, failed)) = failure {
            return Err(abandon(run, failure, failed, &ran).await);
        }
    }
    let workloads: Vec<_> = ran
        .iter()
        .map(|(_, live)| live.clone())
        .filter(|live| set.awaits_workloads && live.kind().is_workload())
        .collect();
    if let Err(failure) = wait::for_targets(run, &workloads.into(), &Goal::Ready { insists: false }).await {
        return Err(abandon(run, failure, None, &ran).await);
    }
    // Only now, so that a ServiceAccount outlives the Job that needs it.
    clean_up(run, &ran).await
}

fn marked<'a>(run: &StepContext<'_>, launch: &'a Launch, index: usize, has_namesake: bool) -> Marked<'a> {
    let mut object = launch.object.clone();
    // A second Job of one name replaces the first, and must not be taken for it.
    let is_second = has_namesake && object.kind().runs_once() && !object.has_generated_name();
    let suffix = if is_second { format!("-{index}") } else { String::new() };
    let mark = format!("{}-{}{suffix}", run.preview.request.run_id, run.step_key);
    object.set_annotation(keys::RUN, &mark);
    if object.has_generated_name() {
        // Made here and not by the server, so that a repeated request or a resumed run finds the same object.
        let prefix: String = object.name().chars().take(MAX_NAME_PREFIX).collect();
        object.set(&["metadata", "name"], prefix + &digest(format!("{mark}-{index}").as_bytes(), 5));
    }
    Marked { launch, name: format!("{}{}", object.id(), suffix.replace('-', " #")), object }
}

/// Returns the live hook. `None` if the run being resumed finished it and it is gone.
async fn start(run: &StepContext<'_>, hook: &Marked<'_>) -> Result<Option<Object>> {
    let (id, mut object) = (hook.object.id(), hook.object.clone());
    let failed = |error: ApiError| Failure::failed(format!("cannot create the hook {}: {error}", run.shown(&id)));
    if run.hooks_done.contains(&hook.name) {
        run.did(&id, Done::Skipped, Some("finished in the run being resumed".into()));
        return Ok(run.cluster.get(&id).await.map_err(failed)?.filter(|live| is_from_this_run(live, hook)));
    }
    if run.cluster.catalog().exact(&object).is_err() {
        run.cluster.discover().await?.place(&mut object, &run.release().namespace);
    }
    let Launch { cleared, before, .. } = hook.launch;
    volumes::reserve_all(run, cleared).await?;
    run.hold_ttl(&mut object, cleared);
    run.hook_ran(
        &hook.launch.key,
        HookRun { phase: HookPhase::Running, started: Some(Timestamp::now()), completed: None },
    );
    let options = ApplyOptions::by(run.preview.request.manager());
    for _ in 0..3 {
        let live = match run.cluster.writer(cleared).create(&object, options).await {
            Err(error) if error.is_already_exists() => run.cluster.get(&id).await.map_err(failed)?,
            created => return Ok(Some(created_as(run, created.map_err(failed)?, Done::Created))),
        };
        let Some(live) = live else { continue };
        let has_failed =
            live.kind().runs_once() && health::completion(&live, &Surroundings::default()).state == State::Failed;
        if !live.is_terminating() && (is_from_this_run(&live, hook) && !has_failed || hook.launch.is_left_alone) {
            return Ok(Some(created_as(run, live, Done::Unchanged)));
        }
        let was_previewed = cleared.change().live.as_ref().is_some_and(|previewed| previewed.uid() == live.uid());
        let is_judged = was_previewed || is_from_this_run(&live, hook) || run.has_made(&live);
        match before {
            _ if live.is_terminating() => wait::for_deletion(run, std::slice::from_ref(&live), &[]).await?,
            _ if !is_judged => {
                return Err(Failure::failed(format!(
                    "{} has appeared since the preview, and is not this run's hook",
                    run.shown(&id)
                ))
                .hint("run again to see which release owns it"));
            }
            Some(cleared) => delete::carry_out(run, vec![PlannedDeletion::new(run, cleared, live)]).await?,
            None => {
                let applied = run.cluster.writer(cleared).apply(&object, ApplyOptions { force: true, ..options }).await;
                return Ok(Some(created_as(run, applied.map_err(failed)?, Done::Configured)));
            }
        }
    }
    Err(Failure::failed(format!("cannot create the hook {}: something keeps creating it", run.shown(&id)))
        .hint("stop whatever else creates an object of that name, and run again"))
}

fn is_from_this_run(live: &Object, hook: &Marked<'_>) -> bool {
    live.annotation(keys::RUN) == hook.object.annotation(keys::RUN)
}

fn created_as(run: &StepContext<'_>, live: Object, done: Done) -> Object {
    run.memory.made(&live);
    run.did(&live.id(), done, None);
    live
}

/// Waits for a Job or Pod to end, and has its success in the journal before anything else happens.
async fn follow(run: &StepContext<'_>, hook: &Marked<'_>, live: &Object) -> Result<()> {
    let name = hook.name.clone();
    let outcome = match live.kind() {
        _ if run.hooks_done.contains(&name) => Ok(()),
        Kind::Job | Kind::Pod => {
            let ended = wait::for_completion(run, live).await;
            run.memory.disturb();
            ended
        }
        Kind::CustomResourceDefinition => await_definitions(run, vec![live.clone()]).await,
        _ => Ok(()),
    };
    run.hook_ended(&hook.launch.key, if outcome.is_ok() { HookPhase::Succeeded } else { HookPhase::Failed });
    if outcome.is_ok() && live.kind().runs_once() && !run.hooks_done.contains(&name) {
        run.journal.edit_step(run.step.index, |step| step.hooks_done.push(name));
        run.journal.flush().await?;
    }
    run.restore_ttl(&live.id()).await;
    outcome
}

/// Deletes the hooks that ask to go on success, last first.
async fn clean_up(run: &StepContext<'_>, ran: &[(&Launch, Object)]) -> Result<()> {
    let going: Vec<_> = ran
        .iter()
        .filter(|(launch, _)| launch.policy.on_success)
        .filter_map(|(launch, live)| cleanup(run, launch, live))
        .collect();
    for batch in batches(&going, |one| &one.live).into_iter().rev() {
        delete::carry_out(run, batch.into_iter().cloned().collect()).await?;
    }
    Ok(())
}

/// `None` if a guard keeps the hook.
fn cleanup(run: &StepContext<'_>, launch: &Launch, live: &Object) -> Option<PlannedDeletion> {
    launch.after.as_ref().map(|cleared| PlannedDeletion::new(run, cleared, live.clone()))
}

/// Applies the delete policies after a failure, and adds to it which hooks had run.
async fn abandon(
    run: &StepContext<'_>,
    failure: Failure,
    failed: Option<PlannedDeletion>,
    ran: &[(&Launch, Object)],
) -> Failure {
    let cleaned = async {
        delete::carry_out(run, Vec::from_iter(failed)).await?;
        clean_up(run, ran).await
    };
    if let Err(error) = cleaned.await {
        run.events.warn(format!("cannot apply the hooks' delete policies: {error}"));
    }
    let earlier: Vec<_> = ran.iter().map(|(_, live)| live.id().short()).collect();
    failure.details((!earlier.is_empty()).then(|| format!("hooks that ran before it: {}", abridge(&earlier, 12))))
}
