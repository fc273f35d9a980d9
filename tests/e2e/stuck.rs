//! The states that Helm leaves releases in, for the tests of `doctor`, `hooks` and the session.

use serde_json::Value;

use crate::support::manifests::{Manifest, deployment, job};
use crate::support::{Cluster, Fields, Invocation, eventually};

/// A script that ends once a file appears.
const UNTIL_OPEN: &str = "echo migrating; until [ -e /tmp/open ]; do sleep 0.2; done";

impl Cluster {
    /// The plugin with no other program to call, `helm` least of all.
    pub fn alone(&self, arguments: &str) -> Invocation {
        self.lifecycle(arguments).env("PATH", self.path("no-programs"))
    }

    /// Writes the chart `chart/`, whose one template is these manifests.
    pub fn write_chart(&self, manifests: impl std::fmt::Display) {
        self.write("chart/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}");
        self.write("chart/templates/all.yaml", manifests);
    }

    /// The status of each revision, as Helm reads it.
    pub fn statuses(&self, release: &str) -> Vec<String> {
        let history = self.helm(&format!("history {release} -o json")).succeeds().json();
        history.as_array().unwrap().iter().map(|revision| revision.text("status").to_owned()).collect()
    }

    /// Waits until `doctor` with these arguments has a finding of the rule.
    #[track_caller]
    pub fn finding(&self, arguments: &str, rule: &str) -> Value {
        let mut found = None;
        eventually(&format!("doctor finds {rule}"), || {
            let findings = self.alone(&format!("doctor {arguments} -o json")).run().json();
            found = findings.as_array().unwrap().iter().find(|finding| finding["rule"] == rule).cloned();
            found.is_some()
        });
        found.unwrap()
    }

    /// Leaves `app` with revision 1 deployed, and revision 2 pending in the pre-upgrade hook `migrate`.
    pub fn kill_helm_in_a_hook(&self) {
        let web = deployment("web").container("env", "[{name: V, value: '{{ .Release.Revision }}'}]");
        self.write_chart(format!("{web}{}", hook(job("migrate", "{{ .Values.script }}"), "pre-upgrade")));
        self.helm("install app chart --wait --set script=true").succeeds();
        let mut helm = self.helm("upgrade app chart").arg("--set").arg(format!("script={UNTIL_OPEN}")).spawn();
        eventually("the hook runs", || self.kubectl("logs job/migrate").run().contains("migrating"));
        helm.signal("KILL").finish();
    }

    /// Lets the hook of [`Self::kill_helm_in_a_hook`] succeed.
    pub fn end_the_hook(&self) {
        self.kubectl("exec job/migrate -- touch /tmp/open").succeeds();
    }
}

pub fn hook(manifest: Manifest, events: &str) -> Manifest {
    manifest.annotate("helm.sh/hook", events)
}
