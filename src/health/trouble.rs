//! One reason why something is not ready.

use super::{ContainerRef, Health, State};

const MAX_CHARACTERS: usize = 400;

#[derive(Clone, Debug)]
pub struct NotReadyReason {
    pub state: State,
    pub cause: String,
    pub crashed: Option<ContainerRef>,
}

impl NotReadyReason {
    pub fn new(state: State, cause: impl Into<String>) -> Self {
        Self { state, cause: cause.into(), crashed: None }
    }

    /// Names what has the trouble.
    pub fn of(self, name: &str) -> Self {
        Self { cause: format!("{name}: {}", self.cause), ..self }
    }

    pub fn at_worst(self, state: State) -> Self {
        Self { state: self.state.min(state), ..self }
    }

    pub fn into_health(self, summary: impl Into<String>) -> Health {
        Health { crashed: self.crashed, ..Health::new(self.state, summary).because(self.cause) }
    }
}

/// The cluster's messages can be whole stack traces.
pub fn one_line(text: &str) -> String {
    let mut line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    if let Some((end, _)) = line.char_indices().nth(MAX_CHARACTERS) {
        line.truncate(end);
        line.push('…');
    }
    line
}
