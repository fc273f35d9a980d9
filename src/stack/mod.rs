//! Several releases in one file: its format, its order, and what one release takes from another. Pure.

mod contents;
pub mod draw;
mod file;
mod format;
mod jinja;
mod links;
pub mod lint;
mod member;
mod order;
mod rules;
mod templates;
#[cfg(test)]
mod tests;
mod variables;

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::time::Duration;

pub use contents::Contents;
pub use file::{StackInput, is_stack};
pub use jinja::{Inputs, Text};
pub use links::{ReleaseLink, links};
pub use order::Order;
pub use rules::RULES;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};
pub use templates::{RenderedLayer, Templates};
pub use variables::GivenVariable;

use crate::manifest::{Secrets, Selector};
use crate::plan::values::Values;
use crate::plan::{ChartReference, CrdMode, Derivation, WaitMode};
use crate::report::{Failure, Finding, Location, Result};

/// A stack file, as one of its environments has it.
#[derive(Debug)]
pub struct Stack {
    pub name: String,
    /// False if the name is only the folder's.
    pub is_named: bool,
    pub environment: Option<String>,
    /// All that the file has.
    pub environments: Vec<String>,
    pub context: Option<String>,
    pub namespace: Option<String>,
    /// False if the namespace is only that of `-n`.
    pub names_namespace: bool,
    pub members: Vec<Member>,
    pub file: Location,
    pub folder: PathBuf,
    pub templates: Templates,
    indexes: HashMap<String, usize>,
    /// Those of the command that read it.
    pub secrets: Secrets,
}

#[derive(Debug)]
pub struct Member {
    pub name: String,
    pub origin: Origin,
    pub context: Option<String>,
    pub namespace: Option<String>,
    pub creates_namespace: bool,
    pub needs: Vec<MemberNeed>,
    /// Those of `defaults`, which come before its own.
    pub default_values: Vec<Layer>,
    pub values: Vec<Layer>,
    /// The value `null` removes one from the record.
    pub labels: BTreeMap<String, String>,
    pub post_renderer: Option<PostRendering>,
    pub rolls_back: bool,
    pub is_enabled: bool,
    pub crds: Option<CrdMode>,
    pub is_tested: bool,
    pub prunes: bool,
    pub takes_checkpoint: bool,
    pub wait: Option<WaitMode>,
    pub timeout: Option<Duration>,
    pub location: Location,
    /// Where its `needs` are, or would go.
    pub needs_location: Location,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Origin {
    Path(PathBuf),
    /// `local` is where the reference leads if it is a path.
    Chart {
        reference: ChartReference,
        local: PathBuf,
    },
}

#[derive(Debug)]
pub struct MemberNeed {
    pub name: String,
    pub location: Location,
}

#[derive(Debug)]
pub struct PostRendering {
    pub program: String,
    pub arguments: Vec<String>,
    /// Whether it comes from `defaults`, and so is meant only for the releases that are charts.
    pub is_default: bool,
}

/// One item of `values` or `variables`, as it is written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Layer {
    File(PathBuf),
    /// `path` leads to it in the stack file.
    Inline {
        path: String,
        values: Values,
    },
}

impl Stack {
    pub fn index_of(&self, name: &str) -> Option<usize> {
        self.indexes.get(name).copied()
    }

    /// The context and the namespace that the file itself gives the member.
    pub fn place_of<'a>(&'a self, member: &'a Member) -> (Option<&'a str>, Option<&'a str>) {
        let namespace = self.namespace.as_deref().filter(|_| self.names_namespace);
        (member.context.as_deref().or(self.context.as_deref()), member.namespace.as_deref().or(namespace))
    }

    /// Which members come before which. It fails on an unknown name or a cycle in `needs`.
    pub fn order(&self) -> Result<Order> {
        lint::order(self).map_err(|faults| failure_of(&faults))
    }

    pub fn unknown_member(&self, name: &str) -> Failure {
        Failure::usage(format!("the stack {} has no release `{name}`", self.name))
            .suggest(name, self.members.iter().map(|member| member.name.as_str()))
    }
}

