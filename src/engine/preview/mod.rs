//! Everything that can be known before the first write: each step's effects become changes, which the guards judge.

mod apply;
mod credentials;
mod custom;
mod delete;
mod diff;
mod effects;
mod exec;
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
mod steps;
mod stuck_pods;
mod targets;
mod version;
mod wait;

#[cfg(test)]
mod model;

use std::collections::HashMap;

use jiff::Timestamp;
use serde_json::json;

use self::custom::RevisionEffect;
use self::previewer::Previewer;
use super::event::{Event, Events};
use super::request::{Keeping, Request};
use super::summary::Summary;
use super::work::{Namespace, Rollout, Sending, Task, Write};
use crate::cluster::{Cluster, Verb};
use crate::guard::{self, Change, Cleared, Operation};
use crate::manifest::{Kind, Mask, Object, ObjectId};
use crate::plan::{Intent, Targets};
use crate::release::{self, ReleaseVersion};
use crate::report::{Failure, Result};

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
    /// The UID and resource version of each object that exists.
    pub(super) previewed: HashMap<ObjectId, (String, String)>,
    pub(super) made_at: Timestamp,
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
    pub async fn preview_again(mut self, cluster: &Cluster, events: &Events) -> Result<Preview> {
        self.phase.check()?;
        events.hide(self.secrets.clone());
        let (catalog, made_at) = (cluster.catalog(), Timestamp::now());
        let facts = self.facts(cluster, &catalog)?;
        let mut cx = Previewer::new(cluster, &self, &facts, events);
        let snapshot = cx.snapshot.share();
        expect_others(&mut cx);
        let namespace = Kind::Namespace.global(&self.release().namespace);
        let (read, namespace, for_records) = tokio::join!(
            read_ahead(&mut cx),
            cluster.get(&namespace),
            rbac::missing_for_records(cluster, &snapshot, &self)
        );
        read?;
        let judgement = cx.ask(guard::judge_run).await?;
        cx.report.take_notices(judgement.notices);
        judgement.refusals.into_iter().next().map_or(Ok(()), Err)?;

        let tasks = steps::visit_all(&mut cx).await?;
        if self.phase.intent == Intent::Remove && !self.options.purges_data() {
            delete::list_kept_data(&mut cx).await?;
        }
        // With no permission to read it, the namespace is taken to be there.
        let exists = !matches!(namespace, Ok(None)) || self.expected.has_namespace(&self.release().namespace);
        let namespace = settle_namespace(&mut cx, exists).await?;
        let revision_effect = custom::revision_effect(&mut cx);
        let intent = if revision_effect == RevisionEffect::Unchanged { Intent::Operate } else { self.phase.intent };
        let version = (intent == Intent::Deploy).then(|| version::next(&cx));
        if let Some(Err(failure)) = version.as_ref().map(|version| version.store.store().encode(version)) {
            cx.report.refuse(failure);
        }
        rbac::check(&mut cx, &namespace, for_records?).await?;
        remarks::add(&mut cx, intent);

        let state = |live: &Object| (live.id(), (live.uid().to_owned(), live.resource_version().to_owned()));
        let previewed = cx.snapshot.all_found().map(state).collect();
        let Previewer { report, last_deletion, .. } = cx;
        let (summary, refusals) = report.finish();
        let (cluster, failed_before) = (
            cluster.clone(),
            if let RevisionEffect::AfterFailure(revision) = revision_effect { Some(revision) } else { None },
        );
        self.phase.intent = intent;
        Ok(Preview {
            summary,
            cluster,
            request: self,
            tasks,
            refusals,
            version,
            failed_before,
            namespace,
            last_deletion,
            previewed,
            made_at,
        })
    }
}

impl Preview {
    pub fn request(&self) -> &Request {
        &self.request
    }

    /// Whether it runs hooks or commands, after which the cluster may hold anything.
    pub fn runs_code(&self) -> bool {
        self.tasks.iter().any(|task| !task.is_skipped() && task.runs_code())
    }

    pub fn age(&self) -> std::time::Duration {
        crate::report::age(self.made_at)
    }

    /// As a journal names them.
    pub fn steps_to_run(&self) -> impl Iterator<Item = &str> {
        self.tasks.iter().filter(|task| !task.is_skipped()).map(|task| task.journal_key.as_str())
    }

    /// Works out a restart or a scaling against the cluster as it is now. It may delete only what was approved.
    pub(super) async fn late_rollout(&self, targets: &Targets, replicas: Option<u32>) -> Result<Rollout> {
        let (catalog, quiet) = (self.cluster.catalog(), Events::quiet());
        let facts = self.request.facts(&self.cluster, &catalog)?;
        let mut cx = Previewer::new(&self.cluster, &self.request, &facts, &quiet);
        let rollout = rollout::resolve(&mut cx, targets, replicas).await?;
        let (summary, refusals) = cx.report.finish();
        refusals.into_iter().next().map_or(Ok(()), Err)?;
        summary.check_within(&self.summary).map(|()| rollout)
    }
}

fn expect_others(cx: &mut Previewer<'_>) {
    let expected = &cx.request.expected;
    cx.projection.new_definitions.extend(expected.definitions().cloned());
    // A revision would record them as its own. A delete adds none, and has to know who still uses its objects.
    if cx.request.phase.intent == Intent::Remove {
        expected.applied.iter().for_each(|object| cx.projection.apply(object.clone()));
        expected.removed.iter().for_each(|id| cx.projection.remove(id));
    }
}

/// Reads, in one round, all the objects that the steps are known to need.
async fn read_ahead(cx: &mut Previewer<'_>) -> Result<()> {
    let bundle = &cx.request.plan.bundle;
    let mut objects = cx.facts.placed(bundle.all_objects());
    objects.extend(cx.facts.recorded.values().cloned());
    objects.extend(bundle.credentials().map(Object::stub));
    // To ask is to have it read in the same round.
    match cx.request.phase.intent {
        Intent::Deploy => apply::autoscaling::ask_ahead(cx),
        Intent::Remove => release_data::ask_ahead(&cx.scene()),
        _ => {}
    }
    cx.read(&objects).await?;
    // A container may print a password, and a manifest may repeat one outside its Secret.
    cx.events.hide(Mask::for_logs(bundle.all_objects().chain(cx.snapshot.all_found())));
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
                cx.need(Verb::Patch, cleared.id());
                Namespace::ToCreate(Box::new(Write::new(cleared, Sending::new(made, cx.manager()))))
            })
        }
    })
}
