//! `krew/package`, and its manifest against krew's rules.

use std::collections::HashSet;

use serde_json::Value;

use crate::support::{Fields, Invocation, Sandbox};

const PLATFORMS: [&str; 5] = ["linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64", "windows/amd64"];
const URL: &str = "https://downloads.example/a&b";

/// Any real program will do for the plugin, and a small one packs quickly.
fn package(app: &Sandbox, arguments: &str) -> Invocation {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/krew/package");
    app.program(script, &format!("--binary /usr/bin/env --out dist {arguments}"))
}

fn manifest(app: &Sandbox) -> Value {
    serde_yaml::from_str(&app.read("dist/lifecycle.yaml")).unwrap()
}

#[test]
fn the_manifest_meets_krews_rules_and_names_only_archives_that_exist() {
    let app = Sandbox::new();
    for (earlier, platform) in PLATFORMS.iter().enumerate() {
        package(&app, &format!("--url {URL}/ --platform {platform}")).succeeds();
        assert_eq!(manifest(&app).items("spec.platforms").len(), earlier + 1);
    }
    let manifest = manifest(&app);
    assert!(!manifest.to_string().contains('@'), "a placeholder is left: {manifest}");
    assert_eq!(manifest.text("apiVersion"), "krew.googlecontainertools.github.com/v1alpha2");
    assert_eq!((manifest.text("kind"), manifest.text("metadata.name")), ("Plugin", "lifecycle"));
    assert_eq!(manifest.text("spec.version"), concat!("v", env!("CARGO_PKG_VERSION")));
    assert_eq!(manifest.text("spec.shortDescription").lines().count(), 1);
    assert!(manifest.text("spec.caveats").contains("completion kubectl --install"));
    assert!(manifest.at("spec.homepage").is_null());

    let mut selected = HashSet::new();
    for platform in manifest.items("spec.platforms") {
        let (os, arch) = (platform.text("selector.matchLabels.os"), platform.text("selector.matchLabels.arch"));
        selected.insert(format!("{os}/{arch}"));
        let archive = platform.text("uri").strip_prefix(&format!("{URL}/")).unwrap();
        assert!(archive.ends_with(&format!("{os}-{arch}.tar.gz")), "{archive}");
        let bytes = std::fs::read(app.path("dist").join(archive)).unwrap();
        assert_eq!(platform.text("sha256"), kubectl_lifecycle::digest(&bytes, 64));

        let listing = app.program("tar", &format!("-tvzf dist/{archive}")).succeeds().stdout;
        let files: Vec<_> = listing.lines().map(|line| (&line[..10], line.rsplit(' ').next().unwrap())).collect();
        assert_eq!(files, [("-rwxr-xr-x", platform.text("bin")), ("-rw-r--r--", "LICENSE")]);
        assert_eq!(platform.text("bin").ends_with(".exe"), os == "windows");
    }
    assert_eq!(selected, PLATFORMS.map(str::to_owned).into());
}

#[test]
fn nothing_is_packed_without_an_address_or_for_an_unknown_platform() {
    let app = Sandbox::new();
    package(&app, "").exits(2).says("--url must be");
    package(&app, "--url").exits(2).says("--url needs a value");
    package(&app, &format!("--url {URL} --platform plan9/amd64")).exits(2).says("no platform plan9/amd64");
    assert!(!app.path("dist").exists());
}
