//! A container with no probe is ready as soon as it starts, even if it exits a moment later.

use std::collections::HashMap;
use std::time::Duration;

use tokio::time::Instant;

use super::subject::Seen;
use crate::health::{self, State};

/// The kubelet looks at its containers once a second.
const READINESS_DELAY: Duration = Duration::from_secs(2);

/// For each object whose pods were seen starting or in trouble, since when it has been ready.
#[derive(Default)]
pub struct ReadinessDelay(HashMap<String, Option<Instant>>);

impl ReadinessDelay {
    /// Holds back such an object's readiness until it has lasted.
    pub fn hold(&mut self, one: &mut Seen) {
        if !one.object.as_ref().is_some_and(health::is_ready_unchecked) {
            return;
        }
        match (one.health.state, self.0.get_mut(&one.label)) {
            (State::Ready, Some(since)) => {
                if since.get_or_insert_with(Instant::now).elapsed() < READINESS_DELAY {
                    one.health.state = State::Progressing;
                    one.health.cause = Some("it has no readiness probe; checking that it stays up".into());
                }
            }
            (State::Ready, None) => {}
            (_, Some(since)) => *since = None,
            (_, None) => self.0.extend(one.health.cause.is_some().then(|| (one.label.clone(), None))),
        }
    }
}
