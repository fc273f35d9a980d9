//! What the live display shows. Pure, but for the clock.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use console::{measure_text_width, truncate_str};
use indexmap::IndexMap;

use crate::engine::{Done, Event, ObjectStatus, StepInfo};
use crate::health::State;
use crate::release::StepState;
use crate::ui::plain::outcome_of;
use crate::ui::style::{Style, clean, elapsed};
use crate::ui::table::{shortened, wrap};

const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];
const MAX_TITLE: usize = 44;
/// The columns of a step's line that its mark, its time and the gaps take.
const BESIDE_TITLE: usize = 13;
const MAX_PENDING: usize = 6;
const MAX_CAUSE_LINES: usize = 3;

#[derive(Clone, Copy)]
pub struct Screen {
    pub rows: usize,
    pub columns: usize,
}

pub struct Board {
    style: Style,
    steps: Vec<StepInfo>,
    /// The width of the column of titles.
    width: usize,
    /// The first step that has not finished.
    next: usize,
    current: Option<Current>,
}

struct Current {
    since: Instant,
    delay: Duration,
    /// For each outcome, how often it came about and its last instance in full.
    done: BTreeMap<Done, (usize, String)>,
    statuses: IndexMap<String, ObjectStatus>,
    /// Whether its title has been left on screen, above its log.
    has_heading: bool,
}

impl Board {
    pub fn new(steps: &[StepInfo], style: Style) -> Self {
        let width = steps.iter().map(|step| 2 * step.depth + measure_text_width(&step.title)).max().unwrap_or(0);
        Self { style, steps: steps.to_vec(), width: width.min(MAX_TITLE), next: 0, current: None }
    }

    pub fn take_in(&mut self, event: &Event, screen: Screen) -> Option<Vec<String>> {
        let style = self.style;
        match (event, &mut self.current) {
            (Event::StepStarted { step, .. }, current) => {
                let (done, statuses) = Default::default();
                *current =
                    Some(Current { since: Instant::now(), delay: Duration::ZERO, done, statuses, has_heading: false });
                self.next = step.index;
            }
            (Event::Delay { seconds, .. }, Some(current)) => {
                current.delay = Duration::try_from_secs_f64(*seconds).unwrap_or_default()
            }
            (Event::Object { object, done, detail, .. }, Some(current)) => {
                let (times, last) = current.done.entry(*done).or_default();
                (*times, *last) = (*times + 1, outcome_of(object, *done, detail.as_deref()));
            }
            (Event::Waiting { status, .. }, Some(current)) => {
                _ = current.statuses.insert(status.object.clone(), status.clone())
            }
            (Event::Log { step, source, line }, Some(current)) => {
                let needs_heading = !std::mem::replace(&mut current.has_heading, true);
                let heading = needs_heading
                    .then(|| self.title(step.index, &style.step_mark(StepState::Running)).trim_end().to_owned());
                let line = format!("{}{} {}", self.indent(step.index), style.dim(&format!("{source} │")), clean(line));
                return Some(heading.into_iter().chain([line]).collect());
            }
            (Event::StepFinished { step, state, seconds, detail, .. }, current) => {
                let room = screen.columns.saturating_sub(self.width + BESIDE_TITLE);
                let tally = current.take().map(|current| current.tally(room)).unwrap_or_default();
                let (time, remark) = match state {
                    StepState::Skipped => (String::new(), detail.clone().unwrap_or_default()),
                    StepState::Done => (elapsed(*seconds), tally),
                    _ => (elapsed(*seconds), String::new()),
                };
                self.next = step.index + 1;
                let line =
                    format!("{} {time:>5}  {}", self.title(step.index, &style.step_mark(*state)), style.dim(&remark));
                return Some(vec![fit(line.trim_end(), screen)]);
            }
            _ => return None,
        }
        Some(Vec::new())
    }

    pub fn current_title(&self) -> &str {
        self.steps.get(self.next).map_or("", |step| &step.title)
    }

    /// Never taller than the screen, which could not be redrawn.
    pub fn frame(&self, screen: Screen) -> Vec<String> {
        let (style, mut lines) = (self.style, Vec::new());

        let first_pending = self.next + usize::from(self.current.is_some());
        let pending: Vec<_> =
            (first_pending..self.steps.len()).map(|step| style.dim(self.title(step, "·").trim_end())).collect();
        let pending = shortened(pending, MAX_PENDING.min(screen.rows / 4), ["    ", "steps"], style);
        if let Some(current) = &self.current {
            let running = current.since.elapsed();
            let remark = match current.delay.checked_sub(running) {
                Some(left) => format!("starts in {}s", left.as_secs() + 1),
                None if current.statuses.len() == 1 => String::new(),
                None => current.tally(screen.columns.saturating_sub(self.width + BESIDE_TITLE)),
            };
            lines.push(format!(
                "{} {:>5}  {}",
                self.title(self.next, &style.accent(spinner(running))),
                elapsed(running.as_secs_f64()),
                style.dim(&remark)
            ));
            let room = screen.rows.saturating_sub(pending.len() + 4).max(1);
            lines.extend(shortened(self.objects(current, screen, room), room, ["    ", "lines"], style));
        }
        lines.into_iter().chain(pending).map(|line| fit(line.trim_end(), screen)).collect()
    }

