//! What `pin` prints.

use std::path::Path;

use itertools::Itertools;

use super::style::clean;
use super::table::table;
use crate::source::pins::{Outdated, PinChange};

pub fn pinned(changes: &[PinChange], lock: &Path) -> Vec<String> {
    if changes.is_empty() {
        return vec!["No chart comes from a repository or a registry, so there is nothing to pin.".into()];
    }
    let row = |one: &PinChange| {
        let change = match &one.old_version {
            None => "pinned".to_owned(),
            Some(_) if one.republished => "the same version, with another digest".to_owned(),
            Some(old) if *old == one.new_version => "unchanged".to_owned(),
            Some(old) => format!("moved from {old}"),
        };
        [&one.releases.iter().join(","), &one.chart, &one.new_version, &change].map(|cell| clean(cell)).into()
    };
    let mut lines = table(&["RELEASES", "CHART", "VERSION", "CHANGE"], changes.iter().map(row));
    lines.extend([String::new(), clean(&format!("{} pins these charts.", lock.display()))]);
    lines
}

pub fn outdated(all: &[Outdated]) -> Vec<String> {
    if all.is_empty() {
        return vec!["Every chart is at its newest version.".into()];
    }
    let row = |one: &Outdated| {
        let (releases, pinned) = (one.releases.iter().join(","), one.pinned.as_deref().unwrap_or("-"));
        [releases.as_str(), &one.chart, pinned, &one.wanted, &one.latest].map(clean).into()
    };
    let mut lines = table(&["RELEASES", "CHART", "PINNED", "WANTED", "LATEST"], all.iter().map(row));
    let how = "`pin --update` moves a chart to WANTED. To go further, change its `version` and run `pin`.";
    lines.extend([String::new(), how.to_owned()]);
    lines
}
