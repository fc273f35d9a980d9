//! Makes a snapshot, or a volume that holds the same as a snapshot or another volume.

use std::time::Duration;

use indicatif::HumanBytes;
use tokio::time::Instant;

use super::{MOVER, delete_made};
use crate::engine::context::StepContext;
use crate::engine::event::{Done, Event, ObjectStatus};
use crate::engine::volume_work::{Filling, Made};
use crate::engine::wait;
use crate::engine::work::Goal;
use crate::health::{self, ContainerRef, Health, State, Surroundings};
use crate::manifest::{Fields, Object, ObjectId, Size};
use crate::plan::Until;
use crate::report::{Failure, Result, count, short_duration};

const LOOK: Duration = Duration::from_millis(250);
const READ_LOG: Duration = Duration::from_secs(1);

/// Finds out, while the workloads still run, whether the image can be pulled, the volume made, and the data fits.
pub async fn probe(run: &StepContext<'_>, filling: &Filling) -> Result<()> {
    let Filling::Copy { source, pvc, probe: Some(probe), .. } = filling else { return Ok(()) };
    create(run, pvc, pvc.object.clone()).await?;
    follow(run, probe, source).await.map(drop)
}

pub async fn fill(run: &StepContext<'_>, filling: &Filling) -> Result<()> {
    match filling {
        Filling::Snapshot(made) => {
            let id = create(run, made, made.object.clone()).await?.id();
            // Storing it may take many minutes more, which only a restore has to wait for.
            await_snapshot(run, &id, "be taken", |live| live.filled("status.creationTime").is_some()).await?;
            run.did(&id, Done::Created, None);
        }
        Filling::FromSnapshot { snapshot, pvc, pod } => {
            let ready = await_snapshot(run, snapshot, "be ready", |live| live.flag("status.readyToUse")).await?;
            let mut object = pvc.object.clone();
            let least = Size::of(ready.at("status.restoreSize"));
            if let Some(least) = least.filter(|_| least > Size::of(object.at("spec.resources.requests.storage"))) {
                object.set(&["spec", "resources", "requests", "storage"], least.to_string());
            }
            let live = create(run, pvc, object).await?;
            create(run, pod, pod.object.clone()).await?;
            let bound = Goal::Until(Until::JsonPath { path: ".status.phase".into(), value: Some("Bound".into()) });
            wait::for_targets(run, &vec![live].into(), &bound).await?;
            delete_made(run, &pod.cleared).await?;
            run.did(pvc.cleared.id(), Done::Created, Some(format!("from {}", run.shown(snapshot))));
        }
        Filling::Copy { source, pvc, pod, probe } => {
            if probe.is_none() {
                create(run, pvc, pvc.object.clone()).await?;
            }
            let verdict = follow(run, pod, source).await?;
            let Some([files, kib]) = numbers_after("proved", &verdict) else {
                return Err(Failure::failed(format!("the copy of {} ended without its proof", run.shown(source)))
                    .hint("check that --copy-image has a shell and BusyBox's or GNU's tools"));
            };
            let files = count(usize::try_from(files).unwrap_or(usize::MAX), "file");
            let detail =
                format!("a proved copy of {}: {files}, {}", run.shown(source), HumanBytes(kib.saturating_mul(1024)));
            run.did(pvc.cleared.id(), Done::Created, Some(detail));
        }
    }
    Ok(())
}

async fn create(run: &StepContext<'_>, made: &Made, object: Object) -> Result<Object> {
    let create = async || run.cluster.writer(&made.cleared).create(&object, MOVER).await;
    super::swap::despite_quota(run, create)
        .await
        .map_err(|error| error.during(format!("cannot create {}", run.shown(&object.id()))))
}

/// An error in a snapshot's status may pass, so it ends the wait only once it has lasted.
async fn await_snapshot(
    run: &StepContext<'_>,
    id: &ObjectId,
    what: &str,
    is_done: fn(&Object) -> bool,
) -> Result<Object> {
    let (shown, last) = (run.shown(id), std::cell::RefCell::new((Object::stub(id), None::<Instant>)));
    let what = format!("{shown} to {what}");
    let waited = run.poll(&what, run.timeout, async || {
        let live = run.cluster.get(id).await?.ok_or_else(|| Failure::failed(format!("{shown} has been deleted")))?;
        let (seen, failing_since) = &mut *last.borrow_mut();
        *failing_since = live.filled("status.error.message").map(|_| failing_since.unwrap_or_else(Instant::now));
        *seen = live;
        match run.options().fail_after.zip(*failing_since) {
            Some((limit, since)) if since.elapsed() >= limit && !is_done(seen) => {
                Err(Failure::failed(format!("{shown} has failed")))
            }
            _ => Ok(is_done(seen)),
        }
    });
    let outcome = waited.await;
    let (seen, _) = last.into_inner();
    let cause = seen.filled("status.error.message").unwrap_or("no snapshot controller has reported on it").to_owned();
    outcome.map(|()| seen).map_err(|failure| failure.details([cause]))
}

