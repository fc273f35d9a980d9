//! The one gate between a preview and a write.

use std::collections::{HashMap, HashSet};

use super::preview::Preview;
use super::reviewed::{Reviewed, state_of};
use super::summary::{ChangeKind, Removal, Summary};
use crate::manifest::{Object, ObjectId};
use crate::report::{Failure, Result, abridge};

/// The changes to one release that were agreed to: at a prompt, with `--yes`, or by reviewing a saved preview.
#[derive(Clone, Default)]
pub struct Consent {
    /// Of the source, the values and the arguments. `None` for a release that could not be rendered yet.
    fingerprint: Option<String>,
    subcharts: Option<String>,
    steps: HashSet<String>,
    objects: Terms,
}

#[derive(Clone)]
enum Terms {
    Listed(ListedChanges),
    /// The content of each object counts too.
    Reviewed(Reviewed),
}

/// What a preview listed.
#[derive(Clone, Default)]
struct ListedChanges {
    written: HashSet<ObjectId>,
    /// The live objects that it went by.
    found: HashMap<ObjectId, Object>,
    deleted: HashMap<ObjectId, AgreedDeletion>,
    /// The consequences and confirmations.
    sentences: HashSet<String>,
}

#[derive(Clone)]
struct AgreedDeletion {
    uid: Option<String>,
    is_data: bool,
}

/// How far a later preview may stray from what was shown. It may never delete more.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Leeway {
    None,
    /// The run has changed the cluster since, so other writes and steps may follow from the same source. A write
    /// to an object that has itself been edited or deleted is not among them.
    AfterOwnWrites,
}

/// A preview that no guard refused, and that is within a consent.
pub struct Approved(pub(super) Preview);

impl Default for Terms {
    fn default() -> Self {
        Self::Listed(ListedChanges::default())
    }
}

impl Consent {
    pub fn to(shown: &Preview) -> Self {
        Self {
            fingerprint: Some(shown.request.fingerprint.clone()),
            subcharts: shown.request.draft.subcharts.clone(),
            steps: shown.steps_to_run().map(str::to_owned).collect(),
            objects: Terms::Listed(ListedChanges {
                found: shown.previewed.clone(),
                ..ListedChanges::of(&shown.summary)
            }),
        }
    }

    pub fn of_review(reviewed: &Reviewed) -> Self {
        Self {
            fingerprint: Some(reviewed.fingerprint.clone()),
            subcharts: None,
            steps: reviewed.steps.iter().cloned().collect(),
            objects: Terms::Reviewed(reviewed.clone()),
        }
    }

    /// Refuses a preview that goes beyond what was agreed to.
    pub fn check(&self, preview: &Preview, leeway: Leeway) -> Result<()> {
        let (request, is_saved) = (&preview.request, matches!(self.objects, Terms::Reviewed(_)));
        let differs = |then: &Option<String>, now: Option<&String>| then.as_ref().zip(now).is_some_and(|(a, b)| a != b);
        let mut unseen_steps = preview.steps_to_run().filter(|step| !self.steps.contains(*step));
        let excess = if differs(&self.fingerprint, Some(&request.fingerprint))
            || differs(&self.subcharts, request.draft.subcharts.as_ref())
        {
            Some(match is_saved {
                true => "the arguments are not those that were reviewed".to_owned(),
                false => "the source or its values have changed since the preview".to_owned(),
            })
        } else {
            match &self.objects {
                Terms::Listed(listed) => {
                    let may_write = |id: &ObjectId| leeway != Leeway::None && !listed.has_drifted(id, preview);
                    listed.excess(&preview.summary, may_write, leeway != Leeway::None && request.options.yes)
                }
                Terms::Reviewed(reviewed) => reviewed.difference(preview, leeway == Leeway::AfterOwnWrites),
            }
        };
        let step = unseen_steps.next().filter(|_| leeway == Leeway::None);
        match excess.or(step.map(|step| format!("the run would now also take the step `{step}`, which was not shown")))
        {
            None => Ok(()),
            Some(excess) if is_saved => Err(Reviewed::stale(&excess)),
            Some(excess) => Err(unagreed(excess)),
        }
    }

    /// The only source of an [`Approved`].
    pub fn admit(&self, preview: Preview, leeway: Leeway) -> Result<Approved> {
        if preview.request.options.dry_run.is_some() {
            return Err(Failure::refused("a dry run changes nothing"));
        }
        preview.verdict()?;
        self.check(&preview, leeway)?;
        Ok(Approved(preview))
    }
}

impl ListedChanges {
    fn of(Summary { changes, removals, consequences, confirmations, .. }: &Summary) -> Self {
        let written = changes.iter().filter(|change| change.kind != ChangeKind::Unchanged);
        let agreed = |it: &Removal| (it.id.clone(), AgreedDeletion { uid: it.uid.clone(), is_data: it.is_data });
        Self {
            written: written.map(|change| change.id.clone()).collect(),
            deleted: removals.iter().map(agreed).collect(),
            sentences: consequences.iter().chain(confirmations).cloned().collect(),
            found: HashMap::new(),
        }
    }

    /// Whether the live object has been edited or deleted by the time of the `later` preview.
    fn has_drifted(&self, id: &ObjectId, later: &Preview) -> bool {
        let Some(then) = self.found.get(id) else { return false };
        let manifest = later.request.plan.bundle.objects.iter().find(|manifest| manifest.id() == *id);
        later.previewed.get(id).is_none_or(|now| state_of(now, manifest) != state_of(then, manifest))
    }

    /// Beyond what is listed, it lets pass the objects that it `may_write`, and any sentence if it `may_confirm`.
    fn excess(&self, now: &Summary, may_write: impl Fn(&ObjectId) -> bool, may_confirm: bool) -> Option<String> {
        let mut unseen = Vec::new();
        for removal in &now.removals {
            match self.deleted.get(&removal.id) {
                Some(agreed) if agreed.uid != removal.uid => {
                    return Some(format!("{} was replaced since the preview", removal.id.short()));
                }
                Some(agreed) if agreed.is_data || !removal.is_data => {}
                _ => unseen.push(removal.id.short()),
            }
        }
        if !unseen.is_empty() {
            return Some(format!("the run would now also delete {}, which was not shown", abridge(&unseen, 5)));
        }
        let mut sentences = now.consequences.iter().chain(&now.confirmations);
        if let Some(sentence) = sentences.find(|one| !self.sentences.contains(*one)).filter(|_| !may_confirm) {
            return Some(format!("this was not shown, and needs your agreement: {sentence}"));
        }
        let written = now.changes.iter().filter(|change| change.kind != ChangeKind::Unchanged);
        let unseen: Vec<_> =
            written.filter(|it| !self.written.contains(&it.id) && !may_write(&it.id)).map(|it| it.id.short()).collect();
        (!unseen.is_empty())
            .then(|| format!("the run would now also change {}, which was not shown", abridge(&unseen, 5)))
    }
}

impl Approved {
    pub fn preview(&self) -> &Preview {
        &self.0
    }
}

/// For a step that is worked out again at its turn.
pub(super) fn check_step(approved: &Preview, late: &Summary) -> Result<()> {
    ListedChanges::of(&approved.summary).excess(late, |_| true, false).map_or(Ok(()), |excess| Err(unagreed(excess)))
}

fn unagreed(excess: String) -> Failure {
    Failure::refused(excess).hint("run again to see what would change now")
}
