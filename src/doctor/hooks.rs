//! The hook objects that are in the cluster, whose they are, and whether they may go.

use std::collections::HashSet;

use jiff::Timestamp;
use serde::Serialize;

use super::checkup::backends_of;
use super::{Checkup, LoadedRelease};
use crate::guard::leftovers::HookInquiry;
pub use crate::guard::leftovers::HookState;
use crate::manifest::uses::{role_of, service_accounts_of};
use crate::manifest::{Fields, Kind, Object, ObjectId, keys};
use crate::plan::FoundObject;
use crate::plan::{Hook, HookEvent, ReleaseId};
use crate::release::{HookPhase, HookRun, is_hook, owner_of};

/// One line of `hooks list`.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct HookRow {
    pub kind: String,
    pub name: String,
    pub namespace: Option<String>,
    pub release: Option<String>,
    pub events: Vec<String>,
    pub weight: i64,
    pub delete_policies: Vec<&'static str>,
    /// As the release's record has it.
    pub last_result: Option<HookPhase>,
    pub state: HookState,
    /// Why it is in that state.
    pub reason: String,
    pub created: Option<Timestamp>,
    #[serde(skip)]
    pub id: ObjectId,
    #[serde(skip)]
    pub owner: Option<ReleaseId>,
    #[serde(skip)]
    pub live: Option<Object>,
}

impl HookRow {
    fn new(hook: &Hook, owner: Option<ReleaseId>, loaded: Option<&LoadedRelease>, live: Option<&Object>) -> Self {
        let id = live.unwrap_or(&hook.object).id();
        let events = match hook.object.annotation(keys::HELM_HOOK) {
            Some(list) if hook.events.is_empty() => list.split(',').map(|event| event.trim().to_owned()).collect(),
            _ => hook.events.iter().map(ToString::to_string).collect(),
        };
        Self {
            kind: id.kind.clone(),
            name: id.name.clone(),
            namespace: id.namespace.clone(),
            release: owner.as_ref().map(|owner| owner.name.clone()),
            events,
            weight: hook.weight,
            delete_policies: hook.policy.names(),
            last_result: loaded.and_then(|loaded| loaded.run_of(hook)).map(|run| run.phase),
            state: HookState::Absent,
            reason: String::new(),
            created: live.and_then(|live| live.time("metadata.creationTimestamp")),
            id,
            owner,
            live: live.cloned(),
        }
    }

    /// The object with the reason to show beside it, as a deletion takes them.
    pub fn to_discard(&self) -> Option<FoundObject> {
        let why =
            if self.state.is_safe() { self.state.to_string() } else { format!("{}: {}", self.state, self.reason) };
        Some(FoundObject { live: self.live.clone()?, reason: why, is_picked: !self.state.is_safe() })
    }
}

impl Checkup {
    /// Every hook object in reach that exists.
    pub fn leftovers(&self) -> Vec<HookRow> {
        self.leftovers_among(|_| true)
    }

    /// Those whose state the checkup has worked out. The users of a Secret or a role may be of any kind.
    pub(super) fn judged_leftovers(&self) -> Vec<HookRow> {
        self.leftovers_among(|live| self.depth.searches || live.kind().runs_once())
    }

    fn leftovers_among(&self, is_wanted: impl Fn(&Object) -> bool) -> Vec<HookRow> {
        let hooks = self.snapshot.all_seen().filter(|live| self.is_hook_in_reach(live) && is_wanted(live));
        let may_go = |live: &Object| self.is_hook_in_reach(live);
        let inquiry =
            HookInquiry { snapshot: &self.snapshot, home: self.reach.namespace(), own_run: None, may_go: &may_go };
        let row = |live: &Object| {
            let owner = self.owning_release(live);
            let loaded = owner.as_ref().and_then(|owner| self.loaded(owner));
            let recorded = loaded.and_then(|loaded| loaded.hook_for(live)).cloned();
            let hook =
                recorded.or_else(|| Hook::recognise(live)?.ok()).unwrap_or_else(|| Hook::new(live.clone(), Vec::new()));
            let (state, reason) = inquiry.state_of(live, owner.as_ref());
            HookRow { state, reason, ..HookRow::new(&hook, owner, loaded, Some(live)) }
        };
        let mut rows: Vec<_> = hooks.map(row).collect();
        rows.sort_by_cached_key(|row| {
            let first_event = row.events.iter().filter_map(|event| event.parse::<HookEvent>().ok()).min();
            (row.owner.clone(), row.namespace.clone(), first_event, row.weight, row.name.clone())
        });
        rows
    }

