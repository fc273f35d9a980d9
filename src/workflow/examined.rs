//! One release as its run finds it: which phase it takes, and what its preview says.

use std::sync::{Arc, Mutex, OnceLock};

use super::RunEvent;
use super::outline::{Planned, Purpose, Whereabouts};
use super::run::{Aim, Job, Part};
use super::saved::Stage;
use super::survey::Common;
use super::unchanged::was_cut_short;
use crate::cluster::locked;
use crate::engine::{
    ChangeKind, ChartChange, Diff, Event, Events, Halted, Options, Preview, Request, Summary, settled_history,
};
use crate::guard::flags::NEW_CREDENTIALS;
use crate::guard::{HoldingStack, Others, flags};
use crate::plan::Phase;
use crate::release::{History, Membership, RunMark, StatusCode, shipped_crds};
use crate::report::{Failure, Result};
use crate::snapshot::ClusterSnapshot;
use crate::source::Generated;
use crate::source::LoadedSource;
use crate::stack::Contents;

pub struct Examined {
    pub part: Part,
    pub history: History,
    pub phase: String,
    pub loaded: Option<LoadedSource>,
    pub outlook: Outlook,
    /// The releases that have to run before its preview can be relied on.
    pub awaits: Vec<String>,
    /// Beside those of its preview.
    pub warnings: Vec<String>,
    pub events: Events,
    /// The revision at which its last run left it.
    revision: Arc<Mutex<Option<u32>>>,
    /// The first checkpoint that its run took.
    checkpoint: Arc<OnceLock<String>>,
}

pub enum Outlook {
    Skipped(String),
    /// It has not been previewed yet, or can be only at its turn.
    Unknown,
    Unchanged(Box<Preview>),
    Changes(Box<Preview>),
    Failed(Halted),
}

impl Examined {
    /// Looks at the release as if it were alone. A stack's deletion is previewed later, when it is known what goes first.
    pub async fn new(mut part: Part, common: &Common<'_>) -> Result<Self> {
        let (revision, progress) = (Arc::<Mutex<_>>::default(), common.workflow.progress.clone());
        let (left_at, release) = (revision.clone(), common.run.is_stack().then(|| part.name.clone()));
        let checkpoint = Arc::<OnceLock<_>>::default();
        let taken = checkpoint.clone();
        let events = Events::new(part.site.cluster.secrets(), move |event| {
            if let Event::RunFinished { revision, .. } = &event {
                *locked(&left_at) = *revision;
            }
            if let Event::Checkpoint { name, .. } = &event {
                taken.get_or_init(|| name.clone());
            }
            progress(RunEvent::Of { release: release.clone(), event });
        });
        if common.run.is_stack() {
            events.emit(super::target(part.site.cluster.endpoint(), &common.run.heading.phase, &part.release));
        }
        let history = match part.history.take() {
            Some(history) => Ok(history),
            None => settled_history(&part.site.cluster, &part.release, &part.options, &events).await,
        };
        let history = history.map_err(|failure| common.blame(&part, failure))?;
        let phase = phase_of(&part, &history, &common.run.heading.phase).to_owned();
        let (loaded, awaits, warnings) = Default::default();
        let mut one = Self {
            part,
            history,
            phase,
            loaded,
            outlook: Outlook::Unknown,
            awaits,
            warnings,
            events,
            revision,
            checkpoint,
        };
        one.outlook = match one.reason_to_skip(common).map_err(|failure| common.blame(&one.part, failure))? {
            Some(reason) => Outlook::Skipped(reason),
            None => one.first_look(common).await.unwrap_or_else(|failure| Outlook::Failed(failure.into())),
        };
        Ok(one)
    }

