//! Which failures are worth another try, and how soon.

use std::time::Duration;

use super::ApiError;

/// Long enough for an API server to restart, or for a webhook's pod to start serving.
pub const OUTAGE: Duration = Duration::from_secs(60);
const FIRST_CONTACT: Duration = Duration::from_secs(1);
/// A server error with no known cause is more likely to stay than to pass.
const UNEXPLAINED: Duration = Duration::from_secs(8);
const MAX_PAUSE: Duration = Duration::from_secs(2);
const MIN_RETRIES: u32 = 2;

#[derive(Clone, Copy, Debug, Default)]
pub struct RetryState {
    pub attempts: u32,
    pub elapsed: Duration,
    pub has_answered: bool,
    /// A server that has just come back forbids everything until it has loaded its roles.
    pub has_just_restarted: bool,
    /// The answer is optional or only a forecast, so a backend that is down is not waited for.
    pub fails_fast: bool,
}

/// The pause before the next attempt, or `None` if the failure is final.
pub fn pause(error: &ApiError, now: RetryState) -> Option<Duration> {
    let patience = match (error, error.code()) {
        (ApiError::Unreachable(_) | ApiError::Broken(_), _) if !now.has_answered => FIRST_CONTACT,
        (ApiError::Unreachable(_) | ApiError::Broken(_), _) | (_, Some(429)) => OUTAGE,
        (_, Some(403)) if now.has_just_restarted => OUTAGE,
        _ if error.is_untypable() || error.is_webhook_down() && now.fails_fast => return None,
        _ if error.is_webhook_down() => OUTAGE,
        (_, Some(500..=504)) if now.fails_fast => FIRST_CONTACT,
        (_, Some(502..=504)) if now.has_answered => OUTAGE,
        (_, Some(500..=504)) => UNEXPLAINED,
        _ => return None,
    };
    let backoff = Duration::from_millis(25 << now.attempts.min(8)).min(MAX_PAUSE);
    let asked = error.status().and_then(|status| status.retry_after).map(|seconds| Duration::from_secs(seconds.min(5)));
    // The jitter keeps concurrent requests from coming back in one wave.
    let jitter = backoff.mul_f64(rand::random_range(0.0..0.25));
    // One slow reply can use up a short patience, and says nothing about the next.
    let is_untried = error.status().is_some() && now.attempts < MIN_RETRIES;
    (now.elapsed < patience || is_untried).then(|| asked.unwrap_or_default().max(backoff) + jitter)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::Status;

    fn retries(code: u16, message: &str, seconds: u64) -> bool {
        let error = Status { code, message: message.into(), ..Status::default() }.into();
        let elapsed = Duration::from_secs(seconds);
        pause(&error, RetryState { elapsed, attempts: 5, has_answered: true, ..Default::default() }).is_some()
    }

    #[test]
    fn a_server_error_that_came_slowly_is_still_tried_again() {
        let error = Status { code: 503, ..Status::default() }.into();
        let now = RetryState { elapsed: Duration::from_secs(9), fails_fast: true, ..Default::default() };
        assert!(pause(&error, now).is_some());
    }

    #[test]
    fn overload_and_a_starting_webhook_are_waited_out_for_a_while() {
        assert!(retries(429, "", 30) && retries(503, "", 30) && retries(500, "failed calling webhook", 30));
        assert!(!retries(429, "", 61) && !retries(500, "", 30));
    }

    #[test]
    fn a_denial_or_a_bad_object_is_final() {
        assert!(!retries(400, "admission webhook denied the request", 0));
        assert!(!retries(500, "failed to create typed patch object", 0));
        assert!(!retries(403, "", 0) && !retries(422, "", 0));
    }
}
