//! Files that other programs must read, such as values and credentials.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, Once};

use tempfile::TempDir;
use tokio::process::Command;

use crate::cluster::{Cluster, locked};
use crate::report::{Failure, Result};

const PREFIX: &str = "kubectl-lifecycle-";
/// Locked for as long as the folder's process lives.
const LOCK: &str = ".in-use";

static FOLDERS: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

/// A folder that only this user can read. It is removed when dropped or on a signal, and after a kill by the next run.
pub struct Scratch {
    /// Closed before the folder is removed, as Windows requires.
    open: Mutex<Vec<File>>,
    folder: TempDir,
}

impl Scratch {
    pub fn new() -> Result<Self> {
        static SWEEP: Once = Once::new();
        SWEEP.call_once(remove_abandoned);
        let make = || {
            let mut builder = tempfile::Builder::new();
            #[cfg(unix)]
            builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
            let folder = builder.prefix(PREFIX).tempdir()?;
            locked(&FOLDERS).insert(folder.path().to_owned());
            // It gets its name only once it is locked, so that no other run finds it free.
            let lock = tempfile::NamedTempFile::new_in(&folder)?;
            let lock = lock.as_file().try_lock().ok().and_then(|()| lock.persist(folder.path().join(LOCK)).ok());
            std::io::Result::Ok(Self { open: Vec::from_iter(lock).into(), folder })
        };
        make().map_err(|error| Failure::failed(format!("cannot make a temporary folder: {error}")).hint("check TMPDIR"))
    }

    /// For a process that is about to exit without dropping anything.
    pub fn remove_all() {
        locked(&FOLDERS).iter().for_each(|folder| _ = std::fs::remove_dir_all(folder));
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.path().join(name);
        let mut options = std::fs::OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        options.write(true).create(true).truncate(true);
        let written = options.open(&path).and_then(|mut file| file.write_all(contents.as_ref()));
        written.map_err(|error| {
            Failure::failed(format!("cannot write {}: {error}", path.display()))
                .hint("point TMPDIR at a folder with free space")
        })?;
        Ok(path)
    }

    /// Like [`Self::write`]. On Linux the file is in memory and has no name, so it ends with this process.
    pub fn write_secret(&self, contents: impl AsRef<[u8]>) -> Result<PathBuf> {
        let Some((file, path)) = in_memory(contents.as_ref()) else {
            return self.write(&format!("{:x}", rand::random::<u64>()), contents);
        };
        locked(&self.open).push(file);
        Ok(path)
    }

    /// Makes a program of the user's connect exactly as we do, with no credential on its command line.
    pub fn share_connection(&self, command: &mut Command, cluster: &Cluster, namespace: &str) -> Result<()> {
        // A real file, as the program may edit it with `kubectl config`.
        point_at(command, &self.write("kubeconfig", cluster.kubeconfig_for_long(namespace))?);
        Ok(())
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        locked(&FOLDERS).remove(self.path());
    }
}

pub fn point_at(command: &mut Command, kubeconfig: &Path) {
    // These would point Helm at another cluster or namespace, or make it another user.
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("HELM_KUBE")) {
        command.env_remove(name);
    }
    command.env_remove("HELM_NAMESPACE").env("KUBECONFIG", kubeconfig);
}

fn remove_abandoned() {
    let entries = std::fs::read_dir(std::env::temp_dir()).into_iter().flatten().flatten();
    for entry in entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(PREFIX)) {
        let lock = entry.path().join(LOCK);
        if lock.is_file() && File::open(lock).is_ok_and(|lock| lock.try_lock().is_ok()) {
            _ = std::fs::remove_dir_all(entry.path());
        }
    }
}

#[cfg(target_os = "linux")]
fn in_memory(bytes: &[u8]) -> Option<(File, PathBuf)> {
    use std::os::fd::AsRawFd;

    use rustix::fs::{MemfdFlags, Mode, fchmod, memfd_create};
    let mut file = File::from(memfd_create(PREFIX, MemfdFlags::CLOEXEC).ok()?);
    fchmod(&file, Mode::RUSR | Mode::WUSR).ok()?;
    file.write_all(bytes).ok()?;
    let path = std::fs::canonicalize("/proc/self").ok()?.join(format!("fd/{}", file.as_raw_fd()));
    File::open(&path).is_ok().then_some((file, path))
}

#[cfg(not(target_os = "linux"))]
fn in_memory(_bytes: &[u8]) -> Option<(File, PathBuf)> {
    None
}
