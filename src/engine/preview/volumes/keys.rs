//! The passwords that come along with data. They go into the manifests before anything is previewed, so the guards, the
//! diff and the record all see the values that the release will have.

use std::collections::BTreeMap;

use base64::prelude::*;

use super::{clone, inventory};
use crate::cluster::Cluster;
use crate::engine::options::Origin;
use crate::engine::preview::previewer::Previewer;
use crate::engine::request::Request;
use crate::engine::summary::{ChangeKind, Changed};
use crate::guard::{Consumer, DataMap, KeyValue, Scene, flags, successions};
use crate::manifest::apply::{overlay, sendable};
use crate::manifest::{Fields, Kind, Object, ObjectId, is_password_key, keys};
use crate::plan::SourceKind;
use crate::release::checkpoint::{KeyWrite, OpenCheckpoint, SavedSecret, SavedValue, SavedVariable};
use crate::release::set_ownership_label;
use crate::report::{Failure, Result};
use crate::snapshot::{ClusterSnapshot, Read};

/// The value that each key of each Secret is to have.
type Inheritance = BTreeMap<ObjectId, BTreeMap<String, Vec<u8>>>;

/// The passwords of the workloads that wrote some data.
struct Keyring<'a> {
    secrets: &'a [SavedSecret],
    variables: &'a [SavedVariable],
}

pub async fn inherit(request: &mut Request, cluster: &Cluster, snapshot: ClusterSnapshot) -> Result<()> {
    let inheritance = match request.options.volumes.origin.clone() {
        Some(Origin::Restore(open)) => {
            let own = open.contents.secrets.iter().filter(|saved| saved.foreign_keys.is_none());
            let mut secrets: Vec<_> = own.map(|saved| saved.secret.clone()).collect();
            secrets.retain(|secret| secret.at("data").is_object());
            request.set_secret_values(&secrets);
            return Ok(());
        }
        Some(Origin::Clone(open)) => ask(request, cluster, snapshot, |scene| of_clone(&open, scene)).await??,
        None if request.options.allows(&flags::MIGRATE_VOLUMES) => {
            ask(request, cluster, snapshot, of_migration).await?
        }
        None => return Ok(()),
    };
    let mut secrets = Vec::new();
    for (id, values) in inheritance {
        let mut secret = Object::stub(&id);
        for (key, value) in values {
            secret.set(&["data", &key], BASE64_STANDARD.encode(value));
        }
        secrets.push(secret);
    }
    request.set_secret_values(&secrets);
    // A second preview of the same request finds the values in place.
    if !secrets.is_empty() {
        request.inherited = secrets;
    }
    Ok(())
}

