//! Carries out an action, through the workflow of the command that does the same.

use std::rc::Rc;

use crate::cli::doctor;
use crate::cli::output_file::OutputFile;
use crate::cluster::Cluster;
use crate::doctor::{Checkup, Diagnosis, Entry, Fix, Reach, diagnose};
use crate::engine::{Options, Request};
use crate::manifest::{Fields, Object};
use crate::plan::{Awaited, Deletion, Derivation, Effect, FoundObject, Phase, Step};
use crate::report::{Failure, Result};
use crate::source::{LoadedSource, Located};
use crate::ui::screen::SessionAction;
use crate::workflow::{Ask, Job, Part, Run, Workflow, target};

const DELETE_POD: &str = "delete-pod";
const SCALE: &str = "scale";

/// A key is easier to hit by mistake than a command is to type, so even a change that destroys nothing is asked about.
pub fn by_key(resume: bool) -> (Options, Ask) {
    (Options { resume, ..Options::default() }, if resume { Ask::OnlyToDestroy } else { Ask::Always })
}

pub async fn perform(
    workflow: &Workflow<'_>,
    cluster: &Cluster,
    action: &SessionAction,
    subject: &Reach,
    (options, ask): (Options, Ask),
    flags: &str,
) -> Result<()> {
    let announced = |phase: &str| {
        let release = subject.release().ok_or_else(|| {
            Failure::usage("this action needs a release, and none is selected").hint("select a release, and try again")
        })?;
        workflow.events().emit(target(cluster.endpoint(), phase, release));
        Ok::<_, Failure>(release)
    };
    let (phase, release, job) = match action {
        SessionAction::Fix(offer) => return fix(workflow, cluster, subject, (&offer.0, &offer.1)).await,
        SessionAction::CleanHooks => return clean_hooks(workflow, cluster, subject).await,
        SessionAction::Report(file) => return save_report(workflow, cluster, subject, file, flags).await,
        SessionAction::Unlock => {
            if let Some(history) = workflow.unlock(cluster, announced(Fix::Unlock.name())?, options, ask).await? {
                workflow.events().note(format!("{} is not locked. Nothing was changed.", history.id.name));
            }
            return Ok(());
        }
        SessionAction::RollBack(revision) => {
            let release = announced(Phase::ROLLBACK)?;
            if let Some(run) = workflow.offer_data((cluster, release), *revision, &options).await? {
                return workflow.run(run).await?.outcome();
            }
            (Phase::ROLLBACK, release, Job::roll_back(*revision, Derivation::default()))
        }
        SessionAction::DeletePod(pod) => (DELETE_POD, announced(DELETE_POD)?, by_hand(DELETE_POD, deleting(pod))),
        SessionAction::Scale { workload, replicas } => {
            (SCALE, announced(SCALE)?, by_hand(SCALE, scaling(workload, *replicas)))
        }
        SessionAction::Phase(phase) => {
            let release = announced(phase)?;
            let located = Rc::new(Located::stored(release.clone()));
            (phase.as_str(), release, Job::Source { located, phase: Some(phase.clone()) })
        }
    };
    let shows_diff = matches!((action, &ask), (SessionAction::RollBack(_), Ask::Always));
    let options = Options { shows_diff, ..options };
    let mut run = Run::alone(phase, Part::new(cluster, release, job, options));
    run.ask = ask;
    workflow.run(run).await?.outcome()
}

/// Steps that take the release's lock and pass the guards. Like a fix, they leave an unfinished run free to resume.
fn by_hand(name: &'static str, steps: Vec<Step>) -> Job {
    Job::recorded(move |history, options| {
        Ok(Request::repair(name, steps.clone(), LoadedSource::stored(history.version(None)?)?, history, options))
    })
}

fn deleting(pod: &Object) -> Vec<Step> {
    let reason = match pod.controller() {
        Some(owner) => format!("it belongs to the {} {}", owner.text("kind"), owner.text("name")),
        None => "it has no controller, so nothing will replace it".to_owned(),
    };
    let found = FoundObject { live: pod.clone(), reason, is_picked: true };
    vec![Step::of("delete", Effect::Delete(Deletion::Found(vec![found])), pod.id().short())]
}

fn scaling(workload: &Object, replicas: u32) -> Vec<Step> {
    let (objects, name) = (vec![workload.clone()], workload.id().short());
    let wait = Step::wait(&objects, Awaited::Ready, name.clone());
    vec![Step::of(SCALE, Effect::Scale { targets: objects.into(), replicas }, name), wait]
}

/// What is on the screen may be out of date, so the finding must show again in a fresh checkup.
async fn fix(
    workflow: &Workflow<'_>,
    cluster: &Cluster,
    subject: &Reach,
    (diagnosis, fix): (&Diagnosis, &Fix),
) -> Result<()> {
    let checkup = Checkup::of_all(cluster, subject.clone()).await?;
    let found = diagnose(&checkup);
    let mut offers = found.iter().flat_map(|one| one.fixes.iter().map(move |fix| (one, fix)));
    let is_same = |(one, other): &(&Diagnosis, &Fix)| {
        other.identity(one) == fix.identity(diagnosis) && one.observed == diagnosis.observed
    };
    let still_due = offers.find(is_same).ok_or_else(|| {
        Failure::refused("that fix no longer applies")
            .hint("the release has changed since the fix was offered, so check its findings again")
    })?;
    let options = Options { shows_diff: matches!(fix, Fix::RollBack), ..Options::default() };
    workflow.repair(cluster, &checkup, still_due, &options, Ask::Always).await
}

async fn clean_hooks(workflow: &Workflow<'_>, cluster: &Cluster, subject: &Reach) -> Result<()> {
    let checkup = Checkup::of_hooks(cluster, subject.clone()).await?;
    checkup.check_readable()?;
    checkup.gaps().into_iter().for_each(|gap| workflow.events().warn(gap));
    let choice = checkup.leftovers().into_iter().partition(|row| row.state.is_safe());
    if !workflow.clean_hooks(cluster, &checkup, choice, by_key(false)).await? {
        workflow.events().note(format!("nothing to clean in {subject}"));
    }
    Ok(())
}

async fn save_report(
    workflow: &Workflow<'_>,
    cluster: &Cluster,
    subject: &Reach,
    file: &str,
    flags: &str,
) -> Result<()> {
    let output = OutputFile::for_report(file.as_ref())?;
    let mut checkup = doctor::examine(cluster, subject).await?;
    let found = diagnose(&checkup);
    let has_problem = |id| found.iter().any(|one| one.is_problem() && one.release.as_ref() == Some(&id));
    checkup.read_histories(cluster, |loaded| has_problem(loaded.id().clone())).await;
    let page = checkup.incident(cluster, &found, Entry::all(&checkup, &found, flags)).await.markdown();
    output.write(page.as_bytes())?;
    workflow.events().note(format!("wrote the report to {file}"));
    Ok(())
}
