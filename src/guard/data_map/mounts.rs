//! Which workload mounts which PVC, and where its containers find the files.

use std::ops::Range;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::directory::DataDirectory;
use crate::manifest::{Fields, Kind, Object, ObjectId};

/// A workload, as a user of volumes.
pub struct Consumer {
    pub workload: Object,
    pub volumes: Vec<Backing>,
    /// Without the init containers that run to an end, which only prepare the files.
    containers: Vec<MountingContainer>,
}

/// What is behind a volume.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Backing {
    Pvc(ObjectId),
    /// A StatefulSet's PVC for each pod. This is their name less the ordinal.
    Template(String),
    /// A ConfigMap, a Secret or the like, which no program writes to.
    Settings,
    /// Any other type of volume, by its field.
    Other(String),
}

struct MountingContainer {
    name: String,
    image: String,
    data_directory: Option<DataDirectory>,
    mounts: Vec<Mount>,
}

struct Mount {
    path: PathBuf,
    backing: Backing,
    sub_path: PathBuf,
    is_read_only: bool,
}

impl Backing {
    fn of(volume: &Value, namespace: &str) -> Self {
        if let Some(name) = volume.filled("persistentVolumeClaim.claimName") {
            return Self::Pvc(Kind::PersistentVolumeClaim.named(namespace, name));
        }
        let mut fields = volume.as_object().into_iter().flatten();
        match fields.find(|(field, value)| *field != "name" && !value.is_null()).map(|(field, _)| field.as_str()) {
            Some("configMap" | "secret" | "projected" | "downwardAPI" | "image") => Self::Settings,
            field => Self::Other(field.unwrap_or("emptyDir").to_owned()),
        }
    }

    pub fn is_persistent(&self) -> bool {
        matches!(self, Self::Pvc(_) | Self::Template(_))
    }
}

impl std::fmt::Display for Backing {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Pvc(id) => write!(f, "the PVC {}", id.name),
            Self::Template(stem) => write!(f, "the PVCs {stem}N"),
            Self::Settings => f.write_str("a read-only volume"),
            Self::Other(field) => write!(f, "a volume of the type {field}"),
        }
    }
}

impl MountingContainer {
    /// The volume that has `path`, and the place within it.
    fn locate(&self, path: &Path) -> Option<(&Backing, PathBuf)> {
        let mount =
            self.mounts.iter().filter(|it| path.starts_with(&it.path)).max_by_key(|it| it.path.iter().count())?;
        Some((&mount.backing, mount.sub_path.join(path.strip_prefix(&mount.path).ok()?)))
    }

    fn writes_to(&self, backing: &Backing) -> bool {
        self.mounts.iter().any(|mount| mount.backing == *backing && !mount.is_read_only)
    }

    /// The places at which this container looks for its files on `backing`, each with where `heir` will look.
    fn places(&self, backing: &Backing, heir: &Self) -> Vec<(PathBuf, PathBuf)> {
        let is_on_it = |path: &Path| self.locate(path).is_some_and(|(found, _)| found == backing);
        let directories = DataDirectory::pair(self.data_directory.as_ref(), heir.data_directory.as_ref());
        if let Some([now, then]) = directories.filter(|[now, _]| is_on_it(now)) {
            // A folder of it, such as the log's, may be a mount of its own.
            let mut folders = vec![Path::new("")];
            for (container, directory) in [(self, &now), (heir, &then)] {
                let mounts = container.mounts.iter().filter(|mount| mount.backing != Backing::Settings);
                folders.extend(mounts.filter_map(|mount| mount.path.strip_prefix(directory).ok()));
            }
            let within = |directory: &Path, folder| PathBuf::from_iter(directory.iter().chain(Path::iter(folder)));
            let places = folders.into_iter().map(|folder| (within(&now, folder), within(&then, folder)));
            return places.filter(|(now, _)| is_on_it(now)).collect();
        }
        // A new volume inside the old one hides the files there.
        let own = self.mounts.iter().filter(|mount| !mount.is_read_only);
        let mounts = own.chain(heir.mounts.iter().filter(|mount| mount.backing != Backing::Settings));
        mounts.filter(|mount| is_on_it(&mount.path)).map(|mount| (mount.path.clone(), mount.path.clone())).collect()
    }
}

