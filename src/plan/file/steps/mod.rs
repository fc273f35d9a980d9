//! The built-in kinds of step, one to a file: its params, its effects and its documentation.

mod apply;
mod chart;
mod checkpoint;
mod create_credentials;
mod delete;
mod exec;
mod hook_event;
mod protect_volume;
mod recreate;
mod require_absent;
mod rollout_restart;
mod rotate_credentials;
mod run_job;
mod run_phase;
mod scale;
mod wait_deleted;
mod wait_ready;

use schemars::{JsonSchema, Schema, SchemaGenerator};

use super::format::Span;
use super::written::WrittenStep;
use crate::explanation::Doc;
use crate::manifest::Fields;
use crate::plan::Effect;
use crate::report::Result;

pub use run_phase::Call;

/// In the order that the manual lists them. The plan's schema is made from these too.
pub const STEPS: &[StepKind] = &[
    apply::STEP,
    recreate::STEP,
    run_job::STEP,
    delete::STEP,
    rollout_restart::STEP,
    scale::STEP,
    wait_ready::STEP,
    wait_deleted::STEP,
    require_absent::STEP,
    exec::STEP,
    create_credentials::STEP,
    rotate_credentials::STEP,
    protect_volume::STEP,
    checkpoint::STEP,
    run_phase::STEP,
    chart::STEP,
    hook_event::STEP,
];

pub struct StepKind {
    /// The values of `action` that mean it.
    pub names: &'static [&'static str],
    /// What it does, in one line.
    pub summary: &'static str,
    pub doc: Doc,
    pub params: fn(&mut SchemaGenerator) -> Schema,
    /// The field of the step, other than `action`, that it cannot do without.
    pub requires: Option<&'static str>,
    /// Whether a file of its name in `actions/` takes its place.
    pub may_be_overridden: bool,
    pub declare: Declare,
}

type Declare = fn(&mut WrittenStep<'_, '_>) -> Result<Declared>;

/// A key of a step's `params`.
pub struct Param {
    pub name: String,
    pub is_required: bool,
    pub description: String,
}

/// What a step of the plan file comes to.
#[derive(Default)]
pub struct Declared {
    pub effects: Vec<Effect>,
    pub timeout: Option<Span>,
    /// What it acts on, where that is not its file or its `resources`.
    pub subject: Option<String>,
    /// The phase whose steps follow it.
    pub call: Option<Call>,
}

impl StepKind {
    /// What a kind has unless it says otherwise. Each gives its own `names` and `summary`.
    const fn with_params<P: JsonSchema>(doc: Doc, declare: Declare) -> Self {
        let params = SchemaGenerator::subschema_for::<P>;
        Self { names: &[], summary: "", doc, params, requires: None, may_be_overridden: false, declare }
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        STEPS.iter().find(|kind| kind.names.contains(&name))
    }

    pub fn all_names() -> impl Iterator<Item = &'static str> {
        STEPS.iter().flat_map(|kind| kind.names).copied()
    }

    /// Read from the schema, whose descriptions are the doc comments of the params' type.
    pub fn parameters(&self) -> Vec<Param> {
        let mut generator = SchemaGenerator::default();
        let reference = (self.params)(&mut generator).to_value();
        let name = reference.text("$ref").rsplit('/').next().unwrap_or_default();
        let Some(schema) = generator.definitions().get(name) else { return Vec::new() };
        let param = |(name, property): (&String, &serde_json::Value)| Param {
            name: name.clone(),
            is_required: schema.texts("required").contains(&name.as_str()),
            description: property.text("description").to_owned(),
        };
        schema.at("properties").as_object().into_iter().flatten().map(param).collect()
    }
}

impl Declared {
    pub fn new(effect: Effect, timeout: Option<Span>) -> Self {
        Self { effects: vec![effect], timeout, ..Self::default() }
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;
    use crate::plan::file::{PlanFile, StoredPlan};
    use crate::plan::{Derivation, Plan};

    #[test]
    fn the_manual_lists_the_steps() {
        let row = |kind: &StepKind| {
            let params: Vec<_> = kind.parameters().into_iter().map(|param| param.name).collect();
            let mark = if params.iter().any(|name| name == "resources") { "\\*" } else { "" };
            let is_own = |name: &&String| !["resources", "selector", "namespace", "timeout"].contains(&name.as_str());
            let own = params.iter().filter(is_own).map(|name| format!("`{name}`")).join(", ");
            let names = kind.names.iter().map(|name| format!("`{name}`")).join(", ");
            vec![format!("{names}{mark}"), kind.summary.to_owned(), own]
        };
        crate::manual::check_table("reference/README.md", &["Action", "Does", "Own `params`"], STEPS.iter().map(row));
    }

    #[test]
    fn each_example_is_a_valid_plan_that_uses_its_step() {
        let manifests = [
            ("app.yaml", "apiVersion: apps/v1, kind: Deployment, metadata: {name: shop}"),
            ("migrate.yaml", "apiVersion: batch/v1, kind: Job, metadata: {name: migrate}"),
            ("settings.yaml", "apiVersion: v1, kind: ConfigMap, metadata: {name: settings}"),
        ];
        for kind in STEPS {
            let example = String::from_iter(kind.doc.blocks("yaml"));
            assert!(example.contains(&format!("action: {}\n", kind.names[0])), "{example}");
            let files = manifests.map(|(name, fields)| (name.to_owned(), format!("{{{fields}}}")));
            let files = files.into_iter().chain([("lifecycle.yaml".to_owned(), example)]).collect();
            let folder = StoredPlan { path: "lifecycle.yaml".into(), files, ..StoredPlan::default() };
            let file = PlanFile::open(&folder, "lifecycle.yaml").unwrap();
            let bundle = file.fixture();
            for phase in Plan::new(bundle, Derivation::default()).phases.values() {
                assert_eq!(phase.check(), Ok(()), "{}", kind.names[0]);
            }
        }
    }
}
