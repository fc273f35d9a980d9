//! Previews every release before the first write to any.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use futures::future::{join_all, try_join_all};
use itertools::Itertools;
use tokio::sync::Mutex;

use super::examined::{Examined, Outlook};
use super::outline::{Heading, Outline};
use super::run::{Aim, Job, OnFailure, Part, Run, Site};
use super::stack::left_behind;
use super::{RunEvent, Workflow, peers};
use crate::engine::{Event, Summary};
use crate::guard::{Fate, Notice, Others, Peers, judge_member};
use crate::manifest::{Kind, Object};
use crate::plan::{Arguments, Intent, Phase};
use crate::report::{Failure, FailureKind, Finding, Result, Severity};
use crate::snapshot::ClusterSnapshot;
use crate::source::stack::Asks;
use crate::stack::{Contents, Order, failure_of, lint};

pub struct Survey<'a> {
    pub common: Common<'a>,
    pub all: Vec<Examined>,
    pub peers: Rc<Peers>,
    pub order: Order,
    findings: Vec<Finding>,
    /// Beside those of the previews.
    refusals: Vec<Failure>,
}

/// What all the releases of one run have in common.
pub struct Common<'a> {
    pub workflow: &'a Workflow<'a>,
    /// Less its parts.
    pub run: Run,
    /// By context. They are dropped before the first write.
    snapshots: HashMap<String, ClusterSnapshot>,
    /// An argument that several releases take is asked for once.
    arguments: Mutex<Arguments>,
    taken_arguments: RefCell<HashSet<String>>,
}

impl Common<'_> {
    pub fn snapshot(&self, site: &Site) -> ClusterSnapshot {
        let shared = self.snapshots.get(&site.cluster.endpoint().context);
        shared.map_or_else(|| ClusterSnapshot::new(site.cluster.catalog()), ClusterSnapshot::share)
    }

    /// In a stack, a failure names its release.
    pub fn blame(&self, part: &Part, failure: Failure) -> Failure {
        let is_named = failure.message.starts_with(&format!("{} cannot be ", part.name));
        if self.run.is_stack() && !is_named { failure.context(&part.name) } else { failure }
    }

    /// Each release of a stack gets those that it declares. One that is alone gets all, and refuses those it lacks.
    pub async fn arguments_for(&self, declared: Option<&Phase>) -> Result<Arguments> {
        let mut given = self.arguments.lock().await;
        for parameter in
            declared.filter(|_| self.run.asks_for_arguments).map(|it| given.missing(it)).unwrap_or_default()
        {
            let Some(value) = self.workflow.user.argument(parameter).await? else { break };
            given.give(&parameter.name, value);
        }
        let own = if self.run.is_stack() { declared.map(|it| given.of(it)).unwrap_or_default() } else { given.clone() };
        self.taken_arguments.borrow_mut().extend(own.names().map(str::to_owned));
        Ok(own)
    }
}

impl<'a> Survey<'a> {
    /// It fails if some release could not be previewed.
    pub async fn of(mut run: Run, workflow: &'a Workflow<'a>) -> Result<Self> {
        let (parts, order) = (std::mem::take(&mut run.parts), run.order.clone());
        let by_context = parts.iter().into_group_map_by(|part| part.site.cluster.endpoint().context.clone());
        let snapshot =
            |parts: Vec<&Part>| Some(ClusterSnapshot::for_releases(&parts.first()?.site.cluster, parts.len()));
        let snapshots =
            by_context.into_iter().filter_map(|(context, parts)| Some((context, snapshot(parts)?))).collect();
        let arguments = run.options.arguments.clone().into();
        let common = Common { workflow, run, snapshots, arguments, taken_arguments: RefCell::default() };

        let all = try_join_all(parts.into_iter().map(|part| Box::pin(Examined::new(part, &common)))).await?;
        let (peers, findings, refusals) = Default::default();
        let mut survey = Self { common, all, peers, order, findings, refusals };
        if survey.common.run.is_stack() {
            survey.peers = Rc::new(peers::of(&survey.all, &survey.common.run.stack.bystanders)?);
            survey.lint()?;
            survey.look_in_order().await;
            survey.hand_over().await;
            survey.judge_members().await?;
        }
        survey.common.snapshots.clear();
        survey.tell_warnings();
        survey.check_is_whole()?;
        survey.check_is_meant().await.map(|()| survey)
    }

