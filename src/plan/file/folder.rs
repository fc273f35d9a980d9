//! The files that a plan can see: a folder on disk, or the copy in a release's record.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::manifest::SkippedFile;
use crate::plan::values::Reading;
use crate::report::{Failure, Location, Result};

/// An empty file of a stored plan, which says that its `values` are read as Helm reads them. It is left out where both
/// readings agree, so a record without it is always right to read in the former way.
pub(super) const HELM_READING: &str = ".values-as-helm";

/// What is in a folder.
#[derive(Debug, Default)]
pub struct FolderListing {
    /// In order.
    pub files: Vec<String>,
    /// What could not be looked into, and so may hold manifests.
    pub faults: Vec<Failure>,
}

impl FolderListing {
    /// For a folder that is applied as a whole, where a manifest that is skipped is an object that is pruned.
    pub fn whole(self) -> Result<Self> {
        self.faults.first().cloned().map_or(Ok(self), Err)
    }
}

/// Paths are relative to the plan file and use `/`.
pub trait Folder {
    fn is_file(&self, path: &str) -> bool;

    /// `None` if there is no such file.
    fn read(&self, path: &str) -> Result<Option<String>>;

    /// Like [`Self::read`], for a file that may not be needed: one that is encrypted stays so.
    fn skim(&self, path: &str) -> Result<Option<String>> {
        self.read(path)
    }

    /// The files in `directory` (`""` is the plan's own), down to `depth` levels. Anything deeper is a fault, unless
    /// only one level is asked for.
    fn list(&self, directory: &str, depth: usize) -> FolderListing;

    /// The files below `directory` that hold objects, and that [`Self::list`] leaves out or `is_read` turns down.
    fn skipped(&self, _directory: &str, _is_read: &dyn Fn(&str) -> bool) -> Vec<SkippedFile> {
        Vec::new()
    }

    /// How the plan's own `values` are read.
    fn reading(&self) -> Reading;

    fn program(&self, path: &str) -> Option<Program>;

    /// Whether the files came inside a fetched or packaged chart.
    fn is_a_strangers(&self) -> bool {
        false
    }

    /// The path as messages should show it.
    fn locate(&self, path: &str) -> Location;

    /// Where the file is on this machine, if it is.
    fn local(&self, path: &str) -> Option<PathBuf>;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Program {
    Runnable(PathBuf),
    NotExecutable,
    /// The record only knows that there was one.
    NotStored,
}

/// A plan file and the manifests it uses, unrendered, so that any phase can run from the record.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredPlan {
    pub path: String,
    pub files: BTreeMap<String, String>,
    /// The paths of the programs that it calls. Their contents are never stored.
    #[serde(default)]
    pub executables: BTreeSet<String>,
    /// It came inside a fetched or packaged chart.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stranger: bool,
}

impl Folder for StoredPlan {
    fn is_file(&self, path: &str) -> bool {
        self.files.contains_key(path)
    }

    fn read(&self, path: &str) -> Result<Option<String>> {
        Ok(self.files.get(path).cloned())
    }

    fn list(&self, directory: &str, depth: usize) -> FolderListing {
        let prefix = if directory.is_empty() { String::new() } else { format!("{directory}/") };
        let is_inside = |rest: &str| !rest.starts_with(['.', '/']) && rest.matches('/').count() < depth;
        let files = self.files.keys().filter(|path| path.strip_prefix(&prefix).is_some_and(is_inside));
        FolderListing { files: files.cloned().collect(), ..FolderListing::default() }
    }

    fn reading(&self) -> Reading {
        if self.is_file(HELM_READING) { Reading::Helm } else { Reading::Former }
    }

    fn program(&self, path: &str) -> Option<Program> {
        self.executables.contains(path).then_some(Program::NotStored)
    }

    fn is_a_strangers(&self) -> bool {
        self.stranger
    }

    fn locate(&self, path: &str) -> Location {
        Location::file(path)
    }

    fn local(&self, _path: &str) -> Option<PathBuf> {
        None
    }
}
