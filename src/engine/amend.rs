//! The repairs that change a release's record and nothing else.

use super::action::Work;
use super::preview::Previewer;
use super::runner::Run;
use super::{Done, Request};
use crate::plan::{Amendment, Hook, HookEvent, Mend};
use crate::release::{History, HookPhase, ReleaseVersion, StatusCode};
use crate::report::{Failure, Result};

pub fn preview(cx: &mut Previewer<'_>, amendment: &Amendment) -> Result<Work> {
    let Request { history, .. } = cx.request;
    let (latest, amended) = (history.version(None)?, amended(history, amendment)?);
    if amended.is_empty() {
        return Ok(Work::Skip(format!("revision {} is {}", latest.revision(), latest.status.code)));
    }
    for version in &amended {
        let (revision, before) = (version.revision(), history.version(Some(version.revision()))?.status.code);
        cx.remark(match version.status.code {
            after if after == before => format!("the record of revision {revision} will be rewritten"),
            after => format!("revision {revision} will be marked {after}; it is {before}"),
        });
    }
    match amendment {
        Amendment::Complete | Amendment::TakeOver if latest.status.code.is_pending() && latest.status.run.is_none() => {
            cx.summary.consequences.push("takes over from `helm`: make sure that none is still running".into());
        }
        Amendment::MoveApis(moves) => {
            let gone = moves.iter().filter(|one| one.to.is_none());
            cx.summary.consequences.extend(gone.map(|one| format!("drops every {} from the record", one.kind)));
        }
        _ => {}
    }
    Ok(Work::Mend(Mend::Record(amendment.clone())))
}

pub async fn run(run: &Run<'_>, history: &mut History, amendment: &Amendment) -> Result<()> {
    // Helm knows nothing of our lock, and running hooks has given it time.
    if *amendment == Amendment::Complete && history.check_unchanged(&run.cluster).await.is_err() {
        run.events.warn("another client is at work on the release, so its status is left to that one");
        return Ok(());
    }
    let latest = history.latest().map(|latest| latest.revision);
    for mut version in amended(history, amendment)? {
        if Some(version.revision()) == latest {
            version.status.hooks.extend(run.memory.hook_runs.borrow().clone());
        }
        history.update(&run.cluster, &version).await?;
        if let Some(record) = history.records.iter().find(|record| record.revision == version.revision()) {
            run.did(&record.head.id(), Done::Configured, Some(version.status.code.to_string()));
        }
    }
    Ok(())
}

/// The versions to store again, in order. None if there is nothing to amend.
fn amended(history: &History, amendment: &Amendment) -> Result<Vec<ReleaseVersion>> {
    let latest = history.version(None)?;
    let is_deployed_earlier =
        |record: &&crate::release::Record| record.code == StatusCode::Deployed && record.revision < latest.revision();
    let earlier: Vec<_> =
        history.records.iter().filter(is_deployed_earlier).filter_map(|record| record.open().ok()).collect();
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
            let before = if earlier.is_empty() && !latest.hooks()?.iter().any(has_stopped_it) {
                StatusCode::Deployed
            } else {
                StatusCode::Failed
            };
            vec![marked(&latest, before, "Uninstall called off")]
        }
        Amendment::MoveApis(_) if !latest.store.is_helm() => {
            return Err(Failure::refused("only Helm's records are rewritten").hint("`run update` records the new API"));
        }
        // Helm upgrades from the deployed revision, and uninstalls and rolls back from the latest.
        Amendment::MoveApis(moves) => (earlier.iter().chain([&latest]))
            .filter_map(|version| Some(version.with_apis_moved(moves)).filter(|moved| moved.spec != version.spec))
            .collect(),
        _ => Vec::new(),
    })
}
