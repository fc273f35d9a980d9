//! Reading the user's files.

use std::collections::HashMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex};

use crate::cluster::locked;
use crate::manifest::{self, MAX_FILE_BYTES};
use crate::plan::file::{Folder, Program};
use crate::report::{Failure, Location, Result};

/// A file's text, or with `-` the standard input's.
pub fn read_input(path: &Path) -> Result<String> {
    /// A pipe gives its text once, and values are read more than once.
    static PIPES: LazyLock<Mutex<HashMap<PathBuf, String>>> = LazyLock::new(Mutex::default);
    if let Some(text) = locked(&PIPES).get(path) {
        return Ok(text.clone());
    }
    let is_stdin = path == Path::new("-");
    let location = Location::file(if is_stdin { "stdin".into() } else { path.display().to_string() });
    let read = || {
        let source: Box<dyn Read> =
            if is_stdin { Box::new(std::io::stdin()) } else { Box::new(std::fs::File::open(path)?) };
        let mut bytes = Vec::new();
        source.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes).map(|_| bytes)
    };
    let bytes = read().map_err(|error| {
        Failure::input(&location, format!("cannot read it: {error}")).hint("check its path and its permissions")
    })?;
    let text = manifest::decode(&bytes, &location)?;
    if is_stdin || !path.is_file() {
        locked(&PIPES).insert(path.to_owned(), text.clone());
    }
    Ok(text)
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
}

impl Folder for Disk {
    fn is_file(&self, path: &str) -> bool {
        self.path(path).is_file()
    }

    fn read(&self, path: &str) -> Result<Option<String>> {
        self.is_file(path).then(|| read_input(&self.path(path))).transpose()
    }

    fn list(&self, directory: &str, depth: usize) -> Vec<String> {
        let entries = std::fs::read_dir(self.path(directory)).into_iter().flatten().flatten();
        let names =
            entries.filter_map(|entry| entry.file_name().into_string().ok()).filter(|name| !name.starts_with('.'));
        let mut paths = Vec::new();
        for path in names.map(|name| if directory.is_empty() { name } else { format!("{directory}/{name}") }) {
            if self.is_file(&path) {
                paths.push(path);
            } else if depth > 1 {
                paths.extend(self.list(&path, depth - 1));
            }
        }
        paths.sort();
        paths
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
