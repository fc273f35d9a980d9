//! Text in aligned columns, and in lines that fit.

use std::borrow::Cow;

use console::measure_text_width;

use super::{Style, clean};

/// A table as kubectl prints one. The cells may be coloured, and must be [clean].
pub fn table(headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> Vec<String> {
    let headings = headings.iter().map(|heading| (*heading).to_owned()).collect();
    columns(&[headings].into_iter().chain(rows).collect::<Vec<_>>(), 3)
}

pub fn columns(rows: &[Vec<String>], gap: usize) -> Vec<String> {
    let width =
        |column: usize| rows.iter().filter_map(|row| row.get(column)).map(|cell| measure_text_width(cell)).max();
    let widths: Vec<usize> = (0..).map_while(width).collect();
    let line = |row: &Vec<String>| {
        let padded = row
            .iter()
            .zip(&widths)
            .map(|(cell, width)| format!("{cell}{}", " ".repeat(width + gap - measure_text_width(cell))));
        padded.collect::<String>().trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}

/// On a terminal, a row that is too long is cut, where wrapping would break the table.
pub fn fitted(lines: Vec<String>, style: Style) -> Vec<String> {
    let fit =
        |line: String| style.columns.map_or(line.clone(), |most| console::truncate_str(&line, most, "…").into_owned());
    lines.into_iter().map(fit).collect()
}

/// At most that many lines, of which the last says how many `things` were left out.
pub fn shortened(mut lines: Vec<String>, most: usize, [indent, things]: [&str; 2], style: Style) -> Vec<String> {
    if lines.len() > most.max(1) {
        let hidden = lines.split_off(most.saturating_sub(1)).len();
        lines.push(style.dim(&format!("{indent}… {hidden} more {things}")));
    }
    lines
}

/// A Markdown code block that its text cannot close.
pub fn fence(language: &str, text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{text}\n{fence}")
}

/// Breaks [clean] text at its spaces.
pub fn wrap(text: &str, width: usize) -> Vec<String> {
    textwrap::wrap(text.trim(), words_whole(width))
        .into_iter()
        .filter(|line| !line.is_empty())
        .map(Into::into)
        .collect()
}

/// `text` after its `lead`, which may be coloured. On a terminal, what does not fit goes on in indented lines.
pub fn hang(lead: &str, text: &str, paint: impl Fn(&str) -> String, style: Style) -> Vec<String> {
    const LONGEST_LABEL: usize = 8;
    let (text, taken) = (clean(text), measure_text_width(lead));
    let Some(width) = style.columns.filter(|width| taken + measure_text_width(&text) > *width) else {
        return vec![format!("{lead}{}", paint(&text))];
    };
    // Under a short label the text lines up. Elsewhere the indent alone shows that a line goes on.
    let is_labelled = taken <= LONGEST_LABEL && !lead.trim().is_empty();
    let (first, indent) = (" ".repeat(taken), " ".repeat(if is_labelled { taken } else { 4 }));
    let options = words_whole(width).initial_indent(&first).subsequent_indent(&indent);
    let line = |(index, line): (usize, Cow<'_, str>)| match index {
        0 => format!("{lead}{}", paint(line.get(taken..).unwrap_or_default())),
        _ => format!("{indent}{}", paint(line.trim_start())),
    };
    textwrap::wrap(&text, options).into_iter().enumerate().map(line).collect()
}

/// A name is never split, so that it can be copied.
fn words_whole(width: usize) -> textwrap::Options<'static> {
    textwrap::Options::new(width).break_words(false).word_splitter(textwrap::WordSplitter::NoHyphenation)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_text_hangs_under_its_lead_on_a_terminal_alone() {
        let at = |columns| hang("note: ", "Helm leaves no sign of life", clean, Style { columns, ..Style::default() });
        assert_eq!(at(None), ["note: Helm leaves no sign of life"]);
        assert_eq!(at(Some(22)), ["note: Helm leaves no", "      sign of life"]);
    }
}
