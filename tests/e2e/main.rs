//! The real binary against a real cluster, one module a topic. Run them with `tests/run`.

#![cfg(test)]

#[path = "../support/mod.rs"]
mod support;

mod harness;
mod lint;
