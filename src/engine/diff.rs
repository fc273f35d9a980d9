//! A preview as a unified diff against the live objects.

use itertools::Itertools;
use serde::Serialize;
use serde_json::Value;
use similar::TextDiff;

use super::summary::{ChangeKind, Summary};
use crate::manifest::{Fields, HIDDEN, Kind, Object, ObjectId, Secrets, without_marks, yaml};

#[derive(Clone, Debug, Default, Serialize)]
pub struct Diff {
    pub objects: Vec<ObjectDiff>,
    pub create: usize,
    pub update: usize,
    pub delete: usize,
    pub unchanged: usize,
    /// The hooks that differ from those of the deployed revision.
    pub hooks: Vec<ObjectDiff>,
    /// Each with its event, in order.
    #[serde(rename = "hooksToRun")]
    pub hooks_to_run: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct ObjectDiff {
    pub object: String,
    pub namespace: Option<String>,
    pub change: DiffKind,
    /// False where the server could not judge the object yet.
    pub validated: bool,
    /// Whether data is destroyed with it.
    pub data: bool,
    pub diff: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum DiffKind {
    Create,
    Update,
    Delete,
}

impl std::fmt::Display for DiffKind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl Diff {
    /// The summary must be that of a dry run.
    pub(super) fn of(summary: &Summary, secrets: &Secrets) -> Self {
        let mut diff = Self { unchanged: summary.count(ChangeKind::Unchanged), ..Self::default() };
        let comparer = Comparer { sides: ["live", "planned"], secrets };
        for removal in &summary.removals {
            diff.delete += 1;
            let gone = comparer.compare(&removal.id, DiffKind::Delete, true, removal.live.as_ref(), None);
            diff.objects.push(ObjectDiff { data: removal.is_data, ..gone });
        }
        for change in summary.changes.iter().filter(|change| change.kind != ChangeKind::Unchanged) {
            let Some((before, after)) = &change.versions else { continue };
            let (total, edit) = if before.is_some() {
                (&mut diff.update, DiffKind::Update)
            } else {
                (&mut diff.create, DiffKind::Create)
            };
            *total += 1;
            diff.objects.push(comparer.compare(&change.id, edit, change.validated, before.as_ref(), Some(after)));
        }

        diff
    }

    /// Between two sets of manifests. `sides` name them in the headers.
    pub fn between(old: &[Object], new: &[Object], sides: [&str; 2], secrets: &Secrets) -> Self {
        secrets.add_objects(old.iter().chain(new));
        let (mut diff, comparer) = (Self::default(), Comparer { sides, secrets });
        for (id, before, after) in Self::pairs(old, new) {
            let (total, edit) = match (before, after) {
                _ if before == after => (&mut diff.unchanged, None),
                (None, _) => (&mut diff.create, Some(DiffKind::Create)),
                (_, None) => (&mut diff.delete, Some(DiffKind::Delete)),
                _ => (&mut diff.update, Some(DiffKind::Update)),
            };
            *total += 1;
            diff.objects.extend(edit.map(|edit| comparer.compare(&id, edit, true, before, after)));
        }
        diff
    }

    /// Each object with its old and its new version. Hooks may share an identity, and are then paired in order.
    pub fn pairs<'a>(old: &'a [Object], new: &'a [Object]) -> Vec<(ObjectId, Option<&'a Object>, Option<&'a Object>)> {
        let mut earlier = old.iter().rev().into_group_map_by(|object| object.id());
        let mut take = |id: &ObjectId| earlier.get_mut(id).and_then(Vec::pop);
        let mut pairs: Vec<_> = new.iter().map(|after| (after.id(), take(&after.id()), Some(after))).collect();
        pairs.extend(old.iter().filter_map(|gone| Some((gone.id(), Some(take(&gone.id())?), None))));
        pairs
    }

    pub fn is_empty(&self) -> bool {
        self.objects.is_empty() && self.hooks.is_empty()
    }
}

struct Comparer<'a> {
    sides: [&'a str; 2],
    secrets: &'a Secrets,
}

impl Comparer<'_> {
    fn compare(
        &self,
        id: &ObjectId,
        change: DiffKind,
        validated: bool,
        before: Option<&Object>,
        after: Option<&Object>,
    ) -> ObjectDiff {
        let text = |object: Option<&Object>, other, side| {
            object.map(|object| yaml::to_string(self.shown(object, other, side).json())).unwrap_or_default()
        };
        let (old, new) = (text(before, after, "before"), text(after, before, "after"));
        let path = id.namespace.iter().fold(id.short(), |path, namespace| format!("{namespace}/{path}"));
        let [from, to] = self.sides.map(|side| format!("{side}/{path}"));
        let diff = without_marks(&TextDiff::from_lines(&old, &new).unified_diff().header(&from, &to).to_string());
        ObjectDiff { object: id.to_string(), namespace: id.namespace.clone(), change, validated, data: false, diff }
    }

    /// Without the server's own bookkeeping. A Secret's keys say which of them change.
    fn shown(&self, object: &Object, other: Option<&Object>, side: &str) -> Object {
        let mut shown = self.secrets.shown_for_diff(&object.essence());
        for field in ["data", "stringData"].into_iter().filter(|_| object.kind() == Kind::Secret) {
            for (key, value) in object.at(field).as_object().into_iter().flatten() {
                if other.and_then(|other| other.at(field).get(key)).is_some_and(|other: &Value| other != value) {
                    shown.set(&[field, key], format!("{HIDDEN} ({side})"));
                }
            }
        }
        shown
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::manifest::fixture;

    #[test]
    fn a_secrets_diff_shows_which_key_changes_and_no_value() {
        let secret = |data| fixture(&format!("{{apiVersion: v1, kind: Secret, metadata: {{name: s}}, data: {data}}}"));
        let (before, after) = (secret("{same: c2FtZQ==, token: b2xk}"), secret("{same: c2FtZQ==, token: bmV3}"));
        let comparer = Comparer { sides: ["live", "planned"], secrets: &Secrets::default() };
        let diff = comparer.compare(&after.id(), DiffKind::Update, true, Some(&before), Some(&after)).diff;
        assert!(diff.contains("-  token: \"*** (before)\"\n+  token: \"*** (after)\"\n"), "{diff}");
        assert!(["c2FtZQ==", "b2xk", "bmV3"].iter().all(|value| !diff.contains(value)));
    }
}
