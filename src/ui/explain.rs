//! The explanations of rules, guards and steps.

use super::style::{Style, clean};
use super::table::{columns, wrap};

/// Longer lines of prose are hard to read, however wide the terminal.
const MAX_WIDTH: usize = 100;

/// Names with their summaries, under a heading.
pub fn index<'a>(heading: &str, rows: impl Iterator<Item = (&'a str, &'a str)>, style: Style) -> Vec<String> {
    let rows: Vec<_> = rows.map(|(name, summary)| vec![format!("  {}", style.accent(name)), clean(summary)]).collect();
    [vec![style.bold(&format!("{heading}:"))], columns(&rows, 2)].concat()
}

/// Each section is a heading and its Markdown.
pub fn page(title: &str, sections: &[(&str, String)], style: Style) -> Vec<String> {
    let style = Style { columns: Some(style.columns.map_or(MAX_WIDTH, |columns| columns.min(MAX_WIDTH))), ..style };
    let mut lines = vec![style.bold(title)];
    for (heading, text) in sections {
        lines.extend([String::new(), style.bold(&format!("{heading}:"))]);
        lines.extend(blocks(text, style).join(&String::new()));
    }
    lines
}

/// Code stays as it is, so that it can be copied. Paragraphs and list items are wrapped again.
fn blocks(markdown: &str, style: Style) -> Vec<Vec<String>> {
    let paragraph = |text: &str| {
        let (lead, items) = text.strip_prefix("- ").map_or(("  ", text), |items| ("  - ", items));
        let indented = |item: &str| {
            let width = style.columns.unwrap_or(MAX_WIDTH).saturating_sub(lead.len());
            let lines = wrap(&Vec::from_iter(item.split_whitespace()).join(" "), width);
            let leads = [lead.to_owned()].into_iter().chain(std::iter::repeat(" ".repeat(lead.len())));
            leads.zip(lines).map(|(lead, line)| lead + &line).collect::<Vec<_>>()
        };
        items.split("\n- ").flat_map(indented).collect()
    };
    let block = |(index, text): (usize, &str)| match index % 2 {
        0 => text.split("\n\n").map(str::trim).filter(|text| !text.is_empty()).map(paragraph).collect(),
        _ => vec![text.lines().skip(1).map(|line| format!("    {}", style.accent(line))).collect()],
    };
    markdown.split("```").enumerate().flat_map(block).collect()
}
