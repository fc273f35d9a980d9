//! A password that a chart generates lasts as long as the volume that it opens.

use base64::prelude::*;
use sha2::{Digest, Sha256};

use crate::setups::{idle_set, pvc_of_set};
use crate::support::Cluster;
use crate::support::manifests::{Manifest, config_map, deployment, job, pvc};

const PASSWORD: &str = "[{name: PASSWORD, valueFrom: {secretKeyRef: {name: login, key: password}}}]";
const SECRET: &str =
    "---\napiVersion: v1\nkind: Secret\nmetadata: {name: login}\nstringData:\n  password: {{ randAlpha 16 }}\n";

fn database() -> Manifest {
    idle_set().container("env", PASSWORD)
}

/// The chart is installed, and its set's PVC names a volume.
fn installed(template: impl std::fmt::Display) -> Cluster {
    let cluster = Cluster::new();
    cluster.chart(template).lifecycle("run init").succeeds();
    cluster.apply(pvc_of_set(0).set("spec.volumeName", "$NS"));
    cluster
}

#[test]
fn it_outlasts_updates_pruning_and_a_reinstall() {
    let cluster = installed(format!("{SECRET}{}", database()));
    let password = cluster.secret("login", "password");
    cluster.lifecycle("run update --set other=1").succeeds().says("keeping the generated `password`");
    cluster.lifecycle("run delete --yes").succeeds();
    cluster.lifecycle("run init").succeeds();
    assert_eq!(cluster.secret("login", "password"), password);

    cluster.lifecycle("run update --set other=2 --new-credentials").succeeds();
    assert_ne!(cluster.secret("login", "password"), password);
    let pruned = cluster.chart(config_map("main")).lifecycle("run update --yes").succeeds();
    pruned.says_in_order(&["Keeps", "secret/login", "data-db-0"]);
    cluster.lifecycle("run delete --purge --yes").succeeds();
    assert_eq!(cluster.names("secrets,pvc"), [""; 0]);
}

#[test]
fn it_also_lasts_as_long_as_an_object_that_is_annotated_as_data() {
    let (cluster, vault) = (Cluster::new(), config_map("vault").annotate("kubectl-lifecycle.dev/data", "true"));
    cluster.chart(format!("{SECRET}{vault}")).lifecycle("run init").succeeds();
    let password = cluster.secret("login", "password");
    cluster.lifecycle("run update --set other=1").succeeds();
    cluster.lifecycle("run delete --yes").succeeds();
    assert_eq!(cluster.secret("login", "password"), password);
    cluster.lifecycle("run delete --purge --yes").succeeds();
    assert!(!cluster.exists("secret/login") && !cluster.exists("configmap/vault"));
}

#[test]
fn a_pvc_with_no_pv_is_no_reason_to_refuse_a_new_one() {
    let cluster = Cluster::new();
    cluster.chart(format!("{SECRET}{}", database())).lifecycle("run init").succeeds();
    cluster.apply(pvc_of_set(0));
    cluster.lifecycle("run update").succeeds().never_says("holds data");
}

#[test]
fn one_that_was_deleted_is_not_silently_generated_again() {
    let cluster = installed(format!("{SECRET}{}", database()));
    let password = cluster.secret("login", "password");
    cluster.kubectl("delete secret login").succeeds();
    cluster.lifecycle("run update --yes").succeeds();
    assert_eq!(cluster.secret("login", "password"), password);
    cluster.helm("uninstall app").succeeds();
    cluster.lifecycle("run init --yes").exits(3).says("data-db-0 holds data");
}

