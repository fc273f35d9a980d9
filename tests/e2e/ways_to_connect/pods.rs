//! Inside a pod. A private mount namespace gives the command a pod's files, which name the test cluster.

use base64::prelude::*;

use crate::support::manifests::config_map;
use crate::support::{Cluster, Fields, Invocation};

fn in_pod(app: &Cluster, script: &str) -> Invocation {
    let config = app.kubeconfig();
    let authority = BASE64_STANDARD.decode(config["clusters"][0].text("cluster.certificate-authority-data")).unwrap();
    let token = app.kubectl("create token default").succeeds().stdout;
    app.write("account/token", token).write("account/namespace", "$NS").write_bytes("account/ca.crt", &authority);
    let server = app.server();
    let (host, port) = server.trim_start_matches("https://").rsplit_once(':').unwrap();
    let setup = "mount -t tmpfs none /var/run && mkdir -p /var/run/secrets/kubernetes.io \
        && cp -r account /var/run/secrets/kubernetes.io/serviceaccount";
    app.program("unshare", "--map-root-user --mount bash -c")
        .arg(format!("{setup} && {script}"))
        .env("KUBERNETES_SERVICE_HOST", host)
        .env("KUBERNETES_SERVICE_PORT", port)
}

/// With the kubeconfig `bare`, whose context has no namespace.
fn app() -> Cluster {
    let app = Cluster::new();
    let mut config = app.kubeconfig();
    config["contexts"][0]["context"]["namespace"] = "".into();
    app.write("bare", config).write("all.yaml", config_map("$NS"));
    app
}

#[test]
fn a_context_with_no_namespace_means_the_pods() {
    let (app, other) = (app(), Cluster::new());
    let both =
        "export KUBECONFIG=bare; kubectl create configmap theirs && kubectl lifecycle run init -f all.yaml --release a";
    in_pod(&app, both).succeeds();
    in_pod(&app, both).env("POD_NAMESPACE", &other.namespace).succeeds();
    for namespace in [&app, &other] {
        assert!(namespace.exists("configmap/theirs") && namespace.exists(&format!("configmap/{}", app.namespace)));
    }
}

#[test]
fn a_namesake_in_default_is_not_taken_for_the_release() {
    let app = app();
    app.on_cleanup("lifecycle run delete --release $NS -n default --purge --yes");
    app.lifecycle("run init -f all.yaml --release $NS -n default").succeeds();
    for command in ["run update -f all.yaml --release", "history"] {
        let script = format!("kubectl-lifecycle {command} {} --kubeconfig bare", app.namespace);
        in_pod(&app, &script).run().says("there is no release");
    }
    assert!(!app.exists("configmap/$NS"));
}

#[test]
fn the_pods_own_service_account_serves_with_no_kubeconfig_and_not_for_an_empty_pipe() {
    let app = app();
    app.kubectl("create rolebinding robot --clusterrole edit --serviceaccount $NS:default").succeeds();
    let install = "kubectl-lifecycle run init -f all.yaml --release a";
    in_pod(&app, &format!("{install} --kubeconfig <(false)")).exits(2);
    in_pod(&app, &format!("KUBECONFIG=absent {install}")).succeeds().says("in-cluster");
    assert!(app.exists("configmap/$NS"));
}
