//! A program that edits a chart's manifests. Helm 3 takes its path, and Helm 4 only the name of a plugin.

#[cfg(unix)]
use std::os::unix::fs::symlink;
#[cfg(windows)]
use std::os::windows::fs::symlink_dir as symlink;
use std::path::{Path, PathBuf};

use tokio::process::Command;

use super::Scratch;
use super::tool::{Tool, is_helm_3};
use crate::report::{Failure, Result};

const NAME: &str = "lifecycle-program";
const PLUGIN: &str = "\
apiVersion: v1
type: postrenderer/v1
name: lifecycle-program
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
            let installed = installed_plugins().await?;
            // Another Helm may be reading it.
            if !plugins.exists() {
                std::fs::create_dir_all(plugins.join(NAME)).map_err(unusable)?;
                scratch.write(&format!("plugins/{NAME}/plugin.yaml"), PLUGIN)?;
                // Helm looks for downloaders in one folder only.
                for plugin in std::fs::read_dir(installed).into_iter().flatten().flatten() {
                    let target = std::path::absolute(plugin.path()).map_err(unusable)?;
                    symlink(target, plugins.join(plugin.file_name())).map_err(unusable)?;
                }
            }
            command.env("HELM_PLUGINS", plugins).env("LIFECYCLE_POST_RENDERER", path);
            name = NAME;
        }
        command.arg(format!("--post-renderer={name}"));
        command.args(self.arguments.iter().map(|argument| format!("--post-renderer-args={argument}")));
        Ok(())
    }
}

async fn installed_plugins() -> Result<PathBuf> {
    let mut command = Tool::HELM.command();
    command.args(["env", "HELM_PLUGINS"]);
    Ok(Tool::HELM.run(command, "find its plugins").await?.stdout.trim().into())
}
