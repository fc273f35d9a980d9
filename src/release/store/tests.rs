use std::sync::Arc;

use base64::prelude::*;
use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::manifest::{Fields, fixtures};
use crate::plan::Bundle;
use crate::release::digest;

fn own_version(manifest: String) -> ReleaseVersion {
    let mut version = ReleaseVersion::draft(&Bundle::fixture(""));
    let spec = Arc::make_mut(&mut version.spec);
    (spec.version, spec.manifest) = (3, manifest);
    version
}

fn helm_record() -> Value {
    json!({"name": "app", "namespace": "ns", "version": 2, "apply_method": "ssa", "future": {"a": 1},
        "info": {"status": "deployed", "deleted": "", "later": true}, "manifest": "",
        "chart": {"metadata": {"name": "web", "version": "1.0.0"}},
        "hooks": [{"name": "h", "kind": "Job", "novel": 1, "last_run": {"phase": ""}}]})
}

fn round_trip(version: &ReleaseVersion) -> anyhow::Result<ReleaseVersion> {
    let objects = version.store.store().encode(version)?;
    let (head, parts) = objects.split_last().unwrap();
    version.store.store().decode(head, parts)
}

/// Text that does not compress below half its length.
fn noise(bytes: usize) -> String {
    (0..bytes / 64).map(|index| digest(&index.to_le_bytes(), 64)).collect()
}

#[test]
fn a_large_record_is_split_and_unreadable_without_every_part() {
    let version = own_version(noise(3 << 20));
    assert_eq!(round_trip(&version).unwrap().spec, version.spec);
    let objects = StoreKind::Own.store().encode(&version).unwrap();
    let (head, parts) = objects.split_last().unwrap();
    assert_eq!(parts.len(), 2);
    assert!(StoreKind::Own.store().decode(head, &parts[1..]).unwrap_err().to_string().contains("is missing"));
}

#[test]
fn a_newer_format_is_named_as_such() {
    let mut head = StoreKind::Own.store().encode(&own_version(String::new())).unwrap().remove(0);
    head.set_annotation("kubectl-lifecycle.dev/format", "2");
    assert!(StoreKind::Own.store().decode(&head, &[]).unwrap_err().to_string().contains("newer"));
}

/// The sample is what format 1 stored in a cluster. It must never be regenerated.
#[test]
fn a_record_of_format_1_opens_whole() {
    let head = fixtures(include_str!("../../../tests/samples/record-format-1.yaml")).remove(0);
    let version = StoreKind::Own.store().decode(&head, &[]).unwrap();
    assert_eq!((version.revision(), version.status.code), (1, StatusCode::Deployed));
    assert_eq!(version.objects().unwrap()[0].text("data.colour"), "blue");
    assert_eq!(version.status.notes, "The colour is blue.");
    let bundle = version.bundle().unwrap();
    assert_eq!(bundle.written.unwrap().phases.keys().collect::<Vec<_>>(), ["init", "delete"]);
    assert_eq!((bundle.objects[0].text("data.colour"), bundle.hooks[0].weight), ("blue", 5));
}

#[test]
fn unknown_fields_of_a_helm_record_survive_a_rewrite() {
    for store in [StoreKind::HelmSecrets, StoreKind::HelmConfigMaps] {
        let mut version = helm_version(helm_record(), store).unwrap();
        version.status.code = StatusCode::Superseded;
        let fields = round_trip(&version).unwrap().helm_fields;
        assert_eq!(fields["info"], json!({"status": "superseded", "description": "", "later": true}));
        assert_eq!((&fields["future"], &fields["hooks"][0]["novel"]), (&json!({"a": 1}), &json!(1)));
    }
}

#[test]
fn a_record_too_large_for_helm_is_refused_with_the_way_round() {
    let mut record = helm_record();
    record["manifest"] = noise(2 << 20).into();
    let failure =
        StoreKind::HelmSecrets.store().encode(&helm_version(record, StoreKind::HelmSecrets).unwrap()).unwrap_err();
    assert!(failure.hints[1].contains("helm template"));
}

#[test]
fn a_record_that_unpacks_without_end_is_refused() {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    (0..=MAX_UNPACKED >> 20).for_each(|_| packer.write_all(&vec![0; 1 << 20]).unwrap());
    assert!(unpack(packer.finish().unwrap()).unwrap_err().to_string().contains("more than 128 MiB"));
}

proptest! {
    #[test]
    fn a_damaged_record_of_ours_never_opens_as_something_else(at in any::<prop::sample::Index>(), byte in any::<u8>()) {
        let version = own_version("a: b".into());
        let mut head = StoreKind::Own.store().encode(&version).unwrap().remove(0);
        let mut packed = head.secret_value("spec").unwrap();
        *at.get_mut(&mut packed) = byte;
        head.set(&["data", "spec"], BASE64_STANDARD.encode(packed));
        prop_assert!(StoreKind::Own.store().decode(&head, &[]).map_or(true, |read| read.spec == version.spec));
    }

    #[test]
    fn a_helm_record_with_any_field_replaced_is_refused_or_can_be_rewritten(
        field in prop::sample::select(vec!["", "/info", "/hooks", "/hooks/0", "/hooks/0/last_run", "/chart", "/version", "/manifest"]),
        value in prop::sample::select(vec![json!(null), json!(-1), json!("x: ["), json!([[]]), json!({"phase": 1})]),
    ) {
        let mut record = helm_record();
        *record.pointer_mut(field).unwrap() = value;
        if let Ok(version) = helm_version(record, StoreKind::HelmSecrets) {
            _ = version.bundle();
            prop_assert_eq!(round_trip(&version).unwrap().revision(), version.revision());
        }
    }

    #[test]
    fn arbitrary_bytes_are_no_helm_record(bytes in any::<Vec<u8>>(), packed in any::<bool>()) {
        let mut head = StoreKind::HelmConfigMaps.store().encode(&helm_version(helm_record(), StoreKind::HelmConfigMaps).unwrap()).unwrap().remove(0);
        head.set(&["data", "release"], BASE64_STANDARD.encode(if packed { gzip(&bytes).unwrap() } else { bytes }));
        prop_assert!(StoreKind::HelmConfigMaps.store().decode(&head, &[]).is_err());
    }
}
