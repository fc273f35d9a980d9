//! Reading the user's files.

use std::collections::HashMap;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex};

use itertools::Itertools;

use super::sops;
use crate::cluster::locked;
use crate::manifest::{self, MAX_FILE_BYTES};
use crate::plan::file::{Folder, FolderListing, Program};
use crate::plan::values::Reading;
use crate::report::{Failure, Location, Result};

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
    [".yaml", ".yml", ".json"].iter().any(|suffix| name.ends_with(suffix))
}

/// Like [`is_manifest`], and also for a template, or a suffix in capitals.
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

    /// The warning for a file that is not read, if it seems to hold an object.
    pub fn passed_over(&self, path: &str, reason: &str) -> Option<String> {
        let is_candidate = resembles_manifest(path) && self.path(path).is_file();
        let text = is_candidate.then(|| read_verbatim(&self.path(path)).ok()).flatten()?;
        let has_object = ["apiVersion", "kind", "metadata"].iter().all(|field| text.contains(field));
        has_object.then(|| format!("{} is not read, because {reason}", self.locate(path)))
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
                listing.passed_over.extend((!is_shallow).then(|| self.hidden(&path, &shown)).into_iter().flatten());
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
                Ok(found) if found.is_file() => {
                    let is_miscased = !is_manifest(path.trim_end_matches(".j2"));
                    let warning = is_miscased.then(|| self.passed_over(&path, "its suffix is not in lower case"));
                    listing.passed_over.extend(warning.flatten());
                    listing.files.push(path);
                }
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

    /// The warnings for a hidden file, or for the files in a hidden folder.
    fn hidden(&self, path: &str, name: &str) -> Vec<String> {
        // A mounted ConfigMap keeps the files that its visible links point to in `..data`.
        let entries = (!name.starts_with("..")).then(|| std::fs::read_dir(self.path(path)).ok()).flatten();
        let inside = entries.into_iter().flatten().flatten();
        let files = inside.map(|entry| format!("{path}/{}", entry.file_name().to_string_lossy()));
        files.sorted().chain([path.to_owned()]).filter_map(|file| self.passed_over(&file, "it is hidden")).collect()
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
