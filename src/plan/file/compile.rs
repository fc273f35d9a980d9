//! The steps of a plan file, checked and turned into [`Step`]s.

use std::time::Duration;

use indexmap::IndexMap;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::folder::Program;
use super::format::{Span, StepFormat, typed};
use super::library::{CustomAction, Library};
use super::params::{
    AbsenceParams, CredentialParams, ExecParams, Labels, Names, Naming, ScaleParams, TargetParams, TimeoutParams, Verb,
    VolumeParams, WaitParams,
};
use super::template::Strictness;
use super::{PlanFile, credentials};
use crate::manifest::{Kind, Object, Selector};
use crate::plan::{Action, Credentials, EnvFile, Exec, Executable, Hook, Phase, Query, Step, Targets, in_run_order};
use crate::report::{Failure, Location, Result, abridge};

const PODS: &[&str] = &["pods"];
const SCALABLE: &[&str] = &["deployments", "statefulsets"];
const WORKLOADS: &[&str] = &["deployments", "statefulsets", "daemonsets"];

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
            let mut steps = self.steps(steps.as_deref(), &format!("manifest_plan.{name}"))?;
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

    fn built_in(&mut self, raw: Raw<'_>, verb: Verb) -> Result<(Action, Option<Span>)> {
        let (action, naming) = match verb {
            Verb::Apply | Verb::Recreate | Verb::RunJob | Verb::Event(_) => {
                let TimeoutParams { timeout } = self.params(raw)?;
                return Ok((self.whole_file(raw, verb)?, timeout));
            }
            Verb::CreateCredentials => return Ok((Action::CreateCredentials(self.credentials(raw)?), None)),
            Verb::ProtectVolume => return self.protect_volume(raw),
            Verb::Delete => {
                let naming = self.params::<TargetParams>(raw)?.naming();
                (Action::Delete(self.required_targets(raw, &naming, &[])?), naming)
            }
            Verb::RolloutRestart => {
                let naming = self.params::<TargetParams>(raw)?.naming();
                let targets = self.required_targets(raw, &naming, WORKLOADS)?;
                let targets = self.only(raw, targets, "Deployment, StatefulSet or DaemonSet", Kind::is_workload)?;
                (Action::RolloutRestart(targets), naming)
            }
            Verb::Scale => {
                let params: ScaleParams = self.params(raw)?;
                let scales = |kind: Kind| kind.has_pods() && !kind.runs_once() && kind != Kind::DaemonSet;
                let mut targets = self.required_targets(raw, &params.naming(), SCALABLE)?;
                // A custom resource may have a scale subresource, but beside a workload it is not what is meant.
                if targets.objects.iter().any(|object| scales(object.kind())) {
                    targets = self.only(raw, targets, "Deployment or StatefulSet", scales)?;
                }
                (Action::Scale { targets, replicas: params.replicas }, params.naming())
            }
            Verb::WaitReady => {
                let params: WaitParams = self.params(raw)?;
                let until = params.until.as_deref().map(str::parse).transpose();
                let until = until.map_err(|reason| Failure::input(&self.at(raw, "params.for"), reason))?;
                (Action::WaitReady { targets: self.targets(raw, &params.naming(), PODS)?, until }, params.naming())
            }
            Verb::WaitDeleted | Verb::RequireAbsent => {
                let params: AbsenceParams = self.params(raw)?;
                let mut targets = self.targets(raw, &params.naming(), PODS)?;
                if params.all_namespaces == Some(true) {
                    targets.queries.iter_mut().for_each(|query| query.namespace = None);
                }
                let action = if verb == Verb::WaitDeleted { Action::WaitDeleted } else { Action::RequireAbsent };
                (action(targets), params.naming())
            }
            Verb::Exec => {
                let params: ExecParams = self.params(raw)?;
                let (naming, targets) = (params.naming(), self.targets(raw, &params.naming(), PODS)?);
                let command = self.command(raw, params.command)?;
                (Action::Exec(Exec { targets, command, container: params.container }), naming)
            }
        };
        Ok((action, naming.timeout))
    }

    fn whole_file(&mut self, raw: Raw<'_>, verb: Verb) -> Result<Action> {
        if let Verb::Event(event) = verb {
            return Ok(Action::Hooks(event));
        }
        let objects = self.file(raw)?.ok_or_else(|| {
            Failure::input(&self.at(raw, "action"), format!("`{}` needs a `file`", canonical(&raw.step.action)))
                .hint("name a manifest, or a folder of them")
        })?;
        if verb == Verb::RunJob {
            self.only(raw, objects.clone().into(), "Job", Kind::runs_once)?;
            return Ok(Action::RunJob(objects));
        }
        let objects = objects.into_iter().filter(|object| Hook::recognise(object).is_none()).collect();
        Ok(if verb == Verb::Apply { Action::Apply(objects) } else { Action::Recreate(objects) })
    }

    fn credentials(&mut self, raw: Raw<'_>) -> Result<Credentials> {
        let mut params: CredentialParams = self.params(raw)?;
        if self.strictness == Strictness::Draft {
            return Ok(Credentials::default());
        }
        let env_file = params
            .env_file
            .take()
            .map(|path| self.library.folder.local(&path).map_or(EnvFile::NotStored, EnvFile::Local));
        let undefined = credentials::undefined_secrets(&self.library.named_objects().collect::<Vec<_>>());
        Ok(Credentials {
            env_file,
            ..credentials::resolve(params, undefined, self.namespace, &self.at(raw, "params"))?
        })
    }

    fn protect_volume(&mut self, raw: Raw<'_>) -> Result<(Action, Option<Span>)> {
        let VolumeParams { pvc, timeout } = self.params(raw)?;
        let is_claim = |object: &&Object| object.kind() == Kind::PersistentVolumeClaim;
        let in_file: Vec<_> = self.file(raw)?.iter().flatten().filter(is_claim).map(Object::id).collect();
        let identify = |name: &String| {
            let defined = self.library.named_objects().filter(is_claim).find(|claim| claim.name() == name);
            defined.map_or_else(|| Kind::PersistentVolumeClaim.named(self.namespace, name), Object::id)
        };
        let claims = if pvc.is_some() { Names::list(pvc).iter().map(identify).collect() } else { in_file };
        if claims.is_empty() && self.strictness == Strictness::Final {
            return Err(
                Failure::input(&self.at(raw, "action"), "`protect-volume` names no claim").hint("add `params.pvc`")
            );
        }
        Ok((Action::ProtectVolume(claims), timeout))
    }

    fn command(&self, raw: Raw<'_>, command: Names) -> Result<Vec<String>> {
        let words = match command {
            Names::One(line) => shlex::split(&line),
            Names::Many(words) => Some(words),
        };
        words.filter(|words| !words.is_empty()).ok_or_else(|| {
            Failure::input(&self.at(raw, "params.command"), "the command is empty or has an unclosed quote")
                .hint("write it as a list, such as [psql, -c, select 1]")
        })
    }

    fn file(&mut self, raw: Raw<'_>) -> Result<Option<Vec<Object>>> {
        let at = self.at(raw, "file");
        file_name(raw.step).map(|name| self.library.objects(name, &at)).transpose()
    }

    /// `kinds` are what a selector alone selects.
    fn targets(&mut self, raw: Raw<'_>, naming: &Naming, kinds: &[&str]) -> Result<Targets> {
        let selector = naming.selector.as_ref().map(|labels| match labels {
            Labels::Text(text) => text.parse(),
            Labels::Pairs(pairs) => Selector::from_labels(&Value::from_iter(pairs.clone()))
                .map_or_else(|| Err("the selector is empty".into()), Selector::validated),
        });
        let selector = selector.transpose().map_err(|reason| {
            Failure::input(&self.at(raw, "params.selector"), reason)
                .hint("write it as kubectl's -l takes it: app=db,tier")
        })?;
        let file = self.file(raw)?;
        let mut resources = Names::list(naming.resources.clone());
        if file.is_none() && resources.is_empty() && selector.is_some() {
            resources.extend(kinds.iter().map(|kind| (*kind).to_owned()));
        }
        let query = |text: &String| {
            let resource = text.parse().map_err(|reason| Failure::input(&self.at(raw, "params.resources"), reason))?;
            let namespace = Some(naming.namespace.as_deref().unwrap_or(self.namespace).to_owned());
            Ok(Query { resource, selector: selector.clone(), namespace })
        };
        let is_selected = |object: &Object| selector.as_ref().is_none_or(|selector| selector.matches(object));
        let objects = file.into_iter().flatten().filter(is_selected).collect();
        Ok(Targets { objects, queries: resources.iter().map(query).collect::<Result<_>>()? })
    }

    fn required_targets(&mut self, raw: Raw<'_>, naming: &Naming, kinds: &[&str]) -> Result<Targets> {
        let targets = self.targets(raw, naming, kinds)?;
        if targets.is_empty() && file_name(raw.step).is_none() {
            return Err(no_targets(&canonical(&raw.step.action), &self.at(raw, "action")));
        }
        Ok(targets)
    }

    /// Keeps those of a file's objects that the action can act on. It is a fault if that leaves none.
    fn only(&self, raw: Raw<'_>, mut targets: Targets, wanted: &str, fits: impl Fn(Kind) -> bool) -> Result<Targets> {
        let had_objects = !targets.objects.is_empty();
        targets.objects.retain(|object| fits(object.kind()));
        if had_objects && targets.is_empty() && self.strictness == Strictness::Final {
            let file = file_name(raw.step).unwrap_or_default();
            return Err(Failure::input(&self.at(raw, "file"), format!("`{file}` holds no {wanted}"))
                .hint("name a file that holds one"));
        }
        Ok(targets)
    }

    fn params<T: DeserializeOwned>(&self, raw: Raw<'_>) -> Result<T> {
        let params = Value::Object(raw.step.params.clone().unwrap_or_default());
        typed(params, &format!("{}.params", raw.path), |path| self.plan.at(path))
    }

    fn at(&self, raw: Raw<'_>, field: &str) -> Location {
        self.plan.at(&format!("{}.{field}", raw.path))
    }
}

