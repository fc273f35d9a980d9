//! All that an incident ticket needs, with no secret value.

use itertools::Itertools;
use jiff::Timestamp;

use super::{Checkup, LoadedRelease};
use crate::cluster::Cluster;
use crate::doctor::changes::Changes;
use crate::doctor::{Diagnosis, Entry};
use crate::health::ContainerRef;
use crate::manifest::{Fields, Object, Secrets};

const MOST_PODS: usize = 10;
const MOST_EVENTS: usize = 60;
const LOG_LINES: usize = 40;

pub struct Incident {
    pub time: Timestamp,
    pub subject: String,
    pub context: String,
    pub entries: Vec<Entry>,
    pub not_checked: Vec<String>,
    pub releases: Vec<ReleaseReport>,
    /// For whatever is written from the above.
    pub secrets: Secrets,
}

pub struct ReleaseReport {
    pub release: crate::plan::ReleaseId,
    pub changes: Changes,
    /// Oldest first.
    pub timeline: Vec<(Timestamp, String)>,
    pub events: Vec<String>,
    /// Each with its source.
    pub logs: Vec<(String, Vec<String>)>,
}

impl Checkup {
    /// It covers the releases that were named, or else those that have something wrong.
    pub async fn incident(&self, cluster: &Cluster, found: &[Diagnosis], entries: Vec<Entry>) -> Incident {
        let has_problem = |loaded: &&LoadedRelease| {
            found.iter().any(|one| one.is_problem() && one.release.as_ref() == Some(loaded.id()))
        };
        let loaded_releases = self.loaded_releases().filter(|loaded| self.reach.is_by_name() || has_problem(loaded));
        let releases = cluster.each(loaded_releases, |loaded| self.release_report(cluster, loaded)).await;
        let secrets = self.secrets.clone();
        let (subject, context) = (self.reach.to_string(), cluster.endpoint().context.clone());
        Incident { time: Timestamp::now(), subject, context, entries, not_checked: self.gaps(), releases, secrets }
    }

    async fn release_report(&self, cluster: &Cluster, loaded: &LoadedRelease) -> ReleaseReport {
        let mut pods = self.pods_of(loaded);
        pods.sort_by_key(|pod| (pod.holding("Ready").is_some(), pod.text("status.phase") == "Succeeded"));
        for version in loaded.history.readable() {
            version.tell_secrets();
        }
        self.secrets.add_objects(self.live_of(loaded).chain(&self.secrets_of(loaded)));
        let (events, logs) = tokio::join!(
            self.events_of(cluster, loaded),
            cluster.each(pods.iter().take(MOST_PODS), |pod| self.logs_of(cluster, pod, LOG_LINES)),
        );

        let events = match events {
            Ok(events) => events
                .iter()
                .tail(MOST_EVENTS)
                .map(|(seen, event)| self.secrets.hide(&event_line(*seen, event)))
                .collect(),
            Err(failure) => vec![format!("not checked: {failure}")],
        };
        let logs = pods.iter().zip(logs).flat_map(|(pod, logs)| {
            logs.into_iter().map(|log| {
                let source =
                    format!("{}/{}{}", pod.name(), log.container, if log.is_previous { " (previous)" } else { "" });
                (source, log.lines.unwrap_or_else(|error| vec![format!("not checked: {error}")]))
            })
        });
        let changes = Changes::of(self, loaded);
        let timeline = timeline(loaded, &changes, &pods);
        ReleaseReport { release: loaded.id().clone(), changes, timeline, events, logs: logs.collect() }
    }
}

fn event_line(seen: Option<Timestamp>, event: &Object) -> String {
    let time = seen.map(|seen| format!("{seen:.0}")).unwrap_or_default();
    let [kind, name] = ["involvedObject.kind", "involvedObject.name"].map(|field| event.text(field).to_lowercase());
    format!("{time} {} {kind}/{name} {}: {}", event.text("type"), event.text("reason"), event.text("message").trim())
}

fn timeline(loaded: &LoadedRelease, changes: &Changes, pods: &[&Object]) -> Vec<(Timestamp, String)> {
    let mut moments = Vec::new();
    for row in loaded.history.rows() {
        moments.push((row.updated, format!("revision {} ({}): {}", row.revision, row.status, row.details)));
    }
    for (hook, run) in &loaded.version.status.hooks {
        moments.push((run.completed.or(run.started), format!("the hook {hook}: {}", run.phase)));
    }
    moments.extend(changes.edits.iter().map(|edit| (edit.time, edit.to_string())));
    for pod in pods.iter().take(MOST_PODS) {
        moments.push((pod.time("metadata.creationTimestamp"), format!("{} was created", pod.id().short())));
        for (source, status) in ContainerRef::all_of(pod) {
            for end in ["lastState.terminated", "state.terminated"].map(|state| status.at(state)) {
                let how = format!("exit {} ({})", end["exitCode"], end.text("reason"));
                moments.push((end.time("finishedAt"), format!("{}/{} ended with {how}", source.pod, source.container)));
            }
        }
    }
    moments.into_iter().filter_map(|(time, what)| Some((time?, what))).sorted_by_key(|(time, _)| *time).collect()
}
