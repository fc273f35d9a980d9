//! Whether a chart's `charts/` holds what its `Chart.lock` names. Helm checks only that each name is there.

use std::collections::BTreeSet;
use std::path::Path;

use itertools::Itertools;
use serde_json::Value;

use super::disk::{location, read_verbatim};
use crate::manifest::{Fields, yaml};
use crate::report::{Failure, Result};

pub fn check(chart: &Path) -> Result<()> {
    let (lock, folder) = (chart.join("Chart.lock"), chart.join("charts"));
    if !lock.is_file() || !folder.is_dir() {
        return Ok(());
    }
    let unreadable = |error| Failure::input(&location(&folder), format!("cannot read it: {error}"));
    let entries: Vec<_> = std::fs::read_dir(&folder).and_then(Iterator::collect).map_err(unreadable)?;
    let lock = document(&lock)?;
    for (name, dependencies) in lock.items("dependencies").iter().into_group_map_by(|one| one.text("name")) {
        let locked: BTreeSet<_> = dependencies.iter().map(|one| one.at("version").unquoted()).collect();
        let mut found = BTreeSet::new();
        for entry in &entries {
            found.extend(version_at(&std::fs::DirEntry::path(entry), name)?);
        }
        // The lock repeats the range of a dependency that has no repository.
        let is_exact = dependencies.iter().all(|one| one.filled("repository").is_some());
        if is_exact && !found.is_empty() && !found.iter().map(|it| bare(it)).eq(locked.iter().map(|it| bare(it))) {
            let [found, locked] = [found, locked].map(|versions| versions.iter().join(" and "));
            let path = chart.to_string_lossy();
            return Err(Failure::usage(format!(
                "{} has {name} {found}, and Chart.lock names {locked}",
                folder.display()
            ))
            .hint(format!("run `helm dependency build {}`", shlex::try_quote(&path).unwrap_or_default())));
        }
    }
    Ok(())
}

fn bare(version: &str) -> &str {
    version.trim_start_matches('v')
}

/// `None` if what is there is not the chart `name`.
fn version_at(path: &Path, name: &str) -> Result<Option<String>> {
    if path.join("Chart.yaml").is_file() {
        let metadata = document(&path.join("Chart.yaml"))?;
        return Ok((metadata.text("name") == name).then(|| metadata.at("version").unquoted()));
    }
    let file = path.file_name().unwrap_or_default().to_string_lossy();
    let version = file.strip_prefix(&format!("{name}-")).and_then(|rest| rest.strip_suffix(".tgz"));
    let is_version = |version: &&str| bare(version).split('.').next().is_some_and(|major| major.parse::<u64>().is_ok());
    Ok(version.filter(is_version).map(str::to_owned))
}

fn document(path: &Path) -> Result<Value> {
    let documents = yaml::load(&read_verbatim(path)?, &location(path))?.documents;
    Ok(documents.into_iter().next().map(|document| document.value).unwrap_or_default())
}
