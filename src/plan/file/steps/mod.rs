//! The built-in kinds of step, one to a file: its params, its effects and its documentation.

mod apply;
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

use schemars::{Schema, SchemaGenerator};

use super::format::Span;
use super::written::WrittenStep;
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
    run_phase::STEP,
    hook_event::STEP,
];

pub struct StepKind {
    /// The values of `action` that mean it.
    pub names: &'static [&'static str],
    /// What it does, in Markdown.
    #[cfg_attr(not(test), expect(dead_code, reason = "only the generator of the manual reads it"))]
    pub does: &'static str,
    pub params: fn(&mut SchemaGenerator) -> Schema,
    /// The field of the step, other than `action`, that it cannot do without.
    pub requires: Option<&'static str>,
    /// Whether a file of its name in `actions/` takes its place.
    pub may_be_overridden: bool,
    pub declare: fn(&mut WrittenStep<'_, '_>) -> Result<Declared>,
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
    pub fn named(name: &str) -> Option<&'static Self> {
        STEPS.iter().find(|kind| kind.names.contains(&name))
    }

    pub fn all_names() -> impl Iterator<Item = &'static str> {
        STEPS.iter().flat_map(|kind| kind.names).copied()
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
    use crate::manifest::Fields;

    #[test]
    fn the_manual_lists_the_steps() {
        let row = |kind: &StepKind| {
            let mut generator = SchemaGenerator::default();
            (kind.params)(&mut generator);
            let schema = generator.definitions().iter().find(|(name, _)| name.ends_with("Params")).unwrap().1;
            let params = schema.at("properties").as_object().unwrap();
            let mark = if params.contains_key("resources") { "\\*" } else { "" };
            let is_own = |name: &&String| !["resources", "selector", "namespace", "timeout"].contains(&name.as_str());
            let own = params.keys().filter(is_own).map(|name| format!("`{name}`")).join(", ");
            let names = kind.names.iter().map(|name| format!("`{name}`")).join(", ");
            vec![format!("{names}{mark}"), kind.does.to_owned(), own]
        };
        crate::manual::check_table("plans.md", &["Action", "Does", "Own `params`"], STEPS.iter().map(row));
    }
}