    fn lint(&mut self) -> Result<()> {
        let converging: Vec<_> = self.all.iter().positions(|one| one.part.aim() == Aim::Converge).collect();
        let Some(stack) = self.common.run.stack.file.as_ref().filter(|_| !converging.is_empty()) else { return Ok(()) };
        let (mut contents, mut unpinned) = (vec![None; stack.members.len()], Vec::new());
        for index in converging {
            let Part { name, job, .. } = &self.all[index].part;
            let Some(member) = stack.index_of(name) else { continue };
            contents[member].clone_from(&self.peers.contents[index]);
            if let Job::Source { located, .. } = job {
                let at = &stack.members[member].location;
                unpinned.extend(located.floating_chart().map(|chart| lint::unpinned(name, chart, at)));
            }
        }
        let found = [lint::check(stack, &stack.order()?, &contents), unpinned].concat();
        let (errors, warnings): (Vec<_>, Vec<_>) = found.into_iter().partition(|it| it.severity == Severity::Error);
        self.findings = warnings;
        if errors.is_empty() { Ok(()) } else { Err(failure_of(&errors)) }
    }

    /// Looks again at those whose preview depends on what runs before them.
    async fn look_in_order(&mut self) {
        self.order_by_use();
        for stage in self.order.stages() {
            let looked = join_all(stage.iter().map(|index| Box::pin(self.second_look(*index)))).await;
            for (index, (outlook, awaits)) in stage.into_iter().zip(looked) {
                let one = &mut self.all[index];
                one.awaits = awaits;
                match (outlook, &one.outlook) {
                    (Some(Outlook::Unknown), Outlook::Failed(halted)) => {
                        one.warnings.push(format!("it cannot be rendered yet: {}", halted.failure.details.join(" ")));
                        one.outlook = Outlook::Unknown;
                    }
                    (Some(outlook), _) => one.outlook = outlook,
                    (None, _) => {}
                }
                if let Some(reason) = one.preview().and_then(|preview| preview.kept.clone()) {
                    self.keep(index, reason);
                }
            }
        }
    }

    /// A release that the guards keep goes on needing those that were to be deleted after it.
    fn keep(&mut self, index: usize, reason: String) {
        let name = self.all[index].part.name.clone();
        self.all[index].outlook = Outlook::Skipped(reason);
        for (later, one) in self.all.iter_mut().enumerate() {
            if one.acts() && self.order.is_before(index, later) {
                one.outlook = Outlook::Skipped(format!("kept, since {name} needs it"));
            }
        }
    }

    /// Adds what the manifests show and no `needs` says: a user is deleted first, and a namespace is created first.
    fn order_by_use(&mut self) {
        let (peers, count) = (&self.peers, self.all.len());
        let removes = |index: usize| self.all[index].part.aim().removes();
        let (going, staying): (Vec<_>, Vec<_>) = (0..count).partition(|index| removes(*index));
        for (first, then) in staying.iter().cartesian_product(&going) {
            self.order.add(*first, *then);
        }
        for (&user, &provider) in going.iter().cartesian_product(&going) {
            let is_departed = [user, provider].iter().any(|index| peers.all[*index].fate == Fate::Pruned);
            if is_departed && peers.all[user].recorded_needs.contains(&peers.all[provider].release) {
                self.order.add(user, provider);
            }
        }
        // Where two releases use each other, the operator is the one to go last.
        let links = peers.links.iter().filter(|link| link.user < count && link.provider < count);
        for link in links.sorted_by_key(|link| link.wanted.known_kind() != Kind::CustomResourceDefinition) {
            match (removes(link.user), removes(link.provider)) {
                (true, true) => self.order.add(link.user, link.provider),
                (false, false) if link.wanted.known_kind() == Kind::Namespace => {
                    self.order.add(link.provider, link.user)
                }
                _ => {}
            }
        }
    }

    /// An object that moves to another release is taken over first, and so is not deleted.
    async fn hand_over(&mut self) {
        let previews = || self.all.iter().enumerate().filter_map(|(index, one)| Some((index, one, one.preview()?)));
        let mut removers = HashMap::new();
        for (index, one, preview) in previews() {
            removers.extend(preview.summary.removals.iter().map(|gone| ((one.part.server(), &gone.id), index)));
        }
        let mut moves = Vec::new();
        for (taker, one, preview) in previews() {
            for change in &preview.summary.changes {
                let Some(&remover) = removers.get(&(one.part.server(), &change.id)) else { continue };
                self.order.add(taker, remover);
                if self.order.is_before(taker, remover) {
                    moves.push((remover, (change.id.clone(), format!("it moves to the release {}", one.part.name))));
                }
            }
        }
        for (remover, moved) in moves.into_iter().into_group_map() {
            self.all[remover].part.options.spared.extend(moved);
            self.all[remover].outlook = self.all[remover].look(&self.common, self.others(remover)).await;
        }
    }

