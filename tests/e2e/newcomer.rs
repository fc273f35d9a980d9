//! The first ten minutes: install as krew does, press Tab, start a plan.

use std::ffi::OsString;
use std::path::PathBuf;

use serde_json::Value;

use crate::support::{Cluster, Fields, eventually, manifests};

/// Unpacks the archive and links its binary, as krew does. Returns a PATH on which that link comes first.
fn install_as_krew_does(app: &Cluster) -> OsString {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/krew/package");
    let package = app.program(script, "--url https://downloads.example --out dist --binary");
    package.arg(env!("CARGO_BIN_EXE_kubectl-lifecycle")).succeeds();
    let manifest: Value = serde_yaml::from_str(&app.read("dist/lifecycle.yaml")).unwrap();
    let [platform] = manifest.items("spec.platforms") else { panic!("expected this platform alone: {manifest}") };

    let [store, bin] = ["store", "bin"].map(|folder| app.home().join(".krew").join(folder));
    [&store, &bin].into_iter().for_each(|folder| std::fs::create_dir_all(folder).unwrap());
    let archive = platform.text("uri").rsplit('/').next().unwrap();
    app.program("tar", &format!("-xzf dist/{archive} -C")).arg(&store).succeeds();
    std::os::unix::fs::symlink(store.join(platform.text("bin")), bin.join("kubectl-lifecycle")).unwrap();

    let inherited: Vec<PathBuf> = std::env::split_paths(&std::env::var_os("PATH").unwrap()).collect();
    std::env::join_paths([bin].into_iter().chain(inherited)).unwrap()
}

#[test]
fn the_archive_installs_the_example_and_completes_through_kubectl() {
    let app = Cluster::new();
    let path = install_as_krew_does(&app);
    let kubectl = |arguments| app.kubectl(arguments).env("PATH", &path).succeeds();
    app.copy("examples/postgresql");
    kubectl("lifecycle run init");
    assert_eq!(app.get("statefulset/postgresql").int("status.readyReplicas"), Some(1));

    kubectl("lifecycle completion kubectl --install").says(".krew/bin/kubectl_complete-lifecycle");
    let phases = kubectl("__complete lifecycle run ''").stdout;
    assert!(phases.starts_with("init\nupdate\nrestart\n") && phases.contains("backup\tSaves"), "{phases}");
    assert_eq!(kubectl("__complete lifecycle history ''").stdout, "postgresql\n:4\n");
    assert_eq!(kubectl("__complete lifecycle history -n $NS-other ''").stdout, ":4\n");
    assert_eq!(kubectl("__complete lifecycle list -n $NS").stdout, format!("{}\n:4\n", app.namespace));
    std::fs::remove_file(app.path("lifecycle.yaml")).unwrap();
    assert_eq!(kubectl("__complete lifecycle run --release postgresql ''").stdout, phases);
}

#[test]
fn a_new_plan_runs_every_phase_as_written_and_with_an_image() {
    let app = Cluster::new();
    app.lifecycle("new .").succeeds();
    app.lifecycle("run init").succeeds().says("no pods yet");
    app.lifecycle("run restart").succeeds();
    assert_eq!(app.get("configmap/app").text("data.GREETING"), "Hello");

    app.lifecycle(&format!("run update --set greeting=5,image={}", manifests::IMAGE)).succeeds();
    app.lifecycle("run restart").succeeds();
    assert_eq!(app.get("deployment/app").int("status.readyReplicas"), Some(1));
    assert_eq!(app.get("configmap/app").text("data.GREETING"), "5");

    app.lifecycle("run delete --yes").succeeds();
    assert!(!app.exists("deployment/app") && !app.exists("configmap/app"));
}

/// For the user `ci`.
fn grant_the_manuals_role(app: &Cluster) {
    let page = include_str!("../../docs/ci.md");
    app.apply(page.split("```yaml\n").nth(1).and_then(|rest| rest.split("```").next()).unwrap());
    app.kubectl("create rolebinding deployer --role deployer --user ci").succeeds();
    eventually("the role applies", || app.kubectl("auth can-i list pods --as ci").run().code == Some(0));
}

#[test]
fn the_manuals_role_is_enough_for_a_new_plan() {
    let app = Cluster::new();
    grant_the_manuals_role(&app);
    app.lifecycle("new .").succeeds();
    let init = format!("run init --set image={}", manifests::IMAGE);
    for command in [&init, "run update --set replicas=0", "rollback app", "run restart", "run delete --yes --purge"] {
        app.lifecycle(&format!("{command} --as ci"))
            .succeeds()
            .never_says("you lack permission to read")
            .never_says("you lack permission to list pods");
    }
    assert_eq!(app.names("deployments,secrets,leases"), [""; 0]);
}

#[test]
fn a_role_that_cannot_open_an_exec_is_refused_before_the_first_write() {
    let app = Cluster::new();
    app.kubectl("create role exec --verb create --resource pods/exec").succeeds();
    app.kubectl("create rolebinding exec --role exec --user ci").succeeds();
    grant_the_manuals_role(&app);
    app.plan("init: [{action: apply, file: web}, {action: exec, file: web, params: {command: date}}]");
    app.write("web.yaml", manifests::deployment("web"));
    app.lifecycle("run init --as ci").exits(3).says("forbidden: get pods/exec");
    assert!(!app.exists("deployment/web"));
}