impl Member {
    pub fn layers(&self) -> impl Iterator<Item = &Layer> {
        self.default_values.iter().chain(&self.values)
    }

    pub fn is_selected_by(&self, selector: &Selector) -> bool {
        let labels = self.labels.iter().filter(|(_, value)| *value != "null");
        selector.matches_labels(&labels.map(|(key, value)| (key.clone(), value.clone())).collect())
    }

    pub fn derivation(&self, given: Derivation) -> Derivation {
        let wait = self.wait.filter(|_| given.wait == WaitMode::Auto).unwrap_or(given.wait);
        Derivation { wait, test: given.test || self.is_tested, ..given }
    }

    /// Puts the release's name in front of a failure of its own.
    pub fn blame(&self, failure: Failure) -> Failure {
        failure.context(format!("{} ({})", self.name, self.location))
    }
}

impl std::fmt::Display for Origin {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Path(path) => write!(f, "{}", path.display()),
            Self::Chart { reference, .. } => write!(f, "{reference}"),
        }
    }
}

/// "shop (prod)".
pub fn title(stack: &str, environment: Option<&str>) -> String {
    environment.map_or_else(|| stack.to_owned(), |environment| format!("{stack} ({environment})"))
}

/// Errors of `lint`, for a command that cannot go on with them.
pub fn failure_of(faults: &[Finding]) -> Failure {
    let mut placed = faults.iter().map(|fault| match &fault.location {
        Some(location) => format!("{location}: {}", fault.message),
        None => fault.message.clone(),
    });
    let failure = Failure::usage(placed.next().unwrap_or_default());
    let failure = failure.details(placed.take(20).map(|other| format!("also: {other}")));
    faults.iter().take(1).fold(failure, |failure, fault| failure.hint(&fault.fix))
}

/// The schema of a plan file, extended to take a stack in its place.
pub fn schema() -> Value {
    let mut stack = SchemaSettings::draft07().into_generator().into_root_schema_for::<format::StackFormat>().to_value();
    let mut whole = crate::plan::file::schema();
    let keys =
        |schema: &Value| Vec::from_iter(schema["properties"].as_object().into_iter().flatten().map(|it| it.0.clone()));
    let (plan_keys, stack_keys) = (keys(&whole), keys(&stack));
    for section in ["properties", "definitions"] {
        for (name, part) in stack[section].as_object_mut().map(std::mem::take).unwrap_or_default() {
            whole[section].as_object_mut().map(|all| all.entry(name).or_insert(part));
        }
    }
    // Any key of a release may be an expression, whatever type that comes to.
    for (key, property) in whole["definitions"]["Release"]["properties"].as_object_mut().into_iter().flatten() {
        let expression =
            if key == "enabled" { json!({"type": "string"}) } else { json!({"type": "string", "pattern": r"\{\{"}) };
        if key != "values" {
            *property = json!({"description": property["description"], "anyOf": [property, expression]});
        }
    }
    let anchors = json!({"^x-": {"description": "Holds YAML anchors, and is otherwise ignored."}});
    for name in ["Release", "Environment"] {
        whole["definitions"][name]["patternProperties"] = anchors.clone();
    }
    whole["patternProperties"] = anchors;
    whole.as_object_mut().map(|fields| fields.remove("required"));
    whole["title"] = "kubectl lifecycle plan or stack".into();
    whole["description"] = "A plan for `kubectl lifecycle`, or with `releases` a stack.".into();
    whole["if"] = json!({"required": ["releases"]});
    whole["then"] = json!({"propertyNames": {"anyOf": [{"enum": stack_keys}, {"pattern": "^x-"}]}});
    whole["else"] = json!({"required": ["manifest_plan"], "propertyNames": {"enum": plan_keys}});
    whole
}
