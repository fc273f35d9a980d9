//! What a command printed and how it ended. Every failed assertion shows all of it.

use std::fmt;

use serde_json::Value;

#[derive(Clone)]
pub struct Outcome {
    pub command: String,
    /// `None` while it runs, or if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    #[track_caller]
    pub fn exited(self, code: i32) -> Self {
        assert!(self.code == Some(code), "expected exit status {code}\n{self}");
        self
    }

    /// Whether either stream has the text.
    pub fn contains(&self, text: &str) -> bool {
        self.stdout.contains(text) || self.stderr.contains(text)
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.contains(text), "expected the output to contain {text:?}\n{self}");
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(!self.contains(text), "expected the output not to contain {text:?}\n{self}");
        self
    }

    /// One of the streams has these texts in this order.
    #[track_caller]
    pub fn says_in_order(self, texts: &[&str]) -> Self {
        let has_all =
            |stream: &str| texts.iter().try_fold(stream, |rest, text| Some(rest.split_once(text)?.1)).is_some();
        assert!(has_all(&self.stdout) || has_all(&self.stderr), "expected, in this order, {texts:?}\n{self}");
        self
    }

    /// Standard output, as one JSON value.
    #[track_caller]
    pub fn json(&self) -> Value {
        self.parse(&self.stdout)
    }

    /// Standard output, as one JSON value a line.
    #[track_caller]
    pub fn json_lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| self.parse(line)).collect()
    }

    #[track_caller]
    fn parse(&self, text: &str) -> Value {
        match serde_json::from_str(text) {
            Ok(value) => value,
            Err(error) => panic!("expected JSON on stdout: {error}\n{self}"),
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let code = self.code.map_or_else(|| "none".to_owned(), |code| code.to_string());
        write!(f, "$ {}\nexit status: {code}\n--- stdout\n{}--- stderr\n{}", self.command, self.stdout, self.stderr)
    }
}
