//! Proxies and slow links. The host `api.test` is never looked up: only the mock proxy is asked for it.

use serde_json::json;

use super::{Lab, token};
use crate::support::manifests::config_map;
use crate::support::{Cluster, Fields};

#[test]
fn each_kind_of_proxy_gets_its_login() {
    let lab = Lab::new();
    let server = lab.mock("--tls server");
    for (scheme, options) in [("http", ""), ("https", "--tls server"), ("socks5", "--socks")] {
        let mut proxy = lab.mock(&format!("--to {} {options}", server.port));
        let mut cluster = server.trusting("ca");
        cluster["proxy-url"] = format!("{scheme}://me:p%40ss@127.0.0.1:{}", proxy.port).into();
        lab.configure(cluster, token());
        let [theirs, ours] = [lab.kubectl(""), lab.ours("")].map(|client| {
            client.succeeds();
            let request = proxy.requests().remove(0);
            [request.at("login").clone(), request.at("headers.proxy-authorization").clone()]
        });
        assert_eq!(ours, theirs);
        assert!(ours.contains(&json!(["me", "p@ss"])) || ours.contains(&json!(["Basic bWU6cEBzcw=="])), "{ours:?}");
    }
}

#[test]
fn the_proxy_variables_follow_go() {
    let lab = Lab::new();
    let server = lab.mock("--tls server");
    let mut proxy = lab.mock(&format!("--to {}", server.port));
    let cases = [
        ("https://api.test", "https_proxy", Some("CONNECT api.test:443")),
        ("http://api.test", "HTTP_PROXY", Some("GET http://api.test/api")),
        (&server.url(), "HTTPS_PROXY", None),
    ];
    for (url, variable, expected) in cases {
        lab.configure(json!({"server": url, "certificate-authority": "ca.crt"}), token());
        for client in [lab.kubectl(""), lab.ours("")] {
            client.env(variable, format!("127.0.0.1:{}", proxy.port)).env("NO_PROXY", "other.test,").succeeds();
            let asked: Vec<_> =
                proxy.requests().iter().map(|it| format!("{} {}", it.text("method"), it.text("path"))).collect();
            assert!(expected.map_or(asked.is_empty(), |line| asked.iter().any(|it| it == line)), "{url}: {asked:?}");
        }
    }
}

#[test]
fn a_reply_that_is_still_arriving_outlasts_the_timeout() {
    let lab = Lab::new();
    let mock = lab.mock("--tls server --trickle 7");
    lab.configure(mock.trusting("ca"), token()).ours("--request-timeout 4s").succeeds().never_says("retrying");
}

#[test]
fn a_large_record_crosses_a_slow_link_both_ways() {
    let app = Cluster::new();
    let mut noise = vec![0; 100_000];
    rand::fill(&mut noise[..]);
    app.chart(config_map("main")).write_bytes("noise", &noise);
    let (_relay, url) = app.relay("--kbit 120");
    app.lifecycle("run init --server").arg(&url).succeeds().never_says("retrying");
    assert_eq!(app.statuses("app"), ["deployed"]);
}
