//! The one way to write a file that the user names for a report or a saved preview.

use std::io::{ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::doctor::checkup::Incident;
use crate::report::{Failure, Result};
use crate::workflow::SavedRun;

/// Enough of a file's start to tell its kind.
const HEAD_BYTES: u64 = 512;

pub struct OutputFile {
    pub path: PathBuf,
    kind: &'static str,
    is_of_kind: fn(&str) -> bool,
}

impl OutputFile {
    pub fn for_report(path: &Path) -> Result<Self> {
        Self { path: path.to_owned(), kind: "report", is_of_kind: Incident::is_start_of_page }.checked()
    }

    pub fn for_preview(path: &Path) -> Result<Self> {
        Self { path: path.to_owned(), kind: "saved preview", is_of_kind: SavedRun::is_start_of_file }.checked()
    }

    /// Fails before the work does, if the result could not be written.
    fn checked(self) -> Result<Self> {
        self.replaces_earlier()?;
        self.draft().map_err(|error| self.unwritable(&error))?;
        Ok(self)
    }

    /// Only its owner can read the file, and it appears whole or not at all.
    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        // Another file may have taken the name meanwhile.
        let replaces = self.replaces_earlier()?;
        let write = || -> std::io::Result<()> {
            let mut draft = self.draft()?;
            draft.write_all(bytes)?;
            draft.as_file().sync_all()?;
            if replaces { draft.persist(&self.path) } else { draft.persist_noclobber(&self.path) }?;
            Ok(())
        };
        write().map_err(|error| self.unwritable(&error))
    }

    /// It has the mode 0600.
    fn draft(&self) -> std::io::Result<NamedTempFile> {
        let folder = self.path.parent().filter(|folder| !folder.as_os_str().is_empty());
        NamedTempFile::new_in(folder.unwrap_or(Path::new(".")))
    }

    /// False if the name is free. Anything there but an earlier output is an error.
    fn replaces_earlier(&self) -> Result<bool> {
        let mut head = Vec::new();
        let read = self.path.symlink_metadata().and_then(|found| match found.is_file() {
            true => std::fs::File::open(&self.path)?.take(HEAD_BYTES).read_to_end(&mut head),
            false => Ok(0),
        });
        match read {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            Err(error) => Err(self.unwritable(&error)),
            Ok(_) if (self.is_of_kind)(&String::from_utf8_lossy(&head)) => Ok(true),
            Ok(_) => {
                let message = format!("cannot write {}: it exists, and is no {}", self.path.display(), self.kind);
                Err(Failure::usage(message).hint("choose another name, or remove it first"))
            }
        }
    }

    fn unwritable(&self, error: &std::io::Error) -> Failure {
        Failure::usage(format!("cannot write {}: {error}", self.path.display()))
            .hint("check that its folder exists and that you may write to it")
    }
}
