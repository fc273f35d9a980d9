//! The state of a preview as it goes through the steps, and its one way to the guards.

use super::report::Gathering;
use crate::cluster::{ApiVerb, Cluster, RbacPermission};
use crate::engine::request::Request;
use crate::engine::summary::Removal;
use crate::engine::work::Write;
use crate::guard::{self, Change, Cleared, Flag, Projection, Ruling, RunFacts, Scene};
use crate::manifest::{Object, ObjectId};
use crate::report::Result;
use crate::snapshot::ClusterSnapshot;

pub struct Previewer<'a> {
    pub cluster: &'a Cluster,
    pub request: &'a Request,
    pub facts: &'a RunFacts<'a>,
    pub snapshot: ClusterSnapshot,
    pub projection: Projection,
    pub report: Gathering,
    /// The write that creates the release's namespace, which has to come first.
    pub own_namespace: Option<Write>,
    /// The deletion of the release's namespace, which has to come last.
    pub last_deletion: Option<Cleared>,
    pub late_prune: LatePrune,
    pub volumes: super::volumes::VolumePlan,
}

/// What the old pods still use is pruned only once the new ones are ready.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum LatePrune {
    /// No wait follows, so nothing would be gained.
    #[default]
    Pointless,
    Possible,
    Due,
}

impl<'a> Previewer<'a> {
    pub fn new(cluster: &'a Cluster, snapshot: ClusterSnapshot, request: &'a Request, facts: &'a RunFacts<'a>) -> Self {
        let (report, projection, own_namespace, last_deletion, late_prune, volumes) = Default::default();
        Self {
            cluster,
            request,
            facts,
            snapshot,
            projection,
            report,
            own_namespace,
            last_deletion,
            late_prune,
            volumes,
        }
    }

    pub fn scene(&self) -> Scene<'_> {
        Scene { facts: self.facts, snapshot: &self.snapshot, projection: &self.projection, together: None }
    }

    pub fn allows(&self, flag: &Flag) -> bool {
        self.facts.permissions.has(flag)
    }

    /// Whether each object is kept as it is before and after, which takes much memory.
    pub fn keeps_versions(&self) -> bool {
        self.request.options.needs_diff() || self.request.options.is_compared
    }

    pub fn manager(&self) -> &'static str {
        self.request.manager()
    }

    pub fn shown(&self, id: &ObjectId) -> String {
        self.facts.shown(id)
    }

    pub async fn read(&mut self, objects: &[Object]) -> Result<()> {
        self.snapshot.read(self.cluster, objects).await
    }

    /// The answer to a pure question, once all that it reads is loaded.
    pub async fn ask<T>(&mut self, question: impl Fn(&Scene<'_>) -> T) -> Result<T> {
        let (facts, projection) = (self.facts, &self.projection);
        self.snapshot
            .ask(self.cluster, |snapshot| question(&Scene { facts, snapshot, projection, together: None }))
            .await
    }

    /// The object as it is now, unless an earlier step deletes it. It must have been [read](Self::read).
    pub fn live(&self, id: &ObjectId) -> Option<&Object> {
        self.snapshot.found(id).filter(|_| !self.projection.is_removed(id))
    }

    /// Whether the object will be there when the current step runs, as far as can be foreseen.
    pub fn will_exist(&self, id: &ObjectId) -> bool {
        self.projection.creates(id) || self.live(id).is_some_and(|live| !live.is_terminating())
    }

    /// Has the guards judge changes that are made together, and reports all that they say but what they keep.
    pub async fn judge(&mut self, changes: &[Change]) -> Result<Vec<Ruling>> {
        let judgement = self.ask(|scene| guard::judge(changes, scene)).await?;
        self.report.take_notices(judgement.notices);
        self.report.refusals.extend(judgement.refusals);
        judgement.spared.into_iter().for_each(|(id, reason)| self.report.keep(id, reason));
        Ok(judgement.rulings)
    }

    /// Like [`Self::judge`], and reports what is kept too. The result is in the order of the changes.
    pub async fn clear_all(&mut self, changes: &[Change]) -> Result<Vec<Option<Cleared>>> {
        let rulings = self.judge(changes).await?;
        let settle = |(change, ruling): (&Change, Ruling)| {
            if let Ruling::Kept(reason) = &ruling {
                self.report.keep(change.id.clone(), reason);
            }
            ruling.cleared()
        };
        Ok(changes.iter().zip(rulings).map(settle).collect())
    }

    pub async fn clear(&mut self, change: Change) -> Result<Option<Cleared>> {
        Ok(self.clear_all(&[change]).await?.pop().flatten())
    }

    /// Lists a deletion for the user to agree to, and treats its object as gone from here on.
    pub fn list_removal(&mut self, deletion: &Cleared, otherwise: Option<String>) {
        let Change { id, live, .. } = deletion.change();
        self.report.remove(Removal {
            id: id.clone(),
            is_data: deletion.data().is_some(),
            detail: deletion.detail().map(str::to_owned).or(otherwise),

            uid: live.as_ref().map(|live| live.uid().to_owned()),
            live: live.clone().filter(|_| self.keeps_versions()),
        });
        self.projection.remove(id);
    }

    /// Lists the data that the cluster deletes because of a change, and gives what was not listed before.
    pub fn list_along(&mut self, cleared: &Cleared) -> Vec<Cleared> {
        let mut listed = Vec::new();
        for along in cleared.along() {
            if !self.projection.is_removed(along.id()) {
                self.list_removal(along, None);
                listed.push(along.clone());
            }
        }
        listed
    }

    /// Notes an RBAC permission that a step needs. A kind that is not served yet cannot be asked about.
    pub fn need(&mut self, verb: ApiVerb, id: &ObjectId) {
        self.need_on(verb, id, "");
    }

    pub fn need_on(&mut self, verb: ApiVerb, id: &ObjectId, subresource: &'static str) {
        self.report.needed.extend(RbacPermission::of(verb, id, self.facts.catalog).map(|one| one.on(subresource)));
    }
}
