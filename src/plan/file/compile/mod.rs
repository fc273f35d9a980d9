//! The steps of a plan file, checked and turned into [`Step`]s.

mod built_in;

use std::time::Duration;

use indexmap::IndexMap;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::PlanFile;
use super::folder::Program;
use super::format::{Span, StepFormat, typed};
use super::inherit::infer_waits;
use super::library::{CustomAction, Library};
use super::params::{TimeoutParams, Verb};
use super::template::Strictness;
use crate::manifest::Object;
use crate::plan::{Action, Executable, Hook, Phase, Step, Targets, in_run_order};
use crate::report::{Failure, Location, Result, abridge};

pub struct Compiler<'a, 'b> {
    plan: &'a PlanFile<'a>,
    library: &'a mut Library<'b>,
    namespace: &'a str,
    strictness: Strictness,
    warnings: Vec<String>,
}

/// A step as written, and its path in the file.
#[derive(Clone, Copy)]
struct Raw<'a> {
    step: &'a StepFormat,
    path: &'a str,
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
            let mut steps = steps?;
            let is_ordinary = |object: &&Object| object.kind().is_workload() && Hook::recognise(object).is_none();
            let workloads: Vec<_> = self.library.named_objects().filter(is_ordinary).cloned().collect();
            infer_waits(&mut steps, None, &mut Targets::default(), &workloads.into())?;
            if let Some(known) = Phase::DERIVED.iter().find(|known| name != *known && canonical(name) == **known) {
                let at = self.plan.at(&format!("manifest_plan.{name}"));
                self.warnings.push(format!("{at}: `{name}` is a phase of your own; the built-in one is `{known}`"));
            }
            phases.insert(name.clone(), Phase::new(name, steps));
        }
        Ok((phases, self.warnings))
    }

    fn read_files(&mut self, steps: Option<&[StepFormat]>, list: &str) -> Result<()> {
        for (index, step) in steps.unwrap_or_default().iter().enumerate() {
            let path = &format!("{list}[{index}]");
            self.read_files(step.pre.as_deref(), &format!("{path}.pre"))?;
            if Verb::named(&canonical(&step.action)).is_some() {
                self.file(Raw { step, path })?;
            }
            self.read_files(step.post.as_deref(), &format!("{path}.post"))?;
        }
        Ok(())
    }

    fn steps(&mut self, steps: Option<&[StepFormat]>, list: &str) -> Result<Vec<Step>> {
        let steps = steps.unwrap_or_default().iter().enumerate();
        steps.map(|(index, step)| self.step(Raw { step, path: &format!("{list}[{index}]") })).collect()
    }

    fn step(&mut self, raw: Raw<'_>) -> Result<Step> {
        let Raw { step, path } = raw;
        let (action, timeout) = self.action(raw)?;
        let subject = match (&action, file_name(step)) {
            (Action::ProtectVolume(claims), _) => abridge(&claims.iter().map(|id| &id.name).collect::<Vec<_>>(), 3),
            (Action::CreateCredentials(made), _) => {
                abridge(&made.secrets.keys().map(|id| &id.name).collect::<Vec<_>>(), 3)
            }
            (_, Some(file)) => file.to_owned(),
            (action, None) => abridge(&action.targets().unwrap_or_default().queries, 3),
        };
        Ok(Step {
            delay: step.delay.map_or(Duration::ZERO, |delay| delay.0),
            timeout: timeout.map(|timeout| timeout.0).filter(|timeout| !timeout.is_zero()),
            skip_if_exists: step.skip_if_exists.unwrap_or(false),
            pre: self.steps(step.pre.as_deref(), &format!("{path}.pre"))?,
            post: self.steps(step.post.as_deref(), &format!("{path}.post"))?,
            origin: Some(self.at(raw, "action")),
            ..Step::new(action, subject)
        })
    }

    fn action(&mut self, raw: Raw<'_>) -> Result<(Action, Option<Span>)> {
        let (written, at) = (raw.step.action.as_str(), self.at(raw, "action"));
        let name = canonical(written);
        if name.is_empty() {
            return Err(Failure::input(&at, "the step's `action` is empty").hint("name one, such as `apply`"));
        }
        let verb = Verb::named(&name);
        let is_file_name = |name: &&str| !name.is_empty() && !name.contains(['/', '\\']) && !name.starts_with('.');
        if verb.is_none_or(Verb::may_be_overridden) {
            for name in [written, &name].into_iter().filter(is_file_name) {
                if let Some(custom) = self.library.custom_action(name)? {
                    self.note_spelling(written, name, &at);
                    return self.custom(raw, name, custom);
                }
            }
        }
        let Some(verb) = verb else {
            let custom = self.library.custom_action_names();
            return Err(Failure::input(&at, format!("unknown action `{written}`"))
                .suggest(&name, Verb::all().map(|(name, _)| name).chain(custom.iter().map(String::as_str)))
                .hint(format!("an action of your own is actions/{name}.yaml or the executable actions/{name}")));
        };
        self.note_spelling(written, &name, &at);
        self.built_in(raw, verb)
    }

    fn note_spelling(&mut self, written: &str, name: &str, at: &Location) {
        if written != name {
            self.warnings.push(format!("{at}: reading the action \"{written}\" as \"{name}\""));
        }
    }

    fn custom(&mut self, raw: Raw<'_>, name: &str, custom: CustomAction) -> Result<(Action, Option<Span>)> {
        let path = match custom {
            CustomAction::Objects(objects) => {
                let hooks: Vec<_> = objects.into_iter().map(|object| Hook::new(object, Vec::new())).collect();
                let hooks = in_run_order(&hooks);
                return Ok((
                    Action::CustomHooks { name: name.into(), hooks },
                    self.params::<TimeoutParams>(raw)?.timeout,
                ));
            }
            CustomAction::Program(Program::Runnable(path)) => Some(path),
            CustomAction::Program(Program::NotStored) => None,
            CustomAction::Program(Program::NotExecutable) => {
                return Err(Failure::input(&self.at(raw, "action"), format!("actions/{name} is not executable"))
                    .hint(format!("chmod +x {}", self.library.folder.locate(&format!("actions/{name}")))));
            }
        };
        let params = raw.step.params.clone().unwrap_or_default();
        let timeout = params.get("timeout").and_then(|timeout| serde_json::from_value(timeout.clone()).ok());
        Ok((Action::Executable(Executable { name: name.into(), path, params }), timeout))
    }

    fn file(&mut self, raw: Raw<'_>) -> Result<Option<Vec<Object>>> {
        let at = self.at(raw, "file");
        file_name(raw.step).map(|name| self.library.objects(name, &at)).transpose()
    }

    fn params<T: DeserializeOwned>(&self, raw: Raw<'_>) -> Result<T> {
        let params = Value::Object(raw.step.params.clone().unwrap_or_default());
        typed(params, &format!("{}.params", raw.path), |path| self.plan.at(path))
    }

    fn at(&self, raw: Raw<'_>, field: &str) -> Location {
        self.plan.at(&format!("{}.{field}", raw.path))
    }
}

fn file_name(step: &StepFormat) -> Option<&str> {
    step.file.as_deref().filter(|name| !name.trim().is_empty())
}

/// Forgives case, `_` for `-`, and stray quotes or spaces.
fn canonical(action: &str) -> String {
    let is_stray = |c: char| c.is_whitespace() || "'\"`‘’“”".contains(c);
    action.trim_matches(is_stray).to_lowercase().replace(['_', ' '], "-")
}
