use std::sync::Arc;

use super::*;
use crate::manifest::{Fields, fixtures, yaml};
use crate::plan::Bundle;
use crate::release::{History, StatusCode};

const SAMPLE: &str = include_str!("../../../tests/samples/checkpoint-format-1.yaml");

impl Checkpoint {
    pub fn fixture(name: &str) -> Self {
        let (taker, latest, precedes, volumes, left_out, packing) = Default::default();
        let (name, release, created) = (name.to_owned(), release(), Timestamp::UNIX_EPOCH);
        Self {
            name,
            release,
            revision: 1,
            created,
            taker,
            latest,
            precedes,
            volumes,
            left_out,
            is_taken: true,
            packing,
        }
    }
}

fn release() -> ReleaseId {
    ReleaseId::new("app", "ns").unwrap()
}

/// Each record has its revision for a UID.
fn history(revisions: &[(StatusCode, &str)]) -> History {
    let mut history = History::empty(release());
    for (revision, (code, details)) in (1..).zip(revisions) {
        let mut version = ReleaseVersion::draft(&Bundle::fixture(""));
        Arc::make_mut(&mut version.spec).version = revision;
        (version.status.code, version.status.details) = (*code, (*details).to_owned());
        let mut record = History::fixture(&version).records.remove(0);
        record.head.set(&["metadata", "uid"], revision.to_string());
        history.records.push(record);
    }
    history
}

fn taken(name: &str, latest: u32, precedes: Option<u32>) -> Checkpoint {
    Checkpoint { latest: Some(latest.to_string()), precedes, ..Checkpoint::fixture(name) }
}

#[test]
fn a_checkpoint_and_a_swap_of_format_1_still_open() {
    let secrets = fixtures(SAMPLE);
    let release = ReleaseId::new("db", "data").unwrap();
    let (heads, parts): (Vec<_>, Vec<_>) =
        secrets.into_iter().partition(|it| it.label("kubectl-lifecycle.dev/holds").is_some());
    let found = Checkpoints::among(&heads, &release);
    let checkpoint = found.named("before-2", &release).unwrap();
    let open = checkpoint.decode(&parts).unwrap();
    assert_eq!((open.version.revision(), checkpoint.volumes[0].pvc.name()), (1, "data-db-0"));
    assert_eq!(open.contents.secrets[0].secret.secret_value("password").unwrap(), b"sample-password");
    assert_eq!(found.half_done_swap().unwrap().incoming[0].to.name(), "data-db-0");
}

#[test]
fn contents_of_any_size_come_back_whole_or_not_at_all() {
    let noise: String = (0..40_000_u32).map(|number| digest(&number.to_le_bytes(), 64)).collect();
    let secret = serde_json::json!({"kind": "Secret", "metadata": {"name": "a"}, "data": {"key": noise}});
    let secrets = vec![SavedSecret::of(&secret.into(), None)];
    let contents =
        Contents::new(&history(&[(StatusCode::Deployed, "")]).version(None).unwrap(), secrets, Vec::new()).unwrap();
    let mut checkpoint = Checkpoint::fixture("a");
    let stored = checkpoint.encode(&contents).unwrap();
    assert!(stored.len() > 2 && stored.iter().all(|part| yaml::to_string(part.json()).len() < 1_400_000));
    assert_eq!(Checkpoints::among(&stored[..1], &release()).all, [checkpoint.clone()]);
    assert!(checkpoint.decode(&stored[1..]).unwrap().contents == contents);
    assert!(checkpoint.decode(&stored[2..]).unwrap_err().message.contains("is not whole"));
}

#[test]
fn a_record_of_a_later_format_is_named_and_never_skipped() {
    let newer = fixtures(&SAMPLE.replace("format: \"1\"", "format: \"2\""));
    let found = Checkpoints::among(&newer, &ReleaseId::new("db", "data").unwrap());
    assert!(found.all.is_empty() && found.damaged[0].1.message.contains("format 2"));
    assert!(found.transfer.unwrap().is_err());
}

#[test]
fn a_rollback_takes_the_checkpoint_from_before_the_first_attempt() {
    let history = history(&[(StatusCode::Deployed, ""), (StatusCode::Failed, ""), (StatusCode::Failed, "")]);
    let chosen = |all: &[&Checkpoint]| {
        let checkpoints = Checkpoints { all: all.iter().copied().cloned().collect(), ..Checkpoints::default() };
        checkpoints.for_rollback(1, &history).map(|one| one.name.clone()).map_err(|failure| failure.details.len())
    };
    let (first, retry) = (taken("first", 1, Some(2)), taken("retry", 2, Some(3)));
    let (monday, tuesday) = (taken("monday", 1, None), taken("tuesday", 1, None));
    assert_eq!(chosen(&[&monday, &first, &retry]).unwrap(), "first");
    assert_eq!(chosen(&[&monday, &retry]).unwrap(), "monday");
    assert_eq!(chosen(&[&retry]), Err(1));
    assert_eq!(chosen(&[&monday, &tuesday]), Err(2));
    assert_eq!(chosen(&[&Checkpoint { is_taken: false, ..first.clone() }]), Err(0));
    assert_eq!(chosen(&[&Checkpoint { latest: Some("of an earlier install".into()), ..first }]), Err(1));
}

#[test]
fn the_checkpoint_before_a_failed_run_is_spared_until_an_update_succeeds() {
    let (ok, failed) = ((StatusCode::Superseded, "Upgrade complete"), (StatusCode::Failed, "Upgrade failed"));
    let is_spared = |revisions: &[_]| taken("a", 1, Some(2)).precedes_open_failure(&history(revisions));
    assert!(is_spared(&[ok, failed]));
    assert!(is_spared(&[ok, failed, (StatusCode::Deployed, "Rollback to 1")]));
    assert!(!is_spared(&[ok, failed, ok]));
    assert!(!is_spared(&[ok, ok, failed]));
}
