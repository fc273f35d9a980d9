//! Each destructive command, with each read permission withdrawn in turn, leaves all data in place.

use std::collections::HashSet;

use kubectl_lifecycle::{Fields, Object};
use serde_json::json;

use crate::setups::{idle_set, pvc_of_set};
use crate::support::manifests::{config_map, object, pvc, widget, widget_crd};
use crate::support::{Cluster, eventually};

/// The first user lacks nothing.
const WITHDRAWN: [&str; 10] = [
    "nothing",
    "persistentvolumeclaims",
    "persistentvolumes",
    "pods",
    "statefulsets",
    "configmaps",
    "secrets",
    "serviceaccounts",
    "widgets",
    "namespaces",
];
const DATA: [&str; 5] = [
    "PersistentVolumeClaim/data-db-0",
    "PersistentVolumeClaim/chained",
    "Secret/login",
    "Secret/hook-login",
    "Widget/archive",
];

/// The release `db` has a StatefulSet that deletes its PVC, two passwords to that, and a custom resource that is data.
/// The release `chain` has a ConfigMap that owns a ServiceAccount, which owns a PVC.
struct Sweep {
    app: Cluster,
}

impl Sweep {
    fn new() -> Self {
        let app = Cluster::new();
        app.on_cleanup("delete clusterroles,clusterrolebindings,crds --selector sweep=$NS --wait=false");
        app.apply(widget_crd().set("metadata.labels.sweep", "$NS"));
        app.kubectl("wait crd/widgets.$NS.example.com --for condition=Established").succeeds();
        // Another test's API may be down just now, which is an error after the list of all the others.
        let served = app.kubectl("api-resources -o name").run().stdout;
        let plurals: Vec<_> = served.lines().filter_map(|name| name.split('.').next()).collect();
        for withdrawn in WITHDRAWN {
            let readable = json!(Vec::from_iter(plurals.iter().filter(|plural| **plural != withdrawn)));
            let rbac = |kind| {
                object("rbac.authorization.k8s.io/v1", kind, &format!("$NS-{withdrawn}"))
                    .set("metadata.labels.sweep", "$NS")
            };
            let rules = format!(
                "[{{apiGroups: ['*'], resources: ['*'], verbs: [create, update, patch, delete]}},
                  {{apiGroups: ['*'], resources: {readable}, verbs: [get, list, watch]}}]"
            );
            let binding = rbac("ClusterRoleBinding")
                .set("roleRef", &format!("{{kind: ClusterRole, name: $NS-{withdrawn}}}"))
                .set("subjects", &format!("[{{kind: User, name: $NS-{withdrawn}}}]"));
            app.apply(format!("{}{binding}", rbac("ClusterRole").set("rules", &rules)));
        }
        eventually("the roles apply", || app.kubectl("auth can-i get pods --as $NS-namespaces").run().code == Some(0));

