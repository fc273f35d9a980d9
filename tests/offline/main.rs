//! The real binary with no cluster, one module a topic.

#![cfg(test)]

#[path = "../support/mod.rs"]
mod support;

mod bad_input;
mod completion;
mod explain;
mod harness;
mod krew;
mod layers;
mod limits;
mod lint;
mod new;
mod no_cluster;
mod planning;
mod reference;
mod saved_files;
mod screens;
mod slips;
mod stack_values;
mod stacks;
