//! Decides which hooks run, and what they may replace.

use super::{HookSet, Launch};
use crate::cluster::{ApplyOptions, Verb};
use crate::engine::DryRun;
use crate::engine::action::apply::sendable;
use crate::engine::action::{Doomed, Work};
use crate::engine::guard::ownership::{self, Claim};
use crate::engine::guard::removal::{Cause, condemn};
use crate::engine::guard::{cascade, chart_secret, released_volume};
use crate::engine::preview::Previewer;
use crate::health;
use crate::manifest::{Kind, Object, keys, order};
use crate::plan::{DeletePolicy, Hook, HookEvent, WaitMode};
use crate::release::{self, Ownership, is_hook};
use crate::report::{Failure, Result, abridge, count};

pub async fn preview_event(cx: &mut Previewer<'_>, event: HookEvent) -> Result<Work> {
    let hooks = cx.request.plan.bundle.hooks_of(event);
    if hooks.is_empty() {
        return Ok(Work::Skip(format!("no {event} hooks")));
    }
    if event.is_delete() {
        cx.summary.consequences.push(format!("runs {}", count(hooks.len(), &format!("{event} hook"))));
    }
    preview(cx, Some(event), hooks, false).await
}

/// The Jobs run afresh. What else their file holds is put in place first, and left there.
pub async fn preview_job(cx: &mut Previewer<'_>, objects: &[Object], skip_if_exists: bool) -> Result<Work> {
    let mut objects = order::in_tiers(objects.iter().cloned(), Object::id).concat();
    objects.sort_by_key(|object| object.kind().runs_once());
    let hook = |object: Object| {
        let policy = DeletePolicy { before_creation: object.kind().runs_once(), ..DeletePolicy::NEVER };
        Hook { object, events: Vec::new(), weight: 0, policy }
    };
    preview(cx, None, objects.into_iter().map(hook).collect(), skip_if_exists).await
}

pub async fn preview_custom(cx: &mut Previewer<'_>, name: &str, hooks: &[Hook], skip_if_exists: bool) -> Result<Work> {
    let mut hooks = hooks.to_vec();
    hooks.iter_mut().for_each(|hook| hook.object.set_annotation(keys::ACTION, name));
    preview(cx, None, hooks, skip_if_exists).await
}

async fn preview(
    cx: &mut Previewer<'_>,
    event: Option<HookEvent>,
    hooks: Vec<Hook>,
    skip_if_exists: bool,
) -> Result<Work> {
    let objects = cx.placed(hooks.iter().map(|hook| &hook.object));
    cx.read(&objects).await?;
    if cx.options.dry_run.is_some() {
        let names: Vec<_> = objects.iter().map(|object| cx.shown(&object.id())).collect();
        cx.remark(format!("would run {}", abridge(&names, 12)));
    }
    let mut launches = Vec::new();
    for (hook, object) in hooks.iter().zip(objects) {
        if !(skip_if_exists && cx.will_exist(&object.id())) {
            launches.push(launch(cx, Hook { object, ..hook.clone() }).await?);
        }
    }
    validate(cx, &launches).await;
    let awaits_workloads = cx.request.plan.derivation.wait != WaitMode::None;
    Ok(Work::Hooks(HookSet { event, hooks: launches, awaits_workloads }))
}

