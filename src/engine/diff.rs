//! A preview as a unified diff against the live objects.

use itertools::Itertools;
use serde::Serialize;
use serde_json::Value;
use similar::TextDiff;

use super::summary::{ChangeKind, Summary};
use crate::manifest::{Fields, HIDDEN, Kind, Mask, Object, ObjectId, yaml};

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
    pub(super) fn of(summary: &Summary) -> Self {
        let mut diff = Self { unchanged: summary.count(ChangeKind::Unchanged), ..Self::default() };
        let sides = ["live", "planned"];
        for removal in &summary.removals {
            diff.delete += 1;
            let gone = compare(sides, &removal.id, DiffKind::Delete, true, removal.live.as_ref(), None);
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
            diff.objects.push(compare(sides, &change.id, edit, change.validated, before.as_ref(), Some(after)));
        }

        diff
    }

    /// Between two sets of manifests. `sides` name them in the headers.
    pub fn between(old: &[Object], new: &[Object], sides: [&str; 2], mask: &Mask) -> Self {
        let mut diff = Self::default();
        for (id, before, after) in Self::pairs(old, new) {
            let (total, edit) = match (before, after) {
                _ if before == after => (&mut diff.unchanged, None),
                (None, _) => (&mut diff.create, Some(DiffKind::Create)),
                (_, None) => (&mut diff.delete, Some(DiffKind::Delete)),
                _ => (&mut diff.update, Some(DiffKind::Update)),
            };
            *total += 1;
            diff.objects.extend(edit.map(|edit| compare(sides, &id, edit, true, before, after)));
        }
        diff.objects.iter_mut().for_each(|object| mask.apply(&mut object.diff));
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

fn compare(
    [from, to]: [&str; 2],
    id: &ObjectId,
    change: DiffKind,
    validated: bool,
    before: Option<&Object>,
    after: Option<&Object>,
) -> ObjectDiff {
    let text = |object: Option<&Object>, other, side| {
        object.map(|object| yaml::to_string(shown(object, other, side).json())).unwrap_or_default()
    };
    let (old, new) = (text(before, after, "before"), text(after, before, "after"));
    let path = id.namespace.iter().fold(id.short(), |path, namespace| format!("{namespace}/{path}"));
    let diff = TextDiff::from_lines(&old, &new)
        .unified_diff()
        .header(&format!("{from}/{path}"), &format!("{to}/{path}"))
        .to_string();
    ObjectDiff { object: id.to_string(), namespace: id.namespace.clone(), change, validated, data: false, diff }
}

/// Without the server's own bookkeeping, and with a Secret's values masked so that only a change shows.
fn shown(object: &Object, other: Option<&Object>, side: &str) -> Object {
    let mut shown = object.essence();
    // Any other field may be a misspelling of those that hold values.
    let fields = object.json().as_object().filter(|_| object.kind() == Kind::Secret).into_iter().flatten();
    for field in fields.map(|(field, _)| field.as_str()).filter(|field| *field != "metadata") {
        for (key, value) in object.json()[field].as_object().into_iter().flatten() {
            let differs =
                other.and_then(|other| other.json()[field].get(key)).is_some_and(|other: &Value| other != value);
            shown.set(&[field, key], if differs { format!("{HIDDEN} ({side})") } else { HIDDEN.to_owned() });
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::manifest::fixture;

    #[test]
    fn a_secrets_diff_shows_which_key_changes_and_no_value() {
        let secret = |data| fixture(&format!("{{apiVersion: v1, kind: Secret, metadata: {{name: s}}, data: {data}}}"));
        let (before, after) = (secret("{same: c2FtZQ==, token: b2xk}"), secret("{same: c2FtZQ==, token: bmV3}"));
        let diff = compare(["live", "planned"], &after.id(), DiffKind::Update, true, Some(&before), Some(&after)).diff;
        assert!(diff.contains("-  token: \"*** (before)\"\n+  token: \"*** (after)\"\n"), "{diff}");
        assert!(["c2FtZQ==", "b2xk", "bmV3"].iter().all(|value| !diff.contains(value)));
    }
}
