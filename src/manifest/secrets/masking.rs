//! Takes the secrets out of what is shown.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use itertools::Itertools;
use serde_json::{Map, Value};

use super::fields::{Leaf, USERS_MAPS, is_stored_secret, title, visit, visit_object};
use super::guesses::{blocks_in, is_secret_key, may_be_secret, passwords_in_urls, settings_in};
use super::index::places_of;
use super::known::{Known, KnownField, SHORTEST, SHORTEST_NAMED, is_word};
use super::{HIDDEN, Secrets};
use crate::manifest::{Fields, Object};

/// Noncharacters, which no text is meant to hold.
const MARK: [char; 2] = ['\u{fdd0}', '\u{fdd1}'];

impl Secrets {
    /// For users' text: a log, an event, notes.
    pub fn hide(&self, text: &str) -> String {
        replaced(text, self.known().in_users_text(text))
    }

    /// For text in which our own words and the names of objects stand beside users' text.
    pub fn hide_in_message(&self, text: &str) -> String {
        let known = self.known();
        let is_part_of_a_word = |place: &Range<usize>| {
            let (before, found, after) = (&text[..place.start], &text[place.clone()], &text[place.end..]);
            // A colour's code ends in a letter too.
            let is_coloured = before.rsplit_once("\x1b[").is_some_and(|(_, code)| code.len() <= 3);
            (found.len() < SHORTEST || is_word(found))
                && (before.ends_with(char::is_alphanumeric) && !is_coloured || after.starts_with(char::is_alphanumeric))
        };
        let mut places = known.outside_names(text, known.sure.find(text));
        places.retain(|place| !is_part_of_a_word(place));
        // What a server quotes is users' text.
        let is_quoted = |place: &Range<usize>| text[..place.start].ends_with('"') && text[place.end..].starts_with('"');
        if text.contains('"') {
            places.extend(known.outside_names(text, known.likely.find(text)).into_iter().filter(is_quoted));
        }
        replaced(text, [places, passwords_in_urls(text)].concat())
    }

    /// For a result of ours. Its keys stay, and so does a value that is one word, such as an outcome.
    pub fn hide_in_data(&self, data: &mut Value) {
        visit(data, "", &mut |leaf| match leaf.value {
            Value::String(text) if !is_word(text) => *text = self.hide_in_message(text),
            _ => {}
        });
    }

    /// Whether [`Self::hide_in_data`] could change this JSON.
    pub fn may_be_in(&self, json: &str) -> bool {
        let known = self.known();
        let is_quoted = |place: Range<usize>| json[..place.start].ends_with("\\\"");
        !known.sure.find(json).is_empty()
            || known.likely.find(json).into_iter().any(is_quoted)
            || !passwords_in_urls(json).is_empty()
    }

    /// Like [`Self::hide`], for a parser's message, which may quote a piece of a value and not all of it.
    pub fn hide_with_pieces(&self, message: &str) -> String {
        let (mut message, known) = (self.hide(message), self.known());
        let is_piece = |quoted: &str| {
            let piece = quoted.trim_end_matches("...");
            piece.len() >= SHORTEST_NAMED
                && !known.names.contains(piece)
                && known.sure.texts().chain(known.likely.texts()).any(|secret| secret.contains(piece))
        };
        for quote in ["'", "`", "\""] {
            let mut parts: Vec<_> = message.split(quote).collect();
            let inner = 1..parts.len().saturating_sub(1);
            for part in parts.get_mut(inner).into_iter().flatten().filter(|part| is_piece(part)) {
                *part = HIDDEN;
            }
            message = parts.join(quote);
        }
        message
    }

    pub fn shown_values(&self, values: &Map<String, Value>) -> Map<String, Value> {
        let (known, mut values) = (self.known(), values.clone());
        for (key, value) in &mut values {
            visit(value, key, &mut |leaf| {
                let is_secret = known.is_decrypted(&leaf) || known.short.contains(&leaf.value.unquoted());
                known.mask(leaf, is_secret, None, false);
            });
        }
        values
    }

    pub fn shown(&self, object: &Object) -> Object {
        self.known().masked(object, false)
    }

    /// Like [`Self::shown`], and lines that differed still do. Take their marks out with [`without_marks`].
    pub fn shown_for_diff(&self, object: &Object) -> Object {
        self.known().masked(object, true)
    }
}

