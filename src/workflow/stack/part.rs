//! One release's part in the run of a stack: which phase it takes, and whether it has anything to do.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::Shared;
use super::event::{Action, Place, Planned, ReleaseEvents};
use super::gather::Site;
use crate::engine::{ChangeKind, Expected, Options, Preview, Request, settled_history};
use crate::guard::flags;
use crate::manifest::Object;
use crate::plan::{Arguments, Derivation, Phase, ReleaseId};
use crate::release::{History, Lock, Membership, Outcome, ReleaseVersion, StatusCode, digest, shipped_crds};
use crate::report::{Failure, Result};
use crate::source::stack::{Asks, ChartInput};
use crate::source::{Loaded, Located, hide_live_decrypted};
use crate::stack::Contents;
use crate::workflow::SavedPreview;
use crate::workflow::phase::ask_for_missing;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Goal {
    /// Be as the file says.
    Converge,
    Delete,
    /// Like `Delete`, for a release that has left the file.
    Prune,
    /// Any other phase.
    Run,
}

pub enum Source<'a> {
    Files(Box<Located>),
    Saved(&'a SavedPreview),
}

pub struct Part<'a> {
    pub name: String,
    pub release: ReleaseId,
    pub site: Site,
    pub goal: Goal,
    pub source: Source<'a>,
    pub chart: ChartInput,
    /// What its record is to say, less the rendering.
    pub membership: Membership,
    pub options: Options,
    pub how: Derivation,
    pub output: ReleaseEvents,
}

pub enum Outlook {
    Skipped(String),
    /// It has not been previewed yet, or can be only at its turn.
    Unknown,
    Unchanged(Box<Preview>),
    Changes(Box<Preview>),
    Failed(Failure),
}

pub struct Examined<'a> {
    pub part: Part<'a>,
    pub history: History,
    pub phase: String,
    pub loaded: Option<Loaded>,
    pub outlook: Outlook,
    /// The releases that have to run before its preview can be relied on.
    pub awaits: Vec<String>,
}

impl Goal {
    pub fn removes(self) -> bool {
        matches!(self, Self::Delete | Self::Prune)
    }
}

impl<'a> Part<'a> {
    /// A deletion is previewed later, when it is known what goes before it.
    pub async fn examine(self, shared: &Shared<'_>) -> Result<Examined<'a>> {
        let history = settled_history(&self.site.cluster, &self.release, &self.options, &self.output.events).await;
        let history = history.map_err(|failure| failure.context(&self.name))?;
        hide_live_decrypted(&history);
        let is_deployed = history.deployed().is_some() && !is_being_deleted(&history);
        let phase = match (&self.source, self.goal) {
            (Source::Saved(saved), _) => {
                saved.check_history(&history).map_err(|failure| failure.context(&self.name))?;
                &saved.phase
            }
            (Source::Files(files), Goal::Converge) if is_deployed && files.check_phase(Phase::UPDATE).is_ok() => {
                Phase::UPDATE
            }
            (_, Goal::Converge) => Phase::INIT,
            (_, Goal::Delete | Goal::Prune) => Phase::DELETE,
            (_, Goal::Run) => &shared.heading.phase,
        };
        let (phase, outlook) = (phase.to_owned(), Outlook::Unknown);
        let mut one = Examined { part: self, history, phase, loaded: None, outlook, awaits: Vec::new() };
        one.part.output.hold();
        match one.reason_to_skip(shared) {
            Some(reason) => one.outlook = Outlook::Skipped(reason),
            None => one.outlook = one.first_look(shared).await.unwrap_or_else(Outlook::Failed),
        }
        Ok(one)
    }
}

impl Examined<'_> {
    fn reason_to_skip(&self, shared: &Shared<'_>) -> Option<String> {
        let Self { part, history, .. } = self;
        if let (Goal::Run, Source::Files(files)) = (part.goal, &part.source) {
            let is_derived = files.is_stored() && !Phase::DERIVED.contains(&self.phase.as_str());
            return (is_derived || files.check_phase(&self.phase).is_err())
                .then(|| format!("no phase `{}`", self.phase));
        }
        let owes_more = history.current().ok().flatten().is_some_and(|latest| latest.owes_post_delete())
            || history.journal.as_ref().is_some_and(|journal| journal.is_unfinished())
            || part.options.allows(&flags::PURGE);
        match self.other_stack(shared) {
            _ if !part.goal.removes() => None,
            _ if history.records.is_empty() => Some("not installed".into()),
            _ if !history.is_installed() && !owes_more => Some("already deleted".into()),
            Some(other) => Some(format!("it belongs to the stack {}", other.title())),
            None if part.goal == Goal::Prune && Membership::of(history).is_none() => {
                Some("no longer in a stack".into())
            }
            None => None,
        }
    }

