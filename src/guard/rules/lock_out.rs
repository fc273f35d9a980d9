use itertools::Itertools;

use super::new_password::{NEW_CREDENTIALS, holds_data};
use super::{Check, Guard};
use crate::explanation::Doc;
use crate::guard::data_map::{Consumer, DataMap, KeyRole, KeyValue, successions};
use crate::guard::scene::Scene;
use crate::guard::verdict::Verdict;
use crate::manifest::{Fields, Kind, Object, ObjectId, is_password_key};
use crate::plan::GeneratedFate;
use crate::report::Failure;
use crate::snapshot::{Answer, Unknown};

pub const GUARD: Guard = Guard {
    name: "lock-out",
    summary: "A password or key does not change while data still depends on the old one",
    doc: DOC,
    if_unknown: "A PVC that cannot be listed is taken to hold data, and a key that moves to a Secret that cannot be \
           read is taken to change.",
    flags: &[NEW_CREDENTIALS],
    check: Check::Outcome(check),
};

const DOC: Doc = Doc {
    details: "
The guard compares two kinds of value before and after the run, whether they come from a Secret, a ConfigMap, a
mounted file or the manifest itself:

- The login variables that a database reads only at its first start, such as `POSTGRES_PASSWORD`,
  `MYSQL_ROOT_PASSWORD` or `POSTGRES_USER`, of a workload that has a bound PVC.
- Variables and Secret keys that are named like an encryption key, in a release that has any data.

Any other key of a Secret that changes is listed, and needs no answer. A value that a chart generates is kept. If
its old value is lost, the run is refused.",
    why: "
The database, or whatever was encrypted, still needs the old value. The pods that have it keep running, so the
outage may come only at their next restart.",
    example: "
The first command is refused. Change the password in the database yourself and then use the second, or let a
`rotate-credentials` step do both.

```text
$ kubectl lifecycle run update -f ./db -n data --set auth.password=new
$ kubectl lifecycle run update -f ./db -n data --set auth.password=new --new-credentials
```",
};

fn check(scene: &Scene<'_>) -> Vec<Verdict> {
    if !scene.changes_the_application() || !scene.facts.may_have_data() {
        return Vec::new();
    }
    let maps @ [before, after] = DataMap::around(scene);
    let mut verdicts = Vec::new();
    for (old, heirs) in successions(&before.consumers(), &after.consumers()) {
        for heir in heirs {
            verdicts.extend(of_variables(old, heir, maps, scene));
        }
    }
    for secret in before.members(|kind| kind == Kind::Secret) {
        verdicts.extend(of_secret(&secret, after, scene));
    }
    verdicts.extend(of_generated(after, scene));
    verdicts
}