async fn launch(cx: &mut Previewer<'_>, hook: Hook) -> Result<Launch> {
    let (key, Hook { object: manifest, mut policy, .. }) = (hook.key(), hook);
    let (id, kind) = (manifest.id(), manifest.kind());
    cx.adopt_if_abandoned(&id).await;
    let live = cx.live(&id).filter(|_| !manifest.has_generated_name()).cloned();
    let rebinds = released_volume::check(cx, &manifest).await?;
    let holds_data = |live: &Object| live.label(keys::CREDENTIALS).is_some() || live.deletes_claims("whenDeleted");
    let is_data = kind.is_data() || live.as_ref().is_some_and(holds_data);
    // A Job runs only when it is created, so a leftover one goes whatever its policy says.
    policy.before_creation |= kind.runs_once();
    if kind == Kind::CustomResourceDefinition || is_data && !cx.options.purges_data() {
        if is_data && (policy.on_success || policy.on_failure || policy.before_creation && live.is_some()) {
            cx.keep(id.clone(), "data: its hook delete policy applies only with --purge");
        }
        policy = DeletePolicy::NEVER;
    }
    if let Some(live) = &live {
        let is_leftover = is_hook(live) && !matches!(cx.ownership(live), Ownership::Other(_));
        let may_touch =
            is_leftover || !policy.before_creation && is_data || ownership::claim(cx, live) != Claim::Refused;
        let is_deleted = policy.before_creation || policy.on_success || policy.on_failure;
        if may_touch && is_deleted && !may_replace(cx, live, is_leftover && !is_data).await? {
            policy = DeletePolicy::NEVER;
        } else if kind.runs_once() && cx.request.resumed.is_none() && health::is_running(live) {
            cx.events
                .warn(format!("{} is still running from earlier, and will be stopped and run afresh", cx.shown(&id)));
        } else if policy.before_creation && kind.is_workload() {
            cx.events.warn(format!(
                "{} is a hook, so it is deleted and created again: its pods stop meanwhile",
                cx.shown(&id)
            ));
        }
    }
    cx.need(Verb::Create, &id);
    if policy.on_success || policy.on_failure || policy.before_creation && live.is_some() {
        cx.need(Verb::Delete, &id);
    }
    if kind.has_pods() {
        cx.need(Verb::List, &id);
    }
    if policy.on_success {
        cx.hooks_left.remove(&id);
        cx.removed.insert(id.clone());
    } else if !manifest.has_generated_name() {
        cx.hooks_left.insert(id.clone());
    }
    if kind == Kind::CustomResourceDefinition {
        cx.new_definitions.push(manifest.clone());
    }
    let mut object = sendable(&manifest)?;
    release::stamp(&mut object, cx.release);
    chart_secret::check_change(cx, live.as_ref(), &object).await?;

    let is_left_alone = is_data && !policy.before_creation && !kind.is_workload();
    Ok(Launch { object, key, policy, replaces: live.map(|live| live.uid().to_owned()), is_left_alone, rebinds })
}

/// A hook's own policy needs no question, but the claims that would go with the hook do.
async fn may_replace(cx: &mut Previewer<'_>, live: &Object, is_plain_leftover: bool) -> Result<bool> {
    if !is_plain_leftover {
        return Ok(!condemn(cx, vec![live.clone()], Cause::Named).await?.is_empty());
    }
    let going = cascade::of_deletion(cx, vec![Doomed::of(live)], Cause::Named).await?;
    for claim in going.iter().filter(|one| one.is_data) {
        cx.list_removal(&claim.id, true, claim.detail.clone());
    }
    Ok(!going.is_empty())
}

/// Finds a hook that the server would call invalid. Any other refusal may be cured by then.
async fn validate(cx: &mut Previewer<'_>, launches: &[Launch]) {
    if cx.options.dry_run == Some(DryRun::Client) {
        return;
    }
    let options = ApplyOptions { dry_run: true, ..ApplyOptions::by(cx.store().manager()) };
    let answers = cx.cluster.each(launches, |launch| cx.cluster.create(&launch.object, options)).await;
    for (launch, error) in launches.iter().zip(answers).filter_map(|(launch, answer)| Some((launch, answer.err()?))) {
        let is_redefined = cx.new_definitions.iter().any(|crd| crd.defines(&launch.object));
        let meets_its_leftover = launch.replaces.is_some() && error.says("already allocated");
        let may_pass = is_redefined || meets_its_leftover || error.says("denied") || error.says("dry run");
        if matches!(error.code(), Some(400 | 422)) && !may_pass {
            let failure = Failure::usage(format!("the hook {} is invalid: {error}", cx.described(&launch.object)));
            cx.refuse(failure.hint("correct the manifest"));
        }
    }
}
