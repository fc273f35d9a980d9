//! Which objects each kind of deletion is about. Pure. The guards then decide which of them go.

use std::collections::HashSet;

use itertools::Itertools;

use super::release_data;
use crate::cluster::ListScope;
use crate::guard::{self, Cause, Change, DeleteMode, Scene};
use crate::manifest::uses::{role_of, service_accounts_of};
use crate::manifest::{Fields, Kind, Object, ObjectId, Selector, keys, needs, references};
use crate::plan::argo;
use crate::release::{Ownership, ships_crd};
use crate::snapshot::{Read, Unknown};

#[derive(Default)]
pub struct Proposal {
    pub changes: Vec<Change>,
    /// What the user might expect to go, and is not even put forward.
    pub kept: Vec<(ObjectId, String)>,
    /// The reads that might have found more to delete.
    pub unknown: Vec<Unknown>,
}

impl Proposal {
    /// With the deletions of these live objects too.
    pub fn purging(mut self, data: &[Object], scene: &Scene<'_>) -> Self {
        for live in data.iter().filter(|live| !scene.is_going(&live.id())) {
            if self.changes.iter().all(|change| change.id != live.id()) {
                self.changes.push(scene.deletion_of_live(live, Cause::Purged, DeleteMode::WithDependents));
            }
        }
        self
    }

    fn of<'o>(objects: impl IntoIterator<Item = &'o Object>, cause: &Cause, scene: &Scene<'_>) -> Self {
        let changes = objects.into_iter().filter_map(|object| scene.deletion_of(object, cause.clone())).collect();
        Self { changes, ..Self::default() }
    }
}

/// The objects that a step names. Even a finished pod keeps its PVC from going, so the release's own Jobs go too.
pub fn named(objects: &[Object], cause: &Cause, scene: &Scene<'_>) -> Proposal {
    let mut proposal = Proposal::of(objects, cause, scene);
    let is_going_pvc = |object: &&Object| object.kind() == Kind::PersistentVolumeClaim && !object.is_kept();
    let deleted = proposal.changes.iter().filter_map(|change| Some(&change.as_delete()?.object));
    let pvcs: HashSet<_> = deleted.filter(is_going_pvc).map(Object::id).collect();
    if scene.purges_data() && !pvcs.is_empty() {
        let named: HashSet<_> = objects.iter().map(Object::id).collect();
        let is_in_the_way = |job: &Object| {
            job.kind().runs_once()
                && !named.contains(&job.id())
                && needs::mounted_pvcs(job).any(|pvc| pvcs.contains(&pvc))
        };
        proposal.changes.extend(
            leftovers_among(scene.facts.ever_run().iter().filter(|job| is_in_the_way(job)).cloned().collect(), scene)
                .changes,
        );
    }
    proposal
}

/// What earlier revisions had and this one has not.
pub fn dropped(scene: &Scene<'_>) -> Proposal {
    let facts = scene.facts;
    let bundle = &facts.plan.bundle;
    // A record may have Argo CD's hooks among its ordinary objects.
    let others = bundle
        .hooks
        .iter()
        .map(|hook| &hook.object)
        .chain(&bundle.ignored)
        .filter(|object| object.annotation(argo::HOOK).is_some());
    let wanted = bundle.objects.iter().chain(&bundle.crds).chain(others.filter(|_| bundle.source.kind.follows_argo()));
    let wanted: HashSet<_> = facts.placed(wanted).iter().map(Object::id).collect();
    let is_dropped = |object: &&Object| {
        let is_shipped = object.kind() == Kind::CustomResourceDefinition && ships_crd(facts.draft, object);
        !(wanted.contains(&object.id()) || is_shipped || scene.projection.hooks_left().contains_key(&object.id()))
    };
    Proposal::of(facts.recorded.values().filter(is_dropped), &Cause::Recorded, scene)
}

/// Those of the deletions whose objects the pods of an applied workload use until they are replaced.
pub fn used_by_old_pods(deletions: &[Change], scene: &Scene<'_>) -> HashSet<ObjectId> {
    let objects = || deletions.iter().filter_map(|change| change.live.as_ref());
    let live = scene.projection.applied().keys().filter_map(|id| scene.snapshot.found(id));
    let old: Vec<_> = live.filter(|live| live.kind().is_workload() && live.int("spec.replicas") != Some(0)).collect();
    if old.is_empty() {
        return HashSet::new();
    }
    let is_used = |object: &&Object| match object.kind() {
        Kind::Service => old.iter().any(|user| user.at("spec.template.spec").to_string().contains(object.name())),
        Kind::Secret | Kind::ConfigMap | Kind::ServiceAccount => {
            // After a rollout that failed, only the pods still name it. If they cannot be listed, to wait does no harm.
            let users = scene.snapshot.workloads_using(&object.id());
            let is_old =
                |user: &Object| old.iter().any(|workload| workload.id() == user.id() || workload.has_pod(user));
            !users.unknown.is_empty() || users.found.iter().any(is_old)
        }
        _ => false,
    };
    let mut used: HashSet<_> = objects().filter(is_used).map(Object::id).collect();
    let accounts: HashSet<_> = old.iter().flat_map(|user| references::of(user)).map(|(id, _)| id).collect();
    for binding in objects().filter(|binding| service_accounts_of(binding).any(|id| accounts.contains(&id))) {
        used.extend([binding.id(), role_of(binding)]);
    }
    used
}