    fn reason_to_skip(&mut self, common: &Common<'_>) -> Result<Option<String>> {
        if let Job::Saved(saved) = &self.part.job {
            match saved.stage(&self.history, self.part.options.resume, self.part.member.is_some())? {
                Stage::Done => return Ok(Some("done in the run being resumed".into())),
                stage => self.part.options.resume = stage == Stage::Begun,
            }
        }
        let (Self { part, history, phase, .. }, Some(member)) = (&*self, &self.part.member) else { return Ok(None) };
        if let (Aim::Run, Job::Source { located, .. }) = (member.goal, &part.job) {
            let lacks_it = match located.is_stored() && !Phase::DERIVED.contains(&phase.as_str()) {
                true => !history.recorded_phases()?.iter().any(|recorded| recorded.name == *phase),
                false => located.check_phase(phase).is_err(),
            };
            return Ok(lacks_it.then(|| format!("no phase `{phase}`")));
        }
        if !member.goal.removes() {
            return Ok(None);
        }
        let purges = part.options.allows(&flags::PURGE);
        let owes_more = history.current()?.is_some_and(|latest| latest.owes_post_delete())
            || history.journal.as_ref().is_some_and(|journal| journal.is_unfinished());
        Ok(match self.other_stack(common) {
            // A purge that was killed at its very end has left these.
            _ if history.records.is_empty() && purges && (history.journal.is_some() || history.lease.is_some()) => None,
            _ if history.records.is_empty() => Some("not installed".into()),
            _ if !history.is_installed() && !owes_more && !purges => Some("already deleted".into()),
            Some(other) => Some(format!("it belongs to the stack {}", other.title)),
            None if member.goal == Aim::Prune && Membership::of(history).is_none() => {
                Some("no longer in a stack".into())
            }
            None => None,
        })
    }

    /// The stack or the environment that has the release now, if that is another.
    pub fn holder(&self, common: &Common<'_>) -> Option<HoldingStack> {
        let (recorded, own) = (Membership::of(&self.history)?, &self.part.member.as_ref()?.membership);
        let is_of_stack = recorded.is_of_stack(own);
        let is_of_sibling = recorded.environment != own.environment
            && recorded.environment.as_ref().is_some_and(|name| common.run.stack.environments.contains(name));
        let is_held = self.part.aim().removes() || self.history.is_installed();
        let which = if !is_of_stack && recorded.stack == own.stack { ", another of that name" } else { "" };
        let holder = HoldingStack { title: format!("{}{which}", recorded.title()), is_sibling: is_of_stack };
        ((!is_of_stack || is_of_sibling) && is_held).then_some(holder)
    }

    /// Its [`Self::holder`], unless it is to be taken over.
    pub fn other_stack(&self, common: &Common<'_>) -> Option<HoldingStack> {
        self.holder(common).filter(|_| !self.part.options.allows(&flags::TAKE_OWNERSHIP))
    }

    async fn first_look(&mut self, common: &Common<'_>) -> Result<Outlook> {
        if let Some(recorded) = self.recorded_rendering() {
            self.loaded = Some(with_crds(LoadedSource::stored(recorded)?));
            if let unchanged @ Outlook::Unchanged(_) = self.look(common, Others::default()).await {
                return Ok(unchanged);
            }
        }
        self.load(common).await?;
        if self.part.aim().removes() {
            return self.request(common).await.map(|_| Outlook::Unknown);
        }
        Ok(self.look(common, Others::default()).await)
    }

    pub async fn load(&mut self, common: &Common<'_>) -> Result<()> {
        self.loaded = None;
        let loaded = match &self.part.job {
            Job::Recorded(_) => return Ok(()),
            Job::Saved(saved) => saved.loaded(self.part.site.cluster.secrets())?,
            Job::Source { located, .. } => {
                let generated =
                    if self.part.options.allows(&NEW_CREDENTIALS) { Generated::Anew } else { Generated::Kept };
                let load = located.load(&self.part.site.cluster, &self.history, &self.phase, generated);
                common.run.stack.sources.in_turn(load).await?
            }
        };
        self.loaded = Some(if self.part.member.is_some() { with_crds(loaded) } else { loaded });
        Ok(())
    }

