//! The difference between two stored revisions of a release. Pure.

use serde::Serialize;
use serde_json::Value;

pub use super::fields::FieldChange;
use super::fields::{Difference, differences};
use crate::engine::Diff;
use crate::manifest::{Fields, Object, Secrets};
use crate::plan::{ReleaseId, Source};
use crate::release::ReleaseVersion;
use crate::report::Result;

/// It holds no secret value.
#[derive(Clone, Debug, Serialize)]
pub struct RevisionDiff {
    #[serde(flatten)]
    pub release: ReleaseId,
    pub from: Side,
    pub to: Side,
    pub values: Vec<FieldChange>,
    pub objects: Diff,
    pub hooks: Diff,
    /// The same in short: a sentence for the source, and for each value and field.
    pub summary: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Side {
    pub revision: u32,
    pub source: Source,
}

impl RevisionDiff {
    pub fn is_empty(&self) -> bool {
        self.values.is_empty() && self.objects.is_empty() && self.hooks.is_empty()
    }
}

/// What `to` changed since `from`. Get them with `History::version`.
pub fn between(from: &ReleaseVersion, to: &ReleaseVersion) -> Result<RevisionDiff> {
    let hooks = |version: &ReleaseVersion| -> Result<Vec<_>> {
        Ok(version.hooks()?.into_iter().map(|hook| hook.object).collect())
    };
    let (objects, hooks) = ([from.objects()?, to.objects()?], [hooks(from)?, hooks(to)?]);
    let secrets = &to.secrets;
    secrets.add_objects(objects.iter().chain(&hooks).flatten());
    for (version, other) in [(from, to), (to, from)] {
        secrets.add_values(&version.spec.values);
        version.tell_values_at(&other.encrypted_paths());
    }
    let sides = [from, to].map(|version| format!("revision-{}", version.revision()));
    let diff = |[old, new]: &[Vec<Object>; 2]| Diff::between(old, new, [&sides[0], &sides[1]], secrets);
    let side =
        |version: &ReleaseVersion| Side { revision: version.revision(), source: version.spec.source.identity.clone() };
    let (values, home) = (values(from, to), &to.id.namespace);
    let (release, from, to) = (to.id.clone(), side(from), side(to));

    let mut summary =
        Vec::from_iter((from.source != to.source).then(|| format!("{} became {}", from.source, to.source)));
    summary.extend(values.iter().map(|value| format!("the value {value}")));
    summary.extend(sentences(&objects, "", home, secrets));
    summary.extend(sentences(&hooks, "the hook ", home, secrets));
    Ok(RevisionDiff { release, from, to, values, objects: diff(&objects), hooks: diff(&hooks), summary })
}

/// Compared as they are, and shown as `get` masks them, so that a changed password shows as a change.
fn values(from: &ReleaseVersion, to: &ReleaseVersion) -> Vec<FieldChange> {
    let [old, new] = [from, to].map(|version| Value::Object(version.spec.values.clone()));
    let masked = [from, to].map(|version| Value::Object(to.secrets.shown_values(&version.spec.values)));
    differences(&old, &new).iter().map(|found| found.shown(masked.each_ref())).collect()
}

fn sentences([old, new]: &[Vec<Object>; 2], lead: &str, home: &str, secrets: &Secrets) -> Vec<String> {
    // Each version of a chart changes these on every object.
    let is_noise = |found: &Difference<'_>| {
        matches!(found.keys()[..], [.., "labels", "helm.sh/chart" | "chart" | "app.kubernetes.io/version"])
    };
    let (mut changed, mut others) = (Vec::new(), Vec::new());
    for (id, before, after) in Diff::pairs(old, new) {
        let name = format!("{lead}{}", id.seen_from(home));
        match before.zip(after) {
            Some((before, after)) => {
                let found = differences(before.json(), after.json()).into_iter().filter(|found| !is_noise(found));
                let masked = std::cell::LazyCell::new(|| [before, after].map(|object| secrets.shown(object)));
                changed
                    .extend(found.map(|found| format!("{name}: {}", found.shown(masked.each_ref().map(Object::json)))));
            }
            None => others.push(format!("{name} was {}", if after.is_some() { "added" } else { "removed" })),
        }
    }
    [others, changed].concat()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::plan::Bundle;

    fn version(password: &str, size: u8, rest: &str) -> ReleaseVersion {
        let mut bundle = Bundle::fixture(&format!(
            "{{apiVersion: v1, kind: Secret, metadata: {{name: s}}, stringData: {{login: '{password}', pin: 'p{size}'}}}}\n---\n\
             {{apiVersion: v1, kind: ConfigMap, metadata: {{name: c}}, data: {{url: 'db://{password}@db', size: '{size}'}}}}\n---\n{rest}"
        ));
        bundle.values = json!({"db": {"login": password, "size": size}}).as_object().cloned().unwrap();
        ReleaseVersion::draft(&bundle)
    }

    #[test]
    fn values_objects_and_hooks_are_compared_and_no_secret_is_shown() {
        let hook = "{apiVersion: batch/v1, kind: Job, metadata: {name: j, annotations: {helm.sh/hook: pre-upgrade}}}";
        let gone = "{apiVersion: v1, kind: Service, metadata: {name: old}}";
        let diff = between(&version("hunter22", 1, gone), &version("swordfish", 2, hook)).unwrap();
        assert_eq!((diff.objects.update, diff.objects.delete, diff.hooks.create), (2, 1, 1));
        for line in ["the value db.login changed", "the value db.size changed from 1 to 2", "the hook job/j was added"]
        {
            assert!(diff.summary.iter().any(|found| found == line), "{line}: {:?}", diff.summary);
        }
        let all = json!(diff).to_string();
        assert!(["hunter22", "swordfish", "p1", "p2"].iter().all(|secret| !all.contains(secret)), "{all}");
        assert!(between(&version("hunter22", 1, hook), &version("hunter22", 1, hook)).unwrap().is_empty());
    }
}
