//! What to run: a phase, with all that is known of its release.

use super::options::Options;
use crate::cluster::{Catalog, Cluster};
use crate::guard::{Motive, Others, RunFacts, flags};
use crate::manifest::Secrets;
use crate::plan::values::Values;
use crate::plan::{Bundle, Derivation, Effect, Intent, Phase, Plan, ReleaseId, Step};
use crate::plan::{RunInput, add_secret_arguments};
use crate::release::{History, Holder, Journal, Record, ReleaseVersion, digest};
use crate::report::{Failure, Result};
use crate::source::LoadedSource;
use jiff::Timestamp;
use serde_json::json;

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
    pub(super) purpose: Motive,
    /// These two stay the same in a run that is resumed.
    pub(super) run_id: String,
    pub(super) started: Timestamp,
    /// Of the source, the values and the arguments.
    pub(super) fingerprint: String,
    /// Checked, and with the defaults filled in.
    pub(super) arguments: Values,
    pub others: Others,
    /// The Secrets that get the passwords of a clone's source, with those keys alone.
    pub(super) inherited: Vec<crate::manifest::Object>,
}

/// What a run keeps in the cluster about itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Keeping {
    /// The lock, the journal, and the status of the release.
    Records,
    /// A repair leaves the journal to the run that it repairs, and changes a status only by a step.
    Lock,
    /// There is no release to lock.
    Nothing,
}

impl Request {
    pub(super) fn new(
        plan: Plan,
        phase: Phase,
        draft: ReleaseVersion,
        history: History,
        options: Options,
        resumed: Option<Journal>,
    ) -> Self {
        let (kept_values, rolled_back_to, arguments) = Default::default();
        let (run_id, started) = match &resumed {
            Some(journal) => (journal.run.clone(), journal.started),
            None => (Holder::this_process(&phase.name).run, Timestamp::now()),
        };
        let (keeping, purpose, fingerprint) = (Keeping::Records, Motive::Asked, draft.spec.fingerprint());
        Self {
            plan,
            phase,
            history,
            options,
            draft,
            kept_values,
            rolled_back_to,
            resumed,
            keeping,
            purpose,
            run_id,
            started,
            fingerprint,
            arguments,
            others: Others::default(),
            inherited: Vec::new(),
        }
    }

    /// Renders a plan file again, now that its templates can be told of the run.
    fn rendered(mut self, arguments: Values, is_draft_stored: bool) -> Result<Self> {
        let (name, latest) = (self.phase.name.clone(), self.history.revision());
        let adds_one = self.resumed.is_none() && !self.phase.is_custom() && self.phase.intent == Intent::Deploy;
        let revision = latest.filter(|_| !adds_one).unwrap_or(self.history.next_revision());
        self.arguments.clone_from(&arguments);
        let is_tested = self.plan.derivation.test;
        let input = RunInput { phase: &name, arguments, revision, id: &self.run_id, time: self.started, is_tested };
        let Some(bundle) = self.plan.bundle.for_run(&input)? else { return Ok(self) };
        if !is_draft_stored {
            self.draft = ReleaseVersion::draft(&bundle);
        }
        self.plan = Plan::new(bundle, self.plan.derivation);
        self.phase = self.plan.phases.get(&name).cloned().unwrap_or(self.phase);
        if self.phase.is_custom() {
            let installed = self.history.is_installed().then(|| self.history.objects()).transpose()?;
            self.phase.intent = self.phase.intent_on(installed.as_deref());
        }
        Ok(self)
    }

    /// Tells of the secrets in its source and its arguments, and of those that the deployed revisions note.
    pub(super) fn tell_secrets(&self, secrets: &Secrets) {
        add_secret_arguments(secrets, &self.phase.parameters, &self.arguments);
        let (bundle, encrypted) = (&self.plan.bundle, self.draft.encrypted_paths());
        secrets.add_objects(&bundle.manifests());
        secrets.add_values(&bundle.values);
        let live = self.history.records.iter().rposition(Record::is_complete).unwrap_or(0);
        for version in self.history.records.iter().skip(live).flat_map(Record::open) {
            version.tell_values_at(&encrypted);
        }
    }

