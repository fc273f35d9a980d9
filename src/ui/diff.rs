//! A diff, coloured, and its totals.

use super::style::{Style, clean};
use crate::engine::Diff;
use crate::report::count;

pub fn diff(diff: &Diff, style: Style) -> Vec<String> {
    let Diff { create, update, delete, unchanged, .. } = diff;
    let totals = format!("{create} to create, {update} to update, {delete} to delete, {unchanged} unchanged");
    let changed = (!diff.hooks.is_empty()).then(|| format!("; {} changed", count(diff.hooks.len(), "hook")));
    hunks(diff, style)
        .into_iter()
        .chain(hooks_to_run(diff))
        .chain([style.bold(&(totals + &changed.unwrap_or_default()))])
        .collect()
}

pub(super) fn hooks_to_run(diff: &Diff) -> Option<String> {
    (!diff.hooks_to_run.is_empty()).then(|| clean(&format!("these hooks will run: {}", diff.hooks_to_run.join(", "))))
}

pub(super) fn hunks(diff: &Diff, style: Style) -> Vec<String> {
    let paint = |line: &str| match line.as_bytes() {
        [b'+', b'+', b'+', b' ', ..] | [b'-', b'-', b'-', b' ', ..] => style.bold(line),
        [b'+', ..] => style.good(line),
        [b'-', ..] => style.bad(line),
        [b'@', ..] => style.accent(line),
        _ => clean(line),
    };
    let mut lines = Vec::new();
    let hooks = diff.hooks.iter().map(|hook| ("hook ", hook));
    for (lead, object) in diff.objects.iter().map(|object| ("", object)).chain(hooks) {
        let caveat = if object.validated { "" } else { ", not validated" };
        lines.push(style.dim(&format!("# {lead}{}: {}{caveat}", object.object, object.change)));
        lines.extend(object.diff.lines().map(paint));
    }
    lines
}
