//! "What changed?": what a release's last revision did, and what others have edited since. Pure.

use jiff::Timestamp;
use serde::Serialize;

use super::edits::{Edit, edits_of};
use super::{Checkup, LoadedRelease, revisions};

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Changes {
    pub revision: u32,
    pub deployed: Option<Timestamp>,
    /// The revision that it is compared with.
    pub previous: Option<u32>,
    /// A sentence for each difference, or one that says why there is no comparison.
    pub summary: Vec<String>,
    pub edits: Vec<Edit>,
}

impl Changes {
    pub fn of(checkup: &Checkup, loaded: &LoadedRelease) -> Self {
        let revision = loaded.version.revision();
        let earlier = loaded.history.records.iter().rfind(|record| record.revision < revision);
        let summary = match earlier.map(|record| revisions::between(&record.open()?, &loaded.version)) {
            None if revision == 1 => vec!["it is the first".to_owned()],
            None => vec!["not checked: no earlier revision could be read".to_owned()],
            Some(Err(failure)) => vec![format!("not checked: {failure}")],
            Some(Ok(diff)) if diff.is_empty() => vec!["no value, object or hook differs".to_owned()],
            Some(Ok(diff)) => diff.summary,
        };
        let (deployed, previous) = (loaded.version.status.deployed, earlier.map(|record| record.revision));
        Self { revision, deployed, previous, summary, edits: edits_of(checkup, loaded) }
    }
}
