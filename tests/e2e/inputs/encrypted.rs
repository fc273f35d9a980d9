//! Files that SOPS encrypted, with the real `sops` and an age key.

use super::{showing, shown};
use crate::support::manifests::object;
use crate::support::{Cluster, Invocation};

pub fn app() -> Cluster {
    let app = Cluster::new();
    app.program("age-keygen", "-o ../age.key").succeeds();
    app
}

pub fn encrypt(app: &Cluster, path: &str, text: impl std::fmt::Display) {
    let recipient = app.program("age-keygen", "-y ../age.key").succeeds().stdout;
    app.write(path, text).program("sops", &format!("--encrypt --in-place --age {recipient} {path}")).succeeds();
}

pub fn with_key(app: &Cluster, arguments: &str) -> Invocation {
    app.lifecycle(arguments).env("SOPS_AGE_KEY_FILE", app.path("../age.key"))
}

#[test]
fn values_are_decrypted_for_the_cluster_and_shown_only_by_get() {
    for (is_chart, file) in [(true, "../login.yaml"), (false, "../login.json")] {
        let app = app();
        match is_chart {
            true => app.chart(showing("'{{ .Values.db.login }} {{ .Values.size }}'")),
            false => app
                .write("a.yaml.j2", showing("'{{ values.db.login }} {{ values.size }}'"))
                .plan("init: &a [{action: apply, file: a}], update: *a"),
        };
        encrypt(&app, file, r#"{"db": {"login": "first-hunter2"}}"#);
        app.lifecycle(&format!("run init --values {file} --set size=1")).exits(2).says("sops could not decrypt");
        assert!(!app.exists("configmap/shown"));
        with_key(&app, &format!("run init --values {file} --set size=1")).succeeds().never_says("hunter2");
        assert_eq!(shown(&app), "first-hunter2 1");

        encrypt(&app, file, r#"{"db": {"login": "second-hunter2"}}"#);
        for flags in [format!("--values {file}"), format!("--values {file} -o json"), String::new()] {
            with_key(&app, &format!("diff --set size=2 {flags}")).exits(1).says("*** 2").never_says("hunter2");
        }
        with_key(&app, &format!("diff --values {file} --save ../review.json")).exits(1);
        app.lifecycle("run update --saved ../review.json --dry-run").succeeds().says("***").never_says("hunter2");
        app.lifecycle("get version app").succeeds().never_says("hunter2");
        with_key(&app, "get values app").succeeds().says("first-hunter2").never_says("sops");
        with_key(&app, &format!("run update --values {file}")).succeeds();
        app.lifecycle("rollback app 1 --dry-run").succeeds().never_says("hunter2");
        app.lifecycle("diff --release app --revisions 1..2").run().never_says("hunter2").says("login");
        assert_eq!(app.program("ls", "-A ../tmp").succeeds().stdout, "");
    }
}

#[test]
fn a_manifest_is_decrypted_wherever_we_read_it_and_refused_where_another_program_does() {
    let app = app();
    encrypt(&app, "all/login.yaml", object("v1", "Secret", "login").set("stringData", "{password: the-hunter2}"));
    app.plan("init: [{action: apply, file: all}]");
    encrypt(&app, "unused.yaml", "a: b");
    app.edit("unused.yaml", "BEGIN AGE", "BROKEN");
    with_key(&app, "plan").succeeds().never_says("unused.yaml");
    with_key(&app, "run init -f - --release app").stdin(&app.read("all/login.yaml")).succeeds().says("secret/login");
    assert_eq!(app.secret("login", "password"), "the-hunter2");
    with_key(&app, "diff -f all --release app").succeeds();
    with_key(&app, "diff -f all --release app").env("SOPS_BIN", "absent").exits(2).says("`sops` is needed");

    app.edit("all/login.yaml", "stringData:\n", "stringData:\n    added: by-hand-hunter2\n");
    with_key(&app, "plan").exits(2).says("not encrypted").never_says("hunter2");

    let sealed = object("v1", "Secret", "other").set("sops", "{mac: 'ENC[AES256_GCM,data:AA]'}");
    app.write("built/a.yaml", &sealed).write("built/kustomization.yaml", "resources: [a.yaml]");
    app.write("chart/Chart.yaml", "{apiVersion: v2, name: other, version: 1.0.0}");
    app.write("chart/templates/a.yaml", showing("x"));
    encrypt(&app, "chart/values.yaml", "login: the-hunter2");
    for source in ["built", "chart"] {
        with_key(&app, &format!("run init -f {source} --release other")).exits(2).says("encrypted with SOPS");
    }
}

#[test]
fn values_and_credentials_are_decrypted_in_each_format() {
    let app = app();
    let credentials =
        "{action: create-credentials, params: {secret: '{{ release.name }}', keys: password, env_file: FILE}}";
    let (mapping, lines) = ("password: the-hunter2", "password=the-hunter2");
    for (name, values, variables) in
        [("yaml", mapping, mapping), ("env", lines, lines), ("ini", lines, lines), ("bin", mapping, lines)]
    {
        encrypt(&app, &format!("../values.{name}"), values);
        encrypt(&app, &format!("login.{name}"), variables);
        let value = if name == "ini" { "values.DEFAULT.password" } else { "values.password" };
        app.write("a.yaml.j2", showing(&format!("'{{{{ {value} }}}}'")));
        app.plan(&format!(
            "init: [{}, {{action: apply, file: a}}]",
            credentials.replace("FILE", &format!("login.{name}"))
        ));
        let command = format!("run init --release {name} --values ../values.{name} --take-ownership");
        with_key(&app, &format!("{command} --dry-run")).succeeds().says("***").never_says("hunter2");
        with_key(&app, &command).succeeds();
        assert_eq!([shown(&app), app.secret(name, "password")], ["the-hunter2"; 2], "{name}");
    }
}

#[test]
fn ciphertext_is_refused_by_whichever_way_it_comes() {
    let app = app();
    encrypt(&app, "files/login.yaml", "password: the-hunter2");
    for text in ["{{ .Values.file | quote }}", "{{ .Files.Get \"files/login.yaml\" | print \"x\" | b64enc }}"] {
        app.chart(showing(text));
        with_key(&app, "run init --set-file file=files/login.yaml").exits(2).says("still encrypted with SOPS");
    }
    assert!(!app.exists("configmap/shown") && app.names("secrets").is_empty());
}

#[test]
fn a_chart_that_refuses_other_secret_values_is_masked_whole_and_says_why() {
    let app = app();
    encrypt(&app, "../login.yaml", "mode: Zq8");
    app.chart(showing("{{ if ne .Values.mode \"Zq8\" }}{{ fail \"no\" }}{{ end }}{{ lower .Values.mode }}"));
    with_key(&app, "diff --values ../login.yaml").exits(1).says("all the fields of ConfigMap/shown").never_says("zq8");
}

#[test]
fn a_value_stays_masked_in_notes_errors_and_the_revisions_that_helm_writes() {
    let app = app();
    app.chart(showing("'{{ .Values.hook | upper }}{{ if .Values.fail }}{{ fail (b32enc .Values.hook) }}{{ end }}'"));
    app.write("templates/NOTES.txt", "Log in with {{ .Values.hook | replace \"e\" \"3\" }}");
    encrypt(&app, "../secret.yaml", "hook: zebra9xq7lm2pw");
    with_key(&app, "run init --values ../secret.yaml").succeeds().says("Log in with ***");
    app.lifecycle("get notes app").succeeds().says("Log in with ***");
    app.lifecycle("diff --set fail=true").exits(2).says("***").never_says("PJSWE4TB");
    app.helm("upgrade app . --reuse-values").succeeds();
    for command in
        ["run delete --dry-run", "get version app", "run update --set other=1", "diff --release app --revisions 1..3"]
    {
        app.lifecycle(command).run().never_says("ZEBRA9").never_says("zebra9");
    }
}
