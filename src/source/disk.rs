//! Reading the user's files.

use std::collections::HashMap;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex};

use itertools::Itertools;

use super::sops;
use crate::cluster::locked;
use crate::manifest::{self, MAX_FILE_BYTES, SkippedFile};
use crate::plan::file::{Folder, FolderListing, Program};
use crate::plan::values::Reading;
use crate::report::{Failure, Location, Result};

/// How many levels of a folder are read.
pub const MAX_DEPTH: usize = 8;

/// The texts that cannot be had again, or not cheaply. Values and plans are read more than once.
type Remembered = LazyLock<Mutex<HashMap<PathBuf, String>>>;

/// A file's text, or with `-` the standard input's. One that SOPS encrypted is decrypted.
pub fn read_input(path: &Path) -> Result<String> {
    static DECRYPTED: Remembered = LazyLock::new(Mutex::default);
    if let Some(text) = locked(&DECRYPTED).get(path) {
        return Ok(text.clone());
    }
    let text = read_verbatim(path)?;
    let clear = sops::decrypt(&text, &location(path))?;
    locked(&DECRYPTED).extend(clear.clone().map(|clear| (path.to_owned(), clear)));
    Ok(clear.unwrap_or(text))
}

fn location(path: &Path) -> Location {
    Location::file(if path == Path::new("-") { "stdin".into() } else { path.display().to_string() })
}

static PIPES: Remembered = LazyLock::new(Mutex::default);

/// Makes a part of another file readable as if it were a file of this name.
pub fn hold_input(name: &str, text: &str) -> PathBuf {
    locked(&PIPES).insert(name.into(), text.to_owned());
    name.into()
}

pub fn read_verbatim(path: &Path) -> Result<String> {
    if let Some(text) = locked(&PIPES).get(path) {
        return Ok(text.clone());
    }
    let (is_stdin, location) = (path == Path::new("-"), location(path));
    let read = || {
        let source: Box<dyn Read> =
            if is_stdin { Box::new(std::io::stdin()) } else { Box::new(std::fs::File::open(path)?) };
        let mut bytes = Vec::new();
        source.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes).map(|_| bytes)
    };
    let bytes = read().map_err(|error| unreadable(path, &location, &error))?;
    let text = manifest::decode(&bytes, &location)?;
    if is_stdin || !path.is_file() {
        locked(&PIPES).insert(path.to_owned(), text.clone());
    }
    Ok(text)
}

fn unreadable(path: &Path, location: &Location, error: &std::io::Error) -> Failure {
    match std::fs::read_link(path) {
        Ok(target) if error.kind() == ErrorKind::NotFound => {
            Failure::input(location, format!("it is a broken link to {}", target.display()))
                .hint("restore what it points to, or remove the link")
        }
        _ => Failure::input(location, format!("cannot read it: {error}")).hint("check its path and its permissions"),
    }
}

/// Whether the name is that of a plain manifest.
pub fn is_manifest(name: &str) -> bool {
    [".yaml", ".yml", ".json"].iter().any(|suffix| name.to_ascii_lowercase().ends_with(suffix))
}

/// Like [`is_manifest`], and also for a template.
fn resembles_manifest(name: &str) -> bool {
    is_manifest(name.to_lowercase().trim_end_matches(".j2"))
}

/// A folder on this machine.
#[derive(Debug)]
pub struct Disk(pub PathBuf);

impl Disk {
    pub fn name(&self) -> String {
        let whole = std::fs::canonicalize(self.0.join(".")).unwrap_or_default();
        whole.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    fn path(&self, relative: &str) -> PathBuf {
        if self.0 == Path::new(".") && !relative.is_empty() { relative.into() } else { self.0.join(relative) }
    }

    fn walk(&self, directory: &str, depth: usize, is_shallow: bool, listing: &mut FolderListing) {
        let fault = |path: &str, error: &std::io::Error| unreadable(&self.path(path), &self.locate(path), error);
        let names = std::fs::read_dir(self.path(directory))
            .and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect::<std::io::Result<Vec<_>>>());
        let names = match names {
            Ok(names) => names,
            Err(error) => return listing.faults.push(fault(directory, &error)),
        };
        if depth == 0 && !names.is_empty() {
            let failure = Failure::input(&self.locate(directory), "this folder is nested too deep to be read");
            return listing.faults.push(failure.hint("move its files up, or remove the link that leads in a circle"));
        }
        for name in names.into_iter().sorted() {
            let shown = name.to_string_lossy();
            let path = if directory.is_empty() { shown.to_string() } else { format!("{directory}/{shown}") };
            if shown.starts_with('.') {
                continue;
            }
            // With no suffix, or one like that of `v1.2`, it may stand for a folder.
            let may_be_folder = shown.rsplit_once('.').is_none_or(|(_, end)| !end.chars().all(char::is_alphabetic));
            let matters = resembles_manifest(&shown) || may_be_folder && !is_shallow;
            match self.path(directory).join(&name).metadata() {
                Ok(found) if name.to_str().is_none() && (matters || found.is_dir()) => {
                    listing.faults.push(Failure::input(&self.locate(&path), "its name is not UTF-8").hint("rename it"));
                }
                Ok(found) if found.is_dir() && is_shallow => {}
                Ok(found) if found.is_dir() => self.walk(&path, depth.saturating_sub(1), false, listing),
                Ok(found) if found.is_file() => listing.files.push(path),
                Ok(_) if resembles_manifest(&shown) => {
                    listing.faults.push(
                        Failure::input(&self.locate(&path), "it is not a regular file")
                            .hint("replace it with a regular file, or move it out of the folder"),
                    );
                }
                Err(error) if matters => listing.faults.push(fault(&path, &error)),
                _ => {}
            }
        }
    }

