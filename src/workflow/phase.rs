//! Running a phase of a source, and showing what it would change.

use super::{Ask, Attempt, SavedPreview, Workflow, with_next_step};
use crate::engine::{Approved, ChangeKind, Diff, DryRun, Options, Request, Summary};
use crate::guard::flags;
use crate::plan::{Arguments, Parameter};
use crate::plan::{Derivation, Intent, Phase};
use crate::release::{History, StatusCode};
use crate::report::{Failure, FailureKind, Result};
use crate::source::Located;
use futures::future::LocalBoxFuture;
use secrecy::SecretString;

pub struct PhaseRun<'a> {
    pub source: &'a Located,
    pub phase: &'a str,
    pub how: Derivation,
    pub options: Options,
    pub rolls_back_on_failure: bool,
    pub asker: Option<&'a dyn AskArgument>,
}

/// What a phase would change.
pub struct Comparison {
    pub phase: String,
    pub diff: Diff,
    /// Whether the guards would let it.
    pub verdict: Result<()>,
    /// If that was asked for, and they would.
    pub saved: Option<SavedPreview>,
}

pub trait AskArgument {
    /// `None` if there is no one to ask, or no answer.
    fn ask_for<'a>(&'a self, parameter: &'a Parameter) -> LocalBoxFuture<'a, Result<Option<SecretString>>>;
}

pub(super) async fn ask_for_missing(
    asker: Option<&dyn AskArgument>,
    phase: &Phase,
    given: &mut Arguments,
) -> Result<()> {
    let Some(asker) = asker else { return Ok(()) };
    for parameter in given.missing(phase) {
        let Some(value) = asker.ask_for(parameter).await? else { break };
        given.give(&parameter.name, value);
    }
    Ok(())
}

impl Workflow<'_> {
    pub async fn run_phase(self, run: &PhaseRun<'_>) -> Attempt {
        let history = self.settled_history(&run.source.release, &run.options).await?;
        let load = async || run.source.load(self.cluster, &history, run.phase).await;
        let (loaded, mut options) = (load().await?, run.options.clone());
        if let Some(phase) = loaded.bundle.written.as_ref().and_then(|written| written.phases.get(run.phase)) {
            ask_for_missing(run.asker, phase, &mut options.arguments).await?;
        }
        let request = |loaded| Request::phase(run.phase, loaded, history.clone(), run.how, options.clone());
        let first = request(loaded)?;
        let deploys = first.phase.intent == Intent::Deploy;
        let Some(approved) = self.approve(first, Ask::OnlyToDestroy).await? else { return Ok(Ok(())) };
        self.carry_out(approved, async || request(load().await?), deploys && run.rolls_back_on_failure).await
    }

    /// Runs what was approved. `again` makes its request anew from the source.
    pub(super) async fn carry_out(
        self,
        mut approved: Approved,
        again: impl AsyncFnOnce() -> Result<Request>,
        rolls_back_on_failure: bool,
    ) -> Attempt {
        if approved.installs_crds() {
            // Templates can ask which kinds exist, so the rendering that counts is the one with the CRDs in place.
            let shown = approved.summary().clone();
            approved.install_crds(self.events).await?;
            let again = async { again().await?.preview_again(self.cluster, self.events).await?.approve_within(&shown) };
            approved = again.await.map_err(Failure::after_a_write)?;
        }
        let to_undo = rolls_back_on_failure.then(|| (approved.request().clone(), approved.summary().clone()));
        match (self.run(approved).await, to_undo) {
            (Err(failure), Some((request, shown))) if failure.kind == FailureKind::Failed => {
                Err(self.undo(&request, &shown, failure).await)
            }
            (outcome, _) => Ok(outcome),
        }
    }

    /// With no phase: update or else init. With no `dry_run` in the options, the server is asked.
    pub async fn diff(
        self,
        source: &Located,
        phase: Option<&str>,
        how: Derivation,
        options: Options,
        saves: bool,
    ) -> Result<Comparison> {
        let history = History::load(self.cluster, &source.release).await?;
        let is_update = history.is_installed() && source.check_phase(Phase::UPDATE).is_ok();
        let phase = phase.unwrap_or(if is_update { Phase::UPDATE } else { Phase::INIT });
        let loaded = source.load(self.cluster, &history, phase).await?;
        // A missing namespace is one more thing to create, and no trouble.
        let dry = Options { dry_run: options.dry_run.or(Some(DryRun::Server)), ..options.clone() };
        let request =
            Request::phase(phase, loaded.clone(), history, how, dry.allowing(&flags::CREATE_NAMESPACE, true))?;
        let preview = request.preview(self.cluster, self.events).await?;
        let (diff, verdict) = (preview.diff(self.events)?, preview.verdict());
        let saved =
            if saves && verdict.is_ok() { Some(self.save(&preview, phase, &loaded, &options).await?) } else { None };
        Ok(Comparison { phase: phase.to_owned(), diff, verdict, saved })
    }

    /// The flag was the user's consent to undo the run, and none to destroy data. The run has failed either way.
    async fn undo(self, run: &Request, shown: &Summary, failure: Failure) -> Failure {
        let before = &run.history;
        let Some(revision) = before.deployed().filter(|_| before.is_installed()).map(|deployed| deployed.revision)
        else {
            return with_next_step(
                failure.details(["there is no deployed revision to roll back to".to_owned()]),
                &before.id,
            );
        };
        self.events.warn(format!("{failure}; rolling back"));
        let existed = shown.changes.iter().filter(|change| change.kind != ChangeKind::Create);
        let spared = existed.map(|change| change.id.clone()).collect();
        let options = Options {
            spared,
            arguments: Arguments::default(),
            labels: Default::default(),
            prune: false,
            resume: false,
            step: false,
            ..run.options.clone()
        };
        let options = options.allowing(&flags::PURGE, false).allowing(&flags::UNPROTECT, false);
        let rolled_back = async {
            let history = self.settled_history(&before.id, &options).await?;
            if history.latest().is_none_or(|latest| latest.code != StatusCode::Failed) {
                return Err(Failure::failed(
                    "the latest revision is no longer the one that failed, so it was not rolled back",
                )
                .hint(format!("`{}` lists the revisions", before.id.command("history"))));
            }
            let request = Request::rollback(
                Some(revision),
                history,
                Derivation { recreate: false, ..run.plan.derivation },
                options,
            )?;
            let preview = request.preview(self.cluster, self.events).await?;
            self.run(preview.approve_undoing(shown, self.events, self.confirm).await?).await
        };
        match rolled_back.await {
            Ok(()) => failure.details([format!("rolled back to revision {revision}")]),
            Err(other) if other.kind == FailureKind::Interrupted => other,
            Err(other) => with_next_step(
                failure.details([format!("the rollback to revision {revision} failed too: {other}")]),
                &before.id,
            ),
        }
    }
}
