//! `wait-ready`, and a look at how objects stand without waiting.

use std::collections::HashMap;

use super::Work;
use crate::cluster::{Cluster, Verb};
use crate::engine::Sighting;
use crate::engine::preview::Previewer;
use crate::engine::wait::{Goal, sighting};
use crate::health::{self, State, Surroundings};
use crate::manifest::{Kind, Object, keys};
use crate::plan::{Targets, Until};
use crate::report::Result;

pub async fn preview(cx: &mut Previewer<'_>, targets: &Targets, until: Option<&Until>) -> Result<Work> {
    let is_awaited = |object: &&Object| {
        until.is_some() || health::has_readiness(object) && object.annotation(keys::SKIP_WAIT) != Some("true")
    };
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

/// How each of a release's objects stands now. Those with no readiness of their own are left out, unless missing.
pub async fn sightings(cluster: &Cluster, objects: &[Object], home: &str) -> Vec<Sighting> {
    let mut objects = objects.to_vec();
    objects.iter_mut().for_each(|object| cluster.catalog().place(object, home));
    let mut live = cluster.get_all(&objects).await;
    let mut areas = HashMap::new();
    let mut seen = Vec::new();
    for id in objects.iter().map(Object::id) {
        let trouble = |state, summary: &str, cause| Sighting {
            object: id.seen_from(home),
            state,
            summary: summary.into(),
            cause,
            events: Vec::new(),
            log: Vec::new(),
        };
        let object = match live.remove(&id) {
            None => {
                seen.push(trouble(State::Failed, "missing", None));
                continue;
            }
            Some(Err(error)) => {
                seen.push(trouble(State::NoStatus, "unknown", Some(error.to_string())));
                continue;
            }
            Some(Ok(object)) if health::has_readiness(&object) || object.is_terminating() => object,
            Some(Ok(_)) => continue,
        };
        let mut health = health::assess(&object, &Surroundings::default());
        if let Some(namespace) = object.namespace().filter(|_| health.state != State::Ready) {
            if !areas.contains_key(namespace) {
                let list = async |kind| cluster.list_kind(kind, Some(namespace)).await.unwrap_or_default();
                areas.insert(
                    namespace.to_owned(),
                    cluster.each([Kind::Pod, Kind::PersistentVolumeClaim, Kind::Event], list).await,
                );
            }
            if let Some([pods, claims, events]) = areas.get(namespace).map(Vec::as_slice) {
                health = health::assess(&object, &Surroundings { pods, claims, events });
            }
        }
        let log = match &health.crashed {
            Some(container) => {
                cluster.log_tail(container, Some(crate::engine::wait::TAIL_LINES)).await.unwrap_or_default()
            }
            None => Vec::new(),
        };
        seen.push(sighting(id.seen_from(home), health, log));
    }
    seen
}
