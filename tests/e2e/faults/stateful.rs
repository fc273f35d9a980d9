//! A server that keeps rows on a PVC behind a generated password, with hooks on every event, as a plan or a chart.

use std::collections::BTreeMap;

use http::Method;

use super::proxy::Request;
use super::{LEASE, statuses};
use crate::support::charts::documents;
use crate::support::manifests::{config_map, job, pod, pvc, service, stateful_set};
use crate::support::{Cluster, Fields, eventually};

const BEFORE: &str = "pre-install,pre-upgrade,pre-rollback,pre-delete";
const AFTER: &str = "post-install,post-upgrade,post-rollback,post-delete";
const ROWS: &str = "1\n2\n3\n";

const CHART_SECRET: &str = r#"
{{- $live := lookup "v1" "Secret" .Release.Namespace "login" }}
apiVersion: v1
kind: Secret
metadata: {name: login}
data:
  password: {{ if $live }}{{ $live.data.password }}{{ else }}{{ randAlphaNum 24 | b64enc }}{{ end }}
"#;

const PLAN: &str = "
    init: [{action: create-credentials}, {action: pre-install}, {action: apply, file: claim, skip_if_exists: true},
           {action: apply, file: server}, {action: wait-ready}, {action: protect-volume, file: claim}, {action: post-install}],
    update: [{action: pre-upgrade}, {action: apply, file: server}, {action: wait-ready}, {action: post-upgrade}],
    rollback: [{action: pre-rollback}, {action: apply, file: server}, {action: wait-ready}, {action: post-rollback}],
    delete: [{action: pre-delete}, {action: delete, file: server}, {action: post-delete}]";

#[derive(Clone, Copy, Debug)]
pub enum Source {
    Plan,
    Chart,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Init,
    Update,
    Rollback,
    Delete,
    Purge,
}

impl Phase {
    pub const LIFE: [Self; 5] = [Self::Init, Self::Update, Self::Rollback, Self::Delete, Self::Purge];

    pub fn command(self) -> &'static str {
        match self {
            Self::Init => "run init --set edition=first",
            Self::Update => "run update --set edition=second",
            Self::Rollback => "rollback app",
            Self::Delete => "run delete --yes",
            Self::Purge => "run delete --yes --purge --unprotect",
        }
    }
}

pub struct Stateful {
    pub app: Cluster,
    password: String,
    volume: String,
}

impl Stateful {
    pub fn new(source: Source) -> Self {
        let app = Cluster::new();
        let edition = match source {
            Source::Plan => "{{ values.edition }}",
            Source::Chart => "{{ .Values.edition }}",
        };
        let password = "[{name: PASSWORD, valueFrom: {secretKeyRef: {name: login, key: password}}}]";
        let server = stateful_set("db").mounting("data").container("env", password);
        let server = server.set("spec.template.metadata.labels.edition", &format!("'{edition}'"));
        let server = format!("{server}{}{}", service("db"), config_map("settings"));
        let hooks = [
            job("backup", "true").hook(BEFORE, 1, "hook-succeeded"),
            pod("check").script("true").pod("restartPolicy", "Never").hook(BEFORE, 2, "before-hook-creation"),
            job("report", "true").set("spec.ttlSecondsAfterFinished", "0").hook(AFTER, 1, "before-hook-creation"),
        ];
        app.write("templates/hooks.yaml", documents(hooks));
        app.write("templates/claim.yaml", pvc("data"));
        match source {
            Source::Plan => app
                .write("templates/server.yaml.j2", server)
                .write("lifecycle.yaml", format!("{{values: {{edition: first}}, manifest_plan: {{{PLAN}}}}}")),
            Source::Chart => app
                .write("Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}")
                .write("templates/secret.yaml", CHART_SECRET)
                .write("templates/server.yaml", server),
        };
        Self { app, password: String::new(), volume: String::new() }
    }

    /// Checks that the phase has done all its work and harmed no data. After `init` it writes the rows.
    #[track_caller]
    pub fn assert_done(&mut self, phase: Phase) {
        assert!(!self.app.exists(LEASE), "the lock is still held");
        match phase {
            Phase::Init => {
                self.app.kubectl("exec db-0 -- sh -c 'seq 3 > /data/rows'").succeeds();
                self.password = self.app.secret("login", "password");
                self.volume = self.app.get("pvc/data").text("spec.volumeName").to_owned();
                self.assert_serving("first");
            }
            Phase::Update => self.assert_serving("second"),
            Phase::Rollback => self.assert_serving("first"),
            Phase::Delete => {
                assert_eq!(statuses(&self.app).last().unwrap(), "uninstalled");
                assert_eq!(self.left("statefulsets,services,configmaps,jobs,pods"), [""; 0]);
                self.app.lifecycle("run init --no-hooks").succeeds();
                self.assert_serving("first");
            }
            Phase::Purge => {
                assert_eq!(self.left("statefulsets,services,configmaps,jobs,pods,pvc,secrets"), [""; 0]);
                let volume = format!("pv/{}", self.volume);
                eventually("the volume is reclaimed", || !self.app.exists(&volume));
            }
        }
    }

    #[track_caller]
    fn assert_serving(&self, edition: &str) {
        let statuses = statuses(&self.app);
        let (latest, earlier) = statuses.split_last().unwrap();
        let is_closed = |status: &String| ["superseded", "failed"].contains(&status.as_str());
        assert!(latest == "deployed" && earlier.iter().all(is_closed), "{statuses:?}");
        assert_eq!(self.app.get("pod/db-0").label("edition"), Some(edition));
        let seen = self.app.kubectl("exec db-0 -- sh -c 'cat /data/rows; echo $PASSWORD'").succeeds();
        assert_eq!(seen.stdout, format!("{ROWS}{}\n", self.password));
    }

    fn left(&self, kinds: &str) -> Vec<String> {
        self.app.names(kinds).into_iter().filter(|name| name != "kube-root-ca.crt").collect()
    }
}

/// How often each hook was started by these writes.
pub fn hook_runs(writes: &[Request]) -> BTreeMap<String, usize> {
    let mut runs = BTreeMap::from(["backup", "check", "report"].map(|name| (name.to_owned(), 0)));
    for write in writes.iter().filter(|write| write.is(Method::POST, "/jobs") || write.is(Method::POST, "/pods")) {
        *runs.entry(write.name()).or_default() += 1;
    }
    runs
}

#[track_caller]
pub fn assert_each_hook_ran_once(writes: &[Request]) {
    let runs = hook_runs(writes);
    assert!(runs.values().all(|count| *count == 1), "the hooks did not each run once: {runs:?}");
}
