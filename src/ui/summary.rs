//! A preview, as it is shown before a run or a question.

use super::style::{Style, clean};
use super::table::columns;
use crate::engine::{ChangeKind, Summary};
use crate::report::count;

pub fn lines(summary: &Summary, namespace: &str, style: Style) -> Vec<String> {
    let mut lines: Vec<_> =
        summary.remarks.iter().map(|remark| format!("{} {}", style.accent("note:"), clean(remark))).collect();
    let kinds =
        [(ChangeKind::Create, "to create"), (ChangeKind::Update, "to update"), (ChangeKind::Unchanged, "unchanged")];
    let totals = kinds.into_iter().map(|(kind, words)| (summary.count(kind), words)).filter(|(number, _)| *number > 0);
    let totals: Vec<_> = totals.map(|(number, words)| format!("{number} {words}")).collect();
    lines.extend((!totals.is_empty()).then(|| format!("  {}", totals.join(", "))));

    for (is_data, heading) in [(false, "Deletes"), (true, "Destroys data in")] {
        let removals = summary.removals.iter().filter(|removal| removal.is_data == is_data);
        let row = |removal: &crate::engine::Removal| {
            vec![
                style.bad(&format!("- {}", removal.id.seen_from(namespace))),
                clean(removal.detail.as_deref().unwrap_or_default()),
            ]
        };
        section(&mut lines, heading, removals.map(row).collect(), style);
    }
    let kept = summary
        .kept
        .iter()
        .map(|kept| vec![style.good(&format!("= {}", kept.id.seen_from(namespace))), style.dim(&kept.reason)]);
    section(&mut lines, "Keeps", kept.collect(), style);
    if !summary.consequences.is_empty() {
        lines.extend([String::new(), style.bold(&format!("It {}.", summary.consequences.join(" and ")))]);
    }
    lines.extend((summary.destroys() || !summary.kept.is_empty()).then(String::new));
    lines
}

fn section(lines: &mut Vec<String>, heading: &str, rows: Vec<Vec<String>>, style: Style) {
    if !rows.is_empty() {
        lines.extend([String::new(), style.bold(&format!("{heading} {}:", count(rows.len(), "object")))]);
        lines.extend(columns(&rows, 2).into_iter().map(|line| format!("  {line}")));
    }
}
