//! Passes changes through every guard. This is the only code that calls one, and the only source of a [`Cleared`].

use std::rc::Rc;

use foldhash::HashSet;

use super::change::{Cause, Change, DeleteMode, Operation, VolumeChange};
use super::others::Others;
use super::permissions::Permissions;
use super::rules::{Check, GUARDS, Guard};
use super::scene::Scene;
use super::verdict::{Notice, Safeguard, Verdict};
use crate::cluster::{ApiVerb, Authority};
use crate::manifest::{Fields, Kind, ObjectId};
use crate::report::Failure;
use crate::snapshot::{Dependent, Link, Unknown};

/// A change that every guard has allowed. The cluster takes no write without one.
#[derive(Clone, Debug)]
pub struct Cleared(Rc<Clearance>);

#[derive(Debug)]
struct Clearance {
    change: Change,
    safeguards: Vec<Safeguard>,
    data: Option<String>,
    detail: Option<String>,
    along: Vec<Cleared>,
    taken: Vec<Dependent>,
}

/// What became of one change.
#[derive(Clone, Debug)]
pub enum Ruling {
    Cleared(Cleared),
    Kept(String),
    Refused,
}

#[derive(Default)]
pub struct Judgement {
    /// In the order of the changes.
    pub rulings: Vec<Ruling>,
    pub refusals: Vec<Failure>,
    pub notices: Vec<Notice>,
    /// What would have gone along, and stays by a safeguard.
    pub spared: Vec<(ObjectId, String)>,
    /// For a whole run: why its release stays as it is, and the safeguards that it takes.
    pub kept: Option<String>,
    pub safeguards: Vec<Safeguard>,
}

/// All that the guards said of one change.
#[derive(Default)]
struct VerdictSet {
    kept: Option<KeepReason>,
    refusals: Vec<Failure>,
    notices: Vec<Notice>,
    safeguards: Vec<Safeguard>,
    along: Vec<Cleared>,
    taken: Vec<Dependent>,
    spared: Vec<(ObjectId, String)>,
}

enum KeepReason {
    Because(String),
    Unchecked(Vec<Unknown>),
}

/// Judges changes that are made together.
pub fn judge(changes: &[Change], scene: &Scene<'_>) -> Judgement {
    judge_by(GUARDS, changes, scene)
}

/// Judges whether the run may start at all.
pub fn judge_start(scene: &Scene<'_>) -> Judgement {
    judge_whole(GUARDS.iter().filter(|guard| matches!(guard.check, Check::Start(_))), scene)
}

/// Judges what all the changes of a release amount to.
pub fn judge_outcome(scene: &Scene<'_>) -> Judgement {
    judge_whole(GUARDS.iter().filter(|guard| matches!(guard.check, Check::Outcome(_))), scene)
}

/// Judges whether a stack may deploy a release where its file puts it.
pub fn judge_member(others: &Others, permissions: &Permissions) -> Judgement {
    judge_member_by(GUARDS.iter(), others, permissions)
}

fn judge_member_by<'g>(
    guards: impl Iterator<Item = &'g Guard>,
    others: &Others,
    permissions: &Permissions,
) -> Judgement {
    let mut verdict_set = VerdictSet::default();
    for guard in guards {
        if let Check::Member(check) = guard.check {
            check(others, permissions).into_iter().for_each(|verdict| verdict_set.note(verdict));
        }
    }
    Judgement { refusals: verdict_set.refusals, notices: verdict_set.notices, ..Judgement::default() }
}

#[cfg(test)]
pub fn judge_member_without(name: &str, others: &Others, permissions: &Permissions) -> Judgement {
    judge_member_by(GUARDS.iter().filter(|guard| guard.name != name), others, permissions)
}

