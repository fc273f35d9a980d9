//! What a guard sees: the run, and the cluster as the earlier changes will leave it.

use foldhash::HashSet;

use super::change::{Cause, Change, Delete, DeleteMode, Operation};
use super::data_map::{DataMap, Threat};
use super::facts::{Motive, RunFacts};
use super::permissions::Flag;
use super::projection::Projection;
use crate::manifest::data::{DataRisk, may_have_data};
use crate::manifest::references::Certainty;
use crate::manifest::{Fields, Kind, Object, ObjectId};
use crate::plan::{Intent, SourceKind};
use crate::release::ships_crd;
use crate::release::{Ownership, is_hook, is_record_of};
use crate::snapshot::{Answer, ClusterSnapshot, Dependent, Link, Read, may_be_a_key};

#[derive(Clone, Copy)]
pub struct Scene<'a> {
    pub facts: &'a RunFacts<'a>,
    pub snapshot: &'a ClusterSnapshot,
    pub projection: &'a Projection,
    /// What is deleted together with the change in hand.
    pub together: Option<&'a HashSet<ObjectId>>,
}

impl Scene<'_> {
    pub fn allows(&self, flag: &Flag) -> bool {
        self.facts.permissions.has(flag)
    }

    pub fn purges_data(&self) -> bool {
        self.facts.permissions.purges_data()
    }

    pub fn shown(&self, id: &ObjectId) -> String {
        self.facts.shown(id)
    }

    /// The object as it is now, unless an earlier change deletes it.
    pub fn live(&self, id: &ObjectId) -> Read<Option<Object>> {
        if self.projection.is_removed(id) { Read::Known(None) } else { self.snapshot.get(id) }
    }

    /// Whether an earlier change, or one made together with this one, deletes the object.
    pub fn is_going(&self, id: &ObjectId) -> bool {
        self.projection.is_removed(id) || self.together.is_some_and(|together| together.contains(id))
    }

    pub fn ownership(&self, live: &Object) -> Ownership {
        Ownership::of(live, self.facts.release())
    }

    /// A hook that a deleted release had to leave behind is for whoever still runs it.
    pub fn ownership_of_hook(&self, live: &Object) -> Ownership {
        let is_deleted = |owner: &crate::plan::ReleaseId| matches!(self.snapshot.releases(Some(&owner.namespace)), Read::Known(all) if !all.is_installed(owner));
        match self.ownership(live) {
            Ownership::Other(owner) if is_hook(live) && is_deleted(&owner) => Ownership::Ours,
            ownership => ownership,
        }
    }

    /// Whether the object is a hook that belongs to no other release.
    pub fn is_leftover_hook(&self, live: &Object) -> bool {
        is_hook(live) && !matches!(self.ownership_of_hook(live), Ownership::Other(_))
    }

    /// Whether the release may change the object as its own. Helm before 3.2 set no ownership label.
    pub fn holds(&self, live: &Object) -> bool {
        match self.ownership(live) {
            Ownership::Ours => true,
            // A CRD that moves from `crds/` to `templates/` never had a label.
            Ownership::Unstamped
                if live.kind() == Kind::CustomResourceDefinition
                    && self
                        .facts
                        .history
                        .current()
                        .is_ok_and(|latest| latest.is_some_and(|latest| ships_crd(&latest, live))) =>
            {
                true
            }
            Ownership::Unstamped => self.facts.draft.store.is_helm() && self.facts.recorded.contains_key(&live.id()),
            Ownership::Other(_) => false,
        }
    }

    /// Whether the Secret may hold a value that its source would not give again. A chart may generate one.
    pub fn may_be_generated(&self, secret: &Object) -> bool {
        let is_in =
            |manifest: &Object, key| ["data", "stringData"].iter().any(|field| manifest.at(field).get(key).is_some());
        let has_all_keys =
            |manifest| secret.at("data").as_object().into_iter().flatten().all(|(key, _)| is_in(manifest, key));
        secret.kind() == Kind::Secret
            && (self.facts.plan.bundle.source.kind == SourceKind::Chart
                || !self.facts.manifests().get(&secret.id()).is_some_and(has_all_keys))
    }

    /// The data that the Secret may open and that stays.
    pub fn opened_by(&self, secret: &Object) -> Answer<Object> {
        let mut answer = self.snapshot.opened_by(secret, Some(self.facts));
        // One workload may encrypt what another stores, so a generated key may open any data of its release.
        if may_be_a_key(secret)
            && self.holds(secret)
            && self.facts.may_have_data()
            && self.facts.looks_generated(secret)
        {
            let data = answer.absorb(self.release_data());
            answer.found.extend(data);
        }
        answer.found.retain(|data| !self.is_going(&data.id()));
        answer
    }

    /// The live PVCs and custom resources that hold the release's data, and that stay.
    pub fn release_data(&self) -> Answer<Object> {
        let (mut answer, facts) = (Answer::new(), self.facts);
        for manifest in facts.manifests().values().chain(facts.ever_recorded()).filter(|it| may_have_data(it)) {
            match manifest.kind() {
                Kind::PersistentVolumeClaim => answer.add(self.snapshot.pvc(&manifest.id())),
                _ if manifest.pod_template().is_some() => answer.add(self.snapshot.pvcs_of(manifest)),
                _ => answer.add(self.live(&manifest.id()).map(|live| live.filter(|it| DataRisk::of(it).is_some()))),
            }
        }
        answer.found.retain(|data| !self.is_going(&data.id()) && !matches!(self.ownership(data), Ownership::Other(_)));
        answer
    }

    /// Whether the application goes on after the run, in another form than it has now.
    pub fn changes_the_application(&self) -> bool {
        let applies = !self.projection.applied().is_empty() || !self.projection.hooks_left().is_empty();
        applies && self.facts.phase.intent != Intent::Remove && self.facts.purpose != Motive::Undo
    }

    /// Whether hooks are yet to run that may delete anything. The guards are asked again once they have.
    pub fn awaits_hooks(&self) -> bool {
        self.projection.has_run_code && !self.projection.is_history
    }

    /// The objects that will still refer to `target`. A workload that is applied counts as its manifest has it.
    pub fn users_of(&self, target: &ObjectId, least: Certainty) -> Answer<Object> {
        let mut answer = self.snapshot.users_of(target, least);
        answer.found.retain(|user| !self.projection.applied().contains_key(&user.id()) && self.stays(user));
        let applied = self.projection.users_of(target, least).into_iter();
        answer.found.extend(applied.filter(|user| !self.together.is_some_and(|going| going.contains(&user.id()))));
        answer
    }

    /// Like [`Self::outlasts`], and false for a pod that a rollout replaces.
    fn stays(&self, user: &Object) -> bool {
        let is_rolled = |id: ObjectId| self.projection.applied().contains_key(&id) || self.projection.is_touched(&id);
        !workload_of(user).is_some_and(is_rolled) && self.outlasts(user)
    }

    /// The workload or other object that controls this one, if that can be read.
    pub fn controller_of(&self, object: &Object) -> Option<Object> {
        let id = self.owner_ids(object, workload_of(object)).into_iter().next()?;
        if let Read::Known(owner) = self.snapshot.get(&id) { owner } else { None }
    }

    /// False if the object, or an owner above it, is being deleted or goes in this run.
    pub fn outlasts(&self, user: &Object) -> bool {
        if user.is_terminating() || self.is_going(&user.id()) {
            return false;
        }
        let workload = workload_of(user);
        let (mut due, mut seen) = (self.owner_ids(user, workload), HashSet::default());
        while let Some(id) = due.pop() {
            if self.is_going(&id) {
                return false;
            }
            // An owner that cannot be read is not known to go.
            if seen.insert(id.clone())
                && let Read::Known(Some(owner)) = self.snapshot.get(&id)
            {
                due.extend(self.owner_ids(&owner, None));
            }
        }
        true
    }

    fn owner_ids(&self, object: &Object, workload: Option<ObjectId>) -> Vec<ObjectId> {
        workload.map_or_else(|| self.snapshot.owners_of(object).into_iter().map(|(id, _)| id).collect(), |id| vec![id])
    }

    /// What the cluster deletes because of the change, other than what goes anyway.
    pub fn taken_along(&self, change: &Change) -> Answer<Dependent> {
        let mut answer = match &change.operation {
            Operation::Delete(delete) if takes_more(delete) => self.snapshot.taken_by_deletion(&delete.object),
            Operation::Apply(apply) if apply.wanted.kind().is_workload() => {
                let before =
                    apply.after.as_ref().and_then(|_| self.projection.foresee(&change.id, change.live.as_ref()));
                let after = apply.after.as_ref().unwrap_or(&apply.wanted);
                let replaces_pods =
                    change.live.as_ref().is_some_and(|live| live.at("spec.template") != after.at("spec.template"));
                self.snapshot.taken_by_rollout(before.as_ref(), after, replaces_pods)
            }
            Operation::Rollout(rollout) => {
                self.snapshot.taken_by_rollout(Some(&rollout.before), &rollout.after(), rollout.replicas.is_none())
            }
            _ => Answer::new(),
        };
        if let (Some(apply), Some(live)) = (change.as_apply(), &change.live) {
            for threat in answer.absorb(DataMap::added_threats(DataMap::around(self), live, &apply.wanted)) {
                let link = match threat {
                    Threat::Reclaimed => Link::Reclaimed,
                    Threat::Ownerless => Link::Ownerless,
                    _ => continue,
                };
                answer.found.push(Dependent { object: live.clone(), link });
            }
        }
        answer.found.retain(|Dependent { object, .. }| {
            !self.is_going(&object.id())
                && !self.projection.volumes.vacated.contains(&object.id())
                && !is_record_of(object, &self.facts.history.id)
        });
        // An owned Secret matters only as the key to some data.
        for Dependent { object, link } in std::mem::take(&mut answer.found) {
            let is_plain_secret =
                link == Link::Owned && object.kind() == Kind::Secret && DataRisk::of(&object).is_none();
            if !is_plain_secret || !answer.absorb(self.opened_by(&object)).is_empty() {
                answer.found.push(Dependent { object, link });
            }
        }
        answer
    }

    /// The deletion of an object that exists now or that an earlier change creates. `None` if it is neither.
    pub fn deletion_of(&self, manifest: &Object, cause: Cause) -> Option<Change> {
        let id = manifest.id();
        if self.projection.volumes.vacated.contains(&id) && !self.projection.volumes.refilled.contains(&id) {
            return None;
        }
        let mut unread = Vec::new();
        let live = self.live(&id).or_note(&mut unread).flatten();
        let object = self.projection.foresee(&id, live.as_ref()).or((!unread.is_empty()).then(|| manifest.clone()))?;
        let delete = Delete { object, cause, mode: DeleteMode::WithDependents, successor: None, unread: unread.pop() };
        Some(Change { id, live, operation: Operation::Delete(delete) })
    }

    /// The deletion of an object that a list has found.
    pub fn deletion_of_live(&self, live: &Object, cause: Cause, mode: DeleteMode) -> Change {
        let object = self.projection.foresee(&live.id(), Some(live)).unwrap_or_else(|| live.clone());
        let delete = Delete { object, cause, mode, successor: None, unread: None };
        Change { id: live.id(), live: Some(live.clone()), operation: Operation::Delete(delete) }
    }
}

