//! A chart together with a plan: the user's own, which names the chart, or one that came inside it.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::sync::OnceCell;

use super::LoadedSource;
use super::chart::Chart;
use super::disk::{Disk, location, read_verbatim};
use super::pins::{Pins, is_fetched};
use crate::manifest::{self, MAX_FILE_BYTES};
use crate::plan::ChartReference;
use crate::plan::file::{PlanFile, StoredPlan};
use crate::plan::values::{self, Reading, Values};
use crate::report::{Failure, Result};

pub struct ChartPlan {
    pub folder: Disk,
    pub file: String,
    pub reference: ChartReference,
    /// The folder whose lock it obeys.
    pub pinned_in: PathBuf,
    /// Only a phase that deploys needs it, so a backup takes no network.
    chart: OnceCell<Chart>,
}

impl ChartPlan {
    pub fn new(folder: Disk, file: String, reference: ChartReference) -> Self {
        Self { pinned_in: folder.root.clone(), folder, file, reference, chart: OnceCell::new() }
    }

    pub fn open(&self) -> Result<PlanFile<'_>> {
        PlanFile::open(&self.folder, &self.file)
    }

    pub async fn chart(&self) -> Result<&Chart> {
        let local = self.folder.root.join(&self.reference.chart);
        let find = async || match is_fetched(&self.reference, &local) {
            true => Pins::of(&self.pinned_in)?.fetch(&self.reference).await,
            false => Chart::local(&local).await,
        };
        self.chart.get_or_try_init(find).await
    }

    pub fn fetched(&self) -> Option<&Chart> {
        self.chart.get()
    }

    /// What its release is called, unless the plan or the user says.
    pub fn default_name(&self) -> Result<String> {
        match self.reference.is_here() {
            true => Ok(Chart::identity_in(&read_verbatim(&self.folder.root.join("Chart.yaml"))?, &self.folder.root)?
                .0
                .to_lowercase()),
            false => Ok(crate::plan::ReleaseId::name_from(&self.folder.name())),
        }
    }
}

impl Chart {
    /// The plan inside an archive. That of a folder is its user's own.
    pub fn packaged_plan(&self) -> Result<Option<StoredPlan>> {
        Ok(if self.path.is_dir() { None } else { StoredPlan::inside_chart(self.packaged_files()?) })
    }

    pub fn defaults(&self) -> Result<Values> {
        let path = self.path.join("values.yaml");
        let text = match self.path.is_dir() {
            true => path.is_file().then(|| read_verbatim(&path)).transpose()?,
            false => self.packaged_files()?.remove("values.yaml"),
        };
        values::from_file(&text.unwrap_or_default(), &location(&path), Reading::Helm)
    }

    /// The text files that a plan could name.
    fn packaged_files(&self) -> Result<BTreeMap<String, String>> {
        let read = || {
            let unpacked = flate2::read::GzDecoder::new(std::fs::File::open(&self.path)?);
            let (mut archive, mut files) = (tar::Archive::new(unpacked), BTreeMap::new());
            let mut room = MAX_FILE_BYTES as u64;
            for entry in archive.entries()? {
                let (entry, mut bytes) = (entry?, Vec::new());
                let whole = entry.path()?.to_string_lossy().into_owned();
                let path = whole.split_once('/').map_or("", |(_, inside)| inside);
                if entry.size() > room
                    || ["templates", "charts", "crds"].iter().any(|it| Path::new(path).starts_with(it))
                {
                    continue;
                }
                room -= entry.size();
                entry.take(MAX_FILE_BYTES as u64).read_to_end(&mut bytes)?;
                if let Ok(text) = manifest::decode(&bytes, &location(Path::new(path))) {
                    files.insert(path.to_owned(), text);
                }
            }
            std::io::Result::Ok(files)
        };
        read().map_err(|error| Failure::usage(format!("cannot read the chart {}: {error}", self.name)))
    }
}

impl LoadedSource {
    /// A chart's, with the phases of `plan` in place of any that it had.
    pub(super) fn with_plan(mut self, plan: &PlanFile<'_>, defaults: &Values) -> Result<Self> {
        self.bundle = plan.over_chart(self.bundle, defaults)?;
        if let Some(version) = &mut self.version {
            Arc::make_mut(&mut version.spec).plan = self.bundle.written.as_ref().map(|written| written.stored.clone());
        }
        Ok(self)
    }
}
