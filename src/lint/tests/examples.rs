//! The example in each rule's explanation triggers that rule.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;
use crate::plan::file::{PlanFile, StoredPlan};
use crate::plan::{ReleaseId, Source, SourceKind};

const EXPIRED: &str = include_str!("../../../tests/e2e/outages/expired.pem");

/// Blocks that start with a file's name in a comment are a plan. Any other is a chart's rendering.
fn bundle(rule: &LintRule) -> Bundle {
    let release = ReleaseId::new("app", "ns").unwrap();
    let named = |block: &str| Some((block.lines().next()?.strip_prefix("# ")?.to_owned(), block.to_owned()));
    if let Some(files) = rule.doc.blocks("yaml").map(named).collect() {
        let folder = StoredPlan { path: "lifecycle.yaml".into(), files, ..StoredPlan::default() };
        return PlanFile::open(&folder, "lifecycle.yaml").unwrap().fixture();
    }
    let text = String::from_iter(rule.doc.blocks("yaml"));
    let text = text.replace("EXPIRED_CERTIFICATE_IN_BASE64", &BASE64_STANDARD.encode(EXPIRED));
    Bundle::new(release, Source { kind: SourceKind::Chart, name: "app".into(), version: None }, fixtures(&text))
}

#[test]
fn each_example_triggers_its_rule() {
    let is_silent =
        |rule: &&LintRule| of_rules(&Plan::new(bundle(rule), Derivation::default()), |id| id == rule.id).is_empty();
    assert_eq!(Vec::from_iter(RULES.iter().filter(is_silent).map(|rule| rule.id)), NONE);
}