/// Asks of the cluster as it would be with all of the source applied.
async fn ask<T>(
    request: &Request,
    cluster: &Cluster,
    snapshot: ClusterSnapshot,
    question: impl Fn(&Scene<'_>) -> T,
) -> Result<T> {
    let catalog = cluster.catalog();
    let facts = request.facts(cluster, &catalog)?;
    let mut cx = Previewer::new(cluster, snapshot, request, &facts);
    for manifest in facts.placed(request.plan.bundle.all_objects()) {
        cx.projection.apply(manifest);
    }
    cx.ask(question).await
}

fn of_clone(open: &OpenCheckpoint, scene: &Scene<'_>) -> Result<Inheritance> {
    let keyring = Keyring { secrets: &open.contents.secrets, variables: &open.contents.variables };
    let objects = scene.facts.placed(scene.facts.plan.bundle.all_objects());
    let (mut inheritance, mut refusals) = (Inheritance::new(), Vec::new());
    for (old, heir) in clone::pairs(open, &objects, &scene.facts.release().name)? {
        let Some(heir) = heir else { continue };
        for name in keyring.pass_on(&old, &heir, scene, &mut inheritance) {
            let (shown, source) = (scene.shown(&heir.workload.id()), &open.checkpoint.release.name);
            let failure = Failure::refused(format!(
                "{name} of {shown} is not what it is in {source}, so it would not open the data"
            ));
            refusals.push(
                failure
                    .hint("give it the same value, or leave it to be generated")
                    .hint("--new-credentials installs all the same"),
            );
        }
    }
    if !scene.allows(&flags::NEW_CREDENTIALS) {
        Failure::joined(&refusals)?;
    }
    Ok(inheritance)
}

/// A rename often renames the Secret too, for which the chart then draws a new password. The `lock-out` guard sees to
/// any other difference.
fn of_migration(scene: &Scene<'_>) -> Inheritance {
    let ([before, after], (secrets, variables)) = (DataMap::around(scene), inventory::passwords(scene));
    let (keyring, mut inheritance) = (Keyring { secrets: &secrets.found, variables: &variables }, Inheritance::new());
    for (old, heirs) in successions(&before.consumers(), &after.consumers()) {
        for heir in heirs {
            keyring.pass_on(old, heir, scene, &mut inheritance);
        }
    }
    let is_new = |id: &ObjectId| scene.facts.is_wanted(id) && matches!(scene.snapshot.get(id), Read::Known(None));
    inheritance.retain(|id, _| is_new(id) && !scene.allows(&flags::NEW_CREDENTIALS));
    inheritance
}

impl Keyring<'_> {
    fn secret(&self, name: &str) -> Option<&Object> {
        self.secrets.iter().map(|saved| &saved.secret).find(|secret| secret.name() == name)
    }

    /// Gives the heir's variables the values of the `old` workload's. Returns the names of those that cannot take them.
    fn pass_on(
        &self,
        old: &Consumer,
        heir: &Consumer,
        scene: &Scene<'_>,
        inheritance: &mut Inheritance,
    ) -> Vec<String> {
        let ([_, after], mut fixed) = (DataMap::around(scene), Vec::new());
        let later = after.variables(&heir.workload);
        for saved in self.variables.iter().filter(|saved| saved.workload == old.workload.id().short()) {
            let (value, holder) = match &saved.value {
                SavedValue::Text(text) => (Some(text.clone().into_bytes()), None),
                SavedValue::Key { secret, key } => {
                    (self.secret(secret).and_then(|it| it.secret_value(key)), self.secret(secret))
                }
            };
            let (Some(value), Some(variable)) = (value, later.get(&saved.name)) else { continue };
            match &variable.origin {
                _ if variable.value == KeyValue::Known(value.clone()) => {}
                Some((secret, key)) if is_drawn(secret, key, scene) => {
                    let values = inheritance.entry(secret.clone()).or_default();
                    // The data may hold other passwords of that Secret, such as a replica's, that no rule knows by name.
                    let others = holder.into_iter().flat_map(Object::secret_texts);
                    for (other, text) in
                        others.filter(|(other, _)| is_password_key(other) && is_drawn(secret, other, scene))
                    {
                        values.entry(other.to_owned()).or_insert(text.into_bytes());
                    }
                    values.insert(key.clone(), value);
                }
                _ => fixed.push(saved.name.clone()),
            }
        }
        fixed
    }
}

/// Whether the key would get a random value, which no one has a reason to want.
fn is_drawn(secret: &ObjectId, key: &str, scene: &Scene<'_>) -> bool {
    let facts = scene.facts;
    let manifest = facts.manifests().get(secret).filter(|_| secret.known_kind() == Kind::Secret);
    match manifest.and_then(|manifest| manifest.secret_texts().find(|(own, _)| *own == key)) {
        Some((_, text)) => {
            let given = serde_json::json!([facts.plan.bundle.values, facts.draft.chart_values()]).to_string();
            let is_given = [BASE64_STANDARD.encode(&text), text]
                .iter()
                .any(|form| given.contains(&serde_json::json!(form).to_string()));
            facts.plan.bundle.source.kind == SourceKind::Chart && !is_given
        }
        None => facts.is_credentials(secret) && matches!(scene.snapshot.get(secret), Read::Known(None)),
    }
}

/// How the Secret gets the values of `wanted` while the volumes are swapped, so that the two always go together.
pub fn write(cx: &mut Previewer<'_>, wanted: &Object, live: Option<&Object>) -> Result<KeyWrite> {
    let (id, bundle) = (wanted.id(), &cx.request.plan.bundle);
    let mut manifest = cx.facts.placed(&bundle.objects).iter().find(|it| it.id() == id).map(sendable).transpose()?;
    let mut secret = wanted.clone();
    if let Some(manifest) = &mut manifest {
        cx.request.draft.store.store().stamp(manifest, cx.facts.release());
        for key in manifest.at("data").as_object().into_iter().flat_map(|data| data.keys()) {
            secret.remove(&["data", key]);
        }
    } else {
        let mut after = live.cloned().unwrap_or_else(|| wanted.clone());
        overlay(after.edit(), &serde_json::json!({"data": wanted.at("data")}));
        let kind = if live.is_some() { ChangeKind::Update } else { ChangeKind::Create };
        let versions = cx.keeps_versions().then(|| (live.cloned(), after));
        cx.report.summary.changes.push(Changed { id: id.clone(), kind, validated: true, versions });
        set_ownership_label(&mut secret, cx.facts.release());
    }
    if cx.facts.is_credentials(&id) {
        secret.set_label(keys::CREDENTIALS, "true");
    }
    Ok(KeyWrite { secret, manifest })
}
