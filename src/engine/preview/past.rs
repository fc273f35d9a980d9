//! Which steps of a delete are over, when the delete is run again.

use super::Previewer;
use crate::manifest::Object;
use crate::plan::{Action, Exec, Intent, Step, Targets};
use crate::release::{Ownership, StatusCode};
use crate::report::Result;

/// Why `step` does not run again. What comes before the deletions may need the objects, so it is over once they
/// have begun, and what comes after them is over once it has succeeded.
pub async fn reason(cx: &mut Previewer<'_>, step: &Step) -> Result<Option<&'static str>> {
    let request = cx.request;
    let is_repeatable = deletes(step)
        || matches!(
            step.action,
            Action::WaitDeleted(_) | Action::RequireAbsent(_) | Action::CleanHooks | Action::Purge
        );
    let latest = request.history.current()?.filter(|_| request.phase.intent == Intent::Remove && !is_repeatable);
    let Some(latest) = latest else { return Ok(None) };
    let status = &latest.status;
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
    let needed = match &step.action {
        Action::Exec(Exec { targets, .. })
        | Action::WaitReady { targets, .. }
        | Action::Scale { targets, .. }
        | Action::RolloutRestart(targets)
            if is_over.is_none() && is_before_a_deletion(step, &order) =>
        {
            targets
        }
        _ => return Ok(is_over),
    };
    let is_gone = !needed.is_empty() && standing(cx, needed).await?.is_empty();
    Ok(is_gone.then_some("what it acts on is already deleted"))
}

fn deletes(step: &Step) -> bool {
    matches!(step.action, Action::Delete(_) | Action::Uninstall)
}

fn is_before_a_deletion(step: &Step, order: &[&Step]) -> bool {
    order.iter().skip_while(|other| !std::ptr::eq(**other, step)).any(|other| deletes(other))
}

async fn deletes_workloads(cx: &mut Previewer<'_>, order: &[&Step]) -> Result<bool> {
    for step in order {
        if let Action::Delete(targets) = &step.action {
            let objects = cx.select(targets).await?;
            // Whatever the steps so far have listed, so that every step gets the same answer.
            let is_anothers = |live: &Object| matches!(cx.ownership(live), Ownership::Other(_));
            let goes = |live: &Object| {
                live.kind().is_workload() && !live.is_terminating() && !live.is_kept() && !is_anothers(live)
            };
            if cx.existing().any(|live| goes(live) && objects.iter().any(|object| object.id() == live.id())) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// Those of the targets that the step would find.
async fn standing(cx: &mut Previewer<'_>, targets: &Targets) -> Result<Vec<Object>> {
    let mut objects = cx.select(targets).await?;
    objects.retain(|object| cx.will_exist(&object.id()) || cx.is_unreadable(&object.id()));
    Ok(objects)
}
