//! A stack as it is in its clusters, for `status` and `doctor`.

use itertools::Itertools;

use crate::cli::context::{Context, failed_to_read};
use crate::cli::flags::OutputFlag;
use crate::cli::sites::Sites;
use crate::cli::watch::{Assessments, StatusDisplay};
use crate::cluster::Cluster;
use crate::plan::ReleaseId;
use crate::report::Result;
use crate::source::stack::{Extent, Sources};
use crate::stack::Stack;
use crate::ui::stack::{Presence, ReleaseStatus, StackStatus};
use crate::ui::{self, StatusView};
use crate::workflow::stack::Host;

/// An enabled member, or a release that has left the file and is still installed.
pub struct Found {
    pub name: String,
    pub release: ReleaseId,
    /// Pointed at its cluster.
    pub cx: Context,
    pub cluster: Cluster,
    pub is_departed: bool,
}

/// In the stack's order. `only` is empty for all.
pub async fn find(cx: &Context, stack: &Stack, only: &[String]) -> Result<Vec<Found>> {
    let (sites, order) = (Sites::of(cx, stack), stack.order()?.stages().concat());
    super::check_known(stack, only)?;
    let gathered =
        (&sites as &dyn Host).gather(stack, &Sources::default(), only, Extent::Place).await.map_err(failed_to_read)?;
    for warning in &gathered.warnings {
        cx.ui.warn(warning);
    }
    let selected =
        gathered.selected.iter().sorted_by_key(|chosen| order.iter().position(|index| *index == chosen.index));
    let members =
        selected.map(|chosen| (chosen.located.release.name.clone(), &chosen.located.release, &chosen.site, false));
    let departed = gathered.departed.iter().filter(|one| one.is_installed() && only.is_empty());
    let departed = departed.map(|one| (gathered.shown_name(stack, one), &one.record.release, &one.site, true));
    let mut found = Vec::new();
    for (name, release, site, is_departed) in members.chain(departed) {
        let (cx, cluster) = (sites.at(site.context.as_deref()).await, site.cluster.clone());
        found.push(Found { name, release: release.clone(), cx, cluster, is_departed });
    }
    Ok(found)
}

/// Those of each cluster. There is at least one in each group.
pub fn by_cluster(found: &[Found]) -> Vec<Vec<&Found>> {
    let groups = found.iter().into_group_map_by(|one| &one.cluster.endpoint().context);
    groups.into_iter().sorted_by_key(|(context, _)| *context).map(|(_, group)| group).collect()
}

pub async fn status(cx: &Context, stack: &Stack, only: &[String], output: OutputFlag, watches: bool) -> Result<()> {
    let found = find(cx, stack, only).await?;
    let clusters = (by_cluster(&found).into_iter())
        .filter_map(|group| Some((&group.first()?.cluster, group.iter().map(|one| one.release.clone()).collect())));
    let display = StatusDisplay { cx, clusters: clusters.collect(), format: output.format, lines: ui::stack::status };
    match watches {
        true => display.watch(|all| view(stack, only, &found, all).map(Some)).await,
        false => display.once(|all| view(stack, only, &found, all)).await,
    }
}

fn view(stack: &Stack, only: &[String], found: &[Found], assessments: &Assessments<'_>) -> Result<StackStatus> {
    let needs = |name: &str| {
        let member = stack.index_of(name).map(|index| &stack.members[index]);
        member.iter().flat_map(|member| &member.needs).map(|need| need.name.clone()).collect()
    };
    let mut releases = Vec::new();
    for one in found {
        let presence = if one.is_departed { Presence::Departed } else { Presence::Member };
        let mut status = ReleaseStatus::absent(&one.name, &one.release.namespace, presence);
        (status.context, status.needs) = (Some(one.cluster.endpoint().context.clone()), needs(&one.name));
        releases.push(match assessments.get(&(one.cluster.endpoint().context.as_str(), one.release.clone())) {
            Some(assessment) => {
                let view = StatusView::of(assessment, &one.cx.connection.to_repeat())?;
                status.with(view, &assessment.cause)
            }
            None => status,
        });
    }
    let disabled = stack.members.iter().filter(|one| !one.is_enabled && (only.is_empty() || only.contains(&one.name)));
    releases.extend(disabled.map(|member| {
        let namespace = member.namespace.as_deref().or(stack.namespace.as_deref());
        ReleaseStatus::absent(&member.name, namespace.unwrap_or("-"), Presence::Disabled)
    }));
    Ok(StackStatus::new(stack, releases))
}
