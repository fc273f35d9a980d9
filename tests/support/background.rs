//! A running command with no terminal. It is killed when dropped.

use std::process::{Child, Command};
use std::time::Duration;

use tempfile::NamedTempFile;

use super::Outcome;
use super::invocation::describe;
use super::poll::poll;

const PAUSE: Duration = Duration::from_millis(40);

pub struct Background {
    command: String,
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Background {
    pub(super) fn start(mut command: Command) -> Self {
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        command.stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap());
        let child = command.spawn().unwrap_or_else(|error| panic!("cannot start {}: {error}", describe(&command)));
        Self { command: describe(&command), child, stdout, stderr }
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// What it has printed so far.
    pub fn so_far(&mut self) -> Outcome {
        let code = self.child.try_wait().unwrap().and_then(|status| status.code());
        let read = |file: &NamedTempFile| String::from_utf8_lossy(&std::fs::read(file).unwrap()).into_owned();
        Outcome { command: self.command.clone(), code, stdout: read(&self.stdout), stderr: read(&self.stderr) }
    }

    /// Waits until it has printed the text.
    #[track_caller]
    pub fn expect(&mut self, text: &str) -> &mut Self {
        poll(PAUSE, || (!self.is_running() || self.so_far().contains(text)).then_some(()));
        self.so_far().says(text);
        self
    }

    /// Sends a signal by name, such as `INT` or `KILL`.
    pub fn signal(&mut self, name: &str) -> &mut Self {
        if self.is_running() {
            let id = self.child.id().to_string();
            Command::new("sh").args(["-c", r#"kill -s "$0" "$1""#, name, &id]).status().unwrap();
        }
        self
    }

    #[track_caller]
    pub fn finish(&mut self) -> Outcome {
        let ended = poll(PAUSE, || (!self.is_running()).then_some(()));
        assert!(ended.is_some(), "the command hangs\n{}", self.so_far());
        self.so_far().never_says("panicked at")
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
