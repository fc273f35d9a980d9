//! A chart on this machine, fetched first if it is in a repository or a registry.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Scratch;
use super::disk::{Disk, read_verbatim};
use super::pins::Floating;
use super::tool::Tool;
use crate::manifest::{Fields, Secrets, yaml};
use crate::plan::file::Folder;
use crate::release::digest;
use crate::report::{Failure, Location, Result};

const MAX_DEPTH: usize = 12;
const MAX_SEARCHED: u64 = 4 << 20;

#[derive(Clone)]
pub struct Chart {
    /// Absolute, so that Helm never takes it for a repository's name or a flag.
    pub path: PathBuf,
    pub name: String,
    pub version: String,
    /// Set if a stack or a plan names it, and nothing settles its version.
    pub floating: Option<Floating>,
    /// What Helm warned of while it fetched the chart.
    pub warnings: Vec<String>,
    download: Option<Arc<Scratch>>,
}

impl Chart {
    /// A folder or an archive.
    pub async fn local(path: &Path) -> Result<Self> {
        let absolute = std::path::absolute(path).map_err(|error| {
            Failure::usage(format!("cannot find the chart {}: {error}", path.display()))
                .hint("check the path given to -f or --chart")
        })?;
        let text = if path.is_dir() {
            read_verbatim(&path.join("Chart.yaml"))?
        } else {
            let mut command = Tool::HELM.command();
            command.args(["show", "chart"]).arg(&absolute);
            Tool::HELM.run(command, "read the chart").await?.stdout
        };
        let (name, version) = Self::identity_in(&text, path)?;
        Ok(Self { path: absolute, name, version, floating: None, warnings: Vec::new(), download: None })
    }

    /// Its name and its version. `text` is the Chart.yaml of the chart at `path`.
    pub fn identity_in(text: &str, path: &Path) -> Result<(String, String)> {
        let file = Location::file(path.join("Chart.yaml").display().to_string());
        let metadata =
            yaml::load(text, &file)?.documents.into_iter().next().map(|document| document.value).unwrap_or_default();
        let name = metadata
            .filled("name")
            .ok_or_else(|| Failure::input(&file, "the chart has no `name`").hint("add one to Chart.yaml"))?;
        Ok((name.to_owned(), metadata.at("version").unquoted()))
    }

    /// It gets a file of its own, so that what is rendered is what was checked.
    pub async fn of_archive(archive: &[u8]) -> Result<Self> {
        let download = Scratch::new()?;
        let chart = Self::local(&download.write("chart.tgz", archive)?).await?;
        Ok(Self { download: Some(Arc::new(download)), ..chart })
    }

    /// What the paths of values files are relative to. A chart that was fetched has no place of its own.
    pub fn home(&self) -> &Path {
        let folder = if self.path.is_dir() { Some(self.path.as_path()) } else { self.path.parent() };
        folder.filter(|_| self.download.is_none()).unwrap_or(Path::new("."))
    }

    /// False only if neither it nor a subchart has a `crds/`, which saves rendering it a second time.
    pub fn may_have_crds(&self) -> bool {
        if self.path.is_dir() {
            return self.path.join("crds").exists() || self.path.join("charts").exists();
        }
        // A tar file has its members' names as plain text.
        let mut tar = Vec::new();
        let read = std::fs::File::open(&self.path)
            .and_then(|file| flate2::read::GzDecoder::new(file).take(MAX_SEARCHED).read_to_end(&mut tar));
        !read.is_ok_and(|length| (length as u64) < MAX_SEARCHED)
            || tar.windows(4).any(|bytes| bytes == b"crds" || bytes == b".tgz")
    }

    /// Changes when a subchart does. An archive is taken whole.
    pub fn subcharts_digest(&self) -> String {
        let files = match self.path.is_dir() {
            true => {
                let listing = Disk::new(&self.path, &Secrets::default()).list("charts", MAX_DEPTH);
                listing.files.iter().map(|file| self.path.join(file)).collect()
            }
            false => vec![self.path.clone()],
        };
        let digests: String = files.iter().map(|file| digest(&std::fs::read(file).unwrap_or_default(), 16)).collect();
        digest(digests.as_bytes(), 16)
    }

    /// Downloads the chart once, so that every rendering of this run sees the same one.
    pub async fn fetch(reference: &str, version: Option<&str>, flags: &[String]) -> Result<Self> {
        let is_given = |name: &str| flags.iter().any(|flag| flag.split('=').next() == Some(name));
        if Path::new(reference).exists() && !is_given("--repo") {
            if is_given("--verify") {
                let mut command = Tool::HELM.command();
                command
                    .arg("verify")
                    .args(flags.iter().filter(|flag| flag.starts_with("--keyring=")))
                    .args(["--", reference]);
                Tool::HELM.run(command, "verify the chart").await?;
            }
            return Self::local(Path::new(reference)).await;
        }
        Self::pull(reference, version, flags).await
    }

    /// Like [`Self::fetch`], for a reference that is never a path.
    pub async fn pull(reference: &str, version: Option<&str>, flags: &[String]) -> Result<Self> {
        let download = Scratch::new()?;
        let mut command = Tool::HELM.command();
        command.args(["pull", "--destination"]).arg(download.path()).args(flags);
        command.args(version.map(|version| format!("--version={version}"))).args(["--", reference]);
        let warnings = Tool::HELM.run(command, &format!("fetch the chart {reference}")).await?.warnings;
        let archive = std::fs::read_dir(download.path()).into_iter().flatten().flatten().find(|file| {
            file.path().extension().is_none_or(|suffix| suffix != "prov")
                && !file.file_name().to_string_lossy().starts_with('.')
        });
        let archive = archive.ok_or_else(|| {
            Failure::usage(format!("helm fetched nothing for {reference}"))
                .hint("check the reference with `helm show chart`")
        })?;
        Ok(Self { warnings, download: Some(Arc::new(download)), ..Self::local(&archive.path()).await? })
    }
}
