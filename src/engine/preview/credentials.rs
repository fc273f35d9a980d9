//! Which keys `create-credentials` has to fill, and where each value comes from.

use std::collections::{BTreeMap, HashMap};

use secrecy::SecretString;

use super::previewer::Previewer;
use crate::cluster::ApiVerb;
use crate::engine::summary::{ChangeKind, Changed};
use crate::engine::work::{Course, Fill, Work};
use crate::guard::{Change, Operation};
use crate::manifest::{Fields, Object};
use crate::plan::{Credentials, EnvFile};
use crate::report::{Failure, Result};
use crate::source::read_input;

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
        let file = if missing.is_empty() { HashMap::new() } else { read_env_file(wanted.env_file.as_ref())? };
        let values: BTreeMap<_, _> =
            missing.into_iter().map(|key| (key.clone(), given(cx, wanted, &file, key))).collect();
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

fn read_env_file(file: Option<&EnvFile>) -> Result<HashMap<String, String>> {
    let path = match file {
        None => return Ok(HashMap::new()),
        Some(EnvFile::Local(path)) => path,
        Some(EnvFile::NotStored) => {
            return Err(Failure::refused(
                "the credentials come from an `env_file`, which is not stored with the release",
            )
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
fn given(
    cx: &mut Previewer<'_>,
    wanted: &Credentials,
    file: &HashMap<String, String>,
    key: &str,
) -> Option<SecretString> {
    let variable = wanted.from_env.get(key);
    let from_env = variable.and_then(|name| std::env::var(name).ok());
    let names = variable.cloned().into_iter().chain([key.to_owned(), key.to_uppercase().replace(['-', '.'], "_")]);
    let value =
        from_env.into_iter().chain(names.filter_map(|name| file.get(&name).cloned())).find(|value| !value.is_empty());
    if let Some(name) = variable.filter(|_| value.is_none()) {
        cx.report.warn(format!("{name} is not set, so `{key}` gets a random value"));
    }
    value.map(SecretString::from)
}
