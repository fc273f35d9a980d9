//! Text in aligned columns.

use console::measure_text_width;

/// A table as kubectl prints one. The cells may be coloured, and must be [clean](super::clean).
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

/// Breaks [clean](super::clean) text at its spaces. A name is never split, so that it can be copied.
pub fn wrap(text: &str, width: usize) -> Vec<String> {
    let options = textwrap::Options::new(width).break_words(false).word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::wrap(text.trim(), options).into_iter().filter(|line| !line.is_empty()).map(Into::into).collect()
}
