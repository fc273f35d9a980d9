//! What to run: a phase, with all that is known of its release.

use std::collections::HashSet;

use super::{Events, Options, wait};
use crate::cluster::Cluster;
use crate::manifest::{Kind, Object};
use crate::plan::{Action, Bundle, Derivation, Intent, Phase, Plan, ReleaseId, Step};
use crate::release::{History, Journal, Lock, Outcome, ReleaseVersion};
use crate::report::{Failure, Result, short_duration};
use crate::source::Loaded;

#[derive(Clone)]
pub struct Request {
    pub plan: Plan,
    pub phase: Phase,
    pub history: History,
    pub options: Options,
    pub(super) draft: ReleaseVersion,
    pub(super) kept_values: Vec<String>,
    pub(super) rolled_back_to: Option<u32>,
    /// The unfinished run that this one carries on.
    pub(super) resumed: Option<Journal>,
    pub(super) keeping: Keeping,
}

/// What a run keeps in the cluster about itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Keeping {
    /// The lock, the journal, and the status of the release.
    Books,
    /// A repair leaves the journal to the run that it mends, and changes a status only by a step.
    Lock,
    /// There is no release to lock.
    Nothing,
}

/// The release's history, once no other run holds its lock and its namespace is not on its way out.
pub async fn settled_history(
    cluster: &Cluster,
    release: &ReleaseId,
    options: &Options,
    events: &Events,
) -> Result<History> {
    let namespace = Kind::Namespace.global(&release.namespace);
    let (history, live) = tokio::join!(History::load(cluster, release), cluster.get(&namespace));
    let mut history = history?;
    if options.dry_run.is_some() {
        return Ok(history);
    }
    if live.as_ref().is_ok_and(|live| live.as_ref().is_some_and(|live| live.is_terminating())) {
        wait::for_namespace_to_go(cluster, &namespace, options.timeout.unwrap_or(Options::DEFAULT_TIMEOUT), events)
            .await?;
        history = History::empty(release.clone());
    }
    if let Some(lease) = &history.lease {
        let (holder, left) = (Lock::holder(lease), short_duration(Lock::time_left(lease)));
        events.note(format!("{holder} holds the lock; waiting up to {left} to see whether that run is alive"));
        Lock::outwait(cluster, release, lease).await?;
    }
    Ok(history)
}

impl Request {
    fn new(plan: Plan, phase: Phase, draft: ReleaseVersion, history: History, options: Options) -> Self {
        let (kept_values, rolled_back_to, resumed) = Default::default();
        Self { plan, phase, history, options, draft, kept_values, rolled_back_to, resumed, keeping: Keeping::Books }
    }

    /// Runs the phase `name` of the source.
    pub fn phase(name: &str, mut loaded: Loaded, history: History, how: Derivation, options: Options) -> Result<Self> {
        let is_derived = loaded.bundle.written.is_none();
        let acts_as_update =
            is_derived && name == Phase::INIT && history.is_installed() && history.deployed().is_some();
        let same_command =
            |journal: &Journal| journal.phase == name || acts_as_update && journal.phase == Phase::UPDATE;
        let mut draft = loaded.draft();
        let resumed = resumable(&history, &draft, &options).filter(same_command);
        if resumed.is_some() && draft.spec.source.chart.is_some() {
            // A chart may render differently each time, and half of the first rendering is applied.
            draft = history.version(None)?;
            loaded = Loaded::of(Bundle { crds: loaded.bundle.crds, ..draft.bundle()? });
        }
        let effective =
            resumed.as_ref().map_or(if acts_as_update { Phase::UPDATE } else { name }, |journal| &journal.phase);
        let plan = Plan::new(loaded.bundle, how);
        let mut phase = match plan.phase(effective) {
            // Any release can be forgotten, even one whose plan cannot delete it.
            Err(_) if name == Phase::DELETE && options.purge && options.keep_data => Phase::new(name, Vec::new()),
            phase => phase?.clone(),
        };
        if phase.is_custom() {
            let installed = history.is_installed().then(|| history.objects()).transpose()?;
            phase.intent = phase.intent_on(installed.as_deref());
        }
        // A failed install may have left objects that this one no longer has.
        if is_derived && phase.name == Phase::INIT && history.records.len() > usize::from(resumed.is_some()) {
            let applied = phase.steps.iter().position(|step| matches!(step.action, Action::Apply(_)));
            phase.steps.insert(applied.map_or(0, |applied| applied + 1), Step::new(Action::Prune, ""));
        }
        Ok(Self { kept_values: loaded.kept_values, resumed, ..Self::new(plan, phase, draft, history, options) })
    }

