//! The flags that say what to run.

use std::path::PathBuf;

use clap::Args;

use crate::plan::{Derivation, WaitMode};
use crate::source::{GivenValues, HelmArguments, PostRenderer, SourceOptions};

#[derive(Clone, Debug, Default, Args)]
#[command(next_help_heading = "Source")]
pub struct SourceFlags {
    /// A plan file or its folder, a chart, a kustomization, or manifests, for which it may be repeated; - is stdin [default: the plan or chart in this folder, else the stored release]
    #[arg(id = "path", short = 'f', long = "filename", value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// A chart from a repository or registry
    #[arg(long, value_name = "REF", conflicts_with = "path")]
    pub chart: Option<String>,
    /// The version of that chart
    #[arg(long = "version", value_name = "VERSION", requires = "chart", conflicts_with = "path")]
    pub chart_version: Option<String>,
    /// The repository that has that chart, if Helm does not know it by a name
    #[arg(long, value_name = "URL", requires = "chart", conflicts_with = "path")]
    pub repo: Option<String>,
    /// The release's name [default: the plan's or chart's]
    #[arg(long, value_name = "NAME")]
    pub release: Option<String>,
    /// A program, or a plugin of Helm 4, that edits a chart's manifests
    #[arg(long, value_name = "PROGRAM")]
    pub post_renderer: Option<String>,
    /// An argument of that program; may be repeated
    #[arg(long, value_name = "ARG", requires = "post_renderer", allow_hyphen_values = true)]
    pub post_renderer_args: Vec<String>,
    #[command(flatten)]
    pub values: ValueFlags,
    /// Only Helm's command line has flags for these.
    #[arg(skip)]
    pub helm: HelmArguments,
}

#[derive(Clone, Debug, Default, Args)]
#[command(next_help_heading = "Values")]
pub struct ValueFlags {
    /// A file of values; may be repeated
    #[arg(long, value_name = "FILE")]
    values: Vec<PathBuf>,
    /// Values in Helm's syntax; may be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// Like --set, and every value is text
    #[arg(long, value_name = "KEY=VALUE")]
    set_string: Vec<String>,
    /// Like --set, and every value is the text of a file
    #[arg(long, value_name = "KEY=PATH")]
    set_file: Vec<String>,
    /// Like --set, and every value is JSON
    #[arg(long, value_name = "KEY=JSON")]
    set_json: Vec<String>,
    /// One value, which is all the text after the first =
    #[arg(long, value_name = "KEY=TEXT")]
    set_literal: Vec<String>,
    /// Forget the values of earlier runs
    #[arg(long)]
    reset_values: bool,
}

impl SourceFlags {
    pub fn options(&self) -> SourceOptions {
        let Self { paths, chart, chart_version, release, values, mut helm, .. } = self.clone();
        helm.pull.extend(self.repo.iter().map(|url| format!("--repo={url}")));
        helm.post_renderer = self
            .post_renderer
            .clone()
            .map(|program| PostRenderer { program, arguments: self.post_renderer_args.clone() });
        let ValueFlags { values: files, set, set_string, set_file, set_json, set_literal, reset_values: reset } =
            values;
        let values = GivenValues { files, set, set_string, set_file, set_json, set_literal, reset };
        SourceOptions { paths, chart, chart_version, release, values, helm }
    }
}

/// The flags that change which steps there are.
#[derive(Clone, Copy, Debug, Default, Args)]
#[command(next_help_heading = "Steps")]
pub struct StepFlags {
    /// When to wait for readiness, relative to the post hooks
    #[arg(long, value_name = "WHEN", default_value = "auto")]
    pub wait: WaitMode,
    /// Run no hooks
    #[arg(long)]
    pub no_hooks: bool,
    /// Restart the pods after an update or a rollback
    #[arg(long)]
    pub recreate: bool,
}

impl StepFlags {
    pub fn derivation(self) -> Derivation {
        Derivation { wait: self.wait, no_hooks: self.no_hooks, recreate: self.recreate }
    }
}
