//! Everything that can be known before the first write.

mod previewer;
mod summary;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
pub(super) use previewer::Previewer;
pub use summary::{Change, ChangeKind, Kept, Removal, Summary};

use super::action::{self, Doomed, Work, Write};
use super::{Event, Events, Options, Request, guard};
use crate::cluster::Cluster;
use crate::manifest::{Fields, Kind, Mask, Object, ObjectId, yaml};
use crate::plan::{Action, Intent, Step};
use crate::release::{ReleaseVersion, RunOptions, StepRecord, StepState, digest};
use crate::report::{Failure, Result, abridge};

pub struct Preview {
    pub summary: Summary,
    pub(super) cluster: Cluster,
    pub(super) request: Request,
    pub(super) tasks: Vec<Task>,
    pub(super) refusals: Vec<Failure>,
    /// The version that the run adds, if it deploys.
    pub(super) version: Option<ReleaseVersion>,
    pub(super) namespace: Namespace,
    pub(super) doomed_namespace: Option<Doomed>,
    /// The UID and resource version of each object that exists.
    pub(super) previewed: HashMap<ObjectId, (String, String)>,
    pub(super) made_at: Timestamp,
}

/// The release's namespace, which holds its lock and records.
pub(super) enum Namespace {
    Present,
    ToCreate(Box<Write>),
    /// Only a delete or a repair can run without it, and then leaves no record.
    Absent,
}

/// A step, with everything it will act on worked out.
pub(super) struct Task {
    pub title: String,
    pub depth: usize,
    pub delay: Duration,
    pub timeout: Duration,
    pub work: Work,
    /// Names the step across runs, though flags may add or drop others around it.
    pub key: String,
    /// How it stood when the run being resumed stopped.
    pub earlier: Option<StepRecord>,
}

impl Request {
    /// Reads the cluster, and changes nothing. What the guards refuse is kept for [`Preview::verdict`].
    pub async fn preview(self, cluster: &Cluster, events: &Events) -> Result<Preview> {
        self.plan.bundle.warnings.iter().for_each(|warning| events.warn(warning));
        let preview = self.preview_again(cluster, events).await?;
        let (source, namespace) =
            (preview.request.plan.bundle.source.clone(), preview.request.release().namespace.clone());
        events.emit(Event::Preview { source, namespace, summary: preview.summary.clone() });
        Ok(preview)
    }

    /// Like [`Self::preview`], without repeating what the user has been shown.
    pub async fn preview_again(self, cluster: &Cluster, events: &Events) -> Result<Preview> {
        guard::pinning::check(&self.plan.bundle, cluster.settings())?;
        guard::state::check(&self)?;
        let (mut cx, made_at) = (Previewer::new(cluster, &self, events)?, Timestamp::now());
        let namespace = Kind::Namespace.global(&cx.release.namespace);
        let (read, namespace) = tokio::join!(read_ahead(&mut cx), cluster.get(&namespace));
        read?;
        guard::lint::check(&mut cx)?;

        let mut tasks = Vec::new();
        for step in self.phase.steps.iter().chain(&closing_steps(&self)) {
            visit(&mut cx, step, 0, None, &mut tasks).await?;
        }
        if self.phase.intent == Intent::Remove && !self.options.purges_data() {
            guard::holdings::list_as_kept(&mut cx).await?;
        }
        // With no right to read it, the namespace is taken to be there.
        let namespace = guard::namespace::settle(&mut cx, !matches!(namespace, Ok(None)));
        let version = (self.phase.intent == Intent::Deploy).then(|| next_version(&cx));
        if let Some(Err(failure)) = version.as_ref().map(|version| version.store.store().encode(version)) {
            cx.refuse(failure);
        }
        guard::rights::check(&mut cx, &namespace).await?;
        add_remarks(&mut cx);

        let previewed = cx
            .existing()
            .map(|live| (live.id(), (live.uid().to_owned(), live.resource_version().to_owned())))
            .collect();
        let Previewer { summary, refusals, doomed_namespace, .. } = cx;
        Ok(Preview {
            summary,
            cluster: cluster.clone(),
            request: self,
            tasks,
            refusals,
            version,
            namespace,
            doomed_namespace,
            previewed,
            made_at,
        })
    }
}

/// Reads, in one round, all the objects that the steps are known to need.
async fn read_ahead(cx: &mut Previewer<'_>) -> Result<()> {
    let bundle = &cx.request.plan.bundle;
    let mut objects = cx.placed(bundle.all_objects());
    objects.extend(cx.recorded.values().cloned());
    let steps = cx.request.plan.phases.values().flat_map(|phase| phase.in_order());
    let credentials =
        steps.filter_map(|step| if let Action::CreateCredentials(made) = &step.action { Some(made) } else { None });
    let credentials: Vec<_> = credentials.flat_map(|made| made.secrets.keys()).map(Object::stub).collect();
    objects.extend(credentials.iter().cloned());
    cx.read(&objects).await?;

    // A container may print a password, and a manifest may repeat one outside its Secret.
    cx.events.hide(Mask::for_logs(bundle.all_objects().chain(cx.existing())));
    Ok(())
}

