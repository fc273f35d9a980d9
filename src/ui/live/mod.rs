//! The run on a terminal. Finished steps and logs scroll up; the present step and those to come are redrawn below.

pub(super) mod board;
mod canvas;
mod releases;

use std::fmt::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressState, ProgressStyle};

use self::board::{Board, Screen};
use self::canvas::Canvas;
use self::releases::StackBoard;
use super::Style;
use crate::cluster::locked;
use crate::engine::StepInfo;
use crate::workflow::RunEvent;

const FRAME: Duration = Duration::from_millis(80);

/// Clears its part of the screen when dropped.
pub struct Live {
    bar: ProgressBar,
    board: Arc<Mutex<Drawn>>,
    is_visible: Arc<AtomicBool>,
}

enum Drawn {
    Run(Board),
    Stack(StackBoard),
}

fn screen() -> Screen {
    let (rows, columns) = console::Term::stderr().size();
    Screen { rows: rows.into(), columns: columns.into() }
}

impl Live {
    pub fn of_steps(steps: &[StepInfo], style: Style) -> Self {
        Self::of(Drawn::Run(Board::new(steps, style)))
    }

    pub fn of_releases(releases: &[String], style: Style) -> Self {
        Self::of(Drawn::Stack(StackBoard::new(releases, style)))
    }

    fn of(board: Drawn) -> Self {
        let (board, is_visible) = (Arc::new(Mutex::new(board)), Arc::new(AtomicBool::new(true)));
        let (drawn, is_drawn) = (board.clone(), is_visible.clone());
        let draw = move |_: &ProgressState, out: &mut dyn Write| {
            let frame = match &*locked(&drawn) {
                _ if !is_drawn.load(Ordering::SeqCst) => String::new(),
                Drawn::Run(board) => board.frame(screen()).join("\n"),
                Drawn::Stack(board) => board.frame(screen()).join("\n"),
            };
            // The canvas needs a line of ours to park the cursor on.
            _ = out.write_str(if frame.is_empty() { " " } else { &frame });
        };
        let frame = ProgressStyle::with_template("{frame}").unwrap_or_else(|_| ProgressStyle::default_spinner());
        let canvas = ProgressDrawTarget::term_like_with_hz(Box::new(Canvas::stderr()), 20);
        let bar = ProgressBar::with_draw_target(None, canvas).with_style(frame.with_key("frame", draw));
        bar.enable_steady_tick(FRAME);
        Self { bar, board, is_visible }
    }

    /// Returns the lines to leave on screen for good, or `None` for an event that is not about a step.
    pub fn take_in(&self, event: &RunEvent) -> Option<Vec<String>> {
        match (&mut *locked(&self.board), event) {
            (Drawn::Run(board), RunEvent::Of { event, .. }) => board.take_in(event, screen()),
            (Drawn::Stack(board), event) => board.take_in(event, screen()),
            _ => None,
        }
    }

    /// Makes way for a question.
    pub fn set_visible(&self, is_visible: bool) {
        self.is_visible.store(is_visible, Ordering::SeqCst);
        if is_visible {
            self.bar.enable_steady_tick(FRAME);
        } else {
            self.bar.disable_steady_tick();
            self.bar.force_draw();
        }
    }

    pub fn print_above(&self, lines: &[String]) {
        if !lines.is_empty() {
            self.bar.println(lines.join("\n"));
        }
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