    /// The release's hooks in the order they run, whether they exist or not, and then its other leftovers.
    pub fn hooks_of(&self, loaded: &LoadedRelease) -> Vec<HookRow> {
        let mut leftovers = self.leftovers();
        leftovers.retain(|row| row.owner.as_ref() == Some(loaded.id()));
        let row = |hook: &Hook| {
            let recorded = HookRow::new(
                hook,
                Some(loaded.id().clone()),
                Some(loaded),
                self.instance_of(loaded, hook).filter(|live| is_hook(live)),
            );
            let id = recorded.id.clone();
            match leftovers.iter().find(|row| row.id == id) {
                Some(HookRow { state, reason, created, live, .. }) => {
                    HookRow { state: *state, reason: reason.clone(), created: *created, live: live.clone(), ..recorded }
                }
                None if self.is_missing(&id) => recorded,
                None if self.snapshot.seen(&id).is_some() => HookRow { reason: "its name is taken".into(), ..recorded },
                None => {
                    HookRow { state: HookState::InUse, reason: "you lack permission to read it".into(), ..recorded }
                }
            }
        };
        let recorded: HashSet<_> =
            loaded.hooks.iter().filter_map(|hook| self.instance_of(loaded, hook)).map(Object::id).collect();
        loaded
            .hooks
            .iter()
            .map(row)
            .chain(leftovers.iter().filter(|row| !recorded.contains(&row.id)).cloned())
            .collect()
    }

    /// The release that the hook's ownership label names, or else one whose record has it.
    pub(super) fn owning_release(&self, live: &Object) -> Option<ReleaseId> {
        let has_hook = |loaded: &&LoadedRelease| {
            loaded.hook_for(live).is_some_and(|hook| {
                // What was made after a release was deleted is someone else's, whatever its name.
                let since = loaded.version.status.deleted.zip(live.time("metadata.creationTimestamp"));
                let is_later = !loaded.is_installed() && since.is_some_and(|(deleted, made)| made > deleted);
                !is_later || hook.events.iter().any(|event| event.is_delete())
            })
        };
        let rank = |loaded: &&LoadedRelease| {
            let is_its_run = loaded
                .hook_for(live)
                .and_then(|hook| self.instance_of(loaded, hook))
                .is_some_and(|run| run.uid() == live.uid());
            (is_its_run, loaded.is_installed(), loaded.version.status.deployed)
        };
        let by_record = self.runners_of(live).filter(has_hook).max_by_key(rank);
        match (owner_of(live), by_record) {
            // A deleted release leaves its ownership label on a hook that it shared.
            (Some(owner), Some(loaded)) if loaded.is_installed() && self.is_deleted(&owner) => {
                Some(loaded.id().clone())
            }
            (labelled, loaded) => labelled.or(loaded.map(|loaded| loaded.id().clone())),
        }
    }

    /// The hook as it is in the cluster. Of several with generated names, the one made when the record says it ran.
    pub(super) fn instance_of(&self, loaded: &LoadedRelease, hook: &Hook) -> Option<&Object> {
        let id = hook.object.id();
        if !hook.object.has_generated_name() {
            return self.snapshot.seen(&id);
        }
        let alike = self.snapshot.seen_onward(id.clone()).take_while(|live| live.name().starts_with(&id.name));
        let is_own =
            |live: &&Object| live.manifest_id() == id && owner_of(live).is_none_or(|owner| owner == *loaded.id());
        let made = alike.filter(is_own).filter_map(|live| Some((live.time("metadata.creationTimestamp")?, live)));
        let Some(HookRun { started: Some(started), completed, .. }) = loaded.run_of(hook) else {
            return made.max_by_key(|(created, _)| *created).map(|(_, live)| live);
        };
        let in_time = made.filter(|(created, _)| completed.is_none_or(|completed| *created <= completed));
        in_time.min_by_key(|(created, _)| created.as_second().abs_diff(started.as_second())).map(|(_, live)| live)
    }

    /// Like [`Self::instance_of`], unless that is left from an earlier revision.
    pub(super) fn made_for(&self, loaded: &LoadedRelease, hook: &Hook) -> Option<&Object> {
        self.instance_of(loaded, hook).filter(|live| loaded.has_made(hook, live))
    }

    fn is_deleted(&self, release: &ReleaseId) -> bool {
        let was_sought = self.reach.includes(release);
        self.loaded(release).map_or(was_sought && self.damaged.is_empty(), |loaded| !loaded.is_installed())
    }

    /// A cluster-scoped hook is a namespace's if a release there owns it, or if it serves that namespace.
    pub(super) fn is_hook_in_reach(&self, live: &Object) -> bool {
        if !is_hook(live) || self.recorder(&live.id()).is_some_and(LoadedRelease::is_installed) {
            return false;
        }
        let Some(own) = self.reach.namespace() else { return true };
        let is_own = |id: ObjectId| id.namespace.as_deref() == Some(own);
        match self.owning_release(live) {
            Some(owner) if self.reach.includes(&owner) => true,
            _ if self.reach.is_by_name() => false,
            _ if live.namespace().is_some() => is_own(live.id()),
            Some(_) => false,
            None if live.kind() == Kind::ClusterRole => {
                let mut bindings = self
                    .snapshot
                    .seen_of_kind(Kind::ClusterRoleBinding)
                    .chain(self.snapshot.seen_of_kind(Kind::RoleBinding));
                bindings.any(|binding| role_of(binding) == live.id() && self.is_hook_in_reach(binding))
            }
            None => service_accounts_of(live)
                .chain(backends_of(live).into_iter().map(|backend| backend.service))
                .any(is_own),
        }
    }
}
