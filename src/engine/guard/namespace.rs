//! Namespaces: the release's own comes first and goes last, and none goes without a look inside.

use std::collections::HashSet;

use serde_json::json;

use crate::cluster::{ApiError, Cluster, Scope, Verb};
use crate::engine::action::{Doomed, Write};
use crate::engine::preview::{Namespace, Previewer};
use crate::engine::request::Keeping;
use crate::manifest::{Fields, Kind, Object, ObjectId, keys};
use crate::plan::{Intent, ReleaseId};
use crate::release::{self, Ownership, StoreKind};
use crate::report::Failure;

/// What a namespace holds, beyond what goes anyway.
#[derive(Debug, Default)]
pub struct Contents {
    pub all: Vec<String>,
    /// Those that the release did not make.
    pub foreign: Vec<String>,
    pub protected: Vec<ObjectId>,
}

/// How the release's namespace comes to be there.
pub fn settle(cx: &mut Previewer<'_>, exists: bool) -> Namespace {
    let name = &cx.release.namespace;
    let mut made = Object::from(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}));
    match cx.own_namespace.take() {
        _ if cx.request.keeping == Keeping::Nothing => Namespace::Absent,
        _ if exists => Namespace::Present,
        Some(write) => Namespace::ToCreate(Box::new(write)),
        None if cx.request.phase.intent == Intent::Remove => Namespace::Absent,
        None if cx.options.create_namespace => {
            cx.need(Verb::Patch, &made.id());
            cx.remark(format!("creating the namespace {name}"));
            release::stamp(&mut made, cx.release);
            Namespace::ToCreate(Box::new(Write::new(made)))
        }
        None => {
            cx.refusals.insert(
                0,
                Failure::refused(format!("the namespace {name} does not exist"))
                    .hint("add --create-namespace, or choose another with -n"),
            );
            Namespace::Absent
        }
    }
}

/// The release's own namespace can go only after its records and its lock.
pub fn defer(cx: &mut Previewer<'_>, doomed: Doomed) {
    if cx.request.phase.intent != Intent::Remove {
        let failure = Failure::refused(format!(
            "{} deletes the namespace {}, which holds the release's records",
            cx.request.phase.name, doomed.id.name
        ));
        cx.refuse(failure.hint("only `run delete --purge` can delete it"));
    }
    cx.doomed_namespace = Some(doomed);
}

/// The error is why the namespace must stay.
pub async fn contents(cx: &Previewer<'_>, name: &str, batch: &HashSet<ObjectId>) -> Result<Contents, String> {
    let held = scan(cx.cluster, name, cx.release)
        .await
        .map_err(|error| format!("what it holds cannot be checked: {error}"))?;
    let mut contents = Contents::default();
    for object in held.iter().filter(|object| !cx.removed.contains(&object.id())) {
        let (id, ownership) = (object.id(), cx.ownership(object));
        if object.is_kept() || matches!(ownership, Ownership::Other(_)) || is_record(object).is_some() {
            return Err(format!("it holds {}, which is marked keep or belongs to another release", id.short()));
        }
        if batch.contains(&id) {
            continue;
        }
        contents.protected.extend(object.label(keys::PROTECTED).map(|_| id.clone()));
        contents.foreign.extend((ownership != Ownership::Ours).then(|| id.short()));
        contents.all.push(id.short());
    }
    Ok(contents)
}

/// Everything in the namespace that someone put there, other than the release's own records.
pub async fn scan(cluster: &Cluster, name: &str, release: &ReleaseId) -> Result<Vec<Object>, ApiError> {
    let catalog = cluster.catalog();
    if let Some(api) = catalog.dead.first() {
        return Err(ApiError::Unreachable(format!("the API {api} does not answer")));
    }
    // Endpoints follow their Service, and listing them draws a deprecation warning.
    let kinds =
        catalog.listable().into_iter().filter(|resource| resource.is_namespaced && resource.kind != "Endpoints");
    let listed = cluster.try_each(kinds, async |resource| {
        match cluster.list(&Scope::new(resource, Some(name)).metadata_only()).await {
            // Its CRD has gone since discovery.
            Err(error) if error.is_not_found() => Ok(Vec::new()),
            listed => listed,
        }
    });
    let is_placed = |object: &Object| {
        let is_stock = matches!(
            (object.kind(), object.name()),
            (Kind::ServiceAccount, "default") | (Kind::ConfigMap, "kube-root-ca.crt")
        );
        let follows_owner =
            !object.items("metadata.ownerReferences").is_empty() && object.kind() != Kind::PersistentVolumeClaim;
        let is_own_record = is_record(object).as_ref() == Some(release)
            || release::is_bookkeeping(object) && Ownership::of(object, release) == Ownership::Ours;
        !(is_stock || follows_owner || is_own_record)
    };
    Ok(listed.await?.into_iter().flatten().filter(is_placed).collect())
}

fn is_record(object: &Object) -> Option<ReleaseId> {
    let mut stores = StoreKind::ALL.into_iter().map(StoreKind::store).filter(|store| store.holder() == object.kind());
    stores.find_map(|store| Some(store.label(object)?.release))
}
