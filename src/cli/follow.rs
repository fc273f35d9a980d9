//! Follows the logs of containers that come, restart and go, for `logs -f` and the session.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::watch;

use crate::cluster::{ApiError, LogReader};
use crate::doctor::checkup::live::LoggedContainer;
use crate::health::ContainerRef;

/// The pause before a log that ended or failed, although its container runs, is opened again.
const RETRY: Duration = Duration::from_secs(2);

/// The containers that are followed, by the pod's UID and their name.
#[derive(Default)]
pub struct Followed(HashMap<(String, String), watch::Sender<LoggedContainer>>);

/// Is told how its container stands, until the pod is gone.
pub struct Follower(watch::Receiver<LoggedContainer>);

impl Followed {
    /// Takes in how all the containers stand now. Each that is new gets a follower, for the caller to run.
    pub fn update<'a>(&mut self, containers: impl Iterator<Item = &'a LoggedContainer>) -> Vec<Follower> {
        let (mut before, mut new) = (std::mem::take(&mut self.0), Vec::new());
        for container in containers.filter(|container| container.has_started) {
            let state = before.remove(&container.key()).unwrap_or_else(|| {
                let (state, states) = watch::channel(container.clone());
                new.push(Follower(states));
                state
            });
            state.send_if_modified(|old| std::mem::replace(old, container.clone()) != *container);
            self.0.insert(container.key(), state);
        }
        new
    }
}

impl Follower {
    pub fn source(&self) -> ContainerRef {
        self.0.borrow().source.clone()
    }

    /// Follows one instance after another. It fails if the log may not be read, and goes on after any other error.
    pub async fn run(
        mut self,
        mut reader: LogReader,
        on_line: impl Fn(Option<Timestamp>, String),
        mut on_error: impl FnMut(&ApiError),
    ) -> Result<(), ApiError> {
        reader.follows = true;
        loop {
            let source = ContainerRef { previous: false, ..self.0.borrow_and_update().source.clone() };
            match reader.read_timed(&source, &on_line).await {
                Err(error) if error.is_forbidden() => return Err(error),
                Err(error) if error.is_not_found() => return Ok(()),
                Err(error) => on_error(&error),
                Ok(()) => {}
            }
            let is_running = self.0.borrow().is_running;
            tokio::select! {
                changed = self.0.changed() => if changed.is_err() { return Ok(()) },
                () = tokio::time::sleep(RETRY), if is_running => {}
            }
        }
    }
}
