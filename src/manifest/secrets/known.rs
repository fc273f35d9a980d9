//! What is known of the secrets, and which texts are long enough to be recognised by themselves.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use super::fields::Leaf;
use super::forms;
use super::guesses::{is_password_key, is_secret_key, may_be_secret, passwords_in_urls};
use super::index::TextIndex;
use crate::manifest::Fields;

/// A shorter text could be part of any other.
pub const SHORTEST: usize = 6;
/// For a value whose key says that it is a secret.
pub const SHORTEST_NAMED: usize = 4;
/// A Secret also holds a user's name such as `postgres`, which would blank out half of a log.
const SHORTEST_WORD: usize = 10;
/// How the keys of such words end.
const NAMING: [&str; 5] = ["user", "name", "database", "db", "host"];
/// The short lines of a configuration file turn up in any manifest or log.
const SHORTEST_LINE: usize = 20;
/// No word of our own output is longer.
const LONGEST_WORD: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Confidence {
    /// It is masked in all output.
    Sure,
    /// It may as well be a host or an ordinary word, so it is masked in users' text and not in our own sentences.
    Likely,
}

#[derive(Default)]
pub struct Known {
    pub sure: TextIndex,
    pub likely: TextIndex,
    pub names: TextIndex,
    /// Each value that came from SOPS, after its key.
    pub decrypted: HashSet<(String, String)>,
    /// The values of Secrets that are too short to be sought in a text. They still tell when they stand alone.
    pub short: HashSet<String>,
    /// By object, and then by path.
    pub fields: HashMap<String, HashMap<String, KnownField>>,
}

#[derive(Default)]
pub struct KnownField {
    pub pieces: BTreeSet<String>,
    /// The lines in which nothing but the pieces is secret.
    pub lines: HashSet<String>,
}

/// Whether it could be a word of ours, such as `create` or `pending-upgrade`.
pub fn is_word(text: &str) -> bool {
    text.len() <= LONGEST_WORD && text.chars().all(|c| c.is_ascii_lowercase() || c == '-')
}

impl Known {
    pub fn insert(&mut self, text: &str, confidence: Confidence) {
        let index = if confidence == Confidence::Sure { &mut self.sure } else { &mut self.likely };
        if index.insert(text) && text.len() >= SHORTEST_NAMED {
            for form in forms::encodings(text) {
                index.insert(&form);
            }
            // A file's last line end is often trimmed, and a log arrives a line at a time.
            let lines = text.lines().map(str::trim).filter(|line| line.len() >= SHORTEST_LINE);
            for part in lines.chain(Some(text.trim()).filter(|whole| whole.len() >= SHORTEST_NAMED)) {
                index.insert(part);
            }
        }
    }

    pub fn add(&mut self, key: &str, text: &str, confidence: Confidence) {
        let length = text.trim().len();
        if length >= SHORTEST || length >= SHORTEST_NAMED && is_secret_key(key) {
            self.insert(text, confidence);
        }
    }

    /// A value of a Secret.
    pub fn add_stored(&mut self, key: &str, text: &str, is_credential: bool) {
        if is_credential || is_password_key(key) || is_secret_key(key) {
            self.add("password", text, Confidence::Sure);
        } else if text.len() >= SHORTEST_WORD || !NAMING.iter().any(|ending| key.to_lowercase().ends_with(ending)) {
            self.add(key, text, Confidence::Likely);
        }
        self.guess("", text);
        if text.len() < SHORTEST_WORD {
            self.short.insert(text.to_owned());
        }
    }

    pub fn guess(&mut self, key: &str, text: &str) {
        if text.len() >= SHORTEST && is_secret_key(key) && may_be_secret(text) {
            self.insert(text, Confidence::Likely);
        }
        for place in passwords_in_urls(text) {
            self.add("", &text[place], Confidence::Likely);
        }
    }

    pub fn is_decrypted(&self, leaf: &Leaf<'_>) -> bool {
        self.decrypted.contains(&(leaf.key.to_owned(), leaf.value.unquoted()))
    }

    pub fn alter(&self, leaf: Leaf<'_>) -> bool {
        let is_decrypted = self.is_decrypted(&leaf);
        if is_decrypted {
            *leaf.value = forms::altered(leaf.value);
        }
        is_decrypted
    }
}
