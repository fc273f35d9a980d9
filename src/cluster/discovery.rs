//! Which kinds the server serves, and where.

use std::collections::HashSet;
use std::sync::Arc;

use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::Value;

use super::request::ApiRequest;
use super::{ApiError, Cluster, locked};
use crate::manifest::{ApiResource, Fields, Kind, Object, ObjectId};

const NOT_IN_SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b':');
const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,\
    application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList,application/json";

#[derive(Debug, Default)]
pub struct Catalog {
    /// Groups in the server's order of priority, each with its preferred version first.
    resources: Vec<Arc<ApiResource>>,
    /// The API versions that are registered and do not answer.
    pub dead: Vec<String>,
}

impl ApiResource {
    pub fn api_version(&self) -> String {
        api_version(&self.group, &self.version)
    }

    pub(super) fn collection(&self, namespace: Option<&str>) -> String {
        let root = if self.group.is_empty() { "api" } else { "apis" };
        let namespace = namespace.filter(|_| self.is_namespaced).map(|name| format!("/namespaces/{}", escaped(name)));
        format!("/{root}/{}{}/{}", self.api_version(), namespace.unwrap_or_default(), self.plural)
    }

    pub(super) fn path(&self, id: &ObjectId) -> String {
        format!("{}/{}", self.collection(id.namespace.as_deref()), escaped(&id.name))
    }
}

pub(super) fn escaped(segment: &str) -> String {
    utf8_percent_encode(segment, NOT_IN_SEGMENT).to_string()
}

fn api_version(group: &str, version: &str) -> String {
    if group.is_empty() { version.to_owned() } else { format!("{group}/{version}") }
}

impl Catalog {
    /// The kinds of a release's records, lock and namespace, which every server has in the same place.
    pub(super) fn bookkeeping() -> Self {
        let resource = |kind: Kind| {
            let usual = ApiResource::new(kind.group(), kind.name(), kind != Kind::Namespace);
            Arc::new(ApiResource { version: "v1".into(), ..usual })
        };
        let resources = [Kind::Secret, Kind::ConfigMap, Kind::Lease, Kind::Namespace].map(resource).into();
        Self { resources, dead: Vec::new() }
    }

    /// The resource at the object's own API version.
    pub fn exact(&self, object: &Object) -> Result<Arc<ApiResource>, ApiError> {
        let (api, kind) = (object.api_version(), object.kind_name());
        let found = self.find(|resource| resource.kind == kind && resource.api_version() == api);
        found.ok_or_else(|| ApiError::UnknownKind(format!("{kind} in {api}")))
    }

    /// The resource at the version that the server prefers.
    pub fn serving(&self, id: &ObjectId) -> Result<Arc<ApiResource>, ApiError> {
        self.preferred(&id.group, &id.kind)
    }

    pub fn of(&self, kind: Kind) -> Result<Arc<ApiResource>, ApiError> {
        self.preferred(kind.group(), kind.name())
    }

    pub fn preferred(&self, group: &str, kind: &str) -> Result<Arc<ApiResource>, ApiError> {
        let found = self.find(|resource| resource.kind == kind && resource.group == group);
        found.ok_or_else(|| match self.dead.iter().find(|api| api.split('/').next() == Some(group)) {
            // Unlike an unknown kind, this does not mean that there are no such objects.
            Some(api) => ApiError::Unreachable(format!("the API {api} does not answer")),
            None => ApiError::UnknownKind(format!("{kind}.{group}").trim_end_matches('.').to_owned()),
        })
    }

    /// By any name that kubectl takes: `sts`, `Deployment`, `widgets.example.com`, `widgets.v1.example.com`.
    pub fn named(&self, name: &str) -> Result<Arc<ApiResource>, ApiError> {
        let lower = name.to_lowercase();
        let (kind, group) = lower.split_once('.').map_or((lower.as_str(), None), |(kind, group)| (kind, Some(group)));
        let is_in = |resource: &ApiResource, group: &str| {
            resource.group == group || group.split_once('.') == Some((&resource.version, &resource.group))
        };
        let found = self.find(|resource| resource.answers_to(kind) && group.is_none_or(|group| is_in(resource, group)));
        found.ok_or_else(|| ApiError::UnknownKind(format!("`{name}`")))
    }

    /// Whether the kind that a CRD defines is served.
    pub fn serves_kind_of(&self, definition: &Object) -> bool {
        self.preferred(definition.text("spec.group"), definition.text("spec.names.kind")).is_ok()
    }

    /// A served name that `name` is one slip away from.
    pub fn resembling(&self, name: &str) -> Option<String> {
        let spellings = |resource: &Arc<ApiResource>| {
            [resource.plural.clone(), resource.kind.to_lowercase(), format!("{}.{}", resource.plural, resource.group)]
        };
        self.resources.iter().flat_map(spellings).find(|served| strsim::damerau_levenshtein(name, served) == 1)
    }

    /// Every kind that can be listed, once, at its preferred version. Events are left out.
    pub fn listable(&self) -> Vec<Arc<ApiResource>> {
        let wanted = |resource: &&Arc<ApiResource>| resource.is_listable && resource.kind != "Event";
        self.resources.iter().filter(wanted).unique_by(|resource| (&resource.group, &resource.kind)).cloned().collect()
    }

    /// Gives the object the namespace it will really have, now that its kind's scope is known.
    pub fn place(&self, object: &mut Object, namespace: &str) {
        if let Ok(resource) = self.preferred(object.group(), object.kind_name()) {
            object.place(resource.is_namespaced.then_some(namespace));
        }
    }

