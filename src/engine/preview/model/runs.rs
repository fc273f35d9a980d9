//! The model for the guards that judge a whole run, alone or in a stack. What is harmful is noted as it is generated.

use std::rc::Rc;

use serde_json::json;

use super::SEEDS;
use super::world::Dice;
use crate::guard::testing::*;
use crate::guard::{Fate, GUARDS, HoldingStack, LeftCopy, Notice, Others, Peer, Peers, Projection};
use crate::manifest::{Fields, Object, SkippedFile};
use crate::plan::{Phase, ReleaseId, Written};
use crate::release::StatusCode;
use crate::report::Location;
use crate::snapshot::Answer;
use crate::stack::{Contents, links};

/// What a seed came to: the harm that it did, and whether a harmless run was stopped.
#[derive(Default)]
struct ModelEnding {
    harm: Option<&'static str>,
    is_false_alarm: bool,
}

fn single_run(dice: &mut Dice, without: &str) -> ModelEnding {
    let (down, is_up) = (workload("Deployment", "web"), dice.one_in(2));
    let ready = json!({"replicas": 1, "updatedReplicas": 1, "readyReplicas": 1});
    let web = if is_up { down.clone().with("status", ready) } else { down.clone() };
    let code =
        dice.pick(&[StatusCode::Deployed, StatusCode::Deployed, StatusCode::PendingUpgrade, StatusCode::Uninstalled]);
    let mut trial = live([&web]).recording([&down], code).rendering([&down]);
    let (is_empty, is_stuck, is_elsewhere, is_fix) = (dice.one_in(6), dice.one_in(6), dice.one_in(6), dice.one_in(4));
    let mut projection = Projection::default();
    let harm = match code {
        StatusCode::PendingUpgrade => Some("it writes while Helm may be running"),
        StatusCode::Uninstalled => Some("an update brings a deleted release back"),
        _ if is_fix => {
            (trial.purpose, trial.rolled_back_to) = (Motive::Fix, Some(1));
            if dice.one_in(4) {
                trial = trial.denying("Deployment");
                Some("a fix rolls back what may be serving")
            } else {
                is_up.then_some("a fix rolls back what is serving")
            }
        }
        _ if is_empty => {
            trial = trial.rendering([]);
            Some("an empty rendering prunes the whole release")
        }
        _ if dice.one_in(6) => {
            let is_dropped = dice.one_in(2);
            let other = object("ConfigMap", "other");
            if is_dropped {
                trial = trial.rendering([&other]);
                projection.remove(&down.id());
            }
            let (file, text) = (Location::file("web.yam"), down.json().to_string());
            trial.bundle.skipped.extend(SkippedFile::of(file, "of its ending", Some(&text)));
            is_dropped.then_some("a slip in a file's name prunes a workload")
        }
        _ if dice.one_in(8) => {
            let sealed = object("ConfigMap", "sealed").with("data", json!({"a": crate::manifest::CIPHERTEXT}));
            trial = trial.rendering([&down, &sealed]);
            Some("ciphertext is deployed")
        }
        _ if dice.one_in(8) => {
            trial.bundle.source.name = "another".into();
            Some("another application takes the release's place unasked")
        }
        _ if is_stuck => {
            let job = workload("Job", "migrate").running_as("a").hook().annotated("helm.sh/hook", "pre-upgrade");
            trial = trial.rendering([&down, &job, &object("ServiceAccount", "a")]);
            Some("a hook waits for ever for its ServiceAccount")
        }
        _ => {
            let phases = [(Phase::UPDATE.to_owned(), Phase::new(Phase::UPDATE, Vec::new()))].into();
            let clusters = vec![if is_elsewhere { "production" } else { "test" }.to_owned()];
            let (timeout, unused, stored, prunes, unrendered, home) = Default::default();
            trial.bundle.written = Some(Written {
                phases,
                timeout,
                clusters,
                unused,
                stored,
                prunes,
                unrendered,
                home,
                chart_defaults: Default::default(),
            });
            is_elsewhere.then_some("a plan runs against a cluster that it rules out")
        }
    };
    let judgement = trial.ask(&projection, |scene| judge_whole_without(without, scene));
    let asks = judgement.notices.iter().any(|notice| matches!(notice, Notice::Consequence(_)));
    let starts = judgement.refusals.is_empty() && !asks;
    ModelEnding { harm: harm.filter(|_| starts), is_false_alarm: harm.is_none() && !starts }
}

/// The first release is an operator. Each may depend on earlier ones only, so they are deleted from the last.
struct ModelMember {
    objects: Vec<Object>,
    /// By `needs`, which the guards are told.
    declared: Vec<usize>,
    /// By `needs` or by a Secret that it reads.
    depends_on: Vec<usize>,
    is_deleted: bool,
}

fn name(index: usize) -> String {
    format!("r{index}")
}

fn held_widget(name: &str) -> Object {
    object("Widget", name).with("metadata.finalizers", json!(["example.com/hold"]))
}

fn member(index: usize, dice: &mut Dice) -> ModelMember {
    let (mut web, mut declared, mut depends_on) = (workload("Deployment", &name(index)), Vec::new(), Vec::new());
    let mut objects = vec![object("Secret", &name(index))];
    if index == 0 {
        objects.push(widget_crd("v1", "size"));
    } else if dice.one_in(2) {
        let other = dice.below(index);
        depends_on.push(other);
        if dice.one_in(2) { declared.push(other) } else { web = web.reading(&name(other)) }
    }
    if index > 0 && dice.one_in(3) {
        depends_on.push(0);
        objects.push(if dice.one_in(2) { held_widget(&name(index)).kept() } else { held_widget(&name(index)) });
    }
    objects.push(web);
    ModelMember { objects, declared, depends_on, is_deleted: !dice.one_in(4) }
}

