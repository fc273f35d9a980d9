//! A preview as a diff: its objects against the live ones, and its hooks against those of the deployed revision.

use super::Preview;
use crate::engine::diff::{Diff, ObjectDiff};
use crate::engine::work::{Task, Work};
use crate::plan::HookEvent;
use crate::release::ReleaseVersion;
use crate::report::{Failure, Result};

impl Preview {
    /// It must be the preview of a dry run.
    pub fn diff(&self) -> Result<Diff> {
        let launches = self.tasks.iter().filter(|task| !task.is_skipped()).flat_map(Task::works).flat_map(|work| {
            let set = if let Work::Hooks(set) = work { Some(set) } else { None };
            set.into_iter().flat_map(|set| set.hooks.iter().map(|hook| (set.event, hook.object.id().short())))
        });
        let with_event = |(event, hook): (Option<HookEvent>, String)| {
            event.map_or(hook.clone(), |event| format!("{hook} ({event})"))
        };
        let (hooks, hooks_to_run) = (self.changed_hooks()?, launches.map(with_event).collect());
        Ok(Diff { hooks, hooks_to_run, ..Diff::of(&self.summary, self.cluster.secrets()) })
    }

    fn changed_hooks(&self) -> Result<Vec<ObjectDiff>> {
        let Some(next) = &self.version else { return Ok(Vec::new()) };
        let hooks = |version: &ReleaseVersion| {
            Ok::<_, Failure>(Vec::from_iter(version.hooks()?.into_iter().map(|hook| hook.object)))
        };
        let history = &self.request.history;
        let deployed = history.deployed().filter(|_| history.is_installed());
        let before = deployed.map(|record| hooks(&record.open()?)).transpose()?.unwrap_or_default();
        let after = hooks(next)?;
        Ok(Diff::between(&before, &after, ["deployed", "planned"], self.cluster.secrets()).objects)
    }
}
