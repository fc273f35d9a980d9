//! `create-credentials`: fills the keys that a Secret lacks. Values are never shown or recorded.

use std::collections::{BTreeMap, HashMap};

use base64::prelude::*;
use secrecy::{ExposeSecret, SecretString};
use serde_json::json;

use super::Work;
use crate::cluster::{ApplyOptions, Patch, Verb};
use crate::engine::guard::password;
use crate::engine::preview::Previewer;
use crate::engine::runner::Run;
use crate::engine::{Change, ChangeKind, Done, wait};
use crate::manifest::{Fields, Mask, Object, ObjectId, keys};
use crate::plan::{Credentials, EnvFile};
use crate::release::{self};
use crate::report::{Failure, Result};
use crate::source::read_input;

/// Letters and digits need no quoting in a URL or a shell. 32 of them hold 190 bits.
const ALPHABET: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
const LENGTH: usize = 32;
/// A field manager of its own, so that applying a manifest of the same Secret leaves these keys.
const FILLER: &str = "kubectl-lifecycle-credentials";

/// The keys that one Secret lacked at the preview. `None` is a value to make up.
pub struct Fill {
    secret: ObjectId,
    values: BTreeMap<String, Option<SecretString>>,
}

pub async fn preview(cx: &mut Previewer<'_>, wanted: &Credentials) -> Result<Work> {
    if wanted.secrets.is_empty() {
        return Ok(Work::Skip("no pod of the plan needs a Secret that no manifest defines".into()));
    }
    cx.read(&wanted.secrets.keys().map(Object::stub).collect::<Vec<_>>()).await?;
    let mut fills = Vec::new();
    for (secret, keys) in &wanted.secrets {
        let live = cx.live(secret).filter(|live| !live.is_terminating()).cloned();
        let missing: Vec<_> = keys.iter().filter(|key| !has_key(live.as_ref(), key)).collect();
        let file = if missing.is_empty() { HashMap::new() } else { read_env_file(wanted.env_file.as_ref())? };
        let values: BTreeMap<_, _> =
            missing.into_iter().map(|key| (key.clone(), given(cx, wanted, &file, key))).collect();
        let made_up: Vec<_> = values.iter().filter(|(_, value)| value.is_none()).map(|(key, _)| key.as_str()).collect();
        password::check(cx, secret, &made_up).await?;
        if !values.is_empty() {
            cx.need(if live.is_some() { Verb::Patch } else { Verb::Create }, secret);
            let mut after = live.clone().unwrap_or_else(|| Object::stub(secret));
            values.keys().for_each(|key| after.set(&["data", key], ""));
            let kind = if live.is_some() { ChangeKind::Update } else { ChangeKind::Create };
            let versions = cx.options.dry_run.map(|_| (live, after));
            cx.summary.changes.push(Change { id: secret.clone(), kind, validated: true, versions });
        }
        fills.push(Fill { secret: secret.clone(), values });
    }
    Ok(Work::Credentials(fills))
}

fn has_key(secret: Option<&Object>, key: &str) -> bool {
    secret.is_some_and(|secret| secret.at("data").get(key).is_some())
}

fn read_env_file(file: Option<&EnvFile>) -> Result<HashMap<String, String>> {
    let path = match file {
        None => return Ok(HashMap::new()),
        Some(EnvFile::Local(path)) => path,
        Some(EnvFile::NotStored) => {
            return Err(Failure::refused("the credentials come from an `env_file`, which a record never holds")
                .hint("run from the plan's folder, with -f"));
        }
    };
    let text = read_input(path)?;
    let entries = (1..).zip(text.lines().map(str::trim)).filter(|(_, line)| !line.is_empty() && !line.starts_with('#'));
    // A dotenv parser would expand `$` in a password, and quote the line in its errors.
    let entry = |(number, line): (usize, &str)| {
        let (name, value) = line.trim_start_matches("export ").split_once('=').ok_or_else(|| {
            Failure::usage(format!("{}:{number}: expected KEY=value", path.display()))
                .hint("write one KEY=value a line, and start a comment with #")
        })?;
        let unquoted = ['"', '\''].into_iter().find_map(|quote| value.trim().strip_prefix(quote)?.strip_suffix(quote));
        Ok((name.trim().to_owned(), unquoted.unwrap_or(value.trim()).to_owned()))
    };
    entries.map(entry).collect()
}

