//! Applying a remedy, for `doctor --fix`, `hooks clean` and the session.

use super::{Ask, Workflow};
use crate::doctor::{Checkup, Diagnosis, Remedy};
use crate::engine::Options;
use crate::plan::ReleaseId;
use crate::release::History;
use crate::report::{Failure, Result};

impl Workflow<'_> {
    pub async fn repair(
        self,
        checkup: &Checkup,
        (diagnosis, remedy): (&Diagnosis, &Remedy),
        options: &Options,
        ask: Ask,
    ) -> Result<()> {
        let namespace = diagnosis.namespace.clone().unwrap_or_else(|| self.cluster.endpoint().namespace.clone());
        let release = diagnosis.release.clone().unwrap_or(ReleaseId { namespace, name: String::new() });
        let apply = async |history| self.attempt(remedy.request(history, options.clone())?.into_fix(), ask).await?;
        self.announce(remedy.name(), &release);
        if diagnosis.release.is_none() || checkup.is_terminating(&release.namespace) {
            if remedy.deploys() {
                return Err(Failure::refused(format!("the namespace {} is being deleted", release.namespace))
                    .hint("wait until it is gone, then install the release again"));
            }
            return apply(History::empty(release)).await;
        }
        let history = self.settled_history(&release, options).await?;
        if history.current()?.map(|latest| (latest.revision(), latest.status.code)) != diagnosis.observed {
            return Err(Failure::refused(format!("the release {} has changed since it was examined", release.name))
                .hint(format!("`{}` shows its current state", release.command("doctor"))));
        }
        if !(remedy.is_plain_run() && diagnosis.observed.is_some_and(|(_, code)| code.is_pending())) {
            return apply(history).await;
        }
        self.attempt(Remedy::take_over(history, options.clone())?, ask).await??;
        if options.dry_run.is_some() {
            self.events.note(format!("`{}` can be previewed only once the revision is unlocked", remedy.name()));
            return Ok(());
        }
        async { apply(self.settled_history(&release, options).await?).await }.await.map_err(Failure::after_a_write)
    }
}
