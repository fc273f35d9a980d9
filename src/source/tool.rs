//! Runs the user's own `helm`, `kubectl` and `sops`.

use std::process::Stdio;
use std::time::{Duration, Instant};

use itertools::Itertools;
use tokio::process::Command;
use tokio::sync::OnceCell;

use crate::cluster::OUTAGE;
use crate::manifest::{HIDDEN, Secrets};
use crate::report::{Failure, FailureKind, Result};

#[derive(Clone, Copy)]
pub struct Tool<'a> {
    program: &'static str,
    /// The variable that names another program to use.
    variable: &'static str,
    /// What must not be passed on of what it says.
    secrets: Option<&'a Secrets>,
}

pub struct Output {
    pub stdout: String,
    /// What else it said, each as a warning.
    pub warnings: Vec<String>,
}

impl<'a> Tool<'a> {
    pub const HELM: Self = Self { program: "helm", variable: "HELM_BIN", secrets: None };
    pub const KUBECTL: Self = Self { program: "kubectl", variable: "KUBECTL_BIN", secrets: None };
    pub const SOPS: Self = Self { program: "sops", variable: "SOPS_BIN", secrets: None };

    pub fn hiding(self, secrets: &'a Secrets) -> Self {
        Self { secrets: Some(secrets), ..self }
    }

    pub fn command(self) -> Command {
        let mut command = Command::new(std::env::var_os(self.variable).unwrap_or_else(|| self.program.into()));
        command.stdin(Stdio::null()).kill_on_drop(true);
        // Helm would print the values, and open its store though it has nothing to keep.
        command.env_remove("HELM_DEBUG").env_remove("HELM_DRIVER");
        // These Go programs soon end, and would spend a third of their time collecting garbage.
        command.env("GOGC", std::env::var_os("GOGC").unwrap_or_else(|| "400".into()));
        command
    }

    /// A tool's failure is taken to be a fault in the input, and comes with what the tool said.
    pub async fn run(self, mut command: Command, purpose: &str) -> Result<Output> {
        self.judge(command.output().await, purpose)
    }

    pub fn run_blocking(self, mut command: Command, purpose: &str) -> Result<Output> {
        self.judge(command.as_std_mut().output(), purpose)
    }

    /// For a command that only reads the cluster. Helm gives up at the first server error or broken connection.
    pub async fn run_patiently(self, mut command: Command, purpose: &str) -> Result<Output> {
        let (started, mut pause) = (Instant::now(), Duration::from_millis(100));
        loop {
            match self.judge(command.output().await, purpose) {
                Err(failure) if is_the_servers_fault(&failure) && started.elapsed() > OUTAGE => {
                    return Err(failure.with_kind(FailureKind::Failed).hint("check that the cluster is up"));
                }
                Err(failure) if is_the_servers_fault(&failure) => tokio::time::sleep(pause).await,
                outcome => return outcome,
            }
            pause = (pause * 2).min(Duration::from_secs(2));
        }
    }

    pub fn cannot_start(self, error: &std::io::Error, purpose: &str) -> Failure {
        let is_absent = error.kind() == std::io::ErrorKind::NotFound;
        let reason = if is_absent { "it is not on PATH".into() } else { error.to_string() };
        Failure::usage(format!("`{}` is needed to {purpose}, and {reason}", self.program))
            .hint(format!("install it, or set {} to its path", self.variable))
    }

    fn judge(self, output: std::io::Result<std::process::Output>, purpose: &str) -> Result<Output> {
        let (program, output) = (self.program, output.map_err(|error| self.cannot_start(&error, purpose))?);
        let [stdout, stderr] =
            [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes).into_owned());
        let stderr = self.secrets.map_or_else(|| stderr.clone(), |secrets| secrets.hide_with_pieces(&stderr));
        let lines = stderr.lines().filter(|line| !line.trim().is_empty()).map(without_quoted_yaml);
        if !output.status.success() {
            let said = lines.filter(|line| !line.contains("--debug") && !line.starts_with("level="));
            let said = said.map(|line| line.trim_start_matches("Error: ").to_owned());
            return Err(Failure::usage(format!("{program} could not {purpose}"))
                .hint(format!("the lines above come from {program}: correct what they name, then run again"))
                .details(said));
        }
        let warnings = lines.filter_map(|line| Some(format!("{program}: {}", warning(&line)?)));
        Ok(Output { stdout, warnings: warnings.unique().collect() })
    }
}

pub async fn is_helm_3() -> Result<bool> {
    static ANSWER: OnceCell<bool> = OnceCell::const_new();
    let ask = async || {
        let mut command = Tool::HELM.command();
        command.args(["version", "--short"]);
        Ok(Tool::HELM.run(command, "render the chart").await?.stdout.starts_with("v3."))
    };
    ANSWER.get_or_try_init(ask).await.copied()
}

/// Go's YAML parser quotes the text that it trips on, which may come from any value, a `lookup` included.
fn without_quoted_yaml(line: &str) -> String {
    // sops quotes a value that someone added in the clear.
    if line.contains("Input string ") {
        return "a value in the file is not encrypted".to_owned();
    }
    const QUOTING: [&str; 5] =
        ["unknown anchor ", "invalid map key: ", "cannot unmarshal !!", "cannot decode !!", "unsupported map key "];
    let end = QUOTING.iter().filter_map(|words| Some(line.find(words)? + words.trim_end_matches('!').len())).min();
    end.map_or_else(|| line.to_owned(), |end| format!("{}{HIDDEN}", &line[..end]))
}

/// A line of a tool's log without its level and its place in the code. `None` if it only tells of progress.
fn warning(line: &str) -> Option<String> {
    if ["level=DEBUG", "Pulled: ", "Digest: "].iter().any(|start| line.starts_with(start)) {
        return None;
    }
    let text = match line.split_once(" msg=").filter(|_| line.starts_with("level=")) {
        Some((_, fields)) => shlex::split(fields).map_or_else(|| fields.to_owned(), |words| words.join(" ")),
        None => line.to_owned(),
    };
    let is_place = |(place, _): &(&str, &str)| place.contains(".go:") && place.ends_with(|c: char| c.is_ascii_digit());
    let text = text.split_once(": ").filter(is_place).map_or(text.as_str(), |(_, rest)| rest);
    let labels = ["# Warning: ", "WARNING: ", "Warning: ", "warning: "];
    Some(labels.iter().find_map(|label| text.strip_prefix(label)).unwrap_or(text).to_owned())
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
    fn the_logs_of_both_helms_give_plain_warnings() {
        let lines = ["WARNING: it is old", "coalesce.go:289: warning: it is old", r#"level=WARN msg="it is old""#];
        assert!(lines.iter().all(|line| warning(line).as_deref() == Some("it is old")));
        assert_eq!(warning("Pulled: registry.test/app:1"), None);
    }

    #[test]
    fn what_the_yaml_parser_quotes_is_left_out() {
        assert_eq!(without_quoted_yaml("a.yaml: unknown anchor 'hunter2' referenced"), "a.yaml: unknown anchor ***");
    }

    #[test]
    fn only_what_may_pass_is_tried_again() {
        let is_retried = |said: &str| is_the_servers_fault(&Failure::usage("").details([said.to_owned()]));
        assert!(is_retried("kubernetes cluster unreachable: connection reset by peer"));
        assert!(is_retried("at <lookup>: error calling lookup: etcdserver: leader changed"));
        assert!(!is_retried("at <lookup>: error calling lookup: secrets \"a\" is forbidden"));
        assert!(!is_retried("execution error at (app/templates/a.yaml:3:4): a password is required"));
    }
}
