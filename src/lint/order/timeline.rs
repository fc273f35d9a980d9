//! A phase as the moments at which objects appear, are awaited and go.

use foldhash::HashSet;

use crate::lint::release::Inventory;
use crate::manifest::{Kind, Object, ObjectId};
use crate::plan::{
    Awaited, Bundle, Deletion, Effect, Hook, HookEvent, Phase, Plan, ReleaseOperation, Step, Targets, WaitMode, batches,
};
use crate::report::Location;

pub type Present = HashSet<ObjectId>;

#[derive(Debug, Default)]
pub struct Timeline(pub Vec<Moment>);

#[derive(Debug)]
pub struct Moment {
    pub change: Transition,
    pub ids: Vec<ObjectId>,
    /// The objects behind `ids`, for the changes that start or await them.
    pub objects: Vec<Object>,
    pub stage: PhaseStage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transition {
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
#[derive(Clone, Debug, PartialEq, Eq, strum::Display)]
pub enum PhaseStage {
    #[strum(to_string = "the {0} hooks")]
    Hooks(HookEvent),
    /// The release's ordinary objects, in a derived phase.
    #[strum(to_string = "the release's main step")]
    Main,
    #[strum(to_string = "the step `{title}`")]
    Step { title: String, origin: Option<Location> },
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
    pub fn of(phase: &Phase, plan: &Plan, release: &Inventory<'_>, present: &Present) -> Self {
        let mut player = Player { plan, release, present, timeline: Self::default(), created: Present::default() };
        phase.steps.iter().for_each(|step| player.step(step));
        player.timeline
    }

    /// A derived phase as Helm runs it.
    pub fn of_helm(phase: &str, bundle: &Bundle, runner: Runner) -> Self {
        let mut timeline = Self::default();
        let hooks = |timeline: &mut Self, event| {
            timeline.hooks(&bundle.hooks_of(event), &PhaseStage::Hooks(event), runner == Runner::Either);
        };
        let [pre, post] = match ReleaseOperation::ALL.into_iter().find(|operation| operation.phase() == phase) {
            Some(operation) => operation.events(),
            None if phase == Phase::DELETE => HookEvent::AROUND_DELETE,
            None => {
                if phase == Phase::TEST {
                    hooks(&mut timeline, HookEvent::Test);
                }
                return timeline;
            }
        };
        timeline.add(Transition::Provide, &bundle.crds, &PhaseStage::Main);
        hooks(&mut timeline, pre);
        if phase == Phase::DELETE {
            let is_deleted = |object: &&Object| !object.is_kept();
            timeline.add(Transition::Delete, bundle.objects.iter().filter(is_deleted), &PhaseStage::Main);
        } else {
            timeline.add(Transition::Apply, &bundle.objects, &PhaseStage::Main);
            timeline.add(Transition::Await, &bundle.objects, &PhaseStage::Main);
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
                    Transition::Delete if id.known_kind() != Kind::Job => _ = present.remove(id),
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
        timeline.add(Transition::Apply, started(), &PhaseStage::Main);
        timeline.add(Transition::Await, started(), &PhaseStage::Main);
        timeline
    }

    fn add<'a>(&mut self, change: Transition, objects: impl IntoIterator<Item = &'a Object>, stage: &PhaseStage) {
        let objects: Vec<_> = objects.into_iter().cloned().collect();
        if !objects.is_empty() {
            let ids = objects.iter().map(Object::id).collect();
            self.0.push(Moment { change, ids, objects, stage: stage.clone() });
        }
    }

    fn hooks(&mut self, hooks: &[Hook], stage: &PhaseStage, awaits_workloads: bool) {
        let objects = || hooks.iter().map(|hook| &hook.object);
        for batch in batches(hooks, |hook| &hook.object) {
            let batch = || batch.iter().map(|hook| &hook.object);
            self.add(Transition::Start, batch(), stage);
            self.add(Transition::Await, batch().filter(|object| object.kind().runs_once()), stage);
        }
        self.add(Transition::Await, objects().filter(|object| awaits_workloads && object.kind().is_workload()), stage);
        let is_deleted = |hook: &&Hook| hook.policy.on_success && hook.object.kind() != Kind::CustomResourceDefinition;
        self.add(Transition::Delete, hooks.iter().filter(is_deleted).map(|hook| &hook.object), stage);
    }

    fn add_ids(&mut self, change: Transition, ids: Vec<ObjectId>, stage: &PhaseStage) {
        self.0.push(Moment { change, ids, objects: Vec::new(), stage: stage.clone() });
    }
}

/// Turns the effects of a phase's steps into moments.
struct Player<'a> {
    plan: &'a Plan,
    release: &'a Inventory<'a>,
    present: &'a Present,
    timeline: Timeline,
    created: Present,
}

impl Player<'_> {
    fn step(&mut self, step: &Step) {
        let named = step.action.targets().filter(|_| step.skip_if_exists).map(|targets| self.release.resolve(&targets));
        if named.is_some_and(|named| !named.is_empty() && named.iter().all(|one| self.present.contains(&one.id()))) {
            return;
        }
        step.pre.iter().for_each(|step| self.step(step));
        let stage = match step.origin {
            Some(_) => PhaseStage::Step { title: step.title(), origin: step.origin.clone() },
            None => PhaseStage::Main,
        };
        for effect in &step.action.effects {
            let start = self.timeline.0.len();
            self.effect(effect, step.skip_if_exists, &stage);
            let creating = self.timeline.0.iter().skip(start).filter(|moment| moment.change.creates());
            self.created.extend(creating.flat_map(|moment| moment.ids.iter().cloned()));
        }
        step.post.iter().for_each(|step| self.step(step));
    }

