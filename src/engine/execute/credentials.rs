//! `create-credentials`: fills the keys that a Secret lacks. Values are never shown or recorded.

use std::collections::BTreeMap;

use base64::prelude::*;
use secrecy::ExposeSecret;
use serde_json::json;

use crate::cluster::{ApplyOptions, Patch};
use crate::engine::context::StepContext;
use crate::engine::event::Done;
use crate::engine::wait;
use crate::engine::work::Fill;
use crate::manifest::{Fields, Object, keys};
use crate::release;
use crate::report::{Failure, Result};
use rand::SeedableRng;
use rand::distr::{Alphanumeric, SampleString};
use rand::rngs::{StdRng, SysRng};

/// Letters and digits need no quoting in a URL or a shell. 32 of them hold 190 bits.
const LENGTH: usize = 32;
/// A field manager of its own, so that applying a manifest of the same Secret leaves these keys.
pub const FILLER: &str = "kubectl-lifecycle-credentials";

fn has_key(secret: Option<&Object>, key: &str) -> bool {
    secret.is_some_and(|secret| secret.at("data").get(key).is_some())
}

pub async fn run(run: &StepContext<'_>, fills: &[Fill]) -> Result<()> {
    for Fill { cleared, values } in fills {
        let (secret, writer) = (cleared.id(), run.cluster.writer(cleared));
        let failed = |error: crate::cluster::ApiError| error.during(format!("cannot fill {}", run.shown(secret)));
        let mut live = run.cluster.get(secret).await.map_err(failed)?;
        if let Some(going) = live.take_if(|live| live.is_terminating()) {
            wait::for_deletion(run, &[going], &[]).await?;
        }
        let mut data = BTreeMap::new();
        for (key, value) in values.iter().filter(|(key, _)| !has_key(live.as_ref(), key)) {
            let value = value.as_ref().map_or_else(random_password, |value| Ok(value.expose_secret().to_owned()))?;
            run.cluster.secrets().add(&value);
            data.insert(key.as_str(), BASE64_STANDARD.encode(value));
        }
        let detail = Some(format!("with {}", data.keys().copied().collect::<Vec<_>>().join(", ")));
        match live {
            _ if data.is_empty() => run.did(secret, Done::Unchanged, None),
            Some(live) => {
                // The version keeps us from overwriting a value that someone has just set.
                let metadata =
                    json!({"resourceVersion": live.resource_version(), "labels": {keys::CREDENTIALS: "true"}});
                let patch = json!({"metadata": metadata, "data": data});
                match writer.patch(secret, Patch::Merge(patch), ApplyOptions::by(FILLER)).await {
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
                made.set_annotation(keys::RUN, &run.preview.request.run_id);
                release::set_ownership_label(&mut made, run.release());
                run.memory.made(&writer.create(&made, ApplyOptions::by(FILLER)).await.map_err(failed)?);
                run.did(secret, Done::Created, detail);
            }
        }
    }
    Ok(())
}

pub fn random_password() -> Result<String> {
    let mut source = StdRng::try_from_rng(&mut SysRng).map_err(|error| {
        Failure::failed(format!("the system has no random source: {error}"))
            .hint("give the value with `params.from_env`")
    })?;
    Ok(Alphanumeric.sample_string(&mut source, LENGTH))
}
