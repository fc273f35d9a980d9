//! A stack as it is in its clusters, for `status` and `doctor`.

use std::collections::HashMap;
use std::rc::Rc;

use futures::StreamExt;
use futures::future::try_join_all;
use itertools::Itertools;

use crate::cli::context::{Context, failed_to_read};
use crate::cli::flags::OutputFlag;
use crate::cli::sites::Sites;
use crate::cli::status::examine_if_there;
use crate::cluster::Cluster;
use crate::doctor::Reach;
use crate::doctor::checkup::live::{Assessment, LiveCheckup};
use crate::plan::ReleaseId;
use crate::report::{FailureKind, Result};
use crate::source::stack::Sources;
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
    if let Some(unknown) = only.iter().find(|name| stack.index_of(name).is_none()) {
        return Err(stack.unknown_member(unknown));
    }
    let gathered =
        (&sites as &dyn Host).gather(stack, &Sources::default(), only, false).await.map_err(failed_to_read)?;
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

pub async fn status(cx: &Context, stack: &Stack, only: &[String], output: OutputFlag, watches: bool) -> Result<()> {
    let found = find(cx, stack, only).await?;
    let assessments = try_join_all(found.iter().map(|one| examine_if_there(&one.cluster, &one.release))).await?;
    let mut assessments: Vec<_> = assessments.into_iter().map(|assessment| assessment.map(Rc::new)).collect();
    let mut now = view(stack, only, &found, &assessments)?;
    if !watches {
        cx.ui.result(output.format, &now, |style| ui::stack::status(&now, style));
        return Ok(());
    }

    // One watch serves all the releases of a namespace.
    let places: HashMap<_, _> = (0..found.len())
        .into_group_map_by(|index| (&found[*index].cluster.endpoint().context, &found[*index].release.namespace));
    let found = &found;
    let mut changes = futures::stream::select_all(places.into_values().map(|indexes| {
        let first = &found[indexes[0]];
        let live = LiveCheckup::new(&first.cluster, Reach::Namespace(first.release.namespace.clone()));
        Box::pin(futures::stream::unfold((live, indexes), async |(mut live, indexes)| {
            let outcome = live.next().await;
            let assessment = |index: &usize| (*index, live.assessment_of(&found[*index].release));
            Some((outcome.map(|()| indexes.iter().map(assessment).collect::<Vec<_>>()), (live, indexes)))
        }))
    }));
    let mut display = ui::tree::Watched::new(&cx.ui, output.format);
    while display.show_any(&now, ui::stack::status(&now, cx.ui.style)) {
        match changes.next().await {
            None => break,
            // The connection may come back.
            Some(Err(failure)) if failure.kind == FailureKind::Failed => display.set_caveat(Some(failure.message)),
            Some(changed) => {
                changed
                    .map_err(failed_to_read)?
                    .into_iter()
                    .for_each(|(index, assessment)| assessments[index] = assessment);
                now = view(stack, only, found, &assessments)?;
                display.set_caveat(None);
            }
        }
    }
    Ok(())
}

fn view(
    stack: &Stack,
    only: &[String],
    found: &[Found],
    assessments: &[Option<Rc<Assessment>>],
) -> Result<StackStatus> {
    let needs = |name: &str| {
        let member = stack.index_of(name).map(|index| &stack.members[index]);
        member.iter().flat_map(|member| &member.needs).map(|need| need.name.clone()).collect()
    };
    let mut releases = Vec::new();
    for (one, assessment) in found.iter().zip(assessments) {
        let presence = if one.is_departed { Presence::Departed } else { Presence::Member };
        let mut status = ReleaseStatus::absent(&one.name, &one.release.namespace, presence);
        (status.context, status.needs) = (Some(one.cluster.endpoint().context.clone()), needs(&one.name));
        releases.push(match assessment {
            Some(assessment) => {
                let view = StatusView::of(assessment, &one.cx.connection.to_repeat()).map_err(failed_to_read)?;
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
