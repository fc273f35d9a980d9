//! The rules, one to a file with its explanation. Their ids are stable: annotations and scripts name them.

mod argo_only_hook;
mod awaited_job_deleted;
mod duplicate_object;
mod hook_data;
mod hook_not_retryable;
mod hook_outlives_uninstall;
mod hook_rbac;
mod hook_weight;
mod hook_workload;
mod late_dependency;
mod missing_dependency;
mod removed_api;
mod removes_data;
mod restart_without_wait;
mod unknown_hook_event;
mod unknown_hook_policy;
mod unknown_target;
mod unreadable_annotation;
mod unused_manifest;
mod wait_cycle;
mod wait_deadlock;
mod wiring;

use super::LintScene;
use super::fault::Fault;
use crate::explanation::Doc;

pub struct LintRule {
    pub id: &'static str,
    /// One line, for the docs and for SARIF.
    pub summary: &'static str,
    pub doc: Doc,
    pub(super) check: fn(&LintScene<'_>) -> Vec<Fault>,
}

pub const RULES: &[LintRule] = &[
    wait_deadlock::RULE,
    wait_cycle::RULE,
    late_dependency::RULE,
    missing_dependency::RULE,
    hook_rbac::RULE,
    hook_outlives_uninstall::RULE,
    hook_workload::RULE,
    hook_data::RULE,
    hook_not_retryable::RULE,
    awaited_job_deleted::RULE,
    unknown_hook_event::RULE,
    unknown_hook_policy::RULE,
    hook_weight::RULE,
    argo_only_hook::RULE,
    duplicate_object::RULE,
    removed_api::RULE,
    unreadable_annotation::RULE,
    removes_data::RULE,
    restart_without_wait::RULE,
    unused_manifest::RULE,
    unknown_target::RULE,
    wiring::NO_ENDPOINTS,
    wiring::WRONG_PORT,
    wiring::MISSING_BACKEND,
    wiring::CERTIFICATE_EXPIRY,
    wiring::BLOCKED_EVICTION,
    wiring::AUTOSCALER,
];
