//! A diff, coloured, and its totals.

use super::style::{Style, clean};
use crate::engine::Diff;

pub fn diff(diff: &Diff, style: Style) -> Vec<String> {
    let Diff { create, update, delete, unchanged, .. } = diff;
    let totals = format!("{create} to create, {update} to update, {delete} to delete, {unchanged} unchanged");
    [hunks(diff, style), vec![style.bold(&totals)]].concat()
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
    for object in &diff.objects {
        let caveat = if object.validated { "" } else { ", not validated" };
        lines.push(style.dim(&format!("# {}: {}{caveat}", object.object, object.change)));
        lines.extend(object.diff.lines().map(paint));
    }
    lines
}
