//! Applying a remedy, for `doctor --fix`, `unlock`, `hooks clean` and the session.

use std::time::Duration;

use super::context::Context;
use super::flags::parse_timeout;
use super::flow;
use crate::cli::flow::Attempt;
use crate::cluster::Cluster;
use crate::doctor::{Diagnosis, Remedy, Survey};
use crate::engine::{DryRun, Options, Request, settled_history};
use crate::manifest::ObjectId;
use crate::plan::{ReleaseId, ResourceRef};
use crate::release::History;
use crate::report::{Failure, Result, abridge};

#[derive(Clone, Copy, Debug, Default, clap::Args)]
#[command(next_help_heading = "Running")]
pub struct MendFlags {
    /// Go ahead without asking. By itself it never destroys data
    #[arg(short, long)]
    pub yes: bool,
    /// Allow data to be destroyed
    #[arg(long)]
    pub purge: bool,
    /// With --purge, destroy protected volumes too
    #[arg(long, requires = "purge")]
    pub unprotect: bool,
    /// Show what would be done, and change nothing
    #[arg(long, value_name = "MODE", num_args = 0..=1, require_equals = true, default_missing_value = "client")]
    pub dry_run: Option<DryRun>,
    /// The limit on each wait [default: 5m]
    #[arg(long, value_name = "DURATION", value_parser = parse_timeout)]
    pub timeout: Option<Duration>,
}

impl MendFlags {
    pub fn options(self) -> Options {
        let Self { yes, purge, unprotect, dry_run, timeout } = self;
        Options { yes, purge, unprotect, dry_run, timeout, ..Options::default() }
    }
}

/// When to ask before a run that destroys nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ask {
    /// The command line said exactly what to do.
    OnlyToDestroy,
    Always,
}

pub async fn apply(
    cx: &Context,
    cluster: &Cluster,
    survey: &Survey,
    (diagnosis, remedy): (&Diagnosis, &Remedy),
    options: &Options,
    ask: Ask,
) -> Result<()> {
    let namespace = diagnosis.namespace.clone().unwrap_or_else(|| cluster.endpoint().namespace.clone());
    let release = diagnosis.release.clone().unwrap_or(ReleaseId { namespace, name: String::new() });
    cx.announce(cluster, remedy.name(), &release);
    if diagnosis.release.is_none() || survey.is_terminating(&release.namespace) {
        if remedy.deploys() {
            return Err(Failure::refused(format!("the namespace {} is being deleted", release.namespace))
                .hint("wait until it is gone, then install the release again"));
        }
        return carry_out(cx, cluster, remedy.request(History::empty(release), options.clone())?, ask).await;
    }
    let history = settled_history(cluster, &release, options, &cx.events).await?;
    if history.current()?.map(|latest| (latest.revision(), latest.status.code)) != diagnosis.standing {
        return Err(Failure::refused(format!("the release {} has changed since it was examined", release.name))
            .hint(format!("`{}` shows how it stands now", release.command("doctor"))));
    }
    if !(remedy.is_plain_run() && diagnosis.standing.is_some_and(|(_, code)| code.is_pending())) {
        return carry_out(cx, cluster, remedy.request(history, options.clone())?, ask).await;
    }
    carry_out(cx, cluster, Remedy::take_over(history, options.clone())?, ask).await?;
    if options.dry_run.is_some() {
        cx.ui.note(format!("`{}` can be previewed only once the revision is unlocked", remedy.name()));
        return Ok(());
    }
    let unlocked = async {
        let history = settled_history(cluster, &release, options, &cx.events).await?;
        carry_out(cx, cluster, remedy.request(history, options.clone())?, ask).await
    };
    unlocked.await.map_err(Failure::after_a_write)
}

pub async fn carry_out(cx: &Context, cluster: &Cluster, request: Request, ask: Ask) -> Result<()> {
    attempt(cx, cluster, request, ask).await?
}

pub async fn attempt(cx: &Context, cluster: &Cluster, request: Request, ask: Ask) -> Attempt {
    let (must_ask, name) = (ask == Ask::Always && !request.options.yes, request.phase.name.clone());
    let Some(approved) = flow::approve(cx, cluster, request).await? else { return Ok(Ok(())) };
    if must_ask && !approved.summary().destroys() {
        if !cx.ui.is_interactive() {
            return Err(Failure::refused(format!("there is no terminal to confirm `{name}` on; nothing was changed"))
                .hint("name the release, or run again with --yes"));
        }
        if !cx.ui.ask_yes("Go ahead?").await? {
            return Err(Failure::declined());
        }
    }
    Ok(flow::run(cx, approved).await)
}

/// The one of `candidates` that `--only` names.
pub fn pick(cluster: &Cluster, only: &ResourceRef, candidates: &[ObjectId], among: &str) -> Result<ObjectId> {
    let resource = cluster.catalog().named(&only.kind).ok();
    let is_named = |id: &&ObjectId| {
        let is_kind = resource.as_ref().is_some_and(|resource| resource.group == id.group && resource.kind == id.kind);
        (is_kind || id.kind.eq_ignore_ascii_case(&only.kind)) && only.name.as_ref() == Some(&id.name)
    };
    match candidates.iter().filter(is_named).collect::<Vec<_>>().as_slice() {
        [one] => Ok((*one).clone()),
        [] => {
            let names: Vec<_> = candidates.iter().map(ObjectId::short).collect();
            let failure = Failure::usage(format!("{only} is not among {among}"));
            Err(failure.suggest(&only.to_string(), names.iter().map(String::as_str)))
        }
        several => {
            let names: Vec<_> = several.iter().map(|id| id.seen_from("")).collect();
            Err(Failure::usage(format!("{only} could mean {}", abridge(&names, 5)))
                .hint("choose the namespace with -n, or give the kind with its group"))
        }
    }
}

pub fn parse_only(text: &str) -> Result<ResourceRef, String> {
    text.parse::<ResourceRef>().ok().filter(|only| only.name.is_some()).ok_or_else(|| "write it as KIND/NAME".into())
}
