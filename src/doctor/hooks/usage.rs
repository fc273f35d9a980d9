//! Whether anything live needs a hook. What cannot be ruled out counts as a need.

use std::collections::HashMap;

use super::State;
use crate::doctor::checkup::WORKLOADS;
use crate::doctor::{Checkup, LoadedRelease};
use crate::health::{self, Surroundings};
use crate::manifest::data::DataRisk;
use crate::manifest::references::Certainty;
use crate::manifest::uses::{role_of, service_accounts_of};
use crate::manifest::waits::{Via, WaitGraph};
use crate::manifest::{Fields, Kind, Object, ObjectId, needs};
use crate::plan::{HookEvent, Operation};
use crate::snapshot::{Answer, Unknown, UserIndex};
use std::collections::BTreeSet;

pub struct Usage<'a> {
    checkup: &'a Checkup,
    /// One reason for each object that something needs.
    needed: HashMap<ObjectId, String>,
}

/// What a hook's pods refer to, and the release's hooks that give their ServiceAccount its RBAC permissions.
fn needs_of(job: &Object, loaded: &LoadedRelease) -> Vec<ObjectId> {
    let mut needed: Vec<_> = needs::references(job).into_iter().map(|need| need.id).collect();
    let bindings = loaded
        .hooks
        .iter()
        .map(|hook| &hook.object)
        .filter(|hook| service_accounts_of(hook).any(|service_account| needed.contains(&service_account)));
    let grants: Vec<_> = bindings.flat_map(|binding| [binding.id(), role_of(binding)]).collect();
    needed.extend(grants);
    needed
}

/// `None` while a Job or Pod has not ended, and for anything else.
fn result_of(object: &Object) -> Option<State> {
    match object.kind() {
        Kind::Job if object.holding("Complete").is_some() => Some(State::Finished),
        Kind::Job => object.holding("Failed").map(|_| State::Failed),
        Kind::Pod if object.text("status.phase") == "Succeeded" => Some(State::Finished),
        Kind::Pod => (object.text("status.phase") == "Failed").then_some(State::Failed),
        _ => None,
    }
}

impl Checkup {
    /// Has the snapshot note all the reads that the states of the hooks depend on.
    pub(in crate::doctor) fn ask_about_hooks(&self) {
        self.possibly_used().iter().for_each(|id| _ = self.snapshot.users_of(id, Certainty::Possible));
        self.snapshot
            .seen_of_kind(Kind::Secret)
            .filter(|live| self.is_hook_in_reach(live))
            .for_each(|hook| _ = self.opened_by(hook));
    }

    /// The hooks that others may name, and the ServiceAccounts that hooks grant permissions to.
    fn possibly_used(&self) -> BTreeSet<ObjectId> {
        let hooks = self.snapshot.all_seen().filter(|live| self.is_hook_in_reach(live) && !live.kind().is_data());
        let is_granted = |id: &ObjectId| matches!(id.known_kind(), Kind::Role | Kind::ClusterRole);
        hooks.flat_map(|hook| service_accounts_of(hook).chain([hook.id()])).filter(|id| !is_granted(id)).collect()
    }

    /// The snapshot goes by the records of every release around.
    fn opened_by(&self, secret: &Object) -> Answer<Object> {
        self.snapshot.opened_by(secret, &UserIndex::default())
    }
}

impl<'a> Usage<'a> {
    pub fn of(checkup: &'a Checkup) -> Self {
        let mut usage = Self { checkup, needed: HashMap::new() };
        usage.add_users();
        usage.add_waiters();
        usage.add_recorded_pods();
        usage.add_later_hooks();

        usage.add_grants();
        usage
    }

    fn add(&mut self, id: ObjectId, user: &Object, how: &str) {
        self.needed.entry(id).or_insert_with(|| format!("{} {how}", user.id().short()));
    }

    /// A workload counts even with no pods, since its next one would need the same.
    fn add_users(&mut self) {
        for id in self.checkup.possibly_used() {
            let Answer { found, unknown, .. } = self.checkup.snapshot.users_of(&id, Certainty::Possible);
            match found.iter().find(|user| result_of(user).is_none()) {
                Some(user) if user.pod_template().is_none() => self.add(id, user, "names it"),
                Some(user) if id.known_kind() == Kind::ServiceAccount => self.add(id, user, "runs as it"),
                Some(user) => self.add(id, user, "mounts or reads it"),
                None if unknown.is_empty() => {}
                None => _ = self.needed.insert(id, Unknown::not_checked(&unknown)),
            }
        }
    }

