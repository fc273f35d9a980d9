//! YAML as kubectl reads it. That is YAML 1.1 with Go's quirks, which no serde crate matches.

mod build;
mod emit;
mod load;
mod outline;
mod scalar;

pub use build::MAX_COST;
pub use emit::{json_as_yaml, to_stream, to_string};
pub use load::{has_too_many_values, load};
pub use outline::YamlOutline;

/// Comments are not wanted, and with them on the parser limits how many may stand in a row.
fn parser(text: &str) -> granit_parser::Parser<'_, granit_parser::StrInput<'_>> {
    let mut options = granit_parser::Options::default();
    options.set_emit_comments(false);
    granit_parser::Parser::new_from_str_with_options(text, options)
}

/// Whether the text has more than `most` keys and values. It stops reading there.
pub fn has_more_entries(text: &str, most: usize) -> bool {
    text.len() > most && parser(text).map_while(Result::ok).nth(most).is_some()
}
