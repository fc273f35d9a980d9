//! Which keys `create-credentials` has to fill, and where each value comes from.

use std::collections::BTreeMap;

use itertools::Itertools;
use secrecy::SecretString;

use super::previewer::Previewer;
use crate::cluster::ApiVerb;
use crate::engine::summary::{ChangeKind, Changed};
use crate::engine::work::{Course, Fill, Work};
use crate::guard::{Change, Operation};
use crate::manifest::{CIPHERTEXT, Fields, Object};
use crate::plan::{Credentials, EnvFile};
use crate::report::{Failure, Result, abridge};
use crate::source::read_env_file;

pub async fn resolve(cx: &mut Previewer<'_>, wanted: &Credentials) -> Result<Course> {
    if wanted.secrets.is_empty() {
        return Ok(Course::Skip("no pod of the plan needs a Secret that no manifest defines".into()));
    }
    cx.read(&wanted.secrets.keys().map(Object::stub).collect::<Vec<_>>()).await?;
    let mut fills = Vec::new();
    for (secret, keys) in &wanted.secrets {
        let live = cx.live(secret).filter(|live| !live.is_terminating()).cloned();
        let missing: Vec<_> =
            keys.iter().filter(|key| live.as_ref().is_none_or(|live| live.at("data").get(key).is_none())).collect();
        let mut values = BTreeMap::new();
        let file = if missing.is_empty() { BTreeMap::new() } else { variables_of_file(cx, wanted)? };
        for key in missing {
            values.insert(key.clone(), given(cx, wanted, &file, key)?);
        }
        let generated = values.iter().filter(|(_, value)| value.is_none()).map(|(key, _)| key.clone()).collect();
        let cleared = cx
            .clear(Change { id: secret.clone(), live: live.clone(), operation: Operation::FillSecret { generated } })
            .await?;
        if cx.snapshot.is_unreadable(secret) {
            cx.need(ApiVerb::Get, secret);
        }
        if !values.is_empty() {
            cx.need(if live.is_some() { ApiVerb::Patch } else { ApiVerb::Create }, secret);
            let mut after = live.clone().unwrap_or_else(|| Object::stub(secret));
            values.keys().for_each(|key| after.set(&["data", key], ""));
            let kind = if live.is_some() { ChangeKind::Update } else { ChangeKind::Create };
            let versions = cx.keeps_versions().then_some((live, after));
            cx.report.summary.changes.push(Changed { id: secret.clone(), kind, validated: true, versions });
        }
        fills.extend(cleared.map(|cleared| Fill { cleared, values }));
    }
    Ok(Work::Credentials(fills).into())
}

fn variables_of_file(cx: &Previewer<'_>, wanted: &Credentials) -> Result<BTreeMap<String, String>> {
    let path = match &wanted.env_file {
        None => return Ok(BTreeMap::new()),
        Some(EnvFile::Local(path)) => path,
        Some(EnvFile::NotStored) => {
            return Err(Failure::refused(
                "the credentials come from an `env_file`, which is not stored with the release",
            )
            .hint("run from the plan's folder, with -f"));
        }
    };
    let variables = read_env_file(path, cx.cluster.secrets())?;
    let names: Vec<_> = wanted.secrets.values().flatten().flat_map(|key| names_of(wanted, key)).unique().collect();
    if !names.iter().any(|name| variables.contains_key(name)) {
        return Err(Failure::usage(format!("{} supplies none of the credentials", path.display()))
            .hint(format!("give it a line for one of {}", abridge(&names, 12))));
    }
    Ok(variables)
}

/// Those that a key may have in an `env_file`.
fn names_of(wanted: &Credentials, key: &str) -> Vec<String> {
    let own = [key.to_owned(), key.to_uppercase().replace(['-', '.'], "_")];
    wanted.from_env.get(key).cloned().into_iter().chain(own).collect()
}

/// The value that the user supplies for `key`, if any.
fn given(
    cx: &mut Previewer<'_>,
    wanted: &Credentials,
    file: &BTreeMap<String, String>,
    key: &str,
) -> Result<Option<SecretString>> {
    let (variable, mut found) = (wanted.from_env.get(key), Vec::new());
    if let Some((name, value)) = variable.and_then(|name| Some((name, std::env::var_os(name)?))) {
        let value = value.into_string().map_err(|_| Failure::usage(format!("the variable {name} is not UTF-8")))?;
        found.push((format!("the variable {name}"), value));
    }
    for name in names_of(wanted, key) {
        found.extend(file.get(&name).map(|value| (format!("{name} in the `env_file`"), value.clone())));
    }
    match found.into_iter().find_or_first(|(_, value)| !value.is_empty()) {
        Some((source, value)) if value.is_empty() => {
            Err(Failure::usage(format!("{source} is empty, so `{key}` has no value"))
                .hint("give it a value, or remove it to have one generated"))
        }
        Some((source, value)) if value.contains(CIPHERTEXT) => {
            Err(Failure::usage(format!("{source} is still encrypted with SOPS")).hint("decrypt it first"))
        }
        Some((_, value)) => {
            cx.cluster.secrets().add(&value);
            Ok(Some(value.into()))
        }
        None => {
            if let Some(name) = variable {
                cx.report.warn(format!("{name} is not set, so `{key}` gets a random value"));
            }
            Ok(None)
        }
    }
}
