//! Damaged records, and files from Windows, where only a cluster shows what was read.

use std::io::Write;

use base64::prelude::*;

use crate::support::manifests::config_map;
use crate::support::{Cluster, Fields, saving};

/// Gzip of `head`, `filler` over and over for this many MiB, and `tail`.
fn packed(head: &str, filler: &str, mebibytes: usize, tail: &str) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    let block = filler.repeat((1 << 20) / filler.len());
    let parts = [head].into_iter().chain(std::iter::repeat_n(block.as_str(), mebibytes)).chain([tail]);
    parts.for_each(|part| packer.write_all(part.as_bytes()).unwrap());
    packer.finish().unwrap()
}

#[test]
fn a_record_that_unpacks_past_the_limits_is_refused_and_hides_no_other() {
    let app = Cluster::new();
    app.write("it.yaml", config_map("it"));
    app.lifecycle("run init -f it.yaml --release sound").succeeds();
    let records = [
        ("large", packed("", " ", 130, ""), "more than 128 MiB"),
        ("dense", packed(r#"{"config": ["#, r#"{"a":0},"#, 16, "0]}"), "too many values"),
        ("deep", packed("", "[", 1, ""), "damaged"),
    ];
    for (name, bytes, reason) in records {
        app.write("record", BASE64_STANDARD.encode(bytes));
        let secret = format!("sh.helm.release.v1.{name}.v1");
        app.kubectl(&format!("create secret generic {secret} --from-file release=record")).succeeds();
        app.kubectl(&format!("label secret {secret} owner=helm name={name} version=1 status=deployed")).succeeds();
        app.lifecycle_within(640, &format!("run delete --release {name} --yes")).exits(3).says(&secret).says(reason);
    }
    let listed = app.lifecycle_within(640, "list -o json").succeeds().json();
    let readable: Vec<_> =
        listed.as_array().unwrap().iter().map(|row| (row.text("name"), row.flag("readable"))).collect();
    assert_eq!(readable, [("deep", false), ("dense", false), ("large", false), ("sound", true)]);
}

const VALUES: &str = "script: |\n  echo é\n  exit 0\nport: 80\n";
const TEMPLATE: &str = "\
apiVersion: v1
kind: ConfigMap
data:
  own: |
    one
    two
  given: {{ SCRIPT }}
metadata:
  name: it
";

#[test]
fn each_way_of_saving_sends_the_same_objects() {
    let plan = ("lifecycle.yaml", "manifest_plan:\n  init:\n    - {action: apply, file: it}\n");
    let plan = [plan, ("it.yaml.j2", &TEMPLATE.replace("SCRIPT", "values.script | tojson")), ("given.yaml", VALUES)];
    // A chart's own files are Helm's to read.
    let chart = [("given.yaml", VALUES)];
    for (files, is_chart) in [(&plan[..], false), (&chart, true)] {
        let app = Cluster::new();
        if is_chart {
            app.write("Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}");
            app.write("templates/it.yaml", TEMPLATE.replace("SCRIPT", ".Values.script | toJson"));
        }
        files.iter().for_each(|(name, text)| _ = app.write(name, text));
        app.lifecycle("run init --values given.yaml").succeeds();
        assert_eq!(
            app.get("configmap/it").at("data"),
            &serde_json::json!({"own": "one\ntwo\n", "given": "echo é\nexit 0\n"})
        );
        for way in 0..saving::every_way("").len() {
            files.iter().for_each(|(name, text)| _ = app.write_bytes(name, &saving::every_way(text)[way].1));
            let diff = app.lifecycle("diff init --reset-values --values given.yaml").run();
            assert_eq!(diff.code, Some(0), "{}\n{diff}", saving::every_way("")[way].0);
        }
    }
}

#[test]
fn a_damaged_journal_is_named_and_not_taken_for_none() {
    let (app, journal) = (Cluster::new(), "secret/kubectl-lifecycle.app.journal");
    app.write("it.yaml", config_map("it"));
    app.lifecycle("run init -f it.yaml --release app").succeeds();
    app.kubectl(&format!(r#"patch {journal} -p '{{"stringData": {{"journal": "cut sho"}}}}'"#)).succeeds();
    app.lifecycle("run update -f it.yaml --release app").exits(3).says(journal);
    app.lifecycle("doctor app").exits(1).says("damaged-record").says(journal);
    assert_eq!(app.secret("kubectl-lifecycle.app.journal", "journal"), "cut sho");
    app.kubectl(&format!("delete {journal}")).succeeds();
    app.lifecycle("run update -f it.yaml --release app").succeeds();
}
