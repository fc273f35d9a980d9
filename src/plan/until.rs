//! `params.for`. It has the syntax of the readiness annotations, and so is defined beside them.

pub use crate::health::Until;
