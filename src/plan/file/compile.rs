//! The steps of a plan file, checked and turned into [`Step`]s.

use std::time::Duration;

use indexmap::IndexMap;
use itertools::Itertools;

use super::PlanFile;
use super::folder::Program;
use super::format::StepFormat;
use super::inherit::infer_targets;
use super::inline;
use super::library::{CustomAction, Library};
use super::params::TimeoutParams;
use super::steps::{Call, Declared, StepKind};
use super::template::{ArgumentScope, Strictness};
use super::written::WrittenStep;
use crate::manifest::{Fields, Object, Secrets};
use crate::plan::{Arguments, Parameter, RunInput, add_secret_arguments};
use crate::plan::{Effect, Executable, Hook, HookSource, Phase, Step, StepAction, in_run_order};
use crate::report::{Failure, Result, abridge};

pub struct Compiler<'a, 'b> {
    plan: &'a PlanFile<'a>,
    library: &'a mut Library<'b>,
    warnings: Vec<String>,
    run: Option<&'a RunInput<'a>>,
    /// The values of the arguments that the user gave.
    given: Vec<String>,
    /// The phase being compiled, and those that it is running through `run-phase`.
    calls: Vec<&'a str>,
    steps_called: usize,
}

/// Phases that each run the next one twice would otherwise fill the memory.
const MAX_STEPS_CALLED: usize = 20_000;
const MAX_CALL_DEPTH: usize = 32;

impl<'a, 'b> Compiler<'a, 'b> {
    pub fn new(plan: &'a PlanFile<'a>, library: &'a mut Library<'b>, run: Option<&'a RunInput<'a>>) -> Self {
        Self { plan, library, warnings: Vec::new(), run, given: Vec::new(), calls: Vec::new(), steps_called: 0 }
    }

    /// The phases, and the warnings about them.
    pub fn phases(mut self) -> Result<(IndexMap<String, Phase>, Vec<String>)> {
        let written = &self.plan.format.manifest_plan;
        if written.is_empty() && self.plan.chart().is_none() {
            return Err(Failure::input(&self.plan.at("manifest_plan"), "the plan has no phases under `manifest_plan`")
                .hint("add one, such as `init`, with a list of steps"));
        }
        if let Some(name) =
            self.plan.format.phases.iter().flat_map(IndexMap::keys).find(|name| !written.contains_key(*name))
        {
            let failure = Failure::input(
                &self.plan.at(&format!("phases.{name}")),
                format!("`manifest_plan` has no phase `{name}`"),
            );
            return Err(failure.suggest(name, written.keys().map(String::as_str)));
        }
        self.library.scope.is_rehearsal = true;
        // Some steps take defaults from all of the plan's objects, so every file is read first.
        for (name, steps) in written {
            self.calls = vec![name.as_str()];
            self.read_files(steps.as_deref(), &format!("manifest_plan.{name}"))?;
        }
        let mut phases = IndexMap::new();
        for (name, steps) in written {
            self.library.lack = None;
            self.library.scope = self.scope_of(name, &self.plan.parameters(name));
            self.calls = vec![name.as_str()];
            let steps = self.steps(steps.as_deref(), &format!("manifest_plan.{name}"), "");
            let lacks = self.library.lack.take();
            let steps = if lacks.is_some() { Vec::new() } else { steps? };
            let mut phase = Phase { lacks, ..self.plan.phase(name, steps) };
            let is_ordinary = |object: &&Object| object.kind().is_workload() && Hook::recognise(object).is_none();
            let workloads: Vec<_> = self.library.named_objects().filter(is_ordinary).cloned().collect();
            infer_targets(&mut phase, workloads.into())?;
            if let Some(known) = Phase::DERIVED.iter().find(|known| name != *known && canonical(name) == **known) {
                let at = self.plan.at(&format!("manifest_plan.{name}"));
                self.warnings.push(format!("{at}: `{name}` is a phase of your own; the built-in one is `{known}`"));
            }
            phases.insert(name.clone(), phase);
        }
        Ok((phases, self.warnings.into_iter().unique().collect()))
    }

    fn read_files(&mut self, steps: Option<&[StepFormat]>, list: &str) -> Result<()> {
        for (index, step) in steps.unwrap_or_default().iter().enumerate() {
            let path = &format!("{list}[{index}]");
            self.read_files(step.pre.as_deref(), &format!("{path}.pre"))?;
            let mut written = self.written(step, path);
            if StepKind::named(&written.action).is_some() {
                written.file()?;
            }
            self.read_files(step.post.as_deref(), &format!("{path}.post"))?;
            self.read_files(step.on_failure.as_deref(), &format!("{path}.on_failure"))?;
        }
        Ok(())
    }

