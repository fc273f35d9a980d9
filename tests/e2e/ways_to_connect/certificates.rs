//! The certificates that Go takes are taken, and no others.

use serde_json::json;

use super::{CA, Lab, P256, SERVER, token};

const P521: &str = "ec -pkeyopt ec_paramgen_curve:P-521";

#[test]
fn a_version_1_client_certificate_is_presented() {
    let lab = Lab::new();
    lab.certificate("old", "ca", "rsa:2048", "", "");
    lab.program("openssl", "x509 -in old.crt -text").succeeds().says("Version: 1");
    let mut mock = lab.mock("--tls server --client-ca ca.crt");
    lab.configure(mock.trusting("ca"), json!({"client-certificate": "old.crt", "client-key": "old.key"}));
    assert_eq!(lab.both_connect(&mut mock, "")["certificate"], "old");
    lab.both_refuse(&mut mock, "--client-key server.key").says("does not belong");
}

#[test]
fn a_server_whose_own_certificate_is_trusted_is_believed() {
    let lab = Lab::new();
    lab.certificate("own", "own", P256, &format!("{CA}\nsubjectAltName=IP:127.0.0.1"), "");
    for name in ["own", "server"] {
        let mut mock = lab.mock(&format!("--tls {name}"));
        lab.configure(mock.trusting(name), token()).both_connect(&mut mock, "");
        lab.both_refuse(&mut mock, "--tls-server-name other.test").says("not valid for other.test");
    }
}

#[test]
fn the_curve_p521_serves_for_an_authority_and_for_a_server() {
    let lab = Lab::new();
    lab.certificate("big", "big", P521, CA, "");
    for (key, digest, version) in [(P256, "-sha256", ""), (P521, "-sha512", ""), (P256, "-sha384", "--tls12")] {
        lab.certificate("leaf", "big", key, SERVER, digest);
        let mut mock = lab.mock(&format!("--tls leaf {version}"));
        lab.configure(mock.trusting("big"), token()).both_connect(&mut mock, "");
    }
    let mut mock = lab.mock("--tls leaf");
    lab.certificate("big", "big", P521, CA, "");
    lab.configure(mock.trusting("big"), token()).both_refuse(&mut mock, "").says("signature");
}

#[test]
fn what_go_refuses_is_refused_with_the_cause() {
    let lab = Lab::new();
    lab.certificate("expired", "ca", P256, SERVER, "-days -1");
    lab.certificate("client", "ca", P256, &format!("{SERVER}\nextendedKeyUsage=clientAuth"), "");
    lab.certificate("old-ca", "old-ca", P256, CA, "-days -1");
    lab.certificate("of-old-ca", "old-ca", P256, SERVER, "");
    lab.certificate("of-leaf", "server", P256, SERVER, "");
    lab.certificate("of-another", "of-another", P256, SERVER, "");
    let cases = [
        ("expired", "ca", "expired"),
        ("expired", "expired", "expired"),
        ("client", "ca", "not meant for a server"),
        ("client", "client", "not meant for a server"),
        ("of-old-ca", "old-ca", "expired"),
        ("of-leaf", "server", "may not sign"),
        ("of-another", "ca", "not signed by"),
    ];
    for (served, trusted, cause) in cases {
        let mut mock = lab.mock(&format!("--tls {served}"));
        lab.configure(mock.trusting(trusted), token()).both_refuse(&mut mock, "").says(cause);
    }
}

#[test]
fn the_systems_store_matters_only_where_it_is_needed() {
    let lab = Lab::new();
    let (secure, plain) = (lab.mock("--tls server"), lab.mock(""));
    let with_store = |file, flags| lab.ours(flags).env("SSL_CERT_FILE", file).env("SSL_CERT_DIR", "absent");
    lab.configure(json!({"server": secure.url()}), token());
    with_store("ca.crt", "").succeeds();
    with_store("absent", "").exits(1).says("not signed by");
    with_store("absent", "--insecure-skip-tls-verify").succeeds();
    with_store("absent", "--certificate-authority ca.crt").succeeds();
    with_store("absent", "--server").arg(format!("http://127.0.0.1:{}", plain.port)).succeeds();
}
