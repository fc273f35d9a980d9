//! What a checkup comes to for one release: a verdict, its cause, the findings and the tree.

use std::collections::HashMap;

use super::tree::{LoggedContainer, Node, Role};
use crate::cluster::Cluster;
use crate::doctor::{Changes, Checkup, Depth, Diagnosis, LoadedRelease, Reach, diagnose};
use crate::health::State;
use crate::manifest::Kind;
use crate::plan::ReleaseId;
use crate::release::{History, Outcome, StepState};
use crate::report::{Result, Severity};

/// The rules whose errors hold up the next change or endanger data, and leave what runs as it is.
const LEAVE_IT_SERVING: [&str; 6] =
    ["stuck-pending", "stuck-uninstalling", "stuck-terminating", "removed-api", "failed-hook", "volume-at-risk"];

/// Ordered by how much attention each deserves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum HealthVerdict {
    /// It has an error, and does not serve as it should.
    Unhealthy,
    /// It serves, and has an error all the same.
    Stuck,
    /// Something is not ready, and may only need more time.
    NotReady,
    /// A run holds its lock.
    Changing,
    Warning,
    /// Nothing is wrong in what could be read, which was not everything.
    Unverified,
    /// Only its record has been read so far.
    Checking,
    Healthy,
    Uninstalled,
}

#[derive(Clone, Debug)]
pub struct Assessment {
    /// The release, or else the place whose findings belong to none.
    pub subject: Reach,
    pub history: Option<History>,
    pub verdict: HealthVerdict,
    /// Whether all its objects are there and ready, and no finding is an error. A failed read changes nothing.
    pub is_healthy: bool,
    /// One line.
    pub cause: String,
    /// The most severe first.
    pub findings: Vec<Diagnosis>,
    /// For a release that was examined by name, and has an error.
    pub changes: Option<Changes>,
    pub tree: Vec<Node>,
    pub not_checked: Vec<String>,
    pub lacks_pods: bool,
}

impl Assessment {
    pub fn new(subject: Reach, history: Option<History>) -> Self {
        let (cause, findings, changes, tree, not_checked, is_healthy, lacks_pods) = Default::default();
        Self {
            subject,
            history,
            verdict: HealthVerdict::Checking,
            is_healthy,
            cause,
            findings,
            changes,
            tree,
            not_checked,
            lacks_pods,
        }
    }

    /// Of a release that has yet to be examined.
    pub fn of_record(history: History) -> Self {
        Self::new(Reach::Release(history.id.clone()), Some(history))
    }

    /// How releases of one cluster stand. One with no record is left out, and one with a damaged record is an error.
    pub async fn of_releases(
        cluster: &Cluster,
        releases: impl IntoIterator<Item = ReleaseId>,
    ) -> Result<HashMap<ReleaseId, Self>> {
        let mut all = HashMap::new();
        for checkup in Checkup::of_releases(cluster, releases, Depth::QUICK).await? {
            checkup.check_readable()?;
            let assessments = checkup.assessments(&diagnose(&checkup));
            all.extend(assessments.into_iter().filter_map(|one| Some((one.release()?.clone(), one))));
        }
        Ok(all)
    }

    /// Of the findings in `reach` that belong to no release.
    pub(super) fn of_strays(reach: Reach, findings: Vec<Diagnosis>) -> Option<Self> {
        let most_severe = findings.iter().min_by_key(|one| one.severity)?;
        let verdict =
            if most_severe.severity == Severity::Error { HealthVerdict::Stuck } else { HealthVerdict::Warning };
        Some(Self { verdict, cause: most_severe.message.clone(), findings, ..Self::new(reach, None) })
    }

    pub fn release(&self) -> Option<&ReleaseId> {
        self.subject.release()
    }

    /// The findings, less the completed hooks that most charts leave behind.
    pub fn problems(&self) -> impl Iterator<Item = &Diagnosis> {
        self.findings.iter().filter(|one| one.is_problem())
    }

    pub fn containers(&self) -> impl Iterator<Item = &LoggedContainer> {
        self.tree.iter().flat_map(Node::all).filter_map(|node| node.container.as_ref())
    }

    /// Who holds the lock, and the step that they are at.
    pub fn run_under_way(&self) -> Option<String> {
        let history = self.history.as_ref()?;
        let holder = history.holder()?;
        let journal = history.journal.as_ref().filter(|run| run.outcome == Outcome::Running && run.holder == holder);
        let steps = journal.map(|run| run.steps.as_slice()).unwrap_or_default();
        Some(match steps.iter().enumerate().rfind(|(_, step)| step.state == StepState::Running) {
            Some((index, step)) => format!("step {} of {}, {}, by {holder}", index + 1, steps.len(), step.title),
            None => format!("locked by {holder}"),
        })
    }

    /// Before its logs are read.
    pub fn tell_secrets(&self) {
        if let Some(history) = &self.history {
            history.tell_secrets();
        }
    }

