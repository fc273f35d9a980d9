//! The logs of hooks that have run.

use serde::Serialize;

use super::event::Events;
use crate::cluster::Cluster;
use crate::health::ContainerRef;
use crate::manifest::{Fields, Object};
use crate::plan::{ReleaseId, in_run_order};
use crate::release::{Ownership, ReleaseVersion};
use crate::report::{Failure, Result, count};

#[derive(Debug, Serialize)]
pub struct HookLog {
    /// As `Kind/name`.
    pub hook: String,
    pub pod: String,
    pub container: String,
    pub lines: Vec<String>,
}

/// The logs of all the version's hooks, or of the one `named`. Those that have none draw a note.
pub async fn hook_logs(
    cluster: &Cluster,
    version: &ReleaseVersion,
    named: Option<&str>,
    tail: Option<usize>,
    events: &Events,
) -> Result<Vec<HookLog>> {
    let bundle = version.bundle()?;

    let mut hooks: Vec<_> =
        in_run_order(&bundle.hooks).into_iter().map(|hook| hook.object).chain(bundle.jobs_of_steps()).collect();
    hooks.retain(|hook| hook.kind().has_pods());
    if let Some(named) = named {
        let all = std::mem::take(&mut hooks);
        hooks.extend(
            all.iter()
                .filter(|hook| hook.name() == named || hook.id().to_string().eq_ignore_ascii_case(named))
                .cloned(),
        );
        if hooks.is_empty() {
            return Err(Failure::usage(format!("{} has no hook `{named}` that runs a pod", version.id.name))
                .suggest(named, all.iter().map(Object::name))
                .hint(format!("`{}` lists its hooks", version.id.command("hooks list"))));
        }
    } else if hooks.is_empty() {
        events.note(format!("{} has no hooks that run a pod", version.id.name));
    }
    let mut logs = Vec::new();
    for hook in &hooks {
        let pods = pods_of(cluster, hook, &version.target()).await?;
        if pods.is_empty() {
            events.note(format!("{} has no pod: it has not run, or has been deleted", hook.id()));
        }
        for source in pods.iter().flat_map(|pod| pod.containers().map(|one| ContainerRef::new(pod, one.text("name")))) {
            match cluster.log_end(&source, tail).await {
                Ok(end) => {
                    let whole = format!("kubectl logs -n {} {} -c {}", source.namespace, source.pod, source.container);
                    if end.left_out > 0 {
                        let (hook, lines) = (hook.id(), count(end.left_out, "line"));
                        events.warn(format!(
                            "the log of {hook} is cut, with {lines} left out at its start; `{whole}` prints it all"
                        ));
                    }
                    logs.push(HookLog {
                        hook: hook.id().to_string(),
                        pod: source.pod,
                        container: source.container,
                        lines: end.lines,
                    });
                }
                // The container has not started, or has gone.
                Err(error) if matches!(error.code(), Some(400 | 404)) => {
                    events.warn(format!("{} has no log: {error}", hook.id()));
                }
                Err(error) if error.is_forbidden() => {
                    return Err(error.during(format!("cannot read the log of {}", hook.id())));
                }
                Err(error) => events.warn(format!("the log of {} could not be read: {error}", hook.id())),
            }
        }
    }
    Ok(logs)
}

/// Oldest first.
async fn pods_of(cluster: &Cluster, hook: &Object, release: &ReleaseId) -> Result<Vec<Object>> {
    let mut owners = Vec::from_iter(cluster.get(&hook.id()).await?);
    if hook.has_generated_name() {
        owners = cluster.list_kind(hook.kind(), hook.namespace()).await?;
        let is_own = |live: &Object| !matches!(Ownership::of(live, release), Ownership::Other(_));
        owners.retain(|live| live.manifest_id() == hook.id() && is_own(live));
    }
    let mut pods = cluster.try_each(&owners, |owner| cluster.pods_of(owner)).await?.concat();
    pods.sort_by_key(|pod| pod.time("metadata.creationTimestamp"));
    Ok(pods)
}