    fn add_waiters(&mut self) {
        let checkup = self.checkup;
        let all = WORKLOADS.into_iter().flat_map(|kind| checkup.snapshot.seen_of_kind(kind));
        let users: Vec<_> = all.filter(|live| live.pod_template().is_some() && result_of(live).is_none()).collect();
        // The pods of these workloads wait for nothing that their templates do not, and are many.
        let is_a_copy = |live: &Object| {
            live.kind() == Kind::Pod
                && live.controller().is_some_and(|owner| matches!(owner.text("apiVersion"), "apps/v1" | "batch/v1"))
        };
        let graph =
            WaitGraph::of(checkup.snapshot.all_seen().filter(|live| live.namespace().is_some() && !is_a_copy(live)));
        for user in users {
            for wait in graph.waits_of(&user.id()).iter().filter(|wait| wait.via != Via::Reference) {
                wait.targets.iter().for_each(|target| self.add(target.clone(), user, "waits for it"));
            }
        }
    }

    /// A workload that is missing now needs its hooks once it is applied again.
    fn add_recorded_pods(&mut self) {
        let loaded_releases =
            self.checkup.loaded_releases.iter().chain(&self.checkup.neighbours).filter(|loaded| loaded.is_installed());
        for user in loaded_releases.flat_map(|loaded| &loaded.objects).filter(|user| !user.kind().runs_once()) {
            needs::references(user).into_iter().for_each(|need| self.add(need.id, user, "needs it, as recorded"));
        }
    }

    /// A hook that an upgrade, a test or a delete will run may need what only the install made.
    fn add_later_hooks(&mut self) {
        for loaded in self.checkup.loaded_releases.iter().chain(&self.checkup.neighbours) {
            let is_to_come = |event: &&HookEvent| match loaded.is_installed() {
                true => !Operation::Install.events().contains(event),
                false => **event == HookEvent::PostDelete && loaded.version.owes_post_delete(),
            };
            let is_remade = |id: &ObjectId, event: HookEvent| {
                let events = [event, event.pair().filter(|_| loaded.is_installed()).map_or(event, |[pre, _]| pre)];
                loaded
                    .hooks
                    .iter()
                    .any(|hook| hook.object.id() == *id && events.iter().any(|event| hook.events.contains(event)))
            };
            for hook in loaded.hooks.iter().filter(|hook| hook.object.pod_template().is_some()) {
                let needed = needs_of(&hook.object, loaded);
                for event in hook.events.iter().filter(is_to_come) {
                    for id in needed.iter().filter(|id| !is_remade(id, *event)) {
                        self.add(id.clone(), &hook.object, &format!("needs it as a {event} hook"));
                    }
                }
            }
        }
    }

    fn add_grants(&mut self) {
        let checkup = self.checkup;
        for binding in checkup
            .snapshot
            .seen_of_kind(Kind::RoleBinding)
            .chain(checkup.snapshot.seen_of_kind(Kind::ClusterRoleBinding))
        {
            let by_service_account =
                service_accounts_of(binding).find_map(|service_account| match self.needed.get(&service_account) {
                    Some(reason) => Some(format!("it grants permissions to {}, and {reason}", service_account.short())),
                    None => self.unseen(service_account.namespace.as_deref()),
                });
            let person = binding.items("subjects").iter().find(|subject| subject.text("kind") != "ServiceAccount");
            let reason =
                by_service_account.or(person.map(|person| format!("it grants permissions to {}", person.text("name"))));
            if reason.is_some() || !checkup.is_hook_in_reach(binding) {
                self.add(role_of(binding), binding, "grants it");
            }
            self.needed.extend(reason.map(|reason| (binding.id(), reason)));
        }
    }

    /// Why users in the namespace may have been missed.
    fn unseen(&self, namespace: Option<&str>) -> Option<String> {
        let kind =
            WORKLOADS.into_iter().find(|kind| !kind.is_data() && self.checkup.snapshot.is_blind(*kind, namespace))?;
        Some(format!("a {} may need it, and those could not be read", kind.name()))
    }

