//! The list of a release's checkpoints.

use itertools::Itertools;
use jiff::Timestamp;
use serde::Serialize;

use super::releases::since;
use super::table::table;
use super::{Style, clean};
use crate::release::checkpoint::{Checkpoint, Method};
use crate::report::Failure;
use crate::snapshot::Wholeness;

#[derive(Serialize)]
pub struct CheckpointRow {
    name: String,
    revision: Option<u32>,
    created: Option<Timestamp>,
    methods: Vec<Method>,
    /// That of its PVCs together. A snapshot may take less.
    size: Option<String>,
    pvcs: Vec<String>,
    whole: bool,
    /// Why it is not whole, or not known to be.
    reason: Option<String>,
    #[serde(skip)]
    wholeness: Wholeness,
}

impl CheckpointRow {
    pub fn of(checkpoint: &Checkpoint, wholeness: Wholeness) -> Self {
        Self {
            name: checkpoint.name.clone(),
            revision: Some(checkpoint.revision),
            created: Some(checkpoint.created),
            methods: checkpoint.volumes.iter().map(|volume| volume.method).sorted().dedup().collect(),
            size: Some(checkpoint.size().to_string()),
            pvcs: checkpoint.volumes.iter().map(|volume| volume.pvc.name().to_owned()).collect(),
            whole: wholeness == Wholeness::Whole,
            reason: match &wholeness {
                Wholeness::Whole => None,
                Wholeness::Pending(why) | Wholeness::Unknown(why) | Wholeness::Broken(why) => Some(why.clone()),
            },
            wholeness,
        }
    }

    pub fn damaged(name: &str, failure: &Failure) -> Self {
        let (revision, created, methods, size, pvcs) = Default::default();
        let (reason, wholeness) = (Some(failure.message.clone()), Wholeness::Broken(failure.message.clone()));
        Self { name: name.to_owned(), revision, created, methods, size, pvcs, whole: false, reason, wholeness }
    }
}

pub fn table_of(rows: &[CheckpointRow], style: Style) -> Vec<String> {
    let cells = |row: &CheckpointRow| {
        let whole = match &row.wholeness {
            Wholeness::Whole => style.good("yes"),
            Wholeness::Pending(why) => style.caution(&clean(&format!("not yet: {why}"))),
            Wholeness::Unknown(why) => style.caution(&clean(&format!("unknown: {why}"))),
            Wholeness::Broken(why) => style.bad(&clean(&format!("no: {why}"))),
        };
        let revision = row.revision.map(|revision| revision.to_string()).unwrap_or_default();
        let (methods, size) = (row.methods.iter().join(", "), row.size.clone().unwrap_or_default());
        vec![clean(&row.name), revision, since(row.created), methods, size, whole]
    };
    table(&["NAME", "REVISION", "AGE", "METHOD", "SIZE", "WHOLE"], rows.iter().map(cells))
}
