//! What cannot work is refused before anything stops.

use super::Storage;
use crate::support::{Fields, eventually, manifests};

#[test]
fn nothing_stops_for_a_checkpoint_or_a_restore_that_cannot_work() {
    let storage = Storage::new();
    let class = storage.with_snapshots.clone();
    let app = storage.with_files(&class);
    app.lifecycle("checkpoint create app --name good").succeeds();
    let pods = app.names("pods");
    let refused = |command: &str| app.lifecycle(&format!("checkpoint {command} --yes")).exits(3);
    refused("create app --name good").says("never overwritten");

    app.grant("editor", "edit");
    let unaware = app.lifecycle("checkpoint create app --as editor").exits(3);
    unaware.says("the volumes are copied").says("could not restore this checkpoint");
    app.kubectl("create role snapshots --verb get,list --resource volumesnapshots").succeeds();
    app.kubectl("create rolebinding snapshots --role snapshots --user editor").succeeds();
    refused("restore app good --as editor").says("forbidden: patch persistentvolumes");

    app.kubectl("create quota small --hard requests.storage=100Mi").succeeds();
    eventually("the quota has counted", || app.get("quota/small").at("status.used")["requests.storage"] == "64Mi");
    refused("restore app good").says("the quota small has 36Mi of requests.storage left, and this run needs 64Mi");
    app.kubectl("delete quota small").succeeds();

    let volumes = "[{name: d, persistentVolumeClaim: {claimName: data}}]";
    let containers = format!("[{{name: c, image: '{}'}}]", manifests::IMAGE);
    app.apply(format!("{{apiVersion: v1, kind: Pod, metadata: {{name: debug}}, spec: {{volumes: {volumes}, containers: {containers}}}}}"));
    refused("restore app good").says("pod/debug mounts persistentvolumeclaim/data");
    app.kubectl("delete pod debug --now").succeeds();

    app.kubectl("label secret login kubectl-lifecycle.dev/release=other --overwrite").succeeds();
    app.kubectl(r#"patch secret login -p '{"stringData": {"password": "theirs"}}'"#).succeeds();
    refused("restore app good").says("that Secret is not this release's");

    app.kubectl("label pvc data kubectl-lifecycle.dev/release=other --overwrite").succeeds();
    refused("create app").says("belongs to the release other");

    app.kubectl("delete volumesnapshots --all").succeeds();
    refused("restore app good").says("is not whole").says("has been deleted");
    app.lifecycle("checkpoint list app").succeeds().says("no: volumesnapshot/checkpoint-good-data has been deleted");
    assert_eq!(app.names("pods"), pods);
    assert_eq!(app.names("pvc"), ["data"]);
}

#[test]
fn a_raw_block_volume_with_no_snapshots_is_refused() {
    let app = crate::support::Cluster::new();
    let spec = "volumeMode: Block, storageClassName: $NS, accessModes: [ReadWriteOnce]";
    app.on_cleanup("delete pv $NS --wait=false");
    app.apply(format!(
        "{{apiVersion: v1, kind: PersistentVolume, metadata: {{name: $NS}},
          spec: {{{spec}, capacity: {{storage: 1Mi}}, csi: {{driver: absent.example.com, volumeHandle: $NS}}}}}}"
    ));
    app.write(
        "pvc.yaml",
        format!("---\n{{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {{name: raw}}, spec: {{{spec}, resources: {{requests: {{storage: 1Mi}}}}}}}}"),
    );
    app.lifecycle("run init -f pvc.yaml --release app").succeeds();
    app.lifecycle("checkpoint create app --yes").exits(3).says("it is a raw block volume");
}