    fn scope_of(&mut self, phase: &str, parameters: &[Parameter]) -> ArgumentScope {
        let secrets = Secrets::default();
        let Some(RunInput { arguments, .. }) = self.run.filter(|run| run.phase == phase) else {
            let stand_in = |one: &Parameter| {
                (
                    one.name.clone(),
                    one.default.clone().unwrap_or_else(|| one.name.to_lowercase().replace('_', "-").into()),
                )
            };
            let arguments = parameters.iter().map(stand_in).collect();
            let defaults = parameters.iter().filter_map(|one| Some((one.name.clone(), one.default.clone()?))).collect();
            add_secret_arguments(&secrets, parameters, &defaults);
            if phase == Phase::TEST && self.run.is_some_and(|run| run.is_tested) {
                return ArgumentScope { arguments: defaults, secrets, is_rehearsal: false };
            }
            return ArgumentScope { arguments, secrets, is_rehearsal: true };
        };
        let is_typed = |one: &&Parameter| one.default.as_ref() != arguments.get(&one.name);
        self.given = parameters
            .iter()
            .filter(is_typed)
            .filter_map(|one| arguments.get(&one.name).map(Fields::unquoted))
            .collect();
        add_secret_arguments(&secrets, parameters, arguments);
        ArgumentScope { arguments: arguments.clone(), secrets, is_rehearsal: false }
    }

    /// `caller` starts the ids of steps that a `run-phase` brings in.
    fn steps(&mut self, steps: Option<&[StepFormat]>, list: &str, caller: &str) -> Result<Vec<Step>> {
        let steps = steps.unwrap_or_default().iter().enumerate();
        steps.map(|(index, step)| self.step(step, &format!("{list}[{index}]"), caller)).collect()
    }

    fn step(&mut self, step: &StepFormat, path: &str, caller: &str) -> Result<Step> {
        let id = format!("{caller}{}", path.trim_start_matches("manifest_plan."));
        let mut written = self.written(step, path);
        let (at, is_due) = (written.at("action"), written.is_due()?);
        let lack = written.library.lack.clone();
        let declared =
            declare(&mut written).and_then(|declared| Ok((declared, written.sentence("name", step.name.as_deref())?)));
        let is_templated = step.params.iter().flatten().any(|(_, value)| inline::OF_PLAN.has_expressions(value));
        let is_tentative =
            written.strictness == Strictness::Draft || written.library.scope.is_rehearsal && written.has_sound_params;
        let lacks_a_value = written.library.lack.is_some();
        let ((name, Declared { effects, timeout, subject, call }), title) = match declared {
            // A stand-in need not fit where the real value will, and a step that does not run needs no values.
            Err(_) if is_templated && is_tentative && !lacks_a_value || !is_due && lacks_a_value => {
                ((written.action.clone(), Declared::default()), None)
            }
            declared => declared?,
        };
        let action = StepAction::new(&name, effects);
        let subject = (subject.or(written.file_name().map(str::to_owned)))
            .unwrap_or_else(|| abridge(&action.targets().unwrap_or_default().queries, 3));
        let subject = written.library.scope.secrets.hide(&subject);
        let confirm = written.sentence("confirm", step.confirm.as_deref().filter(|_| is_due))?;
        if step.action != name {
            self.warnings.push(format!("{at}: reading the action \"{}\" as \"{name}\"", step.action));
        }
        let mut made = Step {
            id: id.as_str().into(),
            delay: step.delay.map_or(Duration::ZERO, |delay| delay.0),
            timeout: timeout.map(|timeout| timeout.0).filter(|timeout| !timeout.is_zero()),
            skip_if_exists: step.skip_if_exists.unwrap_or(false),
            retries: step.retries.unwrap_or(0),
            name: title,
            confirm,
            origin: Some(at),
            ..Step::new(action, subject)
        };
        if !is_due {
            // What it would have run or called is still read, since a later run from the record may need it.
            _ = [("pre", &step.pre), ("post", &step.post), ("on_failure", &step.on_failure)]
                .map(|(field, steps)| self.steps(steps.as_deref(), &format!("{path}.{field}"), caller));
            self.library.lack = lack;
            return Ok(Step { action: StepAction::new(&name, Vec::new()), is_ruled_out: true, ..made });
        }
        made.pre = self.steps(step.pre.as_deref(), &format!("{path}.pre"), caller)?;
        made.post = call.map(|call| self.call(&call, step, path, &id)).transpose()?.unwrap_or_default();
        made.post.extend(self.steps(step.post.as_deref(), &format!("{path}.post"), caller)?);
        made.on_failure = self.steps(step.on_failure.as_deref(), &format!("{path}.on_failure"), caller)?;
        Ok(made)
    }

