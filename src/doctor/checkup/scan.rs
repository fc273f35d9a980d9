//! The reads: first the metadata of everything, then in full only what that shows to matter.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::Checkup;
use super::bodies::is_worth_keeping;
use super::examine::CLUSTER_KINDS;
use crate::cluster::{Cluster, ListScope};
use crate::health;
use crate::manifest::data::may_have_data;
use crate::manifest::uses::service_accounts_of;
use crate::manifest::{Kind, Object};
use crate::release::checkpoint::Transfer;
use crate::release::is_hook;
use crate::report::Result;
use crate::snapshot::Sieve;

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

impl Checkup {
    /// Finds the hooks, what is being deleted, and which of the recorded objects exist.
    pub(super) async fn scan(&mut self, cluster: &Cluster) -> Result<()> {
        let recorded: Vec<_> = (self.loaded_releases.iter())
            .flat_map(|loaded| loaded.objects.iter().chain(loaded.ever_run.values().map(|hook| &hook.object)))
            .cloned()
            .collect();
        let ids: HashSet<_> = recorded.iter().map(Object::id).collect();
        let own = self.reach.namespace().map(|name| Kind::Namespace.global(name));
        let matters = |object: &Object| {
            let id = object.id();
            is_hook(object) || object.is_terminating() || ids.contains(&id) || own == Some(id)
        };
        // Endpoints follow their Service, and listing them draws a deprecation warning.
        let mut kinds = self.snapshot.catalog().listable();
        kinds.retain(|resource| resource.kind != "Endpoints");
        if !self.depth.searches {
            let likely = self.likely_kinds();
            kinds.retain(|resource| likely.contains(&(resource.group.clone(), resource.kind.clone())));
        }
        // What the rules need in full is listed so at once, which saves both the metadata and two rounds.
        let is_whole =
            |scope: &ListScope| WORKLOADS.iter().chain(&CLUSTER_KINDS).any(|kind| *kind == scope.resource.known_kind());
        let (whole, brief): (Vec<_>, Vec<_>) = kinds
            .into_iter()
            .map(|kind| ListScope::new(kind, self.reach.namespace()))
            .partition(|scope| self.is_examined && is_whole(scope));
        let manifests: HashMap<_, _> = self.listed_manifests().map(|one| (one.id(), one.clone())).collect();
        let has_news =
            |live: &Object| manifests.get(&live.id()).is_some_and(|manifest| is_worth_keeping(manifest, live));
        let mut sieves: Vec<_> =
            brief.iter().map(|scope| Sieve { scope: scope.clone().metadata_only(), keeps: &matters }).collect();
        sieves.extend(self.body_scopes().into_iter().map(|scope| Sieve { scope, keeps: &has_news }));
        self.snapshot.survey(cluster, &sieves, &whole).await?;

        let scanned = brief.iter().chain(&whole).filter(|scope| !self.snapshot.has_failed_to_list(scope));
        let scanned: HashSet<_> = scanned.map(|scope| (&*scope.resource.group, &*scope.resource.kind)).collect();
        let is_unscanned = |object: &Object| {
            !scanned.contains(&(object.group(), object.kind_name()))
                || object.namespace().is_some_and(|namespace| !self.reach.covers(namespace))
        };
        let has_status = |object: &Object| {
            health::has_readiness(object)
                && !WORKLOADS.contains(&object.kind())
                && self.snapshot.seen(&object.id()).is_some()
        };
        let mut wanted: Vec<_> = recorded.into_iter().filter(|one| is_unscanned(one) || has_status(one)).collect();
        if self.is_examined && !self.lists_bodies() {
            let lacks_body =
                |one: &&Object| !WORKLOADS.contains(&one.kind()) && self.snapshot.seen(&one.id()).is_some();
            wanted.extend(self.examined().filter(lacks_body).cloned());
        }
        let has_telling_body = |live: &&Object| match live.kind() {
            Kind::Namespace => live.is_terminating() && self.reach.covers(live.name()),
            Kind::RoleBinding | Kind::ClusterRoleBinding | Kind::Service => is_hook(live),
            Kind::MutatingWebhookConfiguration | Kind::ValidatingWebhookConfiguration => is_hook(live),
            _ => false,
        };
        wanted.extend(self.snapshot.all_seen().filter(has_telling_body).cloned());
        if !scanned.contains(&("", Kind::Namespace.name())) {
            wanted.extend(self.reach.namespace().map(|name| Object::stub(&Kind::Namespace.global(name))));
        }
        // A swap of volumes that is half done leaves its revision unfinished.
        for loaded in self.loaded_releases().filter(|loaded| self.is_examined && !loaded.code().is_complete()) {
            if loaded.objects.iter().any(may_have_data) {
                wanted.push(Object::stub(&Transfer::secret_id(loaded.id())));
            }
        }
        self.snapshot.survey_each(cluster, &wanted).await
    }