#[test]
fn each_copy_of_it_stays_and_the_rest_follows_the_new_values() {
    let template = "{{ $password := randAlphaNum 24 }}
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData:
  password: {{ $password | quote }}
  url: postgres://app:{{ $password }}@db/{{ .Values.database }}
  config: {{ printf \"name=%v\\nsalt=%s\\n\" .Values.database (randAlphaNum 12) | quote }}
  digest: {{ print (randAlphaNum 8) .Values.pin | sha256sum | quote }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: copy}, data: {line: 'login {{ $password }}'}}
";
    let cluster = installed(format!("{template}{}", database()));
    let [password, config, digest] = ["password", "config", "digest"].map(|key| cluster.secret("login", key));
    cluster.lifecycle("run update --set database=two").succeeds();
    assert_eq!(cluster.secret("login", "url"), format!("postgres://app:{password}@db/two"));
    assert_eq!(cluster.secret("login", "config"), config.replace("<nil>", "two"));
    assert_eq!(cluster.secret("login", "digest"), digest);
    cluster.kubectl("get configmap copy -o yaml").succeeds().says(&format!("login {password}"));
    cluster.helm("get manifest app").succeeds().says(&format!("login {password}"));

    cluster.lifecycle("run update --set pin=other").succeeds().says("`digest` of secret/login would change");
    assert_ne!(cluster.secret("login", "digest"), digest);
}

#[test]
fn it_follows_a_rename_and_what_is_newly_made_from_it_fits() {
    let chart = |secret: &str, more: &str| {
        let head = "{{ $password := randAlphaNum 16 }}\napiVersion: v1\nkind: Secret";
        format!(
            "{head}\nmetadata: {{name: {secret}}}\nstringData:\n  password: {{{{ $password | quote }}}}\n{more}{}",
            idle_set()
        )
    };
    let cluster = installed(chart("login", ""));
    let password = cluster.secret("login", "password");
    let derived =
        "  digest: {{ sha256sum $password | quote }}\n  basic: {{ print \"u:\" $password | b64enc | quote }}\n";
    cluster.chart(chart("renamed", derived)).lifecycle("run update --yes").succeeds();
    assert_eq!(cluster.secret("renamed", "password"), password);
    assert_eq!(cluster.secret("renamed", "digest"), base16ct::lower::encode_string(&Sha256::digest(&password)));
    assert_eq!(cluster.secret("renamed", "basic"), BASE64_STANDARD.encode(format!("u:{password}")));

    let unknown = format!("{derived}  other: {{{{ sha1sum $password | quote }}}}\n");
    cluster.chart(chart("renamed", &unknown)).lifecycle("run update --yes").exits(3).says("`other` of secret/renamed");
}

#[test]
fn a_salted_hash_stays_until_its_password_changes() {
    let hash = "  users: {{ htpasswd \"admin\" (.Values.password | default \"first\") | quote }}\n";
    let cluster = installed(format!("{SECRET}{hash}{}", database()));
    cluster.lifecycle("run update --set password=second").succeeds();
    let second = cluster.secret("login", "users");
    cluster.lifecycle("run update --set other=1").succeeds();
    assert_eq!(cluster.secret("login", "users"), second);
    cluster.lifecycle("run update --set password=third").succeeds();
    assert_ne!(cluster.secret("login", "users"), second);
}

#[test]
fn it_stays_when_its_reader_was_pruned_earlier_or_could_do_without_it() {
    let optional = idle_set().container("env", &PASSWORD.replace("key:", "optional: true, key:"));
    let cluster = installed(format!("{SECRET}{optional}"));
    cluster.chart(SECRET).lifecycle("run update --yes").succeeds();
    cluster.lifecycle("run delete --yes").succeeds().says_in_order(&["Keeps", "secret/login", "data-db-0"]);
    assert!(cluster.exists("secret/login"));
}

#[test]
fn a_purge_leaves_it_to_a_kept_pvc_and_to_another_reader() {
    let cluster = Cluster::new();
    let kept = pvc("kept").annotate("helm.sh/resource-policy", "keep");
    cluster
        .chart(format!("{SECRET}{kept}{}", database().mounting("kept")))
        .lifecycle("run init --wait none")
        .succeeds();
    cluster.lifecycle("run delete --purge --yes").succeeds();
    assert_eq!(cluster.names("secrets,pvc"), ["kept", "login"]);

    let cluster = installed(format!("{SECRET}{}", database()));
    cluster.apply(deployment("shop").set("spec.replicas", "0").container("env", PASSWORD));
    cluster.lifecycle("run delete --purge --yes").succeeds().says("deployment/shop needs it");
    assert_eq!(cluster.names("secrets,pvc"), ["login"]);
}

#[test]
fn a_post_delete_hook_may_read_it() {
    let farewell = job("bye", "true").container("env", PASSWORD).hook("post-delete", 0, "");
    let cluster = installed(format!("{SECRET}{}{farewell}", database()));
    cluster.lifecycle("run delete --purge --yes").succeeds();
    assert_eq!(cluster.names("secrets,pvc,jobs"), [""; 0]);
}
