//! The targets of steps that name none.

use crate::plan::{Action, Exec, Step, Targets};
use crate::report::{Failure, Location, Result, abridge};

/// Gives steps that name no targets their parent's. Failing that, `wait-ready` takes what the phase
/// has `touched` so far, and then the plan's `workloads`.
pub fn infer_waits(
    steps: &mut [Step],
    parent: Option<&Targets>,
    touched: &mut Targets,
    workloads: &Targets,
) -> Result<()> {
    for step in steps {
        let is_wait = matches!(step.action, Action::WaitReady { .. });
        let name = step.action.name().to_owned();
        let own = step.action.targets().filter(|targets| !targets.is_empty());
        let inherited = own.as_ref().or(parent);
        infer_waits(&mut step.pre, own.as_ref(), touched, workloads)?;
        if let Action::WaitReady { targets, .. }
        | Action::WaitDeleted(targets)
        | Action::RequireAbsent(targets)
        | Action::Exec(Exec { targets, .. }) = &mut step.action
            && step.subject.is_empty()
        {
            let fallback = is_wait.then_some(if touched.is_empty() { workloads } else { &*touched });
            let at = step.origin.clone().unwrap_or_else(|| Location::file("the plan"));
            *targets = inherited.or(fallback).ok_or_else(|| no_targets(&name, &at))?.clone();
            step.subject = match targets.queries.as_slice() {
                [] => crate::plan::derive::subject(&targets.objects),
                queries => abridge(queries, 3),
            };
        }
        match (&step.action, own.clone()) {
            (Action::Delete(_), Some(own)) => touched.remove(&own),
            (Action::Apply(_) | Action::Recreate(_) | Action::RolloutRestart(_) | Action::Scale { .. }, Some(own)) => {
                touched.add(own);
            }
            _ => {}
        }
        infer_waits(&mut step.post, own.as_ref(), touched, workloads)?;
    }
    Ok(())
}

pub fn no_targets(action: &str, at: &Location) -> Failure {
    Failure::input(at, format!("`{action}` has no targets")).hint("add `file`, or `params.resources`")
}