impl Consumer {
    pub fn of(workload: Object) -> Self {
        let pod = workload.pod_template().map_or(&Value::Null, |template| &template["spec"]);
        let mut volumes = Vec::new();
        // A template comes before a volume of its name.
        for name in workload.items("spec.volumeClaimTemplates").iter().map(|template| template.text("metadata.name")) {
            volumes.push((name, Backing::Template(format!("{name}-{}-", workload.name()))));
        }
        for volume in pod.items("volumes") {
            if volumes.iter().all(|(name, _)| *name != volume.text("name")) {
                volumes.push((volume.text("name"), Backing::of(volume, workload.namespace().unwrap_or_default())));
            }
        }
        let mount = |mount: &Value| {
            let sub_path = Path::new(mount.filled("subPath").unwrap_or(mount.text("subPathExpr")));
            Some(Mount {
                path: Path::new("/").join(mount.filled("mountPath").unwrap_or(mount.text("devicePath"))),
                backing: volumes.iter().find(|(name, _)| *name == mount.text("name"))?.1.clone(),
                sub_path: Path::new("/").join(sub_path),
                is_read_only: mount.flag("readOnly"),
            })
        };
        let container = |container: &Value| {
            let image = container.text("image").split('@').next().and_then(|image| image.rsplit('/').next());
            let mounts = container.items("volumeMounts").iter().chain(container.items("volumeDevices"));
            MountingContainer {
                name: container.text("name").to_owned(),
                image: image.and_then(|image| image.split(':').next()).unwrap_or_default().to_owned(),
                data_directory: DataDirectory::of(container),
                mounts: mounts.filter_map(mount).collect(),
            }
        };
        let sidecars = pod.items("initContainers").iter().filter(|container| container["restartPolicy"] == "Always");
        let containers = pod.items("containers").iter().chain(sidecars).map(container).collect();
        Self { volumes: volumes.into_iter().map(|(_, backing)| backing).collect(), containers, workload }
    }

    /// Those whose PVCs are in use. A set that is scaled to zero comes back with its first.
    pub(super) fn ordinals(&self) -> Range<i64> {
        let first = self.workload.int("spec.ordinals.start").unwrap_or(0);
        first..first.saturating_add(self.workload.int("spec.replicas").unwrap_or(1).max(1))
    }

    /// The PVC behind the volume, or for a template those of the first and the last pod.
    pub fn outermost_pvcs(&self, backing: &Backing) -> Vec<ObjectId> {
        let (ordinals, namespace) = (self.ordinals(), self.workload.namespace().unwrap_or_default());
        match backing {
            Backing::Pvc(id) => vec![id.clone()],
            Backing::Template(stem) => [ordinals.start, ordinals.end - 1]
                .map(|ordinal| Kind::PersistentVolumeClaim.named(namespace, &format!("{stem}{ordinal}")))
                .into(),
            Backing::Settings | Backing::Other(_) => Vec::new(),
        }
    }

    /// Whether one of its pods gets the PVC through this volume.
    pub fn has(&self, backing: &Backing, pvc: &ObjectId) -> bool {
        match backing {
            Backing::Pvc(id) => id == pvc,
            Backing::Template(stem) => {
                let ordinal = pvc.name.strip_prefix(stem).and_then(|ordinal| ordinal.parse().ok());
                self.workload.namespace() == pvc.namespace.as_deref()
                    && ordinal.is_some_and(|ordinal| self.ordinals().contains(&ordinal))
            }
            Backing::Settings | Backing::Other(_) => false,
        }
    }