    async fn judge_members(&mut self) -> Result<()> {
        let stack = &self.common.run.stack;
        for (index, one) in self.all.iter_mut().enumerate().filter(|(_, one)| one.part.aim() == Aim::Converge) {
            // Environments may share a release that neither changes.
            let holder = one.holder(&self.common).filter(|holder| one.acts() || !holder.is_sibling);
            let mut others = Others { peers: Some((self.peers.clone(), index)), holder, ..Others::default() };
            // A saved preview has no file, and was judged on this when it was saved.
            if let Some(file) = &stack.file {
                others.left_behind.extend(left_behind(one, file, &stack.earlier).await?.into_iter().map(Rc::new));
            }
            let judgement = judge_member(&others, &one.part.options.permissions);
            self.refusals.extend(judgement.refusals);
            for notice in judgement.notices {
                if let Notice::Warning(warning) = notice {
                    one.warnings.push(warning);
                }
            }
        }
        Ok(())
    }

    /// Those before it that have something to do.
    fn pending(&self, index: usize) -> Vec<usize> {
        self.order.before(index).filter(|first| self.all[*first].acts()).collect()
    }

    fn others(&self, index: usize) -> Others {
        let mut others = Others { peers: Some((self.peers.clone(), index)), ..Others::default() };
        let is_beside = |first: &usize| self.all[*first].part.server() == self.all[index].part.server();
        for first in self.pending(index).into_iter().filter(is_beside) {
            let (earlier, contents) = (&self.all[first], &self.peers.contents[first]);
            if let Some(Summary { removals, kept, purges_history, .. }) = earlier.preview().map(|it| &it.summary) {
                others.removed.extend(removals.iter().map(|removal| removal.id.clone()));
                others.kept.extend(kept.iter().map(|kept| kept.id.clone()));
                if *purges_history {
                    others.removed.extend(earlier.history.bookkeeping());
                }
            }
            if earlier.part.aim() == Aim::Converge {
                others.starts_pods |= contents.as_ref().is_none_or(Contents::has_pods);
                others.applied.extend(contents.iter().flat_map(|it| it.objects.iter().chain(&it.shared)).cloned());
            }
        }
        others
    }

    /// The outlook that replaces the first, if any, and the releases that it has to take on trust.
    async fn second_look(&self, index: usize) -> (Option<Outlook>, Vec<String>) {
        let (one, pending) = (&self.all[index], self.pending(index));
        let names = || pending.iter().map(|first| self.all[*first].part.name.clone()).collect::<Vec<_>>();
        let look = async || Some(one.look(&self.common, self.others(index)).await);
        let brings_kinds = |others: Others| others.starts_pods || others.definitions().next().is_some();
        let may_differ = || match one.asks() {
            Asks::Nothing => false,
            Asks::Capabilities => brings_kinds(self.others(index)),
            Asks::Objects => true,
        };
        match &one.outlook {
            Outlook::Unknown => (look().await, Vec::new()),
            Outlook::Skipped(_) => (None, Vec::new()),
            _ if pending.is_empty() || one.part.aim() != Aim::Converge => (None, Vec::new()),
            Outlook::Failed(halted) if one.loaded.is_none() => {
                match may_differ() && is_refusal_of_a_template(&halted.failure) {
                    true => (Some(Outlook::Unknown), names()),
                    false => (None, Vec::new()),
                }
            }
            Outlook::Failed(_) => (look().await, names()),
            Outlook::Changes(preview) if preview.verdict().is_err() => (look().await, names()),
            Outlook::Changes(preview) | Outlook::Unchanged(preview) => {
                let catalog = one.part.site.cluster.catalog();
                let own: Vec<_> = self.peers.contents[index].iter().flat_map(Contents::definitions).collect();
                let is_foreign = |object: &Object| !own.iter().any(|crd| crd.defines(object));
                let lacks_kind = |object: &Object| catalog.exact(object).is_err() && is_foreign(object);
                let is_provisional = may_differ() || preview.request().plan.bundle.all_objects().any(lacks_kind);
                (None, if is_provisional { names() } else { Vec::new() })
            }
        }
    }

    fn tell_warnings(&self) {
        let events = self.common.workflow.events();
        for warning in &self.common.run.stack.warnings {
            events.warn(warning);
        }
        for finding in &self.findings {
            events.emit(Event::Finding(finding.clone()));
        }
        for one in &self.all {
            for warning in one.all_warnings() {
                one.events.warn(warning);
            }
            for finding in one.found().into_iter().flat_map(|found| &found.findings) {
                one.events.emit(Event::Finding(finding.clone()));
            }
        }
    }

