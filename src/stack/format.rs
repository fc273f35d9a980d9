//! The stack file's fields. The doc comments are the descriptions in its JSON Schema.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::plan::file::{OneOrMany, Span};
use crate::plan::values::Values;
use crate::plan::{CrdMode, WaitMode};

/// A stack for `kubectl lifecycle`: several releases that are deployed together.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a mapping with the key `releases`")]
#[schemars(rename = "Stack")]
pub struct StackFormat {
    /// The releases by name.
    #[schemars(with = "BTreeMap<String, ReleaseFormat>")]
    pub releases: IndexMap<String, Option<ReleaseFormat>>,
    /// The stack's name. The default is the name of its folder.
    pub name: Option<String>,
    /// The kubeconfig context, unless an environment or a release names another.
    pub context: Option<String>,
    /// The namespace, unless an environment or a release names another.
    pub namespace: Option<String>,
    /// What templates see as `variables`: a mapping, or a list of mappings and files. Later ones win.
    pub variables: Option<VariablesFormat>,
    /// The URLs of chart repositories and registries, by the name that a `chart` starts with.
    pub repositories: Option<BTreeMap<String, String>>,
    /// Keys that every release has unless it gives its own. `values` come before a release's own, and `labels` are merged.
    pub defaults: Option<ReleaseFormat>,
    /// What differs from one environment to the next, by the name that `--environment` takes.
    #[schemars(with = "Option<BTreeMap<String, Option<EnvironmentFormat>>>")]
    pub environments: Option<IndexMap<String, Option<EnvironmentFormat>>>,
    /// Where an editor finds this schema.
    #[serde(rename = "$schema")]
    #[expect(dead_code, reason = "only editors read it")]
    pub schema: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a mapping with `context`, `namespace`, `variables` or `releases`")]
#[schemars(rename = "Environment")]
pub struct EnvironmentFormat {
    /// The kubeconfig context, unless a release names another.
    pub context: Option<String>,
    /// The namespace, unless a release names another.
    pub namespace: Option<String>,
    /// Laid over the stack's: a mapping, or a list of mappings and files.
    pub variables: Option<VariablesFormat>,
    /// Changes to the stack's releases. `values` are added after a release's own, `labels` are merged, and other keys replace.
    #[schemars(with = "Option<BTreeMap<String, Option<ReleaseFormat>>>")]
    pub releases: Option<IndexMap<String, Option<ReleaseFormat>>>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a release: a mapping with `path` or `chart`")]
#[schemars(rename = "Release")]
pub struct ReleaseFormat {
    /// A plan, a chart, a kustomization or manifests, relative to this file.
    pub path: Option<String>,
    /// A chart in a repository or a registry, such as `acme/operator` or `oci://registry.example.com/operator`.
    pub chart: Option<String>,
    /// The version of that chart.
    pub version: Option<String>,
    /// The URL of that chart's repository, if Helm does not know it by name.
    pub repo: Option<String>,
    /// The kubeconfig context.
    pub context: Option<String>,
    /// The release's namespace.
    pub namespace: Option<String>,
    /// Create the namespace if it is missing.
    pub create_namespace: Option<bool>,
    /// The releases that are deployed before this one, and deleted after it.
    pub needs: Option<Vec<String>>,
    /// Files relative to this one, or mappings. Later ones win. A file that ends in `.j2` is a template.
    pub values: Option<Vec<ValuesFormat>>,
    /// Labels for the release's record, by which `--selector` picks it. `null` removes one.
    pub labels: Option<BTreeMap<String, Option<String>>>,
    /// With `false` the release is never installed, deleted or pruned, and counts as a need that is met. It may be an expression.
    pub enabled: Option<bool>,
    /// What to do with the CRDs in a chart's `crds/` folder.
    pub crds: Option<CrdMode>,
    /// Have a plan delete the objects that no step names any more.
    pub prune: Option<bool>,
    /// Take a checkpoint before each update that changes anything.
    pub checkpoint: Option<bool>,
    /// End each install and update with the phase `test`. If that fails, so does the revision.
    pub test: Option<bool>,
    /// When to wait for readiness, relative to the post hooks.
    pub wait: Option<WaitMode>,
    /// The limit on each wait.
    pub timeout: Option<Span>,
    /// If an update fails, return the release to its last successful revision.
    pub rollback_on_failure: Option<bool>,
    /// A program that edits the chart's manifests, or a list of it and its arguments. A path is relative to this file.
    pub post_renderer: Option<OneOrMany>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected the name of a file, or a mapping of values")]
#[schemars(rename = "Values")]
pub enum ValuesFormat {
    File(String),
    // Its keys may be numbers, which serde would not take for text.
    Mapping(#[schemars(with = "Values")] serde_yaml::Mapping),
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a mapping, the name of a file, or a list of those")]
#[schemars(rename = "Variables")]
pub enum VariablesFormat {
    Many(Vec<ValuesFormat>),
    One(ValuesFormat),
}
