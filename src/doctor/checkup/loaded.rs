//! A release with its record opened.

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};

use crate::cluster::Catalog;
use crate::doctor::Fix;
use crate::manifest::needs::mounts;
use crate::manifest::{Fields, Kind, Object, ObjectId, keys};
use crate::plan::{Hook, HookEvent, ReleaseId, in_run_order};
use crate::release::{History, HookPhase, HookRun, ReleaseVersion, StatusCode};
use crate::release::{is_hook, owner_of};
use crate::report::Result;
use serde_json::Value;
use std::sync::OnceLock;

/// The server rounds a creation time down to the second, where a record's times are exact.
const ROUNDING: SignedDuration = SignedDuration::from_secs(1);

#[derive(Clone, Debug)]
pub struct LoadedRelease {
    pub history: History,
    /// The latest.
    pub version: ReleaseVersion,
    pub objects: Vec<Object>,
    /// In the order they run. A plan's `run-job` steps and custom actions are among them, with no events.
    pub hooks: Vec<Hook>,
    /// Settled when the record is read, since the Lease that was read would soon look expired.
    pub(in crate::doctor) holder: Option<String>,
    /// The hooks of every revision that was read.
    pub(in crate::doctor) ever_run: HashMap<ObjectId, Hook>,
    /// Of each earlier revision, the latest first. They are read only once there is a finding.
    pub(in crate::doctor) earlier_specs: OnceLock<Vec<HashMap<ObjectId, Value>>>,
    /// The StatefulSets of every revision. They are read only once there is a PVC that nothing accounts for.
    pub(in crate::doctor) all_sets: OnceLock<Vec<Object>>,
}

impl LoadedRelease {
    pub(in crate::doctor) fn open(history: History, catalog: &Catalog) -> Result<Self> {
        let (version, namespace) = (history.version(None)?, &history.id.namespace);
        let placed = |mut hook: Hook| {
            catalog.place(&mut hook.object, namespace);
            hook
        };
        let mut objects = version.objects()?;
        objects.iter_mut().for_each(|object| catalog.place(object, namespace));
        let mut hooks = in_run_order(&version.hooks()?);
        hooks.sort_by_key(|hook| hook.events.iter().min().copied());
        let plan = version.spec.plan.as_ref().and_then(|_| version.bundle().ok());
        let jobs = plan.iter().flat_map(|bundle| bundle.jobs_of_steps()).map(|job| Hook::new(job, Vec::new()));
        let hooks: Vec<_> = hooks.into_iter().chain(jobs).map(placed).collect();
        let earlier = history.records.iter().rev().skip(1).rev().filter_map(|record| record.open().ok()?.hooks().ok());
        let ever_run =
            earlier.flatten().map(placed).chain(hooks.clone()).map(|hook| (hook.object.id(), hook)).collect();
        version.secrets.add_objects(objects.iter().chain(hooks.iter().map(|hook| &hook.object)));
        version.secrets.add_values(&version.spec.values);
        let holder = history.holder().map(str::to_owned);
        Ok(Self {
            history,
            version,
            objects,
            hooks,
            holder,
            ever_run,
            earlier_specs: OnceLock::new(),
            all_sets: OnceLock::new(),
        })
    }

    pub fn id(&self) -> &ReleaseId {
        &self.history.id
    }

    pub fn code(&self) -> StatusCode {
        self.version.status.code
    }

    pub fn is_installed(&self) -> bool {
        self.code() != StatusCode::Uninstalled
    }

    /// Who holds the release's lock, if a run of ours seems to be alive.
    pub fn holder(&self) -> Option<&str> {
        self.holder.as_deref()
    }

    /// `statefulset/db`, with its namespace if that is not the release's.
    pub fn shown(&self, id: &ObjectId) -> String {
        id.seen_from(&self.id().namespace)
    }

    pub fn hooks_of(&self, event: HookEvent) -> impl Iterator<Item = &Hook> {
        self.hooks.iter().filter(move |hook| hook.events.contains(&event))
    }

    /// The objects that should be there and ready: the ordinary ones, and workloads that are hooks.
    pub fn lasting(&self) -> impl Iterator<Item = &Object> {
        let hooks = self.hooks.iter().filter(|hook| hook.is_lasting());
        self.objects.iter().chain(hooks.map(|hook| &hook.object))
    }

