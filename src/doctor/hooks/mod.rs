//! The hook objects that are in the cluster, whose they are, and whether they may go.

mod usage;

use std::collections::HashSet;
use std::fmt;

use jiff::Timestamp;
use serde::Serialize;

use self::usage::Usage;
use super::checkup::backends_of;
use super::{Case, Checkup};
use crate::manifest::uses::{accounts_of, role_of};
use crate::manifest::{Fields, Kind, Object, ObjectId, keys};
use crate::plan::Found;
use crate::plan::{Hook, HookEvent, ReleaseId};
use crate::release::{HookPhase, is_hook, owner_of};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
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

impl State {
    /// Whether deleting it can harm nothing that runs.
    pub fn is_safe(self) -> bool {
        matches!(self, Self::Finished | Self::Failed | Self::Unused)
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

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
    pub state: State,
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
    fn new(hook: &Hook, owner: Option<ReleaseId>, case: Option<&Case>, live: Option<&Object>) -> Self {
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
            last_result: case.and_then(|case| case.run_of(hook)).map(|run| run.phase),
            state: State::Absent,
            reason: String::new(),
            created: live.and_then(|live| live.time("metadata.creationTimestamp")),
            id,
            owner,
            live: live.cloned(),
        }
    }

    /// The object with the reason to show beside it, as a deletion takes them.
    pub fn to_discard(&self) -> Option<Found> {
        let why =
            if self.state.is_safe() { self.state.to_string() } else { format!("{}: {}", self.state, self.reason) };
        Some(Found { live: self.live.clone()?, reason: why, is_picked: !self.state.is_safe() })
    }
}

impl Checkup {
    /// Every hook object in reach that exists.
    pub fn leftovers(&self) -> Vec<HookRow> {
        let hooks: Vec<_> = self.live.values().filter(|live| self.is_hook_in_reach(live)).collect();
        if hooks.is_empty() {
            return Vec::new();
        }
        let usage = Usage::of(self);
        let row = |live: &Object| {
            let owner = self.claimant(live);
            let case = owner.as_ref().and_then(|owner| self.case(owner));
            let recorded = case.and_then(|case| case.hook_for(live)).cloned();
            let hook =
                recorded.or_else(|| Hook::recognise(live)?.ok()).unwrap_or_else(|| Hook::new(live.clone(), Vec::new()));
            let (state, reason) = usage.judge(live, case);
            HookRow { state, reason, ..HookRow::new(&hook, owner, case, Some(live)) }
        };
        let mut rows: Vec<_> = hooks.into_iter().map(row).collect();
        rows.sort_by_cached_key(|row| {
            let first_event = row.events.iter().filter_map(|event| event.parse::<HookEvent>().ok()).min();
            (row.owner.clone(), row.namespace.clone(), first_event, row.weight, row.name.clone())
        });
        rows
    }

    /// The release's hooks in the order they run, whether they exist or not, and then its other leftovers.
    pub fn hooks_of(&self, case: &Case) -> Vec<HookRow> {
        let mut leftovers = self.leftovers();
        leftovers.retain(|row| row.owner.as_ref() == Some(case.id()));
        let row = |hook: &Hook| {
            let recorded = HookRow::new(
                hook,
                Some(case.id().clone()),
                Some(case),
                self.instance_of(case, hook).filter(|live| is_hook(live)),
            );
            let id = recorded.id.clone();
            match leftovers.iter().find(|row| row.id == id) {
                Some(HookRow { state, reason, created, live, .. }) => {
                    HookRow { state: *state, reason: reason.clone(), created: *created, live: live.clone(), ..recorded }
                }
                None if self.is_missing(&id) => recorded,
                None if self.live.contains_key(&id) => HookRow { reason: "its name is taken".into(), ..recorded },
                None => HookRow { state: State::InUse, reason: "it may not be read".into(), ..recorded },
            }
        };
        let recorded: HashSet<_> =
            case.hooks.iter().filter_map(|hook| self.instance_of(case, hook)).map(Object::id).collect();
        case.hooks.iter().map(row).chain(leftovers.iter().filter(|row| !recorded.contains(&row.id)).cloned()).collect()
    }

    /// The release that the hook's stamp names, or else one whose record has it.
    pub(super) fn claimant(&self, live: &Object) -> Option<ReleaseId> {
        let claims = |case: &&Case| {
            case.hook_for(live).is_some_and(|hook| {
                // What was made after a release was deleted is someone else's, whatever its name.
                let since = case.version.status.deleted.zip(live.time("metadata.creationTimestamp"));
                let is_later = !case.is_installed() && since.is_some_and(|(deleted, made)| made > deleted);
                !is_later || hook.events.iter().any(|event| event.is_delete())
            })
        };
        let rank = |case: &&Case| {
            let is_its_run = case
                .hook_for(live)
                .and_then(|hook| self.instance_of(case, hook))
                .is_some_and(|run| run.uid() == live.uid());
            (is_its_run, case.is_installed(), case.version.status.deployed)
        };
        let by_record = self.cases.iter().filter(claims).max_by_key(rank);
        match (owner_of(live), by_record) {
            // A deleted release leaves its stamp on a hook that it shared.
            (Some(owner), Some(case)) if case.is_installed() && self.is_deleted(&owner) => Some(case.id().clone()),
            (stamp, case) => stamp.or(case.map(|case| case.id().clone())),
        }
    }

    fn is_deleted(&self, release: &ReleaseId) -> bool {
        let was_sought = self.reach.release().map_or(self.reach.covers(&release.namespace), |sought| sought == release);
        self.case(release).map_or(was_sought && self.damaged.is_empty(), |case| !case.is_installed())
    }

    /// A cluster-scoped hook is a namespace's if a release there claims it, or if it serves that namespace.
    pub(super) fn is_hook_in_reach(&self, live: &Object) -> bool {
        if !is_hook(live) || self.recorder(&live.id()).is_some_and(Case::is_installed) {
            return false;
        }
        let Some(own) = self.reach.namespace() else { return true };
        let is_own = |id: ObjectId| id.namespace.as_deref() == Some(own);
        match (self.reach.release(), self.claimant(live)) {
            (Some(release), claimant) => claimant.as_ref() == Some(release),
            (None, Some(claimant)) if claimant.namespace == own => true,
            _ if live.namespace().is_some() => is_own(live.id()),
            (None, Some(_)) => false,
            (None, None) if live.kind() == Kind::ClusterRole => {
                let mut bindings = self.of_kind(Kind::ClusterRoleBinding).chain(self.of_kind(Kind::RoleBinding));
                bindings.any(|binding| role_of(binding) == live.id() && self.is_hook_in_reach(binding))
            }
            (None, None) => {
                accounts_of(live).chain(backends_of(live).into_iter().map(|backend| backend.service)).any(is_own)
            }
        }
    }
}
