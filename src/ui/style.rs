//! Colour, and text that is safe to put on a terminal.

use console::Term;
use owo_colors::OwoColorize;

use crate::health::State;
use crate::release::{StatusCode, StepState};

#[derive(Clone, Copy, Debug, Default)]
pub struct Style {
    pub(super) has_colour: bool,
    pub(super) can_redraw: bool,
    /// The terminal's width. Other output is not wrapped.
    pub(super) columns: Option<usize>,
    /// The most lines to print, where the output is redrawn and so cannot scroll.
    pub(super) rows: Option<usize>,
}

/// Whether a terminal would obey it, or reorder the text around it.
pub(super) fn is_unsafe(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// One line of someone else's text, without escapes or control characters.
pub fn clean(text: &str) -> String {
    if !text.contains(is_unsafe) {
        return text.to_owned();
    }
    let spaced = text.replace('\t', "    ").replace(['\n', '\r'], " ");
    strip_ansi_escapes::strip_str(spaced).replace(is_unsafe, "")
}

impl Style {
    pub(super) fn detect(stream: Term) -> Self {
        let columns = stream.size_checked().map(|(_, columns)| columns.into());
        let can_redraw = stream.is_term() && std::env::var_os("TERM").is_none_or(|term| term != "dumb");
        Self {
            has_colour: can_redraw && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()),
            can_redraw,
            columns,
            rows: None,
        }
    }

    /// Every way to paint cleans the text first.
    fn paint(self, text: &str, style: owo_colors::Style) -> String {
        let text = clean(text);
        if self.has_colour && !text.is_empty() { text.style(style).to_string() } else { text }
    }

    pub fn bold(self, text: &str) -> String {
        self.paint(text, owo_colors::Style::new().bold())
    }

    pub fn dim(self, text: &str) -> String {
        self.paint(text, owo_colors::Style::new().dimmed())
    }

    pub fn good(self, text: &str) -> String {
        self.paint(text, owo_colors::Style::new().green())
    }

    pub fn caution(self, text: &str) -> String {
        self.paint(text, owo_colors::Style::new().yellow())
    }

    pub fn bad(self, text: &str) -> String {
        self.paint(text, owo_colors::Style::new().red())
    }

    pub fn accent(self, text: &str) -> String {
        self.paint(text, owo_colors::Style::new().cyan())
    }

    pub fn by_health(self, state: State, text: &str) -> String {
        match state {
            State::Ready => self.good(text),
            State::Progressing => clean(text),
            State::Blocked | State::NoStatus => self.caution(text),
            State::Failing | State::Failed => self.bad(text),
        }
    }

    pub fn status(self, code: StatusCode) -> String {
        let word = code.to_string();
        match code {
            StatusCode::Deployed => self.good(&word),
            StatusCode::Failed | StatusCode::Unknown => self.bad(&word),
            StatusCode::Superseded | StatusCode::Uninstalled => self.dim(&word),
            _ => self.caution(&word),
        }
    }

    pub fn step_mark(self, state: StepState) -> String {
        match state {
            StepState::Pending => self.dim("·"),
            StepState::Running => self.accent("▸"),
            StepState::Done => self.good("✓"),
            StepState::Skipped => self.dim("-"),
            StepState::Failed => self.bad("✗"),
            StepState::Interrupted => self.caution("■"),
        }
    }
}

/// "0.4s", "12s", "3m20s".
pub fn elapsed(seconds: f64) -> String {
    match seconds {
        ..10.0 => format!("{seconds:.1}s"),
        _ => crate::report::short_duration(std::time::Duration::try_from_secs_f64(seconds).unwrap_or_default()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_in_a_log_line_cannot_reach_the_terminal() {
        assert_eq!(clean("\x1b[2J\x1b]0;title\x07ok\rfake\u{9b}\u{202e}"), "ok fake");
    }
}
