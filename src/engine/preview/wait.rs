//! What a wait is for.

use itertools::Itertools;

use super::previewer::Previewer;
use super::targets::{expected_gone, watchable};
use crate::engine::work::{Course, Goal, Work};
use crate::health;
use crate::manifest::{Fields, Kind, Object};
use crate::plan::{Awaited, Query, Targets, Until, Wait};
use crate::report::Result;

pub fn resolve(cx: &mut Previewer<'_>, wait: &Wait) -> Result<Course> {
    cx.projection.has_waited = true;
    let targets = &wait.all_targets();
    let until = match &wait.until {
        Awaited::Gone => return Ok(Work::Wait(expected_gone(cx, targets)?, Goal::Gone).into()),
        Awaited::Condition(until) => Some(until),
        Awaited::Ready => None,
    };
    let behind = workloads_behind(cx, &targets.queries);
    // Of pods, this condition asks for readiness and no more.
    let is_readiness = |until: &&Until| "condition=Ready".parse().as_ref() == Ok(*until) && targets.objects.is_empty();
    let until = until.filter(|until| behind.is_empty() || !is_readiness(until));
    let is_awaited = |object: &&Object| until.is_some() || health::has_readiness(object) && !object.skips_wait();
    let behind = if until.is_none() { behind } else { Vec::new() };
    let objects =
        targets.objects.iter().chain(&behind).filter(is_awaited).unique_by(|object| object.id()).cloned().collect();
    let targets = watchable(cx, &Targets { objects, queries: targets.queries.clone() })?;
    if targets.is_empty() {
        return Ok(Course::Skip("nothing to wait for".into()));
    }
    // Someone who writes a wait means it. A derived one covers resources that may never report.
    let insists = cx.request.plan.bundle.is_plan() || wait.touched.is_some() || !wait.targets.queries.is_empty();
    Ok(Work::Wait(targets, until.map_or(Goal::Ready { insists }, |until| Goal::Until(until.clone()))).into())
}

/// The workloads whose pods the queries select. Their present pods may be the old ones, or not yet all.
fn workloads_behind(cx: &Previewer<'_>, queries: &[Query]) -> Vec<Object> {
    let catalog = cx.facts.catalog;
    let finds_pods =
        |query: &&Query| catalog.named(&query.resource.kind).is_ok_and(|kind| kind.known_kind() == Kind::Pod);
    let queries: Vec<_> = queries.iter().filter(finds_pods).collect();
    if queries.is_empty() {
        return Vec::new();
    }
    let is_selected = |workload: &&Object| {
        let labels = workload.at("spec.template.metadata.labels");
        let selects = |query: &&Query| {
            // One pod of a set may be awaited ahead of the others, unless all are being replaced.
            let is_restarted = |pod: &String| {
                pod.rsplit_once('-').is_some_and(|(set, _)| set == workload.name())
                    && cx.projection.is_touched(&workload.id())
            };
            query.namespace.as_deref() == workload.namespace()
                && query.resource.name.as_ref().is_none_or(is_restarted)
                && query.selector.as_ref().is_none_or(|selector| selector.matches_labels(labels))
        };
        workload.kind().is_workload() && cx.will_exist(&workload.id()) && queries.iter().any(selects)
    };
    cx.projection.applied().values().chain(cx.snapshot.all_found()).filter(is_selected).cloned().collect()
}