    /// Whether this new workload may be the `old` one under another name or kind.
    pub fn resembles(&self, old: &Self) -> bool {
        let keeps_data = |container: &&MountingContainer| {
            let mut persistent = old.volumes.iter().filter(|backing| backing.is_persistent());
            persistent.clone().next().is_none()
                || old.containers.iter().all(|any| any.mounts.iter().all(|mount| !mount.backing.is_persistent()))
                || persistent.any(|backing| container.writes_to(backing))
        };
        let is_alike = |(new, earlier): (&MountingContainer, &MountingContainer)| {
            let mut data = earlier.mounts.iter().filter(|mount| mount.backing.is_persistent());
            // Many programs keep their files in /data, so the container has to have its name too.
            new.image == earlier.image
                || new.name == earlier.name && data.any(|mount| new.mounts.iter().any(|it| it.path == mount.path))
        };
        let selector = self.workload.at("spec.selector");
        self.workload.name() == old.workload.name()
            || !selector.is_null() && selector == old.workload.at("spec.selector")
            || itertools::iproduct!(&self.containers, old.containers.iter().filter(keeps_data)).any(is_alike)
    }

    /// The volume on which `heir` will look for the files that this workload has on `backing`, in the same folders.
    pub(super) fn counterpart<'h>(&self, heir: &'h Self, backing: &Backing) -> Option<&'h Backing> {
        let mut found = Vec::new();
        for old in self.containers.iter().filter(|container| container.writes_to(backing)) {
            let is_new = |new: &&MountingContainer| self.containers.iter().all(|old| old.name != new.name);
            let twin = heir.containers.iter().find(|new| new.name == old.name);
            let renamed = heir.containers.iter().filter(is_new).min_by_key(|new| new.image != old.image);
            let Some(new) = twin.or(renamed) else { continue };
            for (now, then) in old.places(backing, new) {
                let (other, folder) = new.locate(&then)?;
                found.push((old.locate(&now)?.1 == folder).then_some(other)?);
            }
        }
        found.dedup();
        match found.as_slice() {
            [] => heir.volumes.iter().find(|volume| *volume == backing),
            [only] => Some(only),
            _ => None,
        }
    }

    /// How `heir` would go on without the files that this workload has on the PVC. `None` if it finds them all.
    pub fn loss_in(&self, heir: &Self, backing: &Backing, pvc: &ObjectId) -> Option<String> {
        // Scaling down leaves a PVC for when the set grows again.
        let is_same_set = |other: &Backing| other == backing && heir.ordinals().start == self.ordinals().start;
        let is_it = |other: &Backing| {
            heir.has(other, pvc) || is_same_set(other) && heir.workload.namespace() == self.workload.namespace()
        };
        let loss = |old: &MountingContainer, new: &MountingContainer| {
            old.places(backing, new).into_iter().find_map(|(now, then)| {
                let shown = then.display();
                match new.locate(&then) {
                    None => Some(format!("{shown} would be on no volume")),
                    Some((other, _)) if other == backing && !is_it(other) => Some("its first ordinal changes".into()),
                    Some((other, _)) if !is_it(other) => Some(format!("{shown} would be on {other}")),
                    Some((_, folder)) => {
                        (old.locate(&now)?.1 != folder).then(|| format!("{shown} would be another folder of that PVC"))
                    }
                }
            })
        };
        let is_mounted = self.containers.iter().any(|it| it.mounts.iter().any(|mount| mount.backing == *backing));
        if !is_mounted {
            return (!heir.volumes.iter().any(is_it)).then(|| "its pods would no longer have that volume".into());
        }
        let is_new = |new: &&MountingContainer| self.containers.iter().all(|old| old.name != new.name);
        for old in self.containers.iter().filter(|container| container.writes_to(backing)) {
            let mut heirs = Vec::from_iter(heir.containers.iter().find(|new| new.name == old.name));
            if heirs.is_empty() {
                // One that has no successor was a sidecar, or a component of its own.
                let has_successor = self.containers.iter().all(|other| other.name == old.name)
                    || heir.containers.iter().filter(is_new).any(|new| new.image == old.image)
                    || heir.containers.iter().all(|new| new.mounts.iter().all(|mount| !is_it(&mount.backing)));
                heirs.extend(heir.containers.iter().filter(is_new).filter(|_| has_successor));
            }
            let losses: Option<Vec<_>> = heirs.into_iter().map(|new| loss(old, new)).collect();
            if let Some(first) = losses.and_then(|losses| losses.into_iter().next()) {
                return Some(first);
            }
        }
        None
    }
}