    /// The steps that a `run-phase` brings in.
    fn call(&mut self, call: &Call, step: &StepFormat, path: &str, id: &str) -> Result<Vec<Step>> {
        let (all, at) = (&self.plan.format.manifest_plan, |field| self.plan.at(&format!("{path}.{field}")));
        let is_the_charts = self.plan.chart().is_some() && Phase::is_built_in(&call.phase);
        let Some((name, steps)) = all.get_key_value(&call.phase) else {
            if is_the_charts {
                return Ok(vec![Step::new(StepAction::new(Step::CHART, Vec::new()), &call.phase)]);
            }
            let failure = Failure::input(&at("params.phase"), format!("there is no phase `{}`", call.phase));
            return Err(failure.suggest(&call.phase, all.keys().map(String::as_str)));
        };
        if let Some(first) = self.calls.iter().position(|caller| caller == name) {
            let cycle = self.calls.iter().skip(first).chain([&name.as_str()]).join(" runs ");
            return Err(Failure::input(
                &at("params.phase"),
                format!("these phases run each other in a cycle: {cycle}"),
            )
            .hint("move the steps that they share to a phase of their own"));
        }
        if step.retries.is_some_and(|retries| retries > 0) {
            return Err(Failure::input(&at("retries"), "`retries` cannot be used on a `run-phase` step")
                .hint("put `retries` on the steps of that phase"));
        }
        self.steps_called += steps.as_ref().map_or(0, Vec::len);
        if self.steps_called > MAX_STEPS_CALLED || self.calls.len() > MAX_CALL_DEPTH {
            return Err(Failure::input(&at("action"), "`run-phase` brings in too many steps")
                .hint(format!("the limits are {MAX_STEPS_CALLED} steps and {MAX_CALL_DEPTH} levels")));
        }
        let (callee, mut given) = (self.plan.phase(name, Vec::new()), Arguments::default());
        for (name, value) in &call.args {
            given.give(name, value.unquoted().into());
        }
        let outer = self.library.scope.clone();
        let arguments = given.resolve_with(&callee, outer.is_rehearsal).map_err(|failure| {
            Failure::input(&at("params"), failure.message).hint("`params.args` gives a phase its arguments")
        })?;
        add_secret_arguments(&self.library.scope.secrets, &callee.parameters, &arguments);
        self.library.scope.arguments = arguments;
        self.calls.push(name);
        let called = self.steps(steps.as_deref(), &format!("manifest_plan.{name}"), &format!("{id}/"));
        self.calls.pop();
        self.library.scope = outer;
        called
    }

    fn written<'s>(&'s mut self, step: &'s StepFormat, path: &'s str) -> WrittenStep<'s, 'b> {
        WrittenStep {
            plan: self.plan,
            namespace: self.library.namespace,
            strictness: self.library.context.strictness,
            library: self.library,
            step,
            phase: self.calls.last().copied().unwrap_or_default(),
            path,
            action: canonical(&step.action),
            given: &self.given,
            has_sound_params: false,
        }
    }
}

/// The name that the step's action goes by, and its effects.
fn declare(written: &mut WrittenStep<'_, '_>) -> Result<(String, Declared)> {
    let (typed, name, at) = (written.step.action.as_str(), written.action.clone(), written.at("action"));
    if name.is_empty() {
        return Err(Failure::input(&at, "the step's `action` is empty").hint("name one, such as `apply`"));
    }
    let kind = StepKind::named(&name);
    let is_file_name = |name: &&str| !name.is_empty() && !name.contains(['/', '\\']) && !name.starts_with('.');
    if kind.is_none_or(|kind| kind.may_be_overridden) {
        for name in [typed, &name].into_iter().filter(is_file_name) {
            if let Some(custom) = written.library.custom_action(name)? {
                return Ok((name.to_owned(), declare_custom(written, name, custom)?));
            }
        }
    }
    let Some(kind) = kind else {
        let custom = written.library.custom_action_names();
        return Err(Failure::input(&at, format!("unknown action `{typed}`"))
            .suggest(&name, custom.iter().map(String::as_str).chain(StepKind::all_names().map(|name| name as &str)))
            .hint(format!("an action of your own is actions/{name}.yaml or the executable actions/{name}")));
    };
    Ok((name, (kind.declare)(written)?))
}

fn declare_custom(written: &mut WrittenStep<'_, '_>, name: &str, custom: CustomAction) -> Result<Declared> {
    let path = match custom {
        CustomAction::Objects(objects) => {
            let hooks: Vec<_> = objects.into_iter().map(|object| Hook::new(object, Vec::new())).collect();
            let hooks = HookSource::Custom { name: name.into(), hooks: in_run_order(&hooks) };
            return Ok(Declared::new(Effect::RunHooks(hooks), written.params::<TimeoutParams>()?.timeout));
        }
        CustomAction::Program(Program::Runnable(path)) => Some(path),
        CustomAction::Program(Program::NotStored) => None,
        CustomAction::Program(Program::NotExecutable) => {
            return Err(Failure::input(&written.at("action"), format!("actions/{name} is not executable"))
                .hint(format!("chmod +x {}", written.library.folder.locate(&format!("actions/{name}")))));
        }
    };
    let params = written.rendered(&written.step.params.clone().unwrap_or_default())?;
    let timeout = params.get("timeout").and_then(|timeout| serde_json::from_value(timeout.clone()).ok());
    Ok(Declared::new(Effect::RunProgram(Executable { name: name.into(), path, params }), timeout))
}

/// Forgives case, `_` for `-`, and stray quotes or spaces.
fn canonical(action: &str) -> String {
    let is_stray = |c: char| c.is_whitespace() || "'\"`‘’“”".contains(c);
    action.trim_matches(is_stray).to_lowercase().replace(['_', ' '], "-")
}
