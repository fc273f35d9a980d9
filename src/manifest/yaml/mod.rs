//! YAML as kubectl reads it. That is YAML 1.1 with Go's quirks, which no serde crate matches.

mod emit;
mod load;
mod outline;
mod scalar;

pub use emit::{to_stream, to_string};
pub use load::{Document, Loaded, MAX_COST, check_limits, has_too_many_values, load};
pub use outline::Outline;