    /// Runs the phase `name` of the source.
    pub fn phase(
        name: &str,
        mut loaded: LoadedSource,
        history: History,
        how: Derivation,
        options: Options,
    ) -> Result<Self> {
        let is_derived = !loaded.bundle.is_plan();
        let acts_as_update =
            is_derived && name == Phase::INIT && history.is_installed() && history.deployed().is_some();
        let same_command =
            |journal: &Journal| journal.phase == name || acts_as_update && journal.phase == Phase::UPDATE;
        let mut draft = loaded.draft();
        let declared = loaded.bundle.written.as_ref().and_then(|written| written.phases.get(name)).cloned();
        let declared = declared.unwrap_or_else(|| Phase::new(name, Vec::new()));
        let arguments = options.arguments.resolve(&declared)?;
        let fingerprint = fingerprint_of(&draft, &declared, &arguments);
        let resumed = resumable(&history, &draft, &fingerprint, &options).filter(same_command);
        let is_retry = is_install_cut_short(&history, &draft) && !options.allows(&flags::NEW_CREDENTIALS);
        let is_rendered = [Phase::INIT, Phase::UPDATE].contains(&name) && draft.spec.source.chart.is_some();
        if (resumed.is_some() || is_retry && name == Phase::INIT) && is_rendered {
            // A chart may render differently each time, and half of the first rendering is applied.
            draft = history.version(None)?;
            let Bundle { crds, written, .. } = loaded.bundle;
            loaded = LoadedSource {
                version: Some(draft.clone()),
                ..LoadedSource::of(Bundle { crds, written, ..draft.bundle()? })
            };
        }
        let effective =
            resumed.as_ref().map_or(if acts_as_update { Phase::UPDATE } else { name }, |journal| &journal.phase);
        let (is_draft_stored, plan) = (loaded.version.is_some(), Plan::new(loaded.bundle, how));
        let mut phase = match plan.phase(effective) {
            // Any release can be forgotten, even one whose plan cannot delete it.
            Err(_) if name == Phase::DELETE && options.allows(&flags::PURGE) && options.allows(&flags::KEEP_DATA) => {
                Phase::new(name, Vec::new())
            }
            phase => phase?.clone(),
        };
        // A failed install may have left objects that this one no longer has.
        if is_derived && phase.name == Phase::INIT && history.records.len() > usize::from(resumed.is_some()) {
            let applied =
                phase.steps.iter().position(|step| step.has_effect(|effect| matches!(effect, Effect::Apply(_))));
            phase.steps.insert(applied.map_or(0, |applied| applied + 1), Step::prune());
        }
        Self {
            kept_values: loaded.kept_values,
            fingerprint,
            ..Self::new(plan, phase, draft, history, options, resumed)
        }
        .rendered(arguments, is_draft_stored)
    }

    /// Returns the release to `revision`, or else to its last successful earlier version.
    pub fn rollback(revision: Option<u32>, history: History, how: Derivation, options: Options) -> Result<Self> {
        history.version(None)?;
        // A rollback that was cut short has added a revision, which must not shift the default.
        let resumed = history.unfinished().filter(|journal| options.resume && journal.revision == history.revision());
        let unfinished = history.cut_short().or(resumed).and_then(|journal| journal.rolled_back_to);
        let revision =
            revision.or(unfinished).or(history.rollback_target().map(|record| record.revision)).ok_or_else(|| {
                Failure::refused(format!(
                    "the release {} has no earlier successful revision to roll back to",
                    history.id.name
                ))
                .hint(format!(
                    "`{}` lists its revisions; name one to roll back to it anyway",
                    history.id.command("history")
                ))
            })?;
        let (target, rotated) = history.without_retired(history.version(Some(revision))?)?;
        let resumed = resumable(&history, &target, &target.spec.fingerprint(), &options)
            .filter(|journal| journal.rolled_back_to == Some(revision));
        let mut plan = Plan::new(target.bundle()?, how);
        plan.bundle.warnings.extend(rotated);
        let phase = plan.rollback(&target.objects()?);
        let arguments = options.arguments.resolve(&phase)?;
        let purpose = if options.undoes { Motive::Undo } else { Motive::Asked };
        Self { rolled_back_to: Some(revision), purpose, ..Self::new(plan, phase, target, history, options, resumed) }
            .rendered(arguments, true)
    }

    /// Runs steps that no source names, such as one hook event or a fix, on the release as it is stored.
    pub fn steps(name: &str, steps: Vec<Step>, loaded: LoadedSource, history: History, options: Options) -> Self {
        let phase = Phase { intent: Intent::Operate, ..Phase::new(name, steps) };
        let draft = loaded.draft();
        let resumed =
            resumable(&history, &draft, &draft.spec.fingerprint(), &options).filter(|journal| journal.phase == name);
        let plan = Plan::new(loaded.bundle, Derivation::default());
        Self::new(plan, phase, draft, history, options, resumed)
    }

