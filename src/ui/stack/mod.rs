//! A stack: its one preview, its progress, and how it ended.

pub(super) mod board;
mod diff;
mod plan;
mod preview;
pub(super) mod session;
mod status;

use std::sync::Arc;

pub use diff::{diff, markdown};
pub use plan::{PlanView, ReleasePlan, plan};
pub use status::{Presence, ReleaseStatus, StackStatus, status};

use self::board::StackBoard;
use super::live::Live;
use super::prompt::Wording;
use super::style::{Style, clean, elapsed};
use super::table::{hang, table};
use super::{Format, Ui, outlet, plain};
use crate::cluster::locked;
use crate::engine::Event;
use crate::manifest::yaml;
use crate::report::Result;
use crate::workflow::stack::{Ending, Finished, Heading, Outline, Progress, StackEvent};

impl Ui {
    pub fn stack_progress(&self) -> Progress {
        let ui = self.clone();
        Arc::new(move |event| ui.show_of_stack(&event))
    }

    pub fn show_outline(&self, outline: &Outline) {
        self.tell(&preview::lines(outline, self.progress_style));
    }

    /// `None` if there is no one to ask.
    pub async fn agree_to(&self, outline: &Outline) -> Result<Option<bool>> {
        if !self.is_interactive() {
            return Ok(None);
        }
        if self.event_format.is_some() {
            self.show_outline(outline);
        }
        let acting = outline.releases.iter().filter(|one| one.action.acts());
        let lead =
            preview::clusters(acting, self.progress_style).into_iter().map(|line| format!("On {line}")).collect();
        let stack = Some(outline.heading.stack.as_str()).filter(|_| outline.whole().destroys_data());
        self.put(&Wording::about_stack(lead, stack)).await.map(Some)
    }

    fn show_of_stack(&self, event: &StackEvent) {
        let style = self.progress_style;
        match (self.event_format, event) {
            (Some(Format::Json), _) => self.write(&outlet::to_json(&as_data(event), false)),
            (Some(Format::Yaml), _) => self.write(&yaml::to_stream([&as_data(event)])),
            (None, StackEvent::StackPreview(outline)) => self.show_outline(outline),
            (None, StackEvent::StackDiff(whole)) => self.print(&diff(whole, self.style)),
            (None, StackEvent::StackStarted { releases }) if style.can_redraw && !releases.is_empty() => {
                *locked(&self.live) = Some(Live::of_stack(StackBoard::new(releases, style)));
            }
            (None, StackEvent::StackFinished { heading, releases, seconds }) => {
                self.close_live();
                self.print(&ending(heading, releases, *seconds, self.style));
            }
            (None, _) => {
                let drawn = locked(&self.live).as_ref().and_then(|live| live.take_in_of_stack(event));
                self.tell(&drawn.unwrap_or_else(|| plain_lines(event, style)));
            }
        }
    }
}

fn as_data(event: &StackEvent) -> serde_json::Value {
    let StackEvent::Of { release, event } = event else { return outlet::to_value(event) };
    let mut data = outlet::to_value(event);
    if let Some((fields, release)) = data.as_object_mut().zip(release.as_deref()) {
        fields.insert("release".into(), release.into());
    }
    data
}

/// Each line starts with its release, since those of several are mixed.
fn plain_lines(event: &StackEvent, style: Style) -> Vec<String> {
    match event {
        // The one preview has these.
        StackEvent::Of { event: Event::Target { .. } | Event::Preview { .. }, .. } => Vec::new(),
        StackEvent::Of { release: None, event } => plain::lines(event, style),
        StackEvent::Of { release: Some(release), event } => {
            plain::lines(event, style).iter().map(|line| prefixed(release, line, style)).collect()
        }
        _ => Vec::new(),
    }
}

fn prefixed(release: &str, line: &str, style: Style) -> String {
    format!("{} {line}", style.accent(&format!("{release} |"))).trim_end().to_owned()
}

fn result(ending: Ending, style: Style) -> String {
    match ending {
        Ending::Changed => style.good("changed"),
        Ending::LeftAlone => style.dim("left alone"),
        Ending::Failed => style.bad("failed"),
        Ending::Interrupted => style.caution("interrupted"),
        Ending::NotStarted => style.caution("not started"),
    }
}

fn ending(heading: &Heading, releases: &[Finished], seconds: f64, style: Style) -> Vec<String> {
    let row = |one: &Finished| {
        let (revision, time) = (one.revision.map(|revision| revision.to_string()), one.seconds.map(elapsed));
        let [revision, time] = [revision, time].map(|cell| cell.unwrap_or_else(|| "-".into()));
        vec![clean(&one.place.release), result(one.result, style), revision, time, clean(&one.detail)]
    };
    let lines = table(&["RELEASE", "RESULT", "REVISION", "TIME", "DETAIL"], releases.iter().map(row));
    let count = |ending| releases.iter().filter(|one| one.result == ending).count();
    let endings = [Ending::Changed, Ending::LeftAlone, Ending::Failed, Ending::Interrupted, Ending::NotStarted];
    let totals = endings.into_iter().filter(|ending| count(*ending) > 0);
    let totals: Vec<_> =
        totals.map(|ending| format!("{} {}", count(ending), result(ending, Style::default()))).collect();
    let is_done = count(Ending::Changed) + count(Ending::LeftAlone) == releases.len();
    let verdict = match (is_done, &heading.phase, heading.title(), elapsed(seconds)) {
        (true, phase, stack, time) => style.good(&format!("{phase} of {stack} done in {time}: ")),
        (false, phase, stack, time) => style.bad(&format!("{phase} of {stack} stopped after {time}: ")),
    };
    let totals = hang(&verdict, &totals.join(", "), clean, style);
    [vec![String::new()], fitted(lines, style), vec![String::new()], totals].concat()
}

/// On a terminal, a row that is too long is cut, where wrapping would break the table.
fn fitted(lines: Vec<String>, style: Style) -> Vec<String> {
    let fit =
        |line: String| style.columns.map_or(line.clone(), |most| console::truncate_str(&line, most, "…").into_owned());
    lines.into_iter().map(fit).collect()
}
