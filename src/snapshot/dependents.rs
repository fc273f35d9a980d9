//! What goes with an object when it is deleted, or when its pods are replaced.
//!
//! Only what may be data is sought. Owner references are followed upwards from it, since no list gives an object's
//! dependents, and a chain that cannot be followed is then known to be broken.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::{Answer, ClusterSnapshot, Read, Unknown};
use crate::cluster::ListScope;
use crate::manifest::data::{DataRisk, may_hold_data};
use crate::manifest::needs::{has_pvcs, mounts};
use crate::manifest::{Fields, Kind, Object, ObjectId};

const INSTANCE_LABEL: &str = "app.kubernetes.io/instance";

#[derive(Clone, Debug)]
pub struct Dependent {
    pub object: Object,
    pub link: Link,
}

/// Why one object goes with another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    /// By owner references, at any depth.
    Owned,
    /// By a StatefulSet's `whenDeleted` policy.
    Retention,
    /// By a StatefulSet's `whenScaled` policy.
    ScaledAway,
    /// The PVC is terminating, and only the pods that mount it hold it back.
    LastPod,
    /// It is a released PV, and is itself given a policy that reclaims it.
    Reclaimed,
    /// It is itself given owners of which none exists.
    Ownerless,
    /// It is in the Namespace.
    Content,
    /// It is of the kind that the CRD defines.
    Instance,
}

impl Link {
    /// What befalls the dependent, to follow its name in a sentence.
    pub fn describe(self, carrier: &str) -> String {
        match self {
            Self::ScaledAway => {
                format!("would be deleted by scaling {carrier} down, as its whenScaled policy is Delete")
            }
            Self::LastPod => format!("was deleted, and lives only as long as the present pods of {carrier}"),
            Self::Reclaimed => "has no PVC, and would be deleted at once by its new reclaim policy".to_owned(),
            Self::Ownerless => "would be deleted at once, as none of its new owners exists".to_owned(),
            _ => format!("would be deleted with {carrier}"),
        }
    }
}

/// Which custom kinds are searched for data.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Breadth {
    /// The known stores and backups. What else a Job makes to go with itself is its own affair.
    Likely,
    /// All that may be data.
    All,
    /// Those, and the Secrets of every namespace, since an operator may make any.
    Operated,
}

#[derive(Default)]
pub(super) struct DependentIndex {
    by_owner_uid: HashMap<String, Vec<Dependent>>,
    broken: Vec<BrokenChain>,
    /// The lists of PVCs, PVs and Namespaces that failed, then those of other likely data, then the rest.
    unlisted: [Vec<Unknown>; 3],
}

/// Some data with an owner that could not be read, and whose own owners are therefore unknown.
struct BrokenChain {
    data: Object,
    owner: ObjectId,
    unknown: Unknown,
}

impl ClusterSnapshot {
    /// `object` is as it will be when it is deleted. One that does not exist yet has no UID.
    pub fn taken_by_deletion(&self, object: &Object) -> Answer<Dependent> {
        let mut answer = Answer::new();
        let link = match object.kind() {
            Kind::Namespace => Link::Content,
            Kind::CustomResourceDefinition => Link::Instance,
            _ => Link::Retention,
        };
        let held = answer.absorb(self.held_by(object));
        answer.found.extend(held.into_iter().map(|object| Dependent { object, link }));
        if !object.uid().is_empty() {
            self.add_owned(object, &mut answer);
            self.add_terminating(object, |_| true, &mut answer);
        }
        answer.found = answer.found.into_iter().unique_by(|dependent| dependent.object.id()).collect();
        answer
    }

    /// What goes with the object even if it is deleted without the objects that it owns.
    pub fn held_by(&self, object: &Object) -> Answer<Object> {
        match object.kind() {
            Kind::Namespace => Answer::clone(&self.contents_of(object.name())),
            Kind::CustomResourceDefinition => self.instances_of(object),
            _ => self.pvcs_deleted_with(object),
        }
    }

