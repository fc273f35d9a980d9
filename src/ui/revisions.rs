//! The difference between two revisions.

use super::preview::hunks;
use super::style::Style;
use crate::doctor::revisions::{FieldChange, RevisionDiff};
use crate::engine::Diff;
use crate::report::count;

pub fn revision_diff(diff: &RevisionDiff, style: Style) -> Vec<String> {
    let RevisionDiff { release, from, to, values, objects, hooks, .. } = diff;
    let mut lines = vec![style.bold(&format!(
        "{}: revision {} ({}) to revision {} ({})",
        release.name, from.revision, from.source, to.revision, to.source
    ))];
    let value = |FieldChange { path, before, after }: &FieldChange| {
        let before = before.as_ref().map(|before| style.bad(&format!("-{path}: {before}")));
        before.into_iter().chain(after.as_ref().map(|after| style.good(&format!("+{path}: {after}"))))
    };
    let sections = [
        ("Values", values.iter().flat_map(value).collect()),
        ("Objects", hunks(objects, style)),
        ("Hooks", hunks(hooks, style)),
    ];
    for (title, section) in sections.into_iter().filter(|(_, section)| !section.is_empty()) {
        lines.extend([String::new(), style.bold(title)]);
        lines.extend(section);
    }
    let totals =
        |Diff { create, update, delete, .. }: &Diff| format!("{create} added, {update} changed, {delete} removed");
    lines.push(String::new());
    lines.push(style.bold(&match diff.is_empty() {
        true => "No value, object or hook differs".to_owned(),
        false => {
            format!("{} changed; objects: {}; hooks: {}", count(values.len(), "value"), totals(objects), totals(hooks))
        }
    }));
    lines
}
