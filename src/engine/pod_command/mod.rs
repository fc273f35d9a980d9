//! Starts and stops a command in a container through `supervisor.sh`, which counts its streams and can find its children.

mod transfer;

use std::cell::RefCell;
use std::io::{self, Write};
use std::time::Duration;

use futures::{StreamExt, stream};
use tokio_util::sync::CancellationToken;

pub use self::transfer::SizedInput;
use self::transfer::{LineBuffer, StreamTally};
use crate::cluster::{ApiError, Cluster, OutputChannel};
use crate::manifest::Object;

const SCRIPT: &str = include_str!("supervisor.sh");
const SHELLS: [&str; 2] = ["sh", "bash"];
/// Well within the time that an interrupted run has before the process exits.
const STOP_TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Clone)]
pub struct PodCommand {
    cluster: Cluster,
    pod: Object,
    container: String,
    /// For messages. Only the program is named: its arguments may hold a password.
    pub shown: String,
    /// `None` if the container cannot run the script.
    shell: Option<&'static str>,
    /// Marks its processes, and the script's reports.
    id: String,
}

impl PodCommand {
    /// Finds out whether the container can run the script.
    pub async fn prepare(cluster: &Cluster, pod: &Object, container: &str, shown: &str) -> Result<Self, ApiError> {
        let mut command = Self {
            cluster: cluster.clone(),
            pod: pod.clone(),
            container: container.to_owned(),
            shown: shown.to_owned(),
            shell: None,
            id: format!("{:032x}", rand::random::<u128>()),
        };
        for shell in SHELLS {
            if command.run_bare(&script(shell, &["check"]), &drop).await?.is_ok() {
                command.shell = Some(shell);
                break;
            }
        }
        Ok(command)
    }

    pub fn can_count_streams(&self) -> bool {
        self.shell.is_some()
    }

    /// The inner result is that of a command that has ended. After the outer error it may still be running.
    pub async fn run(
        &self,
        words: &[String],
        input: Option<SizedInput>,
        mut file: Option<&mut dyn Write>,
        on_line: &dyn Fn(String),
    ) -> Result<Result<(), String>, ApiError> {
        let Some(shell) = self.shell else { return self.run_bare(words, on_line).await };
        let input = input.unwrap_or(SizedInput { size: 0, bytes: Box::new(io::empty()) });
        let output = if file.is_some() { "file" } else { "lines" };
        let mut command = script(shell, &["run", &format!("own-{}", self.id), &input.size.to_string(), output]);
        command.extend_from_slice(words);

        let (tally, arrived) = (RefCell::new(StreamTally::new(&self.id, input.size)), CancellationToken::new());
        let on_any_line = |line| {
            if let Some(line) = tally.borrow_mut().take_report(line) {
                on_line(line);
            }
        };
        let (mut stdout, mut stderr) = (LineBuffer::new(&on_any_line), LineBuffer::new(&on_any_line));
        let acknowledgement = stream::once(async {
            arrived.cancelled().await;
            Ok(b"\n".to_vec())
        });
        let input = stream::iter(input.chunks()).chain(acknowledgement).boxed_local();
        let exchange = self.cluster.exec(&self.pod, &self.container, &command, Some(input), |channel, bytes| {
            match (channel, &mut file) {
                (OutputChannel::Stdout, Some(file)) => tally.borrow_mut().save(bytes, file)?,
                (OutputChannel::Stdout, None) => stdout.push(bytes),
                (OutputChannel::Stderr, _) => stderr.push(bytes),
            }
            let tally = tally.borrow();
            if tally.is_complete() {
                if !tally.has_read_all() {
                    return Err(io::Error::other("the rest of its input is of no use"));
                }
                arrived.cancel();
            }
            Ok(())
        });
        let status = exchange.await;
        stdout.finish();
        stderr.finish();
        if tally.borrow().is_complete() {
            return Ok(tally.borrow().verdict(file.is_some()));
        }
        let reason = status?.err().map_or(String::new(), |reason| format!(" ({})", exit_code(&reason)));
        Err(ApiError::Broken(format!("it was cut off before its streams were shown to be whole{reason}")))
    }

    /// Ends the command and its children. The error says what is, or may be, still running.
    pub async fn stop(&self) -> Result<(), String> {
        let unknown = |why: &str| format!("{} may still be running: {why}", self.shown);
        let Some(shell) = self.shell else { return Err(unknown("its container has no shell to stop it with")) };
        let (command, said) = (script(shell, &["stop", &self.id]), RefCell::new(String::new()));
        let on_line = |line: String| said.borrow_mut().push_str(&line);
        match tokio::time::timeout(STOP_TIMEOUT, self.run_bare(&command, &on_line)).await {
            Ok(Ok(Ok(()))) => Ok(()),
            Ok(Ok(Err(reason))) if said.borrow().is_empty() => Err(unknown(&format!("cannot stop it: {reason}"))),
            Ok(Ok(Err(_))) => Err(format!("{} could not be stopped; still running: {}", self.shown, said.borrow())),
            Ok(Err(error)) => Err(unknown(&format!("cannot stop it: {error}"))),
            Err(_) => Err(unknown("the request to stop it got no answer")),
        }
    }

    async fn run_bare(&self, words: &[String], on_line: &dyn Fn(String)) -> Result<Result<(), String>, ApiError> {
        let (mut stdout, mut stderr) = (LineBuffer::new(on_line), LineBuffer::new(on_line));
        let exchange = self.cluster.exec(&self.pod, &self.container, words, None, |channel, bytes| {
            match channel {
                OutputChannel::Stdout => stdout.push(bytes),
                OutputChannel::Stderr => stderr.push(bytes),
            }
            Ok(())
        });
        let status = exchange.await;
        stdout.finish();
        stderr.finish();
        Ok(status?.map_err(|reason| exit_code(&reason).to_owned()))
    }
}

fn script(shell: &str, arguments: &[&str]) -> Vec<String> {
    let lines: Vec<_> =
        SCRIPT.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')).collect();
    [shell, "-c", &lines.join("\n"), shell].iter().chain(arguments).map(|word| (*word).to_owned()).collect()
}

/// The runtime's message may quote the whole command.
fn exit_code(reason: &str) -> &str {
    reason.rfind("exit code").or(reason.rfind("exit status")).map_or(reason, |start| &reason[start..])
}
