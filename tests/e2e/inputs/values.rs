//! Values keep their types and their bytes, from the command line to Helm and from one revision to the next.

use serde_json::json;

use super::{showing, shown};
use crate::support::Cluster;

/// Prints each value with its Go type.
pub const TYPED: &str = r#"{{ define "typed" }}{{ if kindIs "map" . }}({{ range $k, $v := . }}{{ $k }}={{ include "typed" $v }} {{ end }})
{{- else if kindIs "slice" . }}[{{ range . }}{{ include "typed" . }} {{ end }}]
{{- else if kindIs "invalid" . }}nil{{ else }}{{ printf "%T:%#v" . . }}{{ end }}{{ end }}"#;

fn typed_chart() -> Cluster {
    let app = Cluster::new();
    app.chart(showing(r#"{{ include "typed" .Values | quote }}"#)).write("templates/_typed.tpl", TYPED);
    app
}

#[test]
fn a_chart_sees_what_helm_would_give_it_and_sees_the_same_when_it_is_kept() {
    let app = typed_chart();
    app.write(
        "file.yaml",
        "{big: 20240131, small: 3, half: 0.5, flag: no, list: [{a: 1, b: x}, 2], db: {port: 1, host: h}}",
    );
    app.write(
        "odd.json",
        r#"{"odd": "\u0085\u2028\u2029\u007f\u009b\ufeff\u0000 😀", "<<": "no", "lines": " a\n---\nb \n\n"}"#,
    );
    let flags = r"--values file.yaml --values odd.json --set tag=20240131,n=3,db.port=5432,list[0].b=7,list[3]=y --set huge=9007199254740993
        --set 'l={1,x,true},none={},zip=007,yes=yes,e=,a\.b=c\,d,grid[1][1]=4' --set twice=1 --set twice=x --set-string text=12,n=4";
    for helm in ["helm3", "helm"] {
        app.program(helm, &format!("install app . {flags}")).succeeds();
        let expected = shown(&app);
        app.program(helm, "uninstall app").succeeds();
        for command in [&format!("run init {flags}"), "run update", "run update --set n=x --set-string n=4"] {
            app.lifecycle(command).env("HELM_BIN", helm).succeeds();
            assert_eq!(shown(&app), expected, "{helm}: {command}");
        }
        app.program(helm, "uninstall app").succeeds();
    }
}

#[test]
fn a_number_in_helms_own_record_prints_as_it_did_and_a_file_replaces_a_kept_one() {
    let app = Cluster::new();
    app.chart(showing("'{{ .Values.tag }} {{ .Values.size }}'")).write("file.yaml", "size: 30000000");
    app.helm3("install app . --values file.yaml --set tag=20240131").succeeds();
    app.lifecycle("run update").succeeds();
    assert_eq!(shown(&app), "20240131 3e+07");
    app.write("file.yaml", "tag: 7").lifecycle("run update --values file.yaml").succeeds();
    assert_eq!(shown(&app), "7 3e+07");
}

#[test]
fn a_file_of_one_long_line_is_not_lost() {
    let app = Cluster::new();
    let values = |pad: usize| json!({"size": "mine", "pad": "x".repeat(pad)}).to_string();
    app.chart(showing("'{{ .Values.size }}'")).write("file.json", values(4096 - values(0).len()));
    for command in ["run init --values file.json", "run update"] {
        app.lifecycle(command).succeeds();
        assert_eq!(shown(&app), "mine");
    }
}

#[test]
fn a_key_that_left_its_file_goes_and_one_that_was_not_given_again_draws_a_warning() {
    for is_chart in [true, false] {
        let app = Cluster::new();
        match is_chart {
            true => app.chart(showing("x")),
            false => app.write("a.yaml", showing("db colour")).plan("init: &a [{action: apply, file: a}], update: *a"),
        };
        app.write("file.yaml", "{db: {debug: true, size: 1}, colour: red}");
        app.lifecycle("run init --values file.yaml").succeeds();
        app.lifecycle("run update --values file.yaml").succeeds().never_says("keeping");
        app.write("file.yaml", "db: {size: 1}");
        let run = app.lifecycle("run update --values file.yaml --set colour=red").succeeds();
        run.says("have left their file: db.debug (file.yaml)\n").never_says("keeping");
        assert_eq!(
            app.lifecycle("get values app -o json").succeeds().json(),
            json!({"db": {"size": 1}, "colour": "red"})
        );
        let run = app.lifecycle("run update --values file.yaml").succeeds();
        run.says("warning: keeping earlier values: colour (").says("--reset-values");
    }
}

#[test]
fn a_plan_reads_no_as_false_and_a_revision_keeps_what_it_was_deployed_with() {
    let app = Cluster::new();
    let plan =
        |values| format!("values: {values}\nmanifest_plan: {{init: &a [{{action: apply, file: a}}], update: *a}}");
    app.write("a.yaml.j2", showing("'{{ values.own }} {{ values.given }}'"));
    app.write("lifecycle.yaml", plan("{own: 'no'}")).lifecycle("run init --set given=off").succeeds();
    app.write("lifecycle.yaml", plan("{own: no}")).write("file.yaml", "given: off");
    app.lifecycle("run update --values file.yaml").succeeds();
    for (revision, expected) in [(1, "no off"), (2, "false false")] {
        app.lifecycle(&format!("rollback app {revision} --yes")).succeeds();
        assert_eq!(shown(&app), expected);
    }
}

#[test]
fn bytes_that_the_record_has_lost_are_not_deployed_as_if_they_were_kept() {
    let app = Cluster::new();
    app.chart(showing("{{ .Values.store | b64enc | quote }}"));
    app.program("sh", r#"-c 'printf "\377\000\200" > store.bin'"#).succeeds();
    app.lifecycle("run init --set-file store=store.bin").succeeds();
    app.lifecycle("run update").exits(2).says("cannot keep store").says("--set-file");
    assert_eq!(shown(&app), "/wCA");
    app.lifecycle("run update --set-file store=store.bin").succeeds();
    assert_eq!(shown(&app), "/wCA");
    app.lifecycle("run delete --yes").succeeds();
}
