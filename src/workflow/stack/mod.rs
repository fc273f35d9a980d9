//! Runs a phase on all the releases of a stack: one preview, one question, and then each in its turn.
//!
//! `gather` finds the releases, `select` gives each its `part`, and `survey` previews them all. `safety` makes the checks
//! that concern more than one, and `schedule` runs them. Each preview and each run is an ordinary one of the engine.

mod event;
mod gather;
mod part;
mod safety;
mod saved;
mod schedule;
mod select;
mod survey;

use std::cell::RefCell;
use std::collections::HashSet;

pub use event::{Action, Ending, Finished, Heading, Outline, Planned, Progress, StackDiff, StackEvent};
use futures::future::LocalBoxFuture;
pub use saved::SavedStack;
pub use select::shown_name;
use tokio::time::Instant;

use self::part::Part;
use self::survey::Survey;
use super::{AskArgument, Interrupt, target};
use crate::cluster::Cluster;
use crate::engine::{Confirm, DryRun, Event, Options};
use crate::plan::{Arguments, Derivation};
use crate::report::{Failure, FailureKind, Result};
use crate::source::stack::Sources;
use crate::stack::Stack;

/// The way to the clusters and to the user. With no context, it is the stack's own.
pub trait Host {
    /// There is one connection to a context, however often it is asked for.
    fn connect<'a>(&'a self, context: Option<&'a str>) -> LocalBoxFuture<'a, Result<Cluster>>;

    /// The namespace of a release that names none. It takes no connection.
    fn namespace<'a>(&'a self, context: Option<&'a str>) -> LocalBoxFuture<'a, String>;

    /// All that the kubeconfig has.
    fn contexts(&self) -> Vec<String>;

    /// May what the outline lists be destroyed? `None` if there is no one to ask.
    fn agree<'a>(&'a self, outline: &'a Outline) -> LocalBoxFuture<'a, Result<Option<bool>>>;
}

pub struct StackWorkflow<'a> {
    pub host: &'a dyn Host,
    pub progress: Progress,
    pub confirm: &'a dyn Confirm,
    pub interrupt: &'a Interrupt,
}

pub struct StackRun<'a> {
    pub stack: &'a Stack,
    pub phase: &'a str,
    /// Empty for all the releases.
    pub only: &'a [String],
    pub how: Derivation,
    pub settings: RunSettings<'a>,
}

/// How to go about a run, whatever it is of.
#[derive(Default)]
pub struct RunSettings<'a> {
    /// Its `prune` is about the releases that have left the file.
    pub options: Options,
    pub parallel: Option<usize>,
    pub rolls_back_on_failure: bool,
    pub asker: Option<&'a dyn AskArgument>,
}

pub struct StackComparison {
    pub outline: Outline,
    pub diff: StackDiff,
    /// Whether the run would start.
    pub verdict: Result<()>,
    /// If that was asked for, and it would.
    pub saved: Option<SavedStack>,
}

/// How a run that was agreed to has ended.
pub struct Report {
    pub outcome: Result<()>,
    /// The releases that failed or did not get to their end.
    pub unfinished: Vec<String>,
}

/// What all the releases of one run have in common.
struct Shared<'a> {
    heading: Heading,
    environments: Vec<String>,
    sources: Sources,
    /// An argument that several releases take is asked for once.
    arguments: tokio::sync::Mutex<Arguments>,
    taken_arguments: RefCell<HashSet<String>>,
    asker: Option<&'a dyn AskArgument>,
    parallel: usize,
    rolls_back_on_failure: bool,
    is_dry: bool,
    /// To `diff`, a missing namespace is one more thing to create.
    is_diff: bool,
    is_agreed: bool,
}

impl<'a> Shared<'a> {
    fn new(heading: Heading, environments: &[String], settings: &RunSettings<'a>, is_diff: bool) -> Self {
        let options = &settings.options;
        Self {
            heading,
            environments: environments.to_vec(),
            sources: Sources::default(),
            arguments: options.arguments.clone().into(),
            taken_arguments: RefCell::default(),
            asker: settings.asker,
            // Questions about steps cannot be put side by side.
            parallel: if options.step { 1 } else { settings.parallel.unwrap_or(usize::MAX) },
            rolls_back_on_failure: settings.rolls_back_on_failure,
            is_dry: options.dry_run.is_some(),
            is_diff,
            is_agreed: options.yes,
        }
    }

