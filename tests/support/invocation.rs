//! A command that is yet to run.

use std::ffi::OsStr;
use std::io::{Seek, Write};
use std::process::{Command, Stdio};

use super::{Background, Outcome, Terminal};

#[must_use = "it has not run yet"]
pub struct Invocation(Command);

impl Invocation {
    pub(super) fn new(mut command: Command) -> Self {
        command.stdin(Stdio::null());
        Self(command)
    }

    /// One more argument, as it is.
    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.0.arg(argument);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.0.env(name, value);
        self
    }

    pub fn stdin(mut self, text: &str) -> Self {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(text.as_bytes()).unwrap();
        file.rewind().unwrap();
        self.0.stdin(file);
        self
    }

    /// Runs to the end, whatever the exit status.
    #[track_caller]
    pub fn run(self) -> Outcome {
        self.spawn().finish()
    }

    #[track_caller]
    pub fn succeeds(self) -> Outcome {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Outcome {
        self.run().exited(code)
    }

    pub fn spawn(self) -> Background {
        Background::start(self.0)
    }

    pub fn in_terminal(self) -> Terminal {
        Terminal::start(&self.0)
    }
}

/// The command line, for failure messages.
pub(super) fn describe(command: &Command) -> String {
    let program = std::path::Path::new(command.get_program()).file_name().unwrap_or_default();
    let words: Vec<_> = [program].into_iter().chain(command.get_args()).map(OsStr::to_string_lossy).collect();
    words.join(" ")
}
