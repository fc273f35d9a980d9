//! Which workloads a restart or a scaling changes.

use super::previewer::Previewer;
use super::{stuck_pods, targets};
use crate::cluster::ApiVerb;
use crate::engine::work::{Course, RolledOut, Rollout, Work};
use crate::guard::{self, Change, Operation};
use crate::manifest::{Fields, Object};
use crate::plan::{Query, Targets};
use crate::report::{Failure, Result};

pub async fn preview(cx: &mut Previewer<'_>, targets: &Targets, replicas: Option<u32>) -> Result<Course> {
    if targets.is_empty() {
        return Ok(Course::Skip("no workloads".into()));
    }
    let rollout = resolve(cx, targets, replicas).await?;
    // An operator, or whatever a wait was for, may bring more objects that a query finds.
    let may_find_more = || cx.projection.has_waited || cx.projection.applied().values().any(Object::is_custom);
    let is_late = cx.projection.has_run_code || !targets.queries.is_empty() && may_find_more();
    Ok(if is_late { Work::LateRollout { targets: targets.clone(), replicas } } else { Work::Rollout(rollout) }.into())
}

pub async fn resolve(cx: &mut Previewer<'_>, targets: &Targets, replicas: Option<u32>) -> Result<Rollout> {
    let verb = if replicas.is_some() { "scale" } else { "restart" };
    let must_exist = !cx.projection.has_run_code && replicas != Some(0);
    let (selected, mut changes) = (targets::select(cx, targets).await?, Vec::new());
    for (index, id) in selected.iter().map(Object::id).enumerate() {
        cx.need_on(ApiVerb::Patch, &id, if replicas.is_some() { "scale" } else { "" });
        let live = cx.live(&id).cloned();
        match cx.projection.foresee(&id, live.as_ref()) {
            Some(before) => {
                check_kind(cx, &before, replicas);
                let rollout = guard::RolloutChange { before, replicas, is_from_file: index < targets.objects.len() };
                changes.push(Change { id, live, operation: Operation::Rollout(rollout) });
            }
            None if cx.snapshot.is_unreadable(&id) => {
                let failure =
                    Failure::refused(format!("cannot {verb} {}: you lack permission to read it", cx.shown(&id)));
                cx.need(ApiVerb::Get, &id);
                cx.report.refuse(
                    failure.hint("ask for that RBAC permission, or choose another user with --context or --as"),
                );
            }
            None if must_exist => {
                let failure = Failure::refused(format!("cannot {verb} {}: it does not exist", cx.shown(&id)));
                cx.report.refuse(failure.hint("apply it first, as `run init` does"));
            }
            None => {}
        }
    }
    let finds_nothing =
        |query: &&Query| query.resource.name.is_some() && !selected.iter().any(|object| query.selects(object));
    for query in targets.queries.iter().filter(|_| must_exist).filter(finds_nothing) {
        cx.report.refuse(
            Failure::refused(format!("cannot {verb} {query}: it does not exist")).hint("check `params.resources`"),
        );
    }

    let mut workloads = Vec::new();
    for cleared in cx.clear_all(&changes).await?.into_iter().flatten() {
        cx.list_along(&cleared);
        let stuck_pods = match cleared.change().live.as_ref().filter(|_| replicas.is_none()) {
            Some(live) => stuck_pods::resolve(cx, live, true).await?,
            None => Vec::new(),
        };
        workloads.push(RolledOut { cleared, stuck_pods });
    }
    changes.into_iter().for_each(|change| cx.projection.touch(change.id, replicas));
    Ok(Rollout { workloads, replicas })
}

fn check_kind(cx: &mut Previewer<'_>, object: &Object, replicas: Option<u32>) {
    let shown = cx.shown(&object.id());
    if replicas.is_some() {
        let failure = Failure::usage(format!("cannot scale {shown}: it has no replicas"))
            .hint("name a Deployment or a StatefulSet");
        cx.report.refusals.extend((!object.kind().may_scale()).then_some(failure));
    } else if !object.kind().is_workload() {
        cx.report.refuse(
            Failure::usage(format!(
                "cannot restart {shown}: only Deployments, StatefulSets and DaemonSets have rollouts"
            ))
            .hint("name a workload of one of those kinds in the step"),
        );
    } else if object.flag("spec.paused") {
        let failure = Failure::refused(format!("cannot restart {shown}: it is paused"));
        cx.report.refuse(failure.hint(format!("resume it first: kubectl rollout resume {}", object.id().short())));
    } else if object.text("spec.updateStrategy.type") == "OnDelete" {
        cx.report.warn(format!(
            "{shown} has the OnDelete strategy, so a restart replaces none of its pods: delete them yourself"
        ));
    }
}
