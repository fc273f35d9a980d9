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
fn a_leaf_that_kubectl_refuses_is_refused() {
    let lab = Lab::new();
    let with = |extension: &str| format!("{SERVER}\n{extension}");
    let cases = [
        ("api.test", "basicConstraints=CA:FALSE".to_owned(), "", "api.test"),
        ("version-1", String::new(), "", "version-1"),
        ("address-as-name", "subjectAltName=DNS:127.0.0.1".to_owned(), "", "127.0.0.1"),
        ("wildcard", "subjectAltName=DNS:*.api.test".to_owned(), "", "a.b.api.test"),
        ("wildcard-parent", "subjectAltName=DNS:*.api.test".to_owned(), "", "api.test"),
        ("unknown-extension", with("1.2.3.4=critical,ASN1:NULL"), "", "api.test"),
        ("unknown-purpose", with("extendedKeyUsage=1.2.3.4"), "", "api.test"),
        ("negative-serial", SERVER.to_owned(), "-set_serial -5", "api.test"),
    ];
    for (name, extensions, options, host) in cases {
        lab.certificate(name, "ca", P256, &extensions, options);
        let mut mock = lab.mock(&format!("--tls {name}"));
        for trusted in ["ca", name] {
            lab.configure(mock.trusting(trusted), token()).both_refuse(&mut mock, &format!("--tls-server-name {host}"));
        }
    }
}

#[test]
fn an_issuer_that_kubectl_refuses_is_refused_as_a_root_and_within_a_chain() {
    let lab = Lab::new();
    let serve_below = |extensions: &str, options: &str| {
        lab.certificate("upper", "ca", P256, extensions, options);
        lab.certificate("lower", "upper", P256, CA, "");
        lab.certificate("leaf", "lower", P256, SERVER, "");
        lab.write("leaf.crt", ["leaf.crt", "lower.crt", "upper.crt"].map(|file| lab.read(file)).concat());
        lab.mock("--tls leaf")
    };
    let with = |extension: &str| format!("{CA}\n{extension}");
    let cases = [
        (format!("{CA},pathlen:0"), ""),
        ("basicConstraints=CA:FALSE".to_owned(), ""),
        ("subjectKeyIdentifier=hash".to_owned(), ""),
        (with("keyUsage=digitalSignature"), ""),
        (with("extendedKeyUsage=clientAuth"), ""),
        (with("nameConstraints=critical,permitted;DNS:other.test"), ""),
        (with("nameConstraints=critical,excluded;IP:127.0.0.0/255.0.0.0"), ""),
        (with("1.2.3.4=critical,ASN1:NULL"), ""),
        (CA.to_owned(), "-days -1"),
        (CA.to_owned(), "-set_serial -5"),
    ];
    let mut mock = serve_below(CA, "");
    for trusted in ["ca", "upper"] {
        lab.configure(mock.trusting(trusted), token()).both_connect(&mut mock, "");
    }
    for (extensions, options) in cases {
        let mut mock = serve_below(&extensions, options);
        for trusted in ["ca", "upper"] {
            eprintln!("trusting {trusted}, with {extensions:?} {options}");
            lab.configure(mock.trusting(trusted), token()).both_refuse(&mut mock, "");
        }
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
