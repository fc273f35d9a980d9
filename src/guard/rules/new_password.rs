use super::released_volume::{FRESH_VOLUME, released_pvs};
use super::{Check, Guard};
use crate::explanation::Doc;
use crate::guard::change::{Change, Operation};
use crate::guard::permissions::Flag;
use crate::guard::scene::Scene;
use crate::guard::verdict::Verdict;
use crate::manifest::Fields;
use crate::manifest::needs::mounts;
use crate::manifest::references::Certainty;
use crate::manifest::{Kind, Object, ObjectId};
use crate::release::StepState;
use crate::release::{Ownership, StatusCode};
use crate::report::Failure;
use crate::snapshot::Manifests;
use crate::snapshot::{Answer, Read};

pub const GUARD: Guard = Guard {
    name: "new-password",
    summary: "`create-credentials` does not generate a password for a PVC or PV that already holds data",
    doc: DOC,
    if_unknown: "The run is refused if a PVC may be there.",
    flags: &[NEW_CREDENTIALS],
    check: Check::Change(check),
};

const DOC: Doc = Doc {
    details: "
The guard applies when a key is missing from the Secret, and no environment variable or `env_file` supplies
it. The refusal gives the command that creates the Secret with the old value.",
    why: "
A database reads its password from the Secret only when it first initializes. It would reject a newly
generated one, and lock the application out.",
    example: "
The Secret was deleted and the PVC was not, so `run init` is refused. Recreate the Secret, then run it again.

```text
$ kubectl create secret generic db-login -n data --from-file=password=old-password.txt
$ kubectl lifecycle run init -f ./db -n data
```",
};

pub const NEW_CREDENTIALS: Flag =
    Flag::new("new-credentials", "Let a password or key change, though data still depends on the old one");

fn check(change: &Change, scene: &Scene<'_>) -> Vec<Verdict> {
    let Operation::FillSecret { generated } = &change.operation else { return Vec::new() };
    if generated.is_empty() || scene.allows(&NEW_CREDENTIALS) {
        return Vec::new();
    }
    let (name, namespace) = (&change.id.name, change.id.namespace.as_deref().unwrap_or_default());
    let Answer { found, unknown, not_checked } = data_behind(&change.id, scene);
    let Some(data) = found.first() else {
        let refusal = Verdict::refuse_unless_known(&unknown, || {
            format!("cannot tell whether there is data that a new secret/{name} would not open")
        });
        return refusal.into_iter().chain(Verdict::not_checked(not_checked)).collect();
    };
    let holder =
        if data.known_kind() == Kind::PersistentVolume { format!("the PV {}", data.name) } else { scene.shown(data) };
    let files: Vec<_> = generated.iter().map(|key| format!("--from-file={key}=FILE")).collect();
    let failure = Failure::refused(format!(
        "secret/{name} has no {}, and {holder} already holds data that a new one would not open",
        generated.join(" or ")
    ))
    .hint(format!(
        "create the Secret with the old value: kubectl create secret generic {name} -n {namespace} {}",
        files.join(" ")
    ))
    .hint("or generate a new one anyway with --new-credentials");
    vec![Verdict::Refuse(failure)]
}

fn data_behind(secret: &ObjectId, scene: &Scene<'_>) -> Answer<ObjectId> {
    let mut readers: Vec<_> = scene.facts.current().users(secret, Certainty::Definite).collect();
    if readers.is_empty() {
        // Whatever reads the Secret does so unseen, so any of the plan's PVCs may depend on it.
        readers = scene.facts.plan.bundle.objects.iter().collect();
    }
    let mut answer = Answer::new();
    let opened = scene.opened_by(&Object::stub(secret));
    let mut data = opened.found;
    answer.not_checked.extend(opened.unknown);
    for reader in &readers {
        data.extend(scene.snapshot.pvcs_of(reader).or_note(&mut answer.unknown).into_iter().flatten());
        if reader.kind() == Kind::PersistentVolumeClaim {
            data.extend(scene.snapshot.pvc(&reader.id()).or_note(&mut answer.unknown).flatten());
        }
    }
    data.retain(|data| holds_data(data, scene) && !scene.is_going(&data.id()) && !is_unused(data, scene));
    answer.found.extend(data.iter().map(Object::id));
    if !scene.allows(&FRESH_VOLUME) {
        let released =
            released_pvs(scene, |pvc| readers.iter().any(|reader| mounts(reader, pvc) || reader.id() == *pvc));
        answer.not_checked.extend(released.unknown);
        answer.found.extend(released.found.iter().map(|(_, pv)| pv.id()));
    }
    answer
}

/// A PVC with no PV has nothing in it yet.
pub fn holds_data(data: &Object, scene: &Scene<'_>) -> bool {
    data.kind() != Kind::PersistentVolumeClaim
        || !matches!(scene.snapshot.as_pvc(data), Read::Known(pvc) if pvc.pv().is_none())
}

/// A PVC made by a first install that was cut short before it had any credentials.
fn is_unused(pvc: &Object, scene: &Scene<'_>) -> bool {
    let history = scene.facts.history;
    let Some(journal) = &history.journal else { return false };
    let never_deployed =
        history.records.iter().all(|record| record.code.is_pending() || record.code == StatusCode::Failed);
    let first = history.version(None).ok().and_then(|version| version.status.first_deployed);
    let is_from_then = first
        .zip(pvc.time("metadata.creationTimestamp"))
        .is_some_and(|(first, made)| made.as_second() >= first.as_second());
    let had_credentials =
        journal.steps.iter().any(|step| step.action() == "create-credentials" && step.state == StepState::Done);
    never_deployed && is_from_then && !had_credentials && scene.ownership(pvc) == Ownership::Ours
}

#[cfg(test)]
mod tests {
    use crate::guard::testing::*;

    #[test]
    fn verdicts() {
        let (set, data_pvc) = (stateful_set("db", "Retain").reading("login"), pvc("data-db-0"));
        let fill =
            || change(&object("Secret", "login"), false, Operation::FillSecret { generated: vec!["password".into()] });
        let rows = [
            (live([]).rendering([&set]), fill(), ""),
            (live([&data_pvc]).rendering([&set]), fill(), "refuse: secret/login has no password"),
            (live([&data_pvc.clone().with("spec.volumeName", "")]).rendering([&set]), fill(), ""),
            (live([&data_pvc]).rendering([&set]).flag("new-credentials"), fill(), ""),
            (live([]).rendering([&set]).denying("PersistentVolumeClaim"), fill(), "refuse: cannot tell"),
        ];
        check_table(&super::GUARD, rows);
    }
}
