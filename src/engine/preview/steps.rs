//! Goes through a phase's steps in the order that they run, and makes a task of each.

use std::collections::HashMap;

use super::previewer::{LatePrune, Previewer};
use super::{effects, past, volumes};
use crate::engine::options::Options;
use crate::engine::request::Request;
use crate::engine::work::{Course, Task};
use crate::plan::{Awaited, Deletion, Effect, Intent, Phase, Step, StepId, VolumeEffect, Wait};
use crate::release::{StepRecord, StepState, digest};
use crate::report::Result;
use std::ops::Range;

#[derive(Default)]
struct Tasks<'a> {
    done: Vec<Task>,
    /// Within an `on_failure`: the tasks that it is for.
    failed: Option<Range<usize>>,
    /// How many of the tasks so far have each journal key, and each id.
    keys: HashMap<String, usize>,
    ids: HashMap<StepId, usize>,
    /// The steps of the run being resumed, by journal key, each with its place.
    earlier: HashMap<&'a str, Vec<(usize, &'a StepRecord)>>,
}

pub async fn visit_all(cx: &mut Previewer<'_>) -> Result<Vec<Task>> {
    let (request, mut tasks) = (cx.request, Tasks::default());
    for (index, record) in request.resumed.iter().flat_map(|journal| &journal.steps).enumerate() {
        tasks.earlier.entry(&record.title).or_default().push((index, record));
    }
    let prunes = |effect: &&Effect| matches!(effect, Effect::Delete(Deletion::Dropped));
    if request.phase.effects().skip_while(|effect| !prunes(effect)).any(awaits_readiness) {
        cx.late_prune = LatePrune::Possible;
    }
    // A chart's CRDs are installed before the run proper, so their step stays the first.
    let installs_crds = |step: &&Step| step.has_effect(|effect| matches!(effect, Effect::InstallCrds(_)));
    let (crds, own) = request.phase.steps.split_at(request.phase.steps.iter().take_while(installs_crds).count());
    for step in crds.iter().chain(&Box::pin(volumes::opening_steps(cx)).await?).chain(own) {
        for step in volumes::step_before(cx, step).iter().chain([step]) {
            visit(cx, step, 0, None, &mut tasks).await?;
        }
    }
    let (late_prune, prune) = (std::mem::take(&mut cx.late_prune), Step::prune());
    if late_prune == LatePrune::Due || late_prune == LatePrune::Possible && tasks.earlier_record(&prune).is_some() {
        visit(cx, &prune, 0, None, &mut tasks).await?;
    }
    for step in &closing_steps(request) {
        visit(cx, step, 0, None, &mut tasks).await?;
    }
    if !request.phase.on_failure.is_empty() {
        visit_on_failure(cx, &request.phase.name, &request.phase.on_failure, 0, 0..tasks.done.len(), &mut tasks)
            .await?;
    }
    Box::pin(volumes::conclude(cx, &mut tasks.done)).await?;
    Ok(tasks.done)
}

/// What a phase ends with, whatever its own steps are.
fn closing_steps(request: &Request) -> Vec<Step> {
    let bundle = &request.plan.bundle;
    let has_hooks = !bundle.hooks.is_empty() || !bundle.jobs_of_steps().is_empty();
    let cleans = request.phase.intent == Intent::Remove && bundle.is_plan() && has_hooks;
    let purge = request.purges_history().then(|| Step::of("purge", Effect::Delete(Deletion::Data), ""));
    // Only a phase that is meant to cover the whole release prunes by itself.
    let is_whole = [Phase::INIT, Phase::UPDATE, Phase::DELETE].contains(&request.phase.name.as_str());
    let prunes = bundle.is_plan()
        && bundle.written.as_ref().is_some_and(|written| written.prunes && is_whole || request.options.prune);
    prunes.then(Step::prune).into_iter().chain(cleans.then(Step::clean_hooks)).chain(purge).collect()
}

