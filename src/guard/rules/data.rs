use super::protection::{UNPROTECT, is_protected};
use super::{Check, Guard};
use crate::explanation::Doc;
use crate::guard::change::{Cause, Change, DeleteMode};
use crate::guard::permissions::Flag;
use crate::guard::scene::Scene;
use crate::guard::verdict::{Notice, Verdict};
use crate::manifest::data::DataRisk;
use crate::manifest::keys;
use crate::manifest::{Kind, Object, ObjectId};
use crate::plan::Intent;
use crate::report::{Failure, abridge, count};
use crate::snapshot::{Link, Read};

pub const GUARD: Guard = Guard {
    name: "data",
    summary: "Data is deleted only with `--purge`",
    doc: DOC,
    if_unknown: "",
    flags: &[PURGE, KEEP_DATA],
    check: Check::Change(check),
};

const DOC: Doc = Doc {
    details: r#"
Without `--purge`, a prune, an uninstall or a hook's delete policy keeps the data. A step that names it is
refused, and so is a change that would make Kubernetes delete it. These objects are data:

- PVCs, PVs, Namespaces, and the Secrets that `create-credentials` fills.
- Custom resources of a known store, and those whose kind ends in `Backup`, `Snapshot` or `SnapshotContent`.
- Any other custom resource that has a controller's finalizer, since deleting it runs code that cannot be seen.
- A CRD with instances that the run does not otherwise delete.
- Any object with the annotation `kubectl-lifecycle.dev/data: "true"`.

Annotate a custom resource that holds no data with `kubectl-lifecycle.dev/data: "false"`. These groups only configure
something, and need no annotation: `autoscaling.k8s.io`, `bitnami.com`, `cert-manager.io`, `cilium.io`,
`external-secrets.io`, `gateway.networking.k8s.io`, `istio.io`, `keda.sh`, `kubectl-lifecycle.dev`,
`secrets-store.csi.x-k8s.io`, `secrets.hashicorp.com`, `source.toolkit.fluxcd.io` and `traefik.io`. Nor do the
monitors, probes, rules and scrape settings of `monitoring.coreos.com`."#,
    why: "
Most objects can be recreated from your source, but data cannot. Scripts pass `--yes` as a matter of course,
so `--yes` alone never destroys data.",
    example: "
The first command deletes the workloads and keeps the PVCs. The second deletes the PVCs and the history too.

```text
$ kubectl lifecycle run delete --release db -n data --yes
$ kubectl lifecycle run delete --release db -n data --purge --yes
```",
};

pub const PURGE: Flag =
    Flag::new("purge", "Allow data to be destroyed. With `delete`, also remove the release's data and history");
pub const KEEP_DATA: Flag = Flag {
    conflicts_with: Some(&UNPROTECT),
    ..Flag::new("keep-data", "Keep data that a step would destroy. With --purge, remove the history alone")
};

fn check(change: &Change, scene: &Scene<'_>) -> Vec<Verdict> {
    let Some(delete) = change.as_delete().filter(|delete| !delete.cause.is_contained()) else { return Vec::new() };
    let object = &delete.object;
    let what = match (DataRisk::of(object), &delete.mode) {
        // Without its finalizers the cleanup never runs, and what a Namespace holds is being deleted already.
        (
            Some(DataRisk::Namespace | DataRisk::Store | DataRisk::Backup | DataRisk::Finalized),
            DeleteMode::DroppingFinalizers(_),
        ) => None,
        (Some(DataRisk::Namespace), _) if delete.cause.insists() || scene.purges_data() => {
            Some(contents(change, scene))
        }
        (Some(DataRisk::Pv), DeleteMode::Reclaiming) => Some(reclaimed(object)),
        (Some(_), _) => Some(describe(object, scene)),
        (None, _) if scene.facts.is_credentials(&change.id) => Some("credentials".to_owned()),
        (None, _) if object.kind() == Kind::CustomResourceDefinition => instances(change, scene),
        (None, _) => None,
    };
    Vec::from_iter(what.map(|what| on_data(change, &delete.cause, what, scene)))
}

impl crate::guard::permissions::Permissions {
    /// Whether data may go.
    pub fn purges_data(&self) -> bool {
        self.has(&PURGE) && !self.has(&KEEP_DATA)
    }
}

/// The verdict on a deletion that destroys `what`.
pub fn on_data(change: &Change, cause: &Cause, what: String, scene: &Scene<'_>) -> Verdict {
    let shown = scene.shown(&change.id);
    let needs_purge = |message| {
        Failure::refused(message).hint("--yes alone never destroys data: add --purge if you mean to destroy it")
    };
    match cause {
        Cause::Along { with, link } => {
            let why = link.describe(&scene.shown(with));
            if scene.purges_data() {
                return Verdict::Allow(Notice::Data(format!("{what}; it {why}")));
            }
            Verdict::Refuse(needs_purge(format!("{shown} {why}")).hint(match link {
                Link::LastPod => format!("`{}` can save its PV first", scene.facts.history.id.command("doctor")),
                Link::Reclaimed => "to keep it, leave its reclaim policy at Retain".to_owned(),
                Link::Owned | Link::Ownerless => "to keep it, remove its owner reference".to_owned(),
                _ => "to keep it, set the StatefulSet's persistentVolumeClaimRetentionPolicy to Retain".to_owned(),
            }))
        }
        _ if scene.purges_data() => Verdict::Allow(Notice::Data(what)),
        _ if cause.insists() && !scene.allows(&KEEP_DATA) => {
            Verdict::Refuse(needs_purge(format!("a step deletes {shown}, which is data: {what}")))
        }
        _ if cause.is_hook_policy() => Verdict::Keep("data: its hook delete policy applies only with --purge".into()),
        _ => Verdict::Keep(format!("data: {what}")),
    }
}

