//! The state of a hook that is in the cluster. What cannot be ruled out counts as a need.
//!
//! `hooks list` and `doctor` show it, and the `in-use` guard deletes a hook that they found only if it is safe.

use std::fmt;

use serde::Serialize;

use crate::health::{self, Surroundings};
use crate::manifest::data::DataRisk;
use crate::manifest::references::Certainty;
use crate::manifest::uses::service_accounts_of;
use crate::manifest::{Fields, Kind, Object, ObjectId};
use crate::plan::ReleaseId;
use crate::release::{History, Lock, owner_of};
use crate::snapshot::{Answer, ClusterSnapshot, Releases, Unknown};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum HookState {
    Finished,
    Failed,
    Unused,
    Running,
    /// Something live mounts it, runs as it or waits for it, or that cannot be ruled out.
    InUse,
    Data,
    /// A release records it, and it is not in the cluster.
    Absent,
}

impl HookState {
    /// Whether deleting it can harm nothing that runs.
    pub fn is_safe(self) -> bool {
        matches!(self, Self::Finished | Self::Failed | Self::Unused)
    }
}

impl fmt::Display for HookState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

pub struct HookInquiry<'a> {
    pub snapshot: &'a ClusterSnapshot,
    /// Searched beside the hook's own namespace. `None` is every namespace.
    pub home: Option<&'a str>,
    /// The release of the run that asks, whose lock and pending revision are that run's own.
    pub own_run: Option<&'a ReleaseId>,
    /// Whether a binding is up for deletion too, and so holds its role only if it must stay itself.
    pub may_go: &'a dyn Fn(&Object) -> bool,
}

/// The search for one reason to keep a hook.
struct NeedSearch<'a> {
    inquiry: &'a HookInquiry<'a>,
    hook: &'a Object,
    owner: Option<&'a ReleaseId>,
    /// `None` if the records could not be read.
    releases: Option<&'a Releases>,
    reads: Answer<()>,
}

impl HookInquiry<'_> {
    /// With the reason for a state that is not safe. `owner` is the hook's release, if the caller has settled that.
    pub fn state_of(&self, hook: &Object, owner: Option<&ReleaseId>) -> (HookState, String) {
        if let Some(state) = state_by_nature(hook) {
            return state;
        }
        let (labelled, mut reads) = (owner_of(hook), Answer::new());
        let owner = owner.or(labelled.as_ref());
        let namespace = owner.map(|owner| owner.namespace.as_str()).or(hook.namespace()).or(self.home);
        let releases = self.snapshot.releases(namespace).or_note(&mut reads.unknown);
        let opened = self.snapshot.opened_by(hook, None);
        let mut search = NeedSearch { inquiry: self, hook, owner, releases: releases.as_deref(), reads };
        let need = search.need();
        let is_deleted = search.owning_history().is_some_and(|history| !history.is_installed());
        match (need, opened.found.first()) {
            // Naming a deleted release takes its hooks that are in use, and must not take a password.
            (Some(reason), data) if !is_deleted || data.is_none() => (HookState::InUse, reason),
            (_, Some(data)) => (HookState::Data, format!("it may hold the password of {}", data.id().short())),
            _ if !opened.unknown.is_empty() => (HookState::InUse, Unknown::not_checked(&opened.unknown)),
            _ => (result_of(hook).unwrap_or(HookState::Unused), String::new()),
        }
    }
}

/// The states that take no read to tell.
fn state_by_nature(hook: &Object) -> Option<(HookState, String)> {
    let is_aggregated = || {
        let mut labels = hook.at("metadata.labels").as_object().into_iter().flatten();
        labels.any(|(key, _)| key.contains("aggregate-to"))
    };
    let (state, reason) = match hook.kind() {
        _ if hook.is_kept() => (HookState::Data, "it is marked keep, so it is never deleted"),
        Kind::CustomResourceDefinition => (HookState::Data, "its instances would go with it"),
        _ if DataRisk::of(hook).is_some() => (HookState::Data, "deleting it takes --purge"),
        Kind::CronJob => (HookState::Running, "it starts Jobs on a schedule"),
        Kind::Job | Kind::Pod if result_of(hook).is_some() => return None,
        Kind::Job | Kind::Pod => (HookState::Running, "it has not ended"),
        kind if kind.has_pods() => {
            let summary = health::completion(hook, &Surroundings::default()).summary;
            return Some((HookState::Running, format!("a workload, {summary}")));
        }
        Kind::ClusterRole if is_aggregated() => (HookState::InUse, "it is aggregated into other roles"),
        Kind::RoleBinding | Kind::ClusterRoleBinding if hook.at("roleRef").is_null() => {
            (HookState::InUse, "it could not be read")
        }
        Kind::ConfigMap | Kind::Secret | Kind::ServiceAccount => return None,
        Kind::Role | Kind::ClusterRole | Kind::RoleBinding | Kind::ClusterRoleBinding => return None,
        Kind::Service if hook.pod_selector().is_some() => return None,
        _ => (HookState::InUse, "it takes effect just by being there"),
    };
    Some((state, reason.to_owned()))
}

/// `None` while a Job or Pod has not ended, and for anything else.
fn result_of(object: &Object) -> Option<HookState> {
    health::has_succeeded(object)
        .map(|has_succeeded| if has_succeeded { HookState::Finished } else { HookState::Failed })
}

