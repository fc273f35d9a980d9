//! The real binary with no cluster, one module a topic.

#![cfg(test)]

#[path = "../support/mod.rs"]
mod support;

mod harness;
mod lint;
