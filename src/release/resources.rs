//! The optional `Release` and `ReleaseVersion` objects, kept for `kubectl get` and `kubectl wait`.
//!
//! They are a view of the records, and name objects and values without holding them.

use serde_json::{Value, json};

use super::owner::OwnRecords;
use super::{History, MANAGER, ReleaseVersion, StatusCode, owner};
use crate::cluster::{ApiError, ApplyOptions, Cluster, ListScope, Patch, Propagation};
use crate::manifest::{Fields, Object, Selector, keys};
use crate::plan::{ReleaseId, values};
use crate::report::Result;

pub(super) const GROUP: &str = "kubectl-lifecycle.dev";
const RELEASE: &str = "Release";
const VERSION: &str = "ReleaseVersion";

/// The two CRDs, as YAML.
pub const DEFINITIONS: &str = include_str!("resources.yaml");

/// The objects that there are for `history`, where the CRDs are installed.
pub(super) fn ids(history: &History) -> Vec<crate::manifest::ObjectId> {
    wanted(history).iter().flatten().map(Object::id).collect()
}

/// Brings the objects in line with `history`. Does nothing where the CRDs are not installed.
pub async fn sync(cluster: &Cluster, history: &History) -> Result<()> {
    let catalog = cluster.catalog();
    let [Ok(releases), Ok(versions)] = [RELEASE, VERSION].map(|kind| catalog.preferred(GROUP, kind)) else {
        return Ok(());
    };
    let scope = |resource| {
        ListScope::new(resource, Some(&history.id.namespace)).labelled(Selector::equal(keys::RELEASE, &history.id.name))
    };
    let mut stale =
        cluster.try_each([releases, versions], async |resource| cluster.list(&scope(resource)).await).await?.concat();
    let mut changes = Vec::new();
    for wanted in wanted(history)? {
        let live = stale.iter().position(|live| live.id() == wanted.id()).map(|index| stale.swap_remove(index));
        changes.push((wanted, live));
    }
    cluster.try_each(&changes, |(wanted, live)| put(cluster, wanted, live.as_ref())).await?;
    Ok(owner::delete_all(cluster, &stale).await?)
}

async fn put(cluster: &Cluster, wanted: &Object, live: Option<&Object>) -> Result<(), ApiError> {
    let (id, mut wanted, writer) = (wanted.id(), wanted.clone(), cluster.writer(&OwnRecords));
    let mut status = wanted.remove(&["status"]).unwrap_or_default();
    if let Some(live) = live.filter(|live| live.at("spec") != wanted.at("spec") && id.kind == VERSION) {
        // It is from an earlier release of this name, and a version's spec cannot be changed.
        writer.delete(&id, live.uid(), Propagation::Background).await?;
    }
    let current = match live.filter(|live| live.at("spec") == wanted.at("spec")) {
        Some(live) => live.clone(),
        None => writer.apply(&wanted, ApplyOptions::forced(MANAGER)).await?,
    };
    status["observedGeneration"] = current.at("metadata.generation").clone();
    if status.as_object().into_iter().flatten().any(|(field, value)| current.at("status")[field] != *value) {
        writer.patch(&id, Patch::Status(json!({"status": status})), ApplyOptions::by(MANAGER)).await?;
    }
    Ok(())
}

fn wanted(history: &History) -> Result<Vec<Object>> {
    let mut objects = Vec::new();
    for version in history.records.iter().filter_map(|record| record.open().ok()) {
        let status = json!({"version": version.revision(), "deployed": version.status.deployed});
        objects.push(object(VERSION, &format!("{}.v{}", version.id.name, version.revision()), &version, status)?);
    }
    if let (Ok(latest), Ok(release)) = (history.version(None), history.release()) {
        let status = release.status;
        let status = json!({
            "lastDeployedVersion": status.last_deployed_version,
            "firstDeployed": status.first_deployed,
            "lastDeployed": status.last_deployed,
        });
        objects.push(object(RELEASE, &history.id.name, &latest, status)?);
    }
    Ok(objects)
}

fn object(kind: &str, name: &str, version: &ReleaseVersion, mut status: Value) -> Result<Object> {
    let (ReleaseId { name: release, namespace }, spec, code) = (&version.id, &version.spec, version.status.code);
    // Notes may print a value, or a password that a chart generated.
    let notes_are_safe = spec.values.is_empty() && spec.source.chart.is_none();
    let condition = |kind| json!({"type": kind, "status": if code == StatusCode::Deployed { "True" } else { "False" }, "reason": code});
    status["code"] = json!(code);
    status["details"] = json!(version.masked_details());
    status["notes"] = json!(if notes_are_safe { &version.status.notes } else { "" });
    status["conditions"] = json!([condition("Ready"), condition("Deployed")]);
    let mut object = Object::from(json!({
        "apiVersion": format!("{GROUP}/v1"), "kind": kind, "metadata": {"name": name, "namespace": namespace},
        "spec": {
            "release": release, "version": spec.version, "source": spec.source.identity,
            "values": values::paths(&spec.values),
            "manifest": version.objects()?.iter().map(|object| object.id().to_string()).collect::<Vec<_>>(),
            "hooks": spec.hooks.iter().map(super::StoredHook::key).collect::<Vec<_>>(),
            "plan": spec.plan.as_ref().map_or("", |plan| &plan.path),
            "disableHooks": spec.options.disable_hooks, "recreate": spec.options.recreate,
            "timeout": spec.options.timeout, "purge": spec.options.purge, "dryRun": spec.options.dry_run,
        },
        "status": status,
    }));
    owner::set_ownership_label(&mut object, &version.id);
    Ok(object)
}
