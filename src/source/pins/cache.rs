//! Keeps the archives of pinned charts under their digests, so that a run needs no repository.

use std::io::Write;
use std::path::PathBuf;

use crate::cluster::variable;
use crate::release::digest;
use crate::report::{Failure, Result};
use crate::source::chart::Chart;

const HEX_DIGITS: usize = 64;

pub fn hex_of(digest: &str) -> Option<&str> {
    digest.strip_prefix("sha256:").filter(|hex| hex.len() == HEX_DIGITS && hex.chars().all(|c| c.is_ascii_hexdigit()))
}

fn digest_of(archive: &[u8]) -> String {
    format!("sha256:{}", digest(archive, HEX_DIGITS))
}

fn path_of(digest: &str) -> Option<PathBuf> {
    let home = variable("XDG_CACHE_HOME").map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".cache")))?;
    Some(home.join("kubectl-lifecycle/charts").join(hex_of(digest)?).with_extension("tgz"))
}

/// `None` also for an archive that is damaged, which is then fetched again.
pub fn read(digest: &str) -> Option<Vec<u8>> {
    std::fs::read(path_of(digest)?).ok().filter(|archive| digest_of(archive) == digest)
}

/// Returns the chart's digest.
pub fn keep(chart: &Chart) -> Result<String> {
    let archive = std::fs::read(&chart.path)
        .map_err(|error| Failure::failed(format!("cannot read the chart {}: {error}", chart.name)))?;
    let digest = digest_of(&archive);
    let write = |path: PathBuf| {
        let folder = path.parent().unwrap_or(&path);
        std::fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(&archive)?;
        std::io::Result::Ok(file.persist(&path)?)
    };
    // A home that cannot be written, as in many containers, only costs a download.
    _ = path_of(&digest).map(write);
    Ok(digest)
}