    /// For a workload that becomes `after`. `before` is `None` where it is created, perhaps over an earlier one's pods.
    pub fn taken_by_rollout(&self, before: Option<&Object>, after: &Object, replaces_pods: bool) -> Answer<Dependent> {
        let mut answer = Answer::new();
        let replicas = |workload: &Object| workload.int("spec.replicas").unwrap_or(1);
        let mut leaving = None;
        if after.kind() == Kind::StatefulSet && has_pvcs(after) {
            leaving = self.scaled_away(before, after, &mut answer);
        }
        if let Some(before) = before {
            let shrinks = replicas(after) < replicas(before) || leaving.as_ref().is_some_and(|gone| !gone.is_empty());
            let loses_its_pod = |pvc: &Object| {
                let ordinal = before.pvc_ordinal(pvc.name()).zip(leaving.as_ref());
                replaces_pods || ordinal.is_none_or(|(ordinal, leaving)| leaving.contains(ordinal))
            };
            if replaces_pods || shrinks {
                self.add_terminating(before, loses_its_pod, &mut answer);
            }
        }
        answer
    }

    /// Everything in the namespace that someone put there, as metadata alone.
    fn contents_of(&self, namespace: &str) -> std::rc::Rc<Answer<Object>> {
        self.contents.get(self, namespace.to_owned(), || {
            let mut answer = Answer { unknown: self.dead_apis().collect(), ..Answer::new() };
            // Endpoints follow their Service, and listing them draws a deprecation warning.
            for kind in
                self.catalog.listable().into_iter().filter(|kind| kind.is_namespaced && kind.kind != "Endpoints")
            {
                answer.add(self.list(&ListScope::new(kind, Some(namespace)).metadata_only()));
            }
            answer.found.retain(|object| {
                let is_stock = matches!(
                    (object.kind(), object.name()),
                    (Kind::ServiceAccount, "default") | (Kind::ConfigMap, "kube-root-ca.crt")
                );
                !is_stock && (!has_owner(object) || object.is_kept() || DataRisk::of(object).is_some())
            });
            answer
        })
    }

    /// A CRD takes every instance with it, in every namespace.
    fn instances_of(&self, definition: &Object) -> Answer<Object> {
        let (mut answer, group, kind) =
            (Answer::new(), definition.text("spec.group"), definition.text("spec.names.kind"));
        match self.catalog.preferred(group, kind) {
            Ok(resource) => answer.add(self.list(&ListScope::new(resource, None).metadata_only())),
            Err(_) if definition.holding("Established").is_some() && !definition.is_terminating() => {
                let reason = super::Reason::Failed("no version of that kind is served".into());
                answer.unknown.push(self.unknown_object(&ObjectId::new(group, kind, None, ""), reason));
            }
            Err(_) => {}
        }
        answer
    }

    fn pvcs_deleted_with(&self, set: &Object) -> Answer<Object> {
        let mut answer = Answer::new();
        if set.kind() == Kind::StatefulSet
            && self.as_stateful_set(set).or_note(&mut answer.unknown).is_some_and(|set| set.deletes_pvcs_when_deleted())
        {
            answer.add(self.pvcs_of(set));
            answer.found.retain(|pvc| set.pvc_ordinal(pvc.name()).is_some());
        }
        answer
    }

    /// Adds the PVCs that the `whenScaled` policy deletes, and returns the ordinals that lose their pods.
    fn scaled_away(&self, before: Option<&Object>, after: &Object, answer: &mut Answer<Dependent>) -> Option<Leaving> {
        let then = self.as_stateful_set(after).or_note(&mut answer.unknown)?;
        let now = before.and_then(|set| self.as_stateful_set(set).or_note(&mut answer.unknown));
        let leaving = Leaving { now: now.map_or(0..0, |set| set.ordinals()), then: then.ordinals() };
        if !then.deletes_pvcs_when_scaled() {
            return Some(leaving);
        }
        // The controller also takes the pods that an earlier set of this name left, or that it has yet to remove.
        let pod_at =
            |ordinal| Kind::Pod.named(after.namespace().unwrap_or_default(), &format!("{}-{ordinal}", after.name()));
        let counts = |pod: &Object| before.is_some() || pod.controller().is_none();
        match self.pvcs_of(after) {
            Read::Known(pvcs) => {
                for pvc in pvcs {
                    let Some(ordinal) = after.pvc_ordinal(pvc.name()).filter(|at| !leaving.then.contains(at)) else {
                        continue;
                    };
                    let mut pod = || self.listed(&pod_at(ordinal)).or_note(&mut answer.unknown).flatten();
                    if leaving.contains(ordinal) || pod().is_some_and(|pod| counts(&pod)) {
                        answer.found.push(Dependent { object: pvc, link: Link::ScaledAway });
                    }
                }
            }
            Read::Unknown(unknown) if before.is_none() || !leaving.is_empty() => answer.unknown.push(unknown),
            Read::Unknown(unknown) => answer.not_checked.push(unknown),
        }
        Some(leaving)
    }

