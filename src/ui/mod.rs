//! The only code that prints. Results go to stdout; progress, warnings and questions to stderr.

mod argument;
pub mod checkpoints;
mod checkup;
pub mod explain;
mod findings;
mod fitted_status;
mod hooks;
mod live;
mod menu;
mod outlet;
pub mod pins;
mod plain;
mod plan;
pub mod preview;
mod progress;
mod prompt;
mod releases;
pub mod revisions;
mod sarif;
pub mod screen;
mod session;
pub mod stack;
mod style;
mod table;
#[cfg(test)]
mod tests;
pub mod tree;

use std::io::{IsTerminal, Write};
use std::sync::{Arc, Mutex};

pub use checkup::checkup;
pub use findings::findings;
pub use hooks::{hook_choices, hooks};
pub use menu::Menu;
pub use outlet::{fail_at_end, owed_failure};
pub use plan::{PhaseView, phases};
pub use releases::{StatusView, history, releases, status};
pub use sarif::sarif;
use serde::Serialize;
pub use session::{events, pod_choices, release_choices, revision_choices, unowned_choice};
pub use style::{Style, clean};

use self::live::Live;
use crate::cluster::{Notices, locked};
use crate::engine::{Event, Events};
use crate::manifest::Secrets;
use crate::report::Failure;

/// A form of output for scripts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Json,
    Yaml,
}

/// Clones share one screen.
#[derive(Clone)]
pub struct Ui {
    /// All that is printed passes through them.
    pub secrets: Secrets,
    /// For stdout.
    pub style: Style,
    /// For stderr.
    progress_style: Style,
    /// Set where events are the command's result.
    event_format: Option<Format>,
    /// The display of the run under way, on a terminal.
    live: Arc<Mutex<Option<Live>>>,
    /// Whether results go to stderr too.
    is_aside: bool,
    /// Held while a question stands, so that an answer cannot go to another.
    asking: Arc<tokio::sync::Mutex<()>>,
}

impl Default for Ui {
    fn default() -> Self {
        let [style, progress_style] = [console::Term::stdout(), console::Term::stderr()].map(Style::detect);
        Self {
            secrets: Secrets::default(),
            style,
            progress_style,
            event_format: None,
            live: Arc::default(),
            is_aside: false,
            asking: Arc::default(),
        }
    }
}

impl Ui {
    /// With a format, events are written to stdout in it, and not drawn.
    #[must_use]
    pub fn with_events_as(&self, event_format: Option<Format>) -> Self {
        Self { event_format, ..self.clone() }
    }

    /// For a run on the way to the command's result, which stdout is then kept for.
    #[must_use]
    pub fn aside(&self) -> Self {
        Self { style: self.progress_style, is_aside: true, ..self.clone() }
    }

    /// Whether there is someone to ask.
    pub fn is_interactive(&self) -> bool {
        std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
    }

    pub fn can_draw_menus(&self) -> bool {
        self.is_interactive() && self.progress_style.can_redraw
    }

    /// Whether there is someone to ask, who also sees the results.
    pub fn can_converse(&self) -> bool {
        self.can_draw_menus() && self.style.can_redraw
    }

    pub fn events(&self) -> Events {
        let ui = self.clone();
        Events::new(&self.secrets, move |event| ui.show(event))
    }

    pub fn notices(&self) -> Notices {
        let events = self.events();
        Arc::new(move |text| events.warn(text))
    }

    /// Writes to stdout. If that fails the command carries on, and fails at its end.
    pub fn write(&self, text: &str) {
        outlet::write(&self.secrets.hide_in_message(text));
    }

    /// Writes what is stored, with its secrets: byte for byte, except to a terminal, which would obey its escapes.
    pub fn write_stored(&self, text: &str) {
        match std::io::stdout().is_terminal() {
            true => outlet::write(&joined(&Vec::from_iter(text.lines().map(clean)))),
            false => outlet::write(text),
        }
    }

    /// Like [`Self::data`], for what is stored, with its secrets.
    pub fn stored_data(&self, format: Format, value: &impl Serialize) {
        outlet::write(&outlet::formatted(format, value, None));
    }

    /// Writes a result to stdout, a line each.
    pub fn print(&self, lines: &[String]) {
        if self.is_aside { self.tell(lines) } else { self.write(&joined(lines)) }
    }

    /// Writes `value` in `format`, or with none the lines that `for_people` makes.
    pub fn result(
        &self,
        format: Option<Format>,
        value: &impl Serialize,
        for_people: impl FnOnce(Style) -> Vec<String>,
    ) {
        match format {
            Some(format) => self.data(format, value),
            None => self.print(&for_people(self.style)),
        }
    }

    pub fn data(&self, format: Format, value: &impl Serialize) {
        outlet::write(&outlet::formatted(format, value, Some(&self.secrets)));
    }

    /// Writes to stderr, above the live display if there is one.
    pub fn tell(&self, lines: &[String]) {
        let lines: Vec<_> = lines.iter().map(|line| self.secrets.hide_in_message(line)).collect();
        match &*locked(&self.live) {
            Some(live) => live.print_above(&lines),
            None => _ = std::io::stderr().lock().write_all(joined(&lines).as_bytes()),
        }
    }

    pub fn note(&self, message: impl Into<String>) {
        self.show(Event::Note { message: message.into() });
    }

    pub fn warn(&self, message: impl Into<String>) {
        self.show(Event::Warning { message: message.into() });
    }

    pub fn failure(&self, failure: &Failure) {
        self.close_live();
        if self.event_format.is_some() {
            self.tell(&plain::failure(failure, self.progress_style));
        }
        self.show(Event::Error(failure.clone()));
    }

    fn close_live(&self) {
        locked(&self.live).take();
    }
}

fn joined(lines: &[String]) -> String {
    lines.iter().flat_map(|line| [line.as_str(), "\n"]).collect()
}
