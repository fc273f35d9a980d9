//! Who uses an object.

use foldhash::HashMap;

use super::volumes::{stem_of, template_stems};
use super::{Answer, ClusterSnapshot, Unknown};
use crate::cluster::ListScope;
use crate::manifest::data::is_extension;
use crate::manifest::references::{self, Certainty};
use crate::manifest::{Kind, Object, ObjectId};
use crate::release::is_bookkeeping;

const WITH_PODS: [Kind; 6] =
    [Kind::Deployment, Kind::StatefulSet, Kind::DaemonSet, Kind::CronJob, Kind::Job, Kind::Pod];

/// The objects that refer to each object.
#[derive(Default)]
pub struct UserIndex(HashMap<ObjectId, Vec<(Object, Certainty)>>);

/// Some objects that may refer to others, in a namespace or in all.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Audience {
    Workloads(Option<String>),
    Kind(&'static str, &'static str, Option<String>),
    /// The namespaced custom resources there, or with no namespace the cluster-scoped ones.
    Custom(Option<String>),
    /// The custom resources of one group, anywhere.
    Group(String),
}

impl UserIndex {
    pub fn of(users: impl IntoIterator<Item = Object>) -> Self {
        let mut index = Self::default();
        users.into_iter().for_each(|user| index.add(&user));
        index
    }

    pub fn add(&mut self, user: &Object) {
        let stems = template_stems(user).map(|stem| (stem, Certainty::Definite));
        for (target, certainty) in references::of(user).into_iter().chain(stems) {
            self.0.entry(target).or_default().push((user.clone(), certainty));
        }
    }

    /// Those that refer to `target` with at least this certainty.
    pub fn users(&self, target: &ObjectId, least: Certainty) -> impl Iterator<Item = &Object> {
        let alias = match target.known_kind() {
            Kind::PersistentVolumeClaim => stem_of(target),
            _ => references::alias_of(target),
        };
        let entries = [Some(target.clone()), alias].into_iter().flatten().filter_map(|key| self.0.get(&key)).flatten();
        entries.filter(move |(_, certainty)| *certainty >= least).map(|(user, _)| user)
    }
}

impl ClusterSnapshot {
    /// The live objects that refer to `target`, whether or not they are still running.
    pub fn users_of(&self, target: &ObjectId, least: Certainty) -> Answer<Object> {
        self.users_among(audiences(target), target, least)
    }

    /// The pods and workloads among [`Self::users_of`].
    pub fn workloads_using(&self, target: &ObjectId) -> Answer<Object> {
        self.users_among(vec![Audience::Workloads(target.namespace.clone())], target, Certainty::Definite)
    }

    /// The pods, and all that makes pods. With no namespace: in all of them.
    pub fn workloads_in(&self, namespace: Option<&str>) -> Answer<Object> {
        let mut answer = Answer::new();
        for kind in WITH_PODS {
            answer.add(self.list_kind(kind, namespace));
        }
        answer
    }

    pub(super) fn users_among(&self, audiences: Vec<Audience>, target: &ObjectId, least: Certainty) -> Answer<Object> {
        let mut answer = Answer::new();
        for audience in audiences {
            let indexed = self.users.get(self, audience.clone(), || self.index_of(&audience));
            let (index, unknown) = &*indexed;
            answer.found.extend(index.users(target, least).filter(|user| user.id() != *target).cloned());
            answer.unknown.extend(unknown.iter().cloned());
        }
        answer
    }

    fn index_of(&self, audience: &Audience) -> (UserIndex, Vec<Unknown>) {
        let lists: Vec<_> = match audience {
            Audience::Workloads(namespace) => WITH_PODS.map(|kind| self.list_kind(kind, namespace.as_deref())).into(),
            Audience::Kind(group, kind, namespace) => vec![self.list_named(group, kind, namespace.as_deref())],
            Audience::Custom(namespace) => (self.custom_kinds())
                .filter(|kind| kind.is_namespaced == namespace.is_some())
                .map(|kind| self.list(&ListScope::new(kind, namespace.as_deref())))
                .collect(),
            Audience::Group(group) => {
                let kinds = self.custom_kinds().filter(|kind| kind.group == *group);
                kinds.map(|kind| self.list(&ListScope::new(kind, None))).collect()
            }
        };
        let mut unknown = Vec::new();
        let users = lists.into_iter().filter_map(|list| list.or_note(&mut unknown)).flatten();
        (UserIndex::of(users.filter(|user| !is_bookkeeping(user))), unknown)
    }
}

/// Where the users of an object of this kind can be.
fn audiences(target: &ObjectId) -> Vec<Audience> {
    let here = || target.namespace.clone();
    let of = |kind: Kind, namespace| Audience::Kind(kind.group(), kind.name(), namespace);
    let ingresses = |namespace| Audience::Kind("networking.k8s.io", "Ingress", namespace);
    let general = || vec![Audience::Workloads(here()), Audience::Custom(here()), Audience::Custom(None)];
    match (target.known_kind(), target.kind.as_str()) {
        (Kind::Secret, _) => {
            let storage = [of(Kind::PersistentVolume, None), of(Kind::StorageClass, None)];
            general().into_iter().chain([of(Kind::ServiceAccount, here()), ingresses(here())]).chain(storage).collect()
        }
        (Kind::ConfigMap, _) => general().into_iter().chain([ingresses(here())]).collect(),
        (Kind::ServiceAccount, _) => general(),
        (Kind::PersistentVolumeClaim, _) => vec![Audience::Workloads(here()), Audience::Custom(here())],
        (Kind::Role, _) => vec![of(Kind::RoleBinding, here())],
        (Kind::ClusterRole, _) => vec![of(Kind::RoleBinding, None), of(Kind::ClusterRoleBinding, None)],
        (Kind::PersistentVolume, _) => vec![of(Kind::PersistentVolumeClaim, None)],
        (Kind::StorageClass, _) => {
            vec![of(Kind::PersistentVolumeClaim, None), of(Kind::PersistentVolume, None), of(Kind::StatefulSet, None)]
        }
        _ if target.namespace.is_some() => Vec::new(),
        _ if is_extension(&target.group) => vec![Audience::Group(target.group.clone())],
        (_, "PriorityClass" | "RuntimeClass") => vec![Audience::Workloads(None)],
        (_, "IngressClass") => vec![ingresses(None)],
        _ => Vec::new(),
    }
}
