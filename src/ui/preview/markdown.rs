//! A diff as a pull request comment. All text from manifests goes in fenced blocks that it cannot close.

use super::{Findings, releases};
use crate::engine::{Diff, DiffKind, ObjectDiff};
use crate::ui::style::{Style, clean};
use crate::ui::table::fence;
use crate::workflow::Outline;

/// GitHub takes 65,536 characters. The rest is for a pipeline's own words.
const MAX_BYTES: usize = 60_000;
/// So that one large object does not push out all the others.
const MAX_OBJECT_BYTES: usize = 12_000;
const MAX_LISTED: usize = 100;

/// The outline must be that of a dry run.
pub fn markdown(outline: &Outline) -> String {
    let (findings, diff, phase) = (Findings::of(outline), outline.diff(), &outline.heading.phase);
    let (heading, releases) = match outline.alone() {
        Some(one) => (format!("{phase} {} in {}", one.place.release, one.place.namespace), Vec::new()),
        None => (format!("{phase} {}", outline.heading.title()), releases::table_of(outline, Style::default())),
    };
    let deletions = findings.removals().map(|(one, removal)| {
        let (data, detail) = (if removal.is_data { " (destroys data)" } else { "" }, removal.detail.as_ref());
        one.named(&format!("{}{data}{}", removal.id, detail.map(|detail| format!("  {detail}")).unwrap_or_default()))
    });
    let lints = outline.findings.iter().chain(outline.releases.iter().flat_map(|one| &one.summary.findings));
    let lints = lints.map(|finding| format!("{}: {}", finding.rule, finding.message)).collect();
    let refusal = outline.refusal.iter().flat_map(|failure| [&failure.message].into_iter().chain(&failure.details));
    let lists = vec![
        ("The run would be refused", refusal.cloned().collect()),
        ("Deletes", deletions.collect()),
        ("Needs agreement", findings.sentences()),
        ("Keeps", findings.kept().into_iter().map(|(object, reason)| format!("{object}  {reason}")).collect()),
        ("Warnings", [findings.texts(|it| &it.warnings), outline.warnings.clone(), lints].concat()),
        ("Not checked", findings.texts(|it| &it.not_checked)),
        ("Releases", releases),
        ("Chart", Vec::from_iter(outline.alone().and_then(|one| Some(one.chart.as_ref()?.to_string())))),
        ("Notes", [releases::caveats(outline), findings.texts(|it| &it.remarks)].concat()),
        ("Runs these hooks", diff.hooks_to_run.clone()),
    ];
    page(&heading, &diff, lists)
}

pub fn markdown_of_revisions(heading: &str, diff: &Diff) -> String {
    let deleted = diff.objects.iter().filter(|object| object.change == DiffKind::Delete);
    page(heading, diff, vec![("Deletes", deleted.map(|object| object.object.clone()).collect())])
}

/// Each of the `lists` has a title, and is left out if it has no lines.
fn page(heading: &str, diff: &Diff, mut lists: Vec<(&str, Vec<String>)>) -> String {
    let Diff { create, update, delete, unchanged, .. } = diff;
    let mut page = format!(
        "### {}\n\n**{delete} to delete**, {create} to create, {update} to update, {unchanged} unchanged\n\n",
        code(heading)
    );
    lists.retain(|(_, lines)| !lines.is_empty());
    let room = MAX_BYTES * 2 / 3 / lists.len().max(4);
    for (title, mut lines) in lists {
        if lines.len() > MAX_LISTED {
            let more = lines.split_off(MAX_LISTED).len();
            lines.push(format!("and {more} more"));
        }
        page.push_str(&format!("**{title}**\n\n{}\n", fenced("text", &lines.join("\n"), room)));
    }

    let (deleted, others): (Vec<_>, Vec<_>) = diff.objects.iter().partition(|object| object.change == DiffKind::Delete);
    let objects = deleted.into_iter().chain(others).map(|object| (object, ""));
    let mut left_out = 0;
    for (object, kind) in objects.chain(diff.hooks.iter().map(|hook| (hook, " the hook"))) {
        let section = collapsible(object, kind);
        if left_out == 0 && page.len() + section.len() <= MAX_BYTES { page.push_str(&section) } else { left_out += 1 }
    }
    page.extend((left_out > 0).then(|| {
        format!("The diffs of {left_out} more objects do not fit here. `kubectl lifecycle diff` prints them all.\n")
    }));
    page
}

fn collapsible(object: &ObjectDiff, kind: &str) -> String {
    let caveat = if object.validated { "" } else { ", not validated" };
    let body = fenced("diff", &object.diff, MAX_OBJECT_BYTES);
    format!(
        "<details><summary>{}{kind} {}{caveat}</summary>\n\n{body}\n</details>\n\n",
        object.change,
        code(&object.object)
    )
}

/// Character references mean nothing to Markdown or to HTML.
fn code(text: &str) -> String {
    let escaped = |c: char| {
        if c.is_ascii_alphanumeric() || " -./".contains(c) { c.to_string() } else { format!("&#{};", u32::from(c)) }
    };
    format!("<code>{}</code>", clean(text).chars().take(300).map(escaped).collect::<String>())
}

fn fenced(language: &str, text: &str, most: usize) -> String {
    let mut body = text.lines().map(clean).collect::<Vec<_>>().join("\n");
    if body.len() > most {
        body.truncate(body.floor_char_boundary(most));
        body.push_str("\n... (cut)");
    }
    fence(language, &body) + "\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    fn object(name: &str, change: DiffKind, diff: &str) -> ObjectDiff {
        ObjectDiff { object: name.into(), namespace: None, change, validated: true, data: false, diff: diff.into() }
    }

    #[test]
    fn a_manifest_cannot_close_its_block() {
        let diff =
            Diff { objects: vec![object("</code>`a`", DiffKind::Create, " ````\n</details>")], ..Diff::default() };
        let page = markdown_of_revisions("update app", &diff);
        assert!(page.contains("`````diff\n ````\n</details>\n`````\n") && !page.contains("</code>`a`"), "{page}");
    }

    #[test]
    fn a_large_diff_is_cut_to_fit_and_its_deletions_come_first() {
        let mut objects = vec![object("ConfigMap/new", DiffKind::Create, &"+é\n".repeat(20_000)); 20];
        objects.push(object("Service/old", DiffKind::Delete, "-gone"));
        let page = markdown_of_revisions("update app", &Diff { objects, ..Diff::default() });
        assert!(page.len() < 65_000 && page.contains("more objects do not fit"));
        assert!(page.find("-gone") < page.find("ConfigMap/new") && page.contains("-gone"));
    }
}