fn peers(members: &[ModelMember]) -> Peers {
    let id = |index: usize| ReleaseId::new(&name(index), "ns").unwrap();
    let peer = |(index, one): (usize, &ModelMember)| {
        let (needs, fate): (Vec<_>, _) =
            (one.declared.iter().copied().map(id).collect(), if one.is_deleted { Fate::Deleted } else { Fate::Stays });
        Peer { name: name(index), release: id(index), fate, recorded_needs: needs.clone(), needs }
    };
    let contents =
        |(index, one): (usize, &ModelMember)| Some(Contents::of(&chart(&name(index), one.objects.clone()), "test"));
    let contents: Vec<_> = members.iter().enumerate().map(contents).collect();
    Peers { all: members.iter().enumerate().map(peer).collect(), links: links(&contents), contents }
}

fn stack_deletion(dice: &mut Dice, without: &str) -> ModelEnding {
    let members: Vec<_> = (0..2 + dice.below(3)).map(|index| member(index, dice)).collect();
    let by_hand = dice.one_in(4).then(|| held_widget("by-hand"));
    let owned = members
        .iter()
        .enumerate()
        .flat_map(|(index, one)| one.objects.iter().map(move |it| it.clone().of_release(&name(index))));
    let objects: Vec<_> = owned.chain(by_hand.clone()).collect();
    let (peers, mut projection, mut kept, mut gone) =
        (Rc::new(peers(&members)), Projection::default(), Vec::new(), Vec::new());
    let mut is_refused = false;
    for (index, one) in members.iter().enumerate().rev().filter(|(_, one)| one.is_deleted) {
        let (staying, going): (Vec<_>, Vec<_>) =
            one.objects.iter().partition(|it| it.is_kept() || it.kind_name().starts_with("Custom"));
        for object in going {
            projection.remove(&object.id());
        }
        let others = Others { peers: Some((peers.clone(), index)), kept: kept.clone(), ..Others::default() };
        let (bundle, history) = (
            chart(&name(index), one.objects.clone()),
            release(&name(index), one.objects.clone(), StatusCode::Deployed),
        );
        let trial = Trial { bundle, history, others, ..live(&objects).phase(Phase::DELETE) };
        let judgement = trial.ask(&projection, |scene| judge_whole_without(without, scene));
        is_refused |= !judgement.refusals.is_empty();
        kept.extend(staying.iter().map(|object| object.id()));
        gone.extend(judgement.kept.is_none().then_some(index));
    }

    let is_stranded = |one: &ModelMember| !one.is_deleted && one.depends_on.iter().any(|other| gone.contains(other));
    let has_kept_widget = members.iter().flat_map(|one| &one.objects).any(Object::is_kept);
    let harm = match members.iter().any(is_stranded) {
        true => Some("a release that stays has lost what it needs"),
        false => {
            (gone.contains(&0) && (by_hand.is_some() || has_kept_widget)).then_some("a finalizer has lost its operator")
        }
    };
    ModelEnding { harm: harm.filter(|_| !is_refused), is_false_alarm: harm.is_none() && is_refused }
}

/// A stack deploys a release that another may hold, or that its file has moved.
fn stack_update(dice: &mut Dice, without: &str) -> ModelEnding {
    let (mut trial, mut harm) = (live([]), None);
    for flag in ["take-ownership", "fresh-volume"] {
        let (is_case, is_harmless, is_meant) = (dice.one_in(2), dice.one_in(2), dice.one_in(3));
        trial = if is_meant { trial.flag(flag) } else { trial };
        if !is_case {
            continue;
        }
        let loss = if flag == "take-ownership" {
            trial.others.holder = Some(HoldingStack { title: "other".into(), is_sibling: is_harmless });
            "a stack has lost its release to another"
        } else {
            let data = Answer { found: Vec::from_iter((!is_harmless).then(|| pvc("data").id())), ..Answer::new() };
            let release = ReleaseId::new("app", "old").unwrap();
            trial.others.left_behind.push(LeftCopy { release, context: "test".into(), data, is_certain: true }.into());
            "a database starts empty in its new place"
        };
        harm = harm.or((!is_harmless && !is_meant).then_some(loss));
    }
    let starts = judge_member_without(without, &trial.others, &trial.permissions).refusals.is_empty();
    ModelEnding { harm: harm.filter(|_| starts), is_false_alarm: harm.is_none() && !starts }
}

fn endings(without: &'static str) -> impl Iterator<Item = (u64, ModelEnding)> {
    (0..SEEDS).map(move |seed| {
        let model = [single_run, stack_deletion, single_run, stack_deletion, stack_update][seed as usize % 5];
        (seed, model(&mut Dice::new(seed), without))
    })
}

#[test]
fn a_run_starts_if_and_only_if_it_is_harmless() {
    let faults = endings("").filter(|(_, ending)| ending.harm.is_some() || ending.is_false_alarm);
    let faults = faults.map(|(seed, ending)| format!("seed {seed}: {}", ending.harm.unwrap_or("a false alarm")));
    assert_eq!(Vec::from_iter(faults), [""; 0]);
}

#[test]
fn there_is_harm_with_any_one_guard_of_runs_switched_off() {
    let of_runs = GUARDS.iter().filter(|guard| !guard.judges_changes());
    let unmissed = of_runs.filter(|guard| endings(guard.name).all(|(_, ending)| ending.harm.is_none()));
    let unmissed =
        unmissed.filter(|guard| !super::updates::misses(guard.name) && !super::checkpoints::misses(guard.name));
    assert_eq!(Vec::from_iter(unmissed.map(|guard| guard.name)), [""; 0]);
}