    /// The stack or the environment that has the release now, if that is another and it is not to be taken over.
    pub fn other_stack(&self, shared: &Shared<'_>) -> Option<Membership> {
        let (recorded, own) = (Membership::of(&self.history)?, &self.part.membership);
        let is_of_sibling = recorded.environment != own.environment
            && recorded.environment.as_ref().is_some_and(|name| shared.environments.contains(name));
        let is_held = self.part.goal.removes() || self.history.is_installed();
        let is_other = (recorded.stack != own.stack || is_of_sibling) && is_held;
        (is_other && !self.part.options.allows(&flags::TAKE_OWNERSHIP)).then_some(recorded)
    }

    async fn first_look(&mut self, shared: &Shared<'_>) -> Result<Outlook> {
        if let Some(recorded) = self.recorded_rendering() {
            self.loaded = Some(with_crds(Loaded::stored(recorded)?));
            if let Ok(unchanged @ Outlook::Unchanged(_)) = self.look(shared, Expected::default()).await {
                return Ok(unchanged);
            }
        }
        self.load(shared).await?;
        if self.part.goal.removes() {
            return self.request(shared).await.map(|_| Outlook::Unknown);
        }
        self.look(shared, Expected::default()).await
    }

    /// The deployed version, if Helm would be given just what it was given then, and its templates ask for nothing else.
    fn recorded_rendering(&self) -> Option<ReleaseVersion> {
        let is_repeat = matches!(self.part.source, Source::Files(_)) && self.part.chart.asks == Asks::Nothing;
        self.settled_version().filter(|version| is_repeat && self.is_rendering_of_input(version))
    }

    fn is_rendering_of_input(&self, version: &ReleaseVersion) -> bool {
        let recorded = Membership::of(&self.history).and_then(|recorded| recorded.rendering);
        recorded.is_some() && recorded == self.membership(version).rendering
    }

    /// The latest version, if it is deployed and its run has ended.
    fn settled_version(&self) -> Option<ReleaseVersion> {
        let latest = self.history.latest().filter(|latest| latest.code == StatusCode::Deployed)?;
        latest.open().ok().filter(|_| self.part.goal == Goal::Converge && !self.was_cut_short())
    }

    fn was_cut_short(&self) -> bool {
        self.history.journal.as_ref().is_some_and(|journal| {
            let has_lock = self.history.lease.as_ref().is_some_and(|lease| Lock::holder(lease) == journal.holder);
            let has_stopped = matches!(journal.outcome, Outcome::Running | Outcome::Interrupted) || has_lock;
            let is_latest = journal.revision == self.history.latest().map(|latest| latest.revision);
            has_stopped && is_latest && [Phase::INIT, Phase::UPDATE].contains(&journal.phase.as_str())
        })
    }

    /// What the record of `version` is to say. Other commands carry labels on, so the digest covers their result too.
    pub fn membership(&self, version: &ReleaseVersion) -> Membership {
        let rendering = self.part.chart.digest.as_ref().map(|input| {
            let (crds, spec) = (self.part.options.crds, &version.spec);
            digest(serde_json::json!([input, crds, spec.fingerprint(), spec.manifest]).to_string().as_bytes(), 32)
        });
        Membership { rendering, ..self.part.membership.clone() }
    }

