//! A release's status in the rows of one screen, for `status --watch`. What is wrong gets the room first.

use super::releases::{Standing, StatusView, since};
use super::style::{Style, clean};
use super::table::{hang, shortened};
use super::{findings, tree};

pub fn lines(view: &StatusView, rows: usize, style: Style) -> Vec<String> {
    let (name, namespace, revision, update) = match &view.standing {
        Standing::Unread(release) => (&release.name, &release.namespace, String::new(), String::new()),
        Standing::Recorded(row) => (
            &row.name,
            &row.namespace,
            format!("  revision {}, {}", row.revision, style.status(row.status)),
            format!(", updated {} ago: {}", since(row.updated), row.details),
        ),
    };
    let mut lines = vec![
        format!("{}  {}{revision}", style.bold(name), tree::verdict(view.verdict, style)),
        style.dim(&format!("namespace {namespace}{update}")),
    ];
    if let Some(run) = &view.under_way {
        lines.extend(hang(&style.accent("▸ under way: "), run, clean, style));
    }
    let headlines = view.findings.iter().flat_map(|entry| findings::headline(&entry.finding, style));
    lines.extend(shortened(headlines.collect(), rows / 3, ["", "lines of findings"], style));
    if !view.findings.is_empty() {
        lines.push(style.dim(&format!("fixes: kubectl lifecycle doctor {name} -n {namespace}")));
    }
    let gaps = view.not_checked.iter().flat_map(|gap| hang(&style.caution("not checked: "), gap, clean, style));
    lines.extend(shortened(gaps.collect(), 3, ["", "lines of what was not checked"], style));
    lines.push(String::new());
    lines.extend(tree::within(&view.tree, rows.saturating_sub(lines.len()), style));
    lines
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::doctor::checkup::live::{Assessment, samples};

    #[test]
    fn a_large_release_fits_80_by_24_with_its_finding_and_the_whole_cause() {
        let shop = samples::assessments().into_iter().find(|one| one.release().is_some_and(|id| id.name == "shop"));
        let mut shop = Assessment::clone(&shop.unwrap());
        shop.tree[0].children[0].health.cause = Some(format!("{} the end", "a long cause".repeat(9)));
        let settings = shop.tree[1].clone();
        shop.tree.extend(vec![settings; 60]);
        let style = Style { columns: Some(80), rows: Some(23), ..Style::default() };
        let lines = crate::ui::status(&StatusView::of(&shop, "").unwrap(), style);
        assert_eq!(lines.len(), 23);
        assert!(lines.iter().all(|line| console::measure_text_width(line) <= 80), "{lines:#?}");
        for wanted in ["✗ unhealthy", "error[unready]", "pod/web-1-a", "the end", "more lines"] {
            assert!(lines.iter().any(|line| line.contains(wanted)), "{wanted}: {lines:#?}");
        }
    }
}
