//! Which of Helm's operations made a revision.

use std::fmt;

use super::{ReleaseVersion, StatusCode};
use crate::plan::HookEvent;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Install,
    Upgrade,
    Rollback,
}

impl Operation {
    /// The events before and after its objects are applied.
    pub fn events(self) -> [HookEvent; 2] {
        match self {
            Self::Install => [HookEvent::PreInstall, HookEvent::PostInstall],
            Self::Upgrade => [HookEvent::PreUpgrade, HookEvent::PostUpgrade],
            Self::Rollback => [HookEvent::PreRollback, HookEvent::PostRollback],
        }
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl ReleaseVersion {
    /// A record has no field for it: once it is no longer pending, only its description tells.
    pub fn operation(&self) -> Operation {
        match (self.status.code, self.status.details.split(' ').next().unwrap_or_default()) {
            (StatusCode::PendingInstall, _) => Operation::Install,
            (StatusCode::PendingUpgrade, _) => Operation::Upgrade,
            (StatusCode::PendingRollback, _) | (_, "Rollback") => Operation::Rollback,
            (_, "Install") => Operation::Install,
            _ if self.revision() == 1 => Operation::Install,
            _ => Operation::Upgrade,
        }
    }
}
