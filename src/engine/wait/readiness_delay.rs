//! A container with no probe is ready as soon as it starts, even if it exits a moment later.

use std::collections::HashMap;
use std::time::Duration;

use tokio::time::Instant;

use super::subject::Seen;
use crate::health::{self, State};

/// The kubelet looks at its containers once a second.
const READINESS_DELAY: Duration = Duration::from_secs(2);
/// A container that has crashed once is likely to do so again.
const DELAY_AFTER_A_CRASH: Duration = Duration::from_secs(10);

/// Of each object whose pods were seen starting or in trouble.
#[derive(Default)]
pub struct ReadinessDelay(HashMap<String, Probation>);

#[derive(Default)]
struct Probation {
    ready_since: Option<Instant>,
    has_crashed: bool,
}

impl ReadinessDelay {
    /// Holds back such an object's readiness until it has lasted.
    pub fn hold(&mut self, one: &mut Seen) {
        if !one.object.as_ref().is_some_and(health::is_ready_unchecked) {
            return;
        }
        if one.health.state != State::Ready && one.health.cause.is_some() {
            self.0.entry(one.label.clone()).or_default().has_crashed |= one.health.crashed.is_some();
        }
        let Some(Probation { ready_since, has_crashed }) = self.0.get_mut(&one.label) else { return };
        let delay = if *has_crashed { DELAY_AFTER_A_CRASH } else { READINESS_DELAY };
        if one.health.state != State::Ready {
            *ready_since = None;
        } else if ready_since.get_or_insert_with(Instant::now).elapsed() < delay {
            one.health.state = State::Progressing;
            one.health.cause = Some("it has no readiness probe; checking that it stays up".into());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::health::{ContainerRef, Health};
    use crate::manifest::fixture;

    #[tokio::test(start_paused = true)]
    async fn a_pod_with_no_probe_must_stay_up_and_for_longer_once_it_has_crashed() {
        let pod = fixture("{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: main}]}}");
        for (crashed, seconds) in [(None, 2), (Some(ContainerRef::new(&pod, "main")), 10)] {
            let mut delay = ReadinessDelay::default();
            let mut held = |health| {
                let mut one = Seen { label: "pod/p".into(), object: Some(pod.clone()), health, is_excused: false };
                delay.hold(&mut one);
                one.health.state
            };
            let ready = || Health::new(State::Ready, "ready");
            assert_eq!(held(ready()), State::Ready, "it was ready before the wait");
            held(Health { crashed, ..Health::new(State::Progressing, "pending").because("starting") });
            for _ in 0..seconds {
                assert_eq!(held(ready()), State::Progressing);
                tokio::time::advance(Duration::from_secs(1)).await;
            }
            assert_eq!(held(ready()), State::Ready);
        }
    }
}
