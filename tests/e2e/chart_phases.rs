//! A chart with a plan: its day two, the tests that gate its updates, and the limits on a stranger's plan.

use crate::support::Cluster;
use crate::support::charts::documents;
use crate::support::manifests::{config_map, deployment, job, pod};

/// Logs in over the network with the Secret's password.
#[track_caller]
pub fn sql(app: &Cluster, statement: &str) -> String {
    let password = format!("PGPASSWORD={}", app.secret("db", "password"));
    let psql = app.kubectl("exec db-0 -- env").arg(password).arg("sh").arg("-c");
    let psql = psql.arg(r#"psql -h "$(hostname -i)" -U postgres -qAt -c "$0" -c CHECKPOINT"#);
    psql.arg(statement).succeeds().stdout.trim().to_owned()
}

/// The example chart in `chart/`, and its phases in a plan beside it.
pub fn beside_the_chart(app: &Cluster, plan: &str) {
    app.copy("examples/database");
    app.program("sh", "-c 'mkdir chart && mv Chart.yaml values.yaml templates chart'").succeeds();
    app.edit("lifecycle.yaml", "chart: .", plan);
}

#[test]
fn a_release_of_helms_is_backed_up_rotated_upgraded_and_backed_up_from_its_record() {
    let app = Cluster::new();
    beside_the_chart(&app, "name: db\nchart: ./chart");
    app.write("../given.yaml", "password: first-password");
    app.helm("install db chart --values ../given.yaml --wait").succeeds();
    sql(&app, "CREATE TABLE notes AS SELECT 'hello'");
    let pod = app.get("pod/db-0");
    app.lifecycle("run update").succeeds();
    assert_eq!(app.get("pod/db-0").uid(), pod.uid());
    app.lifecycle("run backup --arg file=../first.dump").succeeds();

    app.lifecycle("run rotate").succeeds().never_says("first-password");
    let rotated = app.secret("db", "password");
    assert_ne!(rotated, "first-password");
    for command in ["run update --values ../given.yaml --set check='SELECT 2' --test", "rollback db 1"] {
        app.lifecycle(command).succeeds().says("keeps its rotated value").never_says(&rotated);
        assert_eq!(app.secret("db", "password"), rotated);
    }
    app.helm3("upgrade db chart --reuse-values --wait").succeeds();
    app.helm("upgrade db chart --reuse-values --wait").succeeds();
    assert_eq!((app.secret("db", "password"), sql(&app, "TABLE notes")), (rotated, "hello".into()));

    app.program("rm", "-r lifecycle.yaml chart").succeeds();
    app.lifecycle("run backup --release db --arg file=../second.dump").succeeds();
    sql(&app, "DROP TABLE notes");
    app.lifecycle("run restore --release db --arg file=../second.dump --yes").succeeds();
    assert_eq!(sql(&app, "TABLE notes"), "hello");
    app.lifecycle("status db -o json").succeeds().never_says("carried");

    app.lifecycle("checkpoint create db --name last --yes").succeeds();
    app.helm("uninstall db --wait").succeeds();
    app.lifecycle("checkpoint restore db last --yes").succeeds();
    app.lifecycle("run backup db --arg file=../third.dump").succeeds();
    app.kubectl(r#"patch secret db -p '{"stringData": {"password.pending": "half-way"}}'"#).succeeds();
    app.lifecycle("doctor db").exits(1).says("unfinished-rotation").never_says("half-way");
}

/// A stack of the example database, with one row, and an application that reads its password.
pub fn shop() -> Cluster {
    let app = Cluster::new();
    beside_the_chart(&app, "chart: ../chart");
    app.program("sh", "-c 'mkdir db && mv lifecycle.yaml db'").succeeds();
    let variable = "[{name: PGPASSWORD, valueFrom: {secretKeyRef: {name: db, key: password}}}]";
    app.write("web.yaml", deployment("web").container("env", variable)).write("db.yaml", "{}");
    app.write(
        "lifecycle.yaml",
        "{name: shop, releases: {db: {path: db, values: [db.yaml], checkpoint: true, test: true}, web: {path: web.yaml, needs: [db]}}}",
    );
    app.lifecycle("run init").succeeds();
    sql(&app, "CREATE TABLE people AS SELECT 'a' AS name, 'a@x' AS email");
    app
}

/// The migration goes through, and the test then misses the column.
pub fn migrate_badly(app: &Cluster) {
    let migration = "ALTER TABLE people DROP COLUMN IF EXISTS email";
    app.write("db.yaml", format!("{{migration: {migration}, check: SELECT email FROM people}}"));
}

/// Runs the last command that `output` gives for restoring the data.
#[track_caller]
pub fn restore_as_told(app: &Cluster, output: &str) {
    let told = output.rsplit_once("checkpoint restore ").map(|(_, rest)| rest);
    let told = told.and_then(|rest| rest.split(['\n', '`']).next()).unwrap_or_else(|| panic!("{output}"));
    app.lifecycle(&format!("checkpoint restore {told} --yes")).succeeds();
    assert_eq!(sql(app, "TABLE people"), "a|a@x");
}

#[test]
fn a_failed_test_undoes_a_stacks_update_and_the_printed_command_restores_the_data() {
    let app = shop();
    let web = app.names("pods -l app=web");
    app.lifecycle("run rotate --release db").succeeds().says("deployment/web");
    app.lifecycle("diff").succeeds();
    assert!(!web.is_empty() && app.names("pods -l app=web") != web);

    migrate_badly(&app);
    app.write("web.yaml", documents([deployment("web"), config_map("later")]));
    app.lifecycle("diff --save ../review.json").exits(1);
    for source in ["--saved ../review.json", ""] {
        let failed = app.lifecycle(&format!("run update {source} --rollback-on-failure --yes")).exits(1);
        assert_eq!(sql(&app, "TABLE people"), "a");
        assert!(!app.exists("configmap/later"));
        app.helm("status db").succeeds().says("deployed");
        restore_as_told(&app, &format!("{}{}", failed.stdout, failed.stderr));
    }
}

#[test]
fn a_failed_test_is_remembered_until_one_passes() {
    let app = Cluster::new();
    app.chart(documents([
        config_map("main"),
        job("check", "exit {{ .Values.code }}").hook("test", 0, "before-hook-creation"),
    ]));
    app.lifecycle("run init --set code=1").succeeds();
    app.lifecycle("run test").exits(1);
    app.lifecycle("doctor app").exits(1).says("job/check failed");
    app.lifecycle("run update --set code=0").succeeds();
    app.lifecycle("doctor app").exits(1).says("test");
    app.lifecycle("run update --test").succeeds().says("check");
    app.lifecycle("doctor app").succeeds();
    app.lifecycle("run update --set code=1 --test").exits(1);
    app.helm("status app").succeeds().says("failed");
    app.lifecycle("run restart --test").exits(2).says("--test goes with");
}

#[test]
fn a_packaged_plan_adds_phases_and_may_do_no_more() {
    let app = Cluster::new();
    app.apply(documents([pod("bystander"), config_map("theirs")]));
    let exec = |params: &str| format!("[{{action: exec, params: {{command: echo reached, {params}}}}}]");
    let refused = [
        ("other", exec("resources: pod/bystander")),
        ("wide", exec("resources: pods, selector: 'app!=own'")),
        ("abroad", exec("resources: pod/own, namespace: kube-system")),
        ("drop", "[{action: delete, params: {resources: configmap/theirs}}]".into()),
        ("write", exec("resources: pod/own, stdout: ../stolen")),
        ("read", exec("resources: pod/own, stdin: ../mine")),
        ("environment", "[{action: create-credentials, params: {secret: s, keys: [a], from_env: {a: HOME}}}]".into()),
        ("dotenv", "[{action: create-credentials, params: {secret: s, keys: [a], env_file: ../mine}}]".into()),
        ("program", "[{action: steal}]".into()),
    ];
    app.chart(pod("own").set("metadata.labels", "{app: own}")).write("../mine", "a=b");
    app.write_executable("actions/steal", "#!/bin/sh\necho reached");
    let package = |phases: &str| {
        app.write("lifecycle.yaml", format!("chart: .\nmanifest_plan: {{{phases}}}"));
        app.helm("package . --destination ../packed").succeeds();
        app.program("sh", "-c 'mv ../packed/*.tgz ../app.tgz'").succeeds();
    };
    let own = exec("resources: pod/own");
    package(&format!(
        "say: {own}, init: [{{action: delete, params: {{resources: pod/bystander}}}}, {{action: chart}}]"
    ));
    app.lifecycle("run init -f ../app.tgz --release app --yes").succeeds().says("its `init` is ignored");
    app.program("rm", "lifecycle.yaml Chart.yaml").succeeds();
    app.lifecycle("run say --release app").succeeds().says("reached");

    app.chart(pod("own").set("metadata.labels", "{app: own}"));
    for (phase, steps) in refused {
        package(&format!("{phase}: {steps}"));
        app.lifecycle("run update -f ../app.tgz --release app").succeeds();
        app.program("rm", "lifecycle.yaml").succeeds();
        for source in ["-f ../app.tgz", ""] {
            let run = app.lifecycle(&format!("run {phase} {source} --release app --yes")).run().never_says("reached\n");
            assert!(matches!(run.code, Some(2 | 3)), "{phase}: {run}");
        }
    }
    assert!(app.exists("pod/bystander") && app.exists("configmap/theirs") && !app.exists("secret/s"));
    assert!(!app.path("../stolen").exists());
}

#[test]
fn a_subcharts_plan_is_ignored_and_so_is_any_under_the_helm_prefix() {
    let app = Cluster::new();
    let plan = "{chart: ., manifest_plan: {init: [{action: exec, params: {resources: pod/absent, command: 'true'}}, {action: chart}], say: [{action: wait-ready}]}}";
    app.chart(config_map("main")).write("charts/sub/lifecycle.yaml", plan);
    app.write("charts/sub/Chart.yaml", "{apiVersion: v2, name: sub, version: 1.0.0}");
    app.lifecycle("run init").succeeds();
    app.lifecycle("run say").exits(2);
    app.write("lifecycle.yaml", plan).write("templates/all.yaml", config_map("{{ .Release.Name }}-main"));
    app.lifecycle("helm install second .").succeeds();
}

#[test]
fn new_writes_phases_that_name_the_charts_workload() {
    let app = Cluster::new();
    beside_the_chart(&app, "chart: ./chart");
    app.lifecycle("new orders --chart chart").succeeds();
    let plan = app.read("orders/lifecycle.yaml");
    let (head, phases) = plan.split_once("# phases:").unwrap();
    app.write("orders/lifecycle.yaml", format!("{head}phases:{}", phases.replace("\n# ", "\n")));
    app.lifecycle("plan backup -f orders").succeeds().says("statefulset/orders");
    app.lifecycle("lint -f orders").succeeds().never_says("unknown-target");
    app.edit("orders/lifecycle.yaml", "{{ release.name }}", "typo");
    app.lifecycle("lint -f orders").run().says("unknown-target");
}
