//! A diff as a pull request comment. All text from manifests goes in fenced blocks that it cannot close.

use super::style::clean;
use crate::engine::{Diff, Edit, ObjectDiff};
use crate::report::Failure;

/// GitHub takes 65,536 characters. The rest is for a pipeline's own words.
const MAX_BYTES: usize = 60_000;
/// So that one large object does not push out all the others.
const MAX_OBJECT_BYTES: usize = 12_000;
const MAX_LISTED: usize = 100;

/// `refusal` is why the run would not start.
pub fn markdown(heading: &str, diff: &Diff, refusal: Option<&Failure>) -> String {
    page(heading, diff, refusal, Vec::new())
}

/// `releases` are the lines of a stack's table.
pub(super) fn page(heading: &str, diff: &Diff, refusal: Option<&Failure>, releases: Vec<String>) -> String {
    let Diff { create, update, delete, unchanged, .. } = diff;
    let mut page = format!(
        "### {}\n\n**{delete} to delete**, {create} to create, {update} to update, {unchanged} unchanged\n\n",
        code(heading)
    );
    let mut list = |title: &str, lines: Vec<String>| {
        if !lines.is_empty() {
            let more = (lines.len() > MAX_LISTED).then(|| format!("and {} more", lines.len() - MAX_LISTED));
            let text = lines.into_iter().take(MAX_LISTED).chain(more).collect::<Vec<_>>().join("\n");
            page.push_str(&format!("**{title}**\n\n{}\n", fenced("text", &text, MAX_BYTES / 6)));
        }
    };
    let (deleted, others): (Vec<_>, Vec<_>) = diff.objects.iter().partition(|object| object.change == Edit::Delete);
    list(
        "The run would be refused",
        refusal.iter().flat_map(|failure| [&failure.message].into_iter().chain(&failure.details)).cloned().collect(),
    );
    list(
        "Deletes",
        deleted
            .iter()
            .map(|object| format!("{}{}", object.object, if object.data { " (destroys data)" } else { "" }))
            .collect(),
    );
    list("Releases", releases);
    list("Runs these hooks", diff.hooks_to_run.clone());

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
    let longest = body.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{body}\n{fence}\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn object(name: &str, change: Edit, diff: &str) -> ObjectDiff {
        ObjectDiff { object: name.into(), namespace: None, change, validated: true, data: false, diff: diff.into() }
    }

    #[test]
    fn a_manifest_cannot_close_its_block() {
        let diff = Diff { objects: vec![object("</code>`a`", Edit::Create, " ````\n</details>")], ..Diff::default() };
        let page = markdown("update app", &diff, None);
        assert!(page.contains("`````diff\n ````\n</details>\n`````\n") && !page.contains("</code>`a`"), "{page}");
    }

    #[test]
    fn a_large_diff_is_cut_to_fit_and_its_deletions_come_first() {
        let mut objects = vec![object("ConfigMap/new", Edit::Create, &"+é\n".repeat(20_000)); 20];
        objects.push(object("Service/old", Edit::Delete, "-gone"));
        let page = markdown("update app", &Diff { objects, ..Diff::default() }, None);
        assert!(page.len() < 65_000 && page.contains("more objects do not fit"));
        assert!(page.find("-gone") < page.find("ConfigMap/new") && page.contains("-gone"));
    }
}
