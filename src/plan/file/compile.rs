//! The steps of a plan file, checked and turned into [`Step`]s.

use std::time::Duration;

use indexmap::IndexMap;

use super::PlanFile;
use super::folder::Program;
use super::format::StepFormat;
use super::inherit::infer_targets;
use super::library::{CustomAction, Library};
use super::params::TimeoutParams;
use super::steps::{Declared, StepKind};
use super::template::Strictness;
use super::written::WrittenStep;
use crate::manifest::Object;
use crate::plan::{Action, Effect, Executable, Hook, Hooks, Phase, Step, in_run_order};
use crate::report::{Failure, Result, abridge};

pub struct Compiler<'a, 'b> {
    plan: &'a PlanFile<'a>,
    library: &'a mut Library<'b>,
    namespace: &'a str,
    strictness: Strictness,
    warnings: Vec<String>,
}

impl<'a, 'b> Compiler<'a, 'b> {
    pub fn new(
        plan: &'a PlanFile<'a>,
        library: &'a mut Library<'b>,
        namespace: &'a str,
        strictness: Strictness,
    ) -> Self {
        Self { plan, library, namespace, strictness, warnings: Vec::new() }
    }

    /// The phases, and the warnings about them.
    pub fn phases(mut self) -> Result<(IndexMap<String, Phase>, Vec<String>)> {
        let written = &self.plan.format.manifest_plan;
        if written.is_empty() {
            return Err(Failure::input(&self.plan.at("manifest_plan"), "the plan has no phases")
                .hint("add one, such as `init`, with a list of steps"));
        }
        // Some steps take defaults from all of the plan's objects, so every file is read first.
        for (name, steps) in written {
            self.read_files(steps.as_deref(), &format!("manifest_plan.{name}"))?;
        }
        let mut phases = IndexMap::new();
        for (name, steps) in written {
            self.library.lack = None;
            let steps = self.steps(steps.as_deref(), &format!("manifest_plan.{name}"));
            if let lacks @ Some(_) = self.library.lack.take() {
                phases.insert(name.clone(), Phase { lacks, ..Phase::new(name, Vec::new()) });
                continue;
            }
            let mut phase = Phase::new(name, steps?);
            let is_ordinary = |object: &&Object| object.kind().is_workload() && Hook::recognise(object).is_none();
            let workloads: Vec<_> = self.library.named_objects().filter(is_ordinary).cloned().collect();
            infer_targets(&mut phase, workloads.into())?;
            if let Some(known) = Phase::DERIVED.iter().find(|known| name != *known && canonical(name) == **known) {
                let at = self.plan.at(&format!("manifest_plan.{name}"));
                self.warnings.push(format!("{at}: `{name}` is a phase of your own; the built-in one is `{known}`"));
            }
            phases.insert(name.clone(), phase);
        }
        Ok((phases, self.warnings))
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
        }
        Ok(())
    }

    fn steps(&mut self, steps: Option<&[StepFormat]>, list: &str) -> Result<Vec<Step>> {
        let steps = steps.unwrap_or_default().iter().enumerate();
        steps.map(|(index, step)| self.step(step, &format!("{list}[{index}]"))).collect()
    }

    fn step(&mut self, step: &StepFormat, path: &str) -> Result<Step> {
        let mut written = self.written(step, path);
        let (name, Declared { effects, timeout, subject }) = declare(&mut written)?;
        let (action, at) = (Action::new(&name, effects), written.at("action"));
        let subject = (subject.or(written.file_name().map(str::to_owned)))
            .unwrap_or_else(|| abridge(&action.targets().unwrap_or_default().queries, 3));
        if step.action != name {
            self.warnings.push(format!("{at}: reading the action \"{}\" as \"{name}\"", step.action));
        }
        Ok(Step {
            id: path.trim_start_matches("manifest_plan.").into(),
            delay: step.delay.map_or(Duration::ZERO, |delay| delay.0),
            timeout: timeout.map(|timeout| timeout.0).filter(|timeout| !timeout.is_zero()),
            skip_if_exists: step.skip_if_exists.unwrap_or(false),
            pre: self.steps(step.pre.as_deref(), &format!("{path}.pre"))?,
            post: self.steps(step.post.as_deref(), &format!("{path}.post"))?,
            origin: Some(at),
            ..Step::new(action, subject)
        })
    }

    fn written<'s>(&'s mut self, step: &'s StepFormat, path: &'s str) -> WrittenStep<'s, 'b> {
        let Self { plan, namespace, strictness, .. } = *self;
        WrittenStep { plan, library: self.library, namespace, strictness, step, path, action: canonical(&step.action) }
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

fn declare_custom(written: &WrittenStep<'_, '_>, name: &str, custom: CustomAction) -> Result<Declared> {
    let path = match custom {
        CustomAction::Objects(objects) => {
            let hooks: Vec<_> = objects.into_iter().map(|object| Hook::new(object, Vec::new())).collect();
            let hooks = Hooks::Custom { name: name.into(), hooks: in_run_order(&hooks) };
            return Ok(Declared::new(Effect::RunHooks(hooks), written.params::<TimeoutParams>()?.timeout));
        }
        CustomAction::Program(Program::Runnable(path)) => Some(path),
        CustomAction::Program(Program::NotStored) => None,
        CustomAction::Program(Program::NotExecutable) => {
            return Err(Failure::input(&written.at("action"), format!("actions/{name} is not executable"))
                .hint(format!("chmod +x {}", written.library.folder.locate(&format!("actions/{name}")))));
        }
    };
    let params = written.step.params.clone().unwrap_or_default();
    let timeout = params.get("timeout").and_then(|timeout| serde_json::from_value(timeout.clone()).ok());
    Ok(Declared::new(Effect::RunProgram(Executable { name: name.into(), path, params }), timeout))
}

/// Forgives case, `_` for `-`, and stray quotes or spaces.
fn canonical(action: &str) -> String {
    let is_stray = |c: char| c.is_whitespace() || "'\"`‘’“”".contains(c);
    action.trim_matches(is_stray).to_lowercase().replace(['_', ' '], "-")
}
