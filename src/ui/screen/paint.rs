//! From the text that the commands print to the cells of the screen.
//!
//! Only colour gets through. Every other escape and control character is dropped, so no text can move the cursor.

use console::AnsiCodeIterator;
use ratatui::style::{Color, Modifier, Style};
use ratatui::text::{Line, Span};

use crate::ui::clean;

/// The usual yellow and cyan fade on white. These two show on a light background and on a dark one.
const AMBER: Color = Color::Indexed(166);
const BLUE: Color = Color::Indexed(32);

#[derive(Clone, Copy)]
pub struct Glyph {
    pub letter: char,
    pub style: Style,
}

impl Glyph {
    fn width(self) -> usize {
        textwrap::core::display_width(self.letter.encode_utf8(&mut [0; 4]))
    }
}

pub fn glyphs(text: &str) -> Vec<Glyph> {
    let (mut style, mut all) = (Style::new(), Vec::new());
    for (piece, is_escape) in AnsiCodeIterator::new(text) {
        style = match piece {
            "\x1b[0m" => Style::new(),
            "\x1b[1m" => style.add_modifier(Modifier::BOLD),
            "\x1b[2m" => style.add_modifier(Modifier::DIM),
            "\x1b[31m" => style.fg(Color::Red),
            "\x1b[32m" => style.fg(Color::Green),
            "\x1b[33m" => style.fg(AMBER),
            "\x1b[36m" => style.fg(BLUE),
            _ => style,
        };
        if !is_escape {
            all.extend(clean(piece).chars().map(|letter| Glyph { letter, style }));
        }
    }
    all
}

/// Ends with an ellipsis if it is too wide.
pub fn cut(glyphs: &[Glyph], width: usize) -> Line<'static> {
    if fitting(glyphs, width) == glyphs.len() {
        return joined(glyphs);
    }
    let mut line = joined(&glyphs[..fitting(glyphs, width.saturating_sub(1))]);
    line.push_span("…");
    line
}

pub fn line(text: &str, width: usize) -> Line<'static> {
    cut(&glyphs(text), width)
}

pub fn paragraph(text: &str, width: usize) -> Vec<Line<'static>> {
    wrapped(&glyphs(text), width)
}

/// Breaks at a space where there is one near the edge. The indent shows that a line goes on.
pub fn wrapped(mut glyphs: &[Glyph], width: usize) -> Vec<Line<'static>> {
    let hang = (glyphs.iter().take_while(|glyph| glyph.letter == ' ').count() + 2).min(width / 4);
    let mut lines = Vec::new();
    loop {
        let indent = if lines.is_empty() { 0 } else { hang };
        let indented = |glyphs| Line::from_iter([Span::raw(" ".repeat(indent))].into_iter().chain(joined(glyphs)));
        let most = fitting(glyphs, width - indent).max(1);
        if most >= glyphs.len() {
            lines.push(indented(glyphs));
            return lines;
        }
        let space = glyphs[..most].iter().rposition(|glyph| glyph.letter == ' ').filter(|at| *at > most / 2);
        let (head, rest) = glyphs.split_at(space.map_or(most, |at| at + 1));
        lines.push(indented(head));
        glyphs = rest;
    }
}

/// The row under the cursor, in reverse video, which needs no colour.
pub fn selected(text: &str, width: usize) -> Line<'static> {
    let mut plain = glyphs(text);
    plain.iter_mut().for_each(|glyph| glyph.style = Style::new());
    let mut line = cut(&plain, width);
    line.push_span(" ".repeat(width.saturating_sub(line.width())));
    line.style(Modifier::REVERSED)
}

fn fitting(glyphs: &[Glyph], width: usize) -> usize {
    let mut taken = 0;
    let fits = |glyph: &&Glyph| {
        taken += glyph.width();
        taken <= width
    };
    glyphs.iter().take_while(fits).count()
}

fn joined(glyphs: &[Glyph]) -> Line<'static> {
    let text = |run: &[Glyph]| String::from_iter(run.iter().map(|glyph| glyph.letter));
    let span = |run: &[Glyph]| Span::styled(text(run), run.first().map_or(Style::new(), |glyph| glyph.style));
    glyphs.chunk_by(|a, b| a.style == b.style).map(span).collect()
}
