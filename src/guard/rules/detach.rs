use super::new_password::holds_data;
use super::released_volume::FRESH_VOLUME;
use super::{Check, Guard};
use crate::explanation::Doc;
use crate::guard::data_map::{Consumer, DataMap, successions};
use crate::guard::permissions::Flag;
use crate::guard::scene::Scene;
use crate::guard::verdict::Verdict;
use crate::manifest::{Object, ObjectId};
use crate::report::{Failure, abridge};

pub const GUARD: Guard = Guard {
    name: "detach",
    summary: "A workload, or its successor, does not go on without its data",
    doc: DOC,
    if_unknown: "The run is refused if it changes where a workload finds a PVC.",
    flags: &[FRESH_VOLUME, MIGRATE_VOLUMES],
    check: Check::Outcome(check),
};

const DOC: Doc = Doc {
    details: "
The guard compares where each container finds the files of a bound PVC, before and after the run. So it sees a
renamed PVC, StatefulSet or volume template, an `emptyDir`, another first ordinal, and a mount path or `subPath` that
leads to other files. It follows a setting that names the data's folder, such as `PGDATA`, `DATA_DIR` or `--dbpath=`.

A new workload is the successor of one that leaves in the same run if it has its name, its selector or its image,
or the same container with a volume at the same path. A component that is simply removed keeps its PVC.",
    why: "
The application would start on an empty volume and look healthy. By the time that someone notices, it has written
new data there.",
    example: "
A new `fullnameOverride` renames the StatefulSet, and so its PVCs. The first command is refused. The second takes
the data along. The third starts empty, and leaves the old PVCs as they are.

```text
$ kubectl lifecycle run update -f ./db -n data --set fullnameOverride=main --yes
$ kubectl lifecycle run update -f ./db -n data --set fullnameOverride=main --yes --migrate-volumes
$ kubectl lifecycle run update -f ./db -n data --set fullnameOverride=main --yes --fresh-volume
```",
};

pub const MIGRATE_VOLUMES: Flag = Flag {
    conflicts_with: Some(&FRESH_VOLUME),
    ..Flag::new("migrate-volumes", "Copy the data to new volumes where their class, size, access mode or name changes")
};

fn check(scene: &Scene<'_>) -> Vec<Verdict> {
    if !scene.changes_the_application() {
        return Vec::new();
    }
    let [before, after] = DataMap::around(scene);
    let before = before.consumers();
    if !before.iter().flat_map(|old| &old.volumes).any(|volume| volume.is_persistent()) {
        return Vec::new();
    }
    let after = after.consumers();
    successions(&before, &after).into_iter().flat_map(|(old, heirs)| judge(old, &heirs, scene)).collect()
}

fn judge(old: &Consumer, heirs: &[&Consumer], scene: &Scene<'_>) -> Vec<Verdict> {
    let mut verdicts = Vec::new();
    for volume in &old.volumes {
        // It is enough that one of its successors finds the files.
        let loss = |pvc: &ObjectId| {
            let losses = heirs.iter().map(|heir| Some((*heir, old.loss_in(heir, volume, pvc)?)));
            losses.collect::<Option<Vec<_>>>()?.into_iter().next()
        };
        let Some((heir, how)) = old.outermost_pvcs(volume).iter().find_map(loss) else { continue };
        let (mut unknown, shown) = (Vec::new(), scene.shown(&old.workload.id()));
        let is_left = |pvc: &Object| {
            let id = pvc.id();
            old.has(volume, &id)
                && loss(&id).is_some()
                && holds_data(pvc, scene)
                && !scene.is_going(&id)
                && !scene.projection.volumes.vacated.contains(&id)
        };
        let pvcs = scene.snapshot.pvcs_of(&old.workload).or_note(&mut unknown).into_iter().flatten();
        let left: Vec<_> = pvcs.filter(is_left).map(|pvc| scene.shown(&pvc.id())).collect();
        let subject = match heir.workload.id() == old.workload.id() {
            true => shown,
            false => format!("{}, which takes the place of {shown},", scene.shown(&heir.workload.id())),
        };
        let message = format!("{subject} would go on without the data in {}: {how}", abridge(&left, 3));
        if scene.allows(&FRESH_VOLUME) {
            verdicts
                .extend((!left.is_empty()).then(|| Verdict::warn(format!("{message}. That data stays where it is"))));
        } else if left.is_empty() {
            verdicts.extend(Verdict::refuse_unless_known(&unknown, || {
                format!("cannot tell whether {subject} leaves data behind")
            }));
        } else {
            let failure =
                Failure::refused(message).hint("undo that change, so that it finds its files where they were");
            let failure = match scene.allows(&MIGRATE_VOLUMES) {
                true => failure
                    .hint("--migrate-volumes needs one new PVC of the release for each old one, at the same path"),
                false => failure.hint("--migrate-volumes takes the data along to a PVC of another name"),
            };
            verdicts.push(Verdict::Refuse(
                failure.hint("--fresh-volume lets it start empty, and leaves the old data as it is"),
            ));
        }
    }
    verdicts
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::guard::testing::*;
    use crate::release::StatusCode;

    #[test]
    fn verdicts() {
        let db = |name, pvc, path: &str| {
            let container =
                json!({"name": "main", "image": "db", "volumeMounts": [{"name": "data", "mountPath": path}]});
            workload("Deployment", name).mounting(pvc).in_pod("containers", json!([container]))
        };
        let (old, bound, unbound) = (db("db", "a", "/data"), pvc("a"), object("PersistentVolumeClaim", "a"));
        let to = |pvc, new| live([&old, pvc]).recording([&old], StatusCode::Deployed).rendering([&new]);
        let rows = [
            (to(&bound, db("db", "a", "/data")), ""),
            (to(&bound, db("main", "a", "/data")), ""),
            (to(&bound, object("ConfigMap", "a")), ""),
            (to(&unbound, db("db", "b", "/data")), ""),
            (to(&bound, db("db", "b", "/data")), "refuse: deployment/db would go on without the data"),
            (to(&bound, db("db", "a", "/srv")), "refuse: deployment/db would go on without the data"),
            (to(&bound, db("main", "b", "/data")), "refuse: deployment/main, which takes the place of deployment/db"),
            (to(&bound, db("db", "b", "/data")).flag("fresh-volume"), "tell"),
            (to(&bound, db("db", "b", "/data")).denying("PersistentVolumeClaim"), "refuse: cannot tell"),
        ];
        check_outcomes(&super::GUARD, rows);
    }

    #[test]
    fn a_setting_that_names_the_folder_is_followed() {
        let db = |mount: &str, folder: &str| {
            let variables = json!([{"name": "ROOT", "value": mount}, {"name": "DATA_DIR", "value": folder}]);
            let mounts = json!([{"name": "data", "mountPath": mount}]);
            let container = json!({"name": "main", "env": variables, "volumeMounts": mounts});
            workload("Deployment", "db").mounting("a").in_pod("containers", json!([container]))
        };
        let old = db("/data", "/data/a");
        let to = |new| live([&old, &pvc("a")]).recording([&old], StatusCode::Deployed).rendering([&new]);
        let rows = [
            (to(db("/srv", "/srv/a")), ""),
            (to(db("/data", "$(ROOT)/a")), ""),
            (to(db("/data", "/data/b")), "refuse: deployment/db would go on without the data"),
        ];
        check_outcomes(&super::GUARD, rows);
    }
}
