//! `plan` and `lint` on a stack. They need no cluster.

use futures::future::join_all;
use itertools::Itertools;

use super::StackFlags;
use crate::cli::context::Context;
use crate::cli::sites::Sites;
use crate::plan::{Derivation, Phase, Plan};
use crate::report::{Failure, Finding, Result};
use crate::source::stack::{Extent, FinalValues, Sources};
use crate::stack::{Contents, Stack, lint};
use crate::ui::PhaseView;
use crate::ui::stack::{PlanView, ReleasePlan, ReleaseValues, ValuesView};
use crate::workflow::stack::Host;

/// For each member, its plan if it is among the `wanted` and is enabled. Also the findings about their charts' versions.
async fn plans(
    cx: &Context,
    stack: &Stack,
    wanted: &[usize],
    how: Derivation,
) -> Result<(Vec<Option<Plan>>, Vec<Finding>)> {
    stack.templates.check_variables()?;
    let (sites, sources) = (Sites::of(cx, stack), Sources::default());
    let plans = join_all(stack.members.iter().enumerate().map(async |(index, member)| {
        if !member.is_enabled || !wanted.contains(&index) {
            return Ok((None, None));
        }
        let located =
            sources.locate(stack, member, &sites.namespace(member.context.as_deref()).await, Extent::Whole).await?;
        let loaded = sources.in_turn(located.load_offline()).await.map_err(|failure| member.blame(failure))?;
        loaded.bundle.warnings.iter().for_each(|warning| cx.ui.warn(format!("{}: {warning}", member.name)));
        let unpinned = located.floating_chart().map(|chart| lint::unpinned(&member.name, chart, &member.location));
        Ok((Some(Plan::new(loaded.bundle, member.derivation(how))), unpinned))
    }));
    let (plans, faults): (Vec<_>, Vec<Failure>) = plans.await.into_iter().partition_result();
    Failure::joined(&faults)?;
    let (plans, unpinned): (_, Vec<_>) = plans.into_iter().unzip();
    Ok((plans, unpinned.into_iter().flatten().collect()))
}

fn contents(stack: &Stack, plans: &[Option<Plan>]) -> Vec<Option<Contents>> {
    let of = |(member, plan): (&crate::stack::Member, &Option<Plan>)| {
        let context = member.context.as_deref().or(stack.context.as_deref());
        Some(Contents::of(&plan.as_ref()?.bundle, context.unwrap_or_default()))
    };
    let mut all: Vec<_> = stack.members.iter().zip(plans).map(of).collect();
    Contents::place_all(&mut all);
    all
}

/// Those between the releases, and each release's own. The gravest come first.
pub async fn findings(cx: &Context, stack: &Stack, flags: &StackFlags, how: Derivation) -> Result<Vec<Finding>> {
    let chosen = flags.chosen(stack)?;
    let order = match lint::order(stack) {
        Ok(order) => order,
        Err(faults) => return Ok(faults),
    };
    let (plans, unpinned) = plans(cx, stack, &chosen, how).await?;
    let mut findings = [lint::check(stack, &order, &contents(stack, &plans)), unpinned].concat();
    for (member, plan) in stack.members.iter().zip(&plans).filter_map(|(member, plan)| Some((member, plan.as_ref()?))) {
        plan.phases.values().try_for_each(Phase::check).map_err(|failure| member.blame(failure))?;
        let named = |finding: Finding| Finding { message: format!("{}: {}", member.name, finding.message), ..finding };
        findings.extend(crate::lint::check(plan).into_iter().map(named));
    }
    findings.sort_by_key(|finding| finding.severity);
    Ok(findings)
}

/// The members to show, stage by stage.
pub fn stages(stack: &Stack, flags: &StackFlags, phase: Option<&str>) -> Result<Vec<Vec<usize>>> {
    let (order, chosen) = (stack.order()?, flags.chosen(stack)?);
    let mut stages = if phase == Some(Phase::DELETE) { order.reversed() } else { order }.stages();
    stages.iter_mut().for_each(|stage| stage.retain(|index| chosen.contains(index)));
    stages.retain(|stage| !stage.is_empty());
    Ok(stages)
}

/// It fetches no chart.
pub async fn values(cx: &Context, stack: &Stack, flags: &StackFlags) -> Result<ValuesView> {
    stack.templates.check_variables()?;
    let (sites, sources, mut all) = (Sites::of(cx, stack), Sources::default(), Vec::new());
    for member in flags.chosen(stack)?.into_iter().map(|index| &stack.members[index]).filter(|it| it.is_enabled) {
        let default = sites.namespace(member.context.as_deref()).await;
        let namespace = sources.locate(stack, member, &default, Extent::Place).await?.release.namespace;
        all.push((&member.name, FinalValues::of(stack, member, &namespace).await.map_err(|it| member.blame(it))?));
    }
    // Only now are the secrets of all the releases known.
    let releases = all.iter().map(|(name, values)| ReleaseValues::masked(name, values, &stack.secrets)).collect();
    Ok(ValuesView { stack: stack.name.clone(), environment: stack.environment.clone(), releases })
}

pub async fn view(
    cx: &Context,
    stack: &Stack,
    stages: &[Vec<usize>],
    phase: Option<&str>,
    how: Derivation,
) -> Result<PlanView> {
    let (sites, mut plans) = (Sites::of(cx, stack), plans(cx, stack, &stages.concat(), how).await?.0);
    let known: Vec<_> = plans.iter().flatten().flat_map(|plan| plan.phases.keys()).unique().collect();
    if let Some(phase) = phase.filter(|phase| !known.is_empty() && known.iter().all(|known| known != phase)) {
        return Err(Phase::unknown(phase, known.into_iter().map(String::as_str)));
    }
    let mut releases = Vec::new();
    for (stage, index) in
        stages.iter().enumerate().flat_map(|(stage, all)| all.iter().map(move |index| (stage, *index)))
    {
        let (member, plan) = (&stack.members[index], plans[index].take());
        let phases = plan.iter().flat_map(|plan| plan.phases.values().map(move |one| (plan, one)));
        let phases = phases.filter(|(_, one)| phase.is_none_or(|phase| one.name == phase));
        let phases = phases.map(|(plan, one)| one.check().map(|()| PhaseView::of(plan, one))).try_collect();
        let namespace = plan.as_ref().map(|plan| plan.bundle.release.namespace.clone()).or(member.namespace.clone());
        releases.push(ReleasePlan {
            name: member.name.clone(),
            namespace: namespace.unwrap_or(sites.namespace(member.context.as_deref()).await),
            context: member.context.clone().or(stack.context.clone()),
            source: member.origin.to_string(),
            enabled: member.is_enabled,
            needs: member.needs.iter().map(|need| need.name.clone()).collect(),
            stage: stage + 1,
            phases: phases.map_err(|failure| member.blame(failure))?,
            plan,
        });
    }
    Ok(PlanView { stack: stack.name.clone(), environment: stack.environment.clone(), releases })
}