impl Known {
    fn outside_names(&self, text: &str, mut places: Vec<Range<usize>>) -> Vec<Range<usize>> {
        if !places.is_empty() {
            let names = self.names.find(text);
            places.retain(|place| !names.iter().any(|name| name.start <= place.start && place.end <= name.end));
        }
        places
    }

    fn in_users_text(&self, text: &str) -> Vec<Range<usize>> {
        [self.sure.find(text), self.outside_names(text, self.likely.find(text)), passwords_in_urls(text)].concat()
    }

    fn masked(&self, object: &Object, is_marked: bool) -> Object {
        let (mut masked, kind, fields) = (object.clone(), object.kind(), self.fields.get(&title(object)));
        visit_object(&mut masked, &mut |leaf| {
            let field = |path: &str| fields.and_then(|fields| fields.get(path));
            // Some tools keep a copy of the whole object in an annotation.
            let is_copy = leaf.path.starts_with("/metadata/")
                && leaf.value.as_str().is_some_and(|text| text.starts_with("{\"apiVersion\""));
            let (is_secret, field) =
                (is_copy || is_stored_secret(kind, leaf.path) || field("").is_some(), field(leaf.path));
            self.mask(leaf, is_secret, field, is_marked);
        });
        for (map, fields) in USERS_MAPS.iter().cartesian_product(fields) {
            let place = format!("/{}", map.join("/"));
            let Some(Value::Object(entries)) = masked.edit().pointer_mut(&place) else { continue };
            let is_secret =
                |key: &String| fields.get(&format!("{place}/{key}")).is_some_and(|it| it.pieces.contains(key));
            for (index, key) in entries.keys().filter(|key| is_secret(key)).cloned().enumerate().collect_vec() {
                let mark = if is_marked { mark_of(&key) } else { "*".repeat(index) };
                let value = entries.remove(&key).unwrap_or_default();
                entries.insert(format!("{HIDDEN}{mark}"), value);
            }
        }
        masked
    }

    fn mask(&self, leaf: Leaf<'_>, is_secret: bool, field: Option<&KnownField>, is_marked: bool) {
        let text = leaf.value.unquoted();
        let shown = |line: &str, masked: String| match is_marked && masked != line {
            true => format!("{masked}{}", mark_of(line)),
            false => masked,
        };
        let line = |line: &str| match field {
            Some(field) if !field.lines.contains(line) => shown(line, HIDDEN.to_owned()),
            _ => {
                let pieces = field.iter().flat_map(|field| &field.pieces).flat_map(|piece| places_of(piece, line));
                shown(line, replaced(line, [self.in_users_text(line), settings_in(line), pieces.collect()].concat()))
            }
        };
        // A secret of several lines may have lines that are too short to be sought.
        let has_secret_lines = || self.in_users_text(&text).into_iter().any(|it| text[it].trim().contains('\n'));
        let blocks = blocks_in(&text);
        let masked = if is_secret || is_secret_key(leaf.key) && may_be_secret(&text) {
            shown(&text, HIDDEN.to_owned())
        } else if !blocks.is_empty() || field.is_none() && text.contains('\n') && has_secret_lines() {
            shown(&text, replaced(&text, [self.in_users_text(&text), blocks].concat()).split('\n').map(line).join("\n"))
        } else {
            text.split('\n').map(line).join("\n")
        };
        if masked != text {
            *leaf.value = masked.into();
        }
    }
}

/// Places that touch or overlap become one mask.
fn replaced(text: &str, mut places: Vec<Range<usize>>) -> String {
    places.sort_by_key(|place| place.start);
    let (mut masked, mut end) = (String::new(), None);
    for place in places {
        if end.is_none_or(|end| place.start > end) {
            masked.extend([&text[end.unwrap_or(0)..place.start], HIDDEN]);
        }
        end = end.max(Some(place.end));
    }
    masked + &text[end.unwrap_or(0)..]
}

fn mark_of(text: &str) -> String {
    let mut hasher = DefaultHasher::new();
    text.hash(&mut hasher);
    format!("{}{:x}{}", MARK[0], hasher.finish(), MARK[1])
}

pub fn without_marks(text: &str) -> String {
    text.split(MARK[0]).map(|part| part.split_once(MARK[1]).map_or(part, |(_, rest)| rest)).collect()
}