    fn of(run: &StackRun<'a>, is_diff: bool) -> Self {
        let Stack { name, environment, environments, .. } = run.stack;
        let heading = Heading { stack: name.clone(), environment: environment.clone(), phase: run.phase.to_owned() };
        Self::new(heading, environments, &run.settings, is_diff)
    }
}

impl StackWorkflow<'_> {
    /// `None` for a dry run. An error is one from before the first write.
    pub async fn run(&self, run: &StackRun<'_>) -> Result<Option<Report>> {
        let shared = Shared::of(run, false);
        self.conclude(self.survey(run, &shared).await?, &shared).await
    }

    /// With no `dry_run` in the options, the server is asked.
    pub async fn diff(&self, mut run: StackRun<'_>, saves: bool) -> Result<StackComparison> {
        run.settings.options.dry_run.get_or_insert(DryRun::Server);
        let shared = Shared::of(&run, true);
        let survey = self.survey(&run, &shared).await?;
        let (outline, diff, mut verdict) = (survey.outline(&shared), survey.diff(&shared)?, survey.verdict());
        let mut saved = None;
        if saves && verdict.is_ok() {
            verdict = self.save(&survey, &shared, run.stack).await.map(|made| saved = Some(made));
        }
        Ok(StackComparison { outline, diff, verdict, saved })
    }

    /// Shows the survey, gets it agreed to, and runs it.
    async fn conclude(&self, survey: Survey<'_>, shared: &Shared<'_>) -> Result<Option<Report>> {
        let outline = survey.outline(shared);
        (self.progress)(StackEvent::StackPreview(outline.clone()));
        if shared.is_dry {
            (self.progress)(StackEvent::StackDiff(survey.diff(shared)?));
            return survey.verdict().map(|()| None);
        }
        survey.verdict()?;
        let whole = outline.whole();
        if whole.destroys() && !shared.is_agreed {
            match self.host.agree(&outline).await? {
                Some(true) => {}
                Some(false) => return Err(Failure::declined()),
                None => return Err(whole.unconfirmed(&shared.heading.phase)),
            }
        }

        let started = Instant::now();
        let ends = self.interrupt.entrust(self.run_all(survey, shared)).await;
        let releases: Vec<_> = ends.iter().map(|end| end.finished.clone()).collect();
        let (heading, seconds) = (shared.heading.clone(), started.elapsed().as_secs_f64());
        (self.progress)(StackEvent::StackFinished { heading, releases: releases.clone(), seconds });

        let is_done = |one: &&Finished| matches!(one.result, Ending::Changed | Ending::LeftAlone);
        let unfinished: Vec<_> =
            releases.iter().filter(|one| !is_done(one)).map(|it| it.place.release.clone()).collect();
        let mut failures: Vec<_> =
            ends.into_iter().filter_map(|end| Some(end.failure?.context(end.finished.place.release))).collect();
        if self.interrupt.token.is_cancelled() && !unfinished.is_empty() {
            failures.retain(|failure| failure.kind != FailureKind::Interrupted);
            failures.insert(0, Failure::new(FailureKind::Interrupted, "interrupted"));
        }
        let has_written = releases.iter().any(|one| one.result == Ending::Changed)
            || failures.iter().any(|failure| failure.kind == FailureKind::Failed);
        let outcome = Failure::joined(&failures).map_err(|it| if has_written { it.after_a_write() } else { it });
        Ok(Some(Report { outcome, unfinished }))
    }

    fn announce(&self, parts: &[Part<'_>], phase: &str) {
        parts
            .iter()
            .for_each(|part| part.output.events.emit(target(part.site.cluster.endpoint(), phase, &part.release)));
    }

    fn tell(&self, event: Event) {
        (self.progress)(StackEvent::Of { release: None, event });
    }

    fn warn(&self, message: String) {
        self.tell(Event::Warning { message });
    }
}
