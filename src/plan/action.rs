//! Everything that a step can do.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::values::Values;
use super::{Hook, HookEvent, Mend, Targets, Until};
use crate::manifest::{Object, ObjectId};

#[derive(Clone, Debug)]
pub enum Action {
    Apply(Vec<Object>),
    Delete(Targets),
    Recreate(Vec<Object>),
    RolloutRestart(Targets),
    Scale {
        targets: Targets,
        replicas: u32,
    },
    WaitReady {
        targets: Targets,
        until: Option<Until>,
    },
    WaitDeleted(Targets),
    RequireAbsent(Targets),
    RunJob(Vec<Object>),
    Exec(Exec),
    CreateCredentials(Credentials),
    /// Protects the volumes of these claims.
    ProtectVolume(Vec<ObjectId>),
    /// Runs the bundle's hooks of the event.
    Hooks(HookEvent),
    /// `actions/NAME.yaml`: objects that run as hooks, in this order.
    CustomHooks {
        name: String,
        hooks: Vec<Hook>,
    },
    Executable(Executable),
    /// Creates those of a chart's `crds/` that are missing.
    InstallCrds,
    /// Deletes what earlier versions had and the bundle has not, keeping data.
    Prune,
    /// Deletes the release's objects, keeping data.
    Uninstall,
    /// Deletes what the release's hooks left behind.
    CleanHooks,
    /// Deletes the release's data, if asked to, and then its history.
    Purge,
    Mend(Mend),
}

#[derive(Clone, Debug)]
pub struct Exec {
    /// Pods, or the workloads or Services that have them.
    pub targets: Targets,
    pub command: Vec<String>,
    pub container: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Credentials {
    /// The keys to fill, by Secret.
    pub secrets: BTreeMap<ObjectId, Vec<String>>,
    /// The environment variable that holds a key's value, by key.
    pub from_env: BTreeMap<String, String>,
    pub env_file: Option<EnvFile>,
}

/// A file of `KEY=value` lines.
#[derive(Clone, Debug)]
pub enum EnvFile {
    Local(PathBuf),
    /// The plan was read from a record, which never holds this file.
    NotStored,
}

/// `actions/NAME`.
#[derive(Clone, Debug)]
pub struct Executable {
    pub name: String,
    /// `None` in a plan read from a record, which never holds or runs a program.
    pub path: Option<PathBuf>,
    pub params: Values,
}

impl Action {
    pub fn name(&self) -> &str {
        match self {
            Self::Apply(_) => "apply",
            Self::Delete(_) | Self::Uninstall => "delete",
            Self::Recreate(_) => "recreate",
            Self::RolloutRestart(_) => "rollout-restart",
            Self::Scale { .. } => "scale",
            Self::WaitReady { .. } => "wait-ready",
            Self::WaitDeleted(_) => "wait-deleted",
            Self::RequireAbsent(_) => "require-absent",
            Self::RunJob(_) => "run-job",
            Self::Exec(_) => "exec",
            Self::CreateCredentials(_) => "create-credentials",
            Self::ProtectVolume(_) => "protect-volume",
            Self::Hooks(event) => event.name(),
            Self::CustomHooks { name, .. } | Self::Executable(Executable { name, .. }) => name,
            Self::InstallCrds => "install-crds",
            Self::Prune => "prune",
            Self::CleanHooks => "clean-hooks",
            Self::Purge => "purge",
            Self::Mend(mend) => mend.name(),
        }
    }

    /// What the action names, if anything.
    pub fn targets(&self) -> Option<Targets> {
        match self {
            Self::Apply(objects) | Self::Recreate(objects) | Self::RunJob(objects) => Some(objects.clone().into()),
            Self::Delete(targets)
            | Self::RolloutRestart(targets)
            | Self::Scale { targets, .. }
            | Self::WaitReady { targets, .. }
            | Self::WaitDeleted(targets)
            | Self::RequireAbsent(targets)
            | Self::Exec(Exec { targets, .. }) => Some(targets.clone()),
            _ => None,
        }
    }
}
