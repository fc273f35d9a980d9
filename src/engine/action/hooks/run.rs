//! Creates hooks in order, follows each Job to its end, and applies the delete policies.

use std::collections::HashSet;

use jiff::Timestamp;

use super::{HookSet, Launch};
use crate::cluster::{ApiError, ApplyOptions};
use crate::engine::Done;
use crate::engine::action::apply::await_definitions;
use crate::engine::action::{Doomed, remove, volumes};
use crate::engine::runner::Run;
use crate::engine::wait::{self, Goal};
use crate::health::{self, State, Surroundings};
use crate::manifest::{Kind, Object, keys};
use crate::plan::batches;
use crate::release::{HookPhase, HookRun, Ownership, digest, is_hook};
use crate::report::{Failure, Result, abridge};

/// A hook as this run sends it: stamped, and with its name made up if it has none.
struct Stamped<'a> {
    launch: &'a Launch,
    object: Object,
    /// Its name in the journal.
    name: String,
}

pub async fn run<'a>(run: &Run<'_>, set: &'a HookSet) -> Result<()> {
    let mut seen = HashSet::new();
    let stamp = |(index, launch): (usize, &'a Launch)| stamped(run, launch, index, !seen.insert(launch.object.id()));
    let hooks: Vec<_> = set.hooks.iter().enumerate().map(stamp).collect();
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
                    failure = failure.or(Some((error, live.filter(|_| hook.launch.policy.on_failure))))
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
    // Only now, so that an account outlives the Job that needs it.
    clean_up(run, &ran).await
}

fn stamped<'a>(run: &Run<'_>, launch: &'a Launch, index: usize, has_namesake: bool) -> Stamped<'a> {
    let mut object = launch.object.clone();
    // A second Job of one name replaces the first, and must not be taken for it.
    let is_second = has_namesake && object.kind().runs_once() && !object.has_generated_name();
    let suffix = if is_second { format!("-{index}") } else { String::new() };
    let stamp = format!("{}-{}{suffix}", run.id, run.step_key);
    object.set_annotation(keys::RUN, &stamp);
    if object.has_generated_name() {
        // Made here and not by the server, so that a repeated request or a resumed run finds the same object.
        let prefix: String = object.name().chars().take(58).collect();
        object.set(&["metadata", "name"], prefix + &digest(format!("{stamp}-{index}").as_bytes(), 5));
    }
    Stamped { launch, name: format!("{}{}", object.id(), suffix.replace('-', " #")), object }
}

/// Returns the live hook. `None` if the run being resumed finished it and it is gone.
async fn start(run: &Run<'_>, hook: &Stamped<'_>) -> Result<Option<Object>> {
    let (id, mut object) = (hook.object.id(), hook.object.clone());
    let failed = |error: ApiError| Failure::failed(format!("cannot create the hook {}: {error}", run.shown(&id)));
    if run.hooks_done.contains(&hook.name) {
        run.did(&id, Done::Skipped, Some("finished in the run being resumed".into()));
        return Ok(run.cluster.get(&id).await.map_err(failed)?.filter(|live| is_from_this_run(live, hook)));
    }
    if run.cluster.catalog().exact(&object).is_err() {
        run.cluster.discover().await?.place(&mut object, &run.release.namespace);
    }
    volumes::free_all(run, &hook.launch.rebinds).await?;
    run.hold_ttl(&mut object);
    run.hook_ran(
        &hook.launch.key,
        HookRun { phase: HookPhase::Running, started: Some(Timestamp::now()), completed: None },
    );
    let options = ApplyOptions::by(run.store.manager());
    for _ in 0..3 {
        let live = match run.cluster.create(&object, options).await {
            Err(error) if error.is_already_exists() => run.cluster.get(&id).await.map_err(failed)?,
            created => return Ok(Some(created_as(run, created.map_err(failed)?, Done::Created))),
        };
        let Some(live) = live else { continue };
        let has_failed =
            live.kind().runs_once() && health::completion(&live, &Surroundings::default()).state == State::Failed;
        if !live.is_terminating() && (is_from_this_run(&live, hook) && !has_failed || hook.launch.is_left_alone) {
            return Ok(Some(created_as(run, live, Done::Unchanged)));
        }
        let is_leftover = is_hook(&live) && !matches!(Ownership::of(&live, run.release), Ownership::Other(_));
        let was_shown =
            hook.launch.replaces.as_deref() == Some(live.uid()) || run.uid_made(&id).as_deref() == Some(live.uid());
        if !was_shown && (!is_leftover || live.kind().is_data()) {
            return Err(Failure::failed(format!(
                "{} has appeared since the preview, and is not this release's hook",
                run.shown(&id)
            ))
            .hint("run again to see whose it is"));
        }
        if !hook.launch.policy.before_creation && !live.is_terminating() {
            let applied = run.cluster.apply(&object, ApplyOptions { force: true, ..options }).await;
            return Ok(Some(created_as(run, applied.map_err(failed)?, Done::Configured)));
        }
        run.made(&live);
        remove(run, &[Doomed::of(&live)]).await?;
    }
    Err(Failure::failed(format!("cannot create the hook {}: something keeps creating it", run.shown(&id)))
        .hint("stop whatever else creates an object of that name, and run again"))
}