/// Gives steps that name no targets their parent's. Failing that, `wait-ready` takes what the phase
/// has `touched` so far, and then the plan's `workloads`.
fn infer_waits(steps: &mut [Step], parent: Option<&Targets>, touched: &mut Targets, workloads: &Targets) -> Result<()> {
    for step in steps {
        let is_wait = matches!(step.action, Action::WaitReady { .. });
        let name = step.action.name().to_owned();
        let own = step.action.targets().filter(|targets| !targets.is_empty());
        let inherited = own.as_ref().or(parent);
        infer_waits(&mut step.pre, own.as_ref(), touched, workloads)?;
        if let Action::WaitReady { targets, .. }
        | Action::WaitDeleted(targets)
        | Action::RequireAbsent(targets)
        | Action::Exec(Exec { targets, .. }) = &mut step.action
            && step.subject.is_empty()
        {
            let fallback = is_wait.then_some(if touched.is_empty() { workloads } else { &*touched });
            let at = step.origin.clone().unwrap_or_else(|| Location::file("the plan"));
            *targets = inherited.or(fallback).ok_or_else(|| no_targets(&name, &at))?.clone();
            step.subject = match targets.queries.as_slice() {
                [] => crate::plan::derive::subject(&targets.objects),
                queries => abridge(queries, 3),
            };
        }
        match (&step.action, own.clone()) {
            (Action::Delete(_), Some(own)) => touched.remove(&own),
            (Action::Apply(_) | Action::Recreate(_) | Action::RolloutRestart(_) | Action::Scale { .. }, Some(own)) => {
                touched.add(own);
            }
            _ => {}
        }
        infer_waits(&mut step.post, own.as_ref(), touched, workloads)?;
    }
    Ok(())
}

fn no_targets(action: &str, at: &Location) -> Failure {
    Failure::input(at, format!("`{action}` has no targets")).hint("add `file`, or `params.resources`")
}

fn file_name(step: &StepFormat) -> Option<&str> {
    step.file.as_deref().filter(|name| !name.trim().is_empty())
}

/// Forgives case, `_` for `-`, and stray quotes or spaces.
fn canonical(action: &str) -> String {
    let is_stray = |c: char| c.is_whitespace() || "'\"`‘’“”".contains(c);
    action.trim_matches(is_stray).to_lowercase().replace(['_', ' '], "-")
}