    pub async fn load(&mut self, shared: &Shared<'_>) -> Result<()> {
        self.loaded = None;
        self.loaded = Some(self.loaded_anew(shared).await?);
        Ok(())
    }

    pub async fn loaded_anew(&self, shared: &Shared<'_>) -> Result<Loaded> {
        Ok(with_crds(match &self.part.source {
            Source::Saved(saved) => saved.loaded()?,
            Source::Files(files) => {
                shared.sources.in_turn(files.load(&self.part.site.cluster, &self.history, &self.phase)).await?
            }
        }))
    }

    pub async fn request(&self, shared: &Shared<'_>) -> Result<Request> {
        let loaded = self.loaded.clone().ok_or_else(|| Failure::failed("its source has not been read"))?;
        self.request_of(loaded, shared).await
    }

    pub async fn request_of(&self, loaded: Loaded, shared: &Shared<'_>) -> Result<Request> {
        let Self { part, history, phase, .. } = self;
        let mut arguments = Arguments::default();
        if let Some(declared) = loaded.bundle.written.as_ref().and_then(|written| written.phases.get(phase)) {
            let mut given = shared.arguments.lock().await;
            ask_for_missing(shared.asker, declared, &mut given).await?;
            arguments = given.of(declared);
            shared.taken_arguments.borrow_mut().extend(arguments.names().map(str::to_owned));
        }
        let is_unfinished = history.journal.as_ref().is_some_and(|journal| journal.is_unfinished());
        let resume = part.options.resume && is_unfinished || part.goal == Goal::Converge && self.was_cut_short();
        let creates_namespace = part.options.allows(&flags::CREATE_NAMESPACE) || shared.is_diff;
        let options = Options { arguments, resume, ..part.options.clone() };
        // The stack has checked who needs whom, by the file.
        let options =
            options.allowing(&flags::CREATE_NAMESPACE, creates_namespace).allowing(&flags::IGNORE_NEEDS, true);
        let phase = history.journal.as_ref().filter(|_| resume && part.goal == Goal::Converge).map(|run| &run.phase);
        // An install that was killed as it ended has left a deployed revision, and is still the run to finish.
        let phase = phase.filter(|phase| *phase == Phase::INIT && self.was_cut_short() && self.is_same_source(&loaded));
        let mut request = Request::phase(phase.unwrap_or(&self.phase), loaded, history.clone(), part.how, options)?;
        if part.goal == Goal::Converge {
            let labels = self.membership(request.draft()).labels_over(history).into_iter();
            request.options.labels.extend(labels.map(|(key, value)| (key, value.unwrap_or_else(|| "null".into()))));
        }
        Ok(request)
    }

    fn is_same_source(&self, loaded: &Loaded) -> bool {
        self.history.version(None).is_ok_and(|latest| latest.spec.fingerprint() == loaded.draft().spec.fingerprint())
    }

    pub async fn look(&self, shared: &Shared<'_>, expected: Expected) -> Result<Outlook> {
        self.part.output.hold();
        let request = self.request(shared).await?.expecting(expected);
        let preview = Box::new(request.preview(&self.part.site.cluster, &self.part.output.events).await?);
        Ok(match self.part.goal {
            Goal::Converge if self.is_unchanged(&preview) => Outlook::Unchanged(preview),
            Goal::Run if preview.verdict().is_ok() && preview.steps_to_run().next().is_none() => {
                Outlook::Skipped(format!("`{}` has nothing to do", self.phase))
            }
            _ => Outlook::Changes(preview),
        })
    }

