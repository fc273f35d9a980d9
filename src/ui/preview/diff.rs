//! A diff, coloured, and its totals.

use super::releases::caveat;
use crate::engine::Diff;
use crate::report::count;
use crate::ui::style::{Style, clean};
use crate::workflow::Outline;

/// The outline must be that of a dry run.
pub fn comparison(outline: &Outline, style: Style) -> Vec<String> {
    let mut lines = Vec::new();
    for one in outline.releases.iter().filter(|one| one.action.acts()) {
        let mut own = hunks(&one.diff, style);
        if let Some(chart) = one.chart.as_ref().filter(|chart| chart.is_move() || !own.is_empty()) {
            own.insert(0, style.dim(&format!("# chart {chart}")));
        }
        if !one.diff.hooks_to_run.is_empty() {
            own.push(clean(&format!("these hooks will run: {}", one.diff.hooks_to_run.join(", "))));
        }
        if outline.alone().is_none() {
            lines.push(style.bold(&format!("=== {} {} in {}", one.action, one.place.release, one.place.namespace)));
            lines.extend(caveat(one).map(|caveat| style.dim(&format!("# it {caveat}"))));
            own.push(String::new());
        }
        lines.extend(own);
    }
    let Diff { create, update, delete, unchanged, hooks, .. } = outline.diff();
    let totals = format!("{create} to create, {update} to update, {delete} to delete, {unchanged} unchanged");
    let hooks = if hooks.is_empty() { String::new() } else { format!("; {} changed", count(hooks.len(), "hook")) };
    lines.push(style.bold(&(totals + &hooks)));
    lines
}

pub fn hunks(diff: &Diff, style: Style) -> Vec<String> {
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
