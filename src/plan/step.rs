//! Phases and their steps.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Parameter;
use super::{Awaited, Deletion, Effect, HookEvent, HookSource, Query, Repair, Targets, Wait};
use crate::manifest::{Object, Resources};
use crate::report::{Failure, Location, Result};

/// What a phase does to its release. This alone drives status and revisions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Intent {
    /// Changes what should be deployed, and so adds a version.
    Deploy,
    /// Uninstalls the release.
    Remove,
    /// Leaves the versions as they are.
    #[default]
    Operate,
}

#[derive(Clone, Debug, Default)]
pub struct Phase {
    pub name: String,
    pub intent: Intent,
    pub steps: Vec<Step>,
    /// Why the steps are in an order that the user may not expect.
    pub remarks: Vec<String>,
    /// A value that only this phase's templates need, and that was not given. It stops no other phase.
    pub lacks: Option<Failure>,
    pub description: Option<String>,
    pub parameters: Vec<Parameter>,
    /// What runs if any step fails.
    pub on_failure: Vec<Step>,
}

#[derive(Clone, Debug, Default)]
pub struct Step {
    pub id: StepId,
    pub action: StepAction,
    /// What it acts on, as the plan names it.
    pub subject: String,
    pub delay: Duration,
    pub timeout: Option<Duration>,
    pub skip_if_exists: bool,
    pub pre: Vec<Step>,
    pub post: Vec<Step>,
    pub origin: Option<Location>,
    /// The title that the plan gives it.
    pub name: Option<String>,
    /// Its `when` is false, so it has neither effects nor steps of its own.
    pub is_ruled_out: bool,
    pub retries: u32,
    /// What the user has to agree to.
    pub confirm: Option<String>,
    /// What runs if it, or one of its `pre` and `post`, fails.
    pub on_failure: Vec<Step>,
}

/// Names a step within its phase, whatever its title and whichever other steps the flags add or drop.
///
/// For a plan file it is the step's path, such as `init[2].post[0]`. A derived step has its action's name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize)]
pub struct StepId(Arc<str>);

/// The name that a step goes by, and what it declares that it does, in order.
#[derive(Clone, Debug, Default)]
pub struct StepAction {
    name: String,
    pub effects: Vec<Effect>,
}

impl From<&str> for StepId {
    fn from(id: &str) -> Self {
        Self(id.into())
    }
}

impl StepId {
    /// The id of a step that has this many earlier namesakes in its run.
    #[must_use]
    pub fn numbered(&self, namesakes: usize) -> Self {
        if namesakes == 0 { self.clone() } else { Self(format!("{}#{}", self.0, namesakes + 1).into()) }
    }
}

impl StepAction {
    pub fn new(name: &str, effects: Vec<Effect>) -> Self {
        Self { name: name.to_owned(), effects }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// What the action names, if anything.
    pub fn targets(&self) -> Option<Targets> {
        self.effects.iter().find_map(Effect::targets)
    }
}

impl Phase {
    pub const INIT: &str = "init";
    pub const UPDATE: &str = "update";
    pub const RESTART: &str = "restart";
    pub const DELETE: &str = "delete";
    pub const TEST: &str = "test";
    pub const ROLLBACK: &str = "rollback";
    /// The phases of a source that has no plan file.
    pub const DERIVED: [&str; 5] = [Self::INIT, Self::UPDATE, Self::RESTART, Self::DELETE, Self::TEST];

    /// The phase that a word means, here or in Helm and kubectl.
    pub fn usually_called(word: &str) -> Option<&'static str> {
        match word {
            "install" | "deploy" | "apply" => Some(Self::INIT),
            "upgrade" => Some(Self::UPDATE),
            "uninstall" | "remove" => Some(Self::DELETE),
            _ => Self::DERIVED.into_iter().find(|name| *name == word),
        }
    }

    pub fn unknown<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Failure {
        let failure = Failure::usage(format!("there is no phase `{name}`"));
        match name {
            Self::ROLLBACK => failure.hint("roll back with `kubectl lifecycle rollback RELEASE`"),
            Self::DELETE => failure.hint(
                "add one to the plan; `run delete --purge --keep-data` forgets the release and leaves its objects",
            ),
            _ => failure.suggest(Self::usually_called(name).unwrap_or(name), known),
        }
    }

    /// Takes the intent from the name, or for a custom phase from whether it changes manifests.
    pub fn new(name: &str, steps: Vec<Step>) -> Self {
        let mut phase = Self { name: name.to_owned(), steps, ..Self::default() };
        phase.intent = match name {
            Self::INIT | Self::UPDATE | Self::ROLLBACK => Intent::Deploy,
            Self::DELETE => Intent::Remove,
            Self::RESTART | Self::TEST => Intent::Operate,
            _ => phase.intent_on(Some(&[])),
        };
        phase
    }

