//! A stack's last run, as its records tell of it, and the run that undoes it.

use std::rc::Rc;

use futures::future::try_join_all;
use itertools::Itertools;

use super::Selection;
use super::gather::{Gathered, ListedRelease};
use crate::cluster::Cluster;
use crate::engine::{Events, Options, Request, settled_history};
use crate::plan::{Phase, ReleaseId};
use crate::release::{Deed, History, Membership, RunMark, RunNumber, StatusCode};
use crate::report::{Failure, Result};
use crate::source::Located;
use crate::source::stack::{ChartInput, Extent, Sources};
use crate::workflow::outline::{Planned, Purpose, Whereabouts};
use crate::workflow::run::{Aim, Job, Part, Run, StackRole};
use crate::workflow::unchanged::was_cut_short;

/// What it takes to undo a run on one release.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Undoing {
    RollBack(u32),
    /// A rollback to the revision that was deleted.
    Reinstall(u32),
    Uninstall,
    Nothing(&'static str),
}

/// The number of the run that was killed or interrupted on one of these releases. The run that carries on is the same one.
pub async fn cut_short<'a>(releases: impl Iterator<Item = (&'a Cluster, &'a ReleaseId)>) -> Result<Option<RunNumber>> {
    let histories = try_join_all(releases.map(|(cluster, release)| History::load(cluster, release))).await?;
    let marks = histories.iter().filter(|history| was_cut_short(history)).filter_map(|it| RunMark::of(it.latest()?));
    Ok(marks.map(|mark| mark.run).max())
}

impl Gathered {
    pub(super) async fn next_run(&self) -> Result<RunNumber> {
        let all = || self.recorded.iter().chain(&self.departed);
        let last = all().filter_map(|one| one.record.run).max();
        let unfinished = all().filter(|one| last.is_some() && one.record.run == last && !one.record.code.is_complete());
        let resumed = cut_short(unfinished.map(|one| (&one.site.cluster, &one.record.release))).await?;
        Ok(resumed.unwrap_or_else(|| RunNumber::after(last)))
    }
}

impl Selection<'_> {
    /// The run of `rollback --stack`. It reads no chart and no values.
    pub async fn undoing(&self, events: &Events) -> Result<Run> {
        let (stack, order) = (self.stack, self.stack.order()?);
        // The last run is that of the whole stack, whatever --only says.
        let mut gathered = self.host.gather(stack, &Sources::default(), &[], Extent::Place).await?;
        self.check_only(&gathered.departed)?;
        let listed = [gathered.recorded.clone(), gathered.departed.clone()].concat();
        let histories =
            listed.iter().map(|one| settled_history(&one.site.cluster, &one.record.release, &self.options, events));
        let histories = try_join_all(histories).await?;
        let own = Membership {
            stack: stack.name.clone(),
            environment: stack.environment.clone(),
            id: Some(gathered.id.clone()),
            ..Membership::default()
        };
        let last =
            histories.iter().flat_map(|history| marks(history, &own)).map(|mark| mark.run).max().ok_or_else(|| {
                Failure::refused(format!(
                    "no record of the stack {} tells of a run to undo; nothing was changed",
                    own.title()
                ))
                .hint("`rollback RELEASE` returns one release to an earlier revision")
            })?;

        let (mut parts, mut indexes, mut left_out, mut refusals) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let (mut reinstalled, mut left) = (Vec::new(), Vec::new());
        for (place, (one, history)) in listed.into_iter().zip(histories).enumerate() {
            let index = stack.index_of(&history.id.name).filter(|_| place < gathered.recorded.len());
            let name = if index.is_some() { history.id.name.clone() } else { gathered.shown_name(stack, &one) };
            let of_run: Vec<_> = marks(&history, &own).filter(|mark| mark.run == last).collect();
            let undoing = if !self.names(&history.id.name) {
                Ok(Undoing::Nothing("not selected"))
            } else if index.is_some_and(|index| !stack.members[index].is_enabled) {
                of_disabled(&history, &of_run)
            } else {
                undoing_of(&history, &of_run)
            };
            match undoing {
                Err(failure) => refusals.push(failure),
                Ok(Undoing::Nothing(reason)) => {
                    let place = Whereabouts::new(&name, &history.id.namespace, Some(one.site.cluster.endpoint()));
                    if !of_run.is_empty() || one.is_installed() {
                        left_out
                            .push(Planned { reason: Some(reason.to_owned()), ..Planned::new(place, Purpose::Skip) });
                    }
                    left.extend(index.is_none().then_some(one));
                }
                Ok(undoing) => {
                    if let Undoing::Reinstall(_) = undoing {
                        reinstalled.push(parts.len());
                    }
                    indexes.push(index);
                    parts.push(self.part_to_undo(name, index, one, history, undoing));
                }
            }
        }
        Failure::joined(&refusals)?;

        // A deletion went against the stack's order, and a prune came after all the rest.
        let mut order = if reinstalled.len() == parts.len() { order } else { order.reversed() }.among(&indexes);
        for (first, then) in reinstalled.iter().copied().cartesian_product(0..parts.len()) {
            let needs = parts[then].member.iter().flat_map(|role| &role.membership.needs);
            if !reinstalled.contains(&then) || needs.into_iter().contains(&parts[first].release) {
                order.add(first, then);
            }
        }
        let mut run = Run { order, ..Run::new(self.heading(), self.options.clone(), parts) };
        if run.deletes_members() {
            let chosen: Vec<_> = indexes.into_iter().flatten().collect();
            run.stack.bystanders = self.bystanders(&chosen, &mut gathered, &left).await?;
        }
        (run.stack.left_out, run.stack.warnings) = (left_out, gathered.warnings);
        run.stack.environments.clone_from(&stack.environments);
        Ok(run)
    }

    fn part_to_undo(
        &self,
        name: String,
        index: Option<usize>,
        one: ListedRelease,
        history: History,
        undoing: Undoing,
    ) -> Part {
        let (member, release) = (index.map(|index| &self.stack.members[index]), one.record.release);
        let how =
            crate::plan::Derivation { wait: member.map_or(self.how, |it| it.derivation(self.how)).wait, ..self.how };
        let options =
            Options { timeout: self.options.timeout.or(member.and_then(|it| it.timeout)), ..self.options.clone() };
        let (goal, job) = match undoing {
            Undoing::RollBack(to) | Undoing::Reinstall(to) => {
                (Aim::Run, Job::recorded(move |history, options| Request::rollback(Some(to), history, how, options)))
            }
            _ => {
                let located = Rc::new(Located::stored(release.clone()));
                (Aim::Delete, Job::Source { located, phase: Some(Phase::DELETE.into()) })
            }
        };
        let role = StackRole::new(goal, ChartInput::default(), one.record.membership);
        // With the history that was judged, a change from now on stops the run as well.
        let part = Part::new(&one.site.cluster, &release, job, options);
        Part { name, site: one.site, how, member: Some(role), history: Some(history), ..part }
    }
}

