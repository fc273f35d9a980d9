//! A version with its objects at the API versions that are served now.

use std::sync::Arc;

use serde_json::Value;

use super::ReleaseVersion;
use crate::manifest::{self, Fields, Object, yaml};
use crate::plan::ApiMove;
use crate::report::Location;

impl ReleaseVersion {
    /// Objects and hooks whose kind is gone are left out. Only Helm's records can be stored again in this form.
    pub fn with_apis_moved(&self, moves: &[ApiMove]) -> Self {
        let mut version = self.clone();
        let spec = Arc::make_mut(&mut version.spec);
        spec.manifest = moved(&spec.manifest, moves);
        spec.hooks.retain_mut(|hook| {
            hook.manifest = moved(&hook.manifest, moves);
            !hook.manifest.is_empty()
        });
        if let Some(hooks) = Arc::make_mut(&mut version.helm_fields).get_mut("hooks").and_then(Value::as_array_mut) {
            hooks.retain_mut(|hook| {
                let Some(Value::String(text)) = hook.get_mut("manifest") else { return true };
                *text = moved(text, moves);
                !text.is_empty()
            });
        }
        version
    }
}

/// The documents that need no change stay as they were written.
fn moved(stream: &str, moves: &[ApiMove]) -> String {
    let lines: Vec<_> = stream.split_inclusive('\n').collect();
    let documents = lines.chunk_by(|_, next| next.trim_end() != "---").map(<[_]>::concat);
    documents.map(|document| moved_document(&document, moves).unwrap_or(document)).collect()
}

fn moved_document(document: &str, moves: &[ApiMove]) -> Option<String> {
    let move_of = |object: &Object| moves.iter().find(|one| one.covers(object));
    let mut objects = manifest::read(document, &Location::file("manifest")).ok()?.objects;
    objects.iter().find_map(move_of)?;
    objects.retain_mut(|object| match move_of(object) {
        Some(one) => one.to.as_deref().map(|to| object.set(&["apiVersion"], to)).is_some(),
        None => true,
    });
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
        assert_eq!(moved(&stream, &moves), format!("{untouched}{cron_job}"));
    }
}
