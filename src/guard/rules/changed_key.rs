use itertools::Itertools;

use super::new_password::{NEW_CREDENTIALS, holds_data};
use super::{Check, Guard};
use crate::explanation::Doc;
use crate::guard::change::{Apply, Change};
use crate::guard::scene::Scene;
use crate::guard::verdict::Verdict;
use crate::manifest::apply::sendable;
use crate::manifest::{Fields, is_password_key};
use crate::manifest::{Kind, Object};
use crate::plan::SourceKind;
use crate::release::Journal;
use crate::report::Failure;
use crate::snapshot::Answer;

pub const GUARD: Guard = Guard {
    name: "changed-key",
    summary: "A chart does not silently change a password or key while data still depends on the old one",
    doc: DOC,
    if_unknown: "A PVC that cannot be listed is taken to hold data.",
    flags: &[NEW_CREDENTIALS],
    check: Check::Change(check),
};

const DOC: Doc = Doc {
    details: "
Any key of a chart's Secret that would change over existing data gets a warning. The run is refused if the key
is named like a password, and neither the chart nor its values changed. A certificate and its private key are
exempt.",
    why: "
A chart that generates a value at random gives a different one each time it is rendered. The database, or
whatever was encrypted, still needs the old value.",
    example: "
This template generates a new password at every update, so the update is refused. Give the chart the old value
with `--values`.

```yaml
stringData:
  password: {{ .Values.password | default (randAlphaNum 24) | quote }}
```",
};

fn check(change: &Change, scene: &Scene<'_>) -> Vec<Verdict> {
    let Some(Apply { wanted, .. }) = change.as_apply().filter(|apply| apply.wanted.kind() == Kind::Secret) else {
        return Vec::new();
    };
    let facts = scene.facts;
    if facts.plan.bundle.source.kind != SourceKind::Chart || scene.allows(&NEW_CREDENTIALS) {
        return Vec::new();
    }
    // A Secret that was deleted has left its values in the record.
    let live = change.live.clone().filter(|live| !live.is_terminating());
    let old = live.clone().or_else(|| sendable(facts.recorded.get(&change.id)?).ok());
    let keys = lost_keys(old.as_ref().unwrap_or(wanted), old.as_ref().map(|_| wanted));
    if keys.is_empty() {
        return Vec::new();
    }
    let Answer { found, unknown, not_checked } = scene.opened_by(wanted);
    let data = match (
        found.iter().find(|data| holds_data(data, scene)),
        unknown.iter().find(|read| read.is_about(Kind::PersistentVolumeClaim)),
    ) {
        (Some(data), _) => scene.shown(&data.id()),
        (None, Some(read)) if old.is_some() => format!("a PVC (not checked: {read})"),
        _ => return Vec::from_iter(Verdict::not_checked([unknown, not_checked].concat())),
    };
    let subject = format!("{} of {}", keys.iter().map(|key| format!("`{key}`")).join(" and "), scene.shown(&change.id));
    if old.is_none() {
        return vec![Verdict::warn(format!(
            "{data} already holds data, which {subject} opens only if it has the old value"
        ))];
    }
    let message = format!("{subject} would change, while {data} holds data from the old value");
    let may_be_meant = facts.rolled_back_to.is_some() || facts.history.is_installed() && !facts.is_same_input();
    if may_be_meant || !keys.iter().any(|key| is_password_key(key)) {
        return vec![Verdict::warn(message)];
    }
    let hints = [
        facts
            .history
            .journal
            .as_ref()
            .is_some_and(Journal::is_unfinished)
            .then(|| "add --resume to continue with the values that the last run generated".to_owned()),
        Some("give the chart the old value with --values, or let it change with --new-credentials".to_owned()),
        live.is_none().then(|| format!("`{}` has the old value", facts.history.id.command("get manifest"))),
    ];
    vec![Verdict::Refuse(hints.into_iter().flatten().fold(Failure::refused(message), Failure::hint))]
}

/// The keys of `secret` whose values `other` does not carry on, under the same name or, if that has gone, another.
fn lost_keys(secret: &Object, other: Option<&Object>) -> Vec<String> {
    let entries = |secret: &'_ Object| secret.at("data").as_object().cloned().unwrap_or_default();
    let theirs = other.map(entries).unwrap_or_default();
    let is_lost = |(key, value): &(String, serde_json::Value)| match theirs.get(key) {
        Some(new) => new != value,
        None => theirs.values().all(|new| new != value),
    };
    entries(secret)
        .into_iter()
        .filter(is_lost)
        .map(|(key, _)| key)
        .filter(|key| !is_of_certificate(secret, key))
        .collect()
}

/// A chart may well issue a new certificate, and its private key, each time.
fn is_of_certificate(secret: &Object, key: &str) -> bool {
    let certificate = key.strip_suffix(".key").map_or_else(|| key.to_owned(), |stem| format!("{stem}.crt"));
    secret.secret_value(&certificate).is_some_and(|value| value.starts_with(b"-----BEGIN CERTIFICATE-----"))
}

#[cfg(test)]
mod tests {
    use crate::guard::testing::*;

    #[test]
    fn verdicts() {
        let (set, data_pvc) = (stateful_set("db", "Retain").reading("login"), pvc("data-db-0"));
        let rekey = |key, value| update(&secret("login", key, "b2xk"), &secret("login", key, value), None);
        let rows = [
            (live([&set]), rekey("password", "bmV3"), ""),
            (live([&set, &data_pvc]), rekey("password", "b2xk"), ""),
            (live([&set, &data_pvc]), rekey("password", "bmV3"), "refuse: `password` of secret/login would change"),
            (live([&set, &data_pvc]), rekey("cipher", "bmV3"), "tell: `cipher` of secret/login would change"),
            (live([&set, &data_pvc]).flag("new-credentials"), rekey("password", "bmV3"), ""),
            (live([&set]).denying("PersistentVolumeClaim"), rekey("password", "bmV3"), "refuse"),
        ];
        check_table(&super::GUARD, rows);
    }
}