/// The value that the user supplies for `key`, if any.
fn given(cx: &Previewer<'_>, wanted: &Credentials, file: &HashMap<String, String>, key: &str) -> Option<SecretString> {
    let variable = wanted.from_env.get(key);
    let from_env = variable.and_then(|name| std::env::var(name).ok());
    let names = variable.cloned().into_iter().chain([key.to_owned(), key.to_uppercase().replace(['-', '.'], "_")]);
    let value =
        from_env.into_iter().chain(names.filter_map(|name| file.get(&name).cloned())).find(|value| !value.is_empty());
    if let Some(name) = variable.filter(|_| value.is_none()) {
        cx.events.warn(format!("{name} is not set, so `{key}` gets a random value"));
    }
    value.map(SecretString::from)
}

pub async fn run(run: &Run<'_>, fills: &[Fill]) -> Result<()> {
    for Fill { secret, values } in fills {
        let failed = |error: crate::cluster::ApiError| error.during(format!("cannot fill {}", run.shown(secret)));
        let mut live = run.cluster.get(secret).await.map_err(failed)?;
        if let Some(going) = live.take_if(|live| live.is_terminating()) {
            wait::for_deletion(run, &[super::Doomed::of(&going)], &[]).await?;
        }
        let (mut data, mut mask) = (BTreeMap::new(), Mask::default());
        for (key, value) in values.iter().filter(|(key, _)| !has_key(live.as_ref(), key)) {
            let value = value.as_ref().map_or_else(random_password, |value| Ok(value.expose_secret().to_owned()))?;
            mask.add(&value);
            data.insert(key.as_str(), BASE64_STANDARD.encode(value));
        }
        run.events.hide(mask);
        let detail = Some(format!("with {}", data.keys().copied().collect::<Vec<_>>().join(", ")));
        match live {
            _ if data.is_empty() => run.did(secret, Done::Unchanged, None),
            Some(live) => {
                // The version keeps us from overwriting a value that someone has just set.
                let metadata =
                    json!({"resourceVersion": live.resource_version(), "labels": {keys::CREDENTIALS: "true"}});
                let patch = json!({"metadata": metadata, "data": data});
                match run.cluster.patch(secret, Patch::Merge(patch), ApplyOptions::by(FILLER)).await {
                    // The repeat of a patch whose reply was lost conflicts with that patch.
                    Err(error) if error.is_conflict() => {
                        let now = run.cluster.get(secret).await.map_err(failed)?;
                        if !data.keys().all(|key| has_key(now.as_ref(), key)) {
                            return Err(failed(error));
                        }
                    }
                    patched => drop(patched.map_err(failed)?),
                }
                run.did(secret, Done::Configured, detail);
            }
            None => {
                let mut made = Object::stub(secret);
                made.set(&["data"], json!(data));
                made.set_label(keys::CREDENTIALS, "true");
                made.set_annotation(keys::RUN, run.id);
                release::stamp(&mut made, run.release);
                run.made(&run.cluster.create(&made, ApplyOptions::by(FILLER)).await.map_err(failed)?);
                run.did(secret, Done::Created, detail);
            }
        }
    }
    Ok(())
}

fn random_password() -> Result<String> {
    let mut password = String::new();
    while password.len() < LENGTH {
        let random = getrandom::u32().map_err(|error| {
            Failure::failed(format!("the system has no random source: {error}"))
                .hint("give the value with `params.from_env`")
        })?;
        // Six bits, and a retry for the two values past the alphabet, keep every letter equally likely.
        password.extend(ALPHABET.get(random as usize % 64).copied().map(char::from));
    }
    Ok(password)
}
