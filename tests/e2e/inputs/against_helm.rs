//! Under the prefix, any sequence of values flags deploys what Helm deploys.
//!
//! `LIFECYCLE_VALUES_SEEDS=0..50` runs more seeds.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::showing;
use super::values::TYPED;
use crate::support::{Cluster, seeds};

const STEPS: usize = 6;
const REUSE: [&str; 6] = ["", "", "--reuse-values", "--reuse-values", "--reset-values", "--reset-then-reuse-values"];
const FILES: [(&str, &[u8]); 6] = [
    ("empty.yaml", b"# nothing\n"),
    ("nulls.yaml", b"{size: null, db: {port: null}, unknown: null}"),
    ("lists.yaml", b"{list: [{a: 1, b: x}, 2], big: 20240131, flag: no}"),
    ("maps.yaml", b"{db: {host: h, maxToken: 4096}, size: {now: map}, empty: {}}"),
    ("windows.txt", b"\xef\xbb\xbfone\r\ntwo\r\n"),
    ("bytes.bin", b"\x00\xff\xfe"),
];
const FLAGS: [&str; 20] = [
    "-f ../empty.yaml",
    "-f ../nulls.yaml",
    "-f ../lists.yaml",
    "-f ../maps.yaml,../nulls.yaml",
    "-f ''",
    "--set ''",
    "--set size=large",
    "--set db=null",
    "--set db.port=null",
    "--set db.maxToken=73914265",
    "--set list[1]=y",
    "--set list[0].b=7",
    "--set 'list={1,x},none={}'",
    "--set =x",
    "--set-string big=12",
    "--set-json 'db={\"port\":2}'",
    "--set-json list=[]",
    "--set-literal 'text=a,b=c'",
    "--set-file text=../windows.txt",
    "--set-file bytes=../bytes.bin",
];

fn agree(helm: &str, seed: u64) {
    let (apps, mut random) = ([Cluster::new(), Cluster::new()], StdRng::seed_from_u64(seed));
    let mut history = Vec::new();
    for app in &apps {
        app.chart(showing(r#"{{ include "typed" .Values | quote }}"#)).write("templates/_typed.tpl", TYPED);
        for (name, bytes) in FILES {
            app.write_bytes(&format!("../{name}"), bytes);
        }
    }
    for step in 0..STEPS {
        let count = random.random_range(0..4);
        let flags: Vec<_> = FLAGS.sample(&mut random, count).chain(REUSE.choose(&mut random)).copied().collect();
        let line = format!("upgrade --install app . {}", flags.join(" "));
        let [ours, theirs] = &apps;
        for app in &apps {
            app.write("values.yaml", format!("{{size: small, db: {{port: {step}}}, list: [d], only{step}: 1}}"));
        }
        let outcomes = [ours.lifecycle(&format!("helm {line}")).env("HELM_BIN", helm), theirs.program(helm, &line)];
        let [our_run, their_run] = outcomes.map(|command| command.run());
        history.push(line);
        let context = format!("{helm}, seed {seed}: {history:#?}\n{our_run}\n{their_run}");
        assert_eq!(our_run.code == Some(0), their_run.code == Some(0), "{context}");
        for part in ["manifest", "values"] {
            let [ours, theirs] = apps.each_ref().map(|app| app.program(helm, &format!("get {part} app")).run().stdout);
            assert_eq!(ours, theirs, "{context}");
        }
    }
}

#[test]
fn the_values_are_those_of_helm_3() {
    seeds("LIFECYCLE_VALUES_SEEDS", 0..2).for_each(|seed| agree("helm3", seed));
}

#[test]
fn the_values_are_those_of_helm_4() {
    seeds("LIFECYCLE_VALUES_SEEDS", 2..4).for_each(|seed| agree("helm", seed));
}
