//! Everything that can be known before the first write: each step's effects become changes, which the guards judge.

mod apply;
mod credentials;
mod custom;
mod delete;
mod diff;
mod effects;
mod exec;
mod hook_trial;
mod hooks;
mod past;
mod previewer;
mod proposals;
mod rbac;
mod release_data;
mod remarks;
mod repair;
mod report;
mod rollout;
mod rotation;
mod steps;
mod stuck_pods;
mod targets;
mod version;
mod volumes;
mod wait;

#[cfg(test)]
mod model;

use std::collections::HashMap;

use serde_json::json;
use tokio::time::Instant;

use self::custom::RevisionEffect;
use self::previewer::Previewer;
use super::request::{Keeping, Request};
use super::summary::Summary;
use super::work::{Namespace, Rollout, Sending, Task, Write};
use crate::cluster::{ApiVerb, Cluster};
use crate::guard::{self, Change, Cleared, Judgement, Operation, Safeguard};
use crate::manifest::{Kind, Object, ObjectId};
use crate::plan::{Intent, Targets};
use crate::release::{self, ReleaseVersion, StatusCode};
use crate::report::{Failure, Result};
use crate::snapshot::ClusterSnapshot;

pub struct Preview {
    pub summary: Summary,
    pub(super) cluster: Cluster,
    pub(super) request: Request,
    pub(super) tasks: Vec<Task>,
    pub(super) refusals: Vec<Failure>,
    /// The version that the run adds, if it deploys.
    pub(super) version: Option<ReleaseVersion>,
    /// The failed revision that a custom phase does not repair.
    pub(super) failed_before: Option<u32>,
    pub(super) namespace: Namespace,
    /// The deletion of the release's own namespace.
    pub(super) last_deletion: Option<Cleared>,
    /// Each object that exists, as it was read.
    pub(super) previewed: HashMap<ObjectId, Object>,
    /// What has to be gone before the first step.
    pub(super) awaited: Vec<Object>,
    /// Why the guards leave the whole release as it is.
    pub kept: Option<String>,
    pub(super) made_at: Instant,
}

/// A preview that could not be finished, with what it had found by then.
#[derive(Clone)]
pub struct Halted {
    pub failure: Failure,
    pub summary: Box<Summary>,
}

/// What is known of a run once all its steps are worked out.
struct Resolved {
    tasks: Vec<Task>,
    namespace: Namespace,
    failed_before: Option<u32>,
    intent: Intent,
    version: Option<ReleaseVersion>,
    outcome: Judgement,
}

impl From<Failure> for Halted {
    fn from(failure: Failure) -> Self {
        Self { failure, summary: Box::default() }
    }
}

impl Request {
    /// Reads the cluster, and changes nothing. What the guards refuse is kept for [`Preview::verdict`].
    pub async fn preview(mut self, cluster: &Cluster, snapshot: ClusterSnapshot) -> Result<Preview, Halted> {
        self.phase.check()?;
        self.tell_secrets(cluster.secrets());
        Box::pin(volumes::keys::inherit(&mut self, cluster, snapshot.share())).await?;
        let catalog = cluster.catalog();
        let facts = self.facts(cluster, &catalog)?;
        let mut cx = Previewer::new(cluster, snapshot, &self, &facts);
        let resolved = resolve(&mut cx).await;

        let previewed = cx.snapshot.all_found().map(|live| (live.id(), live.clone())).collect();
        let Previewer { report, last_deletion, .. } = cx;
        let (summary, refusals) = report.finish(cluster.secrets());
        let Resolved { tasks, namespace, failed_before, intent, version, outcome } = match resolved {
            Ok(resolved) => resolved,
            Err(failure) => return Err(Halted { failure, summary: Box::new(summary) }),
        };
        let awaited = |safeguard| if let Safeguard::AwaitGone(objects) = safeguard { objects } else { Vec::new() };
        self.phase.intent = intent;
        Ok(Preview {
            summary,
            cluster: cluster.clone(),
            request: self,
            tasks,
            refusals,
            version,
            failed_before,
            namespace,
            last_deletion,
            previewed,
            awaited: outcome.safeguards.into_iter().flat_map(awaited).collect(),
            kept: outcome.kept,
            made_at: Instant::now(),
        })
    }
}

async fn resolve(cx: &mut Previewer<'_>) -> Result<Resolved> {
    let (cluster, request, snapshot) = (cx.cluster, cx.request, cx.snapshot.share());
    for warning in &request.plan.bundle.warnings {
        cx.report.warn(warning.clone());
    }
    expect_others(cx);
    let namespace = Kind::Namespace.global(&request.release().namespace);
    let likely = rbac::likely(cx);
    let (read, namespace, for_records, _) = tokio::join!(
        read_ahead(cx),
        cluster.get(&namespace),
        rbac::missing_for_records(cluster, &snapshot, request),
        snapshot.missing_permissions(cluster, likely),
    );
    read?;
    volumes::prepare(cx).await?;
    let start = cx.ask(guard::judge_start).await?;
    cx.report.take_notices(start.notices);
    start.refusals.into_iter().next().map_or(Ok(()), Err)?;

    let tasks = steps::visit_all(cx).await?;
    if request.phase.intent == Intent::Remove && !request.options.purges_data() {
        delete::list_kept_data(cx).await?;
    }
    let mut outcome = cx.ask(guard::judge_outcome).await?;
    cx.report.take_notices(std::mem::take(&mut outcome.notices));
    cx.report.refusals.splice(..0, outcome.refusals.drain(..));
    // With no permission to read it, the namespace is taken to be there.
    let exists = !matches!(namespace, Ok(None)) || request.others.has_namespace(&request.release().namespace);
    let namespace = settle_namespace(cx, exists).await?;
    let revision_effect = custom::revision_effect(cx);
    let intent = if revision_effect == RevisionEffect::Unchanged { Intent::Operate } else { request.phase.intent };
    let version = (intent == Intent::Deploy).then(|| version::next(cx));
    if let Some(Err(failure)) = version.as_ref().map(|version| version.store.store().encode(version)) {
        cx.report.refuse(failure);
    }
    rbac::check(cx, &namespace, for_records?).await?;
    remarks::add(cx, intent);
    cx.report.summary.not_checked.extend(request.history.damage_met().map(|failure| failure.message.clone()));
    let failed_before =
        if let RevisionEffect::AfterFailure(revision) = revision_effect { Some(revision) } else { None };
    Ok(Resolved { tasks, namespace, failed_before, intent, version, outcome })
}

