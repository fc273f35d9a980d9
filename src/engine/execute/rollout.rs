//! `rollout-restart` and `scale`. Each has its own field manager, so a later apply knows whose change it was.

use serde_json::json;

use super::{stuck_pods, volumes};
use crate::cluster::{ApiError, ApplyOptions, Patch};
use crate::engine::context::StepContext;
use crate::engine::event::Done;
use crate::engine::work::{RolledOut, Rollout};
use crate::guard::{Cleared, Operation};
use crate::manifest::{Object, keys};
use crate::release::MANAGER;
use crate::report::{Failure, Result};

pub async fn run(run: &StepContext<'_>, Rollout { workloads, replicas }: &Rollout) -> Result<()> {
    let (verb, done) = if replicas.is_some() { ("scale", Done::Scaled) } else { ("restart", Done::Restarted) };
    if workloads.is_empty() {
        run.events.warn(format!("there is nothing to {verb}: no object matches"));
    }
    let previewed = |one: &RolledOut| {
        if let Operation::Rollout(rollout) = &one.cleared.change().operation {
            Some(rollout.before.clone())
        } else {
            None
        }
    };
    let mut found = run.cluster.get_all(&workloads.iter().filter_map(previewed).collect::<Vec<_>>()).await;
    let mut still_there = Vec::new();
    for RolledOut { cleared, .. } in workloads {
        let shown = run.shown(cleared.id());
        match found.remove(cleared.id()).transpose()? {
            Some(live) if is_judged(run, cleared, &live) => still_there.push(cleared),
            Some(_) => {
                let failure = Failure::failed(format!("cannot {verb} {shown}: it was replaced since the preview"));
                return Err(failure.hint("run again to preview the new object"));
            }
            None if *replicas == Some(0) => {}
            None => {
                return Err(Failure::failed(format!("cannot {verb} {shown}: it does not exist"))
                    .hint("apply it in an earlier step"));
            }
        }
    }

    let manager = format!("{MANAGER}-{verb}");
    let change = async |cleared: &Cleared| {
        volumes::reserve_all(run, cleared).await?;
        let patched = patch(run, cleared, *replicas, ApplyOptions::by(&manager)).await;
        patched.map_err(|error| error.during(format!("cannot {verb} {}", run.shown(cleared.id()))))?;
        run.memory.projection.borrow_mut().touch(cleared.id().clone(), *replicas);
        run.did(cleared.id(), done, replicas.map(|replicas| format!("to {replicas}")));
        Ok::<_, Failure>(())
    };
    run.cluster.try_each(still_there, change).await?;
    for RolledOut { cleared, stuck_pods } in workloads {
        stuck_pods::run(run, cleared.id(), stuck_pods).await?;
    }
    Ok(())
}

/// Whether it is the object that the guards saw, or one that this run has made.
fn is_judged(run: &StepContext<'_>, cleared: &Cleared, live: &Object) -> bool {
    cleared.change().live.as_ref().is_none_or(|previewed| previewed.uid() == live.uid()) || run.has_made(live)
}

async fn patch(
    run: &StepContext<'_>,
    cleared: &Cleared,
    replicas: Option<u32>,
    options: ApplyOptions<'_>,
) -> Result<Object, ApiError> {
    let send = |patch| run.cluster.writer(cleared).patch(cleared.id(), patch, options);
    match replicas {
        // The `scale` subresource records no field manager for a count of zero, so it would look like a stranger's.
        Some(0) if cleared.id().known_kind().is_workload() => {
            match send(Patch::Merge(json!({"spec": {"replicas": 0}}))).await {
                Err(error) if error.is_forbidden() => send(Patch::Scale(0)).await,
                patched => patched,
            }
        }
        Some(replicas) => send(Patch::Scale(replicas)).await,
        // To the nanosecond, so that two restarts in one second are two.
        None => send(Patch::Merge(
            json!({"spec": {"template": {"metadata": {"annotations": {keys::RESTARTED_AT: jiff::Timestamp::now()}}}}}),
        ))
        .await,
    }
}