    /// Whether the PVC is left of a component that an earlier revision had.
    pub(in crate::doctor) fn has_kept(&self, pvc: &Object) -> bool {
        let id = pvc.id();
        let sets = || {
            let objects = self.history.readable().flat_map(|version| version.objects()).flatten();
            objects.filter(|object| object.kind() == Kind::StatefulSet).collect()
        };
        let has_made = |set: &Object| set.namespace() == pvc.namespace() && set.pvc_ordinal(pvc.name()).is_some();
        let is_own = match owner_of(pvc) {
            Some(owner) => owner == *self.id() && !is_hook(pvc) && !is_of_a_copy(pvc),
            None => self.all_sets.get_or_init(sets).iter().any(has_made),
        };
        is_own && !(self.is_installed() && self.lasting().any(|object| object.id() == id || mounts(object, &id)))
    }

    /// A hook's run does not say for which of its events it was. Only Helm's description does.
    pub(in crate::doctor) fn has_failed_in_post_hooks(&self) -> bool {
        let ([_, post], details) = (self.version.operation().events(), &self.version.status.details);
        [format!("failed {post}:"), format!("{post} hooks failed")].iter().any(|words| details.contains(words))
    }

    /// The hook's run for this revision. A rollback's record also carries those of the revision that it copied.
    pub fn run_of(&self, hook: &Hook) -> Option<HookRun> {
        self.version.status.hooks.get(&hook.key()).copied().filter(|run| self.is_since_start(run.started))
    }

    /// The hook, of any revision that was read, that a live object was made from.
    pub(in crate::doctor) fn hook_for(&self, live: &Object) -> Option<&Hook> {
        self.ever_run.get(&live.id()).or_else(|| self.ever_run.get(&live.manifest_id()))
    }

    /// Whether the live hook is this revision's, and not left from an earlier one.
    pub(in crate::doctor) fn has_made(&self, hook: &Hook, live: &Object) -> bool {
        // Both times are the server's, so no client's clock matters.
        let created = |object: &Object| object.time("metadata.creationTimestamp");
        let is_newer = self.history.latest().is_none_or(|record| created(live) >= created(&record.head));
        match self.run_of(hook).map(|run| run.phase) {
            Some(HookPhase::Succeeded) => true,
            // Helm records each hook before it creates it, and may then find an old one in its way.
            Some(_) => is_newer,
            // We record them when the run ends, if it does.
            None => live.annotation(keys::RUN).is_some() && is_newer,
        }
    }

    fn is_since_start(&self, moment: Option<Timestamp>) -> bool {
        moment.zip(self.version.status.deployed).is_none_or(|(moment, start)| start.duration_since(moment) < ROUNDING)
    }

    /// Says which revision last changed an object's `spec`. Helm calls a revision deployed though it never became ready, so
    /// the one that a rollback returns to by default may have the same fault.
    pub(in crate::doctor) fn last_change_of(&self, id: &ObjectId) -> Option<String> {
        let specs =
            |objects: Vec<Object>| objects.iter().map(|object| (object.id(), object.at("spec").clone())).collect();
        let earlier = || self.history.records.iter().rev().skip(1);
        let read = || earlier().map_while(|record| record.open().ok()?.objects().ok()).map(specs).collect();
        let (now, mut since) = (self.objects.iter().find(|object| object.id() == *id)?, self.version.revision());
        for (record, then) in earlier().zip(self.earlier_specs.get_or_init(read)) {
            if then.get(id)? == now.at("spec") {
                since = record.revision;
            } else if record.code.is_successful() {
                let before = record.revision;
                return Some(format!(
                    "its spec last changed in revision {since}; a rollback to revision {before} undoes that"
                ));
            }
        }
        None
    }

    /// A checkup of a namespace or a cluster leaves out superseded records, so there it can only suppose one.
    pub(in crate::doctor) fn roll_back(&self, is_history_whole: bool) -> Option<Fix> {
        let has_target = self.history.rollback_target().is_some()
            || !is_history_whole && self.code() == StatusCode::Deployed && self.version.revision() > 1;
        (has_target && self.is_installed()).then_some(Fix::RollBack)
    }
}

/// Whether the PVC is a checkpoint's, or is being filled.
fn is_of_a_copy(pvc: &Object) -> bool {
    [crate::manifest::keys::CHECKPOINT, crate::manifest::keys::SCRATCH].iter().any(|key| pvc.label(key).is_some())
}