/// Stops at the first guard that refuses.
fn judge_whole<'g>(guards: impl Iterator<Item = &'g Guard>, scene: &Scene<'_>) -> Judgement {
    let mut verdict_set = VerdictSet::default();
    for guard in guards {
        if let Check::Start(check) | Check::Outcome(check) = guard.check
            && verdict_set.refusals.is_empty()
        {
            for verdict in check(scene) {
                verdict_set.note(verdict);
            }
        }
    }
    let VerdictSet { kept, refusals, notices, safeguards, .. } = verdict_set;
    Judgement { kept: kept.map(KeepReason::reason), refusals, notices, safeguards, ..Judgement::default() }
}

/// Lets a test see what a guard's absence would do.
#[cfg(test)]
pub fn judge_without(name: &str, changes: &[Change], scene: &Scene<'_>) -> Judgement {
    judge_by(&GUARDS.iter().filter(|guard| guard.name != name).copied().collect::<Vec<_>>(), changes, scene)
}

#[cfg(test)]
pub fn judge_whole_without(name: &str, scene: &Scene<'_>) -> Judgement {
    judge_whole(GUARDS.iter().filter(|guard| guard.name != name), scene)
}

/// An object that is kept may need others that were to go with it, so the rest are heard again until none is added.
fn judge_by(guards: &[Guard], changes: &[Change], scene: &Scene<'_>) -> Judgement {
    let mut together: HashSet<_> =
        changes.iter().filter(|change| change.as_delete().is_some()).map(|change| change.id.clone()).collect();
    let mut hearings: Vec<_> = changes.iter().map(|_| VerdictSet::default()).collect();
    loop {
        let snapshot = scene.snapshot;
        let scene = Scene { together: Some(&together), ..*scene };
        for (change, verdict_set) in
            changes.iter().zip(&mut hearings).filter(|(_, verdict_set)| verdict_set.kept.is_none())
        {
            *verdict_set = hear(guards, change, &scene, 0);
        }
        let before = together.len();
        for (change, _) in changes.iter().zip(&hearings).filter(|(_, verdict_set)| verdict_set.kept.is_some()) {
            together.remove(&change.id);
        }
        if together.len() == before || !snapshot.is_loaded() {
            break;
        }
    }
    let mut judgement = Judgement::default();
    for (change, mut verdict_set) in changes.iter().zip(hearings) {
        let ruling = match verdict_set.kept.take() {
            Some(kept) => Ruling::Kept(kept.reason()),
            None if verdict_set.refusals.is_empty() => {
                judgement.spared.append(&mut verdict_set.spared);
                Ruling::Cleared(verdict_set.clear(change.clone(), &mut judgement.notices))
            }
            None => {
                judgement.refusals.append(&mut verdict_set.refusals);
                Ruling::Refused
            }
        };
        judgement.rulings.push(ruling);
    }
    judgement
}

/// A Namespace may own a CRD's instance, which owns a Namespace. Owner references can also form a loop.
const MAX_NESTING: usize = 4;

fn hear(guards: &[Guard], change: &Change, scene: &Scene<'_>, nesting: usize) -> VerdictSet {
    let mut verdict_set = VerdictSet::default();
    let may_be_spared = change.as_delete().is_some_and(|delete| delete.cause.is_optional());
    if let Some(reason) = scene.facts.spared.get(&change.id).filter(|_| may_be_spared) {
        verdict_set.note(Verdict::Keep(reason.clone()));
        return verdict_set;
    }
    for guard in guards {
        if let Check::Change(check) = guard.check {
            check(change, scene).into_iter().for_each(|verdict| verdict_set.note(verdict));
        }
        if matches!(verdict_set.kept, Some(KeepReason::Because(_))) {
            return verdict_set;
        }
    }
    // What a refused deletion would take along is of no interest, unless it is data that needs a flag of its own.
    if verdict_set.refusals.is_empty() || change.as_delete().is_none() || scene.purges_data() {
        for dependent in scene.taken_along(change).found {
            hear_along(guards, change, dependent, scene, nesting, &mut verdict_set);
        }
    }
    verdict_set
}