impl<'a> NeedSearch<'a> {
    fn need(&mut self) -> Option<String> {
        (self.need_of(&self.hook.id()))
            .or_else(|| self.grantee())
            .or_else(|| self.served_workload())
            .or_else(|| self.run_under_way())
            .or_else(|| self.damaged_record())
            .or_else(|| (!self.reads.unknown.is_empty()).then(|| Unknown::not_checked(&self.reads.unknown)))
    }

    fn need_of(&mut self, id: &ObjectId) -> Option<String> {
        self.live_user(id).or_else(|| self.waiter(id)).or_else(|| self.recorded_user(id))
    }

    /// A workload counts even with no pods, since its next one would need the same.
    fn live_user(&mut self, id: &ObjectId) -> Option<String> {
        let HookInquiry { snapshot, may_go, .. } = self.inquiry;
        for user in self.reads.absorb(snapshot.users_of(id, Certainty::Possible)) {
            let how = match user.kind() {
                Kind::RoleBinding | Kind::ClusterRoleBinding => {
                    if may_go(&user) && self.inquiry.state_of(&user, self.owner).0.is_safe() {
                        continue;
                    }
                    "grants it"
                }
                _ if result_of(&user).is_some() => continue,
                _ if user.pod_template().is_none() => "names it",
                _ if id.known_kind() == Kind::ServiceAccount => "runs as it",
                _ => "mounts or reads it",
            };
            return Some(format!("{} {how}", user.id().short()));
        }
        None
    }

    fn waiter(&mut self, id: &ObjectId) -> Option<String> {
        let own = id.namespace.as_deref()?;
        let [near, mut far] = [Some(own), self.inquiry.home].map(|place| self.inquiry.snapshot.waiters_of(id, place));
        // A wait from another namespace is too rare for a refused read there to keep the hook.
        far.unknown.retain(|read| read.subject().place.may_hold(Some(own)));
        let waiters = [self.reads.absorb(near), self.reads.absorb(far)].concat();
        waiters.first().map(|waiter| format!("{} waits for it", waiter.short()))
    }

    fn recorded_user(&self, id: &ObjectId) -> Option<String> {
        // Nothing mounts a Job, and the records take long to search.
        let need = self.releases.filter(|_| !id.known_kind().runs_once())?.need_of(id)?;
        Some(match need.event {
            Some(event) => format!("{} needs it as a {event} hook", need.user.short()),
            None => format!("{} needs it, as recorded", need.user.short()),
        })
    }

    fn grantee(&mut self) -> Option<String> {
        for service_account in service_accounts_of(self.hook) {
            if let Some(reason) = self.need_of(&service_account) {
                return Some(format!("it grants permissions to {}, and {reason}", service_account.short()));
            }
        }
        let person = self.hook.items("subjects").iter().find(|subject| subject.text("kind") != "ServiceAccount")?;
        Some(format!("it grants permissions to {}", person.text("name")))
    }

    fn served_workload(&mut self) -> Option<String> {
        let selector = self.hook.pod_selector().filter(|_| self.hook.kind() == Kind::Service)?;
        let workloads = self.reads.absorb(self.inquiry.snapshot.workloads_in(self.hook.namespace()));
        let is_served = |workload: &&Object| result_of(workload).is_none() && selector.matches_pods_of(workload);
        workloads.iter().find(is_served).map(|workload| format!("it serves {}", workload.id().short()))
    }

    /// A run makes a ServiceAccount before the Job that needs it, so for a moment nothing seems to.
    fn run_under_way(&mut self) -> Option<String> {
        let recording = self.releases?.recording(&self.hook.manifest_id());
        for history in self.owning_history().into_iter().chain(recording) {
            if self.inquiry.own_run == Some(&history.id) {
                continue;
            }
            let leases = self.inquiry.snapshot.locks(Some(&history.id.namespace)).or_note(&mut self.reads.unknown);
            let is_held = |lease: &&Object| lease.id() == Lock::lease_id(&history.id) && !Lock::has_expired(lease);
            if let Some(lease) = leases.iter().flatten().find(is_held) {
                return Some(format!("{} is changing its release", Lock::holder(lease)));
            }
            if let Some(latest) = history.latest().filter(|latest| latest.code.is_pending())
                && result_of(self.hook).is_none()
            {
                return Some(format!("its release is {}", latest.code));
            }
        }
        None
    }

    /// The objects of such a release may need any hook. A Job that has ended is in doubt only if it has no other owner.
    fn damaged_record(&self) -> Option<String> {
        let (releases, hook) = (self.releases?, self.hook);
        let is_near = |history: &&History| hook.namespace().is_none_or(|at| at == history.id.namespace);
        let is_owned = || {
            self.owning_history().is_some_and(|history| history.version(None).is_ok())
                || releases.recording(&hook.manifest_id()).next().is_some()
        };
        let damaged = if hook.kind().runs_once() {
            releases.damaged().find(is_near).filter(|_| !is_owned())
        } else {
            releases.with_unknown_needs().find(is_near)
        };
        Some(format!("it may be a hook of {}, whose record cannot be read", damaged?.id.name))
    }

    fn owning_history(&self) -> Option<&'a History> {
        self.releases?.get(self.owner?)
    }
}