    /// Whether the source and the values are those that are deployed, and the objects are still as those have them.
    fn is_unchanged(&self, preview: &Preview) -> bool {
        let (Some(deployed), request) = (self.settled_version(), preview.request()) else { return false };
        let hooks = |version: &ReleaseVersion| Vec::from_iter(version.spec.hooks.iter().map(|it| it.manifest.clone()));
        // A fingerprint leaves out the subcharts. Hooks may differ from one rendering to the next.
        let has_same_hooks = deployed.spec.source.chart.is_none()
            || self.is_rendering_of_input(&deployed)
            || hooks(&deployed) == hooks(request.draft());
        let is_same = deployed.spec.fingerprint() == request.draft().spec.fingerprint() && has_same_hooks;
        let has_new_label = |(key, value): (&String, &String)| {
            !Membership::is_label(key) && deployed.labels.get(key).map_or("null", String::as_str) != value
        };
        if !is_same || request.options.labels.iter().any(has_new_label) {
            return false;
        }
        // What a plan deletes and makes again in every update is no difference.
        let removed: HashSet<_> = preview.summary.removals.iter().map(|removal| &removal.id).collect();
        let placed = |objects: Vec<Object>| -> HashSet<_> {
            let objects = self.part.site.cluster.catalog().placed(objects, &request.plan.bundle.release.namespace);
            objects.iter().map(Object::id).collect()
        };
        let drops_some = || {
            let wanted = placed(request.plan.bundle.objects.clone());
            deployed.objects().map_or(true, |had| placed(had).difference(&wanted).any(|id| removed.contains(id)))
        };
        let is_remade =
            |change: &&crate::engine::Changed| change.kind == ChangeKind::Create && removed.contains(&change.id);
        let mut changes = preview.summary.changes.iter().filter(|change| !is_remade(change));
        changes.all(|change| change.kind == ChangeKind::Unchanged) && (removed.is_empty() || !drops_some())
    }

    /// The preview that is to be run.
    pub fn preview(&self) -> Option<&Preview> {
        if let Outlook::Changes(preview) = &self.outlook { Some(preview) } else { None }
    }

    pub fn acts(&self) -> bool {
        matches!(self.outlook, Outlook::Changes(_) | Outlook::Unknown | Outlook::Failed(_))
    }

    pub fn contents(&self) -> Option<Contents> {
        Some(Contents::of(&self.loaded.as_ref()?.bundle, &self.part.site.cluster.endpoint().server))
    }

    pub fn place(&self) -> Place {
        Place::new(&self.part.name, &self.part.release.namespace, Some(self.part.site.cluster.endpoint()))
    }

    pub fn action(&self) -> Action {
        match (&self.outlook, self.part.goal) {
            (Outlook::Skipped(_), _) => Action::Skip,
            (Outlook::Unchanged(_), _) => Action::Unchanged,
            (_, Goal::Converge) if self.history.deployed().is_some() && !is_being_deleted(&self.history) => {
                Action::Update
            }
            (_, Goal::Converge) => Action::Install,
            (_, Goal::Delete) => Action::Delete,
            (_, Goal::Prune) => Action::Prune,
            (_, Goal::Run) => Action::Run,
        }
    }

    pub fn planned(&self) -> Planned {
        let reason = if let Outlook::Skipped(reason) = &self.outlook { Some(reason.clone()) } else { None };
        let summary = self.preview().map(|preview| preview.summary.clone());
        Planned { place: self.place(), action: self.action(), reason, awaits: self.awaits.clone(), summary }
    }
}

fn is_being_deleted(history: &History) -> bool {
    history.latest().is_some_and(|latest| matches!(latest.code, StatusCode::Uninstalling | StatusCode::Uninstalled))
}

/// A record's bundle lacks the CRDs that tell which kinds the release defines.
pub fn with_crds(mut loaded: Loaded) -> Loaded {
    if let Some(version) =
        loaded.version.as_ref().filter(|version| version.subcharts.is_none() && loaded.bundle.crds.is_empty())
    {
        loaded.bundle.crds = shipped_crds(version).collect();
    }
    loaded
}
