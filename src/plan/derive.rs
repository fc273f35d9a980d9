//! The phases of a source that has no plan file: Helm's operations, as steps.

use std::collections::{BTreeMap, HashSet};

use clap::ValueEnum;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::argo::{self, SyncMoment};
use super::touched::{Tally, Touch};
use super::{Awaited, Bundle, Deletion, Effect, Hook, HookEvent, HookSource, Phase, ReleaseOperation, Step, Wait};
use crate::manifest::waits::WaitGraph;
use crate::manifest::{Kind, Object, ObjectId};
use crate::report::{abridge, count};

/// How much of the reasons for a changed order is told.
const MAX_REMARKS: usize = 12;
const MAX_LINKS: usize = 6;

/// When the ordinary objects are awaited, relative to the post hooks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum WaitMode {
    /// Before the post hooks, except for objects that wait for one of those hooks
    #[default]
    Auto,
    /// Before the post hooks, as `helm --wait` does
    BeforeHooks,
    /// After the post hooks
    AfterHooks,
    /// Do not wait for readiness
    None,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum CrdMode {
    /// Create those that are missing, and name those that are outdated
    #[default]
    Create,
    /// Also update those that are outdated, unless that would lose data
    Update,
    /// Leave them out
    Skip,
}

/// The options that shape a plan's phases.
#[derive(Clone, Copy, Debug, Default, clap::Args)]
#[command(next_help_heading = "Steps")]
pub struct Derivation {
    /// When to wait for readiness, relative to the post hooks
    #[arg(long, value_name = "WHEN", default_value = "auto")]
    pub wait: WaitMode,
    /// Run no hooks
    #[arg(long)]
    pub no_hooks: bool,
    /// Restart the pods after an update or a rollback
    #[arg(long)]
    pub recreate: bool,
    /// Whether `init` and `update` end with the phase `test`.
    #[arg(skip)]
    pub test: bool,
    /// Helm's command lines run a chart's own phases, whatever plan it has.
    #[arg(skip)]
    pub ignores_plan: bool,
}

pub fn phases(bundle: &Bundle, how: Derivation) -> Vec<Phase> {
    let crds = (!bundle.crds.is_empty())
        .then(|| Step::of("install-crds", Effect::InstallCrds(bundle.crds.clone()), subject(&bundle.crds)));
    let [mut init, mut update] =
        [ReleaseOperation::Install, ReleaseOperation::Upgrade].map(|operation| deploy(operation, bundle, how));
    for phase in [&mut init, &mut update] {
        phase.steps.splice(0..0, crds.clone());
    }
    let delete = hooks(bundle, HookEvent::PreDelete)
        .into_iter()
        .chain([Step::of("delete", Effect::Delete(Deletion::Release), subject(&bundle.objects))])
        .chain(hooks(bundle, HookEvent::PostDelete))
        .chain([Step::clean_hooks()]);
    let lasting_hooks = bundle.hooks.iter().filter(|hook| hook.is_lasting()).map(|hook| &hook.object);
    vec![
        init,
        update,
        Phase::new(Phase::RESTART, restart(workloads(bundle.objects.iter().chain(lasting_hooks)))),
        Phase::new(Phase::DELETE, delete.collect()),
        Phase::new(Phase::TEST, vec![Step::hooks(HookEvent::Test, "")]),
    ]
}

/// `objects` are those that the version recorded.
pub fn rollback(bundle: &Bundle, objects: &[Object], how: Derivation) -> Phase {
    if !bundle.is_plan() {
        return deploy(ReleaseOperation::Rollback, bundle, how);
    }
    // What one phase skips and another changes has to be changed back.
    let once_only = &bundle.applied_by_steps(true) - &bundle.applied_by_steps(false);
    let revertible = objects.iter().filter(|object| !object.kind().is_data() && object.kind() != Kind::Job).cloned();
    let (if_absent, objects): (Vec<_>, Vec<_>) = revertible.partition(|object| once_only.contains(&object.id()));
    let apply = |objects: &[Object]| Step::apply(objects, subject(objects));
    let restore =
        (!if_absent.is_empty()).then(|| Step { skip_if_exists: true, ..apply(&if_absent).with_id("apply-missing") });
    Phase::new(
        Phase::ROLLBACK,
        restore.into_iter().chain([apply(&objects)]).chain(wait([if_absent, objects].concat())).collect(),
    )
}