    fn effect(&mut self, effect: &Effect, skip_if_exists: bool, stage: &PhaseStage) {
        let Self { plan, release, present, timeline, created } = self;
        let is_due = |object: &Object| !(skip_if_exists && present.contains(&object.id()));
        let due = |targets: &Targets| release.resolve(targets).into_iter().filter(is_due).collect::<Vec<_>>();
        let required = |targets: &Targets| {
            let by_name = targets.queries.iter().filter_map(|query| release.named_by(query));
            targets.objects.iter().map(Object::id).chain(by_name).collect()
        };
        match effect {
            Effect::Apply(objects) => timeline.add(Transition::Apply, objects.iter().filter(|one| is_due(one)), stage),
            Effect::InstallCrds(crds) => timeline.add(Transition::Provide, crds, stage),
            // The apply that follows starts them afresh, and nothing runs in between.
            Effect::Delete(Deletion::ToRecreate(objects)) => {
                timeline.add(Transition::Start, objects.iter().filter(|one| is_due(one)), stage);
            }
            Effect::Delete(deletion) => {
                let going = due(&deletion.foreseen(&plan.bundle));
                timeline.add(Transition::Delete, going.iter().filter(|object| !object.is_kept()), stage);
            }
            Effect::Restart(targets) => {
                timeline.add_ids(Transition::Use, required(targets), stage);
                let is_there = |object: &&Object| present.contains(&object.id()) || created.contains(&object.id());
                timeline.add(Transition::Start, due(targets).iter().filter(is_there), stage);
            }
            Effect::Scale { targets, replicas } => {
                timeline.add_ids(Transition::Use, required(targets), stage);
                timeline.add(Transition::Provide, due(targets).iter().filter(|_| *replicas == 0), stage);
            }
            Effect::Wait(wait) if wait.until != Awaited::Gone => {
                let targets = wait.new_targets();
                timeline.add_ids(Transition::Use, required(&targets), stage);
                timeline.add(Transition::Await, due(&targets).iter().filter(|_| wait.until == Awaited::Ready), stage);
            }
            Effect::RunHooks(hooks) => {
                let mut launched = hooks.in_run_order(&plan.bundle);
                launched.retain(|hook| hooks.event().is_some() || is_due(&hook.object));
                let stage = hooks.event().map_or_else(|| stage.clone(), PhaseStage::Hooks);
                timeline.hooks(&launched, &stage, plan.derivation.wait != WaitMode::None);
            }
            Effect::Exec(exec) => timeline.add_ids(Transition::Use, required(&exec.targets), stage),
            Effect::RunProgram(_) => timeline.add_ids(Transition::Unknown, Vec::new(), stage),
            Effect::FillCredentials(filled) => {
                timeline.add_ids(Transition::Provide, filled.secrets.keys().cloned().collect(), stage);
            }
            Effect::ProtectVolumes(pvcs) => timeline.add_ids(Transition::Use, pvcs.clone(), stage),
            Effect::Wait(_) | Effect::RequireAbsent(_) | Effect::Volumes(_) | Effect::Repair(_) => {}
        }
    }
}

impl Transition {
    pub fn creates(self) -> bool {
        matches!(self, Self::Apply | Self::Start | Self::Provide)
    }
}
