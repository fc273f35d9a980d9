//! From a stack file and a command line to a [`Run`].

mod gather;
mod identity;
mod last_run;
mod moved;

use std::collections::HashSet;
use std::rc::Rc;

use futures::future::{LocalBoxFuture, try_join_all};
pub use gather::{ListedRelease, records_of};
pub(super) use last_run::cut_short;
pub(super) use moved::left_behind;

use self::gather::{Gathered, Selected};
use super::outline::{Heading, Planned, Purpose, Whereabouts};
use super::peers::Bystander;
use super::run::{Aim, Job, Part, Run, Site, StackRole};
use crate::engine::Options;
use crate::guard::flags;
use crate::plan::{Derivation, Phase};
use crate::release::{History, Membership, StatusCode};
use crate::report::{Failure, Result};
use crate::source::Located;
use crate::source::stack::{ChartInput, Extent, Sources};
use crate::stack::Stack;

/// The way to the clusters. With no context, it is the command's own.
pub trait Host {
    /// There is one connection to a context, however often it is asked for.
    fn site<'a>(&'a self, context: Option<&'a str>) -> LocalBoxFuture<'a, Result<Site>>;

    /// The namespace of a release that names none. It takes no connection.
    fn namespace<'a>(&'a self, context: Option<&'a str>) -> LocalBoxFuture<'a, String>;

    /// The kubeconfig's own, whatever the stack names.
    fn current_context(&self) -> Result<Option<String>>;

    /// All that the kubeconfig has.
    fn contexts(&self) -> Vec<String>;
}

/// What a command line asks of a stack.
pub struct Selection<'a> {
    pub host: &'a dyn Host,
    pub stack: &'a Rc<Stack>,
    pub phase: &'a str,
    /// Empty for all the releases.
    pub only: &'a [String],
    pub how: Derivation,
    /// Its `prune` is about the releases that have left the file.
    pub options: Options,
}

