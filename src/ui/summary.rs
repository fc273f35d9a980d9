//! A preview, as it is shown before a run or a question.

use console::measure_text_width;

use super::style::{Style, clean};
use super::table::{columns, wrap};
use crate::engine::{ChangeKind, Kept, Removal, Summary};
use crate::report::count;

const HANGING: &str = "      ";

pub fn lines(summary: &Summary, namespace: &str, style: Style) -> Vec<String> {
    let mut lines: Vec<_> =
        summary.remarks.iter().map(|remark| format!("{} {}", style.accent("note:"), clean(remark))).collect();
    lines.extend(summary.not_checked.iter().map(|read| format!("{} {}", style.caution("not checked:"), clean(read))));
    let kinds =
        [(ChangeKind::Create, "to create"), (ChangeKind::Update, "to update"), (ChangeKind::Unchanged, "unchanged")];
    let totals = kinds.into_iter().map(|(kind, words)| (summary.count(kind), words)).filter(|(number, _)| *number > 0);
    let totals: Vec<_> = totals.map(|(number, words)| format!("{number} {words}")).collect();
    lines.extend((!totals.is_empty()).then(|| format!("  {}", totals.join(", "))));

    for (is_data, heading) in [(false, "Deletes"), (true, "Destroys data in")] {
        let removals = summary.removals.iter().filter(|removal| removal.is_data == is_data);
        let row = |removal: &Removal| {
            (style.bad(&format!("- {}", removal.id.seen_from(namespace))), removal.detail.clone().unwrap_or_default())
        };
        lines.extend(section(heading, removals.map(row).collect(), clean, style));
    }
    let row = |kept: &Kept| (style.good(&format!("= {}", kept.id.seen_from(namespace))), kept.reason.clone());
    lines.extend(section("Keeps", summary.kept.iter().map(row).collect(), |reason| style.dim(reason), style));
    if !summary.consequences.is_empty() {
        lines.extend([String::new(), style.bold(&format!("It {}.", summary.consequences.join(" and ")))]);
    }
    lines.extend(summary.confirmations.iter().flat_map(|sentence| [String::new(), style.bold(&clean(sentence))]));
    lines.extend((summary.destroys() || !summary.kept.is_empty()).then(String::new));
    lines
}

/// Objects, each with a remark beside it, or under it where the terminal is too narrow for that.
pub(super) fn section(
    heading: &str,
    rows: Vec<(String, String)>,
    paint: impl Fn(&str) -> String,
    style: Style,
) -> Vec<String> {
    if rows.is_empty() {
        return Vec::new();
    }
    let mut lines = vec![String::new(), style.bold(&format!("{heading} {}:", count(rows.len(), "object")))];
    let cells: Vec<_> = rows.iter().map(|(object, remark)| vec![format!("  {object}"), paint(remark)]).collect();
    let table = columns(&cells, 2);
    match style.columns.filter(|width| table.iter().any(|line| measure_text_width(line) > *width)) {
        None => lines.extend(table),
        Some(width) => {
            for (object, remark) in rows {
                lines.push(format!("  {object}"));
                let below = wrap(&clean(&remark), width.saturating_sub(HANGING.len()));
                lines.extend(below.iter().map(|line| format!("{HANGING}{}", paint(line))));
            }
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remark_goes_under_its_object_only_where_it_would_not_fit_beside_it() {
        let at = |columns| {
            let rows = vec![("= claim/data".to_owned(), "data: 1Gi, on the volume pvc-1234".to_owned())];
            section("Keeps", rows, clean, Style { columns, ..Style::default() }).split_off(2)
        };
        assert_eq!(at(None), ["  = claim/data  data: 1Gi, on the volume pvc-1234"]);
        assert_eq!(at(Some(80)), at(None));
        assert_eq!(at(Some(32)), ["  = claim/data", "      data: 1Gi, on the volume", "      pvc-1234"]);
    }
}
