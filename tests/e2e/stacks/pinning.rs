//! `pin` and `lifecycle.lock`, with a repository and a registry on loopback.

use serde_json::json;

use super::{chart, stack};
use crate::support::{Background, Cluster, Fields, Invocation};

/// Gives Helm the server's login, and lets it use a registry with no TLS.
const HELM: &str = "#!/bin/sh
[ \"$1\" = pull ] || exec helm \"$@\"
shift
exec helm pull --plain-http --username ann --password pw \"$@\"";

struct Charts {
    app: Cluster,
    server: Background,
    address: String,
}

impl Charts {
    fn new() -> Self {
        let app = Cluster::new();
        app.write_executable("../helm", HELM);
        let mut server =
            app.program(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cluster/charts"), "../charts ann pw").spawn();
        let address = format!("127.0.0.1:{}", server.expect("\n").so_far().stdout.trim());
        Self { app, server, address }
    }

    fn publish(&self, version: &str, text: &str) {
        let template = "{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Release.Name }} }, data: {text: TEXT}}";
        chart(&self.app, "web", template.replace("TEXT", text));
        self.app.helm(&format!("package web --version {version} --destination ../charts")).succeeds();
        self.app.helm(&format!("repo index ../charts --url http://{}", self.address)).succeeds();
    }

    fn lifecycle(&self, words: &str) -> Invocation {
        self.app.lifecycle(words).env("HELM_BIN", self.app.path("../helm"))
    }
}

#[test]
fn runs_obey_the_lock_of_a_repository_and_a_registry() {
    let charts = Charts::new();
    let (app, address) = (&charts.app, &charts.address);
    let repositories = format!("repositories: {{acme: 'http://{address}', oci: 'oci://{address}/charts'}}");
    stack(app, &format!("  a: {{chart: acme/web}}\n  b: {{chart: oci/web, version: ^1}}\n{repositories}"));
    charts.publish("1.0.0", "first");
    charts.lifecycle("lint --strict").exits(1).says("unpinned-chart").says("lifecycle.yaml:4");
    charts.lifecycle("pin").succeeds();
    app.write("own/lifecycle.yaml", format!("{{chart: acme/web, repo: 'http://{address}'}}"));
    charts.lifecycle("lint -f own --strict").exits(1).says("unpinned-chart");
    charts.lifecycle("pin -f own").succeeds().says("own/lifecycle.lock");
    app.write("member/lifecycle.yaml", format!("{{chart: web, repo: 'http://{address}', version: '1'}}"));
    app.edit("lifecycle.yaml", "repositories:", "  c: {path: member}\nrepositories:");
    charts.lifecycle("pin").succeeds();
    charts.publish("1.10.0", "second");
    charts.publish("2.0.0", "third");
    charts.lifecycle("run init -f own").succeeds().says("chart web 1.0.0");
    charts.lifecycle("run update").succeeds().never_says("unpinned-chart");
    assert_eq!(
        ["a", "b", "c", "own"].map(|name| app.get(&format!("configmap/{name}")).text("data.text").to_owned()),
        ["first"; 4]
    );

    let outdated = charts.lifecycle("pin --outdated -o json").exits(1).json();
    let versions = |index: usize| ["pinned", "wanted", "latest"].map(|key| outdated[index].text(key));
    assert_eq!([versions(0), versions(1)], [["1.0.0", "1.10.0", "2.0.0"], ["1.0.0", "2.0.0", "2.0.0"]]);
    charts.lifecycle("pin --update b").succeeds().says("moved from 1.0.0");
    charts.lifecycle("diff -o markdown").exits(1).says("web 1.0.0 -> 1.10.0").never_says("2.0.0");
    let moved = json!({"name": "web", "oldVersion": "1.0.0", "newVersion": "1.10.0"});
    assert_eq!(charts.lifecycle("diff --only b -o json").exits(1).json()["releases"][0]["chart"], moved);

    charts.publish("1.10.0", "tampered");
    let elsewhere = charts.lifecycle("run update").env("XDG_CACHE_HOME", app.path("../empty"));
    elsewhere.exits(3).says("is not the one that lifecycle.lock pins");
    app.edit("lifecycle.yaml", "^1", "^2");
    charts.lifecycle("run update").exits(3).says("lifecycle.lock does not pin the chart");

    let Charts { app, server, .. } = charts;
    drop(server);
    app.edit("lifecycle.yaml", "^2", "^1").lifecycle("run update").succeeds().says("web 1.0.0 -> 1.10.0");
    assert_eq!(app.get("configmap/b").text("data.text"), "second");
}