/// Those that this stack and environment left, oldest first.
fn marks(history: &History, own: &Membership) -> impl Iterator<Item = RunMark> {
    let is_own = |recorded: Membership| recorded.is_of_stack(own) && recorded.environment == own.environment;
    history.records.iter().filter(move |it| Membership::of_record(&it.head).is_some_and(is_own)).filter_map(RunMark::of)
}

/// `of_run` has the marks that the run left on the release. It fails if the release has been changed since.
fn undoing_of(history: &History, of_run: &[RunMark]) -> Result<Undoing> {
    let (Some(first), Some(last), Some(latest)) = (of_run.first(), of_run.last(), history.latest()) else {
        return Ok(Undoing::Nothing("not changed by the last run"));
    };
    let is_going = matches!(latest.code, StatusCode::Uninstalling | StatusCode::Uninstalled);
    let is_as_left = latest.revision == last.revision && (!is_going || last.deed == Deed::Deleted);
    let (target, undoing) = match first.deed {
        Deed::Retried => return Ok(Undoing::Nothing("it had no successful revision before")),
        Deed::Installed if !history.is_installed() => return Ok(Undoing::Nothing("already deleted")),
        Deed::Installed if latest.revision == last.revision => return Ok(Undoing::Uninstall),
        Deed::Installed => return Err(changed_since(history, last)),
        Deed::Updated { from } => (from, Undoing::RollBack(from)),
        Deed::Deleted => (first.revision, Undoing::Reinstall(first.revision)),
    };
    let wanted = history.version(Some(target))?;
    if is_as_left {
        return Ok(if last.deed == Deed::Deleted && wanted.tells_of_failure() {
            Undoing::Nothing("it had failed")
        } else {
            undoing
        });
    }
    // It has been undone already, by --rollback-on-failure, by hand, or by this command before it was cut short.
    let (now, then) = (latest.open()?.spec, wanted.spec);
    let is_back =
        now.fingerprint() == then.fingerprint() && (now.source.chart.is_none() || now.manifest == then.manifest);
    match latest.code {
        _ if !is_back || is_going => Err(changed_since(history, last)),
        StatusCode::Deployed => Ok(Undoing::Nothing("already rolled back")),
        _ => Ok(undoing),
    }
}

/// A disabled release is never changed, and leaving it out would undo only a part of the run.
fn of_disabled(history: &History, of_run: &[RunMark]) -> Result<Undoing> {
    if let Undoing::Nothing(_) = undoing_of(history, of_run)? {
        return Ok(Undoing::Nothing("disabled"));
    }
    let name = &history.id.name;
    Err(Failure::refused(format!("the stack's last run changed {name}, which is disabled now; nothing was changed"))
        .hint("give the --var that enabled it in that run, or name the other releases with --only"))
}

fn changed_since(history: &History, mark: &RunMark) -> Failure {
    let now = history.latest().map(|latest| format!("{} ({})", latest.revision, latest.code)).unwrap_or_default();
    let (name, left) = (&history.id.name, mark.revision);
    Failure::refused(format!(
        "{name} has been changed since the stack's last run, which left it at revision {left}: it is now at revision {now}; nothing was changed"
    ))
    .hint(format!("`{}` shows the change; name the other releases with --only to undo those", history.id.command("history")))
}
