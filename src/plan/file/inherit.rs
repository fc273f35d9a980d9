//! The targets of steps that name none.

use std::sync::Arc;

use crate::plan::derive::subject;
use crate::plan::touched::{Tally, Touch, Touched};
use crate::plan::{Awaited, Effect, Exec, Phase, Step, Targets, Wait};
use crate::report::{Failure, Location, Result, abridge};

/// Gives steps that name no targets their parent's. Failing that, `wait-ready` takes what the phase
/// has touched so far, and then the plan's `workloads`.
pub fn infer_targets(phase: &mut Phase, workloads: Targets) -> Result<()> {
    TargetInference::through(&mut phase.steps, None, (describe(&workloads), Touched::whole(workloads)))
}

pub fn no_targets(action: &str, at: &Location) -> Failure {
    Failure::input(at, format!("`{action}` has no targets")).hint("add `file`, or `params.resources`")
}

struct TargetInference {
    log: Arc<[Touch]>,
    position: usize,
    /// How much of the log the waits for readiness, and those for a condition, have covered.
    awaited: usize,
    conditioned: usize,
    tally: Tally,
    workloads: (String, Touched),
}

impl TargetInference {
    fn through(steps: &mut [Step], parent: Option<&Targets>, workloads: (String, Touched)) -> Result<()> {
        let log =
            Step::in_order(steps).into_iter().flat_map(|step| &step.action.effects).filter_map(Touch::of).collect();
        Self { log, position: 0, awaited: 0, conditioned: 0, tally: Tally::default(), workloads }
            .steps(steps, parent, false)
    }

    fn steps(&mut self, steps: &mut [Step], parent: Option<&Targets>, may_be_skipped: bool) -> Result<()> {
        for step in steps {
            let may_be_skipped = may_be_skipped || step.skip_if_exists;
            let own = step.action.targets().filter(|targets| !targets.is_empty());
            self.steps(&mut step.pre, own.as_ref(), may_be_skipped)?;
            if step.subject.is_empty() {
                self.infer(step, own.as_ref().or(parent), may_be_skipped)?;
            }
            for touch in step.action.effects.iter().filter_map(Touch::of) {
                self.tally.note(&touch);
                self.position += 1;
            }
            self.steps(&mut step.post, own.as_ref(), may_be_skipped)?;
            if !step.on_failure.is_empty() {
                Self::through(&mut step.on_failure, own.as_ref().or(parent), self.workloads.clone())?;
            }
        }
        Ok(())
    }

    fn infer(&mut self, step: &mut Step, inherited: Option<&Targets>, may_be_skipped: bool) -> Result<()> {
        let name = step.action.name().to_owned();
        for effect in &mut step.action.effects {
            match effect {
                Effect::Wait(wait) if inherited.is_none() && wait.until != Awaited::Gone => {
                    let (subject, touched) = self.touched(&wait.until, may_be_skipped);
                    (step.subject, wait.touched) = (subject, Some(touched));
                }
                Effect::Wait(Wait { targets, .. })
                | Effect::RequireAbsent(targets)
                | Effect::Exec(Exec { targets, .. }) => {
                    let at = step.origin.clone().unwrap_or_else(|| Location::file("the plan"));
                    *targets = inherited.ok_or_else(|| no_targets(&name, &at))?.clone();
                    step.subject = describe(targets);
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn touched(&mut self, until: &Awaited, may_be_skipped: bool) -> (String, Touched) {
        if self.tally.is_empty() {
            return self.workloads.clone();
        }
        let covered = if *until == Awaited::Ready { &mut self.awaited } else { &mut self.conditioned };
        let touched = Touched { log: self.log.clone(), start: *covered, end: self.position };
        if !may_be_skipped {
            *covered = self.position;
        }
        let queries = &self.tally.queries;
        (if queries.is_empty() { subject(self.tally.objects()) } else { abridge(queries, 3) }, touched)
    }
}

fn describe(targets: &Targets) -> String {
    if targets.queries.is_empty() { subject(&targets.objects) } else { abridge(&targets.queries, 3) }
}
