//! What the changes so far will have done to the cluster.

use std::cell::RefCell;

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

use crate::manifest::apply::{overlay, sendable};
use crate::manifest::references::Certainty;
use crate::manifest::{Fields, Object, ObjectId};
use crate::snapshot::UserIndex;

#[derive(Default)]
pub struct Projection {
    /// As their manifests have them.
    applied: IndexMap<ObjectId, Object>,
    removed: HashSet<ObjectId>,
    /// What is restarted or scaled, with the count if it is scaled.
    touched: HashMap<ObjectId, Option<u32>>,
    /// The hooks that run and stay.
    hooks_left: IndexMap<ObjectId, Object>,
    /// What the server says that it will make of the applied workloads that have PVCs.
    pub forecasts: HashMap<ObjectId, Object>,
    /// Whether it tells what the run has done, where otherwise it foresees that.
    pub is_history: bool,
    /// The CRDs that are created or changed.
    pub new_definitions: Vec<Object>,
    /// Whether code has run whose result cannot be foreseen.
    pub has_run_code: bool,
    /// Whether a step has waited, which gives controllers time to make more objects.
    pub has_waited: bool,
    pub volumes: VolumeMoves,
    /// What the applied manifests refer to, and those that are yet to be indexed. Most runs never ask.
    users: RefCell<(UserIndex, Vec<Object>)>,
}

/// What the run does to the volumes behind PVCs.
#[derive(Default)]
pub struct VolumeMoves {
    /// The PVCs whose volumes become a checkpoint.
    pub vacated: HashSet<ObjectId>,
    /// Those that get a volume with data on it.
    pub refilled: HashSet<ObjectId>,
    /// Those that are, or come to be, as their new manifest or template asks.
    pub fitted: HashSet<ObjectId>,
    /// Whether the incoming data has passwords of its own.
    pub brings_keys: bool,
    /// Whether the run takes up the swap that an earlier one began.
    pub finishes_swap: bool,
}

impl VolumeMoves {
    /// Whether these immutable fields of a StatefulSet are only its templates, and its PVCs follow them.
    pub fn refits(&self, set: &Object, fields: &[String]) -> bool {
        let is_its =
            |pvc: &ObjectId| pvc.namespace.as_deref() == set.namespace() && set.pvc_ordinal(&pvc.name).is_some();
        fields == ["spec.volumeClaimTemplates"] && self.fitted.iter().any(is_its)
    }
}

impl Projection {
    /// A copy for steps that run only after a failure, when it is not known how far the others got.
    pub fn after_a_failure(&self) -> Self {
        Self {
            applied: self.applied.clone(),
            touched: self.touched.clone(),
            hooks_left: self.hooks_left.clone(),
            new_definitions: self.new_definitions.clone(),
            has_run_code: true,
            users: RefCell::new((UserIndex::default(), self.applied.values().cloned().collect())),
            ..Self::default()
        }
    }

    pub fn apply(&mut self, manifest: Object) {
        if manifest.int("spec.replicas").is_some() {
            self.touched.entry(manifest.id()).and_modify(|replicas| *replicas = None);
        }
        self.users.get_mut().1.push(manifest.clone());
        self.applied.insert(manifest.id(), manifest);
    }

    pub fn remove(&mut self, id: &ObjectId) {
        self.applied.shift_remove(id);
        self.hooks_left.swap_remove(id);
        self.touched.remove(id);
        self.removed.insert(id.clone());
    }

    pub fn touch(&mut self, id: ObjectId, replicas: Option<u32>) {
        let count = self.touched.entry(id).or_default();
        *count = replicas.or(*count);
    }

    pub fn leave_hook(&mut self, manifest: Object) {
        self.hooks_left.insert(manifest.id(), manifest);
    }

    pub fn applied(&self) -> &IndexMap<ObjectId, Object> {
        &self.applied
    }

    pub fn hooks_left(&self) -> &IndexMap<ObjectId, Object> {
        &self.hooks_left
    }

    /// Whether the object that exists now is deleted. Another of its name may have been created since.
    pub fn is_removed(&self, id: &ObjectId) -> bool {
        self.removed.contains(id)
    }

    pub fn is_touched(&self, id: &ObjectId) -> bool {
        self.touched.contains_key(id)
    }

    pub fn creates(&self, id: &ObjectId) -> bool {
        self.applied.contains_key(id) || self.hooks_left.contains_key(id)
    }

    /// `live`, with what is applied to it and its scaling laid over it.
    pub fn foresee(&self, id: &ObjectId, live: Option<&Object>) -> Option<Object> {
        let mut foreseen = live.or(self.applied.get(id)).or(self.hooks_left.get(id))?.clone();
        // A manifest that cannot be sent has failed its own step.
        if let Some(Ok(applied)) = self.applied.get(id).map(sendable) {
            overlay(foreseen.edit(), applied.json());
        }
        if let Some(Some(replicas)) = self.touched.get(id) {
            foreseen.set(&["spec", "replicas"], *replicas);
        }
        Some(foreseen)
    }

    /// The applied manifests that refer to `target`.
    pub fn users_of(&self, target: &ObjectId, least: Certainty) -> Vec<Object> {
        let (index, unindexed) = &mut *self.users.borrow_mut();
        unindexed.drain(..).for_each(|manifest| index.add(&manifest));
        let is_current =
            |user: &&Object| self.applied.get(&user.id()).is_some_and(|now| std::ptr::eq(now.json(), user.json()));
        index.users(target, least).filter(is_current).cloned().collect()
    }
}