    fn add_terminating(
        &self,
        workload: &Object,
        loses_its_pod: impl Fn(&Object) -> bool,
        answer: &mut Answer<Dependent>,
    ) {
        // A pod that has ended holds a PVC back just as well.
        let pvcs = self.pvcs_of(workload).or_note(&mut answer.unknown).into_iter().flatten();
        let held = pvcs.filter(|pvc| pvc.is_terminating() && loses_its_pod(pvc));
        answer.found.extend(held.map(|object| Dependent { object, link: Link::LastPod }));
    }

    fn add_owned(&self, owner: &Object, answer: &mut Answer<Dependent>) {
        let has_operator = may_hold_data(owner.group(), owner.kind_name());
        let breadth = match owner.namespace() {
            None if has_operator => Breadth::Operated,
            _ if owner.kind().runs_once() => Breadth::Likely,
            _ => Breadth::All,
        };
        let namespace = owner.namespace();
        let index = self
            .dependents
            .get(self, (namespace.map(str::to_owned), breadth), || self.index_owners(namespace, breadth));
        answer.found.extend(index.by_owner_uid.get(owner.uid()).into_iter().flatten().cloned());
        let [volumes, likely, others] = index.unlisted.clone();
        answer.unknown.extend(volumes);
        // Deleting these without their dependents would leave pods or endpoints behind, and they hardly own a backup.
        let is_unlikely =
            !has_operator && (owner.pod_template().is_some() || owner.kind() == Kind::Service || owner.is_custom());
        if is_unlikely { &mut answer.not_checked } else { &mut answer.unknown }.extend(likely);
        answer.not_checked.extend(others);
        for chain in index.broken.iter().filter(|chain| chain.owner != owner.id()) {
            let matters = has_operator || chain.data.kind() != Kind::Secret && may_lead_to(chain, owner);
            if matters { &mut answer.unknown } else { &mut answer.not_checked }.push(chain.unknown.clone());
        }
    }

    /// A namespaced object can own only what is in its namespace, and a cluster-scoped one anything.
    fn index_owners(&self, namespace: Option<&str>, breadth: Breadth) -> DependentIndex {
        let mut index = DependentIndex::default();
        let [volumes, likely, others] = &mut index.unlisted;
        let pvcs = self.pvc_index(namespace).or_note(volumes);
        let mut data: Vec<_> = pvcs.iter().flat_map(|pvcs| pvcs.all.clone()).collect();
        for kind in [Kind::PersistentVolume, Kind::Namespace].into_iter().filter(|_| namespace.is_none()) {
            data.extend(self.list_kind(kind, None).or_note(volumes).into_iter().flatten());
        }
        for kind in self.custom_kinds().filter(|kind| kind.is_namespaced || namespace.is_none()) {
            let is_likely = DataRisk::is_likely_for(&kind.group, &kind.kind);
            if is_likely || breadth != Breadth::Likely && may_hold_data(&kind.group, &kind.kind) {
                let scope = ListScope::new(kind, namespace);
                // Only a finalizer or an annotation makes the others data.
                let listed = match is_likely {
                    true => self.list(&scope).or_note(likely),
                    false => self.list(&scope.metadata_only()).or_note(others),
                };
                data.extend(listed.into_iter().flatten().filter(|object| DataRisk::of(object).is_some()));
            }
        }
        // A Secret can be the key to some data only where there is some.
        if !data.is_empty()
            && (namespace.is_some() || breadth == Breadth::Operated)
            && let Ok(secrets) = self.catalog.of(Kind::Secret)
        {
            data.extend(
                self.list(&ListScope::new(secrets, namespace).metadata_only()).or_note(likely).into_iter().flatten(),
            );
        }
        let mut held = Vec::new();
        for pvc in pvcs.iter().flat_map(|pvcs| &pvcs.terminating) {
            let pods = self.list_kind(Kind::Pod, pvc.namespace()).or_note(likely).into_iter().flatten();
            held.extend(pods.filter(|pod| mounts(pod, &pvc.id())).map(|pod| (pvc.clone(), pod)));
        }
        for object in data.iter().filter(|object| has_owner(object)) {
            self.climb(object, Dependent { object: object.clone(), link: Link::Owned }, &mut index);
        }
        for (pvc, pod) in held {
            self.climb(&pod, Dependent { object: pvc, link: Link::LastPod }, &mut index);
        }
        index
    }

