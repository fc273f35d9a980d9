//! Runs the user's own `helm` and `kubectl`.

use std::process::Stdio;
use std::time::{Duration, Instant};

use tokio::process::Command;

use crate::cluster::OUTAGE;
use crate::report::{Failure, FailureKind, Result};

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
        self.attempt(&mut command, purpose).await
    }

    /// For a command that only reads the cluster. Helm gives up at the first server error or broken connection.
    pub async fn run_patiently(self, mut command: Command, purpose: &str) -> Result<Output> {
        let (started, mut pause) = (Instant::now(), Duration::from_millis(100));
        loop {
            match self.attempt(&mut command, purpose).await {
                Err(failure) if is_the_servers_fault(&failure) && started.elapsed() > OUTAGE => {
                    return Err(failure.with_kind(FailureKind::Failed).hint("check that the cluster is up"));
                }
                Err(failure) if is_the_servers_fault(&failure) => tokio::time::sleep(pause).await,
                outcome => return outcome,
            }
            pause = (pause * 2).min(Duration::from_secs(2));
        }
    }

    async fn attempt(self, command: &mut Command, purpose: &str) -> Result<Output> {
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

/// Helm says what it was asking the server for, and then why that failed.
fn is_the_servers_fault(failure: &Failure) -> bool {
    const ASKING: [&str; 4] =
        ["cluster unreachable", "could not get apiVersions", "could not get server version", "error calling lookup"];
    const LASTING: [&str; 8] =
        ["forbidden", "credentials", "Unauthorized", "x509", "could not find", "not allow", "invalid", "may not"];
    let said = |words: &&str| failure.details.iter().any(|line| line.contains(*words));
    ASKING.iter().any(said) && !LASTING.iter().any(said)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_may_pass_is_tried_again() {
        let is_retried = |said: &str| is_the_servers_fault(&Failure::usage("").details([said.to_owned()]));
        assert!(is_retried("kubernetes cluster unreachable: connection reset by peer"));
        assert!(is_retried("at <lookup>: error calling lookup: etcdserver: leader changed"));
        assert!(!is_retried("at <lookup>: error calling lookup: secrets \"a\" is forbidden"));
        assert!(!is_retried("execution error at (app/templates/a.yaml:3:4): a password is required"));
    }
}
