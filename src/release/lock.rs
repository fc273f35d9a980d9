//! A Lease that keeps two runs of one release apart, and frees itself when its holder dies.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;

use super::owner::OwnRecords;
use super::{MANAGER, owner};
use crate::cluster::{ApiError, ApplyOptions, Cluster, DeleteOutcome, Fence, Patch};
use crate::manifest::{Fields, Kind, Object, ObjectId, keys};
use crate::plan::ReleaseId;
use crate::report::{Failure, Result, age, short_duration};

const DURATION: Duration = Duration::from_secs(10);
const HEARTBEAT: Duration = Duration::from_secs(2);
/// Writes stop this long before the Lease expires, so that those on their way arrive in time.
const MARGIN: Duration = Duration::from_secs(2);
/// However old a Lease looks, it is watched for this long, since clocks differ.
const MIN_WATCH: Duration = Duration::from_secs(3);
const POLL: Duration = Duration::from_millis(250);

/// Who is running what.
#[derive(Clone, Debug)]
pub struct Holder {
    /// Unique to this run.
    pub run: String,
    pub description: String,
}

impl Holder {
    pub fn this_process(doing: &str) -> Self {
        let user = ["USER", "USERNAME", "LOGNAME"].iter().find_map(|name| std::env::var(name).ok());
        let (user, host) = (user.map(|user| user + "@").unwrap_or_default(), gethostname::gethostname());
        let description = format!("{user}{} (pid {}, {doing})", host.to_string_lossy(), std::process::id());
        Self { run: super::digest(format!("{description}{}", Timestamp::now()).as_bytes(), 12), description }
    }
}

pub struct Lock {
    lease: Object,
    fence: Fence,
    _heartbeat: AbortOnDropHandle<()>,
}

impl Lock {
    pub fn lease_id(release: &ReleaseId) -> ObjectId {
        Kind::Lease.named(&release.namespace, &owner::bookkeeping_name(release, ""))
    }

    /// How long a Lease has to be watched to be sure that its holder is dead.
    pub fn time_left(lease: &Object) -> Duration {
        Self::remaining(lease).max(MIN_WATCH)
    }

    /// By this machine's clock, which is good enough to show and not to act on.
    pub fn has_expired(lease: &Object) -> bool {
        Self::remaining(lease).is_zero()
    }

    fn remaining(lease: &Object) -> Duration {
        let seconds = lease.int("spec.leaseDurationSeconds").and_then(|seconds| u64::try_from(seconds).ok());
        let duration = seconds.map_or(DURATION, |seconds| Duration::from_secs(seconds.min(3600)));
        duration.saturating_sub(lease.time("spec.renewTime").map_or(duration, age))
    }

    pub fn holder(lease: &Object) -> &str {
        lease.filled("spec.holderIdentity").unwrap_or("an unknown holder")
    }

    /// Waits until the Lease has expired. Refuses as soon as its holder shows a sign of life.
    pub async fn outwait(cluster: &Cluster, release: &ReleaseId, lease: &Object) -> Result<()> {
        let expires = Instant::now() + Self::time_left(lease);
        while Instant::now() < expires {
            sleep(POLL).await;
            match cluster.get(&lease.id()).await? {
                Some(now) if now.resource_version() == lease.resource_version() => {}
                now => return Err(held(release, now.as_ref().unwrap_or(lease))),
            }
        }
        Ok(())
    }

    /// `expired` is a Lease that [`Self::outwait`] has found dead.
    pub async fn acquire(
        cluster: &Cluster,
        release: &ReleaseId,
        holder: &Holder,
        expired: Option<&Object>,
    ) -> Result<Self> {
        let cluster = cluster.urgent();
        let failed = |error: ApiError| error.during(format!("cannot lock the release {}", release.name));
        // Deleting it gives the next Lease a new UID, by which its old holder finds out.
        if let Some(expired) = expired
            && cluster.writer(&OwnRecords).delete_unchanged(expired).await.map_err(failed)? == DeleteOutcome::Replaced
        {
            return Err(held(release, cluster.get(&expired.id()).await?.as_ref().unwrap_or(expired)));
        }
        let (wanted, asked) = (lease(release, holder), Instant::now());
        let lease = match cluster.writer(&OwnRecords).create(&wanted, ApplyOptions::by(MANAGER)).await {
            Ok(lease) => lease,
            Err(error) if error.is_already_exists() => {
                return Err(held(release, &cluster.get(&wanted.id()).await?.unwrap_or_else(|| json!({}).into())));
            }
            Err(error) => return Err(failed(error)),
        };
        let (renewed, fence) = watch::channel(asked + DURATION - MARGIN);
        let heartbeat = AbortOnDropHandle::new(tokio::spawn(beat(cluster.for_heartbeat(), lease.clone(), renewed)));
        Ok(Self { lease, fence, _heartbeat: heartbeat })
    }

