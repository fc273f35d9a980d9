//! A phase as the moments at which objects appear, are awaited and go.

use foldhash::HashSet;

use crate::lint::release::Release;
use crate::manifest::{Kind, Object, ObjectId, keys, needs};
use crate::plan::{
    Action, Bundle, Hook, HookEvent, Operation, Phase, Plan, SourceKind, Step, Targets, WaitMode, batches,
};
use crate::report::Location;

pub type Present = HashSet<ObjectId>;

#[derive(Debug, Default)]
pub struct Timeline(pub Vec<Moment>);

#[derive(Debug)]
pub struct Moment {
    pub change: Change,
    pub ids: Vec<ObjectId>,
    /// The objects behind `ids`, for the changes that start or await them.
    pub objects: Vec<Object>,
    pub stage: Stage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// Creates what is missing. What exists may or may not get new pods.
    Apply,
    /// Creates afresh, or replaces the pods.
    Start,
    /// Leaves them there, with nothing to wait for.
    Provide,
    /// A step acts on them, so they must exist.
    Use,
    Await,
    Delete,
    /// A program runs, and may create anything.
    Unknown,
}

/// The part of a phase that a moment belongs to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stage {
    Hooks(HookEvent),
    /// The release's ordinary objects, in a derived phase.
    Main,
    Step {
        title: String,
        origin: Option<Location>,
    },
}

/// Whose rules a derived phase follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Runner {
    /// `helm --wait`.
    Helm,
    /// Helm's order, also awaiting hook workloads as we do. What passes this passes both.
    Either,
}

impl Timeline {
    /// The phase as our engine runs it, when `present` exists at its start.
    pub fn of(phase: &Phase, plan: &Plan, release: &Release<'_>, present: &Present) -> Self {
        let mut timeline = Self::default();
        phase.steps.iter().for_each(|step| timeline.step(step, plan, release, present));
        timeline
    }

    /// A derived phase as Helm runs it.
    pub fn of_helm(phase: &str, bundle: &Bundle, runner: Runner) -> Self {
        let mut timeline = Self::default();
        let hooks = |timeline: &mut Self, event| {
            timeline.hooks(&bundle.hooks_of(event), &Stage::Hooks(event), runner == Runner::Either);
        };
        let [pre, post] = match Operation::ALL.into_iter().find(|operation| operation.phase() == phase) {
            Some(operation) => operation.events(),
            None if phase == Phase::DELETE => HookEvent::AROUND_DELETE,
            None => {
                if phase == Phase::TEST {
                    hooks(&mut timeline, HookEvent::Test);
                }
                return timeline;
            }
        };
        timeline.add(Change::Provide, &bundle.crds, &Stage::Main);
        hooks(&mut timeline, pre);
        if phase == Phase::DELETE {
            let is_deleted = |object: &&Object| object.annotation(keys::HELM_RESOURCE_POLICY).is_none();
            timeline.add(Change::Delete, bundle.objects.iter().filter(is_deleted), &Stage::Main);
        } else {
            timeline.add(Change::Apply, &bundle.objects, &Stage::Main);
            timeline.add(Change::Await, &bundle.objects, &Stage::Main);
        }
        hooks(&mut timeline, post);
        timeline
    }

    /// What is taken to be there afterwards. That includes a Job that ran and was deleted, since
    /// `awaited-job-deleted` speaks for those once, and not in every later phase.
    pub fn leaves(&self) -> Present {
        let mut present = Present::default();
        for moment in &self.0 {
            for id in &moment.ids {
                match moment.change {
                    Change::Delete if id.known_kind() != Kind::Job => _ = present.remove(id),
                    change if change.creates() => _ = present.insert(id.clone()),
                    _ => {}
                }
            }
        }
        present
    }

    pub fn created(&self) -> impl Iterator<Item = &ObjectId> {
        self.0.iter().filter(|moment| moment.change.creates()).flat_map(|moment| &moment.ids)
    }

    /// Everything starts at once, so that only a cycle can stop anything.
    pub fn all_at_once(&self) -> Self {
        let started = || self.0.iter().filter(|moment| moment.change.creates()).flat_map(|moment| &moment.objects);
        let mut timeline = Self::default();
        timeline.add(Change::Apply, started(), &Stage::Main);
        timeline.add(Change::Await, started(), &Stage::Main);
        timeline
    }