    pub fn is_custom(&self) -> bool {
        !Self::is_built_in(&self.name)
    }

    pub fn is_built_in(name: &str) -> bool {
        name == Self::ROLLBACK || Self::DERIVED.contains(&name)
    }

    /// A custom phase's intent, given the objects of the release if that is installed. Deleting installs nothing.
    pub fn intent_on(&self, installed: Option<&[Object]>) -> Intent {
        let resources = Resources::of(&Vec::from_iter(installed.unwrap_or_default()));
        let finds = |query: &Query, object: &Object| {
            resources.named(&query.resource.kind).is_some_and(|named| named.kind == object.kind_name())
                && query.selects(object)
        };
        let changes_manifests = |effect: &Effect| match (effect, installed) {
            (Effect::Apply(_), _) => true,
            (Effect::Delete(Deletion::Named(Targets { objects, queries })), Some(installed)) => {
                !objects.is_empty() || queries.iter().any(|query| installed.iter().any(|object| finds(query, object)))
            }
            _ => false,
        };
        if self.effects().any(changes_manifests) { Intent::Deploy } else { Intent::Operate }
    }

    /// Fails if the phase cannot be run with the values that were given.
    pub fn check(&self) -> Result<()> {
        self.lacks.clone().map_or(Ok(()), Err)
    }

    pub fn effects(&self) -> impl Iterator<Item = &Effect> {
        self.in_order().into_iter().flat_map(|step| &step.action.effects)
    }

    /// Like [`Self::effects`], with those of the steps that run only after a failure.
    pub fn possible_effects(&self) -> Vec<&Effect> {
        let (mut effects, mut due) = (Vec::new(), vec![&self.steps]);
        while let Some(steps) = due.pop() {
            for step in Step::in_order(steps) {
                effects.extend(&step.action.effects);
                due.push(&step.on_failure);
            }
        }
        effects
    }

    /// Every step of a run that succeeds, nested ones too, in the order they run.
    pub fn in_order(&self) -> Vec<&Step> {
        Step::in_order(&self.steps)
    }
}

impl Step {
    pub const RUN_PHASE: &str = "run-phase";
    pub const CHART: &str = "chart";

    /// For a `chart` step that runs, the phase of the chart that it stands for.
    pub fn chart_phase(&self) -> Option<&str> {
        let is_chart = self.action.name == Self::CHART && self.action.effects.is_empty() && !self.is_ruled_out;
        is_chart.then_some(&self.subject)
    }

    pub fn in_order(steps: &[Self]) -> Vec<&Self> {
        fn visit<'a>(steps: &'a [Step], order: &mut Vec<&'a Step>) {
            for step in steps {
                visit(&step.pre, order);
                order.push(step);
                visit(&step.post, order);
            }
        }
        let mut order = Vec::new();
        visit(steps, &mut order);
        order
    }

    pub fn new(action: StepAction, subject: impl Into<String>) -> Self {
        Self { id: action.name().into(), action, subject: subject.into(), ..Self::default() }
    }

    /// A step that no plan file spells out.
    pub fn of(name: &str, effect: Effect, subject: impl Into<String>) -> Self {
        Self::new(StepAction::new(name, vec![effect]), subject)
    }

    pub fn apply(objects: &[Object], subject: impl Into<String>) -> Self {
        Self::of("apply", Effect::Apply(objects.to_vec()), subject)
    }

    pub fn prune() -> Self {
        Self::of("prune", Effect::Delete(Deletion::Dropped), "")
    }

    pub fn clean_hooks() -> Self {
        Self::of("clean-hooks", Effect::Delete(Deletion::LeftoverHooks), "")
    }

    pub fn hooks(event: HookEvent, subject: impl Into<String>) -> Self {
        Self::of(event.name(), Effect::RunHooks(HookSource::OfEvent(event)), subject)
    }

    pub fn wait(objects: &[Object], until: Awaited, subject: impl Into<String>) -> Self {
        Self::of("wait-ready", Effect::Wait(Wait::new(objects.to_vec().into(), until)), subject)
    }

    pub fn repair(repair: Repair, subject: impl Into<String>) -> Self {
        Self::of(repair.name(), Effect::Repair(repair), subject)
    }

    /// For a phase that has two steps of one action.
    #[must_use]
    pub fn with_id(self, id: &str) -> Self {
        Self { id: id.into(), ..self }
    }

    pub fn has_effect(&self, is_wanted: impl Fn(&Effect) -> bool) -> bool {
        self.action.effects.iter().any(is_wanted)
    }

    /// "apply statefulset".
    pub fn title(&self) -> String {
        self.name.clone().unwrap_or_else(|| self.journal_key())
    }

    /// What a stored journal calls the step, and what the names of its hooks are made from. It must never change.
    pub fn journal_key(&self) -> String {
        format!("{} {}", self.action.name(), self.subject).trim_end().to_owned()
    }
}
