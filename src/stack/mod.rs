//! Several releases in one file: its format, its order, and what one release takes from another. Pure.

mod contents;
pub mod draw;
mod file;
mod format;
mod links;
pub mod lint;
mod order;
mod rules;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

pub use contents::Contents;
pub use file::is_stack;
pub use links::{ReleaseLink, links};
pub use order::Order;
pub use rules::RULES;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use crate::manifest::Secrets;
use crate::plan::{CrdMode, Derivation, WaitMode};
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
    pub values: Vec<Layer>,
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
        reference: String,
        local: PathBuf,
        version: Option<String>,
        repo: Option<String>,
    },
}

#[derive(Debug)]
pub struct MemberNeed {
    pub name: String,
    pub location: Location,
}

/// One item of a release's `values`.
#[derive(Debug, PartialEq, Eq)]
pub enum Layer {
    File(PathBuf),
    Inline { name: String, text: String },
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
            Self::Chart { reference, version, .. } => {
                // An address may hold a login.
                let login = reference.split_once("://").and_then(|(_, rest)| rest.split('/').next()?.rsplit_once('@'));
                f.write_str(&login.map_or_else(|| reference.clone(), |(login, _)| reference.replace(login, "***")))?;
                version.iter().try_for_each(|version| write!(f, " {version}"))
            }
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
    whole.as_object_mut().map(|fields| fields.remove("required"));
    whole["title"] = "kubectl lifecycle plan or stack".into();
    whole["description"] = "A plan for `kubectl lifecycle`, or with `releases` a stack.".into();
    whole["if"] = json!({"required": ["releases"]});
    whole["then"] = json!({"propertyNames": {"enum": stack_keys}});
    whole["else"] = json!({"required": ["manifest_plan"], "propertyNames": {"enum": plan_keys}});
    whole
}
