//! The states that Helm leaves releases in, for the tests of `doctor`, `hooks` and the session.

use serde_json::Value;

use crate::support::manifests::{deployment, job};
use crate::support::{Cluster, Fields, Invocation, eventually};

/// A script that ends once a file appears.
const UNTIL_OPEN: &str = "echo migrating; until [ -e /tmp/open ]; do sleep 0.2; done";

impl Cluster {
    /// The plugin with no other program to call, `helm` least of all.
    pub fn alone(&self, arguments: &str) -> Invocation {
        self.lifecycle(arguments).env("PATH", self.path("no-programs"))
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
        self.chart(format!("{web}{}", job("migrate", "{{ .Values.script }}").hook("pre-upgrade", 0, "")));
        self.helm("install app . --wait --set script=true").succeeds();
        let mut helm = self.helm("upgrade app .").arg("--set").arg(format!("script={UNTIL_OPEN}")).spawn();
        eventually("the hook runs", || self.kubectl("logs job/migrate").run().contains("migrating"));
        helm.signal("KILL").finish();
    }

    /// Lets the hook of [`Self::kill_helm_in_a_hook`] succeed.
    pub fn end_the_hook(&self) {
        self.kubectl("exec job/migrate -- touch /tmp/open").succeeds();
    }
}
