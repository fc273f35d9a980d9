//! Reading objects: one, a list, or many known ones in few requests.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use super::request::ApiRequest;
use super::{ApiError, Cluster};
use crate::manifest::{ApiResource, Fields, Kind, Object, ObjectId, Selector, keys, managers};

const METADATA_ONLY: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
const PAGE: usize = 500;
/// Up to this many objects of a kind are read one by one, since a list may hold much else.
const FEW: usize = 8;
/// How many objects of other owners a page has room for.
const OTHERS: usize = 50;

/// Some objects of one kind.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ListScope {
    pub resource: Arc<ApiResource>,
    /// `None` is every namespace.
    pub namespace: Option<String>,
    labels: Option<Selector>,
    fields: Vec<String>,
    pub(super) metadata_only: bool,
    fails_fast: bool,
}

#[derive(Deserialize)]
pub(super) struct ListPage {
    #[serde(default)]
    pub metadata: Value,
    items: Option<Vec<Value>>,
}

/// The start of a list, with the managed fields.
pub struct FirstPage {
    objects: HashMap<ObjectId, Object>,
    is_whole_list: bool,
}

impl ListScope {
    pub fn new(resource: Arc<ApiResource>, namespace: Option<&str>) -> Self {
        let namespace = namespace.filter(|_| resource.is_namespaced).map(str::to_owned);
        Self { resource, namespace, labels: None, fields: Vec::new(), metadata_only: false, fails_fast: false }
    }

    #[must_use]
    pub fn labelled(self, labels: impl Into<Option<Selector>>) -> Self {
        Self { labels: labels.into(), ..self }
    }

    #[must_use]
    pub fn named(self, name: &str) -> Self {
        self.field("metadata.name", "=", name)
    }

    #[must_use]
    pub fn field(mut self, field: &'static str, operator: &'static str, value: &str) -> Self {
        let value = value.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=");
        self.fields.push(format!("{field}{operator}{value}"));
        self
    }

    /// Lists give `metadata` alone, which is far less to transfer.
    #[must_use]
    pub fn metadata_only(self) -> Self {
        Self { metadata_only: true, ..self }
    }

    #[must_use]
    pub fn in_full(self) -> Self {
        Self { metadata_only: false, ..self }
    }

    #[must_use]
    pub fn everywhere(self) -> Self {
        Self { namespace: None, ..self }
    }

    /// A backend that is down is not waited for.
    #[must_use]
    pub fn fail_fast(self) -> Self {
        Self { fails_fast: true, ..self }
    }

    #[cfg(test)]
    pub fn selects(&self, object: &Object) -> bool {
        (object.group(), object.kind_name()) == (&self.resource.group, &self.resource.kind)
            && self.namespace.as_deref().is_none_or(|namespace| object.namespace() == Some(namespace))
            && self.labels.as_ref().is_none_or(|labels| labels.matches(object))
    }

    pub(super) fn request(&self) -> ApiRequest {
        ApiRequest::get(self.resource.collection(self.namespace.as_deref()))
            .param_if("labelSelector", self.labels.as_ref())
            .param_if("fieldSelector", (!self.fields.is_empty()).then(|| self.fields.join(",")))
    }

    /// Items of a list come without their kind.
    pub(super) fn object(&self, item: Value) -> Object {
        let mut object = Object::from(item);
        object.set(&["apiVersion"], self.resource.api_version());
        object.set(&["kind"], self.resource.kind.as_str());
        if self.metadata_only {
            // It can hold a Secret's values.
            object.remove(&["metadata", "annotations", keys::LAST_APPLIED]);
        }
        object
    }
}

impl Cluster {
    pub fn scope(&self, kind: Kind, namespace: Option<&str>) -> Result<ListScope, ApiError> {
        Ok(ListScope::new(self.catalog().of(kind)?, namespace))
    }

