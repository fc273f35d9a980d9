//! Which steps of a delete are over, when the delete is run again.

use super::previewer::Previewer;
use super::targets::select;
use crate::manifest::Object;
use crate::plan::{Awaited, Deletion, Effect, Exec, Intent, Step, Targets, Wait};
use crate::release::{Ownership, StatusCode};
use crate::report::Result;

/// Why `step` does not run again. What comes before the deletions may need the objects, so it is over once they
/// have begun, and what comes after them is over once it has succeeded.
pub async fn reason(cx: &mut Previewer<'_>, step: &Step) -> Result<Option<&'static str>> {
    let request = cx.request;
    if request.phase.intent != Intent::Remove || step.action.effects.iter().all(is_repeatable) {
        return Ok(None);
    }
    let Some(latest) = request.history.current()? else { return Ok(None) };
    let status = &latest.status;
    if !matches!(status.code, StatusCode::Uninstalled | StatusCode::Uninstalling) {
        return Ok(None);
    }
    let order = request.phase.in_order();
    let is_early = order.iter().take_while(|other| !deletes(other)).any(|other| std::ptr::eq(*other, step));
    let is_over = match status.code {
        // A plan that left a workload running, and now deletes it, may need its backup first.
        StatusCode::Uninstalled if deletes_workloads(cx, &order).await? => None,
        StatusCode::Uninstalled if is_early || !latest.owes_post_delete() => Some("the release is already deleted"),
        StatusCode::Uninstalling if status.run.is_some() && is_early => Some("its deletion has already begun"),
        StatusCode::Uninstalling if status.run.is_some() => None,
        StatusCode::Uninstalled => None,
        _ => return Ok(None),
    };
    let needed =
        step.action.effects.iter().find_map(needs).filter(|_| is_over.is_none() && is_before_a_deletion(step, &order));
    let Some(needed) = &needed else { return Ok(is_over) };
    let is_gone = !needed.is_empty() && existing(cx, needed).await?.is_empty();
    Ok(is_gone.then_some("what it acts on is already deleted"))
}

fn is_repeatable(effect: &Effect) -> bool {
    match effect {
        Effect::Delete(deletion) => !matches!(deletion, Deletion::ToRecreate(_)),
        effect => matches!(effect, Effect::RequireAbsent(_) | Effect::Wait(Wait { until: Awaited::Gone, .. })),
    }
}

/// What must be there for the effect to make sense.
fn needs(effect: &Effect) -> Option<Targets> {
    match effect {
        Effect::Exec(Exec { targets, .. }) | Effect::Scale { targets, .. } | Effect::Restart(targets) => {
            Some(targets.clone())
        }
        Effect::Wait(wait) => Some(wait.all_targets()),
        _ => None,
    }
}

fn deletes(step: &Step) -> bool {
    step.has_effect(|effect| matches!(effect, Effect::Delete(Deletion::Named(_) | Deletion::Release)))
}

fn is_before_a_deletion(step: &Step, order: &[&Step]) -> bool {
    order.iter().skip_while(|other| !std::ptr::eq(**other, step)).any(|other| deletes(other))
}

async fn deletes_workloads(cx: &mut Previewer<'_>, order: &[&Step]) -> Result<bool> {
    for effect in order.iter().flat_map(|step| &step.action.effects) {
        if let Effect::Delete(Deletion::Named(targets)) = effect {
            let objects = select(cx, targets).await?;
            // Whatever the steps so far have listed, so that every step gets the same answer.
            let is_anothers = |live: &Object| matches!(cx.scene().ownership(live), Ownership::Other(_));
            let goes = |live: &Object| {
                live.kind().is_workload() && !live.is_terminating() && !live.is_kept() && !is_anothers(live)
            };
            if objects.iter().filter_map(|object| cx.snapshot.found(&object.id())).any(goes) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// Those of the targets that the step would find.
async fn existing(cx: &mut Previewer<'_>, targets: &Targets) -> Result<Vec<Object>> {
    let mut objects = select(cx, targets).await?;
    objects.retain(|object| cx.will_exist(&object.id()) || cx.snapshot.is_unreadable(&object.id()));
    Ok(objects)
}
