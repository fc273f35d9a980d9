//! Every relative link leads to a file, and every anchor to a heading.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::page::{Page, ROOT};

/// The targets of inline links and of link definitions, with their lines.
fn links(page: &Page) -> Vec<(usize, String)> {
    let mut found = Vec::new();
    for (number, line) in &page.prose {
        let outside_code: String = line.split('`').step_by(2).collect();
        let inline = outside_code.split("](").skip(1).filter_map(|rest| rest.split([')', ' ']).next());
        let defined = outside_code.strip_prefix('[').and_then(|rest| Some(rest.split_once("]: ")?.1));
        found.extend(inline.chain(defined).map(|target| (*number, target.to_owned())));
    }
    found.retain(|(_, target)| !target.contains("://"));
    found
}

/// As GitHub names them.
fn anchors(page: &Page) -> BTreeSet<String> {
    let mut anchors = BTreeSet::new();
    for (_, line) in &page.prose {
        let Some(title) = line.strip_prefix('#').and_then(|rest| rest.trim_start_matches('#').strip_prefix(' ')) else {
            continue;
        };
        let mut name = title.trim().to_lowercase().replace(' ', "-");
        name.retain(|letter| letter.is_alphanumeric() || "-_".contains(letter));
        let numbered = (1..).map(|count| format!("{name}-{count}"));
        let free = [name.clone()].into_iter().chain(numbered).find(|name| !anchors.contains(name));
        anchors.extend(free);
    }
    anchors
}

/// `None` if there is no such file.
fn destination(page: &Page, target: &str) -> Option<PathBuf> {
    let own = Path::new(ROOT).join(&page.path);
    let file = target.split('#').next().filter(|file| !file.is_empty());
    file.map_or(own.clone(), |file| own.with_file_name(file)).canonicalize().ok()
}

fn broken(pages: &[Page]) -> Vec<String> {
    let resolves = |page: &Page, target: &str| match (destination(page, target), target.split_once('#')) {
        (None, _) => false,
        (Some(_), None) => true,
        (file, Some((_, anchor))) => {
            pages.iter().any(|other| destination(other, "") == file && anchors(other).contains(anchor))
        }
    };
    let of_page = |page: &Page| -> Vec<String> {
        let broken = links(page).into_iter().filter(|(_, target)| !resolves(page, target));
        broken.map(|(line, target)| format!("{}: {target}", page.place(line))).collect()
    };
    pages.iter().flat_map(of_page).collect()
}

#[test]
fn every_link_and_anchor_resolves() {
    let broken = broken(&Page::all());
    assert!(broken.is_empty(), "these links lead nowhere:\n{}", broken.join("\n"));
}

#[test]
fn the_readme_links_to_every_page() {
    let pages = Page::all();
    let (readme, others) = pages.split_first().unwrap();
    let linked: Vec<_> = links(readme).iter().map(|(_, target)| destination(readme, target)).collect();
    let missing: Vec<_> =
        others.iter().filter(|page| !linked.contains(&destination(page, ""))).map(|page| &page.path).collect();
    assert!(missing.is_empty(), "README.md does not link to {missing:?}");
}

#[test]
fn a_missing_file_or_heading_is_noticed() {
    let text = "# `helm --wait` hangs?\n# Twice\n# Twice\n\
                [a](#helm---wait-hangs) [b](#twice-1) [`c`](LICENSE) [d](https://example.com) `[e](code)`\n\
                [f](#twice-2) [g](gone.md) [h](LICENSE#twice)\n\
                [i]: lost.md\n";
    assert_eq!(
        broken(&[Page::parse("README.md", text)]),
        ["README.md:5: #twice-2", "README.md:5: gone.md", "README.md:5: LICENSE#twice", "README.md:6: lost.md"]
    );
}