    /// Fails if a release could not be previewed, or is no longer as it was reviewed.
    fn check_is_whole(&self) -> Result<()> {
        let fault = |one: &Examined| match (&one.outlook, &one.part.job) {
            (Outlook::Failed(halted), _) => Some(halted.failure.clone()),
            (_, Job::Saved(saved)) => saved.check(one).err(),
            _ => None,
        };
        let faults = self.in_order().filter_map(|one| Some(self.common.blame(&one.part, fault(one)?)));
        Failure::joined(&faults.collect::<Vec<_>>())
    }

    /// Refuses a phase, an argument or a flag that no release has a use for, since that is more likely a slip than a wish.
    async fn check_is_meant(&self) -> Result<()> {
        let (run, phase) = (&self.common.run, &self.common.run.heading.phase);
        let lacks_phase = |one: &Examined| match &one.part.job {
            Job::Source { located, .. } if one.part.aim() == Aim::Run && one.loaded.is_none() => {
                located.phase_names().ok()
            }
            _ => None,
        };
        let others: Option<Vec<_>> = self.all.iter().map(lacks_phase).collect();
        if let Some(others) = others.filter(|others| !others.is_empty()) {
            return Err(Phase::unknown(phase, others.iter().flatten().unique().map(String::as_str)));
        }
        let deploys = |one: &Examined| {
            let is_meant_to = |request: &crate::engine::Request| {
                request.plan.phases.get(&one.phase).is_some_and(|it| it.intent == Intent::Deploy)
            };
            one.preview().is_some_and(|it| it.request().phase.intent == Intent::Deploy || is_meant_to(it.request()))
        };
        let converges = [Phase::INIT, Phase::UPDATE].contains(&phase.as_str());
        if run.on_failure != OnFailure::Stop && !converges && !self.all.iter().any(deploys) {
            let message = format!("--rollback-on-failure cannot undo `{phase}`, which adds no revision");
            return Err(
                Failure::usage(message).hint("leave it out; `rollback` returns a release to an earlier revision")
            );
        }
        let (given, taken) = (self.common.arguments.lock().await, self.common.taken_arguments.borrow());
        given.names().find(|name| !taken.contains(*name)).map_or(Ok(()), |unknown| {
            Err(Failure::usage(format!("no release has an argument `{unknown}` for `{phase}`"))
                .hint("a plan declares a phase's arguments under `phases`"))
        })
    }

    pub fn in_order(&self) -> impl Iterator<Item = &Examined> {
        self.order.stages().into_iter().flatten().map(|index| &self.all[index])
    }

    /// A release that is alone has by now settled which phase is meant.
    pub fn heading(&self) -> Heading {
        let (run, alone) = (&self.common.run, self.all.first().filter(|_| !self.common.run.is_stack()));
        Heading { phase: alone.map_or(&run.heading.phase, |one| &one.phase).clone(), ..run.heading.clone() }
    }

    pub fn outline(&self) -> Result<Outline> {
        let run = &self.common.run;
        let mut releases: Vec<_> = self.in_order().map(Examined::planned).try_collect()?;
        releases.extend(run.stack.left_out.iter().cloned());
        let verdict = |one: &Examined| Some(self.common.blame(&one.part, one.preview()?.verdict().err()?));
        let mut refusals: Vec<_> = self.refusals.iter().cloned().chain(self.in_order().filter_map(verdict)).collect();
        refusals.sort_by_key(|failure| failure.kind != FailureKind::Usage);
        let of_servers = self.all.iter().flat_map(|one| {
            one.part.site.cluster.warnings().into_iter().map(|it| one.part.site.cluster.secrets().hide_in_message(&it))
        });
        Ok(Outline {
            heading: self.heading(),
            releases,
            warnings: run.stack.warnings.iter().cloned().chain(of_servers).unique().collect(),
            findings: self.findings.clone(),
            refusal: Failure::joined(&refusals).err(),
        })
    }

    pub fn show(&self, outline: &Outline) {
        match outline.alone() {
            Some(_) => self.all.iter().for_each(Examined::show),
            None => (self.common.workflow.progress)(RunEvent::StackPreview(outline.clone())),
        }
    }
}

/// Whether a template ran and stopped at what it found, where otherwise the chart or its values are at fault.
fn is_refusal_of_a_template(failure: &Failure) -> bool {
    failure.details.iter().any(|line| ["execution error", "executing \""].iter().any(|words| line.contains(words)))
}