/// All of the release's objects but its PVs, which are a purge's to take after the post-delete hooks. Under a
/// purge their passwords wait with them.
pub fn release(scene: &Scene<'_>) -> Proposal {
    let waits = |object: &Object| {
        let is_password = |live: Object| scene.may_be_generated(&live) && !scene.opened_by(&live).found.is_empty();
        object.kind().is_data()
            || scene.purges_data()
                && object.kind() == Kind::Secret
                && matches!(scene.live(&object.id()), Read::Known(Some(live)) if is_password(live.clone()))
    };
    Proposal::of(scene.facts.recorded.values().filter(|object| !waits(object)), &Cause::Recorded, scene)
}

/// The guards will ask who uses each object. To ask now has that read in the same round as the objects themselves.
pub fn ask_ahead(scene: &Scene<'_>) {
    for id in scene.facts.recorded.keys().unique_by(|id| (&id.group, &id.kind, &id.namespace)) {
        _ = scene.snapshot.users_of(id, references::Certainty::Definite);
    }
}

pub fn leftover_hooks(scene: &Scene<'_>) -> Proposal {
    let mut hooks = scene.facts.ever_run().to_vec();
    hooks.extend(scene.projection.hooks_left().values().cloned());
    // A Job's name may have come from the arguments of the run that made it.
    let (release, mut unknown) = (scene.facts.release(), Vec::new());
    let has_jobs = scene.facts.plan.bundle.is_plan() && hooks.iter().any(|hook| hook.kind() == Kind::Job);
    for jobs in scene.facts.catalog.of(Kind::Job).into_iter().filter(|_| has_jobs) {
        let scope =
            ListScope::new(jobs, Some(&release.namespace)).labelled(Selector::equal(keys::RELEASE, &release.name));
        hooks.extend(
            scene
                .snapshot
                .list(&scope)
                .or_note(&mut unknown)
                .into_iter()
                .flatten()
                .filter(|job| !job.has_generated_name()),
        );
    }
    let proposal = leftovers_among(hooks, scene);
    Proposal { unknown: [unknown, proposal.unknown].concat(), ..proposal }
}

/// The release's data, the passwords to it, and its namespace if it made that.
pub fn data(scene: &Scene<'_>) -> Proposal {
    let release_data::ReleaseData { mut found, kept, mut unknown } = release_data::find(scene);
    let secrets = scene.facts.ever_run().iter().filter(|hook| hook.kind() == Kind::Secret).cloned().collect();
    found.extend(leftovers_among(secrets, scene).changes.into_iter().filter_map(|change| change.live));
    // A role for one namespace cannot have made that namespace, so it is no loss that it may not read it.
    let own = Kind::Namespace.global(&scene.facts.history.id.namespace);
    if let Read::Known(Some(namespace)) = scene.live(&own)
        && scene.ownership(&namespace) == Ownership::Ours
    {
        found.push(namespace);
    }
    found.sort_by_key(|object| (object.kind() == Kind::Namespace, object.kind() == Kind::Secret));

    let released = guard::released_pvs(scene, |_| true);
    unknown.extend(released.unknown);
    let pvs = released.found.into_iter().map(|(_, pv)| pv);
    let pvs = pvs.filter(|pv| scene.ownership(pv) == Ownership::Ours && pv.text("status.phase") != "Bound");
    let all = pvs
        .map(|pv| (pv, DeleteMode::Reclaiming))
        .chain(found.into_iter().map(|live| (live, DeleteMode::WithDependents)));
    let all = all.unique_by(|(live, _)| live.id()).filter(|(live, _)| !scene.is_going(&live.id()));
    Proposal {
        changes: all.map(|(live, mode)| scene.deletion_of_live(&live, Cause::Purged, mode)).collect(),
        kept,
        unknown,
    }
}

fn leftovers_among(hooks: Vec<Object>, scene: &Scene<'_>) -> Proposal {
    // Helm never deletes a CRD that is a hook, and neither do we.
    let hooks = hooks.into_iter().filter(|hook| hook.kind() != Kind::CustomResourceDefinition).unique_by(Object::id);
    let (prefixes, named): (Vec<_>, Vec<_>) = hooks.partition(Object::has_generated_name);
    let mut proposal = Proposal::of(&named, &Cause::LeftoverHook, scene);
    // A generated name is in no record, so those hooks are found by their prefix.
    for prefix in prefixes.iter().map(Object::id) {
        let Ok(resource) = scene.facts.catalog.serving(&prefix) else { continue };
        let listed =
            scene.snapshot.list(&ListScope::new(resource, prefix.namespace.as_deref())).or_note(&mut proposal.unknown);
        let made =
            listed.into_iter().flatten().filter(|live| live.manifest_id() == prefix && !scene.is_going(&live.id()));
        proposal
            .changes
            .extend(made.map(|live| scene.deletion_of_live(&live, Cause::LeftoverHook, DeleteMode::WithDependents)));
    }
    proposal.changes.retain(|change| match &change.live {
        _ if scene.projection.hooks_left().contains_key(&change.id) => true,
        Some(live) => scene.is_leftover_hook(live),
        None => change.as_delete().is_some_and(|delete| delete.unread.is_some()),
    });
    proposal
}