fn is_from_this_run(live: &Object, hook: &Stamped<'_>) -> bool {
    live.annotation(keys::RUN) == hook.object.annotation(keys::RUN)
}

fn created_as(run: &Run<'_>, live: Object, done: Done) -> Object {
    run.made(&live);
    run.did(&live.id(), done, None);
    live
}

/// Waits for a Job or Pod to end, and has its success in the journal before anything else happens.
async fn follow(run: &Run<'_>, hook: &Stamped<'_>, live: &Object) -> Result<()> {
    let name = hook.name.clone();
    let outcome = match live.kind() {
        _ if run.hooks_done.contains(&name) => Ok(()),
        Kind::Job | Kind::Pod => wait::for_completion(run, live).await,
        Kind::CustomResourceDefinition => await_definitions(run, vec![live.clone()]).await,
        _ => Ok(()),
    };
    run.hook_ended(&hook.launch.key, if outcome.is_ok() { HookPhase::Succeeded } else { HookPhase::Failed });
    if outcome.is_ok() && live.kind().runs_once() && !run.hooks_done.contains(&name) {
        run.journal.edit_step(run.step, |step| step.hooks_done.push(name));
        run.journal.flush().await?;
    }
    run.restore_ttl(&live.id()).await;
    outcome
}

/// Deletes the hooks that ask to go on success, last first.
async fn clean_up(run: &Run<'_>, ran: &[(&Launch, Object)]) -> Result<()> {
    let going: Vec<_> = ran.iter().filter(|(launch, _)| launch.policy.on_success).map(|(_, live)| live).collect();
    for batch in batches(&going, |live| live).into_iter().rev() {
        remove(run, &batch.into_iter().map(|live| Doomed::of(live)).collect::<Vec<_>>()).await?;
    }
    Ok(())
}

/// Applies the delete policies after a failure, and adds to it which hooks had run.
async fn abandon(run: &Run<'_>, failure: Failure, failed: Option<Object>, ran: &[(&Launch, Object)]) -> Failure {
    let cleaned = async {
        remove(run, &Vec::from_iter(failed.as_ref().map(Doomed::of))).await?;
        clean_up(run, ran).await
    };
    if let Err(error) = cleaned.await {
        run.events.warn(format!("cannot apply the hooks' delete policies: {error}"));
    }
    let earlier: Vec<_> = ran.iter().map(|(_, live)| live.id().short()).collect();
    failure.details((!earlier.is_empty()).then(|| format!("hooks that ran before it: {}", abridge(&earlier, 12))))
}