    fn unknown_owner(&self, hook: &Object) -> Option<String> {
        let mut damaged = self.checkup.damaged.iter().map(|(history, _)| &history.id);
        let release = damaged.find(|id| hook.namespace().is_none_or(|namespace| namespace == id.namespace))?;
        Some(format!("it may be a hook of {}, whose record cannot be read", release.name))
    }

    pub fn judge(&self, hook: &Object, loaded: Option<&LoadedRelease>) -> (State, String) {
        let (kind, result) = (hook.kind(), result_of(hook));
        let data = match kind {
            _ if hook.is_kept() => Some("it is marked keep, so it is never deleted"),
            Kind::CustomResourceDefinition => Some("its instances would go with it"),
            _ if DataRisk::of(hook).is_some() => Some("deleting it takes --purge"),
            _ => None,
        };
        if let Some(reason) = data {
            return (State::Data, reason.to_owned());
        }
        if kind == Kind::CronJob {
            return (State::Running, "it starts Jobs on a schedule".into());
        }
        if kind.has_pods() && result.is_none() {
            let summary = health::completion(hook, &Surroundings::default()).summary;
            return (
                State::Running,
                if kind.runs_once() { "it has not ended".into() } else { format!("a workload, {summary}") },
            );
        }
        let need = self.needed.get(&hook.id()).cloned().or_else(|| self.by_its_nature(hook));
        let doubt = || {
            self.unseen(hook.namespace()).or_else(|| self.unknown_owner(hook).filter(|_| loaded.is_none())).or_else(
                || under_way(loaded?).filter(|_| result.is_none() || loaded.and_then(LoadedRelease::holder).is_some()),
            )
        };
        let opened = self.checkup.opened_by(hook);
        match (need.or_else(doubt), opened.found.first()) {
            // Naming a deleted release takes its hooks that are in use, and must not take a password.
            (Some(reason), data) if loaded.is_none_or(LoadedRelease::is_installed) || data.is_none() => {
                (State::InUse, reason)
            }
            (_, Some(data)) => (State::Data, format!("it may hold the password of {}", data.id().short())),
            _ if !opened.unknown.is_empty() => (State::InUse, Unknown::not_checked(&opened.unknown)),
            _ => (result.unwrap_or(State::Unused), String::new()),
        }
    }

    fn by_its_nature(&self, hook: &Object) -> Option<String> {
        let checkup = self.checkup;
        let is_aggregated = || {
            let mut labels = hook.at("metadata.labels").as_object().into_iter().flatten();
            labels.any(|(key, _)| key.contains("aggregate-to"))
        };
        match hook.kind() {
            Kind::ClusterRole if is_aggregated() => Some("it is aggregated into other roles".into()),
            Kind::Role | Kind::ClusterRole
                if checkup.snapshot.is_blind(Kind::RoleBinding, hook.namespace())
                    || hook.namespace().is_none() && checkup.snapshot.is_blind(Kind::ClusterRoleBinding, None) =>
            {
                Some("a binding may grant it, and those could not be read".into())
            }
            Kind::RoleBinding | Kind::ClusterRoleBinding if hook.at("roleRef").is_null() => {
                Some("it could not be read".into())
            }
            Kind::Job | Kind::Pod | Kind::ConfigMap | Kind::Secret | Kind::ServiceAccount => None,
            Kind::Role | Kind::ClusterRole | Kind::RoleBinding | Kind::ClusterRoleBinding => None,
            Kind::Service if let Some(selector) = hook.pod_selector() => {
                let mut users = WORKLOADS.into_iter().flat_map(|kind| checkup.snapshot.seen_of_kind(kind));
                let served = users.find(|user| {
                    let labels = user.pod_template().map(|template| template.at("metadata.labels"));
                    user.namespace() == hook.namespace()
                        && result_of(user).is_none()
                        && labels.is_some_and(|labels| selector.matches_labels(labels))
                });
                served.map(|user| format!("it serves {}", user.id().short()))
            }
            _ => Some("it takes effect just by being there".into()),
        }
    }
}

/// A run makes a ServiceAccount before the Job that needs it, so for a moment nothing seems to.
fn under_way(loaded: &LoadedRelease) -> Option<String> {
    match loaded.holder() {
        Some(holder) => Some(format!("{holder} is changing its release")),
        None => loaded.code().is_pending().then(|| format!("its release is {}", loaded.code())),
    }
}
