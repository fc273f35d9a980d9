//! Which rule decided how an object stands.

use std::fmt;

use serde::Serialize;

/// It prints as its name, which `docs/readiness.md` explains.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ReadinessRule {
    /// What Kubernetes defines for the kind.
    BuiltIn,
    /// The user's `ready-when` annotation.
    ReadyWhen,
    /// The user's `failed-when` annotation.
    FailedWhen,
    /// An entry in the table of kinds that follow no convention.
    KnownKind,
    ObservedGeneration,
    Conditions,
    /// A word in a field such as `phase`, `state` or `health`.
    Phase,
    /// A boolean such as `ready`.
    Flag,
    /// A field such as `failureMessage`.
    ErrorField,
    /// Counts such as `readyReplicas`.
    Replicas,
    /// Nothing in the status tells.
    NoStatus,
}

impl fmt::Display for ReadinessRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