    /// The kinds to list without a search. What a named release has now is cheaper to read by name.
    fn likely_kinds(&self) -> HashSet<(String, String)> {
        let always = WORKLOADS.iter().chain(&CLUSTER_KINDS);
        let mut kinds: HashSet<_> = always.map(|kind| (kind.group().to_owned(), kind.name().to_owned())).collect();
        for loaded in &self.loaded_releases {
            let present: HashSet<_> = loaded.objects.iter().map(Object::id).collect();
            // What the last update dropped may be stuck in `Terminating`.
            let before = loaded.history.readable().rev().nth(1).into_iter().flat_map(|it| it.objects()).flatten();
            let before = self.snapshot.catalog().placed(before, &loaded.id().namespace);
            let dropped = before.iter().map(Object::id).filter(|id| !present.contains(id));
            let listed = present.iter().filter(|_| !self.reach.is_by_name()).chain(loaded.ever_run.keys()).cloned();
            kinds.extend(listed.chain(dropped).map(|id| (id.group.clone(), id.kind.clone())));
        }
        kinds
    }

    /// The namespaces to list workloads in: the one in reach, and others that its releases or hooks extend to.
    fn find_namespaces(&self) -> Vec<Option<String>> {
        let Some(own) = self.reach.namespace() else { return vec![None] };
        let recorded = self.snapshot.all_seen().filter_map(|live| live.id().namespace.clone());
        let bindings =
            self.snapshot.seen_of_kind(Kind::RoleBinding).chain(self.snapshot.seen_of_kind(Kind::ClusterRoleBinding));
        let granted = bindings.filter(|binding| self.is_hook_in_reach(binding)).flat_map(service_accounts_of);
        let all: BTreeSet<_> =
            recorded.chain(granted.filter_map(|id| id.namespace.clone())).chain([own.to_owned()]).collect();
        all.into_iter().map(Some).collect()
    }

    pub(super) async fn read_workloads(&mut self, cluster: &Cluster) -> Result<()> {
        self.namespaces = self.find_namespaces();
        let lists = self.namespaces.iter().flat_map(|namespace| WORKLOADS.map(|kind| (kind, namespace.as_deref())));
        let scopes: Vec<_> = lists.filter_map(|(kind, at)| cluster.scope(kind, at).ok()).collect();
        self.snapshot.survey(cluster, &[], &scopes).await
    }

    /// All that the states of the hooks depend on.
    pub(super) async fn read_users(&mut self, cluster: &Cluster) -> Result<()> {
        // A Secret's type and keys tell whether it is a password, which matters only beside data.
        let is_wanted = |live: &&Object| self.is_hook_in_reach(live) && !self.snapshot.around(live).pvcs.is_empty();
        let secrets: Vec<_> = self.snapshot.seen_of_kind(Kind::Secret).filter(is_wanted).cloned().collect();
        self.snapshot.survey_each(cluster, &secrets).await?;
        loop {
            self.judged_leftovers();
            if !self.snapshot.load(cluster).await? {
                return Ok(());
            }
        }
    }
}