    /// Returns the release to `revision`, or else to its last successful earlier version.
    pub fn rollback(revision: Option<u32>, history: History, how: Derivation, options: Options) -> Result<Self> {
        let latest = history.version(None)?;
        // A rollback that was cut short has added a revision, which must not shift the default.
        let is_cut_short = |journal: &&Journal| {
            journal.revision == Some(latest.revision())
                && (matches!(journal.outcome, Outcome::Running | Outcome::Interrupted)
                    || options.resume && has_not_ended(journal, &history))
        };
        let unfinished = history.journal.as_ref().filter(is_cut_short).and_then(|journal| journal.rolled_back_to);
        let revision =
            revision.or(unfinished).or(history.rollback_target().map(|record| record.revision)).ok_or_else(|| {
                Failure::refused(format!(
                    "the release {} has no earlier successful revision to roll back to",
                    history.id.name
                ))
                .hint(format!(
                    "`{}` lists its revisions; name one to roll back to it all the same",
                    history.id.command("history")
                ))
            })?;
        let target = history.version(Some(revision))?;
        let resumed = resumable(&history, &target, &options).filter(|journal| journal.rolled_back_to == Some(revision));
        let plan = Plan::new(target.bundle()?, how);
        let phase = plan.rollback(&target.objects()?);
        Ok(Self { rolled_back_to: Some(revision), resumed, ..Self::new(plan, phase, target, history, options) })
    }

    /// Runs steps that no source names, such as one hook event or a remedy, on the release as it is stored.
    pub fn steps(name: &str, steps: Vec<Step>, loaded: Loaded, history: History, options: Options) -> Self {
        let phase = Phase { intent: Intent::Operate, ..Phase::new(name, steps) };
        let draft = loaded.draft();
        let resumed = resumable(&history, &draft, &options).filter(|journal| journal.phase == name);
        let plan = Plan::new(loaded.bundle, Derivation::default());
        Self { resumed, ..Self::new(plan, phase, draft, history, options) }
    }

    /// Runs a repair, on a release in whatever state. With an empty `history` it takes no lock.
    pub fn repair(name: &str, steps: Vec<Step>, loaded: Loaded, history: History, options: Options) -> Self {
        let keeping = if history.records.is_empty() { Keeping::Nothing } else { Keeping::Lock };
        let options = Options { skip_lint: true, resume: false, ..options };
        Self { keeping, ..Self::steps(name, steps, loaded, history, options) }
    }

    /// The objects that the records name, unless this is a repair with no use for them.
    pub(super) fn recorded(&self) -> Result<Vec<Object>> {
        let is_wanted = self.keeping == Keeping::Books || !self.plan.bundle.objects.is_empty();
        if is_wanted { self.history.objects() } else { Ok(Vec::new()) }
    }

    /// The UIDs of the objects that a repair is about. Whoever chose them has settled whose they are.
    pub(super) fn chosen(&self) -> HashSet<String> {
        let removed = self.phase.steps.iter().flat_map(|step| match &step.action {
            Action::Mend(mend) => mend.removes(),
            _ => Vec::new(),
        });
        removed.map(|object| object.uid().to_owned()).collect()
    }

    pub fn release(&self) -> &ReleaseId {
        &self.plan.bundle.release
    }

    /// Whether the run ends by removing the release's records.
    pub(super) fn purges_history(&self) -> bool {
        self.phase.intent == Intent::Remove && self.options.purge
    }
}

/// A run that was killed after its last step has a finished journal, but never told anyone, and has left its lock.
fn has_not_ended(journal: &Journal, history: &History) -> bool {
    journal.is_unfinished() || history.lease.as_ref().is_some_and(|lease| Lock::holder(lease) == journal.holder)
}

fn resumable(history: &History, draft: &ReleaseVersion, options: &Options) -> Option<Journal> {
    let is_same = |journal: &Journal| {
        has_not_ended(journal, history)
            && journal.revision == history.latest().map(|latest| latest.revision)
            && journal.fingerprint == draft.spec.fingerprint()
            && journal.subcharts.as_ref().zip(draft.subcharts.as_ref()).is_none_or(|(then, now)| then == now)
    };
    history.journal.clone().filter(|journal| options.resume && is_same(journal))
}
