//! Undoing a migration, with its data.

use super::Storage;
use crate::support::Fields;

const BAD_MIGRATION: &str = "--set 'migration=ALTER TABLE people DROP COLUMN email; COMMIT; SELECT 1/0'";

#[test]
fn a_migration_is_undone_from_a_snapshot_and_so_is_the_undo() {
    let db = Storage::new().with_database("--set storageClass=$SNAPSHOTS");
    db.run("update --checkpoint").succeeds().says("nothing changes");
    let pod = db.get("pod/db-0");
    let failed = db.run(&format!("update --checkpoint {BAD_MIGRATION}")).exits(1);
    failed.says("there is no downtime").says("kubectl lifecycle checkpoint restore db before-3");
    assert_eq!(db.get("pod/db-0").uid(), pod.uid());
    // The retry's checkpoint holds the damage.
    db.run("update --checkpoint --set 'migration=SELECT 1/0' --rollback-on-failure")
        .exits(1)
        .says("restore db before-4");
    assert_eq!(db.people("db-0"), "a b");

    db.lifecycle("rollback db --with-data").exits(3).says("downtime").says("--yes");
    db.lifecycle("rollback db --with-data --dry-run=server").succeeds().says("(a new volume)");
    db.lifecycle("rollback db --with-data --yes").succeeds().says_in_order(&[
        "from volumesnapshot/",
        "stopped",
        "started",
    ]);
    assert_eq!(db.people("db-0"), "a|a@x b|b@x");

    let events = db.lifecycle("rollback db --with-data --yes -o json").succeeds().json_lines();
    assert!(events.iter().any(|event| event.text("event") == "checkpoint" && event.text("name") == "before-7"));
    assert_eq!(db.people("db-0"), "a b");
    assert_eq!(
        db.checkpoints("db"),
        ["before-3 snapshot", "before-4 snapshot", "before-6 original", "before-7 original"]
    );
    db.assert_volumes(&["checkpoint-before-6-data-db-0", "checkpoint-before-7-data-db-0", "data-db-0"]);
    db.lifecycle("history db").succeeds().says_in_order(&["CHECKPOINTS", "before-3"]);

    db.lifecycle("checkpoint delete db before-6 --purge --yes").exits(3).says("before-3 has a snapshot of its volume");
    db.lifecycle("checkpoint delete db --keep 1 --purge --yes").succeeds().says("before-3 stays: its run failed");
    db.run("update --set migration=").succeeds();
    db.lifecycle("checkpoint delete db --keep 1 --yes").exits(3).says("--purge");
    db.lifecycle("checkpoint delete db --keep 1 --purge --yes").succeeds();
    assert_eq!(db.checkpoints("db"), ["before-7 original"]);
    assert_eq!(db.names("volumesnapshots"), [""; 0]);
    db.assert_volumes(&["checkpoint-before-7-data-db-0", "data-db-0"]);
}

#[test]
fn three_restricted_replicas_come_back_from_copies_with_their_old_password() {
    let db = Storage::new();
    db.kubectl("label namespace $NS pod-security.kubernetes.io/enforce=restricted").succeeds();
    db.write(
        "../restricted.yaml",
        "{replicas: 3, storageClass: $NS-plain, retentionPolicy: {whenScaled: Delete, whenDeleted: Delete},
          podSecurityContext: {runAsUser: 999, runAsGroup: 999, runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}},
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}",
    );
    let db = db.with_database("--values ../restricted.yaml");
    for pod in ["db-1", "db-2"] {
        db.sql(pod, &format!("CREATE TABLE people AS SELECT '{pod}'"));
    }
    let old = db.secret("db", "password");
    db.lifecycle("checkpoint create db --name safe").exits(3).says("by a copy to a new PVC of 1Gi").says("downtime");
    db.lifecycle("checkpoint create db --name safe --yes").succeeds().says("a proved copy").never_says(&old);

    for pod in ["db-0", "db-1", "db-2"] {
        db.sql(pod, "DROP TABLE people; ALTER USER postgres PASSWORD 'rotated-since'");
    }
    db.kubectl(r#"patch secret db -p '{"stringData": {"password": "rotated-since"}}'"#).succeeds();
    db.lifecycle("checkpoint restore db safe --yes")
        .succeeds()
        .says("restoring `password`")
        .never_says(&old)
        .never_says("rotated-since");
    assert_eq!(["db-0", "db-1", "db-2"].map(|pod| db.people(pod)), ["a|a@x b|b@x", "db-1", "db-2"]);
    assert_eq!(db.secret("db", "password"), old);
    assert_eq!(db.get("statefulset/db").text("spec.persistentVolumeClaimRetentionPolicy.whenScaled"), "Delete");
    assert_eq!(db.checkpoints("db"), ["safe copy", "before-2 original"]);
    assert_eq!(db.names("pvc").len(), 9);

    // Helm has kept every field that a stop and a start went through.
    db.helm("upgrade db . --reuse-values --set replicas=4 --set retentionPolicy.whenScaled=Retain").succeeds();
}
