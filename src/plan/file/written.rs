//! A step as the plan file has it, with the ways to read its file, params and targets.

use std::cell::RefCell;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::PlanFile;
use super::format::{StepFormat, WhenFormat, typed};
use super::inherit::no_targets;
use super::inline;
use super::library::Library;
use super::params::{Labels, OneOrMany, TargetParams};
use super::template::Strictness;
use crate::manifest::{Kind, Object, Selector};
use crate::plan::values::Values;
use crate::plan::{Hook, LocalFile, Query, Targets};
use crate::report::{Failure, Location, Result};

pub struct WrittenStep<'a, 'b> {
    pub plan: &'a PlanFile<'a>,
    pub library: &'a mut Library<'b>,
    pub namespace: &'a str,
    pub strictness: Strictness,
    pub step: &'a StepFormat,
    /// The phase that it is written in.
    pub phase: &'a str,
    /// Its path in the file.
    pub path: &'a str,
    /// Its `action`, spelt as the built-in ones are.
    pub action: String,
    /// What the user typed as arguments.
    pub given: &'a [String],
    pub has_sound_params: bool,
}

impl WrittenStep<'_, '_> {
    pub fn at(&self, field: &str) -> Location {
        self.plan.at(&format!("{}.{field}", self.path))
    }

    /// Rendered. What an expression gives is text, unless it is all of a param that takes something else.
    pub fn params<T: DeserializeOwned>(&mut self) -> Result<T> {
        let mut written = self.step.params.clone().unwrap_or_default();
        if let Some(command) = written.get_mut("command").filter(|command| inline::OF_PLAN.has_expressions(command)) {
            *command =
                command.as_str().map_or_else(|| command.clone(), |line| inline::words(line).unwrap_or_default().into());
        }
        let (mut params, base) = (self.rendered(&written)?, format!("{}.params", self.path));
        let read = |params: &Values| typed(Value::Object(params.clone()), &base, |path| self.plan.at(path));
        let mut outcome = read(&params);
        for key in written.iter().filter(|(_, value)| inline::OF_PLAN.is_one_expression(value)).map(|(key, _)| key) {
            let is_at_fault = serde_path_to_error::deserialize::<_, T>(Value::Object(params.clone()))
                .is_err_and(|error| error.path().to_string() == *key);
            let parsed = params.get(key).and_then(|text| serde_json::from_str(text.as_str()?).ok());
            if let Some(value) = parsed.or(self.library.scope.is_rehearsal.then(|| 1.into())).filter(|_| is_at_fault) {
                params.insert(key.clone(), value);
                outcome = read(&params);
            }
        }
        self.has_sound_params = outcome.is_ok();
        outcome
    }

    pub fn rendered(&mut self, params: &Values) -> Result<Values> {
        params.iter().map(|(key, value)| Ok((key.clone(), self.render(value, &format!("params.{key}"))?))).collect()
    }

    /// The step's `name` or `confirm`, rendered for showing.
    pub fn sentence(&mut self, field: &str, text: Option<&str>) -> Result<Option<String>> {
        let rendered = text
            .filter(|text| !text.trim().is_empty())
            .map(|text| self.render(&text.trim().into(), field))
            .transpose()?;
        Ok(rendered.map(|text| self.library.scope.secrets.hide(text.as_str().unwrap_or_default())))
    }

    /// Whether its `when` lets it run.
    pub fn is_due(&mut self) -> Result<bool> {
        match &self.step.when {
            Some(WhenFormat::Expression(text)) => {
                let holds = self.library.context.holds(text, &self.library.scope, &self.at("when"))?;
                holds.inspect_err(|lack| self.library.lack = Some(lack.clone()))
            }
            Some(WhenFormat::Fixed(is_due)) => Ok(*is_due),
            None => Ok(true),
        }
    }

    /// A value that is lacking stops only this phase.
    fn render(&mut self, value: &Value, field: &str) -> Result<Value> {
        if !inline::OF_PLAN.has_expressions(value) {
            return Ok(value.clone());
        }
        let (at, lack) = (self.at(field), RefCell::new(None));
        let render = |source: &str| {
            self.library
                .context
                .render(source, Some(&self.library.scope), &at, false)?
                .inspect_err(|failure| _ = lack.replace(Some(failure.clone())))
        };
        let rendered = inline::value(value, &render);
        self.library.lack = self.library.lack.take().or(lack.into_inner());
        rendered
    }