    /// Like [`Self::place`], for many.
    pub fn placed(&self, objects: impl IntoIterator<Item = Object>, namespace: &str) -> Vec<Object> {
        let mut objects = Vec::from_iter(objects);
        objects.iter_mut().for_each(|object| self.place(object, namespace));
        objects
    }

    /// A server with these kinds, each as its API version, its name and whether it has namespaces.
    #[cfg(test)]
    pub fn serving_only<'a>(kinds: impl IntoIterator<Item = (&'a str, &'a str, bool)>) -> Self {
        let resource = |(api, kind, is_namespaced): (&str, &str, bool)| {
            let (group, version) = api.split_once('/').unwrap_or(("", api));
            ApiResource { version: version.into(), is_listable: true, ..ApiResource::new(group, kind, is_namespaced) }
        };
        Self { resources: kinds.into_iter().map(resource).map(Arc::new).collect(), dead: Vec::new() }
    }

    fn find(&self, wanted: impl Fn(&ApiResource) -> bool) -> Option<Arc<ApiResource>> {
        self.resources.iter().find(|resource| wanted(resource)).cloned()
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Groups {
    /// From a server with aggregated discovery.
    items: Vec<Group>,
    /// From an older one, at `/apis`.
    groups: Vec<Value>,
    /// From an older one, at `/api`.
    versions: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Group {
    metadata: Value,
    versions: Vec<Version>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Version {
    version: String,
    freshness: String,
    resources: Vec<DiscoveryEntry>,
}

/// A resource in either form of discovery.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct DiscoveryEntry {
    #[serde(alias = "name", alias = "subresource")]
    resource: String,
    kind: String,
    response_kind: Option<Box<DiscoveryEntry>>,
    scope: String,
    namespaced: bool,
    short_names: Vec<String>,
    verbs: Option<Vec<String>>,
    subresources: Vec<DiscoveryEntry>,
}

impl Cluster {
    /// Reads the catalog afresh. A group that does not answer is noted, and does not fail the rest.
    pub async fn discover(&self) -> Result<Arc<Catalog>, ApiError> {
        let index = async |path| self.send(&ApiRequest::get(path).accept(AGGREGATED)).await?.parse::<Groups>();
        let (core, named) = tokio::try_join!(index("/api"), index("/apis"))?;
        let mut versions = Vec::new();
        for groups in [core, named] {
            versions.extend(self.read_one_by_one(&groups).await);
            for Group { metadata, versions: listed } in groups.items {
                versions.extend(listed.into_iter().map(|version| (metadata.text("name").to_owned(), version)));
            }
        }
        let mut catalog = Catalog::default();
        for (group, version) in versions {
            if version.freshness == "Stale" {
                catalog.dead.push(api_version(&group, &version.version));
            } else {
                catalog.resources.extend(resources(&group, &version).into_iter().map(Arc::new));
            }
        }
        let catalog = Arc::new(catalog);
        *locked(&self.shared.catalog) = catalog.clone();
        Ok(catalog)
    }

    async fn read_one_by_one(&self, index: &Groups) -> Vec<(String, Version)> {
        let core = index.versions.iter().map(|version| ("", version.as_str()));
        let named = index.groups.iter().flat_map(|group| {
            group.items("versions").iter().map(|version| (group.text("name"), version.text("version")))
        });
        let wanted: Vec<(String, String)> =
            core.chain(named).map(|(group, version)| (group.into(), version.into())).collect();
        self.each(wanted, async |(group, version)| {
            let path = format!("/{}/{}", if group.is_empty() { "api" } else { "apis" }, api_version(&group, &version));
            let read = self.send(&ApiRequest::get(path).fail_fast()).await.and_then(|reply| reply.parse::<Version>());
            let read = read.unwrap_or_else(|_| Version { freshness: "Stale".into(), ..Version::default() });
            (group, Version { version, ..read })
        })
        .await
    }
}

/// Of two resources with one kind, kubectl takes the one listed last, so the other is moved behind it.
fn resources(group: &str, version: &Version) -> Vec<ApiResource> {
    let listed = version.resources.iter().filter(|entry| !entry.resource.contains('/')).map(|entry| {
        let is_status = |other: &DiscoveryEntry| other.resource.split_once('/') == Some((&entry.resource, "status"));
        ApiResource {
            group: group.to_owned(),
            version: version.version.clone(),
            kind: entry.response_kind.as_deref().unwrap_or(entry).kind.clone(),
            plural: entry.resource.clone(),
            is_namespaced: entry.namespaced || entry.scope == "Namespaced",
            has_status: entry.subresources.iter().any(|sub| sub.resource == "status")
                || version.resources.iter().any(is_status),
            is_listable: ["list", "delete"].iter().all(|verb| entry.verbs.iter().flatten().any(|has| has == verb)),
            short_names: entry.short_names.clone(),
        }
    });
    let mut kinds = HashSet::new();
    let (chosen, shadowed): (Vec<_>, Vec<_>) = listed.rev().partition(|resource| kinds.insert(resource.kind.clone()));
    chosen.into_iter().rev().chain(shadowed).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn of_two_resources_with_one_kind_the_last_is_used_and_both_have_their_names() {
        let listed = ["processedtemplates", "templates"].map(|name| json!({"name": name, "kind": "Template"}));
        let version = serde_json::from_value(json!({"version": "v1", "resources": listed})).unwrap();
        let catalog = Catalog { resources: resources("g", &version).into_iter().map(Arc::new).collect(), dead: vec![] };
        assert_eq!(catalog.preferred("g", "Template").unwrap().plural, "templates");
        assert_eq!(catalog.named("processedtemplates").unwrap().plural, "processedtemplates");
    }
}
