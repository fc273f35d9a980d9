//! From a stack file and a command line to the survey of its releases.

use std::collections::HashSet;

use futures::future::try_join_all;
use itertools::Itertools;

use super::event::{Action, Place, Planned, ReleaseEvents};
use super::gather::{Gathered, Listed, Selected};
use super::part::{Goal, Part, Source};
use super::safety::OtherRelease;
use super::survey::Survey;
use super::{Shared, StackRun, StackWorkflow};
use crate::engine::Options;
use crate::guard::flags;
use crate::plan::Phase;
use crate::release::{History, Membership, StatusCode};
use crate::report::{Failure, Result, Severity};
use crate::source::Located;
use crate::source::stack::ChartInput;
use crate::stack::{Contents, Order, Stack, failure_of, lint};

impl StackRun<'_> {
    fn goal(&self) -> Goal {
        match self.phase {
            Phase::INIT | Phase::UPDATE => Goal::Converge,
            Phase::DELETE => Goal::Delete,
            _ => Goal::Run,
        }
    }

    fn prunes(&self) -> bool {
        self.settings.options.prune
    }
}

impl StackWorkflow<'_> {
    pub(super) async fn survey(&self, run: &StackRun<'_>, shared: &Shared<'_>) -> Result<Survey<'static>> {
        let (stack, goal, order) = (run.stack, run.goal(), run.stack.order()?);
        if run.prunes() && goal == Goal::Run {
            return Err(Failure::usage("--prune goes with init, update and delete").hint("leave it out"));
        }
        let check_only = |departed: &[Listed]| {
            let is_known = |name: &&String| {
                stack.index_of(name).is_some() || departed.iter().any(|it| it.record.release.name == **name)
            };
            run.only.iter().find(|name| !is_known(name)).map_or(Ok(()), |name| Err(stack.unknown_member(name)))
        };
        if !run.prunes() {
            check_only(&[])?;
        }
        let mut gathered = self.gather(stack, &shared.sources, run.only, goal == Goal::Converge).await?;
        check_only(&gathered.departed)?;
        let chosen_indexes: Vec<_> = gathered.selected.iter().map(|chosen| chosen.index).collect();
        let (parts, left) = self.parts(run, &mut gathered)?;
        self.announce(&parts, run.phase);
        if gathered.is_partial && run.prunes() {
            self.warn(
                "you may not list the release records of all namespaces, so only the stack's own are pruned".into(),
            );
        }

        let indexes: Vec<_> =
            chosen_indexes.iter().copied().map(Some).chain(std::iter::repeat(None)).take(parts.len()).collect();
        let own_order = if goal == Goal::Delete { order.reversed().among(&indexes) } else { order.among(&indexes) };
        let unmet = async {
            if goal == Goal::Delete { Ok(()) } else { self.check_met(stack, &order, &chosen_indexes, &gathered).await }
        };
        let ((), mut survey) = tokio::try_join!(unmet, Survey::begin(parts, own_order, shared))?;
        if goal == Goal::Converge {
            self.lint(stack, &order, &chosen_indexes, &survey.contents)?;
        }
        survey.complete(shared).await;
        if survey.deletes_releases() {
            survey.check_needs(self.others_of_stack(stack, &chosen_indexes, &gathered, &left).await?).await?;
            survey.check_finalizers().await?;
        }
        survey.left_out = self.left_out(run, &gathered, &left);
        survey.report()?;
        survey.check_is_meant(shared).await.map(|()| survey)
    }

    /// The members come first, and then those to prune. Beside them, the departed releases that stay.
    fn parts(&self, run: &StackRun<'_>, gathered: &mut Gathered) -> Result<(Vec<Part<'static>>, Vec<Listed>)> {
        let (stack, goal, given) = (run.stack, run.goal(), &run.settings.options);
        let membership = |home: &str, needs| Membership {
            stack: stack.name.clone(),
            environment: stack.environment.clone(),
            home: home.to_owned(),
            needs,
            contexts: gathered.contexts.clone(),
            rendering: None,
        };
        // A namespace that one release asks for is there for all of them.
        let place = |chosen: &Selected| {
            (chosen.site.cluster.endpoint().server.clone(), chosen.located.release.namespace.clone())
        };
        let creating = gathered.selected.iter().filter(|chosen| stack.members[chosen.index].creates_namespace);
        let created: HashSet<_> = creating.map(place).collect();

        let mut parts = Vec::new();
        for mut chosen in std::mem::take(&mut gathered.selected) {
            let (member, creates) = (&stack.members[chosen.index], created.contains(&place(&chosen)));
            let needs = member.needs.iter().filter_map(|need| Some(gathered.ids[stack.index_of(&need.name)?].clone()));
            let options = Options {
                crds: member.crds.unwrap_or(given.crds),
                prune: member.prunes && goal != Goal::Run,
                timeout: given.timeout.or(member.timeout),
                ..given.clone()
            };
            parts.push(Part {
                name: member.name.clone(),
                release: chosen.located.release.clone(),
                goal,
                chart: chosen.located.read_chart(),
                membership: membership(&chosen.site.cluster.endpoint().namespace, needs.collect()),
                options: options.allowing(&flags::CREATE_NAMESPACE, creates || given.allows(&flags::CREATE_NAMESPACE)),
                how: member.derivation(run.how),
                output: ReleaseEvents::new(&member.name, &self.progress),
                site: chosen.site,
                source: Source::Files(Box::new(chosen.located)),
            });
        }
        let is_pruned =
            |one: &Listed| run.prunes() && (run.only.is_empty() || run.only.contains(&one.record.release.name));
        let departed =
            gathered.departed.iter().filter(|one| one.is_installed() || is_pruned(one) && given.allows(&flags::PURGE));
        let (pruned, left): (Vec<_>, Vec<_>) = departed.cloned().partition(is_pruned);
        for one in pruned {
            let name = shown_name(stack, gathered, &one);
            parts.push(Part {
                source: Source::Files(Box::new(Located::stored(one.record.release.clone()))),
                release: one.record.release,
                goal: Goal::Prune,
                chart: ChartInput::default(),
                membership: one.record.membership,
                options: Options { prune: false, ..given.clone() },
                how: run.how,
                output: ReleaseEvents::new(&name, &self.progress),
                site: one.site,
                name,
            });
        }
        Ok((parts, left))
    }

    /// Refuses if a release that takes no part is needed, and is not deployed.
    async fn check_met(
        &self,
        stack: &Stack,
        order: &Order,
        chosen_indexes: &[usize],
        gathered: &Gathered,
    ) -> Result<()> {
        let (mut due, mut needed) =
            (chosen_indexes.iter().map(|index| (*index, *index)).collect::<Vec<_>>(), Vec::new());
        let mut seen: HashSet<_> = chosen_indexes.iter().copied().collect();
        while let Some((chosen, index)) = due.pop() {
            let needs = stack.members[index].needs.iter().filter_map(|need| stack.index_of(&need.name));
            for need in needs.filter(|need| stack.members[*need].is_enabled && seen.insert(*need)) {
                debug_assert!(order.is_before(need, chosen));
                due.push((chosen, need));
                needed.push((chosen, need));
            }
        }
        let unmet = try_join_all(needed.into_iter().map(async |(chosen, need)| {
            let site = self.site_of(stack, &stack.members[need]).await?;
            let code = History::load(&site.cluster, &gathered.ids[need]).await?.latest().map(|latest| latest.code);
            let (name, need) = (&stack.members[chosen].name, &stack.members[need].name);
            let status = code.map(|code| format!(" (it is {code})")).unwrap_or_default();
            let failure =
                Failure::refused(format!("{name} needs {need}, which is not deployed{status}; nothing was changed"));
            let failure = failure.hint(format!("add --only {need}, or leave out --only"));
            Ok::<_, Failure>((code != Some(StatusCode::Deployed)).then_some(failure))
        }));
        Failure::joined(&unmet.await?.into_iter().flatten().collect::<Vec<_>>())
    }

    fn lint(&self, stack: &Stack, order: &Order, chosen_indexes: &[usize], known: &[Option<Contents>]) -> Result<()> {
        let mut contents = vec![None; stack.members.len()];
        chosen_indexes.iter().zip(known).for_each(|(index, one)| contents[*index].clone_from(one));
        let (errors, warnings): (Vec<_>, Vec<_>) =
            lint::check(stack, order, &contents).into_iter().partition(|finding| finding.severity == Severity::Error);
        if !errors.is_empty() {
            return Err(failure_of(&errors));
        }
        warnings.into_iter().for_each(|finding| self.tell(crate::engine::Event::Finding(finding)));
        Ok(())
    }

    async fn others_of_stack(
        &self,
        stack: &Stack,
        chosen_indexes: &[usize],
        gathered: &Gathered,
        left: &[Listed],
    ) -> Result<Vec<OtherRelease>> {
        let mut others_of_stack = Vec::new();
        for (index, member) in stack.members.iter().enumerate().filter(|(index, _)| !chosen_indexes.contains(index)) {
            let needs = member.needs.iter().filter_map(|need| Some(gathered.ids[stack.index_of(&need.name)?].clone()));
            match self.site_of(stack, member).await {
                Ok(site) => others_of_stack.push(OtherRelease {
                    site,
                    release: gathered.ids[index].clone(),
                    needs: Some(needs.collect()),
                }),
                // This environment may have no such context.
                Err(failure) if !member.is_enabled => {
                    self.warn(format!("not checked what {} needs: {failure}", member.name))
                }
                Err(failure) => return Err(failure),
            }
        }
        let others = left.iter().chain(&gathered.elsewhere).filter(|one| one.is_installed());
        let others =
            others.map(|one| OtherRelease { site: one.site.clone(), release: one.record.release.clone(), needs: None });
        Ok(others_of_stack.into_iter().chain(others).collect())
    }

    fn left_out(&self, run: &StackRun<'_>, gathered: &Gathered, left: &[Listed]) -> Vec<Planned> {
        let row = |place, reason: &str| Planned {
            place,
            action: Action::Skip,
            reason: Some(reason.to_owned()),
            awaits: Vec::new(),
            summary: None,
        };
        let members = run.stack.members.iter().zip(&gathered.ids);
        let disabled = members
            .filter(|(member, _)| !member.is_enabled && (run.only.is_empty() || run.only.contains(&member.name)));
        let disabled = disabled.map(|(_, id)| row(Place::new(&id.name, &id.namespace, None), "disabled"));
        let names: Vec<_> = left.iter().map(|one| shown_name(run.stack, gathered, one)).collect();
        if !names.is_empty() {
            let (have, them) = if names.len() == 1 { ("has", "it") } else { ("have", "them") };
            self.warn(format!("{} {have} left the stack file; --prune uninstalls {them}", names.iter().join(", ")));
        }
        let departed = left.iter().zip(&names).map(|(one, name)| {
            row(
                Place::new(name, &one.record.release.namespace, Some(one.site.cluster.endpoint())),
                "no longer in the file",
            )
        });
        disabled.chain(departed).collect()
    }
}

/// A release that moved leaves one of the same name behind.
pub fn shown_name(stack: &Stack, gathered: &Gathered, one: &Listed) -> String {
    let release = &one.record.release;
    let namesakes = gathered.departed.iter().filter(|other| other.record.release.name == release.name);
    match stack.index_of(&release.name).is_some() || namesakes.count() > 1 {
        true => format!("{}/{}", release.namespace, release.name),
        false => release.name.clone(),
    }
}
