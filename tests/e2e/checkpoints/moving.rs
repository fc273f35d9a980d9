//! Clones, and volumes that change their class, size or name.

use super::Storage;
use crate::support::{Fields, eventually};

const SIZE: &str = "status.capacity.storage";

#[test]
fn a_database_is_cloned_into_another_namespace_and_restored_after_an_uninstall() {
    let db = Storage::new().with_database("--set storageClass=$SNAPSHOTS");
    db.on_cleanup("delete namespace $NS-other --wait=false --ignore-not-found");
    let (pv, password) = (db.get("pvc/data-db-0").text("spec.volumeName").to_owned(), db.secret("db", "password"));
    db.lifecycle("checkpoint create db --name move --stop --yes").succeeds();
    assert_eq!(db.names("pods"), [""; 0]);

    let clone = "run init -f . --release copy -n $NS-other --create-namespace --from-checkpoint $NS/db/move";
    db.lifecycle(&format!("{clone} --set password=another")).exits(3).says("would not open the data");
    db.lifecycle(&format!("{clone} --set storageClass=standard")).succeeds().never_says(&password);
    assert_eq!(db.people("-n $NS-other copy-0"), "a|a@x b|b@x");
    assert_eq!(db.get("pvc/data-copy-0 -n $NS-other").text("spec.storageClassName"), "standard");
    db.lifecycle(clone).exits(3).says("a clone never replaces data");
    db.helm("upgrade copy . -n $NS-other --reuse-values").succeeds();
    db.helm("rollback copy 1 -n $NS-other").succeeds();
    assert_eq!(db.secret("copy -n $NS-other", "password"), password);
    db.kubectl("delete namespace $NS-other --wait=false").succeeds();
    assert_eq!(db.get("pvc/data-db-0").text("spec.volumeName"), pv);
    db.assert_volumes(&["data-db-0"]);

    db.helm("uninstall db --wait").succeeds();
    db.lifecycle("checkpoint restore db move --yes").succeeds();
    assert_eq!(db.people("db-0"), "a|a@x b|b@x");
    db.lifecycle("checkpoint restore db before-1 --yes").exits(3).says("the password of its data is not known");
    db.run("delete --purge --yes").succeeds().says("deletes the checkpoints move, before-1");
    db.assert_volumes(&[]);
    assert_eq!(db.names("secrets,volumesnapshots"), [""; 0]);
}

#[test]
fn a_database_changes_class_grows_shrinks_and_is_renamed() {
    let db = Storage::new().with_database("");
    let to_class = "update --set storageClass=$SNAPSHOTS --yes";
    db.run(to_class).exits(3).says("--migrate-volumes");
    db.run(&format!("{to_class} --migrate-volumes")).succeeds();
    assert_eq!(db.get("pvc/data-db-0").text("spec.storageClassName"), db.with_snapshots);

    let pod = db.get("pod/db-0");
    db.run("update --set size=2Gi").exits(3).says("cannot be undone");
    db.run("update --set size=2Gi --yes").succeeds();
    assert_eq!(db.get("pvc/data-db-0").text("spec.resources.requests.storage"), "2Gi");
    db.lifecycle("rollback db").succeeds().says("keeps its size, 2Gi");
    db.run("update").succeeds();

    db.run("update --set size=8Mi --migrate-volumes --yes").exits(1).says("the target is too small");
    assert_eq!(db.get("pod/db-0").uid(), pod.uid());
    db.run("update --set size=512Mi --set fullnameOverride=main --migrate-volumes --yes").succeeds();
    assert_eq!(db.people("main-0"), "a|a@x b|b@x");
    assert_eq!(db.get("pvc/data-main-0").text(SIZE), "512Mi");
    assert_eq!(db.names("statefulsets"), ["main"]);
    db.assert_volumes(&["checkpoint-before-2-data-db-0", "checkpoint-before-7-data-db-0", "data-main-0"]);

    db.lifecycle("checkpoint restore db before-2 --yes").succeeds();
    assert_eq!(db.people("db-0"), "a|a@x b|b@x");
    assert_eq!(db.get("pvc/data-db-0").text("spec.storageClassName"), "standard");
    eventually("only the restored set is left", || db.names("statefulsets") == ["db"]);
}

#[test]
fn a_run_does_not_wait_for_a_resizer_that_is_not_there() {
    let app = Storage::new();
    app.apply("{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: $NS-idle}, provisioner: kubernetes.io/host-path, allowVolumeExpansion: true}");
    app.on_cleanup("delete storageclass $NS-idle");
    let app = app.with_files("$NS-idle");
    app.lifecycle("run update --set size=1Gi --yes --timeout 6s").succeeds().says("no resizer has taken that up");
    assert_eq!(app.get("pvc/data").text(SIZE), "64Mi");
}
