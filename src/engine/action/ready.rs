//! `wait-ready`.

use itertools::Itertools;

use super::Work;
use crate::cluster::Verb;
use crate::engine::preview::Previewer;
use crate::engine::wait::Goal;
use crate::health::{self};
use crate::manifest::{Fields, Kind, Object};
use crate::plan::{Query, Targets, Until};
use crate::report::Result;

pub async fn preview(cx: &mut Previewer<'_>, targets: &Targets, until: Option<&Until>) -> Result<Work> {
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
        return Ok(Work::Skip("nothing to wait for".into()));
    }
    // Someone who writes a wait means it. A derived one covers resources that may never report.
    let insists = cx.request.plan.bundle.written.is_some();
    Ok(Work::Wait(targets, until.map_or(Goal::Ready { insists }, |until| Goal::Until(until.clone()))))
}

/// The workloads whose pods the queries select. Their present pods may be the old ones, or not yet all.
fn workloads_behind(cx: &Previewer<'_>, queries: &[Query]) -> Vec<Object> {
    let catalog = cx.cluster.catalog();
    let finds_pods =
        |query: &&Query| catalog.named(&query.resource.kind).is_ok_and(|kind| kind.known_kind() == Kind::Pod);
    let queries: Vec<_> = queries.iter().filter(finds_pods).collect();
    let is_selected = |workload: &&Object| {
        let labels = workload.at("spec.template.metadata.labels");
        let selects = |query: &&Query| {
            // One pod of a set may be awaited ahead of the others, unless all are being replaced.
            let is_restarted = |pod: &String| {
                pod.rsplit_once('-').is_some_and(|(set, _)| set == workload.name())
                    && cx.touched.contains(&workload.id())
            };
            query.namespace.as_deref() == workload.namespace()
                && query.resource.name.as_ref().is_none_or(is_restarted)
                && query.selector.as_ref().is_none_or(|selector| selector.matches_labels(labels))
        };
        workload.kind().is_workload() && cx.will_exist(&workload.id()) && queries.iter().any(selects)
    };
    cx.applied.values().chain(cx.existing()).filter(is_selected).cloned().collect()
}

/// The targets, placed, with the rights to watch them noted.
pub fn watchable(cx: &mut Previewer<'_>, targets: &Targets) -> Result<Targets> {
    let objects = cx.placed(&targets.objects);
    objects.iter().for_each(|object| cx.need(Verb::List, &object.id()));
    for query in &targets.queries {
        cx.check_kind(query)?;
        if let Ok(resource) = cx.cluster.catalog().named(&query.resource.kind) {
            cx.need(Verb::List, &resource.id(query.namespace.as_deref(), ""));
        }
    }
    Ok(Targets { objects, queries: targets.queries.clone() })
}