    fn step(&mut self, step: &Step, plan: &Plan, release: &Release<'_>, present: &Present) {
        let bundle = &plan.bundle;
        let mut named = step.action.targets().map(|targets| release.resolve(&targets)).unwrap_or_default();
        if step.skip_if_exists && !named.is_empty() {
            named.retain(|object| !present.contains(&object.id()));
            if named.is_empty() {
                return;
            }
        }
        step.pre.iter().for_each(|step| self.step(step, plan, release, present));
        let stage = &match bundle.written {
            Some(_) => Stage::Step { title: step.title(), origin: step.origin.clone() },
            None => Stage::Main,
        };
        let awaits_workloads = plan.derivation.wait != WaitMode::None;
        let required = |targets: &Targets| {
            let by_name = targets.queries.iter().filter_map(|query| release.named_by(query));
            targets.objects.iter().map(Object::id).chain(by_name).collect()
        };
        match &step.action {
            Action::Apply(_) => self.add(Change::Apply, &named, stage),
            Action::Recreate(_) => self.add(Change::Start, &named, stage),
            Action::RunJob(_) => {
                self.add(Change::Start, &named, stage);
                self.add(Change::Await, named.iter().filter(|object| object.kind().runs_once()), stage);
            }
            Action::Delete(_) => self.add(Change::Delete, named.iter().filter(|object| !object.is_kept()), stage),
            Action::RolloutRestart(targets) => {
                self.add_ids(Change::Use, required(targets), stage);
                let there: HashSet<_> = self.created().cloned().collect();
                named.retain(|object| present.contains(&object.id()) || there.contains(&object.id()));
                self.add(Change::Start, &named, stage);
            }
            Action::Scale { targets, replicas } => {
                self.add_ids(Change::Use, required(targets), stage);
                self.add(Change::Provide, named.iter().filter(|_| *replicas == 0), stage);
            }
            Action::WaitReady { targets, until } => {
                self.add_ids(Change::Use, required(targets), stage);
                self.add(Change::Await, named.iter().filter(|_| until.is_none()), stage);
            }
            Action::Exec(exec) => self.add_ids(Change::Use, required(&exec.targets), stage),
            Action::ProtectVolume(claims) => self.add_ids(Change::Use, claims.clone(), stage),
            Action::CreateCredentials(made) => {
                self.add_ids(Change::Provide, made.secrets.keys().cloned().collect(), stage);
            }
            Action::Hooks(event) => self.hooks(&bundle.hooks_of(*event), &Stage::Hooks(*event), awaits_workloads),
            Action::CustomHooks { hooks, .. } => self.hooks(hooks, stage, awaits_workloads),
            Action::Executable(_) => self.add_ids(Change::Unknown, Vec::new(), stage),
            Action::InstallCrds => self.add(Change::Provide, &bundle.crds, stage),
            Action::Uninstall => {
                let of_chart = bundle.objects.iter().filter(|_| bundle.source.kind == SourceKind::Chart);
                let passwords: HashSet<_> = of_chart.flat_map(needs::secrets_beside_volume).collect();
                let is_deleted = |object: &&Object| {
                    !object.is_kept() && !object.kind().is_data() && !passwords.contains(&object.id())
                };
                self.add(Change::Delete, bundle.objects.iter().filter(is_deleted), stage);
            }
            Action::WaitDeleted(_)
            | Action::RequireAbsent(_)
            | Action::Prune
            | Action::CleanHooks
            | Action::Purge
            | Action::Mend(_) => {}
        }
        step.post.iter().for_each(|step| self.step(step, plan, release, present));
    }

    fn hooks(&mut self, hooks: &[Hook], stage: &Stage, awaits_workloads: bool) {
        let objects = || hooks.iter().map(|hook| &hook.object);
        for batch in batches(hooks, |hook| &hook.object) {
            let batch = || batch.iter().map(|hook| &hook.object);
            self.add(Change::Start, batch(), stage);
            self.add(Change::Await, batch().filter(|object| object.kind().runs_once()), stage);
        }
        self.add(Change::Await, objects().filter(|object| awaits_workloads && object.kind().is_workload()), stage);
        let is_deleted = |hook: &&Hook| hook.policy.on_success && hook.object.kind() != Kind::CustomResourceDefinition;
        self.add(Change::Delete, hooks.iter().filter(is_deleted).map(|hook| &hook.object), stage);
    }

    fn add<'a>(&mut self, change: Change, objects: impl IntoIterator<Item = &'a Object>, stage: &Stage) {
        let objects: Vec<_> = objects.into_iter().cloned().collect();
        if !objects.is_empty() {
            self.0.push(Moment {
                change,
                ids: objects.iter().map(Object::id).collect(),
                objects,
                stage: stage.clone(),
            });
        }
    }

    fn add_ids(&mut self, change: Change, ids: Vec<ObjectId>, stage: &Stage) {
        self.0.push(Moment { change, ids, objects: Vec::new(), stage: stage.clone() });
    }
}

impl Change {
    pub fn creates(self) -> bool {
        matches!(self, Self::Apply | Self::Start | Self::Provide)
    }
}
