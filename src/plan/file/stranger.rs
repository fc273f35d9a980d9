//! What a plan may do that came inside a fetched or packaged chart. Like any stored plan, it has no programs, and
//! touches only the local files that `--arg` names.

use crate::manifest::{Kind, Object, ObjectId};
use crate::plan::{Bundle, Deletion, Effect, ExecInput, Step, Targets};
use crate::report::{Failure, Location, Result};

/// Narrows each step's targets to the chart's own objects. It fails for a step that reaches for more.
pub fn confine(steps: &mut [Step], chart: &Bundle) -> Result<()> {
    for step in steps {
        for nested in [&mut step.pre, &mut step.post, &mut step.on_failure] {
            confine(nested, chart)?;
        }
        for effect in &mut step.action.effects {
            confine_effect(effect, chart).map_err(|excess| {
                let at = step.origin.clone().unwrap_or_else(|| Location::file("the plan"));
                Failure::refused(format!("{at}: a plan that came inside a chart may not {excess}"))
                    .hint("if you trust it, copy its phases into a plan of your own that names the chart")
            })?;
        }
    }
    Ok(())
}

fn confine_effect(effect: &mut Effect, chart: &Bundle) -> Result<(), String> {
    let check_own = |id: &ObjectId| {
        let is_pvc = id.known_kind() == Kind::PersistentVolumeClaim;
        let makes = |object: &Object| {
            object.id() == *id
                || is_pvc && object.id().namespace == id.namespace && object.pvc_ordinal(&id.name).is_some()
        };
        if chart.objects.iter().any(makes) { Ok(()) } else { Err(not_its_own(id)) }
    };
    let elsewhere = |object: &&Object| object.namespace() != Some(&chart.release.namespace);
    if let Some(object) = effect.manifests().into_iter().find(elsewhere) {
        return Err(format!("create {} outside its namespace", object.id().short()));
    }
    match effect {
        Effect::Exec(exec) => {
            if let Some(ExecInput::NewValue(rotation)) = &exec.stdin {
                check_own(&rotation.secret)?;
            }
            // A Service may select anyone's pods.
            narrow(&mut exec.targets, chart, |object, _| object.kind().has_pods())
        }
        Effect::Wait(wait) => narrow(&mut wait.targets, chart, |_, _| true),
        Effect::Delete(Deletion::Named(targets))
        | Effect::Restart(targets)
        | Effect::Scale { targets, .. }
        | Effect::RequireAbsent(targets) => narrow(targets, chart, |_, is_named| is_named),
        Effect::FillCredentials(wanted) if wanted.env_file.is_some() || !wanted.from_env.is_empty() => {
            Err("read your environment or an `env_file`".into())
        }
        Effect::FillCredentials(wanted) => wanted.secrets.keys().try_for_each(check_own),
        Effect::ProtectVolumes(pvcs) => pvcs.iter().try_for_each(check_own),
        Effect::RunProgram(_) => Err("run a program".into()),
        _ => Ok(()),
    }
}

/// `fits` is also told whether the query names the object itself, and not its pods or PVCs.
fn narrow(targets: &mut Targets, chart: &Bundle, fits: impl Fn(&Object, bool) -> bool) -> Result<(), String> {
    let own: Vec<_> = chart.objects.iter().collect();
    for object in &mut targets.objects {
        let charts = own.iter().find(|it| it.id() == object.id() && fits(it, true));
        *object = Object::clone(charts.ok_or_else(|| not_its_own(&object.id()))?);
    }
    for query in std::mem::take(&mut targets.queries) {
        let mut found = query.among(&own).unwrap_or_default();
        found.retain(|object| fits(object, query.is_of_kind(object, &own)));
        if found.is_empty() {
            return Err(not_its_own(&query));
        }
        targets.objects.extend(found.into_iter().cloned());
    }
    Ok(())
}

fn not_its_own(target: &impl std::fmt::Display) -> String {
    format!("act on {target}, which is not one of the chart's objects")
}
