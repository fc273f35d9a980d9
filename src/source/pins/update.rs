//! Writes the lock, and finds the versions that are newer than it.

use std::collections::BTreeSet;
use std::path::Path;

use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use serde::Serialize;

use super::{Pin, Pins, cache, pull};
use crate::plan::ChartReference;
use crate::report::{Failure, Result};
use crate::source::tool::Tool;

/// Each is a Helm, which reads a repository's whole index into memory.
const AT_ONCE: usize = 8;

/// A chart, with the releases that are made from it.
pub struct ChartUse {
    pub reference: ChartReference,
    pub releases: BTreeSet<String>,
}

/// What `pin` is to do.
pub struct Pinning<'a> {
    /// The stack or the plan.
    pub file: &'a Path,
    pub uses: &'a [ChartUse],
    /// Whether those are all that the file can name, so that its other pins are stale.
    pub is_whole: bool,
    /// Whether a chart that is pinned already moves to the newest version that fits.
    pub moves: &'a dyn Fn(&ChartUse) -> bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PinChange {
    pub chart: String,
    pub releases: BTreeSet<String>,
    /// `None` for a chart that was not pinned.
    pub old_version: Option<String>,
    pub new_version: String,
    pub digest: String,
    /// Whether the version is the same, and its archive is not.
    pub republished: bool,
}

#[derive(Serialize)]
pub struct Outdated {
    pub chart: String,
    pub releases: BTreeSet<String>,
    pub constraint: Option<String>,
    /// `None` for a chart with neither a pin nor an exact version.
    pub pinned: Option<String>,
    /// The newest that the constraint allows.
    pub wanted: String,
    pub latest: String,
}

impl Pins {
    /// Writes nothing unless every chart could be fetched.
    pub async fn write(mut self, pinning: &Pinning<'_>) -> Result<Vec<PinChange>> {
        let user = pinning.file.file_name().unwrap_or_default().to_string_lossy().into_owned();
        refresh(pinning.uses.iter().filter(|one| (pinning.moves)(one) || self.pin(&one.reference).is_none())).await?;
        let pins = stream::iter(pinning.uses).map(|one| self.pin_now(&one.reference, (pinning.moves)(one)));
        let pins: Vec<_> = pins.buffered(AT_ONCE).try_collect().await?;

        let change = |(one, pin): (&ChartUse, &Pin)| {
            let old = self.pin(&one.reference);
            PinChange {
                chart: pin.chart.clone(),
                releases: one.releases.clone(),
                old_version: old.map(|old| old.version.clone()),
                new_version: pin.version.clone(),
                digest: pin.digest.clone(),
                republished: old.is_some_and(|old| old.version == pin.version && old.digest != pin.digest),
            }
        };
        let (changes, before) = (pinning.uses.iter().zip(&pins).map(change).collect(), self.charts.clone());
        self.charts.retain_mut(|pin| {
            let is_stale = pinning.is_whole && pin.used_by.remove(&user) && pin.used_by.is_empty();
            !is_stale && !pinning.uses.iter().any(|one| pin.is_of(&one.reference))
        });
        for mut pin in pins {
            pin.used_by.insert(user.clone());
            self.charts.push(pin);
        }
        self.charts.sort();
        if self.charts != before {
            self.save()?;
        }
        Ok(changes)
    }

    async fn pin_now(&self, reference: &ChartReference, moves: bool) -> Result<Pin> {
        let old = self.pin(reference);
        if let Some(old) = old.filter(|_| !moves) {
            // This checks its digest, and fills the cache.
            return self.fetch_pinned(reference, old).await.map(|_| old.clone());
        }
        let fetched =
            if moves { pull(reference, reference.version.as_deref()).await? } else { self.fetch(reference).await? };
        let ChartReference { chart, version: constraint, repo } = reference.resolved().without_login();
        let (digest, used_by) = (cache::keep(&fetched)?, old.map(|old| old.used_by.clone()).unwrap_or_default());
        Ok(Pin { chart, repo, constraint, version: fetched.version, digest, used_by })
    }

    fn save(&self) -> Result<()> {
        // A kill must not leave half a lock.
        let (text, draft) = (self.to_text()?, self.path.with_extension(format!("lock.{}", std::process::id())));
        std::fs::write(&draft, text).and_then(|()| std::fs::rename(&draft, &self.path)).map_err(|error| {
            _ = std::fs::remove_file(&draft);
            Failure::usage(format!("cannot write {}: {error}", self.path.display()))
                .hint("check the folder's permissions")
        })
    }

    /// The charts that have a newer version, or no settled one.
    pub async fn outdated(&self, uses: &[ChartUse]) -> Result<Vec<Outdated>> {
        refresh(uses.iter()).await?;
        let all = stream::iter(uses).map(|one| self.versions(one)).buffered(AT_ONCE);
        let all: Vec<_> = all.try_collect().await?;
        Ok(all.into_iter().filter(|one| one.pinned.as_ref() != Some(&one.latest)).collect())
    }

    async fn versions(&self, ChartUse { reference, releases }: &ChartUse) -> Result<Outdated> {
        let wanted = pull(reference, reference.version.as_deref()).await?.version;
        let pinned =
            self.pin(reference).map(|pin| pin.version.clone()).or(reference.is_exact().then(|| wanted.clone()));
        // Helm compares the versions. From a prerelease on, it counts later prereleases too.
        let latest = match reference.version.is_none() || reference.resolved().is_of_one_version() {
            true => wanted.clone(),
            false => pull(reference, Some(&format!(">={wanted}"))).await?.version,
        };
        let ChartReference { chart, version: constraint, .. } = reference.resolved().without_login();
        Ok(Outdated { chart, releases: releases.clone(), constraint, pinned, wanted, latest })
    }
}

/// For a repository that it knows by name, Helm goes by the index that it fetched last.
async fn refresh(uses: impl Iterator<Item = &ChartUse>) -> Result<()> {
    let aliases: Vec<_> = uses.filter_map(|one| one.reference.alias()).unique().collect();
    if !aliases.is_empty() {
        let mut command = Tool::HELM.command();
        command.args(["repo", "update", "--"]).args(aliases);
        let output = Tool::HELM.run(command, "update its repositories").await?.stdout;
        // Helm 3 may say so and still succeed.
        let failed: Vec<_> =
            output.lines().filter(|line| line.contains("Unable to get an update")).map_into().collect();
        if !failed.is_empty() {
            return Err(Failure::usage("helm could not update its repositories")
                .details(failed)
                .hint("check `helm repo list`"));
        }
    }
    Ok(())
}
