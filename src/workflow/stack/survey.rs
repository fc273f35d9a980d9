//! Previews every release before the first write to any.

use std::collections::{HashMap, HashSet};

use futures::future::{join_all, try_join_all};
use itertools::Itertools;

use super::Shared;
use super::event::{Action, Outline, Planned, ReleaseDiff, StackDiff};
use super::part::{Examined, Goal, Outlook, Part};
use crate::engine::{ChangeKind, Diff, Expected};
use crate::manifest::{Kind, Object};
use crate::release::Membership;
use crate::report::{Failure, FailureKind, Result};
use crate::source::stack::Asks;
use crate::stack::{Contents, Order, links};

pub struct Survey<'a> {
    pub all: Vec<Examined<'a>>,
    /// For each of them.
    pub contents: Vec<Option<Contents>>,
    pub order: Order,
    /// The releases that take no part, and are listed all the same.
    pub left_out: Vec<Planned>,
    /// Those that concern more than one release.
    pub refusals: Vec<Failure>,
}

impl<'a> Survey<'a> {
    /// Looks at each release as if it were alone, all at the same time.
    pub async fn begin(parts: Vec<Part<'a>>, order: Order, shared: &Shared<'_>) -> Result<Self> {
        let all = try_join_all(parts.into_iter().map(|part| Box::pin(part.examine(shared)))).await?;
        let mut contents: Vec<_> = all.iter().map(Examined::contents).collect();
        Contents::place_all(&mut contents);
        Ok(Self { all, contents, order, left_out: Vec::new(), refusals: Vec::new() })
    }

    /// Looks again at those whose preview depends on what runs before them.
    pub async fn complete(&mut self, shared: &Shared<'_>) {
        self.order_by_use();
        for stage in self.order.stages() {
            let looked = join_all(stage.iter().map(|index| Box::pin(self.second_look(*index, shared)))).await;
            for (index, (outlook, awaits)) in stage.into_iter().zip(looked) {
                self.all[index].awaits = awaits;
                outlook.into_iter().for_each(|outlook| self.all[index].outlook = outlook);
            }
        }
        self.order_handovers();
        for one in &self.all {
            let Some(other) = one.other_stack(shared).filter(|_| one.part.goal == Goal::Converge && one.acts()) else {
                continue;
            };
            let message = format!("{} belongs to the stack {}", one.part.name, other.title());
            match other.stack == one.part.membership.stack {
                true => one.part.output.events.warn(format!("{message}, and this run takes it over")),
                false => {
                    self.refusals.push(Failure::refused(message).hint("--take-ownership makes it part of this one"))
                }
            }
        }
    }

    /// Adds what the manifests show and no `needs` says: a user is deleted first, and a namespace is created first.
    fn order_by_use(&mut self) {
        let removes = |index: usize| self.all[index].part.goal.removes();
        let (going, staying): (Vec<_>, Vec<_>) = (0..self.all.len()).partition(|index| removes(*index));
        staying.iter().cartesian_product(&going).for_each(|(first, then)| self.order.add(*first, *then));
        for (user, provider) in going.iter().cartesian_product(&going) {
            let is_departed = [user, provider].iter().any(|index| self.all[**index].part.goal == Goal::Prune);
            let needs = Membership::of(&self.all[*user].history).filter(|_| is_departed).map(|it| it.needs);
            if needs.is_some_and(|needs| needs.contains(&self.all[*provider].part.release)) {
                self.order.add(*user, *provider);
            }
        }
        let has_namespaces =
            self.contents.iter().flatten().flat_map(Contents::all).any(|it| it.kind() == Kind::Namespace);
        let mut links = if going.len() > 1 || has_namespaces { links(&self.contents) } else { Vec::new() };
        // Where two releases use each other, the operator is the one to go last.
        links.sort_by_key(|link| link.wanted.known_kind() != Kind::CustomResourceDefinition);
        for link in links {
            match (removes(link.user), removes(link.provider)) {
                (true, true) => self.order.add(link.user, link.provider),
                (false, false) if link.wanted.known_kind() == Kind::Namespace => {
                    self.order.add(link.provider, link.user)
                }
                _ => {}
            }
        }
    }

