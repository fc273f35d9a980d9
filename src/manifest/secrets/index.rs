//! Finds many texts at once in another. Unlike an automaton, it takes a new text at no cost.

use std::collections::BTreeSet;
use std::ops::Range;

use foldhash::{HashMap, HashSet};

const START: usize = 4;

#[derive(Default)]
pub struct TextIndex {
    texts: HashSet<String>,
    /// The lengths of the texts that start with these bytes.
    lengths: HashMap<[u8; START], BTreeSet<usize>>,
    too_short: Vec<String>,
}

impl TextIndex {
    /// False if it had the text already.
    pub fn insert(&mut self, text: &str) -> bool {
        if text.is_empty() || self.contains(text) {
            return false;
        }
        match text.as_bytes().first_chunk() {
            Some(start) => _ = self.lengths.entry(*start).or_default().insert(text.len()),
            None => self.too_short.push(text.to_owned()),
        }
        self.texts.insert(text.to_owned())
    }

    pub fn contains(&self, text: &str) -> bool {
        self.texts.contains(text)
    }

    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.texts.iter().map(String::as_str)
    }

    /// Every place of every text, overlapping ones too.
    pub fn find(&self, within: &str) -> Vec<Range<usize>> {
        let mut found = Vec::new();
        if self.texts.is_empty() {
            return found;
        }
        for (at, start) in within.as_bytes().array_windows::<START>().enumerate() {
            for length in self.lengths.get(start).into_iter().flatten() {
                if within.get(at..at + length).is_some_and(|text| self.contains(text)) {
                    found.push(at..at + length);
                }
            }
        }
        for text in &self.too_short {
            found.extend(places_of(text, within));
        }
        found
    }
}

pub fn places_of<'a>(text: &'a str, within: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
    within.match_indices(text).map(|(at, _)| at..at + text.len())
}