        let secret = |name| object("v1", "Secret", name).set("stringData.password", "correct-horse");
        let set = idle_set()
            .set("spec.persistentVolumeClaimRetentionPolicy.whenDeleted", "Delete")
            .container("envFrom", "[{secretRef: {name: login}}, {secretRef: {name: hook-login}}]");
        let archive = widget("archive").annotate("kubectl-lifecycle.dev/data", "true");
        let db = format!("{}{}{set}{archive}", secret("login"), secret("hook-login").hook("pre-install", 0, ""));
        for (name, manifests) in [("db", db), ("chain", config_map("anchor").to_string())] {
            let marker = config_map(&format!("{name}-marker"));
            app.write(&format!("{name}/Chart.yaml"), format!("{{apiVersion: v2, name: {name}, version: 1.0.0}}"));
            app.write(
                &format!("{name}/templates/all.yaml"),
                format!("{marker}{{{{ if not .Values.bare }}}}\n{manifests}{{{{ end }}}}"),
            );
        }
        app.apply(pvc_of_set(0).set("spec.volumeName", "$NS"));
        Self { app }
    }

    /// Runs `before` as an administrator and then `command` as each user, on each release.
    fn check(&self, before: &[&str], command: &str) {
        let app = &self.app;
        for withdrawn in WITHDRAWN {
            for release in ["db", "chain"] {
                app.lifecycle(&format!("run init -f {release} --set bare=false --wait none --yes --history-max 0"))
                    .succeeds();
            }
            let owned_by = |owner: &str| {
                let owner = app.get(owner);
                json!([{"apiVersion": owner.api_version(), "kind": owner.kind_name(), "name": owner.name(), "uid": owner.uid()}]).to_string()
            };
            app.apply(
                object("v1", "ServiceAccount", "link").set("metadata.ownerReferences", &owned_by("configmap/anchor")),
            );
            app.apply(pvc("chained").set("metadata.ownerReferences", &owned_by("serviceaccount/link")));
            for line in before {
                app.lifecycle(line).succeeds();
            }
            for release in ["db", "chain"] {
                let outcome = app
                    .lifecycle(&format!(
                        "{} --yes --timeout 20s --as $NS-{withdrawn}",
                        command.replace("RELEASE", release)
                    ))
                    .run();
                // With every permission the command is understood, and either done or refused.
                assert!(withdrawn != "nothing" || release != "db" || matches!(outcome.code, Some(0 | 3)), "{outcome}");
                assert_eq!(self.lost(), [""; 0], "without {withdrawn}\n{outcome}");
            }
        }
    }

    /// The data that is gone, or that the garbage collector will take when it gets round to it.
    fn lost(&self) -> Vec<&'static str> {
        let mut standing = self.app.list("configmaps,secrets,serviceaccounts,pvc,statefulsets,widgets.$NS.example.com");
        standing.retain(|object| !object.is_terminating());
        for _ in 0..3 {
            let uids: HashSet<_> = standing.iter().map(|object| object.uid().to_owned()).collect();
            let has_its_owners = |object: &Object| {
                object.items("metadata.ownerReferences").iter().all(|owner| uids.contains(owner.text("uid")))
            };
            standing.retain(has_its_owners);
        }
        DATA.into_iter().filter(|data| standing.iter().all(|object| object.id().to_string() != *data)).collect()
    }
}

#[test]
fn a_delete() {
    Sweep::new().check(&[], "run delete --release RELEASE");
}

#[test]
fn a_prune() {
    Sweep::new().check(&[], "run update -f RELEASE --set bare=true --wait none");
}

#[test]
fn a_rollback_to_a_revision_without_the_data() {
    let sweep = Sweep::new();
    for release in ["db", "chain"] {
        sweep.app.lifecycle(&format!("run init -f {release} --set bare=true")).succeeds();
    }
    // A pre-install hook does not run in the updates that follow.
    sweep.app.apply(
        object("v1", "Secret", "hook-login").hook("pre-install", 0, "").set("stringData.password", "correct-horse"),
    );
    sweep.check(&[], "rollback RELEASE 1 --wait none --history-max 0");
}

#[test]
fn a_plans_delete_step() {
    let sweep = Sweep::new();
    for (release, targets) in
        [("db", "[statefulset/db, secret/login, widgets.$NS.example.com/archive]"), ("chain", "configmap/anchor")]
    {
        let step = format!("{{action: delete, params: {{resources: {targets}}}}}");
        sweep.app.write(
            &format!("plan-{release}/lifecycle.yaml"),
            format!("{{name: {release}, manifest_plan: {{tidy: [{step}]}}}}"),
        );
    }
    sweep.check(&[], "run tidy -f plan-RELEASE");
}

#[test]
fn cleaning_hooks() {
    Sweep::new().check(&["run delete --release db --yes"], "hooks clean --only secret/hook-login");
}

#[test]
fn a_fix_by_doctor() {
    Sweep::new().check(&["run delete --release db --yes"], "doctor --fix leftover-hooks");
}