    /// An object that moves to another release is taken over before the first can delete it.
    fn order_handovers(&mut self) {
        let previews = || self.all.iter().enumerate().filter_map(|(index, one)| Some((index, one.preview()?)));
        let removals = previews().flat_map(|(index, it)| it.summary.removals.iter().map(move |gone| (&gone.id, index)));
        let removers: HashMap<_, _> = removals.collect();
        for (taker, preview) in previews() {
            let moved = preview.summary.changes.iter().filter_map(|change| removers.get(&change.id));
            moved.for_each(|remover| self.order.add(taker, *remover));
        }
    }

    /// Those before it that have something to do.
    fn pending(&self, index: usize) -> Vec<usize> {
        self.order.before(index).filter(|first| self.all[*first].acts()).collect()
    }

    fn expected(&self, index: usize) -> Expected {
        let (mut expected, one) = (Expected::default(), &self.all[index]);
        let is_beside = |first: &usize| {
            self.all[*first].part.site.cluster.endpoint().server == one.part.site.cluster.endpoint().server
        };
        for first in self.pending(index).into_iter().filter(is_beside) {
            let (earlier, contents) = (&self.all[first], &self.contents[first]);
            let summary = earlier.preview().map(|preview| &preview.summary);
            expected.removed.extend(summary.iter().flat_map(|it| &it.removals).map(|removal| removal.id.clone()));
            if summary.is_some_and(|summary| summary.purges_history) {
                expected.removed.extend(earlier.history.bookkeeping());
            }
            if earlier.part.goal == Goal::Converge {
                expected.starts_pods |= contents.as_ref().is_none_or(Contents::has_pods);
                expected.applied.extend(contents.iter().flat_map(|it| it.objects.iter().chain(&it.shared)).cloned());
            }
        }
        expected
    }

    /// The outlook that replaces the first, if any, and the releases that it has to take on trust.
    async fn second_look(&self, index: usize, shared: &Shared<'_>) -> (Option<Outlook>, Vec<String>) {
        let (one, pending) = (&self.all[index], self.pending(index));
        let names = || pending.iter().map(|first| self.all[*first].part.name.clone()).collect::<Vec<_>>();
        let look = async || one.look(shared, self.expected(index)).await.unwrap_or_else(Outlook::Failed);
        let brings_kinds = || {
            let expected = self.expected(index);
            expected.starts_pods || expected.applied.iter().any(|it| it.kind() == Kind::CustomResourceDefinition)
        };
        let may_differ = || match one.part.chart.asks {
            Asks::Nothing => false,
            Asks::Capabilities => brings_kinds(),
            Asks::Objects => true,
        };
        match &one.outlook {
            Outlook::Unknown => (Some(look().await), Vec::new()),
            Outlook::Skipped(_) => (None, Vec::new()),
            _ if pending.is_empty() || one.part.goal != Goal::Converge => (None, Vec::new()),
            Outlook::Failed(failure) if one.loaded.is_none() => {
                if !(may_differ() && is_refusal_of_a_template(failure)) {
                    return (None, Vec::new());
                }
                one.part.output.events.warn(format!("it cannot be rendered yet: {}", failure.details.join(" ")));
                (Some(Outlook::Unknown), names())
            }
            Outlook::Failed(_) => (Some(look().await), names()),
            Outlook::Changes(preview) if preview.verdict().is_err() => (Some(look().await), names()),
            Outlook::Changes(preview) | Outlook::Unchanged(preview) => {
                let catalog = one.part.site.cluster.catalog();
                let own: Vec<_> = self.contents[index].iter().flat_map(Contents::definitions).collect();
                let is_foreign = |object: &Object| !own.iter().any(|crd| crd.defines(object));
                let lacks_kind = |object: &Object| catalog.exact(object).is_err() && is_foreign(object);
                let is_provisional = may_differ() || preview.request().plan.bundle.all_objects().any(lacks_kind);
                (None, if is_provisional { names() } else { Vec::new() })
            }
        }
    }

