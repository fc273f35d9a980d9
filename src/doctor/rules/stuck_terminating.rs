use std::time::Duration;

use super::{Rule, since};
use crate::doctor::checkup::{held_by, workloads_everywhere};
use crate::doctor::{Checkup, Diagnosis, Fix};
use crate::explanation::Doc;
use crate::health::{self, State, Surroundings};
use crate::manifest::{Fields, Kind, Object};
use crate::release::owner_of;
use crate::report::{Severity, abridge, age};

pub const RULE: Rule = Rule {
    id: "stuck-terminating",
    summary: "A deleted object or Namespace stays in `Terminating`",
    doc: DOC,
    fixes: &["remove-finalizer"],
    check,
};

const DOC: Doc = Doc {
    details: "
The finding names the objects that hold it up, their finalizers, and the workloads that may be their
controller. Nothing in Kubernetes links a finalizer to a controller, so that match is made by names and shared
releases.

The fix `remove-finalizer` counts as deleting the object, so it needs `--purge` if the object is data or owns
PVCs. It asks you to type the object's name. Kubernetes' own finalizers, such as
`kubernetes.io/pvc-protection`, are never removed.",
    why: "
If an operator is deleted before its custom resources, nothing removes their finalizers, and the namespace is
never deleted. Starting the operator again is the better fix. Without it, whatever it was to clean up stays
behind.",
    example: "
The operator of `pool/main` is gone for good. In a script, name the object with `--only`:

```text
$ kubectl lifecycle doctor -n data --fix stuck-terminating --only pool/main --yes
```",
};

/// Cleaning up may fairly take this long.
const PATIENCE: Duration = Duration::from_secs(60);
/// The parts of a finalizer's name that say nothing of whose it is.
const COMMON: [&str; 12] =
    ["com", "org", "net", "dev", "k8s", "kubernetes", "example", "finalizer", "finalizers", "apps", "test", "api"];

fn check(checkup: &Checkup) -> Vec<Diagnosis> {
    let is_in_reach = |live: &&Object| match (live.kind(), live.namespace()) {
        (Kind::Namespace, _) if checkup.reach.covers(live.name()) => true,
        (_, Some(namespace)) if checkup.reach.covers(namespace) => true,
        _ => checkup.reach.namespace().is_none() || checkup.release_of(live).is_some(),
    };
    let deleted: Vec<_> =
        checkup.snapshot.all_seen().filter(|live| live.is_terminating()).filter(is_in_reach).collect();
    let diagnose = |live: &&Object| match live.kind() {
        _ if !held_by(live).is_empty() => Some(held(checkup, live)),
        Kind::Namespace => namespace(checkup, live, &deleted),
        // That a PVC or a PV waits for its user is no fault of its finalizer.
        Kind::PersistentVolumeClaim | Kind::PersistentVolume => None,
        _ => overdue(checkup, live),
    };
    deleted.iter().filter_map(diagnose).collect()
}

fn is_overdue(live: &Object) -> bool {
    live.time("metadata.deletionTimestamp").is_some_and(|deleted| age(deleted) > PATIENCE)
}

fn headline(live: &Object) -> String {
    format!("{} has been terminating{}", live.id().short(), since(live.time("metadata.deletionTimestamp")))
}

fn held(checkup: &Checkup, live: &Object) -> Diagnosis {
    let finalizers = held_by(live);
    let everywhere = workloads_everywhere(&checkup.snapshot);
    let controllers = controllers(checkup, everywhere.as_deref(), live, &finalizers);
    let health = |workload: &Object| health::assess(workload, &Surroundings::default());
    let is_alive =
        controllers.iter().any(|one| health(one).state == State::Ready && one.int("spec.replicas") != Some(0));
    let mut evidence: Vec<_> = (controllers.iter().take(3))
        .map(|one| {
            format!(
                "its controller may be {}, which is {}",
                one.id().seen_from(live.namespace().unwrap_or_default()),
                health(one).summary
            )
        })
        .collect();
    if evidence.is_empty() {
        evidence.push(match everywhere {
            Some(_) => "its controller seems to be gone: no workload in the cluster has its name or its release".into(),
            None => "no controller for it was found here, and you lack permission to look in other namespaces".into(),
        });
    }
    let severity = if is_alive && !is_overdue(live) { Severity::Warning } else { Severity::Error };
    Diagnosis::new(severity, format!("{}, held by the finalizer {}", headline(live), finalizers.join(" and ")))
        .of(checkup.release_of(live))
        .about([live.id()])
        .within(Some(live.name()).filter(|_| live.kind() == Kind::Namespace))
        .evidence(evidence)
        .fixes([Fix::DropFinalizers { object: live.clone(), finalizers }])
        .advice(match is_alive {
            true => "First read that controller's log: it may still be cleaning up",
            false => "If you can, start its controller again instead: without it, what it was to clean up stays behind",
        })
}

