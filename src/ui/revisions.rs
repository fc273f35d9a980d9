//! The difference between two revisions.
