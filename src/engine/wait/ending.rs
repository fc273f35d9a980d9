//! How a wait ends badly, in words.

use std::time::Duration;

use super::FEW;
use crate::engine::context::StepContext;
use crate::engine::event::ObjectStatus;
use crate::engine::work::Goal;
use crate::health::State;
use crate::manifest::keys;
use crate::report::{Failure, abridge, short_duration};

#[derive(Clone, Copy)]
pub enum WaitEnding {
    Failed,
    /// Something kept failing, with no progress anywhere for this long.
    Stalled(Duration),
    TimedOut,
}

impl WaitEnding {
    pub fn failure(self, culprits: &[&ObjectStatus], run: &StepContext<'_>, goal: &Goal) -> Failure {
        let names = abridge(&culprits.iter().map(|one| &one.object).collect::<Vec<_>>(), 3);
        let mut failure = match (self, goal) {
            (Self::TimedOut, Goal::Gone) => run.timed_out(&format!("{names} to be deleted")),
            (Self::TimedOut, _) => run.timed_out(&names),
            (Self::Stalled(limit), _) => {
                Failure::failed(format!("{names} made no progress for {}", short_duration(limit)))
            }
            (Self::Failed, _) => Failure::failed(format!("{names} failed")),
        };
        if culprits.iter().any(|one| one.state == State::NoStatus) {
            failure = failure.hint(format!(
                "check that its controller is running. If it never reports readiness, use `params.for`, or annotate it {}: \"true\"",
                keys::SKIP_WAIT
            ));
        }
        if let [only] = culprits {
            failure.message = format!("{}: {}", failure.message, only.cause.as_ref().unwrap_or(&only.summary));
            return failure.details(only.evidence());
        }
        let lines = |one: &&ObjectStatus| {
            [one.headline()].into_iter().chain(one.evidence().map(|line| format!("  {line}"))).collect::<Vec<_>>()
        };
        failure.details(culprits.iter().take(FEW).flat_map(lines))
    }
}
