//! The plan file's fields. The doc comments are the descriptions in its JSON Schema.

use std::borrow::Cow;
use std::time::Duration;

use indexmap::IndexMap;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};

use crate::manifest::Fields;
use crate::plan::values::Values;
use crate::report::{Failure, Location, Result};

/// The longest delay or timeout. Far beyond any use, and safe to add to a clock.
const MAX_DURATION: Duration = Duration::from_secs(365 * 24 * 3600);

/// A plan for `kubectl lifecycle`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a mapping with the key `manifest_plan`")]
pub struct PlanFormat {
    /// The phases by name, each a list of steps.
    #[serde(default)]
    #[schemars(with = "Option<std::collections::BTreeMap<String, Option<Vec<StepFormat>>>>", !default)]
    pub manifest_plan: IndexMap<String, Option<Vec<StepFormat>>>,
    /// The chart that has the release's objects: a path relative to this file, or a chart in a repository or a registry.
    pub chart: Option<String>,
    /// The version of that chart.
    pub version: Option<String>,
    /// The URL of that chart's repository, if Helm does not know it by name.
    pub repo: Option<String>,
    /// The release's name. The default is the name of the plan's folder.
    pub name: Option<String>,
    /// The namespace that the plan runs in.
    pub namespace: Option<String>,
    /// Defaults for `values` in `.j2` templates, or the values to give the chart.
    pub values: Option<Values>,
    /// Shown after a deployment, and rendered like a `.j2` template.
    pub notes: Option<String>,
    /// The limit on each wait.
    pub timeout: Option<Span>,
    /// The contexts or server URLs that the plan may run against.
    pub clusters: Option<Vec<String>>,
    /// The description and the arguments of phases, by name.
    #[schemars(with = "Option<std::collections::BTreeMap<String, PhaseFormat>>")]
    pub phases: Option<IndexMap<String, PhaseFormat>>,
    /// Have `init`, `update` and `delete` delete the objects that no step names any more.
    pub prune: Option<bool>,
    /// When objects count as ready or as failed, by kind, such as `Cluster` or `Cluster.example.com`.
    #[schemars(with = "Option<std::collections::BTreeMap<String, ReadinessFormat>>")]
    pub readiness: Option<IndexMap<String, ReadinessFormat>>,
    /// Where an editor finds this schema.
    #[serde(rename = "$schema")]
    #[expect(dead_code, reason = "only editors read it")]
    pub schema: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a step: a mapping with an `action`")]
#[schemars(rename = "Step")]
pub struct StepFormat {
    /// A built-in action, a Helm hook event, or the name of a file in `actions/`.
    pub action: String,
    /// A manifest or a folder of them, beside the plan or under `manifests/` or `templates/`.
    pub file: Option<String>,
    /// The action's arguments.
    pub params: Option<Values>,
    /// How long to wait before the step.
    pub delay: Option<Span>,
    /// Leave each existing object untouched. If all are skipped, so are `pre` and `post`.
    pub skip_if_exists: Option<bool>,
    /// Steps that run before this one.
    pub pre: Option<Vec<StepFormat>>,
    /// Steps that run after this one.
    pub post: Option<Vec<StepFormat>>,
    /// The title to show, in place of the generated one.
    pub name: Option<String>,
    /// A Jinja expression. The step is skipped if it is false.
    pub when: Option<WhenFormat>,
    /// How many more times to try, with a growing pause.
    pub retries: Option<u32>,
    /// A sentence that the user has to agree to before the run starts.
    pub confirm: Option<String>,
    /// Steps that run if this one, or one of its `pre` and `post`, fails.
    pub on_failure: Option<Vec<StepFormat>>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected an expression such as `values.replicas > 1`")]
#[schemars(rename = "Condition")]
pub enum WhenFormat {
    Fixed(bool),
    Expression(String),
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a mapping with `description` or `args`")]
#[schemars(rename = "Phase")]
pub struct PhaseFormat {
    /// What the phase is for.
    pub description: Option<String>,
    /// What `--arg` can give, by name.
    #[schemars(with = "Option<std::collections::BTreeMap<String, Option<ArgumentFormat>>>")]
    pub args: Option<IndexMap<String, Option<ArgumentFormat>>>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a mapping with `description`, `default` or `secret`")]
#[schemars(rename = "Argument")]
pub struct ArgumentFormat {
    /// What to give.
    pub description: Option<String>,
    /// An argument with no default is required.
    pub default: Option<serde_json::Value>,
    /// Hide its value wherever it would be shown.
    pub secret: Option<bool>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a mapping with `ready_when` or `failed_when`")]
#[schemars(rename = "Readiness")]
pub struct ReadinessFormat {
    /// `condition=TYPE[=STATUS]` or `jsonpath={.PATH}[=VALUE]`.
    pub ready_when: Option<String>,
    /// The same, for when a wait is to fail at once.
    pub failed_when: Option<String>,
}

/// Seconds, or a duration such as `1m30s`.
#[derive(Clone, Copy, Debug)]
pub struct Span(pub Duration);

/// Reads seconds (`90`, `0.5`) or a duration (`1m30s`).
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let seconds = text.trim().parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let duration = seconds.or_else(|| humantime::parse_duration(text).ok()).filter(|span| *span <= MAX_DURATION);
    duration.ok_or_else(|| format!("`{text}` is neither seconds nor a duration such as 90s or 5m, up to a year"))
}

impl<'de> Deserialize<'de> for Span {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = serde_json::Value::deserialize(deserializer)?.unquoted();
        parse_duration(&text).map(Self).map_err(D::Error::custom)
    }
}

impl JsonSchema for Span {
    fn schema_name() -> Cow<'static, str> {
        "Duration".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"description": "Seconds, or a duration such as 1m30s.", "type": ["number", "string"], "minimum": 0})
    }
}

