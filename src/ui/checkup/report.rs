//! `doctor --report`: one Markdown page.
//!
//! Whatever comes from the cluster stands in code blocks that it cannot close. Headings hold only our own words, and
//! names that were validated.

use super::{finding, what_changed};
use crate::doctor::checkup::Incident;
use crate::report::{Severity, count};
use crate::ui::style::{Style, clean};
use crate::ui::table::fence;

const TITLE: &str = "# Incident report";

impl Incident {
    /// A page that a person wrote may well have the same title, so its first block counts too.
    pub fn is_start_of_page(text: &str) -> bool {
        let lines: Vec<_> = text.lines().collect();
        matches!(lines[..], [TITLE, "", fence, subject, ..] if fence.ends_with("```text") && subject.starts_with("subject:  "))
    }

    pub fn markdown(&self) -> String {
        let plain = Style::default();
        let of = |severity| self.entries.iter().filter(|entry| entry.finding.severity == severity).count();
        let totals = format!("{}, {}", count(of(Severity::Error), "error"), count(of(Severity::Warning), "warning"));
        let mut page = vec![
            TITLE.to_owned(),
            self.block([
                format!("subject:  {}", self.subject),
                format!("context:  {}", self.context),
                format!("time:     {:.0}", self.time),
                format!("found:    {totals}"),
            ]),
            "## Findings".to_owned(),
        ];
        page.extend(self.entries.is_empty().then(|| "Nothing was found in what could be checked.".to_owned()));
        for entry in &self.entries {
            let owner = entry.namespace.iter().chain(&entry.release).cloned().collect::<Vec<_>>().join("/");
            page.push(self.block([owner].into_iter().filter(|owner| !owner.is_empty()).chain(finding(entry, plain))));
        }
        if !self.not_checked.is_empty() {
            page.extend(["## Not checked".to_owned(), self.block(self.not_checked.clone())]);
        }
        for release_report in &self.releases {
            page.push(format!(
                "## Release `{}` in `{}`",
                release_report.release.name, release_report.release.namespace
            ));
            page.extend([
                "### What changed".to_owned(),
                self.block(what_changed(&release_report.changes, usize::MAX, plain)),
            ]);
            let timeline = release_report.timeline.iter().map(|(time, what)| format!("{time:.0} {what}"));
            page.extend(["### Timeline".to_owned(), self.block(timeline)]);
            page.extend(["### Events".to_owned(), self.block(release_report.events.clone()), "### Logs".to_owned()]);
            page.extend(release_report.logs.is_empty().then(|| "No container has a log.".to_owned()));
            let log = |(source, lines): &(String, Vec<String>)| {
                self.block([vec![format!("==> {source}")], lines.clone()].concat())
            };
            page.extend(release_report.logs.iter().map(log));
        }
        page.join("\n\n") + "\n"
    }

    fn block(&self, lines: impl IntoIterator<Item = String>) -> String {
        let lines: Vec<_> = lines.into_iter().map(|line| clean(&self.secrets.hide_in_message(&line))).collect();
        if lines.concat().is_empty() { "None.".to_owned() } else { fence("text", &lines.join("\n")) }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_log_cannot_close_its_block() {
        assert_eq!(super::fence("text", "````\n# title"), "`````text\n````\n# title\n`````");
    }
}
