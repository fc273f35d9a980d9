//! The real binary against a real cluster, one module a topic. Run them with `tests/run`.

#![cfg(test)]

#[path = "../support/mod.rs"]
mod support;

mod actions;
mod applying;
mod causes;
mod chart_passwords;
mod chart_phases;
mod charts;
mod checkpoints;
mod connection;
mod credentials;
mod day_two;
mod doctor;
mod doctor_hooks;
mod examples;
mod faults;
mod harness;
mod helm_line;
mod helm_records;
mod hooks;
mod hooks_against_helm;
mod inputs;
mod inspecting;
mod leftover_hooks;
mod lint;
mod live_session;
mod manual;
mod newcomer;
mod one_run;
mod outages;
mod outcomes;
mod policy;
mod postgresql;
mod purge;
mod rbac_sweep;
mod readiness;
mod releases;
mod reruns;
mod review;
mod safety;
mod session;
mod session_objects;
mod setups;
mod side_effects;
mod sparing;
mod stacks;
mod steps;
mod streams;
mod stuck;
mod terminal;
mod updates;
mod volumes;
mod waiting;
mod ways_to_connect;
mod whole_cluster;
