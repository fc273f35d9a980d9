//! The reads: first the metadata of everything, then in full only what that shows to matter.

use std::collections::{BTreeSet, HashSet};
use std::sync::Mutex;

use super::Survey;
use crate::cluster::{ApiError, Cluster, Scope, locked};
use crate::health;
use crate::manifest::uses::{NAMEABLE, accounts_of, mentions};
use crate::manifest::{Kind, Object, needs};
use crate::release::is_hook;
use crate::report::Result;

/// The kinds that run pods or are mounted by them. They are listed in full wherever there is something to judge.
pub(in crate::doctor) const WORKLOADS: [Kind; 7] = [
    Kind::Deployment,
    Kind::StatefulSet,
    Kind::DaemonSet,
    Kind::CronJob,
    Kind::Job,
    Kind::Pod,
    Kind::PersistentVolumeClaim,
];

impl Survey {
    /// Finds the hooks, what is being deleted, and which of the recorded objects exist.
    pub(super) async fn scan(&mut self, cluster: &Cluster) -> Result<()> {
        let recorded: Vec<_> = (self.cases.iter())
            .flat_map(|case| case.objects.iter().chain(case.ever_run.values().map(|hook| &hook.object)))
            .cloned()
            .collect();
        let ids: HashSet<_> = recorded.iter().map(Object::id).collect();
        let (own, custom) =
            (self.reach.namespace().map(|name| Kind::Namespace.global(name)), Mutex::new(HashSet::new()));
        let matters = |object: &Object| {
            let id = object.id();
            if object.kind() == Kind::Other && object.group().contains('.') && id.namespace.is_some() {
                locked(&custom).insert((id.group.clone(), id.kind.clone(), id.namespace.clone()));
            }
            is_hook(object) || object.is_terminating() || ids.contains(&id) || own == Some(id)
        };
        // Endpoints follow their Service, and listing them draws a deprecation warning.
        let kinds = self.catalog.listable().into_iter().filter(|resource| resource.kind != "Endpoints");
        let scopes: Vec<_> = kinds.map(|kind| Scope::new(kind, self.reach.namespace()).metadata_only()).collect();
        let listed = cluster.each(&scopes, |scope| cluster.list_where(scope, &matters)).await;
        let mut scanned = HashSet::new();
        for (scope, listed) in scopes.iter().zip(listed) {
            match listed {
                Ok((objects, _)) => {
                    scanned.insert((scope.resource.group.as_str(), scope.resource.kind.as_str()));
                    self.live.extend(objects.into_iter().map(|object| (object.id(), object)));
                }
                Err(error @ (ApiError::Unreachable(_) | ApiError::Login(_))) => return Err(error.into()),
                Err(error) => self.note_failed_list(scope, &error),
            }
        }

        let scope = |(group, kind, at): &(String, String, Option<String>)| {
            Some(Scope::new(self.catalog.preferred(group, kind).ok()?, at.as_deref()))
        };
        self.mentioners = locked(&custom).iter().filter_map(scope).collect();

        let is_unscanned = |object: &Object| {
            !scanned.contains(&(object.group(), object.kind_name()))
                || object.namespace().is_some_and(|namespace| !self.reach.covers(namespace))
        };
        let has_status = |object: &Object| {
            health::has_readiness(object) && !WORKLOADS.contains(&object.kind()) && self.live.contains_key(&object.id())
        };
        let mut wanted: Vec<_> = recorded.into_iter().filter(|one| is_unscanned(one) || has_status(one)).collect();
        let has_telling_body = |live: &&Object| match live.kind() {
            Kind::Namespace => live.is_terminating() && self.reach.covers(live.name()),
            Kind::RoleBinding | Kind::ClusterRoleBinding | Kind::Service => is_hook(live),
            Kind::MutatingWebhookConfiguration | Kind::ValidatingWebhookConfiguration => is_hook(live),
            _ => false,
        };
        wanted.extend(self.live.values().filter(has_telling_body).cloned());
        if self.is_blind(Kind::Namespace, None) {
            wanted.extend(self.reach.namespace().map(|name| Object::stub(&Kind::Namespace.global(name))));
        }
        self.read_each(cluster, &wanted).await;
        Ok(())
    }

    /// The namespaces to list workloads in: the one in reach, and others that its releases or hooks extend to.
    fn find_namespaces(&self) -> Vec<Option<String>> {
        let Some(own) = self.reach.namespace() else { return vec![None] };
        let recorded = self.live.keys().filter_map(|id| id.namespace.clone());
        let bindings = self.of_kind(Kind::RoleBinding).chain(self.of_kind(Kind::ClusterRoleBinding));
        let granted = bindings.filter(|binding| self.is_hook_in_reach(binding)).flat_map(accounts_of);
        let all: BTreeSet<_> =
            recorded.chain(granted.filter_map(|id| id.namespace.clone())).chain([own.to_owned()]).collect();
        all.into_iter().map(Some).collect()
    }

    pub(super) async fn read_workloads(&mut self, cluster: &Cluster) {
        self.namespaces = self.find_namespaces();
        let lists = self.namespaces.iter().flat_map(|namespace| WORKLOADS.map(|kind| (kind, namespace.as_deref())));
        self.read_lists(cluster, lists.filter_map(|(kind, at)| cluster.scope(kind, at).ok()).collect()).await;
        self.fill_areas();
    }

