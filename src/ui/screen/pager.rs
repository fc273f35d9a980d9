//! Text that scrolls, wraps and can be searched.

use std::cell::Cell;
use std::collections::VecDeque;

use ratatui::style::Modifier;
use ratatui::text::Line;

use super::keys::Motion;
use super::paint::{self, Glyph};

/// The oldest lines of a stream go when it has more.
pub const MOST_LINES: usize = 20_000;
const SIDESTEP: usize = 20;

#[derive(Default)]
pub struct Pager {
    lines: VecDeque<String>,
    /// The first line in view. `None` keeps the last one in view.
    top: Option<usize>,
    /// Whether scrolling to the end makes it follow what is added.
    is_stream: bool,
    pub is_unwrapped: bool,
    left: usize,
    pub search: String,
    /// The line of the match that was last gone to.
    found: Option<usize>,
    /// What the last drawing showed, which only the view can know.
    shown: Cell<Shown>,
}

#[derive(Clone, Copy, Default)]
struct Shown {
    lines: usize,
    /// The first line in view when the last one is at the bottom.
    last_top: usize,
}

impl Pager {
    pub fn document(lines: Vec<String>) -> Self {
        Self { lines: lines.into(), top: Some(0), ..Self::default() }
    }

    pub fn stream() -> Self {
        Self { is_stream: true, ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    pub fn is_following(&self) -> bool {
        self.top.is_none()
    }

    /// Keeps the place.
    pub fn replace(&mut self, lines: Vec<String>) {
        self.lines = lines.into();
    }

    /// Keeps the search and the wrapping.
    pub fn clear(&mut self) {
        self.lines.clear();
        (self.top, self.found) = ((!self.is_stream).then_some(0), None);
    }

    pub fn extend(&mut self, lines: impl IntoIterator<Item = String>) {
        self.lines.extend(lines);
        self.drop_first(self.lines.len().saturating_sub(MOST_LINES));
    }

    /// What is in view stays in view.
    pub fn drop_first(&mut self, count: usize) {
        self.lines.drain(..count.min(self.lines.len()));
        for line in self.top.iter_mut().chain(&mut self.found) {
            *line = line.saturating_sub(count);
        }
    }

    /// Adds a line before the last `count` lines. What is in view stays in view.
    pub fn insert_before_last(&mut self, count: usize, line: String) {
        let index = self.lines.len().saturating_sub(count);
        self.lines.insert(index, line);
        for line in self.top.iter_mut().chain(&mut self.found).filter(|line| count > 0 && **line >= index) {
            *line += 1;
        }
    }

    fn first(&self) -> usize {
        self.top.unwrap_or(usize::MAX).min(self.shown.get().last_top)
    }

    pub fn scroll(&mut self, motion: Motion) {
        let Shown { lines, last_top } = self.shown.get();
        let top = motion.applied(self.first(), last_top + 1, lines.saturating_sub(1).max(1));
        self.top = (!self.is_stream || top < last_top).then_some(top);
    }

    pub fn toggle_wrapping(&mut self) {
        (self.is_unwrapped, self.left) = (!self.is_unwrapped, 0);
    }

    pub fn pan(&mut self, is_rightward: bool) {
        self.left = if is_rightward { self.left + SIDESTEP } else { self.left.saturating_sub(SIDESTEP) };
    }

    /// Goes to the match nearest to the view: in a stream the latest. False if there is none.
    pub fn find_first(&mut self) -> bool {
        self.found = None;
        self.find(!self.is_following())
    }

    /// Goes to the next match, around the end if need be. False if there is none.
    pub fn find(&mut self, is_forward: bool) -> bool {
        let total = self.lines.len();
        let start = match (self.found, is_forward) {
            (Some(found), true) => found + 1,
            (Some(found), false) => found + total.saturating_sub(1),
            (None, true) => self.first(),
            (None, false) => total.saturating_sub(1),
        };
        let mut order = (0..total).map(|step| (if is_forward { start + step } else { start + total - step }) % total);
        self.found = order.find(|index| !self.matches(&paint::glyphs(&self.lines[*index])).is_empty());
        self.top = self.found.or(self.top);
        self.found.is_some()
    }

    /// Where the search begins in a line, whatever the case.
    fn matches(&self, glyphs: &[Glyph]) -> Vec<usize> {
        let is_same = |(glyph, typed): (&Glyph, char)| glyph.letter.to_lowercase().eq(typed.to_lowercase());
        let is_match = |window: &[Glyph]| window.iter().zip(self.search.chars()).all(is_same);
        match self.search.chars().count() {
            0 => Vec::new(),
            length => {
                glyphs.windows(length).enumerate().filter(|(_, window)| is_match(window)).map(|(at, _)| at).collect()
            }
        }
    }

    fn rows_of(&self, line: &str, width: usize) -> Vec<Line<'static>> {
        let mut glyphs = paint::glyphs(line);
        for at in self.matches(&glyphs) {
            for glyph in glyphs.iter_mut().skip(at).take(self.search.chars().count()) {
                glyph.style = glyph.style.add_modifier(Modifier::REVERSED);
            }
        }
        match self.is_unwrapped {
            true => vec![paint::cut(glyphs.get(self.left..).unwrap_or_default(), width)],
            false => paint::wrapped(&glyphs, width),
        }
    }

    /// What is in view. Only those lines are laid out, however many there are.
    pub fn rows(&self, width: usize, height: usize) -> Vec<Line<'static>> {
        let (mut end, mut last_top) = (VecDeque::new(), self.lines.len());
        while end.len() < height && last_top > 0 {
            last_top -= 1;
            self.rows_of(&self.lines[last_top], width).into_iter().rev().for_each(|row| end.push_front(row));
        }
        // The line at the top may show only its end there, and must be reachable from its start.
        let is_cut = end.len() > height;
        let last_top = last_top + usize::from(is_cut);
        let Some(top) = self.top.filter(|top| *top < last_top) else {
            self.shown.set(Shown { lines: self.lines.len() - last_top, last_top });
            return end.split_off(end.len().saturating_sub(height)).into();
        };
        let (mut rows, mut lines) = (Vec::new(), 0);
        for line in self.lines.range(top..) {
            if rows.len() >= height {
                break;
            }
            rows.extend(self.rows_of(line, width));
            lines += 1;
        }
        self.shown.set(Shown { lines, last_top });
        rows.truncate(height);
        rows
    }

    /// "12-30 of 80", unless all is in view. It holds for the last drawing.
    pub fn position(&self) -> Option<String> {
        let (Shown { lines, last_top }, total) = (self.shown.get(), self.lines.len());
        (last_top > 0).then(|| format!("{}-{} of {total}", (self.first() + 1).min(total), self.first() + lines))
    }
}
