//! Checkpoints, restores, clones and migrations, with PostgreSQL and real rows.
//!
//! Snapshots come from `tests/cluster/snapshots`. `LIFECYCLE_TEST_SNAPSHOT_CLASS=NAME` runs the same tests on a real
//! driver's StorageClass, which must have a VolumeSnapshotClass and allow expansion.

mod files;
mod keeping;
mod moving;
mod refusals;
mod undoing;

use std::ops::Deref;

use crate::support::{Background, Cluster, Fields, Invocation, eventually};

const DRIVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cluster/snapshots");

/// A namespace with two more StorageClasses: one with snapshots, and `$NS-plain` without.
pub struct Storage {
    app: Cluster,
    pub with_snapshots: String,
    _driver: Background,
}

impl Storage {
    pub fn new() -> Self {
        let app = Cluster::new();
        let mut driver = app.program(DRIVER, "$NS").spawn();
        driver.expect("serving");
        let with_snapshots = real_class().unwrap_or_else(|| app.namespace.clone());
        Self { app, with_snapshots, _driver: driver }
    }

    /// The example chart, installed as `db` with these flags, with a table of two rows.
    fn with_database(self, flags: &str) -> Self {
        self.copy("examples/database");
        self.run(&format!("init {flags}")).succeeds();
        self.sql(
            "db-0",
            "CREATE TABLE people (name text, email text); INSERT INTO people VALUES ('a', 'a@x'), ('b', 'b@x')",
        );
        self
    }

    /// `$SNAPSHOTS` stands for the class that has them.
    fn run(&self, arguments: &str) -> Invocation {
        self.lifecycle(&format!("run {} -f . --release db", arguments.replace("$SNAPSHOTS", &self.with_snapshots)))
    }

    /// A test driver's snapshot is not of one moment, so the database is left with nothing to write.
    #[track_caller]
    fn sql(&self, pod: &str, statement: &str) -> String {
        let psql = self.kubectl(&format!("exec {pod} -- psql -U postgres -qAt -v ON_ERROR_STOP=1 -c"));
        psql.arg(statement).arg("-c").arg("CHECKPOINT").succeeds().stdout.trim().to_owned()
    }

    /// The rows, read over the network with the password that the pod was given.
    #[track_caller]
    fn people(&self, pod: &str) -> String {
        let read = r#"PGPASSWORD=$POSTGRES_PASSWORD psql -h "$(hostname -i)" -U postgres -Atc 'TABLE people'"#;
        self.kubectl(&format!("exec {pod} -- sh -c"))
            .arg(read)
            .succeeds()
            .stdout
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// The name and the method of each checkpoint. All must be whole.
    #[track_caller]
    pub fn checkpoints(&self, release: &str) -> Vec<String> {
        let list = || self.lifecycle(&format!("checkpoint list {release} -o json")).succeeds().json();
        eventually("every checkpoint is whole", || list().as_array().unwrap().iter().all(|row| row.flag("whole")));
        list()
            .as_array()
            .unwrap()
            .iter()
            .map(|row| format!("{} {}", row.text("name"), row.texts("methods").join("+")))
            .collect()
    }

    /// Each PV is bound, has its own reclaim policy again, and is behind one of these PVCs. Nothing else is left.
    #[track_caller]
    pub fn assert_volumes(&self, expected: &[&str]) {
        let own = || self.list("pv").into_iter().filter(|pv| pv.text("spec.claimRef.namespace") == self.namespace);
        assert_eq!(self.names("pvc"), expected);
        assert!(self.list("pvc").iter().all(|pvc| pvc.annotation("kubectl-lifecycle.dev/awaiting-binding").is_none()));
        eventually("no PV is left over", || own().count() == expected.len());
        for pv in own() {
            let policy = if pv.label("kubectl-lifecycle.dev/protected").is_some() { "Retain" } else { "Delete" };
            assert_eq!((pv.text("status.phase"), pv.text("spec.persistentVolumeReclaimPolicy")), ("Bound", policy));
        }
        eventually("no pod is left over", || self.names("pods -l kubectl-lifecycle.dev/scratch").is_empty());
    }

    /// A plan with the PVC `data`, and a Deployment that has it at /data.
    pub fn with_files(self, class: &str) -> Self {
        self.write("lifecycle.yaml", FILES_PLAN).write("app.yaml.j2", FILES_APP);
        self.lifecycle(&format!("run init --set class={class}")).succeeds();
        self
    }

    #[track_caller]
    pub fn shell(&self, script: &str) -> String {
        self.kubectl("exec deployment/files -- sh -ec")
            .arg(format!("cd /data; {script}"))
            .succeeds()
            .stdout
            .trim()
            .to_owned()
    }
}

const FILES_PLAN: &str = "
values: {class: standard, size: 64Mi, pvc: data, mark: first}
manifest_plan:
  init:
    - {action: create-credentials, params: {secret: login, keys: [password]}}
    - {action: apply, file: app, post: [{action: wait-ready}]}
  update: [{action: apply, file: app, post: [{action: wait-ready}]}]
  delete: [{action: delete, params: {resources: deployment/files}}]
  protect: [{action: protect-volume, params: {pvc: data}}]
  backup:
    - action: checkpoint
      pre: [{action: exec, params: {resources: deployment/files, command: touch /data/quiesced}}]
      post: [{action: exec, params: {resources: deployment/files, command: rm /data/quiesced}}]
";

const FILES_APP: &str = "
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: {{ values.pvc }}, labels: {mark: {{ values.mark }}}}
spec: {accessModes: [ReadWriteOnce], storageClassName: {{ values.class }}, resources: {requests: {storage: {{ values.size }}}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: files, labels: {mark: {{ values.mark }}}}
spec:
  strategy: {type: Recreate}
  selector: {matchLabels: {app: files}}
  template:
    metadata: {labels: {app: files}}
    spec:
      terminationGracePeriodSeconds: 1
      volumes: [{name: data, persistentVolumeClaim: {claimName: {{ values.pvc }}}}]
      containers:
        - name: main
          image: localhost/tools:1
          env: [{name: POSTGRES_PASSWORD, valueFrom: {secretKeyRef: {name: login, key: password}}}]
          volumeMounts: [{name: data, mountPath: /data}]
";

fn real_class() -> Option<String> {
    std::env::var("LIFECYCLE_TEST_SNAPSHOT_CLASS").ok()
}

impl Deref for Storage {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.app
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        self.kubectl("delete statefulsets,deployments --all --wait=false").run();
        self.program(DRIVER, "$NS --remove").run();
    }
}
