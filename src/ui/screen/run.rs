//! An action under way: its command, its preview, its question and its progress.

use crossterm::event::KeyCode;
use futures::channel::mpsc::{UnboundedReceiver, UnboundedSender};
use futures::future::LocalBoxFuture;
use futures::lock::Mutex;
use futures::{FutureExt, StreamExt};
use secrecy::{ExposeSecret, SecretString};

use super::action::SessionAction;
use super::keys;
use super::pager::Pager;
use crate::doctor::Reach;
use crate::engine::{ChangeKind, Changed, Diff, Event, Summary};
use crate::plan::Parameter;
use crate::report::{FailureKind, Result, count};
use crate::ui::live::board::{Board, Screen};
use crate::ui::prompt::Wording;
use crate::ui::{Style, clean, plain, preview};
use crate::workflow::{Progress, Question, RunEvent, User};

pub enum RunUpdate {
    Event(Box<Event>),
    /// What the run would change, ahead of its question.
    Compared(Diff),
    Asked(Prompt),
    Ended(Result<()>),
}

/// A question that takes a line for its answer.
pub struct Prompt {
    pub lead: Vec<String>,
    pub text: String,
    pub is_secret: bool,
}

impl From<Wording> for Prompt {
    fn from(wording: Wording) -> Self {
        Self { lead: wording.lead, text: wording.text, is_secret: false }
    }
}

/// Stands where the terminal does for a command: it passes a workflow's events and questions on to the session.
pub struct Relay {
    updates: UnboundedSender<RunUpdate>,
    answers: Mutex<UnboundedReceiver<SecretString>>,
    style: Style,
}

impl Relay {
    pub fn new(updates: UnboundedSender<RunUpdate>, answers: UnboundedReceiver<SecretString>, style: Style) -> Self {
        Self { updates, answers: Mutex::new(answers), style }
    }

    /// The session runs one release at a time.
    pub fn progress(&self) -> Progress {
        let updates = self.updates.clone();
        std::sync::Arc::new(move |event| match event {
            RunEvent::Of { event, .. } => _ = updates.unbounded_send(RunUpdate::Event(Box::new(event))),
            RunEvent::Compared(outline) => _ = updates.unbounded_send(RunUpdate::Compared(outline.diff())),
            _ => {}
        })
    }

    async fn answer_to(&self, prompt: Prompt) -> SecretString {
        _ = self.updates.unbounded_send(RunUpdate::Asked(prompt));
        self.answers.lock().await.next().await.unwrap_or_default()
    }
}

impl User for Relay {
    fn confirm<'a>(&'a self, question: Question<'a>) -> LocalBoxFuture<'a, Result<Option<bool>>> {
        let wording = Wording::of(&question, self.style);
        let answer = self.answer_to(wording.clone().into());
        answer.map(move |answer| Ok(Some(wording.is_accepted_by(answer.expose_secret().trim())))).boxed_local()
    }

    fn argument<'a>(&'a self, parameter: &'a Parameter) -> LocalBoxFuture<'a, Result<Option<SecretString>>> {
        let lead = parameter.description.iter().map(|description| self.style.dim(description)).collect();
        let prompt = Prompt { lead, text: clean(&format!("--arg {}", parameter.name)), is_secret: parameter.is_secret };
        self.answer_to(prompt).map(|answer| Ok(Some(answer).filter(|it| !it.expose_secret().is_empty()))).boxed_local()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ActionStage {
    Working,
    /// It has been interrupted, and is recording where it stood.
    Stopping,
    Ended {
        can_resume: bool,
    },
}

pub struct ActionRun {
    pub action: SessionAction,
    pub subject: Reach,
    pub stage: ActionStage,
    pub output: Pager,
    pub board: Option<Board>,
    pub question: Option<Prompt>,
    typed: String,
    has_started: bool,
}

impl ActionRun {
    pub fn new(action: SessionAction, subject: Reach, command: Option<String>, style: Style) -> Self {
        let mut output = Pager::stream();
        output.extend(command.map(|command| style.accent(&format!("$ {command}"))));
        let (board, question, typed, has_started) = Default::default();
        Self { action, subject, stage: ActionStage::Working, output, board, question, typed, has_started }
    }

    pub fn is_over(&self) -> bool {
        matches!(self.stage, ActionStage::Ended { .. })
    }

    pub fn take_in(&mut self, update: RunUpdate, screen: Screen, style: Style) {
        match update {
            RunUpdate::Event(event) => {
                match &*event {
                    Event::RunStarted { steps } => {
                        (self.board, self.has_started) = (Some(Board::new(steps, style)), true)
                    }
                    Event::RunFinished { .. } => self.board = None,
                    Event::Preview { summary, namespace, .. } => self.output.extend(changed(summary, namespace, style)),
                    _ => {}
                }
                let drawn = self.board.as_mut().and_then(|board| board.take_in(&event, screen));
                self.output.extend(drawn.unwrap_or_else(|| plain::lines(&event, style)));
            }
            RunUpdate::Compared(diff) => {
                self.output.extend(preview::hunks(&diff, style));
                if !diff.hooks_to_run.is_empty() {
                    self.output.extend([clean(&format!("These hooks will run: {}", diff.hooks_to_run.join(", ")))]);
                }
            }
            RunUpdate::Asked(prompt) => {
                self.output.extend(prompt.lead.clone());
                (self.question, self.typed) = (Some(prompt), String::new());
            }
            RunUpdate::Ended(outcome) => {
                let was_cut_short = |kind| matches!(kind, FailureKind::Failed | FailureKind::Interrupted);
                let has_stopped =
                    self.has_started && outcome.as_ref().is_err_and(|failure| was_cut_short(failure.kind));
                self.output.extend(outcome.err().iter().flat_map(|failure| plain::failure(failure, style)));
                (self.board, self.question) = (None, None);
                self.stage = ActionStage::Ended { can_resume: has_stopped && self.action.can_resume() };
            }
        }
    }

    /// The question with what has been typed so far.
    pub fn exchange(&self) -> Option<String> {
        let question = self.question.as_ref()?;
        let typed = if question.is_secret { "*".repeat(self.typed.chars().count()) } else { clean(&self.typed) };
        Some(format!("{}: {typed}", question.text))
    }

    /// The answer, once the key completes one. As on the command line it takes Enter, and an empty one declines.
    pub fn answer(&mut self, key: KeyCode) -> Option<SecretString> {
        match key {
            KeyCode::Enter => {}
            KeyCode::Esc => self.typed.clear(),
            _ => {
                keys::edit(&mut self.typed, key);
                return None;
            }
        }
        self.output.extend(self.exchange());
        self.question = None;
        Some(std::mem::take(&mut self.typed).into())
    }
}

/// What a run creates and updates. Only the last lines are in view beside its question, and a diff may be long.
fn changed(summary: &Summary, namespace: &str, style: Style) -> Vec<String> {
    let line = |Changed { id, kind, .. }: &Changed| match kind {
        ChangeKind::Create => Some(style.good(&format!("  + {}", id.seen_from(namespace)))),
        ChangeKind::Update => Some(style.caution(&format!("  ~ {}", id.seen_from(namespace)))),
        ChangeKind::Unchanged => None,
    };
    let mut lines: Vec<_> = summary.changes.iter().filter_map(line).collect();
    if !lines.is_empty() {
        let heading = style.bold(&format!("Changes {}:", count(lines.len(), "object")));
        lines.splice(0..0, [String::new(), heading]);
    }
    lines
}