/// Runs the pod to its end, and gives its last word. The timeout counts from its last sign of progress.
async fn follow(run: &StepContext<'_>, made: &Made, source: &ObjectId) -> Result<String> {
    let pod = create(run, made, made.object.clone()).await?;
    let failed = |reason: &str| Failure::failed(format!("cannot copy {}: {reason}", run.shown(source)));
    let (mut progress, mut failing_since) = (Progress::new(run, source), None);
    loop {
        let live = run.cluster.get(&pod.id()).await?.filter(|live| live.uid() == pod.uid());
        let live = live.ok_or_else(|| failed("its pod was deleted"))?;
        let health = health::completion(&live, &Surroundings::default());
        let ended = live
            .items("status.containerStatuses")
            .iter()
            .find(|it| it["name"] == "copy")
            .map(|it| it.at("state.terminated"));
        if let Some(ended) = ended.filter(|ended| ended.is_object()) {
            let mut lines = ended.text("message").lines().map(str::to_owned);
            let word = lines.next();
            if ended.int("exitCode") != Some(0) {
                return Err(failed(&word.or(health.cause).unwrap_or(health.summary)).details(lines));
            }
            progress.end();
            return delete_made(run, &made.cleared).await.map(|_| word.unwrap_or_default());
        }
        failing_since = (health.state == State::Failing).then(|| failing_since.unwrap_or_else(Instant::now));
        let has_stalled =
            run.options().fail_after.zip(failing_since).is_some_and(|(limit, since)| since.elapsed() >= limit);
        if health.state == State::Failed || has_stalled || progress.advanced_at.elapsed() > run.timeout {
            let stall = format!("its pod has made no progress for {}", short_duration(run.timeout));
            let failure = failed(health.cause.as_deref().unwrap_or(&stall));
            return Err(if has_stalled {
                failure.hint("--copy-image names another image for the pod")
            } else {
                failure
            });
        }
        progress.look(&live, health).await;
        tokio::time::sleep(LOOK).await;
    }
}

/// Tells how a copy goes, from the last line of its log.
struct Progress<'a> {
    run: &'a StepContext<'a>,
    label: String,
    line: String,
    told: Option<ObjectStatus>,
    running_since: Option<Instant>,
    read_at: Instant,
    advanced_at: Instant,
}

impl<'a> Progress<'a> {
    fn new(run: &'a StepContext<'a>, source: &ObjectId) -> Self {
        let (label, now) = (format!("copy of {}", run.shown(source)), Instant::now());
        Self { run, label, line: String::new(), told: None, running_since: None, read_at: now, advanced_at: now }
    }

    async fn look(&mut self, pod: &Object, health: Health) {
        if pod.text("status.phase") != "Running" {
            // A pod that merely starts is no news.
            let cause = health.cause.filter(|cause| cause != "starting");
            return self.tell(Health { state: health.state, cause, ..Health::new(State::Progressing, "starting") });
        }
        let since = *self.running_since.get_or_insert_with(Instant::now);
        if self.read_at.elapsed() < READ_LOG {
            return;
        }
        self.read_at = Instant::now();
        match self.run.cluster.log_tail(&ContainerRef::new(pod, "copy"), Some(1)).await.map(|mut lines| lines.pop()) {
            Ok(Some(line)) if line != self.line => {
                self.tell(Health::new(State::Progressing, described(&line, since.elapsed())));
                (self.line, self.advanced_at) = (line, Instant::now());
            }
            // Without the log there is no telling a slow copy from a stuck one.
            Err(error) if error.is_forbidden() => self.advanced_at = Instant::now(),
            _ => {}
        }
    }

    fn tell(&mut self, health: Health) {
        let status = ObjectStatus::new(self.label.clone(), health, Vec::new());
        let is_news =
            self.told.as_ref().map_or(status.cause.is_some() || status.summary != "starting", |told| *told != status);
        if is_news {
            self.told = Some(status.clone());
            self.run.events.emit(Event::Waiting { step: self.run.step.clone(), status });
        }
    }

    fn end(&mut self) {
        if self.told.is_some() {
            self.tell(Health::new(State::Ready, "done"));
        }
    }
}

fn numbers_after(word: &str, line: &str) -> Option<[u64; 2]> {
    let (first, second) = line.strip_prefix(word)?.trim().split_once(' ')?;
    Some([first.parse().ok()?, second.parse().ok()?])
}

/// "1.00 GiB of 4.00 GiB, 100.00 MiB/s, 30s left".
fn described(line: &str, elapsed: Duration) -> String {
    let Some([done, total]) = numbers_after("copying", line).map(|kib| kib.map(|kib| kib.saturating_mul(1024))) else {
        return "comparing the copy with its source".into();
    };
    let (done, rate) = (done.min(total), done / elapsed.as_secs().max(1));
    let left =
        (total - done).checked_div(rate).map(|left| format!(", {} left", short_duration(Duration::from_secs(left))));
    format!("{} of {}, {}/s{}", HumanBytes(done), HumanBytes(total), HumanBytes(rate), left.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_shows_bytes_done_rate_and_time_left() {
        let told = |line| described(line, Duration::from_secs(10));
        assert_eq!(told("copying 1048576 4194304"), "1.00 GiB of 4.00 GiB, 102.40 MiB/s, 30s left");
        assert_eq!(told("copying 0 1024"), "0 B of 1.00 MiB, 0 B/s");
        assert_eq!(told("proving 12"), "comparing the copy with its source");
    }
}
