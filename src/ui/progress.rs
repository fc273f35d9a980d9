//! A run's events: drawn on a terminal, as plain lines, or as data.

use std::sync::Arc;

use serde::Serialize;

use super::live::Live;
use super::preview::json::DiffDocument;
use super::style::{Style, clean, elapsed};
use super::table::{fitted, hang, table};
use super::{Format, Ui, outlet, plain, preview};
use crate::cluster::locked;
use crate::engine::Event;
use crate::workflow::{Ending, Finished, Heading, Progress, RunEvent};

#[derive(Serialize)]
struct DiffEvent<'a> {
    event: &'static str,
    #[serde(flatten)]
    diff: DiffDocument<'a>,
}

impl Ui {
    pub fn progress(&self) -> Progress {
        let ui = self.clone();
        Arc::new(move |event| ui.show_progress(&event))
    }

    pub(super) fn show(&self, event: Event) {
        self.show_progress(&RunEvent::Of { release: None, event });
    }

    fn show_progress(&self, event: &RunEvent) {
        if let Some(format) = self.event_format {
            return self.write_events(format, event);
        }
        let style = self.progress_style;
        match event {
            RunEvent::StackPreview(outline) => self.tell(&preview::lines(outline, style)),
            RunEvent::Compared(outline) => self.print(&preview::comparison(outline, self.style)),
            RunEvent::StackStarted { releases } if style.can_redraw && !releases.is_empty() => {
                *locked(&self.live) = Some(Live::of_releases(releases, style));
            }
            RunEvent::Of { release: None, event: Event::RunStarted { steps } } if style.can_redraw => {
                *locked(&self.live) = Some(Live::of_steps(steps, style));
            }
            RunEvent::StackFinished { heading, releases, seconds } => {
                self.close_live();
                self.print(&ending(heading, releases, *seconds, self.style));
            }
            RunEvent::Of { release: None, event: event @ Event::RunFinished { .. } } => {
                self.close_live();
                self.print(&plain::lines(event, self.style));
            }
            _ => {
                let drawn = locked(&self.live).as_ref().and_then(|live| live.take_in(event));
                self.tell(&drawn.unwrap_or_else(|| plain_lines(event, style)));
            }
        }
    }

    fn write_events(&self, format: Format, event: &RunEvent) {
        match event {
            RunEvent::Of { release: None, event } => self.write_event(format, event),
            RunEvent::Of { release: Some(release), event } => {
                let mut data = outlet::to_value(event, None);
                data.as_object_mut().map(|fields| fields.insert("release".into(), release.as_str().into()));
                self.write_event(format, &data);
            }
            RunEvent::Compared(outline) => {
                let event = if outline.alone().is_some() { "diff" } else { "stack-diff" };
                self.write_event(format, &DiffEvent { event, diff: DiffDocument::of(outline) });
            }
            RunEvent::StackPreview(outline) => {
                for one in &outline.releases {
                    let Some(source) = one.source.clone() else { continue };
                    let own =
                        Event::Preview { source, namespace: one.place.namespace.clone(), summary: one.summary.clone() };
                    self.write_events(format, &RunEvent::Of { release: Some(one.place.release.clone()), event: own });
                }
                self.write_event(format, event);
            }
            _ => self.write_event(format, event),
        }
    }

    fn write_event(&self, format: Format, event: &impl Serialize) {
        outlet::write(&outlet::entry(format, event, &self.secrets));
    }
}

/// In a stack each line starts with its release, since those of several are mixed.
fn plain_lines(event: &RunEvent, style: Style) -> Vec<String> {
    match event {
        RunEvent::Of { release: None, event } => plain::lines(event, style),
        // The stack's preview names the clusters.
        RunEvent::Of { event: Event::Target { .. }, .. } => Vec::new(),
        RunEvent::Of { release: Some(release), event } => {
            plain::lines(event, style).iter().map(|line| prefixed(release, line, style)).collect()
        }
        _ => Vec::new(),
    }
}

pub(super) fn prefixed(release: &str, line: &str, style: Style) -> String {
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