/// What the cluster takes along cannot be kept by itself. Its verdict falls on the change that causes it.
fn hear_along(
    guards: &[Guard],
    change: &Change,
    dependent: Dependent,
    scene: &Scene<'_>,
    nesting: usize,
    verdict_set: &mut VerdictSet,
) {
    let Dependent { object, link } = dependent;
    let (shown, carrier) = (scene.shown(&object.id()), scene.shown(&change.id));
    match link {
        Link::Retention if verdict_set.safeguards.contains(&Safeguard::RetainPvcs) => {
            return verdict_set.spared.push((object.id(), format!("data: {carrier} is first set to retain it")));
        }
        Link::Owned if verdict_set.safeguards.contains(&Safeguard::OrphanDependents) => return,
        _ if nesting == MAX_NESTING => {
            return verdict_set.note(Verdict::Keep(format!("what goes with {shown} is nested too deeply to check")));
        }
        _ => {}
    }
    let cause = Cause::Along { with: change.id.clone(), link };
    let (is_contained, along) =
        (cause.is_contained(), scene.deletion_of_live(&object, cause, DeleteMode::WithDependents));
    let mut theirs = hear(guards, &along, scene, nesting + 1);
    match theirs.kept.take() {
        Some(KeepReason::Because(reason)) if is_contained => {
            verdict_set.note(Verdict::Keep(format!("{shown} would go with it, and must stay: {reason}")));
        }
        Some(KeepReason::Unchecked(unknown)) if change.as_delete().is_some() => {
            verdict_set.note(Verdict::KeepUnchecked(unknown))
        }
        Some(kept) => verdict_set.refusals.push(
            Failure::refused(format!("{shown} must stay ({}), yet it {}", kept.reason(), link.describe(&carrier)))
                .hint(format!("detach {shown} from {carrier} first, or leave {carrier} as it is")),
        ),
        None if theirs.refusals.is_empty() => {
            let cleared = theirs.clear(along, &mut verdict_set.notices);
            verdict_set.taken.push(Dependent { object, link });
            verdict_set.taken.extend(cleared.taken().iter().cloned());
            verdict_set.along.extend(cleared.along().iter().cloned());
            verdict_set.along.extend(cleared.data().is_some().then_some(cleared));
        }
        None => verdict_set.refusals.append(&mut theirs.refusals),
    }
}

impl VerdictSet {
    fn note(&mut self, verdict: Verdict) {
        match (verdict, &mut self.kept) {
            (Verdict::Allow(notice), _) => self.notices.push(notice),
            (Verdict::Refuse(failure), _) => self.refusals.push(failure),
            (Verdict::Amend(safeguard), _) => self.safeguards.push(safeguard),
            (_, Some(KeepReason::Because(_))) => {}
            (Verdict::Keep(reason), kept) => *kept = Some(KeepReason::Because(reason)),
            (Verdict::KeepUnchecked(more), Some(KeepReason::Unchecked(unknown))) => unknown.extend(more),
            (Verdict::KeepUnchecked(unknown), kept) => *kept = Some(KeepReason::Unchecked(unknown)),
        }
    }

    /// Notices that are not about the object itself go to `general`.
    fn clear(self, change: Change, general: &mut Vec<Notice>) -> Cleared {
        let (mut data, mut detail) = (None, None);
        for notice in self.notices {
            match notice {
                Notice::Data(what) => data = data.or(Some(what)),
                Notice::Detail(text) => detail = detail.or(Some(text)),
                other => general.push(other),
            }
        }
        let Self { safeguards, along, taken, .. } = self;
        Cleared(Rc::new(Clearance { change, safeguards, data, detail, along, taken }))
    }
}

impl KeepReason {
    fn reason(self) -> String {
        match self {
            Self::Because(reason) => reason,
            Self::Unchecked(unknown) => Unknown::not_checked(&unknown),
        }
    }
}

impl Ruling {
    pub fn cleared(self) -> Option<Cleared> {
        if let Self::Cleared(cleared) = self { Some(cleared) } else { None }
    }
}