/// The search from an owner covers every depth, and what is in a Namespace is all of its contents.
fn takes_more(delete: &Delete) -> bool {
    let is_namespace = delete.object.kind() == Kind::Namespace;
    match (&delete.mode, &delete.cause) {
        (DeleteMode::Orphaning | DeleteMode::Reclaiming, _) => false,
        // What it holds is being deleted whatever becomes of its finalizers.
        (DeleteMode::DroppingFinalizers(_), _) => !is_namespace,
        (_, Cause::Along { link, .. }) => is_namespace || matches!(link, Link::Instance | Link::Ownerless),
        _ => true,
    }
}

/// The built-in workload that controls a pod, known without reading its ReplicaSet.
fn workload_of(pod: &Object) -> Option<ObjectId> {
    let controller =
        pod.controller().filter(|owner| pod.kind() == Kind::Pod && owner.text("apiVersion") == "apps/v1")?;
    let (name, namespace) = (controller.text("name"), pod.namespace()?);
    match Kind::of("apps", controller.text("kind")) {
        Kind::ReplicaSet => {
            let deployment = name.strip_suffix(pod.label("pod-template-hash")?)?.strip_suffix('-')?;
            Some(Kind::Deployment.named(namespace, deployment))
        }
        kind => kind.is_workload().then(|| kind.named(namespace, name)),
    }
}
