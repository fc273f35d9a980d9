//! The files that a plan can see: a folder on disk, or the copy in a release's record.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::report::{Location, Result};

/// Paths are relative to the plan file and use `/`.
pub trait Folder {
    fn is_file(&self, path: &str) -> bool;

    /// `None` if there is no such file.
    fn read(&self, path: &str) -> Result<Option<String>>;

    /// The paths of the files in `directory` (`""` is the plan's own), in order, down to `depth` levels.
    fn list(&self, directory: &str, depth: usize) -> Vec<String>;

    fn program(&self, path: &str) -> Option<Program>;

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
}

impl Folder for StoredPlan {
    fn is_file(&self, path: &str) -> bool {
        self.files.contains_key(path)
    }

    fn read(&self, path: &str) -> Result<Option<String>> {
        Ok(self.files.get(path).cloned())
    }

    fn list(&self, directory: &str, depth: usize) -> Vec<String> {
        let prefix = if directory.is_empty() { String::new() } else { format!("{directory}/") };
        let is_inside = |rest: &str| !rest.starts_with(['.', '/']) && rest.matches('/').count() < depth;
        self.files.keys().filter(|path| path.strip_prefix(&prefix).is_some_and(is_inside)).cloned().collect()
    }

    fn program(&self, path: &str) -> Option<Program> {
        self.executables.contains(path).then_some(Program::NotStored)
    }

    fn locate(&self, path: &str) -> Location {
        Location::file(path)
    }

    fn local(&self, _path: &str) -> Option<PathBuf> {
        None
    }
}
