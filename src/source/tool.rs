//! Runs the user's own `helm` and `kubectl`.

use std::process::Stdio;

use tokio::process::Command;

use crate::report::{Failure, Result};

#[derive(Clone, Copy)]
pub struct Tool {
    program: &'static str,
    /// The variable that names another program to use.
    variable: &'static str,
}

pub struct Output {
    pub stdout: String,
    pub stderr: String,
}

impl Tool {
    pub const HELM: Self = Self { program: "helm", variable: "HELM_BIN" };
    pub const KUBECTL: Self = Self { program: "kubectl", variable: "KUBECTL_BIN" };

    pub fn command(self) -> Command {
        let mut command = Command::new(std::env::var_os(self.variable).unwrap_or_else(|| self.program.into()));
        command.stdin(Stdio::null()).kill_on_drop(true);
        command
    }

    /// A tool's failure is taken to be a fault in the input, and comes with what the tool said.
    pub async fn run(self, mut command: Command, purpose: &str) -> Result<Output> {
        let Self { program, variable } = self;
        let output = command.output().await.map_err(|error| {
            let reason = if error.kind() == std::io::ErrorKind::NotFound {
                "it is not on PATH".into()
            } else {
                error.to_string()
            };
            Failure::usage(format!("`{program}` is needed to {purpose}, and {reason}"))
                .hint(format!("install it, or set {variable} to its path"))
        })?;
        let [stdout, stderr] =
            [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes).into_owned());
        if !output.status.success() {
            let is_news =
                |line: &&str| !line.trim().is_empty() && !line.contains("--debug") && !line.starts_with("level=");
            let said = stderr.lines().filter(is_news).map(|line| line.trim_start_matches("Error: ").to_owned());
            return Err(Failure::usage(format!("{program} could not {purpose}")).details(said));
        }
        Ok(Output { stdout, stderr })
    }
}
