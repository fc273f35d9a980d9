//! Applying a fix, for `doctor --fix`, `hooks clean`, `unlock` and the session.

use super::{Ask, Job, Part, Run, Workflow, target};
use crate::cluster::Cluster;
use crate::doctor::hooks::HookRow;
use crate::doctor::{Checkup, Diagnosis, Fix};
use crate::engine::{Options, settled_history};
use crate::plan::ReleaseId;
use crate::release::History;
use crate::report::{Failure, Result};

impl Workflow<'_> {
    pub async fn repair(
        &self,
        cluster: &Cluster,
        checkup: &Checkup,
        (diagnosis, fix): (&Diagnosis, &Fix),
        options: &Options,
        ask: Ask,
    ) -> Result<()> {
        let namespace = diagnosis.namespace.clone().unwrap_or_else(|| cluster.endpoint().namespace.clone());
        let release = diagnosis.release.clone().unwrap_or(ReleaseId { namespace, name: String::new() });
        let run = async |job, history| {
            let part = Part { history, ..Part::new(cluster, &release, job, options.clone()) };
            self.run(Run { ask: ask.clone(), ..Run::alone(fix.name(), part) }).await?.outcome()
        };
        let (chosen, events) = (fix.clone(), self.events());
        let job = Job::recorded(move |history, options| Ok(chosen.request(history, options)?.into_fix()));
        events.emit(target(cluster.endpoint(), fix.name(), &release));
        if diagnosis.release.is_none() || checkup.is_terminating(&release.namespace) {
            if fix.deploys() {
                return Err(Failure::refused(format!("the namespace {} is being deleted", release.namespace))
                    .hint("wait until it is gone, then install the release again"));
            }
            return run(job, Some(History::empty(release.clone()))).await;
        }
        let history = settled_history(cluster, &release, options, &events).await?;
        if history.current()?.map(|latest| (latest.revision(), latest.status.code)) != diagnosis.observed {
            return Err(Failure::refused(format!("the release {} has changed since it was examined", release.name))
                .hint(format!("`{}` shows its current state", release.command("doctor"))));
        }
        if !(fix.is_plain_run() && diagnosis.observed.is_some_and(|(_, code)| code.is_pending())) {
            return run(job, Some(history)).await;
        }
        run(Job::recorded(Fix::take_over), Some(history)).await?;
        if options.dry_run.is_some() {
            events.note(format!("`{}` can be previewed only once the revision is unlocked", fix.name()));
            return Ok(());
        }
        run(job, None).await.map_err(Failure::after_a_write)
    }

    /// Deletes the `going` hooks, and says why the `spared` stay. False if none is to go.
    pub async fn clean_hooks(
        &self,
        cluster: &Cluster,
        checkup: &Checkup,
        (going, spared): (Vec<HookRow>, Vec<HookRow>),
        (options, ask): (Options, Ask),
    ) -> Result<bool> {
        let namespace = checkup.reach.namespace();
        for HookRow { id, state, reason, .. } in spared {
            self.events().note(format!("sparing {} ({state}): {reason}", id.seen_from(namespace.unwrap_or_default())));
        }
        let going: Vec<_> = going.iter().filter_map(HookRow::to_discard).collect();
        if going.is_empty() {
            return Ok(false);
        }
        let loaded = checkup.reach.release().and_then(|_| checkup.loaded_releases().next());
        let fix = (&Diagnosis::by_hand(loaded, namespace), &Fix::CleanHooks(going));
        self.repair(cluster, checkup, fix, &options, ask).await.map(|()| true)
    }

    /// Marks a pending revision failed. Gives the history instead, if there is nothing to unlock.
    pub async fn unlock(
        &self,
        cluster: &Cluster,
        release: &ReleaseId,
        options: Options,
        ask: Ask,
    ) -> Result<Option<History>> {
        let history = settled_history(cluster, release, &options, &self.events()).await?;
        if !history.version(None)?.status.code.is_pending() && history.lease.is_none() {
            return Ok(Some(history));
        }
        let job = Job::recorded(|history, options| Fix::Unlock.request(history, options));
        let part = Part { history: Some(history), ..Part::new(cluster, release, job, options) };
        self.run(Run { ask, ..Run::alone(Fix::Unlock.name(), part) }).await?.outcome().map(|()| None)
    }
}
