//! The flags that say what to run.

use std::path::PathBuf;

use clap::Args;

use super::{GivenValues, PostRenderer, Reuse};

#[derive(Clone, Debug, Default, Args)]
#[command(next_help_heading = "Source")]
pub struct SourceFlags {
    /// A plan file or its folder, a chart, a kustomization, or manifests; repeat it for more manifests, and - is stdin [default: the plan or chart in this folder, else the stored release]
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
    pub values: GivenValues,
    /// Only Helm's command line has flags for these.
    #[arg(skip)]
    pub helm: HelmArguments,
}

/// What to tell the Helm that fetches a chart, and the one that renders it.
#[derive(Clone, Debug, Default)]
pub struct HelmArguments {
    pub pull: Vec<String>,
    pub render: Vec<String>,
    pub reuse: Reuse,
    pub post_renderer: Option<PostRenderer>,
    /// The chart is known to render the same on any cluster.
    pub needs_no_cluster: bool,
    /// A stack's template has put a secret in the values, and it must not reach an object's name.
    pub guards_names: bool,
}

impl HelmArguments {
    /// Whether the command is one of Helm's, under the prefix.
    pub fn is_helms_line(&self) -> bool {
        matches!(self.reuse, Reuse::Helm(_))
    }
}

impl SourceFlags {
    pub(super) fn helm_arguments(&self) -> HelmArguments {
        let (mut helm, arguments) = (self.helm.clone(), self.post_renderer_args.clone());
        helm.pull.extend(self.repo.iter().map(|url| format!("--repo={url}")));
        helm.post_renderer = self.post_renderer.clone().map(|program| PostRenderer { program, arguments });
        helm
    }
}
