//! A step as the plan file has it, with the ways to read its file, params and targets.

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::PlanFile;
use super::format::{StepFormat, typed};
use super::inherit::no_targets;
use super::library::Library;
use super::params::{Labels, Names, Naming};
use super::template::Strictness;
use crate::manifest::{Kind, Object, Selector};
use crate::plan::{Hook, Query, Targets};
use crate::report::{Failure, Location, Result};

pub struct WrittenStep<'a, 'b> {
    pub plan: &'a PlanFile<'a>,
    pub library: &'a mut Library<'b>,
    pub namespace: &'a str,
    pub strictness: Strictness,
    pub step: &'a StepFormat,
    /// Its path in the file.
    pub path: &'a str,
    /// Its `action`, spelt as the built-in ones are.
    pub action: String,
}

impl WrittenStep<'_, '_> {
    pub fn at(&self, field: &str) -> Location {
        self.plan.at(&format!("{}.{field}", self.path))
    }

    pub fn params<T: DeserializeOwned>(&self) -> Result<T> {
        let params = Value::Object(self.step.params.clone().unwrap_or_default());
        typed(params, &format!("{}.params", self.path), |path| self.plan.at(path))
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
        Ok(self.required_file()?.into_iter().filter(|object| Hook::recognise(object).is_none()).collect())
    }

    /// `kinds` are what a selector alone selects.
    pub fn targets(&mut self, naming: &Naming, kinds: &[&str]) -> Result<Targets> {
        let selector = naming.selector.as_ref().map(|labels| match labels {
            Labels::Text(text) => text.parse(),
            Labels::Pairs(pairs) => Selector::from_labels(&Value::from_iter(pairs.clone()))
                .map_or_else(|| Err("the selector is empty".into()), Selector::validated),
        });
        let selector = selector.transpose().map_err(|reason| {
            Failure::input(&self.at("params.selector"), reason).hint("write it as kubectl's -l takes it: app=db,tier")
        })?;
        let file = self.file()?;
        let mut resources = Names::list(naming.resources.clone());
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

    pub fn required_targets(&mut self, naming: &Naming, kinds: &[&str]) -> Result<Targets> {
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
