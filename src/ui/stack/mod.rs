//! What `plan`, `status` and the session say of a stack.

mod plan;
pub(super) mod session;
mod status;
mod values;

pub use plan::{PlanView, ReleasePlan, plan};
pub use status::{Presence, ReleaseStatus, StackStatus, status};
pub use values::{ReleaseValues, ValuesView, values};
