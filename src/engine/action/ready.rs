//! `wait-ready`.

use super::Work;
use crate::cluster::Verb;
use crate::engine::preview::Previewer;
use crate::engine::wait::Goal;
use crate::health::{self};
use crate::manifest::Object;
use crate::plan::{Targets, Until};
use crate::report::Result;

pub async fn preview(cx: &mut Previewer<'_>, targets: &Targets, until: Option<&Until>) -> Result<Work> {
    let is_awaited = |object: &&Object| until.is_some() || health::has_readiness(object) && !object.skips_wait();
    let objects = targets.objects.iter().filter(is_awaited).cloned().collect();
    let targets = watchable(cx, &Targets { objects, queries: targets.queries.clone() })?;
    if targets.is_empty() {
        return Ok(Work::Skip("nothing to wait for".into()));
    }
    // Someone who writes a wait means it. A derived one covers resources that may never report.
    let insists = cx.request.plan.bundle.written.is_some();
    Ok(Work::Wait(targets, until.map_or(Goal::Ready { insists }, |until| Goal::Until(until.clone()))))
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