/// Applies the options that hold for written and derived phases alike.
pub fn adjust(phase: &mut Phase, bundle: &Bundle, how: Derivation) {
    if how.recreate && [Phase::UPDATE, Phase::ROLLBACK].contains(&phase.name.as_str()) {
        let mut pending = Tally::default();
        pending.note(&Touch::Add(workloads(&bundle.objects).into()));
        for effect in phase.effects() {
            if let Effect::Restart(restarted) = effect {
                pending.note(&Touch::Remove(restarted.clone()));
            }
        }
        if !pending.is_empty() {
            phase.steps.extend(restart(pending.objects().cloned().collect()));
        }
    }
    drop_steps(&mut phase.steps, &|effect| match effect {
        Effect::RunHooks(HookSource::OfEvent(_)) => how.no_hooks,
        Effect::Wait(Wait { until: Awaited::Ready, .. }) => how.wait == WaitMode::None,
        _ => false,
    });
}

/// A dropped step's `pre` and `post` take its place.
fn drop_steps(steps: &mut Vec<Step>, unwanted: &impl Fn(&Effect) -> bool) {
    for mut step in std::mem::take(steps) {
        drop_steps(&mut step.pre, unwanted);
        drop_steps(&mut step.post, unwanted);
        drop_steps(&mut step.on_failure, unwanted);
        if !step.action.effects.is_empty() && step.action.effects.iter().all(unwanted) {
            steps.extend(step.pre.into_iter().chain(step.post));
        } else {
            steps.push(step);
        }
    }
}

fn deploy(operation: ReleaseOperation, bundle: &Bundle, how: Derivation) -> Phase {
    let [pre, post] = operation.events();
    let (early, late, remarks) = match how.wait {
        WaitMode::Auto if !how.no_hooks => split_around(bundle, post),
        WaitMode::AfterHooks => (Vec::new(), bundle.objects.clone(), Vec::new()),
        _ => (bundle.objects.clone(), Vec::new(), Vec::new()),
    };
    let (applying, awaited) = in_waves(bundle, how, &late);
    let early = early.into_iter().filter(|object| !awaited.contains(&object.id())).collect();
    let steps = hooks(bundle, pre)
        .into_iter()
        .chain(applying)
        .chain((operation != ReleaseOperation::Install).then(Step::prune))
        .chain(wait(early))
        .chain(hooks(bundle, post))
        .chain(wait(late).map(|step| step.with_id("wait-ready-after-hooks")));
    let on_failure = argo_hooks("sync-fail", argo::hooks_at(bundle, SyncMoment::SyncFail), how).into_iter().collect();
    Phase { remarks, on_failure, ..Phase::new(operation.phase(), steps.collect()) }
}

/// The steps that apply the objects, and the objects that those await. Without Argo CD's waves, that is one apply.
/// The `late` objects wait for a later hook, so no wave waits for them.
fn in_waves(bundle: &Bundle, how: Derivation, late: &[Object]) -> (Vec<Step>, HashSet<ObjectId>) {
    let mut waves = BTreeMap::<_, (Vec<_>, Vec<_>)>::new();
    for object in &bundle.objects {
        let wave = if bundle.source.kind.follows_argo() { argo::wave(object) } else { 0 };
        waves.entry(wave).or_default().0.push(object.clone());
    }
    for hook in argo::hooks_at(bundle, SyncMoment::Sync) {
        waves.entry(hook.weight).or_default().1.push(hook);
    }
    let late: HashSet<_> = late.iter().filter(|_| how.wait != WaitMode::AfterHooks).map(Object::id).collect();
    let (mut steps, mut awaited) = (Vec::new(), HashSet::new());
    while let Some((_, (mut objects, hooks))) = waves.pop_first() {
        steps.extend((!objects.is_empty()).then(|| Step::apply(&objects, subject(&objects))));
        steps.extend(argo_hooks("sync", hooks, how));
        objects.retain(|object| !waves.is_empty() && !late.contains(&object.id()));
        awaited.extend(objects.iter().map(Object::id));
        steps.extend(wait(objects).map(|step| step.with_id("wait-ready-for-wave")));
    }
    if bundle.objects.is_empty() {
        steps.insert(0, Step::apply(&[], subject(&bundle.objects)));
    }
    (steps, awaited)
}

fn argo_hooks(name: &str, hooks: Vec<Hook>, how: Derivation) -> Option<Step> {
    let (subject, is_due) = (count(hooks.len(), "hook"), !hooks.is_empty() && !how.no_hooks);
    is_due.then(|| Step::of(name, Effect::RunHooks(HookSource::Custom { name: name.to_owned(), hooks }), subject))
}

