//! The one path of every run. It knows no terminal: progress leaves as events, and questions go to a [`User`].
//!
//! A command builds a [`Run`]: some releases, and their order. A single release is a stack of one. `survey` previews
//! them all, the user consents once, and `schedule` gives each its `turn`.

mod checkpoints;
mod event;
mod examined;
mod interrupt;
mod outline;
mod peers;
mod repair;
mod run;
mod saved;
mod schedule;
pub mod stack;
mod survey;
mod turn;
mod unchanged;
mod undo;

pub use checkpoints::RestorePoint;
pub use event::{Ending, Finished, Progress, RunEvent};
use futures::future::LocalBoxFuture;
pub use interrupt::Interrupt;
#[cfg(test)]
pub use outline::Whereabouts;
pub use outline::{Heading, Outline, Planned, Purpose};
pub use run::{Ask, Job, OnFailure, Part, Run, Site};
pub use saved::SavedRun;
pub use schedule::Report;
use secrecy::SecretString;

use self::survey::Survey;
use crate::cluster::Endpoint;
use crate::engine::{DryRun, Event, Events, Summary};
use crate::guard::flags;
use crate::manifest::Secrets;
use crate::plan::{Parameter, ReleaseId};
use crate::report::{Failure, Result};

pub enum Question<'a> {
    /// May what the preview listed be destroyed?
    Destroy(&'a Outline),
    /// The run destroys nothing, but the user did not spell it out: go ahead?
    Proceed,
    /// Should the rollback return the data too, to this checkpoint?
    WithData(&'a crate::release::checkpoint::Checkpoint),
    /// With `--step`: run this step?
    Step { endpoint: &'a Endpoint, release: &'a ReleaseId, title: &'a str },
}

/// Each method gives `None` if there is no one to ask.
pub trait User {
    fn confirm<'a>(&'a self, question: Question<'a>) -> LocalBoxFuture<'a, Result<Option<bool>>>;

    fn argument<'a>(&'a self, parameter: &'a Parameter) -> LocalBoxFuture<'a, Result<Option<SecretString>>>;
}

#[derive(Clone)]
pub struct Workflow<'a> {
    pub progress: Progress,
    pub user: &'a dyn User,
    pub interrupt: &'a Interrupt,
    pub secrets: &'a Secrets,
}

/// What a run would change.
pub struct Comparison {
    pub outline: Outline,
    /// If that was asked for, and the run would start.
    pub saved: Option<SavedRun>,
}

impl Workflow<'_> {
    /// Previews the run, gets it agreed to, and carries it out. An error is one from before the consent.
    pub async fn run(&self, run: Run) -> Result<Report> {
        let survey = Survey::of(run, self).await?;
        let outline = survey.outline()?;
        if survey.common.run.options.shows_diff && outline.refusal.is_none() {
            (self.progress)(RunEvent::Compared(outline.clone()));
        }
        survey.show(&outline);
        if survey.common.run.options.dry_run.is_some() {
            (self.progress)(RunEvent::Compared(outline.clone()));
            return outline.verdict().map(|()| Report::default());
        }
        outline.verdict()?;
        let was_asked = self.ask_for_consent(&survey.common.run, &outline).await?;
        Ok(self.interrupt.entrust(schedule::carry_out(survey, was_asked)).await)
    }

    /// Previews the run and goes no further. With no `dry_run` in its options, the server is asked.
    pub async fn compare(&self, mut run: Run, saves: bool) -> Result<Comparison> {
        let given: Vec<_> = run.parts.iter().map(|part| part.options.clone()).collect();
        run.options.dry_run.get_or_insert(DryRun::Server);
        run.asks_for_arguments = false;
        for part in &mut run.parts {
            part.options.dry_run = run.options.dry_run;
            // A missing namespace is one more thing to create, and no trouble.
            part.options = part.options.clone().allowing(&flags::CREATE_NAMESPACE, true);
        }
        let survey = Survey::of(run, self).await?;
        let mut outline = survey.outline()?;
        let mut saved = None;
        if saves && outline.refusal.is_none() {
            match SavedRun::of(&survey, &given).await {
                Ok(made) => saved = Some(made),
                Err(failure) => outline.refusal = Some(failure),
            }
        }
        survey.show(&outline);
        Ok(Comparison { outline, saved })
    }

    /// Whether it took a question.
    async fn ask_for_consent(&self, run: &Run, outline: &Outline) -> Result<bool> {
        let (whole, phase) = (outline.whole(), &outline.heading.phase);
        if run.options.yes || !run.ask.is_due(&whole) {
            return Ok(false);
        }
        let question = if whole.destroys() { Question::Destroy(outline) } else { Question::Proceed };
        match self.user.confirm(question).await? {
            Some(true) => Ok(true),
            Some(false) => Err(Failure::declined()),
            None if whole.destroys() => Err(whole.unconfirmed(phase)),
            None => Err(Failure::refused(format!("there is no terminal to confirm `{phase}` on; nothing was changed"))
                .hint("name the release, or run again with --yes")),
        }
    }

    /// For what concerns the whole command.
    pub fn events(&self) -> Events {
        let progress = self.progress.clone();
        Events::new(self.secrets, move |event| progress(RunEvent::Of { release: None, event }))
    }
}

impl Ask {
    fn is_due(&self, whole: &Summary) -> bool {
        match self {
            Self::OnlyToDestroy => whole.destroys(),
            Self::Always => true,
            Self::BeyondReview => !whole.is_ordinary(),
            Self::BeyondUndoing(failed) => !whole.only_undoes(failed),
        }
    }
}

/// The event that says where a run points.
pub fn target(endpoint: &Endpoint, phase: &str, release: &ReleaseId) -> Event {
    let (Endpoint { context, server, .. }, ReleaseId { name, namespace }) = (endpoint.clone(), release.clone());
    Event::Target { context, server, namespace, release: name, phase: phase.to_owned() }
}
