//! `rollout-restart` and `scale`. Each has its own field manager, so a later apply knows whose change it was.

use serde_json::json;

use super::{Doomed, Work, find_all, stuck_pods, volumes};
use crate::cluster::{ApplyOptions, Patch, Verb};
use crate::engine::Done;
use crate::engine::guard::released_volume::{self, Rebind};
use crate::engine::guard::{cascade, ownership};
use crate::engine::preview::Previewer;
use crate::engine::runner::Run;
use crate::manifest::{Fields, Object, ObjectId, keys};
use crate::plan::Targets;
use crate::release::{MANAGER, Ownership};
use crate::report::{Failure, Result};

pub struct Rollout {
    targets: Targets,
    /// `None` restarts.
    replicas: Option<u32>,
    stuck_pods: Vec<(ObjectId, Vec<Doomed>)>,
    rebinds: Vec<Rebind>,
}

pub async fn preview(cx: &mut Previewer<'_>, targets: &Targets, replicas: Option<u32>) -> Result<Work> {
    if targets.is_empty() {
        return Ok(Work::Skip("no workloads".into()));
    }
    let verb = if replicas.is_some() { "scale" } else { "restart" };
    let selected = cx.select(targets).await?;
    let (mut stuck, mut rebinds) = (Vec::new(), Vec::new());
    for object in &selected {
        let (id, shown) = (object.id(), cx.shown(&object.id()));
        cx.need_on(Verb::Patch, &id, if replicas.is_some() { "scale" } else { "" });
        cx.touched.insert(id.clone());
        let live = cx.live(&id).cloned();
        let Some(current) = cx.foreseen(&id, live.as_ref()) else {
            if !cx.is_disturbed && !cx.will_exist(&id) && !cx.is_unreadable(&id) && replicas != Some(0) {
                cx.refuse(
                    Failure::refused(format!("cannot {verb} {shown}: it does not exist"))
                        .hint("apply it first, as `run init` does"),
                );
            }
            continue;
        };
        if replicas.is_none() {
            check_restartable(cx, &current, live.as_ref());
        } else if !current.kind().may_scale() {
            let failure = Failure::usage(format!("cannot scale {shown}: it has no replicas"));
            cx.refuse(failure.hint("name a Deployment or a StatefulSet"));
        }
        if let Some(replicas) = replicas {
            let mut scaled = current.clone();
            scaled.set(&["spec", "replicas"], replicas);
            rebinds.extend(released_volume::check(cx, &scaled).await?);
        }
        if let Some(live) = &live {
            if matches!(cx.ownership(live), Ownership::Other(_)) && !targets.objects.is_empty() {
                ownership::claim(cx, live);
            }
            cascade::of_change(cx, live, &current, replicas.map(i64::from), replicas.is_none()).await?;
            if replicas.is_none() {
                stuck.push((id, stuck_pods::preview(cx, live, true).await?));
            }
        }
    }
    let is_named = |query: &&crate::plan::Query| {
        query.resource.name.is_some() && !selected.iter().any(|object| query.selects(object))
    };
    for query in
        targets.queries.iter().filter(is_named).filter(|_| !cx.is_disturbed && replicas != Some(0)).collect::<Vec<_>>()
    {
        cx.refuse(
            Failure::refused(format!("cannot {verb} {query}: it does not exist")).hint("check `params.resources`"),
        );
    }
    let targets = Targets { objects: cx.placed(&targets.objects), queries: targets.queries.clone() };
    Ok(Work::Rollout(Rollout { targets, replicas, stuck_pods: stuck, rebinds }))
}

fn check_restartable(cx: &mut Previewer<'_>, object: &Object, live: Option<&Object>) {
    let shown = cx.shown(&object.id());
    if !object.kind().is_workload() {
        cx.refuse(Failure::usage(format!(
            "cannot restart {shown}: only Deployments, StatefulSets and DaemonSets have rollouts"
        )));
    } else if object.at("spec.paused").as_bool().unwrap_or(live.is_some_and(|live| live.flag("spec.paused"))) {
        cx.refuse(
            Failure::refused(format!("cannot restart {shown}: it is paused"))
                .hint(format!("kubectl rollout resume {}", object.id().short())),
        );
    } else if object.text("spec.updateStrategy.type") == "OnDelete" {
        cx.events.warn(format!(
            "{shown} has the OnDelete strategy, so a restart replaces none of its pods: delete them yourself"
        ));
    }
}

pub async fn run(run: &Run<'_>, rollout: &Rollout) -> Result<()> {
    // To the nanosecond, so that two restarts in one second are two.
    let stamp =
        json!({"spec": {"template": {"metadata": {"annotations": {keys::RESTARTED_AT: jiff::Timestamp::now()}}}}});
    let (patch, verb, done) = match rollout.replicas {
        Some(replicas) => (Patch::Scale(replicas), "scale", Done::Scaled),
        None => (Patch::Merge(stamp), "restart", Done::Restarted),
    };
    let manager = format!("{MANAGER}-{verb}");
    let found = find_all(&run.cluster, &rollout.targets).await?;
    let is_missing = |object: &&Object| !found.iter().any(|live| live.id() == object.id());
    if let Some(missing) = rollout.targets.objects.iter().find(is_missing).filter(|_| rollout.replicas != Some(0)) {
        return Err(Failure::failed(format!("cannot {verb} {}: it does not exist", run.shown(&missing.id())))
            .hint("apply it in an earlier step"));
    }
    if found.is_empty() {
        run.events.warn(format!("there is nothing to {verb}: no object matches"));
    }
    let change = async |live: &Object| {
        let patched = run.cluster.patch(&live.id(), patch.clone(), ApplyOptions::by(&manager)).await;
        patched.map_err(|error| error.during(format!("cannot {verb} {}", run.shown(&live.id()))))?;
        run.did(&live.id(), done, rollout.replicas.map(|replicas| format!("to {replicas}")));
        Ok::<_, Failure>(())
    };
    volumes::free_all(run, &rollout.rebinds).await?;
    run.cluster.try_each(&found, change).await?;
    for (set, pods) in &rollout.stuck_pods {
        stuck_pods::run(run, set, pods).await?;
    }
    Ok(())
}
