//! Files as Windows editors and people save them give the same result as clean ones.

use crate::support::{Sandbox, saving};

const YAML_PLAN: &str = "\
name: app
manifest_plan:
  init:
    - action: apply # the settings
      file: settings
    - action: apply
      file: named
      delay: 5
";
const JSON_PLAN: &str = "{
\t\"manifest_plan\": {
\t\t\"init\": [{\"action\": \"apply\", \"file\": \"settings\"}, {\"action\": \"apply\", \"file\": \"named\"}]
\t}
}
";
const SETTINGS: &str = "\
apiVersion: v1
kind: ConfigMap
data:
  script: |
    echo é
    ---
metadata:
  name: first
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: second
";
const TEMPLATE: &str = "\
{% if values.name %}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ values.name }}
{% endif %}
";
const VALUES: &str = "# for production\nname: from-values\n";

#[test]
fn each_way_of_saving_each_file_gives_the_same_plan() {
    for plan in [("lifecycle.yaml", YAML_PLAN), ("manifest_plan.json", JSON_PLAN)] {
        let app = Sandbox::new();
        let files = [plan, ("settings.yaml", SETTINGS), ("named.yaml.j2", TEMPLATE), ("production.yaml", VALUES)];
        files.iter().for_each(|(name, text)| _ = app.write(name, text));
        let show = || app.lifecycle("plan -o json --values production.yaml").run();
        let clean = show().exited(0).says("second").says("from-values");
        for (name, text) in files {
            for (way, bytes) in saving::every_way(text) {
                app.write_bytes(name, &bytes);
                let shown = show();
                assert!((&shown.stdout, &shown.stderr) == (&clean.stdout, &clean.stderr), "{name}, {way}:\n{shown}");
            }
            app.write(name, text);
        }
    }
}

#[test]
fn a_step_may_name_its_file_with_backslashes() {
    let app = Sandbox::new();
    app.plan(r"init: [{action: apply, file: .\parts\settings.yaml}]").write("parts/settings.yaml", SETTINGS);
    app.lifecycle("plan").succeeds().says("ConfigMap/second");
}

#[test]
fn what_cannot_be_read_safely_is_refused_with_its_line() {
    let app = Sandbox::new();
    for (bytes, reason) in [
        (&b"apiVersion: v1\r\nkind: ConfigMap\r\nmetadata: {name: caf\xe9}\r\n"[..], "it.yaml:3: this is not UTF-8"),
        (b"apiVersion: v1\r\nkind: ConfigMap\r\nmetadata:\r\n\tname: it\r\n", "it.yaml:4"),
    ] {
        app.write_bytes("it.yaml", bytes).lifecycle("plan -f it.yaml --release app").exits(2).says(reason);
    }
}
