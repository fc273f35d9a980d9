//! Everything that can be known before the first write.

mod past;
mod previewer;
mod remarks;
mod summary;
mod version;

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;
pub(super) use previewer::Previewer;
pub use summary::{Change, ChangeKind, Kept, Removal, Summary};

use super::action::{self, Doomed, Work, Write};
use super::{Event, Events, Options, Request, guard};
use crate::cluster::Cluster;
use crate::manifest::{Kind, Mask, Object, ObjectId};
use crate::plan::{Action, Intent, Step};
use crate::release::{ReleaseVersion, StepRecord, StepState, digest};
use crate::report::{Failure, Result};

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
        self.phase.check()?;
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
        let version = (self.phase.intent == Intent::Deploy).then(|| version::next(&cx));
        if let Some(Err(failure)) = version.as_ref().map(|version| version.store.store().encode(version)) {
            cx.refuse(failure);
        }
        guard::rights::check(&mut cx, &namespace).await?;
        remarks::add(&mut cx);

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
    objects.extend(bundle.credentials().map(Object::stub));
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
    // Objects that the run being resumed made are no reason to skip what it still owed them.
    let has_begun = earlier_record(cx, step, tasks)
        .is_some_and(|earlier| !matches!(earlier.state, StepState::Pending | StepState::Skipped));
    let all_exist = skipped.is_none() && step.skip_if_exists && action::all_exist(cx, &step.action).await?;
    let skips_children = skipped.or((all_exist && !has_begun).then_some("its parent step is skipped"));
    for pre in &step.pre {
        Box::pin(visit(cx, pre, depth + 1, skips_children, tasks)).await?;
    }
    let (title, earlier) = (step.title(), earlier_record(cx, step, tasks));
    let key = digest(format!("{title} {}", namesakes(&title, tasks)).as_bytes(), 6);
    let is_done = earlier.as_ref().is_some_and(|earlier| earlier.state == StepState::Done);
    let skipped = if skipped.is_some() { skipped } else { past::reason(cx, step).await? };
    let work = match (skipped, is_done) {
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

fn namesakes(title: &str, tasks: &[Task]) -> usize {
    tasks.iter().filter(|task| task.title == title).count()
}

/// How the step that follows `tasks` stood when the run being resumed stopped.
fn earlier_record(cx: &Previewer<'_>, step: &Step, tasks: &[Task]) -> Option<StepRecord> {
    let (title, journal) = (step.title(), cx.request.resumed.as_ref()?);
    let mut alike = journal.steps.iter().enumerate().filter(|(_, earlier)| earlier.title == title);
    let (index, earlier) = alike.nth(namesakes(&title, tasks))?;
    // A wait that has moved may be for other objects, and does no harm when repeated.
    (index == tasks.len() || !matches!(step.action, Action::WaitReady { .. })).then(|| earlier.clone())
}