/// The objects to await before the hooks of `event`, those to await after them, and why.
fn split_around(bundle: &Bundle, event: HookEvent) -> (Vec<Object>, Vec<Object>, Vec<String>) {
    let later: HashSet<_> = bundle.hooks_of(event).iter().map(|hook| hook.object.id()).collect();
    if later.is_empty() {
        return (bundle.objects.clone(), Vec::new(), Vec::new());
    }
    let graph = WaitGraph::of(bundle.all_objects());
    let next_links = graph.next_links(|id| later.contains(id));
    let (late, early): (Vec<_>, Vec<_>) =
        bundle.objects.iter().cloned().partition(|object| next_links.contains_key(&object.id()));
    let remark = |id: ObjectId| {
        let next = |link: &&ObjectId| next_links.get(*link).copied().filter(|_| !later.contains(*link));
        let chain = std::iter::successors(next_links.get(&id).copied(), next).take(MAX_LINKS);
        let chain = chain.map(ToString::to_string).collect::<Vec<_>>().join(", which waits for ");
        format!("{id} is awaited after the {event} hooks: it waits for {chain}")
    };
    let with_pods: Vec<_> = late.iter().filter(|object| object.kind().has_pods()).map(Object::id).collect();
    let rest = (with_pods.len() > MAX_REMARKS).then(|| format!("so are {} more", with_pods.len() - MAX_REMARKS));
    let remarks = with_pods.into_iter().take(MAX_REMARKS).map(remark).chain(rest).collect();
    (early, late, remarks)
}

fn hooks(bundle: &Bundle, event: HookEvent) -> Option<Step> {
    let hooks = bundle.hooks.iter().filter(|hook| hook.events.contains(&event)).count();
    (hooks > 0).then(|| Step::hooks(event, count(hooks, "hook")))
}

fn wait(objects: Vec<Object>) -> Option<Step> {
    (!objects.is_empty()).then(|| Step::wait(&objects, Awaited::Ready, subject(&objects)))
}

fn restart(workloads: Vec<Object>) -> Vec<Step> {
    let restart = Step::of("rollout-restart", Effect::Restart(workloads.clone().into()), subject(&workloads));
    [restart].into_iter().chain(wait(workloads).map(|step| step.with_id("wait-ready-after-restart"))).collect()
}

fn workloads<'a>(objects: impl IntoIterator<Item = &'a Object>) -> Vec<Object> {
    objects.into_iter().filter(|object| object.kind().is_workload()).cloned().collect()
}

pub(super) fn subject<'a>(objects: impl IntoIterator<Item = &'a Object, IntoIter: ExactSizeIterator>) -> String {
    const MAX_LENGTH: usize = 34;
    let objects = objects.into_iter();
    let number = objects.len();
    let names = abridge(&objects.take(2).map(|object| object.id().short()).collect::<Vec<_>>(), 2);
    match number {
        1 => names,
        2 if names.len() <= MAX_LENGTH => names,
        many => count(many, "object"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::Plan;

    const CHART: &str = "
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: api}
spec: {template: {spec: {containers: [{name: c, envFrom: [{secretRef: {name: token}}]}]}}}
---
{apiVersion: v1, kind: Secret, metadata: {name: token, annotations: {helm.sh/hook: 'post-install,post-upgrade'}}}";

    fn titles(phase: &str, how: Derivation) -> Vec<String> {
        Plan::new(Bundle::fixture(CHART), how).phase(phase).unwrap().steps.iter().map(Step::title).collect()
    }

    #[test]
    fn what_waits_for_a_post_hook_is_awaited_after_it() {
        let expected = [
            "apply configmap/settings, deployment/api",
            "wait-ready configmap/settings",
            "post-install 1 hook",
            "wait-ready deployment/api",
        ];
        assert_eq!(titles("init", Derivation::default()), expected);
        let plan = Plan::new(Bundle::fixture(CHART), Derivation::default());
        let remark = "Deployment/api is awaited after the post-install hooks: it waits for Secret/token";
        assert_eq!(plan.phases["init"].remarks, [remark]);
    }

    #[test]
    fn options_drop_and_add_steps() {
        let how = Derivation { wait: WaitMode::None, no_hooks: true, recreate: true, ..Derivation::default() };
        let expected = ["apply configmap/settings, deployment/api", "prune", "rollout-restart deployment/api"];
        assert_eq!(titles("update", how), expected);
    }
}