    /// A file on the operator's machine.
    pub fn local_file(&self, field: &str, path: Option<String>) -> Result<Option<LocalFile>> {
        let Some(path) = path else { return Ok(None) };
        if path.is_empty() && !self.library.scope.is_rehearsal {
            return Err(Failure::input(&self.at(field), "the name of the file is empty").hint("name a file"));
        }
        let is_named_by_record = self.library.folder.local("").is_none() && !self.given.contains(&path);
        Ok(Some(LocalFile { path: path.into(), is_named_by_record }))
    }

    pub fn file_name(&self) -> Option<&str> {
        self.step.file.as_deref().filter(|name| !name.trim().is_empty())
    }

    pub fn file(&mut self) -> Result<Option<Vec<Object>>> {
        let (at, name) = (self.at("file"), self.file_name().map(str::to_owned));
        name.map(|name| self.library.objects(&name, &at)).transpose()
    }

    pub fn required_file(&mut self) -> Result<Vec<Object>> {
        self.file()?.ok_or_else(|| {
            Failure::input(&self.at("action"), format!("`{}` needs a `file`", self.action))
                .hint("name a manifest, or a folder of them")
        })
    }

    /// The objects of the file that are not hooks.
    pub fn ordinary_objects(&mut self) -> Result<Vec<Object>> {
        if self.plan.chart().is_some() {
            return Err(Failure::input(&self.at("action"), "the objects of this release are its chart's alone")
                .hint("put the manifest among the chart's templates, or in another release of a stack"));
        }
        let (objects, at) = (self.required_file()?, self.at("file"));
        self.library.check_recordable(self.step.file.as_deref().unwrap_or_default(), &at)?;
        Ok(objects.into_iter().filter(|object| Hook::recognise(object).is_none()).collect())
    }

    /// `kinds` are what a selector alone selects.
    pub fn targets(&mut self, naming: &TargetParams, kinds: &[&str]) -> Result<Targets> {
        let selector = naming.selector.as_ref().map(|labels| match labels {
            Labels::Text(text) => text.parse(),
            Labels::Pairs(pairs) => Selector::from_labels(&Value::from_iter(pairs.clone()))
                .map_or_else(|| Err("the selector is empty".into()), Selector::validated),
        });
        let selector = selector.transpose().map_err(|reason| {
            Failure::input(&self.at("params.selector"), reason).hint("write it as kubectl's -l takes it: app=db,tier")
        })?;
        let file = self.file()?;
        let mut resources = OneOrMany::list(naming.resources.clone());
        if file.is_none() && resources.is_empty() && selector.is_some() {
            resources.extend(kinds.iter().map(|kind| (*kind).to_owned()));
        }
        let query = |text: &String| {
            let resource = text.parse().map_err(|reason| {
                Failure::input(&self.at("params.resources"), reason).hint("write each as KIND or KIND/NAME")
            })?;
            let namespace = Some(naming.namespace.as_deref().unwrap_or(self.namespace).to_owned());
            Ok(Query { resource, selector: selector.clone(), namespace })
        };
        let is_selected = |object: &Object| selector.as_ref().is_none_or(|selector| selector.matches(object));
        let objects = file.into_iter().flatten().filter(is_selected).collect();
        Ok(Targets { objects, queries: resources.iter().map(query).collect::<Result<_>>()? })
    }

    pub fn required_targets(&mut self, naming: &TargetParams, kinds: &[&str]) -> Result<Targets> {
        let targets = self.targets(naming, kinds)?;
        if targets.is_empty() && self.file_name().is_none() {
            return Err(no_targets(&self.action, &self.at("action")));
        }
        Ok(targets)
    }

    /// Keeps those of a file's objects that the action can act on. It is a fault if that leaves none.
    pub fn only(&self, mut targets: Targets, wanted: &str, fits: impl Fn(Kind) -> bool) -> Result<Targets> {
        let had_objects = !targets.objects.is_empty();
        targets.objects.retain(|object| fits(object.kind()));
        if had_objects && targets.is_empty() && self.strictness == Strictness::Final {
            let file = self.file_name().unwrap_or_default();
            return Err(Failure::input(&self.at("file"), format!("`{file}` holds no {wanted}"))
                .hint("name a file that holds one"));
        }
        Ok(targets)
    }
}
