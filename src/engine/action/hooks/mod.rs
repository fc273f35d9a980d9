//! Runs objects as Helm runs hooks. `run-job` and `actions/NAME.yaml` are hooks too.

mod preview;
mod run;

pub use preview::{preview_custom, preview_event, preview_job};
pub use run::run;

use crate::engine::guard::released_volume::Rebind;
use crate::manifest::Object;
use crate::plan::{DeletePolicy, HookEvent};

pub struct HookSet {
    /// `None` for a `run-job` or a custom action.
    pub event: Option<HookEvent>,
    hooks: Vec<Launch>,
    /// Whether a hook that is a workload is awaited at the end.
    awaits_workloads: bool,
}

/// One hook, ready to send.
struct Launch {
    object: Object,
    /// Its name in the records, before any generated suffix.
    key: String,
    /// Without the deletions that a guard has ruled out.
    policy: DeletePolicy,
    /// The UID of the object that the preview found in its place, and allowed to go.
    replaces: Option<String>,
    /// What is in its place is data, and stays as it is.
    is_left_alone: bool,
    rebinds: Vec<Rebind>,
}

impl HookSet {
    pub fn runs_code(&self) -> bool {
        self.hooks.iter().any(|hook| hook.object.pod_template().is_some() || hook.object.is_custom())
    }
}
