//! Which checkpoint a command means. Pure.

use super::{Checkpoint, Checkpoints, Transfer};
use crate::plan::{ReleaseId, ReleaseOperation};
use crate::release::{History, Record};
use crate::report::{Failure, Result, age, short_duration};

impl Checkpoints {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.all.iter().map(|one| one.name.as_str()).chain(self.damaged.iter().map(|(name, _)| name.as_str()))
    }

    pub fn named(&self, name: &str, release: &ReleaseId) -> Result<&Checkpoint> {
        if let Some((_, failure)) = self.damaged.iter().find(|(damaged, _)| damaged == name) {
            return Err(failure.clone());
        }
        self.all.iter().find(|one| one.name == name).ok_or_else(|| {
            let failure = Failure::usage(format!("the release {} has no checkpoint `{name}`", release.name));
            failure.suggest(name, self.names()).hint(format!("`{}` lists them", release.command("checkpoint list")))
        })
    }

    /// Those that were taken while the record was the latest.
    pub fn of_record(&self, record: &Record) -> impl Iterator<Item = &Checkpoint> {
        self.all.iter().filter(|one| one.is_taken && one.latest.as_deref() == Some(record.head.uid()))
    }

    /// The swap that has begun and not ended.
    pub fn half_done_swap(&self) -> Option<&Transfer> {
        self.transfer.as_ref()?.as_ref().ok().filter(|transfer| !transfer.is_swapped)
    }

    /// Those whose run ended before they were taken. Nothing depends on them.
    pub fn abandoned(&self) -> impl Iterator<Item = &Checkpoint> {
        let is_swapping =
            self.transfer.as_ref().is_some_and(|it| it.as_ref().is_ok_and(|it| !it.is_swapped) || it.is_err());
        self.all.iter().filter(move |one| !one.is_taken && !is_swapping)
    }

    /// `stem`, or else the first of `stem-2`, `stem-3` and so on that no checkpoint has and that is not `reserved`.
    pub fn free_name(&self, stem: &str, reserved: &[String]) -> String {
        let is_free =
            |name: &String| self.names().all(|own| own != name) || self.abandoned().any(|one| one.name == *name);
        let mut names = [stem.to_owned()].into_iter().chain((2..).map(|number| format!("{stem}-{number}")));
        names.find(|name| is_free(name) && !reserved.contains(name)).unwrap_or_default()
    }

    /// The one from before the first attempt to leave the revision. That of a retry may hold the damage.
    pub fn for_rollback(&self, revision: u32, history: &History) -> Result<&Checkpoint> {
        let record = history.records.iter().find(|record| record.revision == revision);
        let taken = || self.all.iter().filter(|one| one.is_taken);
        let of_it = record.into_iter().flat_map(|record| self.of_record(record));
        let (by_runs, by_hand): (Vec<_>, Vec<_>) = of_it.partition(|one| one.precedes.is_some());
        match (by_runs.first(), by_hand.as_slice()) {
            (Some(certain), _) | (None, [certain]) if self.damaged.is_empty() => return Ok(certain),
            _ => {}
        }
        let name = &history.id.name;
        let message = match (by_hand.len() + by_runs.len(), self.damaged.first()) {
            (_, Some((damaged, _))) => format!("cannot tell which checkpoint to restore: {damaged} cannot be read"),
            (0, _) => format!("{name} has no checkpoint from before the first attempt to leave revision {revision}"),
            _ => format!("several checkpoints of {name} may be the one for revision {revision}"),
        };
        let candidate = |one: &Checkpoint| {
            let occasion = one.precedes.map(|next| format!(", before revision {next}")).unwrap_or_default();
            format!("{}: revision {}, taken {} ago{occasion}", one.name, one.revision, short_duration(age(one.created)))
        };
        let hint = match taken().next() {
            Some(_) => format!("choose one yourself: {}", Checkpoint::restore_command(&history.id, "NAME")),
            None => "leave out --with-data to return only the objects; `run update --checkpoint` takes one".to_owned(),
        };
        Err(Failure::refused(message).details(taken().map(candidate)).hint(hint))
    }
}

impl Checkpoint {
    pub fn is_of_a_swap(&self) -> bool {
        self.volumes.iter().any(|volume| volume.method == super::Method::Original)
    }

    /// Whether its run failed, and no update has succeeded since. Its data may be the last that is known to be good.
    pub fn precedes_open_failure(&self, history: &History) -> bool {
        let Some(next) = self.precedes.filter(|_| self.is_taken) else { return false };
        let is_rollback = |record: &Record| record.open().is_ok_and(|it| it.operation() == ReleaseOperation::Rollback);
        let settles_it = |record: &Record| record.is_complete() && (record.revision == next || !is_rollback(record));
        let mut since = history.records.iter().filter(|record| record.revision >= next).peekable();
        since.peek().is_some() && !since.any(settles_it)
    }
}
