//! The repairs that change a release's record and nothing else.

use crate::plan::{Amendment, Hook, HookEvent};
use crate::release::{History, HookPhase, ReleaseVersion, StatusCode};
use crate::report::{Failure, Result};

/// The versions to store again, in order. None if there is nothing to amend.
pub fn amended(history: &History, amendment: &Amendment) -> Result<Vec<ReleaseVersion>> {
    let latest = history.version(None)?;
    let is_deployed_earlier = |code, revision| code == StatusCode::Deployed && revision < latest.revision();
    let earlier: Vec<_> =
        history.readable().filter(|old| is_deployed_earlier(old.status.code, old.revision())).collect();
    let marked = |version: &ReleaseVersion, code, details: &str| {
        let mut version = version.clone();
        (version.status.code, version.status.details, version.status.deleted) = (code, details.to_owned(), None);
        version
    };
    let (code, operation) = (latest.status.code, latest.operation());
    Ok(match amendment {
        Amendment::Fail | Amendment::TakeOver if code.is_pending() => {
            vec![marked(&latest, StatusCode::Failed, &format!("{operation} did not finish; marked failed by unlock"))]
        }
        Amendment::Complete if code.is_pending() || code == StatusCode::Failed => {
            let superseded = earlier.iter().map(|old| marked(old, StatusCode::Superseded, &old.status.details));
            let mut deployed = marked(&latest, StatusCode::Deployed, &format!("{operation} complete"));
            // One that was awaited, and not run again, still stands as its client left it.
            for hook in
                latest.hooks()?.iter().filter(|hook| operation.events().iter().any(|event| hook.events.contains(event)))
            {
                deployed.status.hooks.entry(hook.key()).and_modify(|run| run.phase = HookPhase::Succeeded);
            }
            [deployed].into_iter().chain(superseded).collect()
        }
        Amendment::Reinstate if code == StatusCode::Uninstalling => {
            let has_stopped_it = |hook: &Hook| {
                let is_of_deploy = operation.events().iter().any(|event| hook.events.contains(event));
                let is_of_no_other = !hook.events.iter().any(|event| event.is_delete() || *event == HookEvent::Test);
                is_of_deploy
                    && is_of_no_other
                    && latest.status.hooks.get(&hook.key()).is_some_and(|run| run.phase != HookPhase::Succeeded)
            };
            // Had this revision succeeded, it would have superseded the earlier one.
            let has_earlier = history.records.iter().any(|old| is_deployed_earlier(old.code, old.revision));
            let before = if !has_earlier && !latest.hooks()?.iter().any(has_stopped_it) {
                StatusCode::Deployed
            } else {
                StatusCode::Failed
            };
            vec![marked(&latest, before, "Uninstall called off")]
        }
        Amendment::MoveApis(_) if !latest.store.is_helm() => {
            return Err(Failure::refused(
                "this fix rewrites only Helm's records, and this release is not stored by Helm",
            )
            .hint("correct the apiVersion in the source, then use `run update`"));
        }
        // Helm upgrades from the deployed revision, and uninstalls and rolls back from the latest.
        Amendment::MoveApis(moves) => (earlier.iter().chain([&latest]))
            .filter_map(|version| Some(version.with_apis_moved(moves)).filter(|moved| moved.spec != version.spec))
            .collect(),
        _ => Vec::new(),
    })
}
