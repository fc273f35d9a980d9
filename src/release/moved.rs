//! A version with some of its objects revised.

use std::sync::Arc;

use serde_json::Value;

use super::ReleaseVersion;
use crate::manifest::{self, Fields, Object, yaml};
use crate::plan::ApiMove;
use crate::report::Location;

/// What becomes of an object: `None` leaves it as it is, and `Some(None)` leaves it out.
type Revise<'a> = &'a dyn Fn(&Object) -> Option<Option<Object>>;

impl ReleaseVersion {
    /// Objects and hooks whose kind is gone are left out. Only Helm's records can be stored again in this form.
    pub fn with_apis_moved(&self, moves: &[ApiMove]) -> Self {
        self.with_objects(&|object| moved(object, moves))
    }

    pub fn with_objects(&self, revise: Revise<'_>) -> Self {
        let mut version = self.clone();
        let spec = Arc::make_mut(&mut version.spec);
        spec.manifest = revised(&spec.manifest, revise);
        spec.hooks.retain_mut(|hook| {
            hook.manifest = revised(&hook.manifest, revise);
            !hook.manifest.is_empty()
        });
        if let Some(hooks) = Arc::make_mut(&mut version.helm_fields).get_mut("hooks").and_then(Value::as_array_mut) {
            hooks.retain_mut(|hook| {
                let Some(Value::String(text)) = hook.get_mut("manifest") else { return true };
                *text = revised(text, revise);
                !text.is_empty()
            });
        }
        version
    }
}

fn moved(object: &Object, moves: &[ApiMove]) -> Option<Option<Object>> {
    let (one, mut moved) = (moves.iter().find(|one| one.covers(object))?, object.clone());
    Some(one.to.as_deref().map(|to| moved.set(&["apiVersion"], to)).map(|()| moved))
}

/// The documents that need no change stay as they were written.
fn revised(stream: &str, revise: Revise<'_>) -> String {
    let lines: Vec<_> = stream.split_inclusive('\n').collect();
    let documents = lines.chunk_by(|_, next| next.trim_end() != "---").map(<[_]>::concat);
    documents.map(|document| revised_document(&document, revise).unwrap_or(document)).collect()
}

fn revised_document(document: &str, revise: Revise<'_>) -> Option<String> {
    let objects = manifest::read(document, &Location::file("manifest")).ok()?.objects;
    objects.iter().find_map(revise)?;
    let objects: Vec<_> = objects.into_iter().filter_map(|object| revise(&object).unwrap_or(Some(object))).collect();
    let source = document.lines().find(|line| line.starts_with("# Source: ")).map(|line| format!("{line}\n"));
    let source = source.unwrap_or_default();
    Some(objects.iter().map(|object| format!("---\n{source}{}", yaml::to_string(object.json()))).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_documents_of_a_removed_api_change() {
        let untouched = "---\n# Source: a.yaml\napiVersion: v1   # why\nkind: ConfigMap\nmetadata: {name: a}\n";
        let stream = format!(
            "{untouched}---\n# Source: b.yaml\n{{apiVersion: batch/v1beta1, kind: CronJob, metadata: {{name: b}}}}\n\
             ---\n{{apiVersion: policy/v1beta1, kind: PodSecurityPolicy, metadata: {{name: c}}}}\n"
        );
        let moves = [
            ApiMove { kind: "CronJob".into(), from: "batch/v1beta1".into(), to: Some("batch/v1".into()) },
            ApiMove { kind: "PodSecurityPolicy".into(), from: "policy/v1beta1".into(), to: None },
        ];
        let cron_job = "---\n# Source: b.yaml\napiVersion: batch/v1\nkind: CronJob\nmetadata:\n  name: b\n";
        assert_eq!(revised(&stream, &|object| moved(object, &moves)), format!("{untouched}{cron_job}"));
    }
}
