//! A private folder for files that other programs must read, such as values and credentials.

use std::io::Write;
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use tokio::process::Command;

use crate::cluster::Cluster;
use crate::report::{Failure, Result};

/// Only this user can read it, and it is removed when dropped.
pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Result<Self> {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let made = builder.prefix("kubectl-lifecycle-").tempdir().map(Self);
        made.map_err(|error| Failure::failed(format!("cannot make a temporary folder: {error}")).hint("check TMPDIR"))
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, name: &str, text: &str) -> Result<PathBuf> {
        let path = self.path().join(name);
        let mut options = std::fs::OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let written = options
            .write(true)
            .create(true)
            .truncate(true)
            .open(&path)
            .and_then(|mut file| file.write_all(text.as_bytes()));
        written.map_err(|error| {
            Failure::failed(format!("cannot write {}: {error}", path.display()))
                .hint("point TMPDIR at a folder with free space")
        })?;
        Ok(path)
    }

    /// Makes `command` connect exactly as we do, with no credential on its command line.
    pub fn share_connection(&self, command: &mut Command, cluster: &Cluster, namespace: &str) -> Result<()> {
        // These would point Helm at another cluster, or make it another user.
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("HELM_KUBE")) {
            command.env_remove(name);
        }
        if let Some(kubeconfig) = cluster.settings().to_kubeconfig(namespace) {
            command.env("KUBECONFIG", self.write("kubeconfig", &kubeconfig)?);
        }
        Ok(())
    }
}
