//! `rotate-credentials`. The new value is in the Secret before the command has it, so no kill can lose it.

use base64::prelude::*;
use serde_json::{Value, json};

use super::credentials::{FILLER, random_password};
use super::exec;
use crate::cluster::{ApplyOptions, Patch};
use crate::engine::context::StepContext;
use crate::engine::event::Done;
use crate::engine::pod_command::SizedInput;
use crate::engine::work::Rotate;
use crate::guard::Cleared;
use crate::manifest::{Fields, Object};
use crate::release::ReleaseVersion;
use crate::report::{Failure, Result};

/// `record` stores a revision with the new value, which it is given after the live one.
pub async fn run(
    run: &StepContext<'_>,
    Rotate { cleared, rotation, command, is_recorded, copies }: &Rotate,
    record: impl AsyncFn(&str, &str) -> Result<ReleaseVersion>,
) -> Result<()> {
    let (key, pending, shown) = (&rotation.key, &rotation.pending_key(), run.shown(cleared.id()));
    let is_waiting = |secret: &Object| secret.at("data").get(pending).is_some();
    let value = BASE64_STANDARD.encode(random_password()?);
    let secret = amend(run, cleared, key, |secret| (!is_waiting(secret)).then(|| json!({pending: value}))).await?;
    let value = secret.secret_value(pending).filter(|value| !value.is_empty()).ok_or_else(|| {
        Failure::failed(format!("`{pending}` of {shown} holds no value")).hint("remove that key, and run again")
    })?;
    let encoded = &secret.at("data")[pending];
    let new = String::from_utf8_lossy(&value).into_owned();
    run.cluster.secrets().add(&new);

    let input = SizedInput { size: value.len() as u64, bytes: Box::new(std::io::Cursor::new(value)) };
    let ran = exec::with_input(run, command, Some(input)).await;
    ran.map_err(|failure| {
        failure.hint(format!("the new value stays in {shown} as `{pending}`, and the next run uses it again"))
    })?;

    // While the value is pending, a run that follows a kill gets this far again.
    if *is_recorded {
        let version = record(&String::from_utf8_lossy(&secret.secret_value(key).unwrap_or_default()), &new).await?;
        for (copy, key) in copies {
            let Some(text) = version.secret_text(copy.id(), key)?.map(|it| BASE64_STANDARD.encode(it)) else {
                continue;
            };
            amend(run, copy, key, |live| (live.at("data")[key] != text).then(|| json!({key: text}))).await?;
        }
    }

    let previous = rotation.previous_key();
    let promote = |secret: &Object| {
        let current = &secret.at("data")[key];
        (current != encoded)
            .then(|| json!({key: encoded, &previous: current, pending: null}))
            .or(is_waiting(secret).then(|| json!({pending: null})))
    };
    amend(run, cleared, key, promote).await?;
    run.did(cleared.id(), Done::Configured, Some(format!("with a new {key}")));
    Ok(())
}

/// Patches the Secret's data until `due` has nothing more for it. Each patch is for the very version that was read.
async fn amend(
    run: &StepContext<'_>,
    cleared: &Cleared,
    key: &str,
    due: impl Fn(&Object) -> Option<Value>,
) -> Result<Object> {
    let shown = run.shown(cleared.id());
    let failed = |error: crate::cluster::ApiError| error.during(format!("cannot rotate `{key}` of {shown}"));
    for _ in 0..10 {
        let secret =
            run.cluster.get(cleared.id()).await.map_err(failed)?.filter(|secret| secret.at("data").get(key).is_some());
        let secret = secret.ok_or_else(|| {
            Failure::failed(format!("{shown} has no key `{key}` to rotate"))
                .hint("create the key first, for example with a `create-credentials` step")
        })?;
        let Some(data) = due(&secret) else { return Ok(secret) };
        let patch = Patch::Merge(json!({"metadata": {"resourceVersion": secret.resource_version()}, "data": data}));
        match run.cluster.writer(cleared).patch(cleared.id(), patch, ApplyOptions::by(FILLER)).await {
            Err(error) if !error.is_conflict() => return Err(failed(error)),
            _ => {}
        }
    }
    Err(Failure::failed(format!("cannot rotate `{key}` of {shown}: something keeps changing it"))
        .hint("stop that, and run again"))
}
