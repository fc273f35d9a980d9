//! What a step means to do, as data. `plan`, `lint`, `diff` and the preview all start from these.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use super::touched::Touched;
use super::values::Values;
use super::{Bundle, DeletePolicy, Hook, HookEvent, Repair, SourceKind, Targets, Until};
use crate::manifest::data::{self, DataRisk};
use crate::manifest::{Object, ObjectId, keys, needs, order};

#[derive(Clone, Debug)]
pub enum Effect {
    Apply(Vec<Object>),
    /// Creates those of a chart's `crds/` that are missing. They are no part of the release.
    InstallCrds(Vec<Object>),
    Delete(Deletion),
    Restart(Targets),
    Scale {
        targets: Targets,
        replicas: u32,
    },
    Wait(Wait),
    /// Fails if any of the targets exists.
    RequireAbsent(Targets),
    RunHooks(HookSource),
    Exec(Exec),
    RunProgram(Executable),
    FillCredentials(Credentials),
    /// Makes the PVs of these PVCs outlive them.
    ProtectVolumes(Vec<ObjectId>),
    Volumes(super::VolumeEffect),
    Repair(Repair),
}

/// Which objects a deletion is about. The guards decide which of them go.
#[derive(Clone, Debug)]
pub enum Deletion {
    Named(Targets),
    /// The next effect creates them again.
    ToRecreate(Vec<Object>),
    /// What earlier revisions had and this one has not.
    Dropped,
    /// The objects in the release's records.
    Release,
    /// What the release's hooks left behind.
    LeftoverHooks,
    /// The release's data, after which its history goes too.
    Data,
    /// Live objects that `doctor` or `hooks clean` found.
    Found(Vec<FoundObject>),
}

#[derive(Clone, Debug)]
pub struct FoundObject {
    pub live: Object,
    pub reason: String,
    /// The user was shown that it is running or in use, and picked it all the same.
    pub is_picked: bool,
}

#[derive(Clone, Debug)]
pub struct Wait {
    pub targets: Targets,
    /// For a wait that names no targets: all that the phase has touched before it.
    pub touched: Option<Touched>,
    pub until: Awaited,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Awaited {
    Ready,
    Condition(Until),
    Gone,
}

/// Objects that run as Helm runs hooks.
#[derive(Clone, Debug)]
pub enum HookSource {
    OfEvent(HookEvent),
    /// The Jobs run afresh. What else their file holds is put in place first, and left there.
    Jobs(Vec<Object>),
    /// `actions/NAME.yaml`, in run order.
    Custom {
        name: String,
        hooks: Vec<Hook>,
    },
}

#[derive(Clone, Debug)]
pub struct Exec {
    /// Pods, or the workloads or Services that have them.
    pub targets: Targets,
    pub command: Vec<String>,
    pub container: Option<String>,
    pub stdin: Option<ExecInput>,
    pub stdout: Option<LocalFile>,
}

#[derive(Clone, Debug)]
pub enum ExecInput {
    File(LocalFile),
    NewValue(Rotation),
}

/// A file on the operator's machine.
#[derive(Clone, Debug)]
pub struct LocalFile {
    pub path: PathBuf,
    /// The plan was read from a record, and the path is no argument that the user gave.
    pub is_named_by_record: bool,
}

/// Gives a key of a Secret a new value, once a command has taken it.
#[derive(Clone, Debug)]
pub struct Rotation {
    pub secret: ObjectId,
    pub key: String,
    /// Whether the workloads that read the key at start are restarted afterwards.
    pub restarts: bool,
}

impl LocalFile {
    pub fn folder(&self) -> &Path {
        self.path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
    }
}

impl Rotation {
    pub const PENDING: &str = ".pending";

    pub fn pending_key(&self) -> String {
        format!("{}{}", self.key, Self::PENDING)
    }

    pub fn previous_key(&self) -> String {
        format!("{}.previous", self.key)
    }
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

impl Effect {
    /// The manifests that the effect itself holds and sends. An event's hooks are the bundle's.
    pub fn manifests(&self) -> Vec<&Object> {
        match self {
            Self::Apply(objects) | Self::RunHooks(HookSource::Jobs(objects)) => objects.iter().collect(),
            Self::RunHooks(HookSource::Custom { hooks, .. }) => hooks.iter().map(|hook| &hook.object).collect(),
            _ => Vec::new(),
        }
    }

    /// What the effect names, if anything.
    pub fn targets(&self) -> Option<Targets> {
        match self {
            Self::Apply(objects)
            | Self::InstallCrds(objects)
            | Self::Delete(Deletion::ToRecreate(objects))
            | Self::RunHooks(HookSource::Jobs(objects)) => Some(objects.clone().into()),
            Self::Delete(Deletion::Named(targets))
            | Self::Restart(targets)
            | Self::Scale { targets, .. }
            | Self::Wait(Wait { targets, .. })
            | Self::RequireAbsent(targets)
            | Self::Exec(Exec { targets, .. }) => Some(targets.clone()),
            _ => None,
        }
    }
}

impl Deletion {
    /// What the files alone show that it deletes, leaving out what the guards are sure to keep.
    pub fn foreseen(&self, bundle: &Bundle) -> Targets {
        let mut targets = match self {
            Self::Named(targets) => targets.clone(),
            Self::ToRecreate(objects) => objects.clone().into(),
            Self::Release => {
                let of_chart = bundle.all_objects().filter(|_| bundle.source.kind == SourceKind::Chart);
                let passwords: HashSet<_> = of_chart.flat_map(needs::secrets_beside_pvc).collect();
                let is_password =
                    |object: &Object| passwords.contains(&object.id()) && data::annotated(object).is_none();
                let goes = |object: &&Object| DataRisk::of(object).is_none() && !is_password(object);
                bundle.objects.iter().filter(goes).cloned().collect::<Vec<_>>().into()
            }
            Self::Dropped | Self::LeftoverHooks | Self::Data | Self::Found(_) => Targets::default(),
        };
        targets.objects.retain(|object| !object.is_kept());
        targets
    }
}

impl Wait {
    pub fn new(targets: Targets, until: Awaited) -> Self {
        Self { targets, touched: None, until }
    }

    pub fn all_targets(&self) -> Targets {
        self.touched.as_ref().map_or_else(|| self.targets.clone(), Touched::all)
    }

    /// The targets, less those that an earlier wait has covered and that nothing has touched since.
    pub fn new_targets(&self) -> Targets {
        self.touched.as_ref().map_or_else(|| self.targets.clone(), Touched::since_last_wait)
    }
}

impl HookSource {
    pub fn event(&self) -> Option<HookEvent> {
        if let Self::OfEvent(event) = self { Some(*event) } else { None }
    }

    pub fn in_run_order(&self, bundle: &Bundle) -> Vec<Hook> {
        match self {
            Self::OfEvent(event) => bundle.hooks_of(*event),
            Self::Jobs(objects) => {
                let mut objects = order::in_tiers(objects.iter().cloned(), Object::id).concat();
                objects.sort_by_key(|object| object.kind().runs_once());
                let hook = |object: Object| {
                    let policy = DeletePolicy { before_creation: object.kind().runs_once(), ..DeletePolicy::NEVER };
                    Hook { object, events: Vec::new(), weight: 0, policy }
                };
                objects.into_iter().map(hook).collect()
            }
            Self::Custom { name, hooks } => {
                let mut hooks = hooks.clone();
                hooks.iter_mut().for_each(|hook| hook.object.set_annotation(keys::ACTION, name));
                hooks
            }
        }
    }
}
