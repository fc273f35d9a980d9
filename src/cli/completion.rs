//! `completion SHELL`. The scripts name no command or flag: they ask [`super::complete`].

use std::path::{Path, PathBuf};

use super::context::Context;
use crate::report::{Failure, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Shell {
    /// The program that kubectl runs to complete `kubectl lifecycle`, in any shell
    Kubectl,
    Bash,
    Zsh,
    Fish,
    Powershell,
}

/// Print a script that makes Tab complete commands, flags, phases, releases, namespaces and contexts
///
/// `kubectl` completes `kubectl lifecycle`, through kubectl's own completion. The shells' scripts complete
/// `kubectl-lifecycle`, the program's own name.
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubectl lifecycle completion kubectl --install
  kubectl lifecycle completion bash")]
pub struct Args {
    /// Whose script to print
    shell: Shell,
    /// Write kubectl's script, executable, into a folder on PATH [default: the plugin's]
    #[arg(long, value_name = "DIR")]
    install: Option<Option<PathBuf>>,
}

impl Shell {
    fn script(self) -> &'static str {
        match self {
            Self::Kubectl if cfg!(windows) => "@kubectl-lifecycle __complete -- %* 2>nul\r\n",
            Self::Kubectl => include_str!("../../completions/kubectl_complete-lifecycle"),
            Self::Bash => include_str!("../../completions/kubectl-lifecycle.bash"),
            Self::Zsh => include_str!("../../completions/_kubectl-lifecycle"),
            Self::Fish => include_str!("../../completions/kubectl-lifecycle.fish"),
            Self::Powershell => include_str!("../../completions/kubectl-lifecycle.ps1"),
        }
    }
}

pub fn run(cx: &Context, args: Args) -> Result<()> {
    match (args.shell, args.install) {
        (shell, None) => cx.ui.write(shell.script()),
        (Shell::Kubectl, Some(folder)) => {
            let path = install(&folder.map_or_else(plugin_folder, Ok)?)?;
            cx.ui.tell(&[format!("Wrote {}. It works wherever kubectl's own completion is on.", path.display())]);
        }
        (_, Some(_)) => {
            return Err(Failure::usage("--install writes only kubectl's script")
                .hint("run `kubectl lifecycle completion kubectl --install`; the script for a shell starts with a comment on how to load it"));
        }
    }
    Ok(())
}

/// Where PATH has the plugin. Under krew that is a link, and the folder of the real file is on no PATH.
fn plugin_folder() -> Result<PathBuf> {
    let plugin = format!("kubectl-lifecycle{}", std::env::consts::EXE_SUFFIX);
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).find(|folder| folder.join(&plugin).is_file()).ok_or_else(|| {
        Failure::usage(format!("{plugin} is not on PATH, where the script and kubectl look for it"))
            .hint("add its folder to PATH")
    })
}

fn install(folder: &Path) -> Result<PathBuf> {
    let path = folder.join(if cfg!(windows) { "kubectl_complete-lifecycle.cmd" } else { "kubectl_complete-lifecycle" });
    let written = std::fs::write(&path, Shell::Kubectl.script());
    #[cfg(unix)]
    let written =
        written.and_then(|()| std::fs::set_permissions(&path, std::os::unix::fs::PermissionsExt::from_mode(0o755)));
    written.map_err(|error| {
        Failure::failed(format!("cannot write {}: {error}", path.display()))
            .hint("name another folder on PATH with --install DIR")
    })?;
    Ok(path)
}