    pub(in crate::doctor) fn fill_areas(&mut self) {
        for object in self.live.values().filter(|live| matches!(live.kind(), Kind::Pod | Kind::PersistentVolumeClaim)) {
            let area = self.areas.entry(object.namespace().unwrap_or_default().to_owned()).or_default();
            if object.kind() == Kind::Pod { &mut area.pods } else { &mut area.claims }.push(object.clone());
        }
    }

    /// Whatever else may use a hook of the kinds that were found.
    pub(super) async fn read_users(&mut self, cluster: &Cluster) {
        let hooks: Vec<_> = self.live.values().filter(|live| self.is_hook_in_reach(live)).collect();
        let has = |kind| hooks.iter().any(|hook| hook.kind() == kind);
        let mut kinds = Vec::new();
        kinds.extend(has(Kind::Secret).then(|| self.catalog.of(Kind::ServiceAccount)));
        kinds.extend((has(Kind::Role) && !has(Kind::ClusterRole)).then(|| self.catalog.of(Kind::RoleBinding)));
        let namespaces = &self.namespaces;
        let in_each = |kind| namespaces.iter().map(move |at| Scope::new(std::sync::Arc::clone(&kind), at.as_deref()));
        let mut scopes: Vec<_> = kinds.into_iter().flatten().flat_map(in_each).collect();
        if has(Kind::ClusterRole) {
            scopes.extend(
                [Kind::RoleBinding, Kind::ClusterRoleBinding].iter().flat_map(|kind| cluster.scope(*kind, None)),
            );
        }
        // A script that waits for a hook may be mounted from a ConfigMap.
        let awaitable: HashSet<_> = hooks.iter().map(|hook| hook.namespace()).collect();
        let users =
            self.live.values().filter(|live| live.controller().is_none() && awaitable.contains(&live.namespace()));
        let mounted = users.flat_map(needs::references).map(|need| need.id);
        let scripts: Vec<_> =
            mounted.filter(|id| id.known_kind() == Kind::ConfigMap).map(|id| Object::stub(&id)).collect();
        let nameable: Vec<_> = hooks.iter().filter(|hook| NAMEABLE.contains(&hook.kind())).copied().cloned().collect();
        self.read_lists(cluster, scopes).await;
        // A Secret's keys tell whether it is a password, which matters only beside a volume.
        let has_claim = |hook: &&Object| !self.around(hook.namespace()).claims.is_empty();
        let secrets = nameable.iter().filter(|hook| hook.kind() == Kind::Secret).filter(has_claim).cloned();
        self.read_each(cluster, &secrets.chain(scripts).collect::<Vec<_>>()).await;
        self.read_mentioners(cluster, &nameable).await;
    }

    /// Keeps those Ingresses and custom resources that name one of the `hooks`.
    async fn read_mentioners(&mut self, cluster: &Cluster, hooks: &[Object]) {
        let ids: HashSet<_> = hooks.iter().map(Object::id).collect();
        let mut scopes = std::mem::take(&mut self.mentioners);
        scopes.retain(|scope| hooks.iter().any(|hook| hook.namespace() == scope.namespace.as_deref()));
        let names_one = |object: &Object| mentions(object).iter().any(|id| ids.contains(id));
        for (scope, listed) in
            scopes.iter().zip(cluster.each(&scopes, |scope| cluster.list_where(scope, &names_one)).await)
        {
            match listed {
                Ok((objects, _)) => self.live.extend(objects.into_iter().map(|object| (object.id(), object))),
                Err(error) => self.note_failed_list(scope, &error),
            }
        }
    }

    /// Each list replaces what was known of its kind, since that may have gone meanwhile.
    pub(super) async fn read_lists(&mut self, cluster: &Cluster, scopes: Vec<Scope>) {
        let listed = cluster.each(&scopes, |scope| cluster.list(scope)).await;
        for (scope, listed) in scopes.iter().zip(listed) {
            match listed {
                Ok(objects) => {
                    self.live.retain(|id, _| {
                        (&id.kind, &id.group) != (&scope.resource.kind, &scope.resource.group)
                            || scope.namespace.is_some() && id.namespace != scope.namespace
                    });
                    self.live.extend(objects.into_iter().map(|object| (object.id(), object)));
                }
                Err(error) => self.note_failed_list(scope, &error),
            }
        }
    }

    pub(super) async fn read_each(&mut self, cluster: &Cluster, objects: &[Object]) {
        let mut found = cluster.get_all(objects).await;
        for id in objects.iter().map(Object::id).collect::<HashSet<_>>() {
            match found.remove(&id) {
                Some(Ok(live)) => _ = self.live.insert(id, live),
                None => _ = self.live.remove(&id),
                Some(Err(error)) => {
                    let kind = self.catalog.serving(&id).map_or_else(|_| id.kind.clone(), |kind| kind.plural.clone());
                    self.note_gap(&kind, &error);
                    self.blind.insert((id.known_kind(), id.namespace.clone()));
                    self.unknown.insert(id);
                }
            }
        }
    }

    pub(super) fn note_failed_list(&mut self, scope: &Scope, error: &ApiError) {
        if !error.is_not_found() && error.code() != Some(405) {
            self.note_gap(&scope.resource.plural, error);
            self.blind.insert((scope.resource.known_kind(), scope.namespace.clone()));
        }
    }
}