    /// Fills in what follows from the findings and the tree.
    #[must_use]
    pub fn concluded(mut self) -> Self {
        let is_installed = self.history.as_ref().is_none_or(History::is_installed);
        let most_severe = self.problems().next().filter(|one| one.severity != Severity::Info);
        let outage =
            self.problems().find(|one| one.severity == Severity::Error && !LEAVE_IT_SERVING.contains(&one.rule));
        // A controller's status may lag behind its pods, or an operator's ignore them.
        let beneath = || self.tree.iter().filter(|node| node.role != Role::Hook).flat_map(Node::all);
        let unready = (self.tree.iter().find(|node| node.is_judged() && node.is_unready()))
            .or_else(|| beneath().find(|node| node.is_unready() && node.health.state == State::Failing));
        let of_unready = |node: &Node| {
            let pod = node.children.iter().filter(|pod| pod.is_unready()).max_by_key(|pod| pod.health.state);
            match pod.and_then(|pod| pod.health.cause.as_ref()).or(node.health.cause.as_ref()) {
                Some(cause) => format!("{cause} ({})", node.name),
                None => format!("{} is {}", node.name, node.health.summary),
            }
        };
        // A finding names the pod before its trouble, and a narrow column would show the name alone.
        let of_finding = |one: &Diagnosis| {
            let is_its = |node: &&Node| one.rule == "unready" && node.finding == Some((one.severity, one.rule));
            self.tree.iter().find(is_its).map_or_else(|| one.message.clone(), of_unready)
        };
        let (verdict, cause) = match (outage, self.run_under_way(), most_severe, unready) {
            (Some(outage), ..) => (HealthVerdict::Unhealthy, of_finding(outage)),
            (_, Some(run), ..) => (HealthVerdict::Changing, run),
            (_, _, Some(error), _) if error.severity == Severity::Error => {
                (if unready.is_some() { HealthVerdict::Unhealthy } else { HealthVerdict::Stuck }, of_finding(error))
            }
            (.., Some(node)) => (HealthVerdict::NotReady, of_unready(node)),
            (_, _, Some(warning), _) => (HealthVerdict::Warning, of_finding(warning)),
            _ if !is_installed => (HealthVerdict::Uninstalled, String::new()),
            _ => match self.not_checked.first() {
                Some(gap) => (HealthVerdict::Unverified, format!("not checked: {gap}")),
                None => (HealthVerdict::Healthy, String::new()),
            },
        };
        self.is_healthy =
            is_installed && unready.is_none() && self.problems().all(|one| one.severity != Severity::Error);
        Self { verdict, cause, ..self }
    }
}

impl Checkup {
    /// One for each release, given what [`diagnose`] found.
    pub fn assessments(&self, found: &[Diagnosis]) -> Vec<Assessment> {
        let mut by_release = HashMap::<_, Vec<_>>::new();
        for one in found {
            let releases = if self.bears_on_all(one) { self.reach.named() } else { one.release.as_slice() };
            for release in releases {
                by_release.entry(release).or_default().push(one.clone());
            }
        }
        let (failed_reads, mut hooks) = (self.failed_reads(), self.hooks_with_pods());
        let damaged = self.damaged.iter().map(|(history, _)| (history, None));
        let all = self.loaded_releases().map(|loaded| (&loaded.history, Some(loaded))).chain(damaged);
        let assessment = |(history, loaded): (&History, Option<&LoadedRelease>)| {
            let findings = by_release.remove(&history.id).unwrap_or_default();
            let hooks = hooks.remove(&history.id).unwrap_or_default();
            let tree = loaded.map(|loaded| self.tree(loaded, &hooks, &findings)).unwrap_or_default();
            let not_checked = [failed_reads.clone(), self.unreadable_certificates(loaded)].concat();
            let lacks_pods = self.snapshot.is_blind(Kind::Pod, Some(&history.id.namespace));
            let has_error = findings.iter().any(|one| one.severity == Severity::Error);
            let changed = loaded.filter(|loaded| has_error && loaded.is_installed() && self.reach.is_by_name());
            let changes = changed.map(|loaded| Changes::of(self, loaded));
            Assessment { findings, changes, tree, not_checked, lacks_pods, ..Assessment::of_record(history.clone()) }
                .concluded()
        };
        let mut all: Vec<_> = all.filter(|(history, _)| self.reach.includes(&history.id)).map(assessment).collect();
        for (release, workloads) in self.unrecorded_releases() {
            let findings = by_release.remove(release).unwrap_or_default();
            let tree = self.tree_of_workloads(release, &workloads, &findings);
            let unrecorded = Assessment::new(Reach::Release(release.clone()), None);
            all.push(Assessment { findings, tree, not_checked: failed_reads.clone(), ..unrecorded }.concluded());
        }
        all
    }

    /// The one verdict on all that is in reach: no finding is an error, and every installed release is healthy.
    pub fn is_healthy(&self, found: &[Diagnosis]) -> bool {
        let is_fine = |one: &Assessment| one.is_healthy || one.history.as_ref().is_some_and(|it| !it.is_installed());
        !self.is_blind()
            && found.iter().all(|one| one.severity != Severity::Error)
            && self.assessments(found).iter().all(is_fine)
    }
}
