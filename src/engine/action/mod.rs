//! One file an action. Each has a `preview`, which reads and decides, and a `run`, which does only that.

mod absent;
mod apply;
mod credentials;
mod delete;
mod exec;
mod hooks;
mod leftovers;
mod mend;
mod program;
mod protect;
mod ready;
mod rollout;
mod stuck_pods;
mod uninstall;
mod volumes;

pub use apply::{Write, is_within, overlay, put, sendable};
pub use delete::{Doomed, remove, run as delete_all};
use itertools::Itertools;

use super::guard::removal::{self, Cause};
use super::preview::Previewer;
use super::runner::Run;
use super::wait::Goal;
use crate::cluster::{Cluster, Scope};
use crate::manifest::Object;
use crate::plan::{Action, Exec, Executable, Query, Step, Targets};
use crate::report::Result;

/// An action, worked out against the cluster.
pub enum Work {
    /// There is nothing to do, for this reason.
    Skip(String),
    /// The run being resumed did it.
    DoneEarlier,
    Apply(Vec<Write>),
    Delete(Vec<Doomed>),
    Recreate(Vec<Doomed>, Vec<Write>),
    Rollout(rollout::Rollout),
    Wait(Targets, Goal),
    RequireAbsent(Targets),
    Hooks(hooks::HookSet),
    Exec(Exec),
    Credentials(Vec<credentials::Fill>),
    Protect(Vec<crate::manifest::ObjectId>),
    Program(Executable),
    Mend(crate::plan::Mend),
}

impl Work {
    /// Whether it runs code of the user's, so that a repeat may do harm and later steps may find anything.
    pub fn may_change_anything(&self) -> bool {
        match self {
            Self::Hooks(hooks) => hooks.runs_code(),
            Self::Exec(_) | Self::Program(_) => true,
            _ => false,
        }
    }

    pub async fn run(&self, run: &Run<'_>) -> Result<()> {
        match self {
            Self::Skip(_) | Self::DoneEarlier => Ok(()),
            Self::Apply(writes) => apply::run(run, writes).await,
            Self::Delete(doomed) => delete::run(run, doomed).await,
            Self::Recreate(doomed, writes) => {
                delete::run(run, doomed).await?;
                apply::run(run, writes).await
            }
            Self::Rollout(rollout) => rollout::run(run, rollout).await,
            Self::Wait(targets, goal) => super::wait::for_targets(run, targets, goal).await,
            Self::RequireAbsent(targets) => absent::run(run, targets).await,
            Self::Hooks(hooks) => hooks::run(run, hooks).await,
            Self::Exec(exec) => exec::run(run, exec).await,
            Self::Credentials(fills) => credentials::run(run, fills).await,
            Self::Protect(claims) => protect::run(run, claims).await,
            Self::Program(program) => program::run(run, program).await,
            Self::Mend(mend) => mend::run(run, mend).await,
        }
    }
}

pub async fn preview(cx: &mut Previewer<'_>, step: &Step) -> Result<Work> {
    let deletion = |doomed: Vec<Doomed>| {
        if doomed.is_empty() { Work::Skip("nothing to delete".into()) } else { Work::Delete(doomed) }
    };
    Ok(match &step.action {
        Action::Apply(objects) => Work::Apply(apply::preview(cx, objects, step.skip_if_exists).await?),
        Action::InstallCrds => apply::preview_crds(cx).await?,
        Action::Delete(targets) => {
            let objects = cx.select(targets).await?;
            let doomed = removal::condemn(cx, objects, Cause::Named).await?;
            deletion(leftovers::with_those_in_the_way(cx, doomed).await?)
        }
        Action::Recreate(objects) => {
            let mut going = cx.select(&objects.clone().into()).await?;
            going.retain(|object| !(step.skip_if_exists && cx.will_exist(&object.id())));
            apply::check_owners(cx, &going);
            let doomed = removal::condemn(cx, going, Cause::Named).await?;
            let doomed = leftovers::with_those_in_the_way(cx, doomed).await?;
            Work::Recreate(doomed, apply::preview(cx, objects, step.skip_if_exists).await?)
        }
        Action::Prune => deletion(uninstall::prune(cx).await?),
        Action::Uninstall => deletion(uninstall::preview(cx).await?),
        Action::Purge => Work::Delete(uninstall::purge(cx).await?),
        Action::CleanHooks => deletion(leftovers::preview(cx).await?),
        Action::RolloutRestart(targets) => rollout::preview(cx, targets, None).await?,
        Action::Scale { targets, replicas } => rollout::preview(cx, targets, Some(*replicas)).await?,
        Action::WaitReady { targets, until } => ready::preview(cx, targets, until.as_ref()).await?,
        Action::WaitDeleted(targets) => Work::Wait(ready::watchable(cx, targets)?, Goal::Gone),
        Action::RequireAbsent(targets) => Work::RequireAbsent(ready::watchable(cx, targets)?),
        Action::RunJob(objects) => hooks::preview_job(cx, objects, step.skip_if_exists).await?,
        Action::Hooks(event) => hooks::preview_event(cx, *event).await?,
        Action::CustomHooks { name, hooks } => hooks::preview_custom(cx, name, hooks, step.skip_if_exists).await?,
        Action::Exec(exec) => exec::preview(cx, exec)?,
        Action::CreateCredentials(wanted) => credentials::preview(cx, wanted).await?,
        Action::ProtectVolume(claims) => protect::preview(cx, claims).await?,
        Action::Executable(program) => program::preview(cx, program),
        Action::Mend(mend) => mend::preview(cx, mend).await?,
    })
}

/// For `skip_if_exists`: whether the action has objects to make, and all of them are there.
pub async fn all_exist(cx: &mut Previewer<'_>, action: &Action) -> Result<bool> {
    let objects = match action {
        Action::Apply(objects) | Action::Recreate(objects) | Action::RunJob(objects) => cx.placed(objects),
        Action::CustomHooks { hooks, .. } => cx.placed(hooks.iter().map(|hook| &hook.object)),
        Action::CreateCredentials(wanted) => wanted.secrets.keys().map(Object::stub).collect(),
        _ => Vec::new(),
    };
    cx.read(&objects).await?;
    Ok(!objects.is_empty() && objects.iter().all(|object| cx.will_exist(&object.id())))
}

/// Where a query looks. `None` if the server does not serve its kind.
pub fn scope_of(cluster: &Cluster, query: &Query) -> Option<Scope> {
    let resource = cluster.catalog().named(&query.resource.kind).ok()?;
    let scope = Scope::new(resource, query.namespace.as_deref()).labelled(query.selector.clone());
    Some(query.resource.name.iter().fold(scope, |scope, name| scope.named(name)))
}

/// What a query finds now.
pub async fn find(cluster: &Cluster, query: &Query) -> Result<Vec<Object>> {
    let Some(scope) = scope_of(cluster, query) else { return Ok(Vec::new()) };
    match cluster.list(&scope).await {
        Err(error) if error.is_not_found() => Ok(Vec::new()),
        listed => listed.map_err(|error| error.during(format!("cannot look for {query}"))),
    }
}

/// The live objects that the targets name or find now.
async fn find_all(cluster: &Cluster, targets: &Targets) -> Result<Vec<Object>> {
    let mut named = cluster.get_all(&targets.objects).await;
    let mut found =
        targets.objects.iter().filter_map(|object| named.remove(&object.id())).collect::<Result<Vec<_>, _>>()?;
    found.extend(cluster.try_each(&targets.queries, |query| find(cluster, query)).await?.concat());
    Ok(found.into_iter().unique_by(Object::id).collect())
}
