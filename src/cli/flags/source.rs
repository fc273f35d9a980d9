//! The flags that say what to run.

use std::path::PathBuf;

use clap::Args;

use crate::plan::{Derivation, WaitMode};
use crate::source::{GivenValues, SourceOptions};

#[derive(Clone, Debug, Default, Args)]
#[command(next_help_heading = "Source")]
pub struct SourceFlags {
    /// A plan file or its folder, a chart, a kustomization, or manifests; - is stdin [default: the plan or chart in this folder, else the stored release]
    #[arg(short = 'f', long = "filename", value_name = "PATH")]
    pub path: Option<PathBuf>,
    /// A chart from a repository or registry
    #[arg(long, value_name = "REF", conflicts_with = "path")]
    pub chart: Option<String>,
    /// The version of that chart
    #[arg(long = "version", value_name = "VERSION", requires = "chart", conflicts_with = "path")]
    pub chart_version: Option<String>,
    /// The release's name [default: the plan's or chart's]
    #[arg(long, value_name = "NAME")]
    pub release: Option<String>,
    /// A file of values; may be repeated
    #[arg(long, value_name = "FILE")]
    pub values: Vec<PathBuf>,
    /// Values in Helm's syntax; may be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<String>,
    /// Like --set, and every value is text
    #[arg(long, value_name = "KEY=VALUE")]
    pub set_string: Vec<String>,
    /// Forget the values of earlier runs
    #[arg(long)]
    pub reset_values: bool,
}

impl SourceFlags {
    pub fn options(&self) -> SourceOptions {
        let flags = self.clone();
        let values = GivenValues {
            files: flags.values,
            set: flags.set,
            set_string: flags.set_string,
            reset: flags.reset_values,
        };
        SourceOptions {
            path: flags.path,
            chart: flags.chart,
            chart_version: flags.chart_version,
            release: flags.release,
            values,
        }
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
