//! `lifecycle.lock`: the exact version and the digest of each chart that a folder's stack or plan fetches.

mod cache;
mod update;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
pub use update::{ChartUse, Outdated, PinChange, Pinning};

use super::chart::Chart;
use super::disk::{location, read_verbatim};
use crate::manifest::yaml::YamlOutline;
use crate::plan::file::typed;
use crate::plan::{ChartReference, values};
use crate::report::{Failure, Result};

const FILE_NAME: &str = "lifecycle.lock";
const FORMAT: u64 = 1;
const HEADING: &str = "# Written by `kubectl lifecycle pin`. Commit it, and move a chart with `pin --update NAME`.\n";

/// The lock of one folder, which need not have one.
#[derive(Clone, Debug)]
pub struct Pins {
    pub path: PathBuf,
    exists: bool,
    charts: Vec<Pin>,
}

/// The serialized form of this and of [`Pin`] is the stored format.
#[derive(Serialize, Deserialize)]
struct LockFormat {
    format: u64,
    charts: Vec<Pin>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Pin {
    chart: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    repo: Option<String>,
    /// The `version` that the stack or the plan asks for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    constraint: Option<String>,
    version: String,
    /// Of the archive, as `sha256:HEX`.
    digest: String,
    /// The files of the folder that name it.
    #[serde(default)]
    used_by: BTreeSet<String>,
}

/// A chart that was fetched at whichever version was the newest.
#[derive(Clone, Debug)]
pub struct Floating {
    pub reference: ChartReference,
    /// The lock that should have had it.
    lock: Option<PathBuf>,
}

impl Floating {
    /// Whoever keeps a lock does not want the newest version deployed by itself.
    pub fn check_may_deploy(&self) -> Result<()> {
        let Some(lock) = &self.lock else { return Ok(()) };
        Err(Failure::refused(format!(
            "{} does not pin the chart {}; nothing was changed",
            lock.display(),
            self.reference
        ))
        .hint("run `kubectl lifecycle pin`, and commit the lock"))
    }
}

impl Pin {
    fn is_of(&self, reference: &ChartReference) -> bool {
        let ChartReference { chart, version, repo } = reference.resolved().without_login();
        self.chart == chart && self.repo == repo && self.constraint == version
    }
}

/// `local` is where the reference leads if it is a path.
pub fn is_fetched(reference: &ChartReference, local: &Path) -> bool {
    reference.repo.is_some() || !local.exists() && !reference.chart.starts_with(['.', '/'])
}

impl Pins {
    /// A lock that cannot be read is not one that is absent.
    pub fn exist_in(folder: &Path) -> bool {
        !folder.join(FILE_NAME).symlink_metadata().is_err_and(|error| error.kind() == std::io::ErrorKind::NotFound)
    }

    pub fn of(folder: &Path) -> Result<Self> {
        let path = folder.strip_prefix(".").unwrap_or(folder).join(FILE_NAME);
        let exists = Self::exist_in(folder);
        let charts = if exists { parse(&read_verbatim(&path)?, &path)? } else { Vec::new() };
        Ok(Self { path, exists, charts })
    }

    fn pin(&self, reference: &ChartReference) -> Option<&Pin> {
        self.charts.iter().find(|pin| pin.is_of(reference))
    }

    /// The chart as it is pinned, and from the cache if it is there. One that is not pinned is fetched as it is named.
    pub async fn fetch(&self, reference: &ChartReference) -> Result<Chart> {
        // To write the pinned version in the file is no way around its digest.
        let is_named = |pin: &&Pin| {
            reference.version.as_ref() == Some(&pin.version)
                && pin.is_of(&ChartReference { version: pin.constraint.clone(), ..reference.clone() })
        };
        if let Some(pin) = self.pin(reference).or_else(|| self.charts.iter().find(is_named)) {
            return self.fetch_pinned(reference, pin).await;
        }
        let (mut chart, lock) =
            (pull(reference, reference.version.as_deref()).await?, self.exists.then(|| self.path.clone()));
        if !reference.is_exact() {
            chart.floating = Some(Floating { reference: reference.clone(), lock });
        } else if let Some(lock) = lock {
            let lock = lock.display();
            chart
                .warnings
                .push(format!("{lock} has no digest for the chart {reference}; `kubectl lifecycle pin` adds it"));
        }
        Ok(chart)
    }