    pub fn fence(&self) -> Fence {
        self.fence.clone()
    }

    /// Ends when the Lease has been deleted or taken over.
    pub async fn lost(mut fence: Fence) {
        while fence.changed().await.is_ok() {}
    }

    /// A login that has expired ends the heartbeat just as another holder does.
    pub async fn why_lost(cluster: &Cluster, release: &ReleaseId) -> Failure {
        match tokio::time::timeout(HEARTBEAT * 2, cluster.urgent().get(&Self::lease_id(release))).await {
            Ok(Err(error)) if error.code() == Some(401) => error.during("cannot renew the release's lock"),
            _ => Failure::failed("the release's lock was taken or deleted").hint(format!(
                "`{}` shows whether another run is in progress; if none is, run again with --resume",
                release.command("status")
            )),
        }
    }

    pub async fn release(self, cluster: &Cluster) -> Result<(), ApiError> {
        let Self { lease, fence, _heartbeat: heartbeat } = self;
        drop(heartbeat);
        // It has expired by itself, and the server that would not renew it is not worth another wait.
        if fence.borrow().elapsed() > DURATION {
            return Ok(());
        }
        owner::delete_all(&cluster.urgent(), &[lease]).await
    }
}

/// A server that cannot be reached does not end the heartbeat: it only lets the fence pass, until a
/// renewal shows that the Lease is still ours.
async fn beat(cluster: Cluster, lease: Object, renewed: watch::Sender<Instant>) {
    let (id, writer, mut asked) = (lease.id(), cluster.writer(&OwnRecords), Instant::now());
    loop {
        tokio::time::sleep_until(asked + HEARTBEAT).await;
        asked = Instant::now();
        let renewal = Patch::Json(json!([
            {"op": "test", "path": "/metadata/uid", "value": lease.uid()},
            {"op": "test", "path": "/spec/holderIdentity", "value": Lock::holder(&lease)},
            {"op": "replace", "path": "/spec/renewTime", "value": now()},
        ]));
        match tokio::time::timeout(DURATION / 2, writer.patch(&id, renewal, ApplyOptions::by(MANAGER))).await {
            Ok(Ok(_)) => _ = renewed.send_replace(asked + DURATION - MARGIN),
            Ok(Err(error)) if matches!(error.code(), Some(401 | 404 | 409 | 422)) => {
                renewed.send_replace(asked);
                return;
            }
            _ => {}
        }
    }
}

fn now() -> String {
    format!("{:.6}", Timestamp::now())
}

fn lease(release: &ReleaseId, holder: &Holder) -> Object {
    let mut lease = Object::from(json!({
        "apiVersion": "coordination.k8s.io/v1", "kind": "Lease",
        "metadata": {"name": Lock::lease_id(release).name, "namespace": release.namespace, "annotations": {keys::RUN: holder.run}},
        "spec": {
            "holderIdentity": holder.description, "leaseDurationSeconds": DURATION.as_secs(),
            "acquireTime": now(), "renewTime": now(),
        },
    }));
    owner::set_ownership_label(&mut lease, release);
    lease
}

fn held(release: &ReleaseId, lease: &Object) -> Failure {
    let since = lease.time("spec.acquireTime").map(|moment| format!(", for {}", short_duration(age(moment))));
    let (holder, since) = (Lock::holder(lease), since.unwrap_or_default());
    Failure::refused(format!("the release {} is locked by {holder}{since}", release.name))
        .hint(format!("run again once that run has ended; `{}` shows its steps", release.command("status")))
}
