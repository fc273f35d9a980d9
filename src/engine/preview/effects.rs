//! Turns each kind of effect into work.

use super::previewer::Previewer;
use super::{apply, credentials, delete, exec, hooks, repair, rollout, targets, volumes, wait};
use crate::cluster::ApiVerb;
use crate::engine::work::{Course, Work};
use crate::guard::{Change, Operation, Safeguard};
use crate::manifest::{Kind, Object, ObjectId};
use crate::plan::{Effect, Executable, Step};
use crate::report::{Failure, Result};

/// A step is skipped if none of its effects has anything to do.
pub async fn resolve(cx: &mut Previewer<'_>, step: &Step) -> Result<Course> {
    let (mut works, mut reason) = (Vec::new(), None);
    for effect in &step.action.effects {
        match resolve_effect(cx, effect, step.skip_if_exists).await? {
            Course::Run(more) => works.extend(more),
            idle => reason = Some(idle),
        }
    }
    Ok(reason.filter(|_| works.is_empty()).unwrap_or(Course::Run(works)))
}

async fn resolve_effect(cx: &mut Previewer<'_>, effect: &Effect, skip_if_exists: bool) -> Result<Course> {
    Ok(match effect {
        Effect::Apply(objects) => {
            let writes = apply::resolve(cx, objects, skip_if_exists).await?;
            volumes::around_apply(cx, objects, Work::Apply(writes))
        }
        Effect::InstallCrds(crds) => apply::crds::resolve(cx, crds).await?,
        Effect::Delete(deletion) => delete::resolve(cx, deletion, skip_if_exists).await?,
        Effect::Restart(targets) => rollout::preview(cx, targets, None).await?,
        Effect::Scale { targets, replicas } => rollout::preview(cx, targets, Some(*replicas)).await?,
        Effect::Wait(awaited) => wait::resolve(cx, awaited)?,
        Effect::RequireAbsent(absent) => Work::RequireAbsent(targets::expected_gone(cx, absent)?).into(),
        Effect::RunHooks(set) => hooks::resolve(cx, set, skip_if_exists).await?,
        Effect::Exec(command) => exec::resolve(cx, command).await?,
        Effect::RunProgram(executable) => program(cx, executable).into(),
        Effect::FillCredentials(wanted) => credentials::resolve(cx, wanted).await?,
        Effect::ProtectVolumes(pvcs) => protect(cx, pvcs).await?.into(),
        Effect::Volumes(effect) => Box::pin(volumes::resolve(cx, effect)).await?,
        Effect::Repair(chosen) => repair::resolve(cx, chosen).await?,
    })
}

/// For `skip_if_exists`: whether the step has objects to make, and all of them are there.
pub async fn all_exist(cx: &mut Previewer<'_>, step: &Step) -> Result<bool> {
    let made = |effect: &Effect| match effect {
        Effect::FillCredentials(wanted) => wanted.secrets.keys().map(Object::stub).collect(),
        effect => cx.facts.placed(effect.manifests()),
    };
    let objects: Vec<_> = step.action.effects.iter().flat_map(made).collect();
    cx.read(&objects).await?;
    Ok(!objects.is_empty() && objects.iter().all(|object| cx.will_exist(&object.id())))
}

fn program(cx: &mut Previewer<'_>, program: &Executable) -> Work {
    if program.path.is_none() {
        let failure = Failure::refused(format!(
            "this phase runs the local program actions/{}, which is not stored with the release",
            program.name
        ));
        cx.report.refuse(failure.hint("run it from the plan's folder, with -f"));
    }
    Work::Program(program.clone())
}

async fn protect(cx: &mut Previewer<'_>, pvcs: &[ObjectId]) -> Result<Work> {
    cx.read(&pvcs.iter().map(Object::stub).collect::<Vec<_>>()).await?;
    for pvc in pvcs {
        [ApiVerb::Patch, ApiVerb::List].into_iter().for_each(|verb| cx.need(verb, pvc));
        let may_make_it = |object: &Object| object.pvc_ordinal(&pvc.name).is_some() || object.is_custom();
        let may_come = || cx.projection.has_run_code || cx.projection.applied().values().any(may_make_it);
        if !cx.will_exist(pvc) && !may_come() && !cx.snapshot.is_unreadable(pvc) {
            let known = cx.projection.applied().values().chain(cx.snapshot.all_found());
            let known = known.filter(|object| object.kind() == Kind::PersistentVolumeClaim).map(Object::name);
            let message = format!(
                "protect-volume names the PVC {}, which does not exist and which no earlier step creates",
                pvc.name
            );
            cx.report.refuse(Failure::usage(message).suggest(&pvc.name, known));
        }
    }
    let change =
        |pvc: &ObjectId| Change { id: pvc.clone(), live: cx.live(pvc).cloned(), operation: Operation::Protect };
    let changes: Vec<_> = pvcs.iter().map(change).collect();
    let cleared: Vec<_> = cx.clear_all(&changes).await?.into_iter().flatten().collect();
    if cleared.iter().any(|pvc| pvc.has(&Safeguard::RetainPv)) {
        [ApiVerb::Get, ApiVerb::Patch].into_iter().for_each(|verb| cx.need(verb, &Kind::PersistentVolume.global("")));
    }
    Ok(Work::Protect(cleared))
}
