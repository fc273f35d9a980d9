//! The recorded objects in full, and the others that they point at.

use itertools::Itertools;

use super::{Checkup, LoadedRelease, Reach, WORKLOADS};
use crate::cluster::{Cluster, ListScope};
use crate::doctor::edits::{is_compared, may_be_edited};
use crate::health::has_readiness;
use crate::lint::wiring::{self, ObjectPresence, Pods};
use crate::manifest::{Fields, Kind, Object, ObjectId, Selector, keys};
use crate::release::History;
use crate::report::Result;
use crate::snapshot::Read;

impl Checkup {
    /// The manifests whose live objects the rules compare or check.
    pub(super) fn examined(&self) -> impl Iterator<Item = &Object> {
        self.loaded_releases()
            .filter(|loaded| loaded.is_installed())
            .flat_map(LoadedRelease::lasting)
            .filter(|manifest| is_compared(manifest))
    }

    /// Whether so many objects are examined that they are listed kind by kind, and not read by name.
    pub(super) fn lists_bodies(&self) -> bool {
        self.is_examined && self.reach == Reach::Cluster
    }

    /// Those that the lists of [`Self::body_scopes`] are searched for.
    pub(super) fn listed_manifests(&self) -> impl Iterator<Item = &Object> {
        self.examined().filter(|_| self.lists_bodies())
    }

    /// One list for each recorded kind and store.
    pub(super) fn body_scopes(&self) -> Vec<ListScope> {
        let installed = self.loaded_releases().filter(|loaded| loaded.is_installed());
        let scopes = installed.flat_map(|loaded| loaded.objects.iter().filter_map(|one| self.body_scope(loaded, one)));
        scopes.unique().collect()
    }

    /// Workloads are listed whole, and what else has a status is read by name in any case.
    fn body_scope(&self, loaded: &LoadedRelease, manifest: &Object) -> Option<ListScope> {
        if !self.lists_bodies() || WORKLOADS.contains(&manifest.kind()) || has_readiness(manifest) {
            return None;
        }
        let scope =
            ListScope::new(self.snapshot.catalog().exact(manifest).ok()?, None).labelled(ownership_label(loaded));
        Some(if manifest.kind() == Kind::Secret { scope.field("type", "!=", keys::RECORD_TYPE) } else { scope })
    }

    /// Whether a list had the object, and so would have kept its body if that differed from the manifest.
    fn was_sifted(&self, manifest: &Object, live: &Object) -> bool {
        self.recorder(&manifest.id()).is_some_and(|loaded| {
            ownership_label(loaded).matches(live)
                && self.body_scope(loaded, manifest).is_some_and(|scope| !self.snapshot.has_failed_to_list(&scope))
        })
    }

    /// Reads by name what the lists lacked, and what differs from its manifest, for its field managers.
    pub(super) async fn read_bodies(&mut self, cluster: &Cluster) -> Result<()> {
        let is_wanted = |manifest: &&Object| match self.snapshot.seen_whole(&manifest.id()) {
            Some(live) => may_be_edited(manifest, live),
            None => self.snapshot.seen(&manifest.id()).is_some_and(|live| !self.was_sifted(manifest, live)),
        };
        let wanted = self.examined().filter(|manifest| self.snapshot.found(&manifest.id()).is_none()).filter(is_wanted);
        let wanted = wanted.cloned().collect_vec();
        self.snapshot.survey_each(cluster, &wanted).await?;
        loop {
            let needs = self.loaded_releases().flat_map(|loaded| self.live_of(loaded)).flat_map(wiring::needs_of);
            needs.for_each(|id| _ = self.presence(&id));
            if !self.snapshot.load(cluster).await? {
                break;
            }
        }
        Ok(())
    }

    /// The live objects of an installed release.
    pub(in crate::doctor) fn live_of<'a>(&'a self, loaded: &'a LoadedRelease) -> impl Iterator<Item = &'a Object> {
        let ids = loaded.lasting().filter(|_| loaded.is_installed()).map(Object::id);
        ids.filter(|id| !self.snapshot.is_unreadable(id)).filter_map(|id| self.snapshot.seen(&id))
    }

