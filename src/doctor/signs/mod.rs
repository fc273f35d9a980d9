//! What pods, logs, settings and policies show, for the rules and for choosing what else to read. Pure.

pub mod addresses;
pub mod complaints;
pub mod excerpt;
pub mod policies;
pub mod restarts;
pub mod runs;
mod schedule;
pub mod stale;

/// Whether the text has the name as a word, or as the start of a longer host name.
pub fn names(text: &str, name: &str) -> bool {
    let mut words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"-.".contains(c));
    words.any(|word| word.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.')))
}
