//! Whether a stack can leave a release alone.

use std::collections::HashSet;

use super::examined::Examined;
use super::run::{Aim, Job};
use crate::engine::{ChangeKind, Changed, Preview};
use crate::manifest::Object;
use crate::plan::Phase;
use crate::release::{History, Membership, ReleaseVersion, StatusCode, digest};
use crate::source::stack::Asks;

/// Whether the last install or update was killed or interrupted.
pub fn was_cut_short(history: &History) -> bool {
    let locking = history.unfinished().filter(|run| history.has_lock_of(run) && run.revision == history.revision());
    history.cut_short().or(locking).is_some_and(|run| [Phase::INIT, Phase::UPDATE].contains(&run.phase.as_str()))
}

impl Examined {
    /// What the record of `version` is to say. Other commands carry labels on, so the digest covers their result too.
    pub fn membership(&self, version: &ReleaseVersion) -> Option<Membership> {
        let member = self.part.member.as_ref()?;
        let rendering = member.chart.digest.as_ref().map(|input| {
            let (crds, spec) = (self.part.options.crds, &version.spec);
            // A plan's manifest is known only once it has been previewed.
            let manifest = if spec.own_plan().is_some() { "" } else { &spec.manifest };
            digest(serde_json::json!([input, crds, spec.fingerprint(), manifest]).to_string().as_bytes(), 32)
        });
        Some(Membership { rendering, ..member.membership.clone() })
    }

    /// What its templates may ask the cluster.
    pub fn asks(&self) -> Asks {
        self.part.member.as_ref().map_or(Asks::Nothing, |member| member.chart.asks)
    }

    /// The deployed version, if Helm would be given just what it was given then, and its templates ask for nothing else.
    pub fn recorded_rendering(&self) -> Option<ReleaseVersion> {
        let is_repeat = matches!(self.part.job, Job::Source { .. }) && self.asks() == Asks::Nothing;
        self.settled_version().filter(|it| is_repeat && it.spec.own_plan().is_none() && self.is_rendering_of_input(it))
    }

    fn is_rendering_of_input(&self, version: &ReleaseVersion) -> bool {
        let recorded = Membership::of(&self.history).and_then(|recorded| recorded.rendering);
        recorded.is_some() && recorded == self.membership(version).and_then(|it| it.rendering)
    }

    /// The latest version, if it is deployed and its run has ended. If it cannot be read, the preview says so.
    fn settled_version(&self) -> Option<ReleaseVersion> {
        let is_settled = self.part.aim() == Aim::Converge && !was_cut_short(&self.history);
        self.history.latest().filter(|latest| is_settled && latest.code == StatusCode::Deployed)?.open().ok()
    }

    /// Whether the source and the values are those that are deployed, and the objects are still as those have them.
    pub fn is_unchanged(&self, preview: &Preview) -> bool {
        let (Some(deployed), request) = (self.settled_version(), preview.request()) else { return false };
        let hooks = |version: &ReleaseVersion| Vec::from_iter(version.spec.hooks.iter().map(|it| it.manifest.clone()));
        // A fingerprint leaves out a chart's subcharts and a plan's programs.
        let is_rest_same = self.is_rendering_of_input(&deployed)
            || match deployed.spec.source.chart {
                Some(_) => hooks(&deployed) == hooks(request.draft()),
                None => self.part.member.as_ref().is_none_or(|member| member.chart.digest.is_none()),
            };
        let has_new_label = |(key, value): (&String, &String)| {
            !Membership::is_label(key) && deployed.labels.get(key).map_or("null", String::as_str) != value
        };
        if deployed.spec.fingerprint() != request.draft().spec.fingerprint()
            || !is_rest_same
            || self.part.how.test && self.history.failed_test().is_some()
            || request.options.labels.iter().any(has_new_label)
        {
            return false;
        }
        // What a plan deletes and makes again in every update is no difference.
        let removed: HashSet<_> = preview.summary.removals.iter().map(|removal| &removal.id).collect();
        let placed = |objects: Vec<Object>| -> HashSet<_> {
            let objects = self.part.site.cluster.catalog().placed(objects, &request.plan.bundle.release.namespace);
            objects.iter().map(Object::id).collect()
        };
        let drops_some = || {
            let wanted = placed(request.plan.bundle.objects.clone());
            deployed.objects().map_or(true, |had| placed(had).difference(&wanted).any(|id| removed.contains(id)))
        };
        let is_remade = |change: &&Changed| change.kind == ChangeKind::Create && removed.contains(&change.id);
        let mut changes = preview.summary.changes.iter().filter(|change| !is_remade(change));
        changes.all(|change| change.kind == ChangeKind::Unchanged) && (removed.is_empty() || !drops_some())
    }
}