    /// The worst first. Each gets its own line before any gets its evidence.
    fn objects(&self, current: &Current, screen: Screen, room: usize) -> Vec<String> {
        let (style, indent) = (self.style, self.indent(self.next));
        let mut statuses: Vec<_> = current.statuses.values().collect();
        statuses.sort_by_key(|one| {
            [State::Failed, State::Failing, State::Blocked]
                .iter()
                .position(|state| *state == one.state)
                .unwrap_or(3 + usize::from(one.state == State::Ready))
        });
        let widest = |part: fn(&ObjectStatus) -> &str| {
            statuses.iter().map(|one| measure_text_width(part(one))).max().unwrap_or(0)
        };
        let (names, summaries) = (widest(|one| &one.object), widest(|one| &one.summary));
        let (mut spare, mut lines) = (room.saturating_sub(statuses.len()), Vec::new());
        for one in statuses {
            let mut head = format!(
                "{indent}{:names$}  {}",
                clean(&one.object),
                style.by_health(one.state, &format!("{:summaries$}", one.summary))
            );
            let (cause, mut below) = (clean(one.cause.as_deref().unwrap_or_default()), Vec::new());
            if measure_text_width(&head) + 2 + measure_text_width(&cause) < screen.columns || spare == 0 {
                head = format!("{head}  {}", style.by_health(one.state, &cause));
            } else {
                let wrapped = wrap(&cause, screen.columns.saturating_sub(indent.len() + 3));
                below.extend(wrapped.iter().take(MAX_CAUSE_LINES).map(|line| style.by_health(one.state, line)));
            }
            let wrapped = |text: &str| {
                let pieces = wrap(&clean(text), screen.columns.saturating_sub(indent.len() + 5));
                pieces.into_iter().take(MAX_CAUSE_LINES)
            };
            let events = one.events.iter().flat_map(|event| wrapped(&format!("event: {event}")));
            below.extend(events.map(|line| style.dim(&line)));
            let log: Vec<_> = one.log.iter().flat_map(|line| wrapped(line)).collect();
            let hidden = log.len().saturating_sub(spare.saturating_sub(below.len()));
            below.extend(log.iter().skip(hidden).map(|line| format!("{} {line}", style.dim("│"))));
            below.truncate(spare);
            spare -= below.len();
            lines.extend([head].into_iter().chain(below.iter().map(|line| format!("{indent}  {line}"))));
        }
        lines
    }

    fn title(&self, step: usize, mark: &str) -> String {
        let Some(StepInfo { title, depth, .. }) = self.steps.get(step) else { return String::new() };
        let width = self.width.saturating_sub(2 * depth).max(8);
        format!(
            "  {}{mark} {}",
            "  ".repeat(*depth),
            console::pad_str(&clean(title), width, console::Alignment::Left, Some("…"))
        )
    }

    fn indent(&self, step: usize) -> String {
        "  ".repeat(2 + self.steps.get(step).map_or(0, |step| step.depth))
    }
}

impl Current {
    /// The one thing that was done if that fits in `room`, or else how many of each.
    fn tally(&self, room: usize) -> String {
        let fitting = |long: String, short: String| if measure_text_width(&long) <= room { long } else { short };
        let ready = self.statuses.values().filter(|one| one.state == State::Ready).count();
        match (Vec::from_iter(&self.done).as_slice(), self.statuses.first()) {
            ([(done, (1, only))], _) => fitting(only.clone(), done.to_string()),
            ([], Some((object, only))) if self.statuses.len() == 1 => {
                fitting(format!("{object} {}", only.summary), only.summary.clone())
            }
            ([], Some(_)) => format!("{ready} of {} ready", self.statuses.len()),
            (all, _) => all.iter().map(|(done, (times, _))| format!("{times} {done}")).collect::<Vec<_>>().join(", "),
        }
    }
}

pub fn spinner(running: Duration) -> &'static str {
    SPINNER[(running.as_millis() / 80) as usize % SPINNER.len()]
}

pub fn fit(line: &str, screen: Screen) -> String {
    truncate_str(line, screen.columns.saturating_sub(1).max(1), "…").into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn board(objects: usize, screen: Screen) -> Board {
        let steps = [("wait-ready db", 0), ("protect-volume data", 1)].map(|(title, depth)| StepInfo {
            step_id: "apply".into(),
            title: title.into(),
            depth,
        });
        let mut board = Board::new(&steps, Style::default());
        board.take_in(
            &Event::StepStarted {
                step: crate::engine::StepRef { index: 0, step_id: "apply".into(), release: "app".into() },
                title: String::new(),
            },
            screen,
        );
        for index in 0..objects {
            let status = ObjectStatus {
                object: format!("statefulset/db{index}"),
                state: State::Failing,
                summary: "0/1 ready".into(),
                cause: Some("db-0: CrashLoopBackOff, exit 1".into()),
                events: Vec::new(),
                log: vec!["FATAL: no such directory".into()],
            };
            board.take_in(
                &Event::Waiting {
                    step: crate::engine::StepRef { index: 0, step_id: "apply".into(), release: "app".into() },
                    status,
                },
                screen,
            );
        }
        board
    }

    #[test]
    fn an_object_shows_its_cause_and_log_under_its_step() {
        let screen = Screen { rows: 24, columns: 80 };
        let expected = [
            "    statefulset/db0  0/1 ready  db-0: CrashLoopBackOff, exit 1",
            "      │ FATAL: no such directory",
            "    · protect-volume data",
        ];
        assert_eq!(board(1, screen).frame(screen)[1..], expected);
    }

    #[test]
    fn a_frame_fits_any_screen() {
        for screen in [(24, 80), (6, 30), (60, 160), (4, 5)].map(|(rows, columns)| Screen { rows, columns }) {
            let frame = board(100, screen).frame(screen);
            assert!(
                frame.len() < screen.rows && frame.iter().all(|line| measure_text_width(line) < screen.columns),
                "{frame:#?}"
            );
        }
    }
}
