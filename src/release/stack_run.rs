//! Which run of its stack wrote a revision, and what that run found. `rollback --stack` goes by this label.

use serde_json::json;

use super::{History, Record};
use crate::cluster::Cluster;
use crate::manifest::Object;
use crate::report::Result;

const LABEL: &str = "stack.kubectl-lifecycle.dev/run";

/// Later runs have greater ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RunNumber(i64);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RunMark {
    pub run: RunNumber,
    /// Labels are carried on to later revisions, so the mark names its own.
    pub revision: u32,
    pub deed: Deed,
}

/// What a run did to a release.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deed {
    Installed,
    Updated {
        from: u32,
    },
    /// It was there, and had no successful revision.
    Retried,
    Deleted,
}

impl RunNumber {
    /// The time in milliseconds, unless the clock of an earlier run was ahead of ours.
    pub fn after(last: Option<Self>) -> Self {
        Self(jiff::Timestamp::now().as_millisecond().max(last.map_or(0, |last| last.0.saturating_add(1))))
    }
}

impl RunMark {
    /// For the revision that `run` is about to add.
    pub fn of_next(run: RunNumber, history: &History) -> Self {
        let deed = match history.deployed() {
            _ if !history.is_installed() => Deed::Installed,
            Some(deployed) => Deed::Updated { from: deployed.revision },
            None => Deed::Retried,
        };
        Self { run, revision: history.next_revision(), deed }
    }

    /// `None` if no run of a stack wrote this revision.
    pub fn of(record: &Record) -> Option<Self> {
        Self::carried_by(&record.head).filter(|mark| mark.revision == record.revision)
    }

    pub(super) fn carried_by(head: &Object) -> Option<Self> {
        let [run, revision, deed] = head.label(LABEL)?.split('.').collect::<Vec<_>>()[..] else { return None };
        let deed = match deed {
            "installed" => Deed::Installed,
            "retried" => Deed::Retried,
            "deleted" => Deed::Deleted,
            other => Deed::Updated { from: other.strip_prefix("from-")?.parse().ok()? },
        };
        Some(Self { run: RunNumber(run.parse().ok()?), revision: revision.parse().ok()?, deed })
    }

    pub fn label(&self) -> (String, String) {
        let deed = match self.deed {
            Deed::Installed => "installed".to_owned(),
            Deed::Updated { from } => format!("from-{from}"),
            Deed::Retried => "retried".to_owned(),
            Deed::Deleted => "deleted".to_owned(),
        };
        (LABEL.to_owned(), format!("{}.{}.{deed}", self.run.0, self.revision))
    }

    /// A deletion adds no revision, so its mark goes on the latest.
    pub async fn store_deletion(run: RunNumber, cluster: &Cluster, history: &History) -> Result<()> {
        let Some(latest) = history.latest().filter(|_| !history.is_installed()) else { return Ok(()) };
        let (key, value) = Self { run, revision: latest.revision, deed: Deed::Deleted }.label();
        latest.patch(cluster, json!({"metadata": {"labels": {key: value}}})).await.map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::release::Membership;

    #[test]
    fn every_mark_is_a_label_that_reads_back_the_same() {
        for deed in [Deed::Installed, Deed::Updated { from: u32::MAX }, Deed::Retried, Deed::Deleted] {
            let mark = RunMark { run: RunNumber::after(Some(RunNumber(i64::MAX))), revision: u32::MAX, deed };
            let (key, value) = mark.label();
            assert!(Membership::is_label(&key) && value.len() <= 63);
            assert_eq!(RunMark::carried_by(&Object::from(json!({"metadata": {"labels": {key: value}}}))), Some(mark));
        }
    }
}
