//! Sequences of engine calls. They know no terminal: progress leaves as events, and questions go through [`Confirm`].

mod interrupt;
mod phase;
mod repair;
mod saved;
pub mod stack;

pub use interrupt::Interrupt;
pub use phase::{AskArgument, Comparison, PhaseRun};
pub use saved::{Saved, SavedPreview};

use crate::cluster::{Cluster, Endpoint};
use crate::engine::{Approved, Confirm, Event, Events, Options, Question, Request, settled_history};
use crate::plan::{Derivation, ReleaseId};
use crate::release::History;
use crate::report::{Failure, FailureKind, Result};

/// The inner result is that of the run itself. The outer error is one from before it was approved.
pub type Attempt = Result<Result<()>>;

/// When to ask before a run that destroys nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ask {
    /// The command line said exactly what to do.
    OnlyToDestroy,
    Always,
}

#[derive(Clone, Copy)]
pub struct Workflow<'a> {
    pub cluster: &'a Cluster,
    pub events: &'a Events,
    pub confirm: &'a dyn Confirm,
    pub interrupt: &'a Interrupt,
}

impl Workflow<'_> {
    /// The path that every change takes: preview, approve, run. A dry run shows its diff and goes no further.
    pub async fn attempt(self, request: Request, ask: Ask) -> Attempt {
        match self.approve(request, ask).await? {
            Some(approved) => Ok(self.run(approved).await),
            None => Ok(Ok(())),
        }
    }

    /// Returns the release to `revision`, or else to its last successful earlier one.
    pub async fn roll_back(
        self,
        release: &ReleaseId,
        revision: Option<u32>,
        how: Derivation,
        options: Options,
        ask: Ask,
    ) -> Attempt {
        let history = self.settled_history(release, &options).await?;
        let versions = history.records.iter().filter_map(|record| record.open().ok());
        versions.for_each(|version| crate::source::hide_decrypted_of(&version));
        self.attempt(Request::rollback(revision, history, how, options)?, ask).await
    }

    pub async fn settled_history(self, release: &ReleaseId, options: &Options) -> Result<History> {
        settled_history(self.cluster, release, options, self.events).await
    }

    pub fn announce(self, phase: &str, release: &ReleaseId) {
        self.events.emit(target(self.cluster.endpoint(), phase, release));
    }

    /// `None` for a dry run.
    async fn approve(self, request: Request, ask: Ask) -> Result<Option<Approved>> {
        let (is_dry, name) = (request.options.dry_run.is_some(), request.phase.name.clone());
        let must_ask = ask == Ask::Always && !request.options.yes;
        let preview = request.preview(self.cluster, self.events).await?;
        if is_dry {
            self.events.emit(Event::Diff(preview.diff(self.events)?));
            return preview.verdict().map(|()| None);
        }
        let approved = preview.approve(self.events, self.confirm).await?;
        if !must_ask || approved.summary().destroys() {
            return Ok(Some(approved));
        }
        match self.confirm.ask(Question::Proceed).await? {
            Some(true) => Ok(Some(approved)),
            Some(false) => Err(Failure::declined()),
            None => Err(Failure::refused(format!("there is no terminal to confirm `{name}` on; nothing was changed"))
                .hint("name the release, or run again with --yes")),
        }
    }

    async fn run(self, approved: Approved) -> Result<()> {
        self.interrupt.entrust(approved.run(self.events, self.confirm, &self.interrupt.token)).await
    }
}

/// The event that says where a run points.
pub fn target(endpoint: &Endpoint, phase: &str, release: &ReleaseId) -> Event {
    let (Endpoint { context, server, .. }, ReleaseId { name, namespace }) = (endpoint.clone(), release.clone());
    Event::Target { context, server, namespace, release: name, phase: phase.to_owned() }
}

/// Adds the one command to run next to the failure of a run.
pub fn with_next_step(failure: Failure, release: &ReleaseId) -> Failure {
    match failure.kind {
        FailureKind::Interrupted => failure.hint("run the same command with --resume to continue from there"),
        FailureKind::Failed if failure.hints.is_empty() => {
            failure.hint(format!("to find the cause, run: {}", release.command("doctor")))
        }
        _ => failure,
    }
}
