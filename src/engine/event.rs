//! What a run reports. With `-o json` these are its output, one a line.

use std::sync::Arc;

use serde::Serialize;

use super::summary::Summary;
use crate::health::{Health, State};
use crate::manifest::Secrets;
use crate::plan::{Source, StepId};
use crate::release::{Outcome, StatusCode, StepState};
use crate::report::{Failure, Finding};

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "event", rename_all = "kebab-case", rename_all_fields = "camelCase")]
pub enum Event {
    /// Always first: where the run points.
    Target {
        context: String,
        server: String,
        namespace: String,
        release: String,
        phase: String,
    },
    Note {
        message: String,
    },
    Warning {
        message: String,
    },
    Finding(Finding),
    Preview {
        source: Source,
        namespace: String,
        summary: Summary,
    },
    RunStarted {
        steps: Vec<StepInfo>,
    },
    StepStarted {
        #[serde(flatten)]
        step: StepRef,
        title: String,
    },
    Delay {
        #[serde(flatten)]
        step: StepRef,
        seconds: f64,
    },
    Object {
        #[serde(flatten)]
        step: StepRef,
        object: String,
        done: Done,
        #[serde(skip_serializing_if = "Option::is_none")]
        detail: Option<String>,
    },
    Waiting {
        #[serde(flatten)]
        step: StepRef,
        #[serde(flatten)]
        status: ObjectStatus,
    },
    Log {
        #[serde(flatten)]
        step: StepRef,
        source: String,
        line: String,
    },
    /// A checkpoint has been taken.
    Checkpoint {
        release: String,
        name: String,
        revision: u32,
    },
    StepFinished {
        #[serde(flatten)]
        step: StepRef,
        title: String,
        state: StepState,
        seconds: f64,
        #[serde(skip_serializing_if = "Option::is_none")]
        detail: Option<String>,
    },
    RunFinished {
        release: String,
        phase: String,
        outcome: Outcome,
        revision: Option<u32>,
        status: Option<StatusCode>,
        seconds: f64,
        #[serde(skip_serializing_if = "String::is_empty")]
        notes: String,
    },
    /// Why the command ended badly. Always last.
    Error(Failure),
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StepRef {
    /// An index into the steps of [`Event::RunStarted`].
    #[serde(rename = "step")]
    pub index: usize,
    pub step_id: StepId,
    pub release: String,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StepInfo {
    pub step_id: StepId,
    pub title: String,
    /// How deep it is nested in `pre` and `post`.
    pub depth: usize,
}

/// What was done to an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Done {
    Created,
    Configured,
    Unchanged,
    Skipped,
    Deleted,
    Kept,
    Restarted,
    Scaled,
    Protected,
}

impl std::fmt::Display for Done {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// How one object stands, and why.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ObjectStatus {
    pub object: String,
    pub state: State,
    pub summary: String,
    pub cause: Option<String>,
    pub events: Vec<String>,
    /// The last lines of a container that crashed.
    pub log: Vec<String>,
}

impl ObjectStatus {
    pub fn new(object: String, health: Health, log: Vec<String>) -> Self {
        Self { object, state: health.state, summary: health.summary, cause: health.cause, events: health.events, log }
    }

    /// `statefulset/db  0/1 ready  db-0: CrashLoopBackOff, exit 1`.
    pub fn headline(&self) -> String {
        format!("{}  {}  {}", self.object, self.summary, self.cause.as_deref().unwrap_or_default())
            .trim_end()
            .to_owned()
    }

    /// The events and the log, each marked as such.
    pub fn evidence(&self) -> impl Iterator<Item = String> {
        let events = self.events.iter().map(|event| format!("event: {event}"));
        events.chain(self.log.iter().map(|line| format!("log: {line}")))
    }
}

impl Event {
    fn mask(&mut self, secrets: &Secrets) {
        let (ours, users): (Vec<_>, Vec<_>) = match self {
            Self::Note { message } | Self::Warning { message } => (vec![message], Vec::new()),
            Self::RunStarted { steps } => (steps.iter_mut().map(|step| &mut step.title).collect(), Vec::new()),
            Self::StepStarted { title, .. } => (vec![title], Vec::new()),
            Self::StepFinished { title, detail, .. } => (detail.iter_mut().chain([title]).collect(), Vec::new()),
            Self::Object { detail, .. } => (detail.iter_mut().collect(), Vec::new()),
            Self::Waiting { status: ObjectStatus { summary, cause, events, log, .. }, .. } => {
                (vec![summary], cause.iter_mut().chain(events).chain(log).collect())
            }
            Self::Log { line: text, .. } | Self::RunFinished { notes: text, .. } => (Vec::new(), vec![text]),
            Self::Target { .. }
            | Self::Finding(_)
            | Self::Preview { .. }
            | Self::Delay { .. }
            | Self::Checkpoint { .. }
            | Self::Error(_) => {
                return;
            }
        };
        for text in ours {
            *text = secrets.hide_in_message(text);
        }
        for text in users {
            *text = secrets.hide(text);
        }
    }
}

/// Where events go. Their texts are masked here, before a display cuts or wraps them.
#[derive(Clone)]
pub struct Events {
    sink: Arc<dyn Fn(Event) + Send + Sync>,
    secrets: Secrets,
}

impl Events {
    pub fn new(secrets: &Secrets, sink: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self { sink: Arc::new(sink), secrets: secrets.clone() }
    }

    /// For work that the user has been told of already.
    pub fn quiet() -> Self {
        Self::new(&Secrets::default(), |_| {})
    }

    pub fn emit(&self, mut event: Event) {
        event.mask(&self.secrets);
        (self.sink)(event);
    }

    pub fn note(&self, message: impl Into<String>) {
        self.emit(Event::Note { message: message.into() });
    }

    pub fn warn(&self, message: impl Into<String>) {
        self.emit(Event::Warning { message: message.into() });
    }
}
