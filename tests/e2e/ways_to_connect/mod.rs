//! Each way of connecting, with kubectl beside us. The servers are mocks on loopback, or the test cluster.

mod certificates;
mod kubeconfigs;
mod links;
mod logins;
mod pods;

use std::ops::Deref;

use serde_json::{Value, json};

use crate::support::{Background, Fields, Invocation, Outcome, Sandbox};

const P256: &str = "ec -pkeyopt ec_paramgen_curve:P-256";
const CA: &str = "basicConstraints=critical,CA:TRUE";
const SERVER: &str = "basicConstraints=CA:FALSE\nsubjectAltName=IP:127.0.0.1,DNS:api.test";

/// A sandbox with the authority `ca`, and the certificate `server` that it signed.
struct Lab(Sandbox);

/// A running `tests/cluster/mock`.
struct Mock {
    process: Background,
    port: u16,
    seen: usize,
}

impl Lab {
    fn new() -> Self {
        let lab = Self(Sandbox::new());
        lab.certificate("ca", "ca", P256, CA, "");
        lab.certificate("server", "ca", P256, SERVER, "");
        lab
    }

    /// Writes `NAME.crt` and `NAME.key`.
    fn certificate(&self, name: &str, issuer: &str, key: &str, extensions: &str, options: &str) {
        let request = format!("req -new -newkey {key} -nodes -subj /CN={name} -keyout {name}.key -out {name}.csr");
        self.write("extensions", extensions).program("openssl", &request).succeeds();
        let signer = if issuer == name {
            format!("-signkey {name}.key")
        } else {
            format!("-CA {issuer}.crt -CAkey {issuer}.key")
        };
        // With no extensions it is a version 1 certificate.
        let extensions = if extensions.is_empty() { "" } else { "-extfile extensions" };
        self.program("openssl", &format!("x509 -req -in {name}.csr {signer} {extensions} {options} -out {name}.crt"))
            .succeeds();
    }

    fn mock(&self, options: &str) -> Mock {
        let mut process = self.program(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cluster/mock"), options).spawn();
        let port = process.expect("\n").so_far().stdout.trim().parse().unwrap();
        Mock { process, port, seen: 1 }
    }

    /// Writes the kubeconfig `config`.
    fn configure(&self, cluster: Value, user: Value) -> &Self {
        self.write(
            "config",
            json!({
                "current-context": "lab", "contexts": [{"name": "lab", "context": {"cluster": "c", "user": "u"}}],
                "clusters": [{"name": "c", "cluster": cluster}], "users": [{"name": "u", "user": user}],
            }),
        );
        self
    }

    fn ours(&self, flags: &str) -> Invocation {
        self.lifecycle(&format!("list {flags}")).env("KUBECONFIG", "config")
    }

    fn kubectl(&self, flags: &str) -> Invocation {
        self.program("kubectl", &format!("get --raw /api {flags}")).env("KUBECONFIG", "config")
    }

    /// Both connect, and present themselves alike. Returns our first request.
    #[track_caller]
    fn both_connect(&self, mock: &mut Mock, flags: &str) -> Value {
        let identity = |request: &Value| {
            let mut headers = request["headers"].as_object().cloned().unwrap();
            headers.retain(|name, _| name.ends_with("authorization") || name.starts_with("impersonate"));
            (headers, request["certificate"].clone())
        };
        self.kubectl(flags).succeeds();
        let theirs = mock.requests().pop().unwrap();
        self.ours(flags).succeeds();
        let ours = mock.requests();
        ours.iter().for_each(|request| assert_eq!(identity(request), identity(&theirs), "with {flags:?}"));
        ours[0].clone()
    }

    #[track_caller]
    fn both_refuse(&self, mock: &mut Mock, flags: &str) -> Outcome {
        self.kubectl(flags).exits(1);
        let ours = self.ours(flags).exits(1);
        assert_eq!(mock.requests(), [Value::Null; 0]);
        ours
    }
}

impl Deref for Lab {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.0
    }
}

impl Mock {
    fn url(&self) -> String {
        format!("https://127.0.0.1:{}", self.port)
    }

    /// A kubeconfig's cluster that trusts `AUTHORITY.crt`.
    fn trusting(&self, authority: &str) -> Value {
        json!({"server": self.url(), "certificate-authority": format!("{authority}.crt")})
    }

    /// Those since the last call.
    fn requests(&mut self) -> Vec<Value> {
        let log = self.process.so_far().stdout;
        let new: Vec<Value> = log.lines().skip(self.seen).map(|line| serde_json::from_str(line).unwrap()).collect();
        self.seen += new.len();
        new
    }
}

fn token() -> Value {
    json!({"token": "plain"})
}

fn login(request: &Value) -> Option<&str> {
    request.texts("headers.authorization").first().copied()
}
