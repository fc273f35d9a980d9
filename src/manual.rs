//! Keeps the generated pages and tables in `docs/` equal to the registries that they describe. `LIFECYCLE_REGENERATE=1` rewrites them.

use std::path::{Path, PathBuf};

/// The table is the one on the page that has these headings.
pub fn check_table(page: &str, headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) {
    let line = |cells: Vec<String>| {
        cells.iter().map(|cell| format!("| {} ", cell.replace('|', "\\|")).replace("|  ", "| ")).collect::<String>()
            + "|\n"
    };
    let head = line(headings.iter().map(ToString::to_string).collect());
    let table = format!("{head}{}|\n{}", "|---".repeat(headings.len()), rows.into_iter().map(line).collect::<String>());

    let text = std::fs::read_to_string(path_of(page)).unwrap();
    let (before, rest) = text.split_at(text.find(&head).unwrap_or_else(|| panic!("{page} has no table {head}")));
    let after: String = rest.split_inclusive('\n').skip_while(|line| line.starts_with('|')).collect();
    check_page(page, &format!("{before}{table}{after}"));
}

pub fn check_page(page: &str, fresh: &str) {
    if std::env::var_os("LIFECYCLE_REGENERATE").is_some() {
        return std::fs::write(path_of(page), fresh).unwrap();
    }
    let is_fresh = std::fs::read_to_string(path_of(page)).is_ok_and(|text| text == fresh);
    assert!(is_fresh, "docs/{page} is stale: run this test again with LIFECYCLE_REGENERATE=1");
}

fn path_of(page: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("docs").join(page)
}