    /// Tells what each preview had to say. It fails if some release could not be previewed.
    pub fn report(&self) -> Result<()> {
        self.all.iter().for_each(|one| one.part.output.flush(one.preview().is_some()));
        let failure = |one: &Examined<'_>| match &one.outlook {
            Outlook::Failed(failure) => Some(failure.clone().context(&one.part.name)),
            _ => None,
        };
        Failure::joined(&self.in_order().filter_map(failure).collect::<Vec<_>>())
    }

    /// Whether the guards, and the checks across releases, let the run start.
    pub fn verdict(&self) -> Result<()> {
        let own = self.in_order().filter_map(|one| Some(one.preview()?.verdict().err()?.context(&one.part.name)));
        let mut all: Vec<_> = self.refusals.iter().cloned().chain(own).collect();
        all.sort_by_key(|failure| failure.kind != FailureKind::Usage);
        Failure::joined(&all)
    }

    pub fn in_order(&self) -> impl Iterator<Item = &Examined<'a>> {
        self.order.stages().into_iter().flatten().map(|index| &self.all[index])
    }

    pub fn outline(&self, shared: &Shared<'_>) -> Outline {
        let releases = self.in_order().map(Examined::planned).chain(self.left_out.clone()).collect();
        Outline { heading: shared.heading.clone(), releases }
    }

    /// It must be the survey of a dry run.
    pub fn diff(&self, shared: &Shared<'_>) -> Result<StackDiff> {
        let diff = |one: &Examined<'_>| {
            let diff = match &one.outlook {
                Outlook::Changes(preview) => preview.diff(&one.part.output.events)?,
                Outlook::Unchanged(it) => {
                    Diff { unchanged: it.summary.count(ChangeKind::Unchanged), ..Diff::default() }
                }
                _ => Diff::default(),
            };
            Ok::<_, Failure>(ReleaseDiff { planned: one.planned(), diff })
        };
        let mut releases: Vec<_> = self.in_order().map(diff).try_collect()?;
        releases.extend(self.left_out.iter().map(|it| ReleaseDiff { planned: it.clone(), diff: Diff::default() }));
        let total = |of: fn(&Diff) -> usize| releases.iter().map(|one| of(&one.diff)).sum();
        Ok(StackDiff {
            heading: shared.heading.clone(),
            create: total(|diff| diff.create),
            update: total(|diff| diff.update),
            delete: total(|diff| diff.delete),
            unchanged: total(|diff| diff.unchanged),
            releases,
        })
    }

    /// Refuses a phase or an argument that no release has, since that is more likely a slip than a wish to do nothing.
    pub async fn check_is_meant(&self, shared: &Shared<'_>) -> Result<()> {
        let is_passed_over =
            |one: &Examined<'_>| one.part.goal == Goal::Run && one.action() == Action::Skip && one.loaded.is_none();
        if !self.all.is_empty() && self.all.iter().all(is_passed_over) {
            let phases = self.all.iter().flat_map(|one| match &one.part.source {
                super::part::Source::Files(files) => files.phase_names().unwrap_or_default(),
                super::part::Source::Saved(_) => Vec::new(),
            });
            let phases: Vec<_> = phases.unique().collect();
            return Err(crate::plan::Phase::unknown(&shared.heading.phase, phases.iter().map(String::as_str)));
        }
        let given = shared.arguments.lock().await;
        let taken: HashSet<_> = shared.taken_arguments.borrow().iter().cloned().collect();
        given.names().find(|name| !taken.contains(*name)).map_or(Ok(()), |unknown| {
            Err(Failure::usage(format!("no release has an argument `{unknown}` for `{}`", shared.heading.phase))
                .hint("a plan declares a phase's arguments under `phases`"))
        })
    }
}

/// Whether a template ran and stopped at what it found, where otherwise the chart or its values are at fault.
fn is_refusal_of_a_template(failure: &Failure) -> bool {
    failure.details.iter().any(|line| ["execution error", "executing \""].iter().any(|words| line.contains(words)))
}