/// Deserializes the part of the plan at `base`. A failure has its line, and a suggestion if serde
/// listed what it expected.
pub fn typed<'de, T: DeserializeOwned>(
    value: impl Deserializer<'de>,
    base: &str,
    locate: impl Fn(&str) -> Location,
) -> Result<T> {
    serde_path_to_error::deserialize(value).map_err(|error| {
        let path = [base, &error.path().to_string()].join(".").trim_matches('.').to_owned();
        let (location, reason) = (locate(&path), error.inner().to_string());
        let mut quoted = reason.split('`').skip(1).step_by(2);
        match (reason.starts_with("unknown field"), quoted.next()) {
            (true, Some(field)) => {
                let what = if base.ends_with("params") { "param" } else { "field" };
                Failure::input(&location, format!("unknown {what} `{field}`")).suggest(field, quoted)
            }
            _ => {
                let field = path.rsplit('.').next().filter(|field| !field.is_empty());
                let reason = in_plain_words(&reason);
                let hint = match reason.ends_with("expected text") && reason.contains('`') {
                    true => "put quotes around it",
                    false => "`kubectl lifecycle schema` prints what every field takes",
                };
                let reason = field.map_or_else(|| reason.clone(), |field| format!("in `{field}`: {reason}"));
                Failure::input(&location, reason).hint(hint)
            }
        }
    })
}

/// serde names types as Rust does.
fn in_plain_words(reason: &str) -> String {
    const WORDS: [(&str, &str); 12] = [
        ("invalid type: unit value", "found nothing"),
        ("invalid type: null", "found nothing"),
        ("invalid type: sequence", "found a list"),
        ("invalid type: map", "found a mapping"),
        ("invalid type: string", "found the text"),
        ("invalid type:", "found the"),
        ("invalid value:", "found the"),
        ("expected a string", "expected text"),
        ("expected a sequence", "expected a list"),
        ("expected a map", "expected a mapping"),
        ("expected a boolean", "expected true or false"),
        ("expected u32", "expected a whole number, 0 or more"),
    ];
    let reword = |reason: String, (theirs, ours): &(&str, &str)| {
        let start = reason.strip_prefix(theirs).map(|rest| format!("{ours}{rest}"));
        start.or(reason.strip_suffix(theirs).map(|rest| format!("{rest}{ours}"))).unwrap_or(reason)
    };
    WORDS.iter().fold(reason.to_owned(), reword)
}