    /// Files the dependent under each owner of `start`, and each of theirs.
    fn climb(&self, start: &Object, dependent: Dependent, index: &mut DependentIndex) {
        let (mut seen, mut due) = (HashSet::default(), vec![start.clone()]);
        while let Some(object) = due.pop() {
            for (id, uid) in self.owners_of(&object) {
                // A generic ephemeral volume is scratch space, made to go with its pod.
                let is_scratch = id.known_kind() == Kind::Pod
                    && object.kind() == Kind::PersistentVolumeClaim
                    && object.name().strip_prefix(&id.name).is_some_and(|volume| volume.starts_with('-'));
                if is_scratch || !seen.insert(uid.clone()) {
                    continue;
                }
                index.by_owner_uid.entry(uid.clone()).or_default().push(dependent.clone());
                match self.get(&id) {
                    Read::Known(owner) => due.extend(owner.filter(|owner| owner.uid() == uid)),
                    Read::Unknown(unknown) => {
                        index.broken.push(BrokenChain { data: dependent.object.clone(), owner: id, unknown });
                    }
                }
            }
        }
    }

    /// Each owner's identity and UID.
    pub fn owners_of(&self, object: &Object) -> Vec<(ObjectId, String)> {
        let owner = |reference: &serde_json::Value| {
            let group = reference.text("apiVersion").split_once('/').map_or("", |(group, _)| group);
            let (kind, name) = (reference.text("kind"), reference.text("name"));
            let is_namespaced = self.catalog.preferred(group, kind).map_or(true, |resource| resource.is_namespaced);
            (
                ObjectId::new(group, kind, object.namespace().filter(|_| is_namespaced), name),
                reference.text("uid").to_owned(),
            )
        };
        object.items("metadata.ownerReferences").iter().map(owner).collect()
    }

    /// Like [`Self::get`], from the list of its kind, since a role may allow `list` and not `get`.
    fn listed(&self, id: &ObjectId) -> Read<Option<Object>> {
        let scope = self.catalog.serving(id).map(|resource| ListScope::new(resource, id.namespace.as_deref()));
        match scope.as_ref().ok().and_then(|scope| self.loaded_list(scope)) {
            Some(listed) => listed.clone().map(|listed| listed.get(id).cloned()),
            None => self.list_named(&id.group, &id.kind, id.namespace.as_deref()).map(|_| None),
        }
    }
}

/// The ordinals of a StatefulSet before and after a change.
struct Leaving {
    now: std::ops::Range<i64>,
    then: std::ops::Range<i64>,
}

impl Leaving {
    fn contains(&self, ordinal: i64) -> bool {
        self.now.contains(&ordinal) && !self.then.contains(&ordinal)
    }

    fn is_empty(&self) -> bool {
        self.now.is_empty() || self.then.start <= self.now.start && self.then.end >= self.now.end
    }
}

fn has_owner(object: &Object) -> bool {
    !object.items("metadata.ownerReferences").is_empty()
}

/// Any object may be at the top of a broken chain. But a workload cannot be deleted without its dependents, and in
/// a shared namespace some neighbour's chain is often unreadable, so for a workload there must be some sign of it.
fn may_lead_to(chain: &BrokenChain, owner: &Object) -> bool {
    let instance = owner.label(INSTANCE_LABEL);
    owner.pod_template().is_none() && !owner.is_custom()
        || chain.owner.name.starts_with(owner.name())
        || mounts(owner, &chain.data.id())
        || instance.is_some() && instance == chain.data.label(INSTANCE_LABEL)
}
