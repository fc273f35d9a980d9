//! Whether anything live needs a hook. What cannot be ruled out counts as a need.

use std::collections::HashMap;

use serde_json::Value;

use super::State;
use crate::doctor::survey::WORKLOADS;
use crate::doctor::{Case, Survey};
use crate::health::{self, Surroundings};
use crate::manifest::uses::{accounts_of, mentions, role_of};
use crate::manifest::waits::{Via, WaitGraph};
use crate::manifest::{Fields, Kind, Object, ObjectId, is_password_key, keys, needs};
use crate::plan::{HookEvent, Operation};
use crate::release::{is_bookkeeping, is_hook};

pub struct Usage<'a> {
    survey: &'a Survey,
    /// One reason for each object that something needs.
    needed: HashMap<ObjectId, String>,
}

/// What a hook's pods refer to, and the release's hooks that give their account its rights.
fn needs_of(job: &Object, case: &Case) -> Vec<ObjectId> {
    let mut needed: Vec<_> = needs::references(job).into_iter().map(|need| need.id).collect();
    let bindings = case
        .hooks
        .iter()
        .map(|hook| &hook.object)
        .filter(|hook| accounts_of(hook).any(|account| needed.contains(&account)));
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

impl<'a> Usage<'a> {
    pub fn of(survey: &'a Survey) -> Self {
        let mut usage = Self { survey, needed: HashMap::new() };
        usage.add_pods();
        usage.add_recorded_pods();
        usage.add_later_hooks();
        usage.add_mentions();
        usage.add_grants();
        usage
    }

    fn add(&mut self, id: ObjectId, user: &Object, how: &str) {
        self.needed.entry(id).or_insert_with(|| format!("{} {how}", user.id().short()));
    }

    /// A workload counts even with no pods, since its next one would need the same.
    fn add_pods(&mut self) {
        let survey = self.survey;
        let all = WORKLOADS.into_iter().flat_map(|kind| survey.of_kind(kind));
        let users: Vec<_> = all.filter(|live| live.pod_template().is_some() && result_of(live).is_none()).collect();
        // The pods of these workloads wait for nothing that their templates do not, and are many.
        let is_a_copy = |live: &Object| {
            live.kind() == Kind::Pod
                && live.controller().is_some_and(|owner| matches!(owner.text("apiVersion"), "apps/v1" | "batch/v1"))
        };
        let graph = WaitGraph::of(survey.live.values().filter(|live| live.namespace().is_some() && !is_a_copy(live)));
        for user in users {
            let spec = user.pod_template().map_or(&Value::Null, |template| &template["spec"]);
            if spec.filled("serviceAccountName").is_none() {
                self.add(
                    Kind::ServiceAccount.named(user.namespace().unwrap_or_default(), "default"),
                    user,
                    "runs as it",
                );
            }
            for need in needs::references(user) {
                let how =
                    if need.id.known_kind() == Kind::ServiceAccount { "runs as it" } else { "mounts or reads it" };
                self.add(need.id, user, how);
            }
            for wait in graph.waits_of(&user.id()).iter().filter(|wait| wait.via != Via::Reference) {
                wait.targets.iter().for_each(|target| self.add(target.clone(), user, "waits for it"));
            }
        }
    }

    /// A workload that is missing now needs its hooks once it is applied again.
    fn add_recorded_pods(&mut self) {
        let cases = self.survey.cases.iter().chain(&self.survey.neighbours).filter(|case| case.is_installed());
        for user in cases.flat_map(|case| &case.objects).filter(|user| !user.kind().runs_once()) {
            needs::references(user).into_iter().for_each(|need| self.add(need.id, user, "needs it, as recorded"));
        }
    }

    /// A hook that an upgrade, a test or a delete will run may need what only the install made.
    fn add_later_hooks(&mut self) {
        for case in self.survey.cases.iter().chain(&self.survey.neighbours) {
            let is_to_come = |event: &&HookEvent| match case.is_installed() {
                true => !Operation::Install.events().contains(event),
                false => **event == HookEvent::PostDelete && case.version.owes_post_delete(),
            };
            let is_remade = |id: &ObjectId, event: HookEvent| {
                let events = [event, event.pair().filter(|_| case.is_installed()).map_or(event, |[pre, _]| pre)];
                case.hooks
                    .iter()
                    .any(|hook| hook.object.id() == *id && events.iter().any(|event| hook.events.contains(event)))
            };
            for hook in case.hooks.iter().filter(|hook| hook.object.pod_template().is_some()) {
                let needed = needs_of(&hook.object, case);
                for event in hook.events.iter().filter(is_to_come) {
                    for id in needed.iter().filter(|id| !is_remade(id, *event)) {
                        self.add(id.clone(), &hook.object, &format!("needs it as a {event} hook"));
                    }
                }
            }
        }
    }

    fn add_mentions(&mut self) {
        let survey = self.survey;
        let recorded = survey.cases.iter().filter(|case| case.is_installed()).flat_map(|case| &case.objects);
        for user in survey.live.values().chain(recorded).filter(|user| result_of(user).is_none()) {
            let is_idle_account =
                user.kind() == Kind::ServiceAccount && is_hook(user) && !self.needed.contains_key(&user.id());
            if !is_idle_account && !is_bookkeeping(user) {
                let named = mentions(user).into_iter().filter(|id| survey.live.contains_key(id));
                named.for_each(|id| self.add(id, user, "names it"));
            }
        }
    }

    fn add_grants(&mut self) {
        let survey = self.survey;
        for binding in survey.of_kind(Kind::RoleBinding).chain(survey.of_kind(Kind::ClusterRoleBinding)) {
            let by_account = accounts_of(binding).find_map(|account| match self.needed.get(&account) {
                Some(reason) => Some(format!("it grants rights to {}, and {reason}", account.short())),
                None => self.unseen(account.namespace.as_deref()),
            });
            let person = binding.items("subjects").iter().find(|subject| subject.text("kind") != "ServiceAccount");
            let reason = by_account.or(person.map(|person| format!("it grants rights to {}", person.text("name"))));
            if reason.is_some() || !survey.is_hook_in_reach(binding) {
                self.add(role_of(binding), binding, "grants it");
            }
            self.needed.extend(reason.map(|reason| (binding.id(), reason)));
        }
    }

    /// Why users in the namespace may have been missed.
    fn unseen(&self, namespace: Option<&str>) -> Option<String> {
        let kind = WORKLOADS.into_iter().find(|kind| !kind.is_data() && self.survey.is_blind(*kind, namespace))?;
        Some(format!("a {} may need it, and those could not be read", kind.name()))
    }

    fn unknown_owner(&self, hook: &Object) -> Option<String> {
        let mut damaged = self.survey.damaged.iter().map(|(history, _)| &history.id);
        let release = damaged.find(|id| hook.namespace().is_none_or(|namespace| namespace == id.namespace))?;
        Some(format!("it may be a hook of {}, whose record cannot be read", release.name))
    }

    pub fn judge(&self, hook: &Object, case: Option<&Case>) -> (State, String) {
        let (kind, result) = (hook.kind(), result_of(hook));
        let data = match kind {
            _ if hook.is_kept() => Some("it is marked keep, so it is never deleted"),
            Kind::CustomResourceDefinition => Some("its instances would go with it"),
            _ if kind.is_data() || hook.label(keys::CREDENTIALS).is_some() => Some("deleting it takes --purge"),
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
            self.unseen(hook.namespace())
                .or_else(|| self.unknown_owner(hook).filter(|_| case.is_none()))
                .or_else(|| under_way(case?).filter(|_| result.is_none() || case.and_then(Case::holder).is_some()))
        };
        match (need.or_else(doubt), result) {
            // Naming a deleted release takes its hooks that are in use, and must not take this one.
            (Some(reason), _) if case.is_none_or(Case::is_installed) || self.volume_behind(hook, case).is_none() => {
                (State::InUse, reason)
            }
            _ if let Some(claim) = self.volume_behind(hook, case) => {
                (State::Data, format!("it may hold the password of {}", claim.id().short()))
            }
            _ => (result.unwrap_or(State::Unused), String::new()),
        }
    }

    /// The claim that a Secret may be the key to: by the release's record, or with none by its keys.
    fn volume_behind(&self, secret: &Object, case: Option<&Case>) -> Option<&Object> {
        let (survey, id) = (self.survey, secret.id());
        let mut claims = survey.around(secret.namespace()).claims.iter().filter(|_| secret.kind() == Kind::Secret);
        let Some(case) = case else {
            let mut keys = secret.at("data").as_object().into_iter().flatten();
            let users = || WORKLOADS.into_iter().flat_map(|kind| survey.of_kind(kind));
            let is_idle = |claim: &&Object| {
                claim.filled("spec.volumeName").is_some() && !users().any(|user| needs::mounts(user, &claim.id()))
            };
            return keys.any(|(key, _)| is_password_key(key)).then(|| claims.find(is_idle))?;
        };
        let holders: Vec<_> = case.lasting().filter(|user| needs::secrets_beside_volume(user).contains(&id)).collect();
        claims.find(|claim| holders.iter().any(|holder| needs::mounts(holder, &claim.id())))
    }

    fn by_its_nature(&self, hook: &Object) -> Option<String> {
        let survey = self.survey;
        let is_aggregated = || {
            let mut labels = hook.at("metadata.labels").as_object().into_iter().flatten();
            labels.any(|(key, _)| key.contains("aggregate-to"))
        };
        match hook.kind() {
            Kind::ClusterRole if is_aggregated() => Some("it is aggregated into other roles".into()),
            Kind::Role | Kind::ClusterRole
                if survey.is_blind(Kind::RoleBinding, hook.namespace())
                    || hook.namespace().is_none() && survey.is_blind(Kind::ClusterRoleBinding, None) =>
            {
                Some("a binding may grant it, and those could not be read".into())
            }
            Kind::RoleBinding | Kind::ClusterRoleBinding if hook.at("roleRef").is_null() => {
                Some("it could not be read".into())
            }
            Kind::Secret if survey.is_blind(Kind::ServiceAccount, hook.namespace()) => {
                Some("an account may name it, and those could not be read".into())
            }
            Kind::Job | Kind::Pod | Kind::ConfigMap | Kind::Secret | Kind::ServiceAccount => None,
            Kind::Role | Kind::ClusterRole | Kind::RoleBinding | Kind::ClusterRoleBinding => None,
            Kind::Service if let Some(selector) = hook.pod_selector() => {
                let mut users = WORKLOADS.into_iter().flat_map(|kind| survey.of_kind(kind));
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

/// A run makes an account before the Job that needs it, so for a moment nothing seems to.
fn under_way(case: &Case) -> Option<String> {
    match case.holder() {
        Some(holder) => Some(format!("{holder} is at work on its release")),
        None => case.code().is_pending().then(|| format!("its release is {}", case.code())),
    }
}