    /// What cannot be listed is left out: [`Self::walk`] fails on it, unless it is hidden.
    fn files_below(&self, directory: &str, depth: usize, files: &mut Vec<String>) {
        for entry in std::fs::read_dir(self.path(directory)).into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            // A mounted ConfigMap keeps the files that its visible links point to in `..data`.
            if name == ".git" || name.starts_with("..") {
                continue;
            }
            let path = if directory.is_empty() { name } else { format!("{directory}/{name}") };
            if entry.path().is_file() {
                files.push(path);
            } else if depth > 0 {
                self.files_below(&path, depth - 1, files);
            }
        }
    }
}

impl Folder for Disk {
    /// A broken link counts, so that reading it fails where taking it for absent would skip it.
    fn is_file(&self, path: &str) -> bool {
        let path = self.path(path);
        path.metadata().map_or_else(
            |error| path.is_symlink() || error.kind() == ErrorKind::PermissionDenied,
            |found| found.is_file(),
        )
    }

    fn read(&self, path: &str) -> Result<Option<String>> {
        self.is_file(path).then(|| read_input(&self.path(path))).transpose()
    }

    fn skim(&self, path: &str) -> Result<Option<String>> {
        self.is_file(path).then(|| read_verbatim(&self.path(path))).transpose()
    }

    fn list(&self, directory: &str, depth: usize) -> FolderListing {
        let (mut listing, path) = (FolderListing::default(), self.path(directory));
        if path.is_dir() || path.is_symlink() && !path.exists() {
            self.walk(directory, depth, depth == 1, &mut listing);
        }
        listing.files.sort();
        listing
    }

    fn skipped(&self, directory: &str, is_read: &dyn Fn(&str) -> bool) -> Vec<SkippedFile> {
        let (mut files, mut skipped) = (Vec::new(), Vec::new());
        self.files_below(directory, MAX_DEPTH, &mut files);
        for path in files.into_iter().sorted() {
            let is_hidden = path.trim_start_matches(directory).split('/').any(|part| part.starts_with('.'));
            let is_named_like_one =
                path.split_inclusive('.').any(|part| is_manifest(&format!(".{}", part.trim_end_matches('.'))));
            let reason = match is_hidden {
                // Tools keep thousands of files in hidden folders.
                true if !is_named_like_one => continue,
                true => "it is hidden",
                false if is_read(&path) => continue,
                false if resembles_manifest(&path) => "only a plan renders templates",
                false => "its name does not end in .yaml, .yml or .json",
            };
            let text = read_verbatim(&self.path(&path)).ok();
            if text.is_some() || resembles_manifest(&path) {
                skipped.extend(SkippedFile::of(self.locate(&path), reason, text.as_deref()));
            }
        }
        skipped
    }

    fn reading(&self) -> Reading {
        Reading::Helm
    }

    fn program(&self, path: &str) -> Option<Program> {
        let suffixes: &[&str] = if cfg!(windows) { &[".exe", ".cmd", ".bat"] } else { &[""] };
        let path = suffixes.iter().map(|suffix| format!("{path}{suffix}")).find(|path| self.is_file(path))?;
        let path = self.local(&path)?;
        Some(if is_executable(&path) { Program::Runnable(path) } else { Program::NotExecutable })
    }

    fn locate(&self, path: &str) -> Location {
        Location::file(self.path(path).display().to_string())
    }

    fn local(&self, path: &str) -> Option<PathBuf> {
        std::path::absolute(self.path(path)).ok()
    }
}

#[cfg(unix)]
fn is_executable(path: &Path) -> bool {
    use std::os::unix::fs::PermissionsExt;
    path.metadata().is_ok_and(|metadata| metadata.permissions().mode() & 0o111 != 0)
}

#[cfg(not(unix))]
fn is_executable(_path: &Path) -> bool {
    true
}