    pub async fn request(&self, common: &Common<'_>) -> Result<Request> {
        let Self { part, history, phase, .. } = self;
        if let Job::Recorded(request) = &part.job {
            return request(history.clone(), part.options.clone());
        }
        let loaded = self.loaded.clone().ok_or_else(|| Failure::failed("its source has not been read"))?;
        let declared = loaded.bundle.written.as_ref().and_then(|written| written.phases.get(phase));
        let mut options = Options { arguments: common.arguments_for(declared).await?, ..part.options.clone() };
        for (key, value) in part.member.iter().flat_map(|role| role.labels.clone()) {
            options.labels.entry(key).or_insert(value);
        }
        options.labels.extend(common.run.stack.number.map(|run| RunMark::of_next(run, history).label()));
        if part.aim() != Aim::Converge {
            let is_unfinished = history.journal.as_ref().is_some_and(|journal| journal.is_unfinished());
            options.resume &= is_unfinished || part.member.is_none();
            return Request::phase(phase, loaded, history.clone(), part.how, options);
        }
        // A stack carries on by itself. An install that was killed as it ended has left a deployed revision, and is
        // still the run to finish.
        let (last, is_cut_short) = (history.journal.as_ref(), was_cut_short(history));
        options.resume = options.resume && last.is_some_and(|journal| journal.is_unfinished()) || is_cut_short;
        let is_same_source =
            || history.version(None).is_ok_and(|it| it.spec.fingerprint() == loaded.draft().spec.fingerprint());
        let finishes_install = is_cut_short && last.is_some_and(|run| run.phase == Phase::INIT) && is_same_source();
        let phase = if finishes_install { Phase::INIT } else { phase };
        let mut request = Request::phase(phase, loaded, history.clone(), part.how, options)?;
        let labels = self.membership(request.draft()).map(|it| it.labels_over(history)).into_iter().flatten();
        request.options.labels.extend(labels.map(|(key, value)| (key, value.unwrap_or_else(|| "null".into()))));
        Ok(request)
    }

    /// Previews it on the snapshot that the releases of its cluster share.
    pub async fn look(&self, common: &Common<'_>, others: Others) -> Outlook {
        match self.request(common).await {
            Ok(request) => self.preview_of(request, others, common.snapshot(&self.part.site)).await,
            Err(failure) => Outlook::Failed(failure.into()),
        }
    }

    pub async fn preview_of(&self, mut request: Request, others: Others, snapshot: ClusterSnapshot) -> Outlook {
        request.others = others;
        let preview = match request.preview(&self.part.site.cluster, snapshot).await {
            Ok(preview) => Box::new(preview),
            Err(halted) => return Outlook::Failed(halted),
        };
        match self.part.member.as_ref().map(|member| member.goal) {
            Some(Aim::Converge) if self.is_unchanged(&preview) => Outlook::Unchanged(preview),
            Some(Aim::Run) if preview.verdict().is_ok() && preview.steps_to_run().next().is_none() => {
                Outlook::Skipped(format!("`{}` has nothing to do", self.phase))
            }
            _ => Outlook::Changes(preview),
        }
    }

    /// The preview that is to be run.
    pub fn preview(&self) -> Option<&Preview> {
        if let Outlook::Changes(preview) = &self.outlook { Some(preview) } else { None }
    }

    /// Also the preview that has found nothing to do.
    pub fn any_preview(&self) -> Option<&Preview> {
        if let Outlook::Changes(preview) | Outlook::Unchanged(preview) = &self.outlook { Some(preview) } else { None }
    }

    /// What its last preview found, finished or not.
    pub fn found(&self) -> Option<&Summary> {
        match &self.outlook {
            Outlook::Failed(halted) => Some(&halted.summary),
            _ => self.any_preview().map(|preview| &preview.summary),
        }
    }

    /// Shows its preview by itself.
    pub fn show(&self) {
        if let Some(preview) = self.preview() {
            let (source, summary) = (preview.request().plan.bundle.source.clone(), preview.summary.clone());
            self.events.emit(Event::Preview { source, namespace: self.part.release.namespace.clone(), summary });
        }
    }