    /// Runs a repair, on a release in whatever state. With an empty `history` it takes no lock.
    pub fn repair(name: &str, steps: Vec<Step>, loaded: LoadedSource, history: History, options: Options) -> Self {
        let keeping = if history.records.is_empty() { Keeping::Nothing } else { Keeping::Lock };
        let options = Options { resume: false, ..options }.allowing(&flags::SKIP_LINT, true);
        Self { keeping, purpose: Motive::Repair, ..Self::steps(name, steps, loaded, history, options) }
    }

    /// Marks an ordinary run as one that `doctor` chose.
    #[must_use]
    pub fn into_fix(self) -> Self {
        Self { purpose: if self.purpose == Motive::Asked { Motive::Fix } else { self.purpose }, ..self }
    }

    pub(super) fn is_repair(&self) -> bool {
        self.purpose == Motive::Repair
    }

    /// The version that the source would add, not yet numbered.
    pub fn draft(&self) -> &ReleaseVersion {
        &self.draft
    }

    /// What the guards are told of the run.
    pub(super) fn facts<'a>(&'a self, cluster: &'a Cluster, catalog: &'a Catalog) -> Result<RunFacts<'a>> {
        // A repair may be for a release whose records cannot be read.
        let needs_records = self.keeping == Keeping::Records || !self.plan.bundle.objects.is_empty();
        let recorded = if needs_records { self.history.objects()? } else { Vec::new() };
        let (settings, endpoint) = (cluster.settings(), cluster.endpoint());
        Ok(RunFacts {
            plan: &self.plan,
            phase: &self.phase,
            history: &self.history,
            draft: &self.draft,
            permissions: &self.options.permissions,
            spared: &self.options.spared,
            others: &self.others,
            purpose: self.purpose,
            rolled_back_to: self.rolled_back_to,
            context: (!settings.is_redirected).then_some(&endpoint.context),
            server: &endpoint.server,
            catalog,
            recorded: catalog
                .placed(recorded, &self.plan.bundle.release.namespace)
                .into_iter()
                .map(|object| (object.id(), object))
                .collect(),
            derived: Default::default(),
        })
    }

    /// The field manager that applies the release's objects.
    pub(super) fn manager(&self) -> &'static str {
        self.draft.store.store().manager()
    }

    /// Where its records and its lock are. The bundle says where its objects go.
    pub fn release(&self) -> &ReleaseId {
        &self.history.id
    }

    /// Whether the run ends by removing the release's records.
    pub(super) fn purges_history(&self) -> bool {
        self.phase.intent == Intent::Remove && self.options.allows(&flags::PURGE)
    }
}

/// Whether the journal is of the latest revision, and of the same source and values as `draft`.
fn is_of(journal: &Journal, history: &History, draft: &ReleaseVersion, fingerprint: &str) -> bool {
    journal.revision == history.revision()
        && journal.fingerprint == fingerprint
        && journal.subcharts.as_ref().zip(draft.subcharts.as_ref()).is_none_or(|(then, now)| then == now)
}

/// A run with other arguments is another run. A secret one is left out, since a stored digest could give it away.
fn fingerprint_of(draft: &ReleaseVersion, phase: &Phase, arguments: &Values) -> String {
    let open: Vec<_> =
        phase.parameters.iter().filter(|one| !one.is_secret).map(|one| arguments.get(&one.name)).collect();
    let source = draft.spec.fingerprint();
    if open.is_empty() { source } else { digest(json!([source, open]).to_string().as_bytes(), 32) }
}

fn resumable(history: &History, draft: &ReleaseVersion, fingerprint: &str, options: &Options) -> Option<Journal> {
    history
        .unfinished()
        .filter(|run| (options.resume || run.has_open_transfer()) && is_of(run, history, draft, fingerprint))
        .cloned()
}

/// Whether this same install was killed or interrupted, perhaps after its volume took the password that it generated.
fn is_install_cut_short(history: &History, draft: &ReleaseVersion) -> bool {
    let is_same = |run: &Journal| run.phase == Phase::INIT && is_of(run, history, draft, &draft.spec.fingerprint());
    history.deployed().is_none() && history.cut_short().is_some_and(is_same)
}
