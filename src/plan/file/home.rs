//! Where a plan's files came from, so that it can be rendered again for a run without reading them twice.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use super::folder::{Folder, FolderListing, Program, StoredPlan};
use crate::plan::values::Reading;
use crate::report::{Location, Result};

#[derive(Clone, Debug)]
pub struct Home {
    root: PathBuf,
    locations: HashMap<String, Location>,
    programs: BTreeMap<String, Program>,
}

/// The files as they were read, in the place that they were read from.
pub(super) struct Reopened<'a>(pub &'a StoredPlan, pub &'a Home);

impl Home {
    /// `None` if the folder is a record's.
    pub(super) fn of(folder: &dyn Folder, stored: &StoredPlan) -> Option<Self> {
        let root = folder.local(&stored.path)?.parent()?.to_owned();
        let locations = stored.files.keys().map(|path| (path.clone(), folder.locate(path))).collect();
        let programs =
            stored.executables.iter().filter_map(|path| Some((path.clone(), folder.program(path)?))).collect();
        Some(Self { root, locations, programs })
    }
}

impl Folder for Reopened<'_> {
    fn is_file(&self, path: &str) -> bool {
        self.0.is_file(path)
    }

    fn read(&self, path: &str) -> Result<Option<String>> {
        self.0.read(path)
    }

    fn list(&self, directory: &str, depth: usize) -> FolderListing {
        self.0.list(directory, depth)
    }

    fn reading(&self) -> Reading {
        self.0.reading()
    }

    fn program(&self, path: &str) -> Option<Program> {
        self.1.programs.get(path).cloned()
    }

    fn locate(&self, path: &str) -> Location {
        self.1.locations.get(path).cloned().unwrap_or_else(|| self.0.locate(path))
    }

    fn local(&self, path: &str) -> Option<PathBuf> {
        Some(self.1.root.join(path))
    }
}