    /// Where the pods of a workload or a Service are. A Pod is its own.
    pub fn pod_scope(&self, owner: &Object) -> Result<ListScope, ApiError> {
        let pods = self.scope(Kind::Pod, owner.namespace())?;
        Ok(if owner.kind() == Kind::Pod { pods.named(owner.name()) } else { pods.labelled(owner.pod_selector()) })
    }

    /// The pods that a live object controls, or is.
    pub async fn pods_of(&self, owner: &Object) -> Result<Vec<Object>, ApiError> {
        Ok(self.list_where(&self.pod_scope(owner)?, &|pod| owner.has_pod(pod)).await?.0)
    }

    /// `None` if the object, or its whole kind, does not exist.
    pub async fn get(&self, id: &ObjectId) -> Result<Option<Object>, ApiError> {
        match self.catalog().serving(id) {
            Ok(resource) => self.get_as(&resource, id).await,
            Err(error) => absent_if_not_found(Err(error)),
        }
    }

    async fn get_as(&self, resource: &ApiResource, id: &ObjectId) -> Result<Option<Object>, ApiError> {
        absent_if_not_found(self.send(&ApiRequest::get(resource.path(id))).await.and_then(|reply| reply.parse()))
    }

    /// The objects, without their managed fields.
    pub async fn list(&self, scope: &ListScope) -> Result<Vec<Object>, ApiError> {
        Ok(self.list_where(scope, &|_| true).await?.0)
    }

    pub async fn list_kind(&self, kind: Kind, namespace: Option<&str>) -> Result<Vec<Object>, ApiError> {
        self.list(&self.scope(kind, namespace)?).await
    }

    /// Those that are `wanted`, and the list's resource version. Only one page of the rest is in memory at a time.
    pub async fn list_where(
        &self,
        scope: &ListScope,
        wanted: &(dyn Fn(&Object) -> bool + Sync),
    ) -> Result<(Vec<Object>, String), ApiError> {
        let (mut objects, mut next, mut restarts) = (Vec::new(), None, 0);
        loop {
            let page = match self.page(scope, PAGE, next.take()).await {
                // The continue token has expired, and what was read so far may be out of date.
                Err(error) if error.code() == Some(410) && restarts < 3 => {
                    (objects, restarts) = (Vec::new(), restarts + 1);
                    continue;
                }
                page => page?,
            };
            objects.extend(page.items.into_iter().flatten().map(|item| slim(scope.object(item))).filter(wanted));
            next = page.metadata.filled("continue").map(str::to_owned);
            if next.is_none() {
                return Ok((objects, page.metadata.text("resourceVersion").to_owned()));
            }
        }
    }

    pub(super) async fn page(
        &self,
        scope: &ListScope,
        limit: usize,
        next: Option<String>,
    ) -> Result<ListPage, ApiError> {
        let request = scope.request().param("limit", limit).param_if("continue", next);
        let request = if scope.fails_fast { request.fail_fast() } else { request };
        self.send(&if scope.metadata_only { request.accept(METADATA_ONLY) } else { request }).await?.parse()
    }

    pub async fn first_page(&self, scope: &ListScope, limit: usize) -> Result<Rc<FirstPage>, ApiError> {
        let page = self.page(scope, limit, None).await?;
        let objects = page.items.into_iter().flatten().map(|item| scope.object(item));
        Ok(Rc::new(FirstPage {
            objects: objects.map(|object| (object.id(), object)).collect(),
            is_whole_list: page.metadata.filled("continue").is_none(),
        }))
    }