impl Cleared {
    pub fn change(&self) -> &Change {
        &self.0.change
    }

    pub fn id(&self) -> &ObjectId {
        &self.0.change.id
    }

    pub fn safeguards(&self) -> &[Safeguard] {
        &self.0.safeguards
    }

    pub fn has(&self, safeguard: &Safeguard) -> bool {
        self.0.safeguards.contains(safeguard)
    }

    /// The data that it destroys, if any.
    pub fn data(&self) -> Option<&str> {
        self.0.data.as_deref()
    }

    pub fn detail(&self) -> Option<&str> {
        self.data().or(self.0.detail.as_deref())
    }

    /// The data that the cluster deletes because of it.
    pub fn along(&self) -> &[Self] {
        &self.0.along
    }

    /// All that the cluster is known to delete because of it, data or not.
    pub fn taken(&self) -> &[Dependent] {
        &self.0.taken
    }

    /// The PVs whose protection it lifts.
    pub fn unprotected_pvs(&self) -> impl Iterator<Item = &ObjectId> {
        self.safeguards().iter().flat_map(|safeguard| match safeguard {
            Safeguard::RestoreReclaimPolicy(pvs) => pvs.as_slice(),
            _ => &[],
        })
    }
}

impl Authority for Cleared {
    fn covers(&self, verb: ApiVerb, id: &ObjectId) -> bool {
        let Change { id: own, operation, live } = self.change();
        let is_generated = |object: &crate::manifest::Object| {
            let prefix: String = own.name.chars().take(crate::manifest::MAX_NAME_PREFIX).collect();
            object.has_generated_name() && id.name.starts_with(&prefix)
        };
        // A kind that the run itself defines is placed in or out of a namespace only once it is served.
        let is_alike = (&id.group, &id.kind) == (&own.group, &own.kind)
            && (id.namespace == own.namespace || id.namespace.is_none());
        let is_own = is_alike
            && match operation {
                Operation::Delete(delete) => id.name == own.name || is_generated(&delete.object),
                Operation::Apply(apply) => {
                    verb != ApiVerb::Delete && (id.name == own.name || is_generated(&apply.wanted))
                }
                Operation::Volume(VolumeChange::Capture { .. }) => false,
                Operation::Volume(VolumeChange::Scratch | VolumeChange::HandOver { .. }) => id.name == own.name,
                _ => verb != ApiVerb::Delete && id.name == own.name,
            };
        let is_safeguard = |safeguard: &Safeguard| match safeguard {
            Safeguard::RetainPvcs => {
                let is_of_set = live.as_ref().is_some_and(|set| set.pvc_ordinal(&id.name).is_some());
                id.known_kind() == Kind::PersistentVolumeClaim && id.namespace == own.namespace && is_of_set
            }
            Safeguard::RestoreReclaimPolicy(pvs) => pvs.contains(id),
            Safeguard::RetainPv => {
                live.as_ref().is_some_and(|pvc| *id == Kind::PersistentVolume.global(pvc.text("spec.volumeName")))
            }
            Safeguard::Rebind { pvc, pv } => id == pvc || *id == pv.id(),
            Safeguard::OrphanDependents | Safeguard::GoLast | Safeguard::AwaitGone(_) => false,
        };
        let is_reached = match operation {
            Operation::Volume(VolumeChange::HandOver { pv, to }) => verb == ApiVerb::Patch && (id == pv || id == to),
            Operation::Volume(VolumeChange::Stop) => {
                let ordinal = id.name.strip_prefix(&own.name).and_then(|rest| rest.strip_prefix('-'));
                (own.known_kind(), id.known_kind(), verb) == (Kind::StatefulSet, Kind::Pod, ApiVerb::Delete)
                    && id.namespace == own.namespace
                    && ordinal.is_some_and(|ordinal| ordinal.parse::<u32>().is_ok())
            }
            _ => false,
        };
        is_own || is_reached || verb == ApiVerb::Patch && self.safeguards().iter().any(is_safeguard)
    }
}
