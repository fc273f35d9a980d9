//! `examples/postgresql` through its whole life, with a real database.

use crate::support::{Cluster, Fields, Object, eventually};

fn example() -> Cluster {
    let app = Cluster::new();
    app.copy("examples/postgresql").edit("manifests/statefulset.yaml.j2", "periodSeconds: 2", "periodSeconds: 1");
    app
}

/// Connects to the pod's own address, where the server asks for a password, unlike on loopback.
fn psql(app: &Cluster, password: &str, sql: &str) -> crate::support::Invocation {
    let address = app.get("pod/postgresql-0").text("status.podIP").to_owned();
    let login = format!("postgresql://postgres@{address}/app");
    app.kubectl(r#"exec -i postgresql-0 -- sh -c 'PGPASSWORD=$(cat) psql "$0" -Atc "$1"'"#)
        .arg(login)
        .arg(sql)
        .stdin(password)
}

#[track_caller]
fn ready_pod(app: &Cluster) -> Object {
    let pod = app.get("pod/postgresql-0");
    assert!(pod.holding("Ready").is_some() && !pod.is_terminating(), "the run returned early: {}", pod.at("status"));
    pod
}

#[test]
fn a_row_survives_update_restart_delete_and_a_second_init() {
    let app = example();
    let init = app.kubectl("lifecycle run init").succeeds();
    let password = app.secret("postgresql-credentials", "password");
    init.never_says(&password).says(&format!("postgresql.{}.svc:5432", app.namespace));
    let mut pod = ready_pod(&app);
    psql(&app, "wrong", "SELECT 1").exits(2).says("password authentication failed");
    psql(&app, &password, "CREATE TABLE notes AS SELECT 'still here' AS note").succeeds();
    let volume = app.get("pvc/postgresql-data").text("spec.volumeName").to_owned();
    assert_eq!(app.get(&format!("pv/{volume}")).text("spec.persistentVolumeReclaimPolicy"), "Retain");

    for run in ["run update --set memory=600Mi", "run restart"] {
        app.lifecycle(run).succeeds().never_says(&password);
        let replacement = ready_pod(&app);
        assert_ne!(replacement.uid(), pod.uid(), "`{run}` returned with the old pod");
        psql(&app, &password, "SELECT note FROM notes").succeeds().says("still here");
        pod = replacement;
    }
    app.lifecycle("run test").succeeds().says("logged in to app");

    app.lifecycle("run delete --yes").succeeds().says("postgresql-data").says("postgresql-credentials");
    assert_eq!(app.names("statefulsets,services,jobs,pods"), [""; 0]);

    app.lifecycle("run init").succeeds();
    ready_pod(&app);
    psql(&app, &password, "SELECT note FROM notes").succeeds().says("still here");
    assert_eq!(app.get("pvc/postgresql-data").text("spec.volumeName"), volume);
}

#[test]
fn a_destroyed_row_comes_back_from_a_backup_and_the_history_has_one_revision() {
    let app = example();
    app.lifecycle("run init").succeeds();
    let sql = |sql: &str| {
        psql(&app, &app.secret("postgresql-credentials", "password"), sql).succeeds().stdout.trim().to_owned()
    };
    sql("CREATE TABLE notes AS SELECT 'kept' AS text, md5(n::text) FROM generate_series(1, 5000) n");
    app.lifecycle("run backup --arg 'file=monday one.dump'").succeeds().says("wrote monday one.dump");
    app.lifecycle("run backup --arg 'file=monday one.dump'").exits(3).says("never overwritten");
    sql("UPDATE notes SET text = 'lost'");

    app.lifecycle("run restore --yes").exits(2).says("--arg file=");
    app.lifecycle("run restore --arg 'file=monday one.dump'").exits(3).says("This replaces the database app");
    let whole = std::fs::read(app.path("monday one.dump")).unwrap();
    app.write_bytes("short.dump", &whole[..whole.len() / 2])
        .lifecycle("run restore --arg file=short.dump --yes")
        .exits(1);
    assert_eq!(sql("SELECT DISTINCT text FROM notes"), "lost");
    app.lifecycle("run restore --arg 'file=monday one.dump' --yes").succeeds();
    assert_eq!(sql("SELECT DISTINCT text FROM notes"), "kept");
    assert_eq!(app.lifecycle("history postgresql -o json").succeeds().json().as_array().map(Vec::len), Some(1));
}

/// `LIFECYCLE_ROTATION_KILLS` sets how many runs are killed, at seeded moments.
#[test]
fn a_killed_rotation_never_loses_the_password_and_a_rerun_completes_it() {
    let app = example();
    app.lifecycle("run init").succeeds();
    let opens = |key: &str| {
        let value =
            app.get("secret/postgresql-credentials").secret_value(key).map(|value| String::from_utf8(value).unwrap());
        value.is_some_and(|password| psql(&app, &password, "SELECT 1").run().code == Some(0))
    };
    let first = app.secret("postgresql-credentials", "password");
    app.lifecycle("run rotate")
        .succeeds()
        .says("logged in to app")
        .never_says(&app.secret("postgresql-credentials", "password"));
    assert!(opens("password") && !opens("password.previous"));
    assert_eq!(app.secret("postgresql-credentials", "password.previous"), first);

    let kills = std::env::var("LIFECYCLE_ROTATION_KILLS").map_or(3, |kills| kills.parse().unwrap());
    app.edit("lifecycle.yaml", "    - action: run-phase\n      params: {phase: test}\n", "");
    for seed in 0..kills {
        let mut run = app.lifecycle("run rotate").spawn();
        run.expect("[1] rotate");
        std::thread::sleep(std::time::Duration::from_millis(seed * 97 % 400));
        run.signal("KILL").finish();
        // The command may still be at work in the pod, so the current value is tried first.
        assert!(opens("password") || opens("password.pending"), "kill {seed} lost the password");
        app.kubectl("delete lease kubectl-lifecycle.postgresql --ignore-not-found").succeeds();
        app.lifecycle("run rotate").succeeds();
        assert!(opens("password"), "after kill {seed}");
        assert_eq!(app.get("secret/postgresql-credentials").secret_value("password.pending"), None);
    }
}

#[track_caller]
fn query(app: &Cluster, sql: &str) -> String {
    let psql = app.kubectl("exec postgresql-0 -- psql -U postgres app -qAt -v ON_ERROR_STOP=1 -c");
    psql.arg(sql).succeeds().stdout.trim().to_owned()
}

/// The database as SQL, without the key that pg_dump makes up each time.
fn contents(app: &Cluster) -> String {
    let dump = app.kubectl("exec postgresql-0 -- pg_dump -U postgres --create app").succeeds().stdout;
    dump.lines().filter(|line| !line.contains("restrict ")).collect::<Vec<_>>().join("\n")
}

const SHOP: &str = r#"CREATE ROLE shop LOGIN PASSWORD 'till'; CREATE ROLE "Night reports"; GRANT "Night reports" TO shop;
    CREATE TABLE users (id int PRIMARY KEY); INSERT INTO users VALUES (1); ALTER TABLE users OWNER TO shop;
    GRANT SELECT ON users TO "Night reports"; CREATE MATERIALIZED VIEW share AS SELECT 1 / count(*) FROM users;
    SELECT lo_from_bytea(7, 'large'); ALTER DATABASE app SET work_mem = '5MB'; ALTER DATABASE app OWNER TO shop;
    REVOKE CONNECT ON DATABASE app FROM PUBLIC; ALTER ROLE shop IN DATABASE app SET search_path = a, public"#;

#[test]
fn a_restore_undoes_later_migrations_and_one_that_fails_or_is_cancelled_loses_nothing() {
    let app = example();
    app.lifecycle("run init").succeeds();
    query(&app, SHOP);
    let backed_up = contents(&app);
    app.lifecycle("run backup --arg file=a.dump").succeeds();
    query(
        &app,
        "CREATE SCHEMA later; CREATE TABLE later.orders (owner int REFERENCES users); INSERT INTO users VALUES (2);
         SELECT lo_create(8); ALTER DATABASE app SET search_path = later, public",
    );
    let migrated = contents(&app);

    let whole = std::fs::read(app.path("a.dump")).unwrap();
    let roles = whole.windows(8).rposition(|bytes| bytes == b"\nroles: ").unwrap();
    for length in [0, roles - 10, whole.len() - 10] {
        app.write_bytes("short.dump", &whole[..length]).lifecycle("run restore --arg file=short.dump --yes").exits(1);
    }
    let waits =
        |event: &str| query(&app, &format!("SELECT 1 FROM pg_stat_activity WHERE wait_event = '{event}'")) == "1";
    let _reader = app.kubectl("exec postgresql-0 -- psql -U postgres app -c 'SELECT pg_sleep(300) FROM users'").spawn();
    eventually("the reader holds its lock", || waits("PgSleep"));
    let mut run = app.lifecycle("run restore --arg file=a.dump --yes").spawn();
    eventually("the restore waits for the reader", || waits("relation"));
    run.signal("TERM").finish().exited(130).says("was stopped");
    eventually("the restore has left the lock's queue", || !waits("relation"));
    query(&app, "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'PgSleep'");
    assert_eq!(contents(&app), migrated);

    let _client = app.kubectl("exec postgresql-0 -- psql -U postgres app -c 'SELECT pg_sleep(300)'").spawn();
    eventually("a client is connected", || waits("PgSleep"));
    app.lifecycle("run restore --arg file=a.dump --yes").succeeds();
    assert_eq!(contents(&app), backed_up);
    assert_eq!(query(&app, "SELECT datname FROM pg_database WHERE datname LIKE 'restore%'"), "");
}

#[test]
fn a_backup_and_a_plain_dump_each_restore_where_the_roles_are_missing() {
    let app = example();
    app.lifecycle("run init").succeeds();
    query(&app, SHOP);
    let roles = "SELECT rolname, rolcanlogin, rolpassword, pg_has_role('shop', oid, 'member') FROM pg_authid
        WHERE rolname <> 'postgres' ORDER BY 1";
    let (backed_up, backed_up_roles) = (contents(&app), query(&app, roles));
    app.lifecycle("run backup --arg file=a.dump").succeeds();
    // What the first released version of the example ran.
    let plain = "kubectl exec postgresql-0 -- pg_dump --username postgres --format custom --dbname app >plain.dump";
    app.program("sh", "-c").arg(plain).succeeds();
    app.lifecycle("run rotate").succeeds();

    for file in ["plain.dump", "a.dump"] {
        let wipe =
            r#"exec postgresql-0 -- psql -U postgres -c 'DROP DATABASE app' -c 'DROP ROLE shop, "Night reports"'"#;
        app.kubectl(wipe).succeeds();
        app.lifecycle(&format!("run restore --arg file={file} --yes")).succeeds();
        assert_eq!(contents(&app), backed_up, "from {file}");
    }
    assert_eq!(query(&app, roles), backed_up_roles);
    psql(&app, &app.secret("postgresql-credentials", "password"), "SELECT 1").succeeds();
}

#[test]
fn a_rotation_leaves_no_password_in_the_statistics_or_the_log() {
    let app = example();
    app.lifecycle("run init").succeeds();
    for setting in ["shared_preload_libraries = pg_stat_statements", "log_statement = 'all'"] {
        query(&app, &format!("ALTER SYSTEM SET {setting}"));
    }
    app.lifecycle("run restart").succeeds();
    query(&app, "CREATE EXTENSION pg_stat_statements");
    app.lifecycle("run rotate").succeeds();
    let password = app.secret("postgresql-credentials", "password");
    let statistics = app.kubectl("exec postgresql-0 -- psql -U postgres app -Atc 'TABLE pg_stat_statements'");
    for seen in [statistics, app.kubectl("logs postgresql-0")] {
        seen.succeeds().says("ALTER USER postgres PASSWORD").never_says(&password);
    }
}

#[test]
fn stopping_a_command_does_not_make_the_server_restart() {
    let app = example();
    let scripts = [
        "sleep 701; touch /tmp/went-on",
        "psql -U postgres -c 'SELECT pg_sleep(702)' | cat; touch /tmp/went-on",
        "sleep 703 & (sleep 704; :) & wait",
    ];
    let mut phases = "manifest_plan:\n".to_owned();
    for (index, script) in scripts.iter().enumerate() {
        let params = format!("{{command: [sh, -c, {script:?}], stdout: out, timeout: 3s}}");
        phases += &format!("  work-{index}: [{{action: exec, file: statefulset, params: {params}}}]\n");
    }
    app.edit("lifecycle.yaml", "manifest_plan:\n", &phases).lifecycle("run init").succeeds();
    for index in 0..scripts.len() {
        app.lifecycle(&format!("run work-{index}")).exits(1).says("was stopped");
    }
    query(&app, "CREATE TABLE big AS SELECT md5(n::text) FROM generate_series(1, 3000000) n");
    let dumps = || query(&app, "SELECT count(*) FROM pg_stat_activity WHERE query LIKE 'COPY%'");
    for signal in ["TERM", "KILL"] {
        let mut run = app.lifecycle("run backup --arg file=a.dump").spawn();
        eventually("the dump is under way", || dumps() == "1");
        run.signal(signal).finish();
        eventually("the dump has ended", || dumps() == "0");
    }
    eventually("nothing is left", || !app.kubectl("exec postgresql-0 -- ps -o args").succeeds().contains("sh -c"));
    app.kubectl("exec postgresql-0 -- ls /tmp").succeeds().never_says("went-on");
    app.kubectl("logs postgresql-0").succeeds().never_says("reinitializing");
}