impl Selection<'_> {
    pub async fn run(&self) -> Result<Run> {
        let (stack, aim, order, sources) = (self.stack, self.aim(), self.stack.order()?, Sources::default());
        if self.options.prune && aim == Aim::Run {
            return Err(Failure::usage("--prune goes with init, update and delete").hint("leave it out"));
        }
        if !self.options.prune {
            self.check_only(&[])?;
        }
        if aim == Aim::Converge {
            stack.templates.check_variables()?;
        }
        let extent = if aim == Aim::Converge { Extent::Whole } else { Extent::Plan };
        let mut gathered = self.host.gather(stack, &sources, self.only, extent).await?;
        self.check_only(&gathered.departed)?;
        let chosen: Vec<_> = gathered.selected.iter().map(|chosen| chosen.index).collect();
        if aim != Aim::Delete {
            self.check_met(&chosen, &gathered).await?;
        }
        let departed = gathered
            .departed
            .iter()
            .filter(|one| one.is_installed() || self.prunes(one) && self.options.allows(&flags::PURGE));
        let (pruned, left): (Vec<_>, Vec<_>) = departed.cloned().partition(|one| self.prunes(one));
        let earlier = match aim {
            Aim::Converge => moved::candidates(self.host, stack, &mut gathered).await?,
            _ => Vec::new(),
        };
        let mut parts = self.members(&mut gathered);
        parts.extend(pruned.into_iter().map(|one| self.pruned(&gathered, one)));

        let indexes: Vec<_> =
            chosen.iter().copied().map(Some).chain(std::iter::repeat(None)).take(parts.len()).collect();
        let order = if aim == Aim::Delete { order.reversed() } else { order }.among(&indexes);
        let mut run = Run { order, ..Run::new(self.heading(), self.options.clone(), parts) };
        run.stack.number = Some(gathered.next_run().await?);
        if run.deletes_members() {
            run.stack.bystanders = self.bystanders(&chosen, &mut gathered, &left).await?;
        }
        if gathered.is_partial && self.options.prune {
            let warning = "you may not list the release records of all namespaces, so only the stack's own are pruned";
            gathered.warnings.push(warning.into());
        }
        for release in gathered.untied.iter().filter(|_| self.options.prune) {
            let (name, namespace) = (&release.name, &release.namespace);
            gathered.warnings.push(format!(
                "{name} in {namespace} is not pruned, since it may be of another stack in a folder of the same name"
            ));
        }
        run.stack.earlier = earlier;
        run.stack.left_out = self.left_out(&mut gathered, &left);
        (run.stack.file, run.stack.environments) = (Some(stack.clone()), stack.environments.clone());
        (run.stack.sources, run.stack.warnings) = (sources, gathered.warnings);
        Ok(run)
    }

    fn heading(&self) -> Heading {
        let (stack, environment) = (Some(self.stack.name.clone()), self.stack.environment.clone());
        Heading { stack, environment, phase: self.phase.to_owned() }
    }

    fn aim(&self) -> Aim {
        match self.phase {
            Phase::INIT | Phase::UPDATE => Aim::Converge,
            Phase::DELETE => Aim::Delete,
            _ => Aim::Run,
        }
    }

    fn names(&self, name: &String) -> bool {
        self.only.is_empty() || self.only.contains(name)
    }

    fn prunes(&self, departed: &ListedRelease) -> bool {
        self.options.prune && self.names(&departed.record.release.name)
    }

    fn check_only(&self, departed: &[ListedRelease]) -> Result<()> {
        let has_departed = |name: &String| departed.iter().any(|it| it.record.release.name == *name);
        let unknown = self.only.iter().find(|name| self.stack.index_of(name).is_none() && !has_departed(name));
        unknown.map_or(Ok(()), |name| Err(self.stack.unknown_member(name)))
    }

    fn members(&self, gathered: &mut Gathered) -> Vec<Part> {
        let (stack, goal, given) = (self.stack, self.aim(), &self.options);
        // A namespace that one release asks for is there for all of them.
        let place =
            |one: &Selected| (one.site.cluster.endpoint().server.clone(), one.located.release.namespace.clone());
        let creating = gathered.selected.iter().filter(|chosen| stack.members[chosen.index].creates_namespace);
        let created: HashSet<_> = creating.map(place).collect();

        let mut parts = Vec::new();
        for mut chosen in std::mem::take(&mut gathered.selected) {
            let member = &stack.members[chosen.index];
            let creates = created.contains(&place(&chosen)) || given.allows(&flags::CREATE_NAMESPACE);
            let options = Options {
                crds: member.crds.unwrap_or(given.crds),
                prune: member.prunes && goal != Aim::Run,
                timeout: given.timeout.or(member.timeout),
                volumes: crate::engine::VolumeOptions {
                    checkpoint: given.volumes.checkpoint || member.takes_checkpoint && goal == Aim::Converge,
                    ..given.volumes.clone()
                },
                ..given.clone()
            };
            let membership = Membership {
                stack: stack.name.clone(),
                environment: stack.environment.clone(),
                home: chosen.site.cluster.endpoint().namespace.clone(),
                needs: gathered.needs_of(stack, member).into_iter().collect(),
                contexts: gathered.contexts.clone(),
                rendering: None,
                id: Some(gathered.id.clone()),
                source: Some(identity::source_of(stack, member)),
                place: Some(identity::place_of(stack, member)),
            };
            let (chart, phase) = (chosen.located.read_chart(), (goal != Aim::Converge).then(|| self.phase.to_owned()));
            parts.push(Part {
                name: member.name.clone(),
                release: chosen.located.release.clone(),
                site: chosen.site,
                job: Job::Source { located: Rc::new(chosen.located), phase },
                how: member.derivation(self.how),
                options: options.allowing(&flags::CREATE_NAMESPACE, creates),
                member: Some(StackRole {
                    labels: member.labels.clone().into_iter().chain(given.labels.clone()).collect(),
                    rolls_back: member.rolls_back,
                    ..StackRole::new(goal, chart, membership)
                }),
                history: None,
            });
        }
        parts
    }

    fn pruned(&self, gathered: &Gathered, one: ListedRelease) -> Part {
        let located = Rc::new(Located::stored(one.record.release.clone()));
        Part {
            name: gathered.shown_name(self.stack, &one),
            release: one.record.release,
            site: one.site,
            job: Job::Source { located, phase: Some(Phase::DELETE.into()) },
            how: self.how,
            options: Options { prune: false, ..self.options.clone() },
            member: Some(StackRole::new(Aim::Prune, ChartInput::default(), one.record.membership)),
            history: None,
        }
    }

    /// Refuses if a release that takes no part is needed, and is not deployed.
    async fn check_met(&self, chosen: &[usize], gathered: &Gathered) -> Result<()> {
        let (stack, mut needed) = (self.stack, Vec::new());
        let mut due: Vec<_> = chosen.iter().map(|index| (*index, *index)).collect();
        let mut seen: HashSet<_> = chosen.iter().copied().collect();
        while let Some((chosen, index)) = due.pop() {
            let needs = stack.members[index].needs.iter().filter_map(|need| stack.index_of(&need.name));
            for need in needs.filter(|need| stack.members[*need].is_enabled && seen.insert(*need)) {
                due.push((chosen, need));
                needed.push((chosen, need));
            }
        }
        let unmet = try_join_all(needed.into_iter().map(async |(chosen, need)| {
            let site = self.host.site_of(stack, &stack.members[need]).await?;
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

    async fn bystanders(
        &self,
        chosen: &[usize],
        gathered: &mut Gathered,
        left: &[ListedRelease],
    ) -> Result<Vec<Bystander>> {
        let mut all = Vec::new();
        for (index, member) in self.stack.members.iter().enumerate().filter(|(index, _)| !chosen.contains(index)) {
            match self.host.site_of(self.stack, member).await {
                Ok(site) => all.push((site, gathered.ids[index].clone(), Some(gathered.needs_of(self.stack, member)))),
                // This environment may have no such context.
                Err(failure) if !member.is_enabled => {
                    gathered.warnings.push(format!("not checked what {} needs: {failure}", member.name));
                }
                Err(failure) => return Err(failure),
            }
        }
        let others = left.iter().chain(&gathered.elsewhere).filter(|one| one.is_installed());
        all.extend(others.map(|one| (one.site.clone(), one.record.release.clone(), None)));
        try_join_all(all.iter().map(|(site, release, needs)| Bystander::read(site, release, needs.clone()))).await
    }

    fn left_out(&self, gathered: &mut Gathered, left: &[ListedRelease]) -> Vec<Planned> {
        let row =
            |place, reason: &str| Planned { reason: Some(reason.to_owned()), ..Planned::new(place, Purpose::Skip) };
        let mut rows = Vec::new();
        for (member, id) in self.stack.members.iter().zip(&gathered.ids) {
            if !member.is_enabled && self.names(&member.name) {
                rows.push(row(Whereabouts::new(&id.name, &id.namespace, None), "disabled"));
            }
        }
        let names: Vec<_> = left.iter().map(|one| gathered.shown_name(self.stack, one)).collect();
        for (one, name) in left.iter().zip(&names) {
            let place = Whereabouts::new(name, &one.record.release.namespace, Some(one.site.cluster.endpoint()));
            rows.push(row(place, "no longer in the file"));
        }
        if !names.is_empty() {
            let (have, them) = if names.len() == 1 { ("has", "it") } else { ("have", "them") };
            gathered
                .warnings
                .push(format!("{} {have} left the stack file; --prune uninstalls {them}", names.join(", ")));
        }
        rows
    }
}