    /// The live state of each of `objects`, at its own API version if that is served. Those that do
    /// not exist are left out.
    pub async fn get_all<'a>(
        &self,
        objects: impl IntoIterator<Item = &'a Object>,
    ) -> HashMap<ObjectId, Result<Object, ApiError>> {
        self.get_all_through(objects, 1, &async |scope: &ListScope, limit| self.first_page(scope, limit).await).await
    }

    /// Like [`Self::get_all`], where this many `readers` get their pages from `first_page`.
    pub async fn get_all_through<'a>(
        &self,
        objects: impl IntoIterator<Item = &'a Object>,
        readers: usize,
        first_page: &impl AsyncFn(&ListScope, usize) -> Result<Rc<FirstPage>, ApiError>,
    ) -> HashMap<ObjectId, Result<Object, ApiError>> {
        let catalog = self.catalog();
        let (mut groups, mut found) = (BTreeMap::new(), HashMap::new());
        for object in objects.into_iter().filter(|object| !object.has_generated_name()) {
            let id = object.id();
            match catalog.exact(object).or_else(|_| catalog.serving(&id)) {
                Ok(resource) => {
                    let key = (resource.api_version(), id.kind.clone(), id.namespace.clone());
                    let scope = ListScope::new(resource, id.namespace.as_deref());
                    groups.entry(key).or_insert_with(|| (scope, HashSet::new())).1.insert(id);
                }
                Err(error) if error.is_not_found() => {}
                Err(error) => _ = found.insert(id, Err(error)),
            }
        }
        let read = self.each(groups.into_values(), |(scope, ids)| self.get_group(scope, ids, readers, first_page));
        found.extend(read.await.into_iter().flatten());
        found
    }

    async fn get_group(
        &self,
        mut scope: ListScope,
        mut ids: HashSet<ObjectId>,
        readers: usize,
        first_page: &impl AsyncFn(&ListScope, usize) -> Result<Rc<FirstPage>, ApiError>,
    ) -> Vec<(ObjectId, Result<Object, ApiError>)> {
        let mut found = Vec::new();
        if scope.resource.known_kind() == Kind::Secret {
            // Release records are large, and never part of a release.
            scope = scope.field("type", "!=", "helm.sh/release.v1").field("type", "!=", keys::RECORD_TYPE);
        }
        // One bounded page: in a crowded namespace, asking for the rest by name is cheaper than reading on.
        let limit = match readers {
            _ if ids.len() > FEW => Some(2 * ids.len() + OTHERS),
            // Even a few are worth a page, if other releases get the same one.
            releases @ 2.. if scope.resource.is_namespaced => Some((releases * FEW + OTHERS).min(PAGE)),
            _ => None,
        };
        if let Some(limit) = limit
            && let Ok(page) = first_page(&scope, limit).await
        {
            found.extend(ids.iter().filter_map(|id| Some((id.clone(), Ok(page.objects.get(id)?.clone())))));
            ids.retain(|id| !page.objects.contains_key(id));
            if page.is_whole_list {
                return found;
            }
        }
        let resource = &scope.resource;
        let rest = self.each(ids, async |id| self.get_as(resource, &id).await.transpose().map(|live| (id, live))).await;
        found.extend(rest.into_iter().flatten());
        found
    }
}

/// Drops the managed fields, which are most of an object. A Deployment keeps when it was edited, as
/// that tells a missed deadline from one that a fix has inherited.
pub(super) fn slim(mut object: Object) -> Object {
    object.was_edited_by_hand = managers::is_edited_by_hand(&object);
    let entries = object.remove(&["metadata", "managedFields"]);
    if let Some(Value::Array(entries)) = entries.filter(|_| object.kind() == Kind::Deployment) {
        let edit = |entry: &Value| serde_json::json!({"time": entry["time"], "subresource": entry["subresource"]});
        object.set(&["metadata", "managedFields"], entries.iter().map(edit).collect::<Value>());
    }
    object
}

fn absent_if_not_found(read: Result<Object, ApiError>) -> Result<Option<Object>, ApiError> {
    match read {
        Err(error) if error.is_not_found() => Ok(None),
        other => other.map(Some),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::manifest::fixture;

    #[test]
    fn a_listed_deployment_keeps_the_times_of_its_edits_and_no_fields() {
        let entries = "[{manager: m, time: t, fieldsV1: {f:spec: {}}}]";
        let text =
            format!("{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: a, managedFields: {entries}}}}}");
        let kept = slim(fixture(&text));
        assert_eq!(kept.at("metadata.managedFields"), &serde_json::json!([{"time": "t", "subresource": null}]));
    }
}
