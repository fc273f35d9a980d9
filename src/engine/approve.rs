//! The one gate between a preview and a write.

use futures::future::LocalBoxFuture;

use super::event::Events;
use super::preview::Preview;
use super::request::Request;
use super::summary::{ChangeKind, Kept, Removal, Summary};
use crate::cluster::Endpoint;
use crate::manifest::{Kind, ObjectId};
use crate::plan::ReleaseId;
use crate::report::{Failure, Result};

pub enum Question<'a> {
    /// May what the preview listed be destroyed?
    Destroy { endpoint: &'a Endpoint, release: &'a ReleaseId, summary: &'a Summary },
    /// With `--step`: run this step?
    Step { endpoint: &'a Endpoint, release: &'a ReleaseId, title: &'a str },
    /// The run destroys nothing, but the user did not spell it out: go ahead?
    Proceed,
}

pub trait Confirm {
    /// `None` if there is no one to ask.
    fn ask<'a>(&'a self, question: Question<'a>) -> LocalBoxFuture<'a, Result<Option<bool>>>;
}

/// A preview that no guard refused and that the user, where it destroys anything, agreed to.
pub struct Approved(pub(super) Preview);

impl Preview {
    /// The guards' refusals as one failure, if there are any.
    pub fn verdict(&self) -> Result<()> {
        Failure::joined(&self.refusals)
    }

    pub async fn approve(self, events: &Events, confirm: &dyn Confirm) -> Result<Approved> {
        self.verdict()?;
        if !self.summary.destroys() || self.request.options.yes {
            return Ok(Approved(self));
        }
        let (endpoint, release, summary) = (self.cluster.endpoint(), self.request.release(), &self.summary);
        match confirm.ask(Question::Destroy { endpoint, release, summary }).await? {
            Some(true) => self.look_again(events).await,
            Some(false) => Err(Failure::declined()),
            None => Err(self.summary.unconfirmed(&self.request.phase.name)),
        }
    }

    /// A question may stand for hours, and meanwhile a PVC gain an owner or be protected.
    async fn look_again(self, events: &Events) -> Result<Approved> {
        let again = self.request.preview_again(&self.cluster, &Events::quiet()).await?;
        for Kept { id, reason } in &again.summary.kept {
            if self.summary.removals.iter().any(|removal| removal.id == *id) {
                events.note(format!("{} stays after all: {reason}", id.short()));
            }
        }
        again.approve_within(&self.summary)
    }

    /// For the rollback of a run that has just failed. Deleting what that run created, or a pod that it
    /// broke, needs no further question.
    pub async fn approve_undoing(self, failed: &Summary, events: &Events, confirm: &dyn Confirm) -> Result<Approved> {
        let was_created =
            |id: &ObjectId| failed.changes.iter().any(|change| change.id == *id && change.kind == ChangeKind::Create);
        let only_undoes =
            |removal: &Removal| !removal.is_data && (was_created(&removal.id) || removal.id.known_kind() == Kind::Pod);
        if self.summary.consequences.is_empty()
            && self.summary.confirmations.is_empty()
            && self.summary.removals.iter().all(only_undoes)
        {
            return self.verdict().map(|()| Approved(self));
        }
        self.approve(events, confirm).await
    }

    /// Approves this preview if it destroys nothing beyond what `earlier` was approved to.
    pub fn approve_within(self, earlier: &Summary) -> Result<Approved> {
        self.verdict()?;
        self.summary.check_within(earlier)?;
        Ok(Approved(self))
    }
}

impl Approved {
    pub fn request(&self) -> &Request {
        &self.0.request
    }

    pub fn summary(&self) -> &Summary {
        &self.0.summary
    }
}
