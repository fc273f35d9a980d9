//! A stack's run on a terminal: a line for each release, which opens to its steps while it runs.

use std::time::Instant;

use console::measure_text_width;
use indexmap::IndexMap;

use crate::engine::Event;
use crate::release::StepState;
use crate::ui::live::board::{Board, Screen, fit, spinner};
use crate::ui::progress::prefixed;
use crate::ui::style::{Style, clean, elapsed};
use crate::ui::table::shortened;
use crate::workflow::{Ending, Finished, RunEvent};

pub struct StackBoard {
    style: Style,
    width: usize,
    /// Those that have not finished, in order. `None` for one that has not started.
    releases: IndexMap<String, Option<Running>>,
}

struct Running {
    since: Instant,
    /// `None` until its first step.
    steps: Option<Board>,
    /// The line of each step that is over.
    done: Vec<String>,
    notes: Vec<String>,
}

impl StackBoard {
    pub fn new(releases: &[String], style: Style) -> Self {
        let width = releases.iter().map(|name| measure_text_width(name)).max().unwrap_or(0);
        Self { style, width, releases: releases.iter().map(|name| (name.clone(), None)).collect() }
    }

    /// Returns the lines to leave on screen for good, or `None` for an event that it does not draw.
    pub fn take_in(&mut self, event: &RunEvent, screen: Screen) -> Option<Vec<String>> {
        let style = self.style;
        match event {
            RunEvent::ReleaseStarted { release } => {
                let running = Running { since: Instant::now(), steps: None, done: Vec::new(), notes: Vec::new() };
                self.releases.insert(release.clone(), Some(running));
            }
            RunEvent::ReleaseFinished(finished) => {
                let running = self.releases.shift_remove(&finished.place.release)?;
                return Some(self.closed(finished, running, screen));
            }
            RunEvent::Of { release: Some(release), event: Event::Log { source, line, .. } } => {
                let line = format!("{} {}", style.dim(&format!("{source} │")), clean(line));
                return Some(vec![prefixed(release, &line, style)]);
            }
            RunEvent::Of { release: Some(release), event } => {
                let running = self.releases.get_mut(release)?.as_mut()?;
                match event {
                    Event::RunStarted { steps } => running.steps = Some(Board::new(steps, style)),
                    Event::RunFinished { notes, .. } => running.notes = notes.trim_end().lines().map(clean).collect(),
                    _ => running.done.extend(running.steps.as_mut()?.take_in(event, screen)?),
                }
            }
            _ => return None,
        }
        Some(Vec::new())
    }

    /// One line, unless its steps are needed to see where it stopped.
    fn closed(&self, finished: &Finished, running: Option<Running>, screen: Screen) -> Vec<String> {
        let state = match finished.result {
            Ending::Changed => StepState::Done,
            Ending::LeftAlone | Ending::NotStarted => StepState::Skipped,
            Ending::Failed => StepState::Failed,
            Ending::Interrupted => StepState::Interrupted,
        };
        let detail = match finished.result {
            Ending::NotStarted => format!("not started: {}", finished.detail),
            _ => finished.detail.clone(),
        };
        let time = finished.seconds.map(elapsed).unwrap_or_default();
        let line = fit(&self.line(&self.style.step_mark(state), &finished.place.release, &time, &detail), screen);
        let below = running.map(|running| match state {
            StepState::Done => running.notes.iter().map(|note| format!("  {note}")).collect(),
            _ => running.done,
        });
        [vec![line], below.unwrap_or_default()].concat()
    }

    fn line(&self, mark: &str, release: &str, time: &str, remark: &str) -> String {
        let name = self.style.bold(&format!("{release:0$}", self.width));
        format!("{mark} {name} {time:>5}  {}", self.style.dim(remark)).trim_end().to_owned()
    }

    /// Never taller than the screen, which could not be redrawn. Each release gets its line before any gets its steps.
    pub fn frame(&self, screen: Screen) -> Vec<String> {
        let (style, most) = (self.style, screen.rows.saturating_sub(2).max(1));
        let running: Vec<_> = self.releases.iter().filter_map(|(name, one)| Some((name, one.as_ref()?))).collect();
        let waiting = self.releases.iter().filter(|(_, one)| one.is_none());
        let waiting = waiting.map(|(name, _)| self.line(&style.dim("·"), name, "", "waiting")).collect();
        let waiting = shortened(waiting, most / 4, ["", "waiting"], style);
        let room = most.saturating_sub(running.len() + waiting.len()) / running.len().max(1);
        let mut lines = Vec::new();
        for (name, one) in running {
            // The board keeps a few rows free of its own accord.
            let steps = one.steps.as_ref().map(|steps| steps.frame(Screen { rows: room + 3, ..screen }));
            let (mark, time) = (style.accent(spinner(one.since.elapsed())), elapsed(one.since.elapsed().as_secs_f64()));
            let remark = match &one.steps {
                None => "previewing",
                Some(steps) if room == 0 => steps.current_title(),
                Some(_) => "",
            };
            lines.push(self.line(&mark, name, &time, remark));
            let steps: Vec<_> = steps.into_iter().flatten().take(room).collect();
            lines.extend(one.done.iter().skip(one.done.len().saturating_sub(room - steps.len())).cloned().chain(steps));
        }
        lines.extend(waiting);
        shortened(lines, most, ["", "lines"], style).iter().map(|line| fit(line, screen)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::{StepInfo, StepRef};

    fn board(releases: usize, running: usize, screen: Screen) -> StackBoard {
        let names: Vec<_> = (0..releases).map(|index| format!("r{index}")).collect();
        let mut board = StackBoard::new(&names, Style::default());
        for release in names.into_iter().take(running) {
            let steps =
                ["apply", "wait-ready"].map(|title| StepInfo { step_id: title.into(), title: title.into(), depth: 0 });
            let step = StepRef { index: 0, step_id: "apply".into(), release: release.clone() };
            board.take_in(&RunEvent::ReleaseStarted { release: release.clone() }, screen);
            for event in [Event::RunStarted { steps: steps.into() }, Event::StepStarted { step, title: String::new() }]
            {
                board.take_in(&RunEvent::Of { release: Some(release.clone()), event }, screen);
            }
        }
        board
    }

    #[test]
    fn a_running_release_opens_to_its_steps() {
        let screen = Screen { rows: 24, columns: 80 };
        let frame = board(2, 1, screen).frame(screen);
        let words: Vec<_> = frame.iter().filter_map(|line| line.split_whitespace().nth(1)).collect();
        assert_eq!(words, ["r0", "apply", "wait-ready", "r1"]);
    }

    #[test]
    fn a_frame_fits_any_screen() {
        for screen in [(24, 80), (6, 30), (60, 160), (3, 5)].map(|(rows, columns)| Screen { rows, columns }) {
            for (releases, running) in [(3, 2), (100, 7), (100, 100), (100, 0)] {
                let frame = board(releases, running, screen).frame(screen);
                assert!(
                    frame.len() < screen.rows && frame.iter().all(|line| measure_text_width(line) < screen.columns)
                );
            }
        }
    }
}