    pub fn all_warnings(&self) -> Vec<String> {
        self.found().into_iter().flat_map(|found| &found.warnings).chain(&self.warnings).cloned().collect()
    }

    pub fn acts(&self) -> bool {
        self.purpose().acts()
    }

    pub fn revision(&self) -> Option<u32> {
        *locked(&self.revision)
    }

    pub fn checkpoint(&self) -> Option<&str> {
        self.checkpoint.get().map(String::as_str)
    }

    pub fn contents(&self) -> Option<Contents> {
        Some(Contents::of(&self.loaded.as_ref()?.bundle, self.part.server()))
    }

    pub fn place(&self) -> Whereabouts {
        Whereabouts::new(&self.part.name, &self.part.release.namespace, Some(self.part.site.cluster.endpoint()))
    }

    pub fn purpose(&self) -> Purpose {
        match (&self.outlook, self.part.aim()) {
            (Outlook::Skipped(_), _) => Purpose::Skip,
            (Outlook::Unchanged(_), _) => Purpose::Unchanged,
            (_, Aim::Converge) if is_deployed(&self.history) => Purpose::Update,
            (_, Aim::Converge) => Purpose::Install,
            (_, Aim::Delete) => Purpose::Delete,
            (_, Aim::Prune) => Purpose::Prune,
            (_, Aim::Run) if self.part.member.is_some() && matches!(self.part.job, Job::Recorded(_)) => {
                Purpose::Rollback
            }
            (_, Aim::Run) => Purpose::Run,
        }
    }

    pub fn planned(&self) -> Result<Planned> {
        let mut planned = Planned { awaits: self.awaits.clone(), ..Planned::new(self.place(), self.purpose()) };
        planned.is_due = self.acts() && planned.action != Purpose::Run;
        match &self.outlook {
            Outlook::Skipped(reason) => planned.reason = Some(reason.clone()),
            Outlook::Unchanged(preview) => {
                planned.chart = preview.summary.chart.as_deref().cloned();
                planned.diff = Diff { unchanged: preview.summary.count(ChangeKind::Unchanged), ..Diff::default() };
            }
            Outlook::Changes(preview) => {
                planned.source = Some(preview.request().plan.bundle.source.clone());
                planned.summary = preview.summary.clone();
                planned.chart = preview.summary.chart.as_deref().cloned();
                planned.is_due |= preview.repairs();
                if self.part.options.needs_diff() {
                    planned.diff = preview.diff()?;
                }
            }
            Outlook::Unknown | Outlook::Failed(_) => {
                if let Job::Source { located, .. } = &self.part.job {
                    planned.chart = located.chart_source().and_then(|chart| ChartChange::to(&chart, &self.history));
                }
            }
        }
        planned.summary.warnings = self.all_warnings();
        Ok(planned)
    }
}

fn phase_of<'a>(part: &'a Part, history: &History, of_run: &'a str) -> &'a str {
    match &part.job {
        Job::Saved(saved) => &saved.phase,
        Job::Recorded(_) => of_run,
        Job::Source { phase: Some(phase), .. } => phase,
        Job::Source { located, phase: None } => {
            let is_there = if part.member.is_some() { is_deployed(history) } else { history.is_installed() };
            if is_there && located.check_phase(Phase::UPDATE).is_ok() { Phase::UPDATE } else { Phase::INIT }
        }
    }
}

fn is_deployed(history: &History) -> bool {
    let is_going = |code| matches!(code, StatusCode::Uninstalling | StatusCode::Uninstalled);
    history.deployed().is_some() && !history.latest().is_some_and(|latest| is_going(latest.code))
}

/// A record's bundle lacks the CRDs that tell which kinds the release defines.
pub fn with_crds(mut loaded: LoadedSource) -> LoadedSource {
    if let Some(version) = loaded.version.as_ref().filter(|it| it.subcharts.is_none() && loaded.bundle.crds.is_empty())
    {
        loaded.bundle.crds = shipped_crds(version).collect();
    }
    loaded
}