/// Nothing links a finalizer to its controller, so this goes by shared releases and by names.
fn controllers<'a>(
    checkup: &'a Checkup,
    everywhere: Option<&'a [Object]>,
    live: &Object,
    finalizers: &[String],
) -> Vec<&'a Object> {
    let domains = finalizers.iter().filter_map(|finalizer| finalizer.split('/').next()).chain([live.group()]);
    let words: Vec<_> =
        domains.flat_map(|domain| domain.split('.')).filter(|word| word.len() > 2 && !COMMON.contains(word)).collect();
    let definition = checkup.snapshot.seen_of_kind(Kind::CustomResourceDefinition).find(|crd| crd.defines(live));
    let releases: Vec<_> = [Some(live), definition].into_iter().flatten().filter_map(owner_of).collect();
    let is_candidate = |workload: &&Object| {
        let names = || workload.containers().map(|container| container.text("image")).chain([workload.name()]);
        let is_kin = owner_of(workload).is_some_and(|owner| releases.contains(&owner)) && live.kind() == Kind::Other;
        // What the object owns is the controller's work, not the controller.
        workload.kind().is_workload()
            && workload.items("metadata.ownerReferences").iter().all(|owner| owner.text("uid") != live.uid())
            && workload.uid() != live.uid()
            && (is_kin || words.iter().any(|word| names().any(|name| name.contains(word))))
    };
    match everywhere {
        Some(everywhere) => everywhere.iter().filter(is_candidate).collect(),
        None => checkup.snapshot.all_seen().filter(is_candidate).collect(),
    }
}

fn namespace(checkup: &Checkup, live: &Object, deleted: &[&Object]) -> Option<Diagnosis> {
    let is_blocker = |object: &&&Object| object.namespace() == Some(live.name()) && !held_by(object).is_empty();
    let blockers: Vec<_> = deleted.iter().filter(is_blocker).map(|object| object.id()).collect();
    let is_blind = live.holding("NamespaceDeletionDiscoveryFailure").is_some();
    let (why, advice) = match blockers.as_slice() {
        [] if is_blind => (
            ": an API does not answer".to_owned(),
            "Repair or delete that APIService, and Kubernetes then finishes deleting the namespace",
        ),
        [] if is_overdue(live) => (String::new(), "Kubernetes finishes deleting it once the objects in it are gone"),
        [] => return None,
        _ => (
            format!(", held up by {}", abridge(&blockers.iter().map(|id| id.short()).collect::<Vec<_>>(), 3)),
            "Kubernetes finishes deleting it once those objects are gone",
        ),
    };
    let severity = if blockers.is_empty() && !is_blind { Severity::Warning } else { Severity::Error };
    let conditions = live.items("status.conditions").iter().filter(|condition| condition.text("status") == "True");
    Some(
        Diagnosis::new(severity, format!("{}{why}", headline(live)))
            .of(checkup.recorder(&live.id()))
            .within(Some(live.name()))
            .about([live.id()].into_iter().chain(blockers))
            .evidence(conditions.map(|condition| condition.text("message").to_owned()))
            .advice(advice),
    )
}

/// Kubernetes itself is to finish these, and has not.
fn overdue(checkup: &Checkup, live: &Object) -> Option<Diagnosis> {
    let advice = match live.filled("spec.nodeName").filter(|_| live.kind() == Kind::Pod) {
        Some(node) => {
            format!("Check that its node, {node}, is up: only that can confirm that its containers have stopped")
        }
        None => "Kubernetes finishes deleting it once its dependents are gone".to_owned(),
    };
    is_overdue(live).then(|| {
        Diagnosis::new(Severity::Warning, headline(live))
            .of(checkup.release_of(live))
            .about([live.id()])
            .evidence(health::deletion_blocker(live))
            .advice(advice)
    })
}
