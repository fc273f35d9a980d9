//! What each pod can read after an update.
//!
//! It shares no code with the guards, and reads no manifest. It follows each file from the program that wrote it to a
//! PVC, in the old version and in the new.

use super::app::{App, Component, Store};

/// What a run deletes.
#[derive(Default)]
pub struct Deleted {
    /// As `Kind/name`.
    pub objects: Vec<String>,
    /// The StatefulSets among them that were not first set to retain their PVCs.
    pub unretained: Vec<String>,
}

/// Under each program's home.
const FILES: [&str; 2] = ["table", "log/1"];

impl Deleted {
    /// The least that a prune deletes, of all that data may depend on.
    pub fn at_least(new: &App) -> Self {
        Self { objects: Vec::from_iter((!new.has_anchor).then(|| "ConfigMap/anchor".into())), ..Self::default() }
    }

    fn has(&self, object: &str) -> bool {
        self.objects.iter().any(|one| one == object)
    }
}

/// The PVC on which this pod finds the file, and the path there.
fn place(one: &Component, ordinal: u32, file: &str) -> Option<(String, String)> {
    let path = format!("{}/{file}", one.home);
    let above = one.volumes.iter().filter(|volume| path.starts_with(&format!("{}/", volume.path)));
    let volume = above.max_by_key(|volume| volume.path.len())?;
    let within = format!("{}{}", volume.sub_path, &path[volume.path.len()..]);
    Some((one.pvc_name(volume, ordinal)?, within.trim_start_matches('/').to_owned()))
}

fn heir<'a>(old: &Component, new: &'a App) -> Option<&'a Component> {
    new.components.iter().find(|one| one.program == old.program)
}

/// The heir, if it is the same StatefulSet and the old one has PVCs of its own.
fn same_set<'a>(old: &Component, new: &'a App) -> Option<&'a Component> {
    heir(old, new).filter(|heir| heir.name == old.name && old.volumes[0].store == Store::Template)
}

fn is_destroyed(old: &Component, ordinal: u32, pvc: &str, new: &App, deleted: &Deleted) -> bool {
    let volume = &old.volumes[0];
    let applied = heir(old, new).map(|heir| &heir.volumes[0]).filter(|later| later.store == volume.store);
    let is_collected = match (&volume.store, applied.unwrap_or(volume).owner) {
        (Store::Pvc(_), Some(owner)) => owner == "missing" || deleted.has("ConfigMap/anchor"),
        (Store::Template, _) => {
            old.when_deleted == "Delete" && deleted.unretained.contains(&old.name)
                || same_set(old, new)
                    .is_some_and(|set| set.when_scaled == "Delete" && !set.ordinals().contains(&ordinal))
        }
        _ => false,
    };
    is_collected
        || ["PersistentVolumeClaim", "PersistentVolume"].iter().any(|kind| deleted.has(&format!("{kind}/{pvc}")))
}

fn loss_of(old: &Component, new: &App, deleted: &Deleted) -> Option<String> {
    for (ordinal, file) in itertools::iproduct!(old.ordinals(), FILES) {
        let written = place(old, ordinal, file)?;
        if is_destroyed(old, ordinal, &written.0, new, deleted) {
            return Some(format!("destroyed: {}", written.0));
        }
        let Some(heir) = heir(old, new) else { continue };
        // A workload that is only scaled down finds its files when it grows again.
        let count = heir.replicas.max(if heir.first == old.first { old.replicas } else { 1 });
        if (heir.first..heir.first + count).all(|pod| place(heir, pod, file).as_ref() != Some(&written)) {
            return Some(format!("detached: {file} on {}", written.0));
        }
        if heir.password != old.password {
            return Some(format!("locked: {} by its password", written.0));
        }
    }
    None
}

/// The first thing that could be read before the update, and cannot be afterwards.
pub fn loss(old: &App, new: &App, deleted: &Deleted) -> Option<String> {
    // A program may have encrypted what another one stores.
    let has_data = old.has_operator || old.components.iter().any(|one| one.volumes[0].store != Store::EmptyDir);
    let has_new_key = |one: &Component| heir(one, new).is_some_and(|heir| heir.encryption_key != one.encryption_key);
    let operator = ["Deployment", "ServiceAccount", "Role", "RoleBinding"].map(|kind| format!("{kind}/operator"));
    let others = [
        (has_data && old.components.iter().any(has_new_key), "locked: all that was encrypted"),
        (new.archive_policy == "Delete", "destroyed: the Released PV"),
        (!new.fields.contains(&"size"), "destroyed: a field of a custom resource"),
        (deleted.has("Database/orders"), "destroyed: what the operator stores"),
        (operator.iter().any(|part| deleted.has(part)), "stranded: the operator's resource"),
    ];
    let other = others.into_iter().find_map(|(is_lost, what)| is_lost.then(|| what.to_owned()));
    old.components.iter().find_map(|one| loss_of(one, new, deleted)).or(other)
}

/// Whether some deletion or scaling that left the data alone before the update would take it along afterwards.
pub fn exposes(old: &App, new: &App) -> bool {
    old.components.iter().any(|one| {
        let Some(heir) = heir(one, new) else { return false };
        let (was, is) = (&one.volumes[0], &heir.volumes[0]);
        let is_same_pvc = matches!(was.store, Store::Pvc(_)) && was.store == is.store;
        is_same_pvc && (was.policy != is.policy || was.owner != is.owner)
            || same_set(one, new)
                .is_some_and(|set| (set.when_deleted, set.when_scaled) != (one.when_deleted, one.when_scaled))
    })
}
