//! What a reviewer agreed to, as digests. The serialized form is part of a saved preview, which is a stored format.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::preview::Preview;
use crate::manifest::{Fields, Kind, Object, ObjectId};
use crate::release::digest;
use crate::report::{Failure, abridge};

/// By the name of each object, as seen from the release's namespace.
type Digests = BTreeMap<String, String>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reviewed {
    /// Of the source, the values and the arguments.
    pub fingerprint: String,
    pub(super) steps: Vec<String>,
    /// Each object that the run touches and that exists, less its status.
    before: Digests,
    /// The same once the run is over, or `deleted`.
    after: Digests,
}

impl Reviewed {
    /// The hint for a saved preview that can no longer be run or resumed.
    pub const SAVE_ANEW: &str = "save a new preview with `diff --save`, and review that";

    /// The preview must have kept the objects' versions.
    pub fn of(preview: &Preview) -> Self {
        let (request, mut before, mut after) = (&preview.request, Digests::new(), Digests::new());
        let key = |id: &ObjectId| id.seen_from(&request.history.id.namespace);
        let manifests: BTreeMap<_, _> =
            request.plan.bundle.objects.iter().map(|manifest| (manifest.id(), manifest)).collect();
        let state = |object: &Object| state_of(object, manifests.get(&object.id()).copied());
        for change in &preview.summary.changes {
            let Some((live, result)) = &change.versions else { continue };
            if let Some(live) = live {
                before.insert(key(&change.id), state(live));
            }
            after.insert(key(&change.id), state(result));
        }
        for removal in &preview.summary.removals {
            if let Some(live) = &removal.live {
                before.insert(key(&removal.id), format!("{} {}", live.uid(), state(live)));
            }
            after.entry(key(&removal.id)).or_insert_with(|| "deleted".to_owned());
        }
        let steps = preview.steps_to_run().map(str::to_owned).collect();
        Self { fingerprint: request.fingerprint.clone(), steps, before, after }
    }

    /// How the objects of a later preview differ. If the reviewed run `has_begun`, a part of it may be done.
    pub(super) fn difference(&self, preview: &Preview, has_begun: bool) -> Option<String> {
        let (now, request) = (Self::of(preview), &preview.request);
        // To leave an object to another release is within a consent to delete it.
        let spared: Vec<_> =
            request.options.spared.keys().map(|id| id.seen_from(&request.release().namespace)).collect();
        let absent = if has_begun { absent_from_revision(preview) } else { Vec::new() };
        let is_edited = |name: &String| {
            // A step that is done has applied it, and does not run again.
            let is_lost = !now.after.contains_key(name) && absent.contains(name);
            let (then, found) = (self.before.get(name), now.before.get(name));
            let may_be_own_doing = then.is_none() || found.is_none() || found == now.after.get(name);
            is_lost || then != found && !(has_begun && may_be_own_doing)
        };
        let goes_otherwise = |name: &String| match has_begun {
            true => !self.after.contains_key(name),
            false => self.after.get(name) != now.after.get(name),
        };
        let those = |differs: &dyn Fn(&String) -> bool| {
            let all = self.after.keys().merge(now.after.keys()).dedup();
            let names: Vec<_> = all.filter(|name| !spared.contains(name) && differs(name)).collect();
            (!names.is_empty()).then(|| abridge(&names, 5))
        };
        if let Some(objects) = those(&is_edited) {
            return Some(format!("these objects have changed since the preview was saved: {objects}"));
        }
        those(&goes_otherwise).map(|objects| format!("the run would no longer do what was reviewed to {objects}"))
    }

    /// The refusal of a saved preview that no longer holds.
    pub fn stale(reason: &str) -> Failure {
        Failure::refused(format!("{reason}; nothing was changed")).hint(Self::SAVE_ANEW)
    }
}

/// The names of the objects that the run's revision records and the cluster lacks. A Job may go by itself.
fn absent_from_revision(preview: &Preview) -> Vec<String> {
    let request = &preview.request;
    let recorded = preview.version.as_ref().and_then(|version| version.objects().ok()).unwrap_or_default();
    let placed = preview.cluster.catalog().placed(recorded, &request.plan.bundle.release.namespace);
    let lasting = placed.iter().filter(|object| !object.kind().runs_once()).map(Object::id);
    lasting
        .filter(|id| !preview.previewed.contains_key(id))
        .map(|id| id.seen_from(&request.release().namespace))
        .collect()
}

/// Without what an autoscaler decides, and what the server generates anew for each dry run.
pub(super) fn state_of(object: &Object, manifest: Option<&Object>) -> String {
    let mut object = object.essence();
    if manifest.is_some_and(|manifest| manifest.at("spec.replicas").is_null()) {
        object.remove(&["spec", "replicas"]);
    }
    match object.kind() {
        Kind::Service => {
            for field in ["clusterIP", "clusterIPs", "healthCheckNodePort"] {
                object.remove(&["spec", field]);
            }
            let ports = object.edit().pointer_mut("/spec/ports").and_then(Value::as_array_mut);
            for port in ports.into_iter().flatten().filter_map(Value::as_object_mut) {
                port.remove("nodePort");
            }
        }
        Kind::Job | Kind::Pod => {
            object = Value::from_iter(object.containers().map(|container| container["image"].clone())).into()
        }
        _ => {}
    }
    digest(object.json().to_string().as_bytes(), 16)
}
