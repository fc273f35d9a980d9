use std::collections::{BTreeMap, HashSet};

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Declared, Doc, StepKind, WrittenStep};
use crate::manifest::{Kind, Object, ObjectId, needs};
use crate::plan::bundle::is_object_name;
use crate::plan::file::params::OneOrMany;
use crate::plan::file::template::Strictness;
use crate::plan::{Credentials, Effect, EnvFile};
use crate::report::{Failure, Location, Result, abridge};

pub const STEP: StepKind = StepKind {
    names: &["create-credentials"],
    summary: "Fills the keys of Secrets, and generates the values that you do not supply",
    may_be_overridden: true,
    ..StepKind::with_params::<CredentialParams>(DOC, declare)
};

const DOC: Doc = Doc {
    details: "
With no params, it fills the keys that the plan's pods require by `secretKeyRef`, in Secrets that no manifest
defines. Each key takes the first of these:

- The live Secret's value, which is never overwritten.
- The environment variable that `from_env` names for it.
- A `KEY=value` line of `env_file`, under that variable's name, the key, or the key in capitals.
- 32 random letters and digits.

A value that is given empty is an error, and so is an `env_file` that has none of the keys. The file is read as a
shell reads it, and may be encrypted with SOPS. A `$` needs single quotes.

Values are never printed or recorded. The Secret counts as data, so only `--purge` deletes it.",
    why: "
Passwords stay out of your manifests and out of the release's history. A password is generated once, and stays
the same on every later run.",
    example: "
```yaml
manifest_plan:
  init:
    - action: create-credentials
      params:
        secret: db-login
        keys: [password]
        from_env: {password: DB_PASSWORD}
    - action: apply
      file: app
```",
};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct CredentialParams {
    /// The Secret to fill. The default is every one that the plan's pods require and no manifest defines.
    secret: Option<String>,
    /// The keys to fill. The default is those that the plan's pods require.
    keys: Option<OneOrMany>,
    /// The environment variable to read, by key.
    from_env: Option<Variables>,
    /// A file of `KEY=value` lines, relative to the plan.
    env_file: Option<String>,
}

/// A variable for each key, or one variable for the only key.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a mapping of keys to variable names, such as {password: DB_PASSWORD}")]
enum Variables {
    Only(String),
    ByKey(BTreeMap<String, String>),
}

fn declare(step: &mut WrittenStep<'_, '_>) -> Result<Declared> {
    let mut params: CredentialParams = step.params()?;
    let mut credentials = Credentials::default();
    if step.strictness == Strictness::Final {
        let local = |path: String| step.library.folder.local(&path).map_or(EnvFile::NotStored, EnvFile::Local);
        let env_file = params.env_file.take().map(local);
        let undefined = undefined_secrets(&step.library.named_objects().collect::<Vec<_>>());
        credentials = Credentials { env_file, ..resolve(params, undefined, step.namespace, &step.at("params"))? };
    }
    let subject = abridge(&credentials.secrets.keys().map(|id| &id.name).collect::<Vec<_>>(), 3);
    Ok(Declared { subject: Some(subject), ..Declared::new(Effect::FillCredentials(credentials), None) })
}

/// The keys that `objects` require by `secretKeyRef`, of Secrets that none of them defines.
fn undefined_secrets(objects: &[&Object]) -> BTreeMap<ObjectId, Vec<String>> {
    let defined: HashSet<_> = objects.iter().map(|object| object.id()).collect();
    let mut secrets = BTreeMap::<_, Vec<_>>::new();
    for need in objects.iter().flat_map(|object| needs::required(object)) {
        if let Some(key) = need.key.filter(|_| need.id.known_kind() == Kind::Secret && !defined.contains(&need.id)) {
            let keys = secrets.entry(need.id).or_default();
            keys.extend((!keys.contains(&key)).then_some(key));
        }
    }
    secrets
}

fn resolve(
    params: CredentialParams,
    mut secrets: BTreeMap<ObjectId, Vec<String>>,
    namespace: &str,
    at: &Location,
) -> Result<Credentials> {
    if let Some(name) = &params.secret {
        check_name(name, at)?;
        secrets.retain(|id, _| id.name == *name);
        if secrets.is_empty() {
            secrets.insert(Kind::Secret.named(namespace, name), Vec::new());
        }
    }
    let keys = OneOrMany::list(params.keys);
    keys.iter().try_for_each(|key| check_key(key, at))?;
    if !keys.is_empty() {
        if params.secret.is_none() && secrets.len() != 1 {
            return Err(Failure::input(at, "it is not clear which Secret `keys` belong to").hint("add `params.secret`"));
        }
        secrets.values_mut().for_each(|required| required.clone_from(&keys));
    }
    if let Some((id, _)) = secrets.iter().find(|(_, keys)| keys.is_empty()) {
        return Err(Failure::input(at, format!("no pod of the plan requires a key of {id}")).hint("add `params.keys`"));
    }
    let all_keys: Vec<&str> = secrets.values().flatten().map(String::as_str).collect();
    let from_env = match (params.from_env, all_keys.as_slice()) {
        (None, _) => BTreeMap::new(),
        (Some(Variables::ByKey(variables)), _) => variables,
        (Some(Variables::Only(variable)), [key]) => [((*key).to_owned(), variable)].into(),
        (Some(Variables::Only(_)), _) => {
            return Err(Failure::input(at, "it is not clear which key `from_env` fills")
                .hint("write it as a mapping, such as {password: DB_PASSWORD}"));
        }
    };
    if let Some(key) = from_env.keys().find(|key| !all_keys.contains(&key.as_str())) {
        return Err(
            Failure::input(at, format!("`from_env` names `{key}`, which is not a key to fill")).suggest(key, all_keys)
        );
    }
    Ok(Credentials { secrets, from_env, env_file: None })
}

pub fn check_name(name: &str, at: &Location) -> Result<()> {
    let failure = || {
        Failure::input(at, format!("`{name}` cannot be the name of a Secret"))
            .hint("use lower-case letters, digits, `-` and `.`")
    };
    is_object_name(name).then_some(()).ok_or_else(failure)
}

pub fn check_key(key: &str, at: &Location) -> Result<()> {
    let is_valid = !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    is_valid.then_some(()).ok_or_else(|| {
        Failure::input(at, format!("`{key}` cannot be a key of a Secret")).hint("use letters, digits, `-`, `_` and `.`")
    })
}