/// What kind of data the object is. For a PVC, its size and what becomes of its PV, as far as that can be read.
pub fn describe(data: &Object, scene: &Scene<'_>) -> String {
    let (Some(DataRisk::Pvc), Read::Known(pvc)) = (DataRisk::of(data), scene.snapshot.as_pvc(data)) else {
        return DataRisk::of(data).map_or_else(|| "a password".to_owned(), |risk| risk.to_string());
    };
    let size = pvc.size().unwrap_or("a PVC");
    let Some(id) = pvc.pv() else { return format!("{size}, no PV yet") };
    let Read::Known(Some(pv)) = scene.snapshot.get(&id) else { return format!("{size} on the PV {}", id.name) };
    let Read::Known(view) = scene.snapshot.as_pv(&pv) else { return format!("{size} on the PV {}", id.name) };
    let restored = pv.annotation(keys::RECLAIM_POLICY).filter(|_| scene.allows(&UNPROTECT));
    let protection = if is_protected(data) || is_protected(&pv) { ", protected" } else { "" };
    format!("{size}{protection}, reclaim policy {} (PV {})", restored.unwrap_or(view.reclaim_policy()), id.name)
}

fn reclaimed(pv: &Object) -> String {
    let [pvc, policy] = [keys::PVC, keys::RECLAIM_POLICY].map(|key| pv.annotation(key).unwrap_or_default());
    format!("once bound to the PVC {pvc}; its reclaim policy returns to {policy}")
}

fn contents(namespace: &Change, scene: &Scene<'_>) -> String {
    match held(namespace, Link::Content, scene).iter().map(ObjectId::short).collect::<Vec<_>>().as_slice() {
        [] => "a namespace with nothing else in it".to_owned(),
        held => format!("a namespace, with all that it holds: {}", abridge(held, 12)),
    }
}

fn instances(definition: &Change, scene: &Scene<'_>) -> Option<String> {
    let mut instances = held(definition, Link::Instance, scene);
    // A hook may delete the release's own. If it does not, the CRD stays after all.
    instances.retain(|id| {
        !(scene.awaits_hooks() && scene.facts.phase.intent == Intent::Remove && scene.facts.recorded.contains_key(id))
    });
    let names: Vec<_> = instances.iter().map(|id| scene.shown(id)).collect();
    (!names.is_empty()).then(|| format!("{} would go with it: {}", count(names.len(), "instance"), abridge(&names, 5)))
}

/// If some cannot be listed, the `cascade` guard keeps their holder.
fn held(change: &Change, link: Link, scene: &Scene<'_>) -> Vec<ObjectId> {
    scene.taken_along(change).found.iter().filter(|one| one.link == link).map(|one| one.object.id()).collect()
}

#[cfg(test)]
mod tests {
    use super::{Link, keys};
    use crate::guard::testing::*;

    #[test]
    fn verdicts() {
        let (data_pvc, snapshot, plain) = (pvc("a"), object("VolumeSnapshot", "a"), object("Widget", "a"));
        let (marked, unmarked) =
            (plain.clone().annotated(keys::DATA, "true"), snapshot.clone().annotated(keys::DATA, "false"));
        let along = Cause::Along { with: plain.id(), link: Link::Owned };
        let rows = [
            (live([&plain]), delete(&plain, Cause::Recorded), ""),
            (live([&data_pvc]), delete(&data_pvc, Cause::Recorded), "keep: data"),
            (live([&data_pvc]), delete(&data_pvc, Cause::AfterHook), "keep: data"),
            (live([&data_pvc]), delete(&data_pvc, Cause::Named), "refuse: a step deletes"),
            (live([&data_pvc]), delete(&data_pvc, along), "refuse: persistentvolumeclaim/a would be deleted with"),
            (live([&data_pvc]).flag("keep-data"), delete(&data_pvc, Cause::Named), "keep: data"),
            (live([&data_pvc]).flag("purge"), delete(&data_pvc, Cause::Purged), "destroy"),
            (live([&data_pvc]).flag("purge").flag("keep-data"), delete(&data_pvc, Cause::Recorded), "keep: data"),
            (live([&snapshot]), delete(&snapshot, Cause::Recorded), "keep: data"),
            (live([&marked]), delete(&marked, Cause::Recorded), "keep: data"),
            (live([&unmarked]), delete(&unmarked, Cause::Recorded), ""),
        ];
        check_table(&super::GUARD, rows);
    }
}