/// `skipped` is why the step's parent, and so the step, does not run.
async fn visit(
    cx: &mut Previewer<'_>,
    step: &Step,
    depth: usize,
    skipped: Option<&'static str>,
    tasks: &mut Tasks<'_>,
) -> Result<()> {
    let (first, skipped) = (tasks.done.len(), skipped.or(step.is_ruled_out.then_some("its `when` is false")));
    // Objects that the run being resumed made are no reason to skip what it still owed them.
    let has_begun = tasks.earlier_record(step).is_some_and(StepRecord::has_begun);
    let all_exist = skipped.is_none() && step.skip_if_exists && effects::all_exist(cx, step).await?;
    let skips_children = skipped.or((all_exist && !has_begun).then_some("its parent step is skipped"));
    for pre in &step.pre {
        Box::pin(visit(cx, pre, depth + 1, skips_children, tasks)).await?;
    }

    let earlier = tasks.earlier_record(step).filter(|_| tasks.failed.is_none()).cloned();
    // That step is there only when there is something to start again.
    let is_repeated = step.has_effect(|effect| matches!(effect, Effect::Volumes(VolumeEffect::Start)));
    let is_done = earlier.as_ref().is_some_and(|earlier| earlier.state == StepState::Done) && !is_repeated;
    let skipped = if skipped.is_some() { skipped } else { past::reason(cx, step).await? };
    let course = match (skipped, is_done) {
        (Some(reason), _) => Course::Skip(reason.into()),
        (None, true) => Course::DoneEarlier,
        (None, false) => effects::resolve(cx, step).await?,
    };
    let course = if all_exist && !is_done { Course::Skip("already exists".into()) } else { course };

    if let Some(sentence) = step.confirm.as_ref().filter(|_| matches!(course, Course::Run(_))) {
        cx.report.summary.confirmations.push(sentence.clone());
    }

    let plan_timeout = cx.request.plan.bundle.written.as_ref().and_then(|written| written.timeout);
    let timeout = cx.request.options.timeout.or(step.timeout).or(plan_timeout).unwrap_or(Options::DEFAULT_TIMEOUT);
    let journal_key = step.journal_key();
    let key = digest(format!("{journal_key} {}", count_in(&mut tasks.keys, journal_key.clone())).as_bytes(), 6);
    let id = step.id.numbered(count_in(&mut tasks.ids, step.id.clone()));
    let task = Task {
        id,
        title: step.title(),
        journal_key,
        key,
        depth,
        delay: step.delay,
        timeout,
        retries: step.retries,
        course,
        follows_failure_of: tasks.failed.clone(),
        earlier,
    };
    cx.projection.has_run_code |= task.runs_code();
    tasks.done.push(task);

    for post in &step.post {
        Box::pin(visit(cx, post, depth + 1, skips_children, tasks)).await?;
    }
    let may_fail = tasks.done.iter().skip(first).any(|task| matches!(task.course, Course::Run(_)));
    if may_fail && !step.on_failure.is_empty() {
        Box::pin(visit_on_failure(cx, &step.title(), &step.on_failure, depth + 1, first..tasks.done.len(), tasks))
            .await?;
    }
    Ok(())
}

/// The steps that follow know nothing of these, and neither do the diff and the record.
async fn visit_on_failure(
    cx: &mut Previewer<'_>,
    title: &str,
    steps: &[Step],
    depth: usize,
    failed: Range<usize>,
    tasks: &mut Tasks<'_>,
) -> Result<()> {
    let (uncertain, outer) = (cx.projection.after_a_failure(), tasks.failed.replace(failed));
    let projection = std::mem::replace(&mut cx.projection, uncertain);
    let (changes, removals) = (cx.report.summary.changes.len(), cx.report.summary.removals.len());
    for rescue in steps {
        visit(cx, rescue, depth, None, tasks).await?;
    }
    (cx.projection, tasks.failed) = (projection, outer);
    cx.report.summary.changes.truncate(changes);
    let condition = format!("if `{title}` fails");
    for removal in cx.report.summary.removals.iter_mut().skip(removals) {
        removal.detail =
            Some(removal.detail.iter().fold(format!("only {condition}"), |only, detail| format!("{only}; {detail}")));
    }
    let titles: Vec<_> = steps.iter().filter(|rescue| !rescue.is_ruled_out).map(Step::title).collect();
    cx.report
        .remarks
        .extend((!titles.is_empty()).then(|| format!("{condition}, the run ends with: {}", titles.join(", "))));
    Ok(())
}

fn awaits_readiness(effect: &Effect) -> bool {
    matches!(effect, Effect::Wait(Wait { until, .. }) if *until != Awaited::Gone)
}

/// Counts the key, and gives how often it was seen before.
fn count_in<K: std::hash::Hash + Eq>(counts: &mut HashMap<K, usize>, key: K) -> usize {
    let count = counts.entry(key).or_default();
    std::mem::replace(count, *count + 1)
}

impl Tasks<'_> {
    /// How the step, were it the next, stood when the run being resumed stopped.
    fn earlier_record(&self, step: &Step) -> Option<&StepRecord> {
        let key = step.journal_key();
        let (index, earlier) = *self.earlier.get(key.as_str())?.get(self.keys.get(&key).copied().unwrap_or(0))?;
        // A wait that has moved may be for other objects, and does no harm when repeated.
        (index == self.done.len() || !step.has_effect(awaits_readiness)).then_some(earlier)
    }
}
