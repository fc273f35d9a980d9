//! A release as a whole, and as one line of a list.

use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;

use super::{History, Record, ReleaseSpec, StatusCode, StoreKind};
use crate::plan::{ReleaseId, Source};
use crate::report::Result;

/// The latest spec, and a status drawn from the whole history.
#[derive(Clone, Debug, Serialize)]
pub struct ReleaseSummary {
    #[serde(flatten)]
    pub id: ReleaseId,
    pub spec: Arc<ReleaseSpec>,
    pub status: SummaryStatus,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SummaryStatus {
    pub code: StatusCode,
    pub details: String,
    pub notes: String,
    pub last_deployed_version: Option<u32>,
    pub first_deployed: Option<Timestamp>,
    pub last_deployed: Option<Timestamp>,
}

/// What `list`, `history` and `status` say of a version. It holds no values.
#[derive(Clone, Debug, Serialize)]
pub struct RevisionRow {
    pub name: String,
    pub namespace: String,
    pub revision: u32,
    pub status: StatusCode,
    pub updated: Option<Timestamp>,
    pub source: Option<Source>,
    pub store: StoreKind,
    pub details: String,
    /// Whether the record could be read. If not, `details` says why.
    pub readable: bool,
    /// The names of the checkpoints of this revision. Only `history` reads them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub checkpoints: Vec<String>,
}

impl History {
    /// With its secret values masked.
    pub fn release(&self) -> Result<ReleaseSummary> {
        let latest = self.version(None)?.masked();
        let deployed = self.records.iter().rfind(|record| record.is_complete());
        let status = SummaryStatus {
            code: latest.status.code,
            details: latest.status.details,
            notes: latest.status.notes,
            last_deployed_version: deployed.map(|record| record.revision),
            first_deployed: latest.status.first_deployed,
            last_deployed: deployed.and_then(|record| record.open().ok()?.status.deployed),
        };
        Ok(ReleaseSummary { id: self.id.clone(), spec: latest.spec, status })
    }

    /// One for each revision, oldest first.
    pub fn rows(&self) -> Vec<RevisionRow> {
        self.records.iter().map(|record| self.row(record)).collect()
    }

    pub fn row(&self, record: &Record) -> RevisionRow {
        let opened = record.open();
        let version = opened.as_ref().ok();
        RevisionRow {
            name: self.id.name.clone(),
            namespace: self.id.namespace.clone(),
            revision: record.revision,
            status: version.map_or(StatusCode::Unknown, |version| version.status.code),
            updated: version.and_then(|version| version.status.deleted.or(version.status.deployed)),
            source: version.map(|version| version.spec.source.identity.clone()),
            store: self.store.unwrap_or_default(),
            readable: version.is_some(),
            checkpoints: Vec::new(),
            details: opened.map_or_else(|failure| failure.message, |version| version.masked_details()),
        }
    }
}
