//! Shows the logs of a hook's containers from their start, as they are written.

use std::collections::HashSet;
use std::rc::Rc;
use std::time::Duration;

use futures::future::LocalBoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use serde_json::Value;

use crate::engine::context::{Output, StepContext};
use crate::health::{self, ContainerRef};
use crate::manifest::{Fields, Object};

/// How long the logs get to reach their end once the hook has.
const DRAIN: Duration = Duration::from_secs(3);

pub struct Followers<'a> {
    run: &'a StepContext<'a>,
    /// The Job or Pod, as last seen.
    owner: Option<Object>,
    followed: HashSet<ContainerRef>,
    streams: FuturesUnordered<LocalBoxFuture<'a, ()>>,
    /// In the order in which the containers started.
    outputs: Vec<(ContainerRef, Rc<Output<'a>>)>,
    blamed: Option<ContainerRef>,
}

impl<'a> Followers<'a> {
    pub fn new(run: &'a StepContext<'a>) -> Self {
        Self {
            run,
            owner: None,
            followed: HashSet::new(),
            streams: FuturesUnordered::new(),
            outputs: Vec::new(),
            blamed: None,
        }
    }

    /// Names the container whose last lines explain a failure. Otherwise it is the one that started last.
    pub fn blame(&mut self, container: Option<ContainerRef>) {
        self.blamed = container;
    }

    /// Starts on each container of `pods` that has started since the last call.
    pub fn follow(&mut self, owner: &Object, pods: &[Object]) {
        self.owner = Some(owner.clone());
        let has_log = |status: &Value| {
            ["state.running", "state.terminated", "lastState.terminated"]
                .iter()
                .any(|state| status.at(state).is_object())
        };
        for pod in pods {
            for (container, _) in ContainerRef::all_of(pod).filter(|(_, status)| has_log(status)) {
                if self.followed.insert(container.clone()) {
                    let source = match pod.containers().count() {
                        1 => owner.name().to_owned(),
                        _ => format!("{}/{}", owner.name(), container.container),
                    };
                    self.start(container, &source);
                }
            }
        }
    }

    fn start(&mut self, container: ContainerRef, source: &str) {
        let (run, output) = (self.run, Rc::new(self.run.output(source)));
        self.outputs.push((container.clone(), output.clone()));
        let stream = async move {
            if run
                .cluster
                .follow_log(&container, |line| output.line(line))
                .await
                .is_err_and(|error| error.is_forbidden())
            {
                run.events.warn("you lack permission to read pod logs, so the hooks' output is not shown");
            }
        };
        self.streams.push(stream.boxed_local());
    }

    /// Drives the streams, and returns when one ends. Safe to cancel.
    pub async fn progress(&mut self) {
        if self.streams.next().await.is_none() {
            std::future::pending::<()>().await;
        }
    }

    /// Reads the logs to their end, and returns the last lines.
    pub async fn finish(&mut self) -> Vec<String> {
        let Some(owner) = self.owner.clone() else { return Vec::new() };
        // A quick Job can end before its pod has been seen.
        if let Ok(Ok(pods)) = tokio::time::timeout(DRAIN, self.run.cluster.pods_of(&owner)).await {
            self.follow(&owner, &pods);
        }
        let patience = if health::has_succeeded(&owner).is_some() { DRAIN } else { Duration::from_millis(300) };
        _ = tokio::time::timeout(patience, self.streams.by_ref().count()).await;
        let is_blamed = |one: &ContainerRef| {
            self.blamed.as_ref().is_some_and(|it| (&it.pod, &it.container) == (&one.pod, &one.container))
        };
        let output = self.outputs.iter().rfind(|(container, _)| is_blamed(container)).or(self.outputs.last());
        output.map(|(_, output)| output.tail()).unwrap_or_default()
    }
}
