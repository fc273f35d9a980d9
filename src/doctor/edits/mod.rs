//! The changes that others made to a release's objects since it was applied. Pure.
//!
//! A live object differs from its manifest for many innocent reasons: the server fills in defaults and tidies values,
//! and webhooks rewrite them. None of that gives a field to another field manager, so the managers decide.

mod managers;
mod noise;
#[cfg(test)]
mod tests;

use std::fmt;

use jiff::Timestamp;
use serde::Serialize;

use self::managers::Managers;
use super::fields::{Difference, FieldChange, differences};
use super::{Checkup, LoadedRelease};
use crate::lint::wiring::target_of;
use crate::manifest::apply::sendable;
use crate::manifest::managers::FieldPath;
use crate::manifest::{Fields, Kind, Object, ObjectId, keys};
use crate::plan::Phase;
use crate::release::StatusCode;
use crate::report::{age, short_duration};

#[derive(Clone, Debug, Serialize)]
pub struct Edit {
    #[serde(skip)]
    pub id: ObjectId,
    pub object: String,
    #[serde(flatten)]
    pub change: FieldChange,
    /// The server records nobody for a removal, or for a scale to zero.
    pub manager: Option<String>,
    /// When that manager last changed the object.
    pub time: Option<Timestamp>,
    /// For a field that was added, and that an apply would leave.
    #[serde(skip)]
    pub added: Option<FieldPath>,
}

/// A Job or Pod cannot be applied again, and is free to end.
pub fn is_compared(manifest: &Object) -> bool {
    !manifest.kind().runs_once() && !manifest.has_generated_name()
}

/// Whether it is worth reading the object's field managers, which a list leaves out.
pub fn may_be_edited(manifest: &Object, live: &Object) -> bool {
    sendable(manifest).is_ok_and(|sent| !suspects(&sent, live).is_empty())
}

fn suspects<'a>(sent: &'a Object, live: &'a Object) -> Vec<Difference<'a>> {
    let mut found = differences(sent.json(), live.json());
    found.retain(|difference| !noise::is_noise(difference, live));
    found
}

pub fn edits_of(checkup: &Checkup, loaded: &LoadedRelease) -> Vec<Edit> {
    let pairs = loaded.objects.iter().filter(|manifest| is_compared(manifest));
    let pairs = pairs.filter_map(|manifest| Some((manifest, checkup.snapshot.found(&manifest.id())?)));
    // `create-credentials` fills such a Secret, and its manifest is only a frame.
    let pairs: Vec<_> =
        pairs.filter(|(_, live)| !live.is_terminating() && live.label(keys::CREDENTIALS).is_none()).collect();
    let secrets = &loaded.version.secrets;
    secrets.add_objects(pairs.iter().map(|(_, live)| *live));
    let (mut edits, first_deployed) = (Vec::new(), loaded.version.status.first_deployed);
    for (manifest, live) in &pairs {
        let Ok(sent) = sendable(manifest) else { continue };
        let managers = Managers::of(live, loaded.version.store.store().manager());
        let masked = std::cell::LazyCell::new(|| [&sent, *live].map(|object| secrets.shown(object)));
        for difference in suspects(&sent, live) {
            let is_count = difference.keys() == ["spec", "replicas"];
            let author = match (managers.author_of(&difference), difference.old, difference.new) {
                _ if is_count && is_autoscaled(checkup, live) => continue,
                (Some(author), None, _) if !author.is_by_hand() => continue,
                // Whoever created an object that the release took over has all the server's defaults.
                (Some(author), None, _)
                    if author
                        .time()
                        .zip(first_deployed)
                        .is_some_and(|(time, first)| time.as_second() < first.as_second()) =>
                {
                    continue;
                }
                (Some(author), ..) => Some(author),
                (None, Some(_), Some(count)) if is_count && *count == 0 && !managers.is_owned(&difference) => None,
                // A revision that did not finish may never have set it.
                (None, Some(_), None) if loaded.code() == StatusCode::Deployed && managers.has_lost(&difference) => {
                    None
                }
                (None, ..) => continue,
            };
            let (id, change) = (live.id(), difference.shown(masked.each_ref().map(Object::json)));
            let (manager, time) =
                (author.map(|author| author.name().to_owned()), author.and_then(|author| author.time()));
            let added = author.filter(|_| difference.old.is_none()).and_then(|author| author.path_to(&difference.path));
            edits.push(Edit { object: loaded.shown(&id), id, change, manager, time, added });
        }
    }
    if !edits.is_empty() {
        let once_only = made_once(loaded);
        edits.retain(|edit| !once_only.contains(&edit.id));
    }
    edits
}

/// The objects that a plan only creates, and leaves as it finds them.
fn made_once(loaded: &LoadedRelease) -> Vec<ObjectId> {
    let written = loaded.version.spec.plan.as_ref().and_then(|_| loaded.version.bundle().ok()?.written);
    let steps = written.iter().flat_map(|written| written.phases.values()).flat_map(Phase::in_order);
    let targets = steps.filter(|step| step.skip_if_exists).filter_map(|step| step.action.targets());
    targets.flat_map(|targets| targets.objects).map(|object| object.id()).collect()
}

/// By an autoscaler that is in sight, or by any controller that goes through the `scale` subresource.
fn is_autoscaled(checkup: &Checkup, live: &Object) -> bool {
    let scalers =
        checkup.snapshot.all_seen().filter(|other| matches!(other.kind(), Kind::HorizontalPodAutoscaler | Kind::Other));
    scalers.filter_map(target_of).any(|target| target == live.id()) || Managers::is_scaled_by_controller(live)
}

/// The manifest to apply so as to undo the edits. An autoscaler keeps its count of replicas.
pub fn restorable(checkup: &Checkup, manifest: &Object) -> Object {
    let mut manifest = manifest.clone();
    if checkup.snapshot.found(&manifest.id()).is_some_and(|live| is_autoscaled(checkup, live)) {
        manifest.remove(&["spec", "replicas"]);
    }
    manifest
}

impl fmt::Display for Edit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.object, self.change)?;
        match (&self.manager, self.time) {
            (Some(manager), Some(time)) => write!(f, ", by {manager} at {time} ({} ago)", short_duration(age(time))),
            (Some(manager), None) => write!(f, ", by {manager}"),
            (None, _) => f.write_str(", and the server has no record of who did it"),
        }
    }
}