    async fn fetch_pinned(&self, reference: &ChartReference, pin: &Pin) -> Result<Chart> {
        if let Some(archive) = cache::read(&pin.digest) {
            return Chart::of_archive(&archive).await;
        }
        let chart = pull(reference, Some(&pin.version)).await?;
        let found = cache::keep(&chart)?;
        if found != pin.digest {
            let (name, version, lock) = (&pin.chart, &pin.version, self.path.display());
            return Err(Failure::refused(format!("the chart {name} {version} is not the one that {lock} pins; nothing was changed"))
                .details([format!("pinned digest:  {}", pin.digest), format!("fetched digest: {found}")])
                .hint("find out why that version was published again; `kubectl lifecycle pin --update` accepts what is there now"));
        }
        Ok(chart)
    }

    fn to_text(&self) -> Result<String> {
        let lock = serde_yaml::to_string(&LockFormat { format: FORMAT, charts: self.charts.clone() });
        Ok(HEADING.to_owned() + &lock.map_err(anyhow::Error::from)?)
    }
}

/// `version` takes the place of the reference's own, unless its address is that of one version.
async fn pull(reference: &ChartReference, version: Option<&str>) -> Result<Chart> {
    let resolved = reference.resolved();
    let version = if resolved.is_of_one_version() { resolved.version.as_deref() } else { version };
    let flags = Vec::from_iter(resolved.repo.iter().map(|url| format!("--repo={url}")));
    Chart::pull(&resolved.chart, version, &flags).await
}

fn parse(text: &str, path: &Path) -> Result<Vec<Pin>> {
    let (file, outline) = (location(path), YamlOutline::of(text));
    let damaged = |failure: Failure| Failure {
        hints: vec!["restore it from version control, or delete it and run `kubectl lifecycle pin`".into()],
        ..failure
    };
    let document = values::document(text, &file).map_err(damaged)?;
    if let Some(format) = document["format"].as_u64().filter(|format| *format != FORMAT) {
        return Err(Failure::input(
            &file,
            format!("it has format {format}, and this plugin reads only format {FORMAT}"),
        )
        .hint("upgrade the plugin"));
    }
    let LockFormat { charts, .. } = typed(document, "", |path| outline.locate(&file, path)).map_err(damaged)?;
    if let Some(index) = charts.iter().position(|pin| cache::hex_of(&pin.digest).is_none()) {
        let at = outline.locate(&file, &format!("charts[{index}].digest"));
        return Err(damaged(Failure::input(&at, "a digest is `sha256:` and 64 hex digits")));
    }
    Ok(charts)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: &str = include_str!("../../../tests/samples/lock-format-1.yaml");

    #[test]
    fn the_first_format_is_read_and_written_the_same() {
        let pins = Pins { path: FILE_NAME.into(), exists: true, charts: parse(SAMPLE, Path::new(FILE_NAME)).unwrap() };
        assert_eq!(pins.to_text().unwrap(), SAMPLE);
        let pinned = |version: &str| {
            let repo = Some("https://ann:pw@charts.example.com/".into());
            let reference = ChartReference { chart: "acme/app".into(), version: Some(version.into()), repo };
            pins.pin(&reference).map(|pin| pin.version.clone())
        };
        assert_eq!([pinned("^1.2"), pinned("^2")], [Some("1.10.0".into()), None]);
    }

    #[test]
    fn a_damaged_or_newer_lock_is_refused_with_its_line() {
        let cases = [
            (SAMPLE.replace("format: 1", "format: 2"), ": it has format 2"),
            (SAMPLE.replace("sha256:", "sha256:../"), ":8: a digest is"),
            (SAMPLE.replace("  version: 1.10.0\n", ""), ":4: in `charts[0]`: missing field `version`"),
            (String::new(), ": "),
        ];
        for (text, expected) in cases {
            let message = parse(&text, Path::new(FILE_NAME)).unwrap_err().message;
            assert!(message.starts_with(&format!("{FILE_NAME}{expected}")), "{message}");
        }
    }
}