impl Preview {
    pub fn request(&self) -> &Request {
        &self.request
    }

    /// The guards' refusals as one failure, if there are any.
    pub fn verdict(&self) -> Result<()> {
        Failure::joined(&self.refusals)
    }

    pub fn takes_checkpoint(&self) -> bool {
        self.tasks.iter().any(|task| task.journal_key.starts_with(crate::plan::Step::CHECKPOINT))
    }

    /// Whether it runs hooks or commands, after which the cluster may hold anything.
    pub fn runs_code(&self) -> bool {
        self.tasks.iter().any(|task| !task.is_skipped() && task.runs_code())
    }

    /// Whether it deploys a release that is not deployed now, which is work to do even if no object changes.
    pub fn repairs(&self) -> bool {
        let is_deployed = self.request.history.latest().is_some_and(|latest| latest.code == StatusCode::Deployed);
        self.version.is_some() && self.failed_before.is_none() && !is_deployed
    }

    pub fn age(&self) -> std::time::Duration {
        self.made_at.elapsed()
    }

    /// Whether a deletion is the very first thing that happens.
    pub(super) fn starts_by_deleting(&self) -> bool {
        let first = self.tasks.iter().find(|task| !task.is_skipped());
        self.awaited.is_empty()
            && first.is_some_and(|task| task.deletes() && task.delay.is_zero() && task.follows_failure_of.is_none())
    }

    /// As a journal names them.
    pub fn steps_to_run(&self) -> impl Iterator<Item = &str> {
        self.tasks.iter().filter(|task| !task.is_skipped()).map(|task| task.journal_key.as_str())
    }

    /// Works out a restart or a scaling against the cluster as it is now.
    pub(super) async fn late_rollout(&self, targets: &Targets, replicas: Option<u32>) -> Result<(Rollout, Summary)> {
        let catalog = self.cluster.catalog();
        let facts = self.request.facts(&self.cluster, &catalog)?;
        let mut cx = Previewer::new(&self.cluster, ClusterSnapshot::new(catalog.clone()), &self.request, &facts);
        let rollout = rollout::resolve(&mut cx, targets, replicas).await?;
        let (summary, refusals) = cx.report.finish(self.cluster.secrets());
        Failure::joined(&refusals).map(|()| (rollout, summary))
    }
}

fn expect_others(cx: &mut Previewer<'_>) {
    let others = &cx.request.others;
    cx.projection.new_definitions.extend(others.definitions().cloned());
    // A revision would record them as its own. A delete adds none, and has to know who still uses its objects.
    if cx.request.phase.intent == Intent::Remove {
        for object in &others.applied {
            cx.projection.apply(object.clone());
        }
        for id in &others.removed {
            cx.projection.remove(id);
        }
    }
}

/// Reads, in one round, all the objects that the steps are known to need.
async fn read_ahead(cx: &mut Previewer<'_>) -> Result<()> {
    let bundle = &cx.request.plan.bundle;
    let mut objects = cx.facts.placed(bundle.all_objects());
    objects.extend(cx.facts.recorded.values().cloned());
    objects.extend(bundle.credentials().map(Object::stub));
    // To ask is to have it read in the same round.
    volumes::ask_ahead(cx);
    match cx.request.phase.intent {
        Intent::Deploy => apply::autoscaling::ask_ahead(cx),
        Intent::Remove => {
            release_data::ask_ahead(&cx.scene());
            proposals::ask_ahead(&cx.scene());
        }
        _ => {}
    }
    cx.read(&objects).await?;
    // A container may print a password, and a manifest may repeat one outside its Secret.
    cx.cluster.secrets().add_objects(cx.snapshot.all_found().filter(|live| live.kind() == Kind::Secret));
    Ok(())
}

/// How the release's namespace comes to be there.
async fn settle_namespace(cx: &mut Previewer<'_>, exists: bool) -> Result<Namespace> {
    let release = cx.request.release();
    Ok(match cx.own_namespace.take() {
        _ if cx.request.keeping == Keeping::Nothing => Namespace::Absent,
        _ if exists => Namespace::Present,
        Some(write) => Namespace::ToCreate(Box::new(write)),
        None if cx.request.phase.intent == Intent::Remove => Namespace::Absent,
        None => {
            let mut made =
                Object::from(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": release.namespace}}));
            release::set_ownership_label(&mut made, release);
            let earlier = std::mem::take(&mut cx.report.refusals);
            let cleared = cx.clear(Change { id: made.id(), live: None, operation: Operation::CreateNamespace }).await?;
            // A missing namespace may well be the cause of the other refusals, so it is told first.
            cx.report.refusals.extend(earlier);
            cleared.map_or(Namespace::Absent, |cleared| {
                cx.need(ApiVerb::Patch, cleared.id());
                Namespace::ToCreate(Box::new(Write::new(cleared, Sending::new(made, cx.manager()))))
            })
        }
    })
}
