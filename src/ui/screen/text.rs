//! What the tabs say. It is what the commands print, from the same code.

use super::page::{ReleasePage, Tab};
use crate::doctor::Entry;
use crate::doctor::checkup::live::{Assessment, HealthVerdict};
use crate::doctor::hooks::HookRow;
use crate::doctor::revisions::between;
use crate::manifest::yaml;
use crate::release::ReleaseVersion;
use crate::report::{Failure, Result};
use crate::ui::revisions::revision_diff;
use crate::ui::{self, Style, clean, plain};

pub fn of_tab(page: &ReleasePage, style: Style) -> Vec<String> {
    let said = |words: &str| vec![style.dim(words)];
    let text = || match page.tab {
        Tab::Overview | Tab::Log => Ok(Vec::new()),
        Tab::Findings => Ok(findings(&page.assessment, &page.flags, style)),
        Tab::Events => Ok(match page.events.clone().transpose()? {
            None => said("Reading the events…"),
            Some(events) if events.is_empty() => said("It has no recent events."),
            Some(events) => ui::events(&Vec::from_iter(events.into_iter().rev()), style),
        }),
        Tab::Hooks => Ok(match page.hooks.as_deref() {
            None => said("Reading the hooks…"),
            Some([]) => said("It has no hooks."),
            Some(rows) => hooks(page, rows, style),
        }),
        Tab::History => match page.compared() {
            Some((from, to)) => {
                Ok(revision_diff(&between(&version(page, Some(from))?, &version(page, Some(to))?)?, style))
            }
            None if page.hooks.is_none() => Ok(said("Reading the earlier revisions…")),
            None => Ok(said("No earlier revision is kept to compare it with.")),
        },
        Tab::Values => Ok(match version(page, page.revision())?.masked().spec.values.clone() {
            values if values.is_empty() => said("It was given no values."),
            values => document(&yaml::to_string(&values.into()), style),
        }),
        Tab::Yaml => Ok(match page.yaml.as_ref().and_then(|(_, text)| text.clone()).transpose()? {
            None => said("Reading…"),
            Some(text) => document(&text, style),
        }),
        Tab::Manifests => {
            let spec = version(page, page.revision())?.masked().spec;
            let hooks = spec.hooks.iter().map(|hook| format!("# hook: {}\n{}", hook.events.join(", "), hook.manifest));
            Ok([spec.manifest.clone()].into_iter().chain(hooks).flat_map(|text| document(&text, style)).collect())
        }
    };
    text().unwrap_or_else(|failure: Failure| plain::failure(&failure, style))
}

fn version(page: &ReleasePage, revision: Option<u32>) -> Result<ReleaseVersion> {
    page.assessment.history.as_ref().ok_or_else(|| Failure::failed("there is no record"))?.version(revision)
}

fn document(text: &str, style: Style) -> Vec<String> {
    text.lines()
        .map(|line| if line == "---" || line.starts_with('#') { style.dim(line) } else { clean(line) })
        .collect()
}

/// The table of `hooks list`, or two lines a hook where that would not fit.
fn hooks(page: &ReleasePage, rows: &[HookRow], style: Style) -> Vec<String> {
    let table = ui::hooks(rows, &page.assessment.subject, style);
    if style.columns.is_none_or(|columns| table.iter().all(|line| console::measure_text_width(line) <= columns)) {
        return table;
    }
    let heads = ui::hook_choices(rows, &page.assessment.subject).into_iter().zip(rows);
    let both = heads.flat_map(|(head, row)| {
        let last = row.last_result.map(|result| format!("last result {result}"));
        let policy = Some(row.delete_policies.join(",")).filter(|policy| !policy.is_empty());
        let facts = [Some(row.events.join(",")), Some(format!("weight {}", row.weight)), policy, last];
        [head, style.dim(&format!("  {}", Vec::from_iter(facts.into_iter().flatten()).join("; ")))]
    });
    both.collect()
}

fn findings(assessment: &Assessment, flags: &str, style: Style) -> Vec<String> {
    let mut lines = Vec::new();
    for one in &assessment.findings {
        let Entry { mut finding, fixes, advice, .. } = one.entry(flags);
        let fixes = fixes.into_iter().flat_map(|offer| [offer.title, format!("$ {}", offer.command)]);
        finding.fix = Vec::from_iter(fixes.chain(advice)).join("\n");
        finding.evidence.extend(one.effects.iter().map(|effect| format!("effect: {effect}")));
        lines.extend(ui::findings(&[finding], style));
    }
    if lines.is_empty() {
        let words = match assessment.verdict {
            HealthVerdict::Checking => "Checking…",
            _ if assessment.not_checked.is_empty() => "There are no findings.",
            _ => "Nothing is wrong in what could be read, which was not everything.",
        };
        lines.extend([style.dim(words), String::new()]);
    }
    if let Some(changes) = &assessment.changes {
        lines.push(style.bold(&format!("What changed in revision {}:", changes.revision)));
        lines.extend(changes.summary.iter().map(|line| format!("  {}", clean(line))));
        lines.extend((!changes.edits.is_empty()).then(|| style.bold("Edited since:")));
        lines.extend(changes.edits.iter().map(|edit| format!("  {}", clean(&edit.to_string()))));
        lines.push(String::new());
    }
    lines.extend(assessment.not_checked.iter().map(|gap| not_checked(gap, style)));
    lines
}

/// The findings in a few lines: the run under way, each headline, and what was not checked.
pub fn brief(assessment: &Assessment, style: Style) -> Vec<String> {
    let run = assessment.run_under_way().map(|run| format!("{} {}", style.accent("▸ under way:"), clean(&run)));
    let headlines = assessment.problems().flat_map(|one| ui::findings::headline(&one.entry("").finding, style));
    let gaps = assessment.not_checked.iter().take(1).map(|gap| not_checked(gap, style));
    run.into_iter().chain(headlines).chain(gaps).collect()
}

pub fn not_checked(gap: &str, style: Style) -> String {
    format!("{} {}", style.caution("not checked:"), clean(gap))
}
