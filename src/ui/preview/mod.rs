//! A preview in its three forms. This file has the one for a terminal, as it is shown before a run or a question.

mod diff;
pub mod json;
mod markdown;
mod releases;

use std::collections::HashSet;

use console::measure_text_width;
pub use diff::{comparison, hunks};
use indexmap::IndexMap;
pub use markdown::{markdown, markdown_of_revisions};
pub use releases::clusters;

use super::style::{Style, clean};
use super::table::{columns, hang, wrap};
use crate::engine::{ChangeKind, Kept, Removal, Summary};
use crate::report::{abridge, count};
use crate::workflow::Outline;

const HANGING: &str = "      ";

/// What was found for each release of a run, in the words that every form of the preview uses.
struct Findings<'a>(Vec<OfRelease<'a>>);

struct OfRelease<'a> {
    /// `None` for a release that is run alone.
    name: Option<&'a str>,
    server: Option<&'a str>,
    namespace: &'a str,
    summary: &'a Summary,
}

impl OfRelease<'_> {
    fn named(&self, text: &str) -> String {
        self.name.map_or_else(|| text.to_owned(), |name| format!("{name}: {text}"))
    }
}

impl<'a> Findings<'a> {
    fn of(outline: &'a Outline) -> Self {
        let releases = outline.releases.iter().map(|one| OfRelease {
            name: outline.alone().is_none().then_some(&one.place.release),
            server: one.place.server.as_deref(),
            namespace: &one.place.namespace,
            summary: &one.summary,
        });
        Self(releases.collect())
    }

    /// Many releases may have the same thing to say.
    fn texts(&self, of: fn(&Summary) -> &[String]) -> Vec<String> {
        let mut alike = IndexMap::<_, Vec<_>>::new();
        for one in &self.0 {
            for text in of(one.summary) {
                alike.entry(text).or_default().extend(one.name);
            }
        }
        let named = |(text, names): (&String, Vec<_>)| match names.is_empty() {
            true => text.clone(),
            false => format!("{}: {text}", abridge(&names, 3)),
        };
        alike.into_iter().map(named).collect()
    }

    fn removals(&self) -> impl Iterator<Item = (&OfRelease<'a>, &Removal)> {
        self.0.iter().flat_map(|one| one.summary.removals.iter().map(move |removal| (one, removal)))
    }

    /// Each object with the reason. What one release leaves, another may delete.
    fn kept(&self) -> Vec<(String, String)> {
        let removed: HashSet<_> = self.removals().map(|(one, removal)| (one.server, &removal.id)).collect();
        let mut rows = Vec::new();
        for one in &self.0 {
            for Kept { id, reason } in &one.summary.kept {
                if self.0.len() == 1 || !removed.contains(&(one.server, id)) {
                    rows.push((one.named(&id.seen_from(one.namespace)), reason.clone()));
                }
            }
        }
        rows
    }

    /// What needs agreement, beside the deletions.
    fn sentences(&self) -> Vec<String> {
        let mut sentences = Vec::new();
        for one in &self.0 {
            if !one.summary.consequences.is_empty() {
                sentences.push(one.named(&format!("It {}.", one.summary.consequences.join(" and "))));
            }
            sentences.extend(one.summary.confirmations.iter().map(|sentence| one.named(sentence)));
        }
        sentences
    }

    fn notes(&self, caveats: Vec<String>, style: Style) -> Vec<String> {
        let notes = caveats.into_iter().chain(self.texts(|it| &it.remarks)).map(|text| (style.accent("note: "), text));
        let unread = self.texts(|it| &it.not_checked).into_iter().map(|text| (style.caution("not checked: "), text));
        notes.chain(unread).flat_map(|(lead, text)| hang(&lead, &text, clean, style)).collect()
    }

    /// All that is deleted, destroyed and kept.
    fn lists(&self, style: Style) -> Vec<String> {
        let mut lines = Vec::new();
        for (is_data, heading) in [(false, "Deletes"), (true, "Destroys data in")] {
            let rows = self.removals().filter(|(_, removal)| removal.is_data == is_data).map(|(one, removal)| {
                let object = format!("- {}", one.named(&removal.id.seen_from(one.namespace)));
                (style.bad(&object), removal.detail.clone().unwrap_or_default())
            });
            lines.extend(section(heading, rows.collect(), clean, style));
        }
        let kept = self.kept().into_iter().map(|(object, reason)| (style.good(&format!("= {object}")), reason));
        lines.extend(section("Keeps", kept.collect(), |reason| style.dim(reason), style));
        for sentence in self.sentences() {
            lines.extend([String::new(), style.bold(&sentence)]);
        }
        lines
    }
}

pub fn lines(outline: &Outline, style: Style) -> Vec<String> {
    if let Some(one) = outline.alone() {
        return of_release(&one.summary, &one.place.namespace, style);
    }
    let mut lines = vec![format!("{} {}", style.bold(&outline.heading.phase), style.bold(&outline.heading.title()))];
    lines.extend(clusters(outline.releases.iter(), style).iter().map(|line| format!("  {line}")));
    lines.push(String::new());
    lines.extend(super::table::fitted(releases::table_of(outline, style), style));
    let findings = Findings::of(outline);
    let notes = findings.notes(releases::caveats(outline), style);
    if !notes.is_empty() {
        lines.push(String::new());
    }
    [lines, notes, findings.lists(style), vec![String::new()]].concat()
}

pub fn of_release(summary: &Summary, namespace: &str, style: Style) -> Vec<String> {
    let findings = Findings(vec![OfRelease { name: None, server: None, namespace, summary }]);
    // A note may hold a command, which has to stay on one line to be pasted.
    let mut lines = findings.notes(Vec::new(), Style { columns: None, ..style });
    lines.extend(summary.chart.iter().map(|chart| clean(&format!("  chart {chart}"))));
    let [create, update, unchanged] =
        [ChangeKind::Create, ChangeKind::Update, ChangeKind::Unchanged].map(|it| summary.count(it));
    if let Some(totals) = totals([(create, "to create"), (update, "to update"), (unchanged, "unchanged")]) {
        lines.push(format!("  {totals}"));
    }
    lines.extend(findings.lists(style));
    if summary.destroys() || !summary.kept.is_empty() {
        lines.push(String::new());
    }
    lines
}

/// Those that are not zero, if there are any.
fn totals(all: [(usize, &str); 3]) -> Option<String> {
    let totals: Vec<_> =
        all.iter().filter(|(number, _)| *number > 0).map(|(number, words)| format!("{number} {words}")).collect();
    (!totals.is_empty()).then(|| totals.join(", "))
}

/// Objects, each with a remark beside it, or under it where the terminal is too narrow for that.
fn section(heading: &str, rows: Vec<(String, String)>, paint: impl Fn(&str) -> String, style: Style) -> Vec<String> {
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