fn of_variables(old: &Consumer, heir: &Consumer, [before, after]: [DataMap<'_>; 2], scene: &Scene<'_>) -> Vec<Verdict> {
    let (mut verdicts, later) = (Vec::new(), after.variables(&heir.workload));
    for (name, earlier) in before.variables(&old.workload) {
        // A key may be renamed with its value.
        let is_gone = !later.contains_key(&name) && later.values().all(|other| other.value != earlier.value);
        if is_gone && KeyRole::of(&name) == Some(KeyRole::Encryption) {
            let change = format!("{name} of {} would be removed", scene.shown(&heir.workload.id()));
            verdicts.extend(refusal(&change, &scene.release_data(), scene));
        }
        let Some(later) = later.get(&name).filter(|later| later.value != earlier.value) else { continue };
        // With no old value there is nothing to hold the new one to, and it may well be the repair.
        if matches!((&earlier.value, &later.value), (KeyValue::At(_), KeyValue::Known(_)))
            && earlier.origin == later.origin
        {
            continue;
        }
        let mut data = Answer::new();
        if KeyRole::of(&name) == Some(KeyRole::FirstStart) {
            data.add(scene.snapshot.pvcs_of(&old.workload));
            let is_carried = |pvc: &Object| scene.projection.volumes.vacated.contains(&pvc.id());
            data.found.retain(|pvc| is_carried(pvc) || heir.volumes.iter().any(|volume| heir.has(volume, &pvc.id())));
        } else {
            data = scene.release_data();
        }
        let subject = format!("{name} of {}", scene.shown(&heir.workload.id()));
        let change = match (&later.value, &later.origin) {
            (KeyValue::At(_), Some((id, key))) => {
                format!("{subject} would come from {}, whose value is not known yet", key_of(key, id, scene))
            }
            (_, Some((id, key))) => format!("{subject}, which is {}, would change", key_of(key, id, scene)),
            (_, None) => format!("{subject} would change"),
        };
        verdicts.extend(refusal(&change, &data, scene));
    }
    verdicts
}

fn of_secret(old: &Object, after: DataMap<'_>, scene: &Scene<'_>) -> Vec<Verdict> {
    let id = old.id();
    let Some(Some(new)) = after.get(&id).or_note(&mut Vec::new()).filter(|_| scene.projection.creates(&id)) else {
        return Vec::new();
    };
    let values = || new.at("data").as_object().into_iter().flat_map(|data| data.values());
    let mut lost = Vec::new();
    for (key, value) in old.at("data").as_object().into_iter().flatten() {
        // A key may be renamed with its value.
        if new.at("data").get(key).map_or_else(|| values().all(|it| it != value), |it| it != value) {
            lost.push(key);
        }
    }
    let (encrypting, others): (Vec<_>, Vec<_>) =
        lost.into_iter().partition(|key| KeyRole::of(key) == Some(KeyRole::Encryption));
    let change = |keys: &[&String]| format!("{} would change", key_of(&keys.iter().join("` and `"), &id, scene));
    let mut verdicts = Vec::new();
    if !encrypting.is_empty() {
        verdicts.extend(refusal(&change(&encrypting), &scene.release_data(), scene));
    }
    if !others.is_empty() {
        let has_password = others.iter().any(|key| is_password_key(key));
        let opened = if has_password { scene.opened_by(old).found } else { Vec::new() };
        verdicts.push(match opened.iter().find(|data| holds_data(data, scene)) {
            Some(data) => {
                Verdict::remark(format!("{}, and may open the data in {}", change(&others), scene.shown(&data.id())))
            }
            None => Verdict::remark(change(&others)),
        });
    }
    verdicts
}

fn of_generated(after: DataMap<'_>, scene: &Scene<'_>) -> Vec<Verdict> {
    let (mut verdicts, generated) = (Vec::new(), &scene.facts.plan.bundle.generated);
    let kept = generated.iter().filter(|one| one.fate == GeneratedFate::Kept);
    for (secret, keys) in &kept.sorted_by_key(|one| &one.secret).chunk_by(|one| &one.secret) {
        let keys = keys.map(|one| &one.key).join("` and `");
        verdicts.push(Verdict::remark(format!("keeping the generated {}", key_of(&keys, secret, scene))));
    }
    for one in generated.iter().filter(|one| one.fate != GeneratedFate::Kept) {
        let origin = Some((one.secret.clone(), one.key.clone()));
        let reads_it = |user: &Consumer| after.variables(&user.workload).values().any(|it| it.origin == origin);
        // A key that a new version of the chart adds has opened nothing yet.
        let is_reinstall = !scene.facts.history.is_installed();
        let is_needed =
            || is_password_key(&one.key) || KeyRole::of(&one.key).is_some() || after.consumers().iter().any(reads_it);
        if one.fate == GeneratedFate::Replaced || is_reinstall && is_needed() {
            let change = format!("{} would be generated anew", key_of(&one.key, &one.secret, scene));
            verdicts.extend(refusal(&change, &scene.release_data(), scene));
        }
    }
    verdicts
}

fn key_of(key: &str, holder: &ObjectId, scene: &Scene<'_>) -> String {
    format!("`{key}` of {}", scene.shown(holder))
}

/// `None` if no data stays that the old value may open.
fn refusal(change: &str, data: &Answer<Object>, scene: &Scene<'_>) -> Option<Verdict> {
    let moves = &scene.projection.volumes;
    let is_replaced = |id: ObjectId| moves.brings_keys && (moves.vacated.contains(&id) || moves.refilled.contains(&id));
    let stays = |data: &&Object| holds_data(data, scene) && !scene.is_going(&data.id()) && !is_replaced(data.id());
    let holder = match data.found.iter().find(stays) {
        Some(data) => scene.shown(&data.id()),
        None if data.unknown.is_empty() => return None,
        None => format!("a PVC ({})", Unknown::not_checked(&data.unknown)),
    };
    let message = format!("{change}, while {holder} holds data from the old value");
    if scene.allows(&NEW_CREDENTIALS) {
        return Some(Verdict::warn(message));
    }
    let failure =
        Failure::refused(message).hint("give it the old value, or change it with a `rotate-credentials` step");
    Some(Verdict::Refuse(
        failure.hint("--new-credentials lets it change; the application then has to be told of the new value"),
    ))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::guard::testing::*;
    use crate::release::StatusCode;

    #[test]
    fn verdicts() {
        let (set, bound) = (stateful_set("db", "Retain").reading("db"), pvc("data-db-0"));
        let unbound = object("PersistentVolumeClaim", "data-db-0");
        let to = |pvc, key, value| {
            let (old, new) = (secret("db", key, "b2xk"), secret("db", key, value));
            live([&set, &old, pvc]).recording([&set, &old], StatusCode::Deployed).rendering([&set, &new])
        };
        let rows = [
            (to(&bound, "POSTGRES_PASSWORD", "b2xk"), ""),
            (to(&bound, "POSTGRES_PASSWORD", "bmV3"), "refuse: POSTGRES_PASSWORD of statefulset/db"),
            (to(&bound, "encryptionKey", "bmV3"), "refuse: `encryptionKey` of secret/db would change"),
            (to(&bound, "API_TOKEN", "bmV3"), "tell: `API_TOKEN` of secret/db would change"),
            (to(&unbound, "ENCRYPTION_KEY", "bmV3"), ""),
            (to(&bound, "POSTGRES_PASSWORD", "bmV3").flag("new-credentials"), "tell: POSTGRES_PASSWORD"),
            (to(&unbound, "POSTGRES_PASSWORD", "bmV3").denying("PersistentVolumeClaim"), "refuse"),
        ];
        check_outcomes(&super::GUARD, rows);
    }

    #[test]
    fn a_variable_that_comes_or_goes() {
        let db = |variables: &[(&str, &str)]| {
            let variables: Vec<_> =
                variables.iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
            workload("Deployment", "db").mounting("a").in_pod("containers", json!([{"name": "db", "env": variables}]))
        };
        let (password, key) = (("POSTGRES_PASSWORD", "one"), ("ENCRYPTION_KEY", "two"));
        let old = db(&[password, key]);
        let to = |new| live([&old, &pvc("a")]).recording([&old], StatusCode::Deployed).rendering([&new]);
        let rows = [
            (to(db(&[password, ("APP_ENCRYPTION_KEY", "two")])), ""),
            (to(db(&[password])), "refuse: ENCRYPTION_KEY of deployment/db would be removed"),
            (to(db(&[password, key, ("POSTGRES_USER", "postgres")])), ""),
            (to(db(&[password, key, ("POSTGRES_USER", "app")])), "refuse: POSTGRES_USER"),
        ];
        check_outcomes(&super::GUARD, rows);
    }
}
