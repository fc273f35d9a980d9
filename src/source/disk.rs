//! Reading the user's files.

use std::collections::HashMap;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex};

use itertools::Itertools;

use super::sops::{self, SopsFormat};
use crate::cluster::locked;
use crate::manifest::{self, MAX_FILE_BYTES, Secrets, SkippedFile};
use crate::plan::file::{Folder, FolderListing, Program};
use crate::plan::values::Reading;
use crate::report::{Failure, Location, Result};

/// How many levels of a folder are read.
pub const MAX_DEPTH: usize = 8;

/// What cannot be read again. Values and plans are read more than once.
static PIPES: LazyLock<Mutex<HashMap<PathBuf, Vec<u8>>>> = LazyLock::new(Mutex::default);

/// A file's text, or with `-` the standard input's. One that SOPS encrypted is decrypted.
pub struct Input {
    pub text: String,
    pub encryption: Option<SopsFormat>,
}

impl Input {
    pub fn read(path: &Path, secrets: &Secrets) -> Result<Self> {
        let (text, file) = (read_verbatim(path)?, location(path));
        let Some(format) = SopsFormat::of(&text, &file) else { return Ok(Self { text, encryption: None }) };
        Ok(Self { text: sops::decrypt(&text, format, &file, secrets)?, encryption: Some(format) })
    }
}

pub fn location(path: &Path) -> Location {
    Location::file(if path == Path::new("-") { "stdin".into() } else { path.display().to_string() })
}

/// Makes a part of another file readable as if it were a file of this name.
pub fn hold_input(name: &str, text: &str) -> PathBuf {
    locked(&PIPES).insert(name.into(), text.into());
    name.into()
}

/// Whether another program, or a later run, finds the same file there. `/dev/stdin` may well lead to a regular one.
pub fn is_lasting(path: &Path) -> bool {
    let is_descriptor = ["/dev/stdin", "/dev/fd", "/proc"].iter().any(|start| path.starts_with(start));
    path != Path::new("-") && !is_descriptor && path.is_file()
}

pub fn read_verbatim(path: &Path) -> Result<String> {
    manifest::decode(&read_bytes(path)?, &location(path))
}

pub fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    if let Some(bytes) = locked(&PIPES).get(path) {
        return Ok(bytes.clone());
    }
    let read = || {
        let source: Box<dyn Read> =
            if path == Path::new("-") { Box::new(std::io::stdin()) } else { Box::new(std::fs::File::open(path)?) };
        let mut bytes = Vec::new();
        source.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes).map(|_| bytes)
    };
    let bytes = read().map_err(|error| unreadable(path, &location(path), &error))?;
    manifest::check_size(&bytes, &location(path))?;
    if !is_lasting(path) {
        locked(&PIPES).insert(path.to_owned(), bytes.clone());
    }
    Ok(bytes)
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
pub struct Disk {
    pub root: PathBuf,
    secrets: Secrets,
}

impl Disk {
    pub fn new(root: &Path, secrets: &Secrets) -> Self {
        Self { root: root.to_owned(), secrets: secrets.clone() }
    }

    pub fn name(&self) -> String {
        let whole = std::fs::canonicalize(self.root.join(".")).unwrap_or_default();
        whole.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    fn path(&self, relative: &str) -> PathBuf {
        if self.root == Path::new(".") && !relative.is_empty() { relative.into() } else { self.root.join(relative) }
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
        self.is_file(path).then(|| Ok(Input::read(&self.path(path), &self.secrets)?.text)).transpose()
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
