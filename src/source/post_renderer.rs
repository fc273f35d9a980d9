//! A program that edits a chart's manifests. Helm 3 takes its path, and Helm 4 only the name of a plugin.

use std::path::Path;

use tokio::process::Command;

use super::Scratch;
use super::tool::is_helm_3;
use crate::report::{Failure, Result};

const PLUGIN: &str = "\
apiVersion: v1
type: postrenderer/v1
name: program
version: 1.0.0
runtime: subprocess
runtimeConfig:
  platformCommand:
    - {command: env, args: ['${LIFECYCLE_POST_RENDERER}']}
";

#[derive(Clone, Debug)]
pub struct PostRenderer {
    pub program: String,
    pub arguments: Vec<String>,
}

impl PostRenderer {
    /// For Helm 4 a path becomes a plugin in `scratch`, so that a pipeline works with either Helm.
    pub(super) async fn add_to(&self, command: &mut Command, scratch: &Scratch) -> Result<()> {
        let mut name = self.program.as_str();
        if name.contains(std::path::is_separator) && !is_helm_3().await? {
            let unusable = |error| {
                Failure::usage(format!("cannot use the post-renderer {name}: {error}"))
                    .hint("check that --post-renderer names an executable file")
            };
            let (path, plugins) = (Path::new(name).canonicalize().map_err(unusable)?, scratch.path().join("plugins"));
            std::fs::create_dir_all(plugins.join("program")).map_err(unusable)?;
            // Another Helm may be reading it.
            if !plugins.join("program/plugin.yaml").exists() {
                scratch.write("plugins/program/plugin.yaml", PLUGIN)?;
            }
            command.env("HELM_PLUGINS", plugins).env("LIFECYCLE_POST_RENDERER", path);
            name = "program";
        }
        command.arg(format!("--post-renderer={name}"));
        command.args(self.arguments.iter().map(|argument| format!("--post-renderer-args={argument}")));
        Ok(())
    }
}
