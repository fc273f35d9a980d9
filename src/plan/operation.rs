//! Helm's three ways to deploy a revision.

use super::{HookEvent, Phase};

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum ReleaseOperation {
    Install,
    Upgrade,
    Rollback,
}

impl ReleaseOperation {
    pub const ALL: [Self; 3] = [Self::Install, Self::Upgrade, Self::Rollback];

    /// The derived phase that carries it out.
    pub fn phase(self) -> &'static str {
        match self {
            Self::Install => Phase::INIT,
            Self::Upgrade => Phase::UPDATE,
            Self::Rollback => Phase::ROLLBACK,
        }
    }

    /// The events before and after its objects are applied.
    pub fn events(self) -> [HookEvent; 2] {
        match self {
            Self::Install => [HookEvent::PreInstall, HookEvent::PostInstall],
            Self::Upgrade => [HookEvent::PreUpgrade, HookEvent::PostUpgrade],
            Self::Rollback => [HookEvent::PreRollback, HookEvent::PostRollback],
        }
    }
}
