//! What a preview has to tell, gathered without repeats.

use std::collections::BTreeSet;

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;

use crate::cluster::RbacPermission;
use crate::engine::summary::{Kept, Removal, Summary};
use crate::guard::Notice;
use crate::manifest::ObjectId;
use crate::manifest::Secrets;
use crate::report::Failure;
use crate::snapshot::Unknown;

#[derive(Default)]
pub struct Gathering {
    /// Without what is kept, remarked or warned of, and the reads that failed, which [`Self::finish`] adds.
    pub summary: Summary,
    pub refusals: Vec<Failure>,
    pub needed: BTreeSet<RbacPermission>,
    pub remarks: IndexSet<String>,
    pub not_checked: IndexSet<Unknown>,
    /// `None` for one that a later step deletes after all.
    kept: IndexMap<ObjectId, Option<String>>,
    warnings: IndexSet<String>,
}

impl Gathering {
    pub fn refuse(&mut self, failure: Failure) {
        self.refusals.push(failure);
    }

    pub fn remark(&mut self, remark: String) {
        self.remarks.insert(remark);
    }

    pub fn warn(&mut self, warning: String) {
        self.warnings.insert(warning);
    }

    /// The first reason stands.
    pub fn keep(&mut self, id: ObjectId, reason: impl Into<String>) {
        self.kept.entry(id).or_default().get_or_insert_with(|| reason.into());
    }

    pub fn kept(&self) -> impl Iterator<Item = (&ObjectId, &String)> {
        self.kept.iter().filter_map(|(id, reason)| Some((id, reason.as_ref()?)))
    }

    pub fn remove(&mut self, removal: Removal) {
        self.kept.get_mut(&removal.id).map(Option::take);
        self.summary.removals.push(removal);
    }

    pub fn take_notices(&mut self, notices: Vec<Notice>) {
        for notice in notices {
            match notice {
                Notice::Remark(text) | Notice::Detail(text) | Notice::Data(text) => self.remark(text),
                Notice::Consequence(text) => self.summary.consequences.push(text),
                Notice::Erasure(text) => {
                    self.summary.erases_fields = true;
                    self.summary.consequences.push(text);
                }
                Notice::Warning(warning) => self.warn(warning),
                Notice::NotChecked(unknown) => self.not_checked.extend(unknown),
                Notice::Finding(finding) => self.summary.findings.push(finding),
            }
        }
    }

    pub fn finish(self, secrets: &Secrets) -> (Summary, Vec<Failure>) {
        let warnings = self.warnings.into_iter().map(|warning| secrets.hide_in_message(&warning)).collect();
        let kept = self.kept.into_iter().filter_map(|(id, reason)| Some(Kept { id, reason: reason? })).collect();
        let remarks = self.remarks.into_iter().collect();
        let not_checked = [Unknown::sentences(&self.not_checked), self.summary.not_checked.clone()].concat();
        let refusals =
            self.refusals.into_iter().unique_by(|failure| (failure.message.clone(), failure.details.clone()));
        (Summary { kept, remarks, warnings, not_checked, ..self.summary }, refusals.collect())
    }
}
