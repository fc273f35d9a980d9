//! What the run of a stack reports. With `-o json` these are its output, one a line.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use serde::Serialize;

use crate::cluster::{Endpoint, locked};
use crate::engine::{Diff, Event, Events, Summary};

pub type Progress = Arc<dyn Fn(StackEvent) + Send + Sync>;

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
pub enum StackEvent {
    StackPreview(Outline),
    /// The result of a dry run.
    StackDiff(StackDiff),
    /// The releases that may have something to do, in order.
    StackStarted {
        releases: Vec<String>,
    },
    ReleaseStarted {
        release: String,
    },
    ReleaseFinished(Finished),
    StackFinished {
        #[serde(flatten)]
        heading: Heading,
        releases: Vec<Finished>,
        seconds: f64,
    },
    /// An event of the engine, and the release that it is about. It is written as that event, with a `release` added.
    #[serde(skip)]
    Of {
        release: Option<String>,
        event: Event,
    },
}

#[derive(Clone, Debug, Serialize, serde::Deserialize)]
pub struct Heading {
    pub stack: String,
    pub environment: Option<String>,
    pub phase: String,
}

/// Where a release is.
#[derive(Clone, Debug, Serialize)]
pub struct Place {
    /// Its name. One that has left the stack has its namespace added, if another has that name now.
    pub release: String,
    pub namespace: String,
    /// `None` for a release whose cluster was not contacted.
    pub context: Option<String>,
    #[serde(skip)]
    pub server: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    Install,
    Update,
    Delete,
    Prune,
    /// Any other phase.
    Run,
    Unchanged,
    /// It is no part of this run, for a reason that is given beside it.
    Skip,
}

/// The one preview of all the releases.
#[derive(Clone, Debug, Serialize)]
pub struct Outline {
    #[serde(flatten)]
    pub heading: Heading,
    pub releases: Vec<Planned>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Planned {
    #[serde(flatten)]
    pub place: Place,
    pub action: Action,
    pub reason: Option<String>,
    /// It can be previewed for good only once these have run.
    #[serde(rename = "previewedAfter")]
    pub awaits: Vec<String>,
    /// Each release has a `preview` event of its own for this.
    #[serde(skip)]
    pub summary: Option<Summary>,
}

#[derive(Clone, Debug, Serialize)]
pub struct StackDiff {
    #[serde(flatten)]
    pub heading: Heading,
    pub create: usize,
    pub update: usize,
    pub delete: usize,
    pub unchanged: usize,
    pub releases: Vec<ReleaseDiff>,
}

#[derive(Clone, Debug, Serialize)]
pub struct ReleaseDiff {
    #[serde(flatten)]
    pub planned: Planned,
    #[serde(flatten)]
    pub diff: Diff,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    Changed,
    LeftAlone,
    Failed,
    Interrupted,
    NotStarted,
}

#[derive(Clone, Debug, Serialize)]
pub struct Finished {
    #[serde(flatten)]
    pub place: Place,
    pub result: Ending,
    pub detail: String,
    pub revision: Option<u32>,
    pub seconds: Option<f64>,
}

impl Heading {
    pub fn title(&self) -> String {
        crate::stack::title(&self.stack, self.environment.as_deref())
    }
}

impl Place {
    pub(super) fn new(release: &str, namespace: &str, endpoint: Option<&Endpoint>) -> Self {
        let (context, server) = endpoint.map(|it| (it.context.clone(), it.server.clone())).unzip();
        Self { release: release.to_owned(), namespace: namespace.to_owned(), context, server }
    }
}

impl Action {
    pub fn acts(self) -> bool {
        !matches!(self, Self::Unchanged | Self::Skip)
    }
}

impl std::fmt::Display for Action {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl Outline {
    /// All that needs the user's agreement.
    pub fn whole(&self) -> Summary {
        let mut whole = Summary::default();
        for (release, one) in self.releases.iter().filter_map(|it| Some((&it.place.release, it.summary.as_ref()?))) {
            whole.removals.extend(one.removals.iter().cloned());
            whole.consequences.extend(one.consequences.iter().map(|consequence| format!("{consequence} in {release}")));
            whole.confirmations.extend(one.confirmations.iter().cloned());
            whole.purges_history |= one.purges_history;
        }
        whole
    }
}

impl StackDiff {
    /// A new revision is a change, even if only its values differ.
    pub fn is_empty(&self) -> bool {
        self.releases.iter().all(|one| {
            one.diff.is_empty() && matches!(one.planned.action, Action::Run | Action::Unchanged | Action::Skip)
        })
    }
}

/// The events of one release. It may take several tries to preview it, and only the last is told of.
pub(super) struct ReleaseEvents {
    pub events: Events,
    state: Arc<Mutex<Buffer>>,
}

#[derive(Default)]
struct Buffer {
    held: Option<Vec<Event>>,
    warnings: HashSet<String>,
    revision: Option<u32>,
}

impl ReleaseEvents {
    pub fn new(release: &str, progress: &Progress) -> Self {
        let (release, progress, state) = (release.to_owned(), progress.clone(), Arc::<Mutex<Buffer>>::default());
        let buffer = state.clone();
        let sink = move |event: Event| {
            let mut buffer = locked(&buffer);
            if let Some(held) = &mut buffer.held {
                return held.push(event);
            }
            match &event {
                Event::Warning { message } if !buffer.warnings.insert(message.clone()) => return,
                Event::RunFinished { revision, .. } => buffer.revision = *revision,
                _ => {}
            }
            progress(StackEvent::Of { release: Some(release.clone()), event });
        };
        Self { events: Events::new(sink), state }
    }

    /// Forgets what is held, and holds what comes.
    pub fn hold(&self) {
        locked(&self.state).held = Some(Vec::new());
    }

    /// `with_preview` is false for a preview that will not be run.
    pub fn flush(&self, with_preview: bool) {
        let held = locked(&self.state).held.take().unwrap_or_default();
        let told = held.into_iter().filter(|event| with_preview || !matches!(event, Event::Preview { .. }));
        told.for_each(|event| self.events.emit(event));
    }

    /// The revision at which its last run left it.
    pub fn revision(&self) -> Option<u32> {
        locked(&self.state).revision
    }
}