    pub(in crate::doctor) fn presence(&self, id: &ObjectId) -> ObjectPresence {
        // Of a recorded object, all that the checks read is at hand.
        let is_read = self.recorder(id).is_some_and(|loaded| loaded.is_installed() && self.reach.includes(loaded.id()));
        match self.snapshot.seen(id) {
            _ if self.snapshot.is_unreadable(id) => ObjectPresence::Unknown,
            Some(live) if is_read => ObjectPresence::Found(live.clone()),
            None if is_read => ObjectPresence::Absent,
            // Without its CRD, something else is meant to serve it, if anything is.
            _ if id.kind.starts_with("Gateway") && self.snapshot.catalog().serving(id).is_err() => {
                ObjectPresence::Unknown
            }
            _ => match self.snapshot.get(id) {
                Read::Known(Some(live)) => ObjectPresence::Found(live),
                Read::Known(None) => ObjectPresence::Absent,
                Read::Unknown(_) => ObjectPresence::Unknown,
            },
        }
    }

    /// The Secrets that the release has, mounts, serves or has an operator make.
    pub(in crate::doctor) fn secrets_of(&self, loaded: &LoadedRelease) -> Vec<Object> {
        let ids = self.live_of(loaded).flat_map(|live| [live.id()].into_iter().chain(wiring::needs_of(live)));
        let found = ids.filter(|id| id.known_kind() == Kind::Secret).unique().map(|id| self.presence(&id));
        found
            .filter_map(|presence| if let ObjectPresence::Found(secret) = presence { Some(secret) } else { None })
            .collect()
    }

    /// A sentence for each certificate that cannot be judged.
    pub(super) fn unreadable_certificates<'a>(&self, of: impl IntoIterator<Item = &'a LoadedRelease>) -> Vec<String> {
        let secrets = of.into_iter().filter(|_| self.is_examined).flat_map(|loaded| self.secrets_of(loaded));
        let ids = secrets.filter(wiring::is_unreadable_certificate).map(|secret| secret.id()).unique();
        ids.map(|id| format!("the tls.crt of {} is not a PEM certificate", id.seen_from(""))).collect()
    }

    pub(in crate::doctor) fn pod_sources(&self) -> Pods<'_> {
        let namespaces = self.snapshot.seen_of_kind(Kind::Service).filter_map(Object::namespace).dedup();
        let is_unknown =
            |at: &&str| WORKLOADS.iter().any(|kind| !kind.is_data() && self.snapshot.is_blind(*kind, Some(at)));
        Pods::of(self.snapshot.all_seen().filter(|live| !live.at("spec").is_null()), namespaces.filter(is_unknown))
    }

    /// A checkup of a namespace or a cluster leaves out their earlier revisions. One that cannot be read stays left out.
    pub async fn read_histories(&mut self, cluster: &Cluster, is_wanted: impl Fn(&LoadedRelease) -> bool) {
        let is_partial = |loaded: &LoadedRelease| !self.reach.is_by_name() && loaded.version.revision() > 1;
        let wanted =
            self.loaded_releases.iter().enumerate().filter(|(_, loaded)| is_partial(loaded) && is_wanted(loaded));
        let read = cluster
            .each(wanted, async |(index, loaded)| Some((index, History::load(cluster, loaded.id()).await.ok()?)));
        for (index, history) in read.await.into_iter().flatten() {
            let loaded = self
                .loaded_releases
                .get_mut(index)
                .filter(|loaded| history.next_revision() == loaded.history.next_revision());
            loaded.into_iter().for_each(|loaded| loaded.history.records.clone_from(&history.records));
        }
    }
}

fn ownership_label(loaded: &LoadedRelease) -> Selector {
    if loaded.version.store.is_helm() {
        Selector::equal(keys::MANAGED_BY, "Helm")
    } else {
        Selector::exists(keys::RELEASE)
    }
}

/// Whether a rule reads the body of a listed object. The rest are dropped as they arrive.
pub(super) fn is_worth_keeping(manifest: &Object, live: &Object) -> bool {
    wiring::is_checked(live) || may_be_edited(manifest, live)
}
