//! What the other modules have to say: a [`Finding`] about some input or release, or a [`Failure`].

use std::fmt;
use std::sync::Arc;

use serde::Serialize;

pub type Result<T, E = Failure> = std::result::Result<T, E>;

/// Why a command ended badly. `cli` alone turns this into an exit code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum FailureKind {
    /// The work failed, or stopped after a write.
    Failed,
    /// Bad usage or input. Nothing has changed.
    Usage,
    /// A guard, the lock, missing RBAC permissions or the user said no. Nothing has changed.
    Refused,
    Interrupted,
}

/// What failed, on what and why (`message`), the evidence (`details`), and what to do (`hints`).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
    pub details: Vec<String>,
    pub hints: Vec<String>,
}

impl Failure {
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), details: Vec::new(), hints: Vec::new() }
    }

    pub fn failed(message: impl Into<String>) -> Self {
        Self::new(FailureKind::Failed, message)
    }

    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(FailureKind::Usage, message)
    }

    pub fn refused(message: impl Into<String>) -> Self {
        Self::new(FailureKind::Refused, message)
    }

    /// Bad input at a known place.
    pub fn input(location: &Location, message: impl fmt::Display) -> Self {
        Self::usage(format!("{location}: {message}"))
    }

    /// The user said no.
    pub fn declined() -> Self {
        Self::refused("you declined, so nothing was changed")
    }

    /// The first of `failures`, with the others in its details.
    pub fn joined(failures: &[Self]) -> Result<()> {
        let Some((first, rest)) = failures.split_first() else { return Ok(()) };
        let mut failure = first.clone();
        for other in rest.iter().take(20) {
            failure.details.push(format!("also: {}", other.message));
            failure.details.extend(other.details.iter().map(|detail| format!("  {detail}")));
            let new_hints: Vec<_> = other.hints.iter().filter(|hint| !failure.hints.contains(hint)).cloned().collect();
            failure.hints.extend(new_hints);
        }
        failure.details.extend((rest.len() > 20).then(|| format!("and {} more", rest.len() - 20)));
        Err(failure)
    }

    #[must_use]
    pub fn with_kind(self, kind: FailureKind) -> Self {
        Self { kind, ..self }
    }

    /// "Refused" and "bad input" promise that nothing has changed, which after a write no longer holds.
    #[must_use]
    pub fn after_a_write(self) -> Self {
        if self.kind == FailureKind::Interrupted { self } else { self.with_kind(FailureKind::Failed) }
    }

    #[must_use]
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hints.push(hint.into());
        self
    }

    #[must_use]
    pub fn details(mut self, lines: impl IntoIterator<Item = String>) -> Self {
        self.details.extend(lines);
        self
    }

    /// Puts what was being done in front of the message.
    #[must_use]
    pub fn context(mut self, doing: impl fmt::Display) -> Self {
        self.message = format!("{doing}: {}", self.message);
        self
    }

    /// With its hints [aimed].
    #[must_use]
    pub fn aimed(self, flags: &str) -> Self {
        Self { hints: self.hints.iter().map(|hint| aimed(hint, flags)).collect(), ..self }
    }

    /// Hints at the candidate that `typed` resembles, or else lists them all.
    #[must_use]
    pub fn suggest<'a>(self, typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Self {
        let candidates: Vec<&str> = candidates.into_iter().collect();
        match closest(typed, candidates.iter().copied()) {
            Some(candidate) => self.hint(format!("did you mean `{candidate}`?")),
            None if candidates.is_empty() => self,
            None => self.hint(format!("choose from: {}", abridge(&candidates, 30))),
        }
    }
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        Self::failed(format!("{error:#}"))
    }
}

/// A place in an input file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Location {
    pub file: Arc<str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
}

impl Location {
    pub fn file(file: impl Into<Arc<str>>) -> Self {
        Self { file: file.into(), line: None }
    }

    #[must_use]
    pub fn at(&self, line: usize) -> Self {
        Self { file: self.file.clone(), line: Some(line) }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}", self.file),
            None => f.write_str(&self.file),
        }
    }
}

/// Ordered from the most severe.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
    Info,
}

/// One thing that `lint` or `doctor` found.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    pub rule: &'static str,
    pub severity: Severity,
    /// Each is `Kind/name`.
    pub objects: Vec<String>,
    pub message: String,
    pub fix: String,
    #[serde(flatten)]
    pub location: Option<Location>,
    /// The chain of causes, or logs and events.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub evidence: Vec<String>,
}

/// The candidate that `typed` is most likely a slip for.
pub fn closest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed: String = typed.chars().take(100).flat_map(char::to_lowercase).collect();
    candidates
        .into_iter()
        .map(|candidate| (strsim::jaro_winkler(&typed, &candidate.to_lowercase()), candidate))
        .filter(|(likeness, _)| *likeness > 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}

/// Gives the kubectl commands in `text` the `flags` that point them at the cluster in hand.
pub fn aimed(text: &str, flags: &str) -> String {
    let verbs = ["lifecycle", "create", "delete", "get", "rollout"].into_iter().filter(|_| !text.contains(flags));
    verbs.fold(text.to_owned(), |text, verb| {
        text.replace(&format!("kubectl {verb} "), &format!("kubectl {verb}{flags} "))
    })
}

/// "a, b and 3 more".
pub fn abridge<T: fmt::Display>(items: &[T], most: usize) -> String {
    let shown = items.iter().take(most).map(T::to_string).collect::<Vec<_>>().join(", ");
    match items.len().saturating_sub(most) {
        0 => shown,
        rest => format!("{shown} and {rest} more"),
    }
}

/// "1 object", "2 objects".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// A span as kubectl prints ages: "45s", "3m20s", "5h", "12d".
pub fn short_duration(span: std::time::Duration) -> String {
    match span.as_secs() {
        0 if !span.is_zero() => format!("{}ms", span.as_millis()),
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..600 if seconds % 60 != 0 => format!("{}m{}s", seconds / 60, seconds % 60),
        seconds @ ..10_800 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

/// How long ago `moment` was, in whole seconds. A moment in the future is now.
pub fn age(moment: jiff::Timestamp) -> std::time::Duration {
    let seconds = jiff::Timestamp::now().as_second() - moment.as_second();
    std::time::Duration::from_secs(seconds.try_into().unwrap_or(0))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn suggests_a_near_name_and_otherwise_lists_the_choices() {
        let failure = || Failure::usage("unknown");
        assert_eq!(failure().suggest("aply", ["apply", "delete"]).hints, ["did you mean `apply`?"]);
        assert_eq!(failure().suggest("zzz", ["apply", "delete"]).hints, ["choose from: apply, delete"]);
    }

    #[test]
    fn durations_read_like_kubectl_ages() {
        let printed = [0, 59, 200, 300, 7200, 36_000, 864_000].map(|s| short_duration(Duration::from_secs(s)));
        assert_eq!(printed, ["0s", "59s", "3m20s", "5m", "120m", "10h", "10d"]);
    }
}