/// What every delete ends with, whatever its source says.
fn closing_steps(request: &Request) -> Vec<Step> {
    let bundle = &request.plan.bundle;
    let has_hooks = !bundle.hooks.is_empty() || !bundle.jobs_of_steps().is_empty();
    let cleans = request.phase.intent == Intent::Remove && bundle.written.is_some() && has_hooks;
    let steps = [(cleans, Action::CleanHooks), (request.purges_history(), Action::Purge)];
    steps.into_iter().filter(|(wanted, _)| *wanted).map(|(_, action)| Step::new(action, "")).collect()
}

/// `skipped` is why the step's parent, and so the step, does not run.
async fn visit(
    cx: &mut Previewer<'_>,
    step: &Step,
    depth: usize,
    skipped: Option<&'static str>,
    tasks: &mut Vec<Task>,
) -> Result<()> {
    let all_exist = skipped.is_none() && step.skip_if_exists && action::all_exist(cx, &step.action).await?;
    let skips_children = skipped.or(all_exist.then_some("its parent step is skipped"));
    for pre in &step.pre {
        Box::pin(visit(cx, pre, depth + 1, skips_children, tasks)).await?;
    }
    let title = step.title();
    let namesakes = tasks.iter().filter(|task| task.title == title).count();
    let key = digest(format!("{title} {namesakes}").as_bytes(), 6);
    let journal = cx.request.resumed.iter().flat_map(|journal| journal.steps.iter().enumerate());
    // A wait that has moved may be for other objects, and does no harm when repeated.
    let is_same = |(index, _): &(usize, _)| *index == tasks.len() || !matches!(step.action, Action::WaitReady { .. });
    let earlier = journal.filter(|(_, earlier)| earlier.title == title).nth(namesakes).filter(is_same);
    let earlier = earlier.map(|(_, earlier)| earlier.clone());
    let is_done = earlier.as_ref().is_some_and(|earlier| earlier.state == StepState::Done);
    let work = match (skipped.or(cx.request.is_past(step)), is_done) {
        (Some(reason), _) => Work::Skip(reason.into()),
        (None, true) => Work::DoneEarlier,
        (None, false) => action::preview(cx, step).await?,
    };
    let work = if all_exist && !is_done { Work::Skip("already exists".into()) } else { work };
    cx.is_disturbed |= work.may_change_anything();
    let plan_timeout = cx.request.plan.bundle.written.as_ref().and_then(|written| written.timeout);
    let timeout = cx.options.timeout.or(step.timeout).or(plan_timeout).unwrap_or(Options::DEFAULT_TIMEOUT);
    tasks.push(Task { title, depth, delay: step.delay, timeout, work, key, earlier });
    for post in &step.post {
        Box::pin(visit(cx, post, depth + 1, skips_children, tasks)).await?;
    }
    Ok(())
}

fn next_version(cx: &Previewer<'_>) -> ReleaseVersion {
    let request = cx.request;
    if let (Some(_), Ok(unfinished)) = (&request.resumed, request.history.version(None)) {
        return unfinished;
    }
    let mut version = request.draft.clone();
    let spec = Arc::make_mut(&mut version.spec);
    spec.version = request.history.next_revision();
    spec.options = RunOptions {
        disable_hooks: request.plan.derivation.no_hooks,
        recreate: request.plan.derivation.recreate,
        timeout: cx.options.timeout.unwrap_or(Options::DEFAULT_TIMEOUT).as_secs(),
        purge: cx.options.purge,
        dry_run: false,
    };
    if spec.plan.is_some() {
        let mut objects = cx.recorded.clone();
        // A deleted release's record still names what its delete removed.
        objects.retain(|id, _| !cx.removed.contains(id) && (request.history.is_installed() || cx.live(id).is_some()));
        objects.extend(cx.applied.clone());
        spec.manifest = yaml::to_stream(objects.values().map(Object::json));
    }
    version.status.version = spec.version;
    version
}

fn add_remarks(cx: &mut Previewer<'_>) {
    let request = cx.request;
    cx.summary.remarks.splice(0..0, request.phase.remarks.iter().cloned());
    if let Some(revision) = request.rolled_back_to {
        cx.remark(format!("rolling back to revision {revision}"));
    }
    if request.phase.intent == Intent::Deploy && !request.kept_values.is_empty() {
        cx.remark(format!(
            "keeping earlier values: {} (--reset-values forgets them)",
            abridge(&request.kept_values, 12)
        ));
    }
    if cx.options.resume && request.resumed.is_none() {
        cx.remark(
            "there is no unfinished run of this same plan to resume, so this one starts from the beginning".into(),
        );
    }
    if request.plan.bundle.written.is_some() && request.phase.intent != Intent::Operate {
        let named: std::collections::HashSet<_> =
            cx.placed(&request.plan.bundle.objects).iter().map(Object::id).collect();
        let is_orphan = |id: &&_| !named.contains(*id) && cx.live(id).is_some();
        let orphans: Vec<_> = cx.recorded.keys().filter(is_orphan).map(|id| cx.shown(id)).collect();
        if !orphans.is_empty() {
            cx.remark(format!(
                "no step names {} any more; plans never prune, so add a `delete` step",
                abridge(&orphans, 8)
            ));
        }
    }
}
