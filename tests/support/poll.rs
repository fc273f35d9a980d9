//! Waiting for something to happen, without guessing how long it takes.

use std::time::{Duration, Instant};

use super::Outcome;

/// Only a hang takes this long, even on a busy machine.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Asks with growing pauses until there is an answer, or patience runs out.
pub fn poll<T>(longest_pause: Duration, mut ask: impl FnMut() -> Option<T>) -> Option<T> {
    let (start, mut pause) = (Instant::now(), Duration::from_millis(2));
    loop {
        match ask() {
            None if start.elapsed() < PATIENCE => std::thread::sleep(pause),
            answer => return answer,
        }
        pause = longest_pause.min(pause * 2);
    }
}

/// Waits until `holds`. `what` completes "gave up waiting until ...".
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let held = poll(Duration::from_millis(400), || holds().then_some(()));
    assert!(held.is_some(), "gave up waiting until {what}");
}

/// The first outcome of `run` that has all the texts. A crash loop looks different from one moment to the next.
#[track_caller]
pub fn once_it_says(texts: &[&str], run: impl Fn() -> Outcome) -> Outcome {
    let has_all = |outcome: &Outcome| texts.iter().all(|text| outcome.contains(text));
    let outcome = poll(Duration::from_millis(400), || Some(run()).filter(has_all)).unwrap_or_else(run);
    assert!(has_all(&outcome), "gave up waiting for {texts:?}\n{outcome}");
    outcome
}
