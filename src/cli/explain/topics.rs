//! The four registries, as one list of things to explain.

use itertools::Itertools;

use crate::explanation::Doc;
use crate::guard::{GUARDS, Guard};
use crate::plan::file::{STEPS, StepKind};
use crate::{doctor, lint, stack};

#[derive(Clone, Copy, Debug, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Category {
    #[strum(to_string = "lint rule")]
    LintRule,
    #[strum(to_string = "doctor rule")]
    DoctorRule,
    Guard,
    Step,
}

pub struct ExplainTopic {
    pub category: Category,
    /// Only the step that runs hooks has more than one.
    pub names: Vec<&'static str>,
    pub summary: &'static str,
    pub doc: Doc,
    /// The sections that only its category has. An empty one is left out.
    facts: Vec<(&'static str, String)>,
}

pub fn all() -> impl Iterator<Item = ExplainTopic> {
    Category::ALL.into_iter().flat_map(Category::topics)
}

impl Category {
    pub const ALL: [Self; 4] = [Self::LintRule, Self::DoctorRule, Self::Guard, Self::Step];

    pub fn title(self) -> &'static str {
        match self {
            Self::LintRule => "Lint rules",
            Self::DoctorRule => "Doctor rules",
            Self::Guard => "Guards",
            Self::Step => "Steps",
        }
    }

    pub fn topics(self) -> Vec<ExplainTopic> {
        let topic = |names: &[_], summary, doc, facts| ExplainTopic {
            category: self,
            names: names.to_vec(),
            summary,
            doc,
            facts,
        };
        match self {
            Self::LintRule => {
                let of_stacks = stack::RULES.map(|rule| topic(&[rule.id], rule.summary, rule.doc, Vec::new()));
                let of_releases = lint::RULES.iter().map(|rule| topic(&[rule.id], rule.summary, rule.doc, Vec::new()));
                of_releases.chain(of_stacks).collect()
            }
            Self::DoctorRule => {
                doctor::RULES.iter().map(|rule| topic(&[rule.id], rule.summary, rule.doc, fixes(rule))).collect()
            }
            Self::Guard => {
                GUARDS.iter().map(|guard| topic(&[guard.name], guard.summary, guard.doc, limits(guard))).collect()
            }
            Self::Step => STEPS.iter().map(|step| topic(step.names, step.summary, step.doc, params(step))).collect(),
        }
    }
}

impl ExplainTopic {
    /// Each heading with its Markdown.
    pub fn sections(&self) -> Vec<(&'static str, String)> {
        let Doc { details, why, example } = self.doc;
        let common = [
            ("What it does", format!("{}{}.\n\n{}", self.lead(), self.summary, details.trim())),
            ("Why it matters", why.trim().to_owned()),
            ("Example", example.trim().to_owned()),
        ];
        common.into_iter().chain(self.facts.iter().filter(|(_, text)| !text.is_empty()).cloned()).collect()
    }

    /// A rule's summary describes the fault, and not the rule.
    fn lead(&self) -> &'static str {
        match self.category {
            Category::LintRule | Category::DoctorRule => "Finds this problem: ",
            Category::Guard | Category::Step => "",
        }
    }
}

fn fixes(rule: &doctor::Rule) -> Vec<(&'static str, String)> {
    let names = rule.fixes.iter().map(|name| format!("`{name}`")).join(", ");
    let text = match rule.fixes {
        [] => "There is no automatic fix. The finding says what to do.".to_owned(),
        [_] => format!("`doctor --fix {}` applies {names}.", rule.id),
        _ => format!(
            "`doctor --fix {}` applies the first fix that the finding offers. `--remedy NAME` picks one of these instead: {names}.",
            rule.id
        ),
    };
    vec![("Fixes", text)]
}

fn limits(guard: &Guard) -> Vec<(&'static str, String)> {
    let flags = guard.flags.iter().map(|flag| format!("- `--{}`: {}.", flag.name, flag.help)).join("\n");
    vec![("If a read fails", guard.if_unknown.to_owned()), ("Flags", flags)]
}

fn params(step: &StepKind) -> Vec<(&'static str, String)> {
    let params = step.parameters().into_iter().map(|param| {
        format!("- `{}`{}: {}", param.name, if param.is_required { " (required)" } else { "" }, param.description)
    });
    vec![("Params", params.format("\n").to_string())]
}
