//! What a step acts on: objects from files, or whatever a query finds in the cluster.

use std::fmt;
use std::str::FromStr;

use crate::manifest::{Fields, Kind, Object, Resources, Selector};

#[derive(Clone, Debug, Default)]
pub struct Targets {
    pub objects: Vec<Object>,
    pub queries: Vec<Query>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Query {
    pub resource: ResourceRef,
    pub selector: Option<Selector>,
    /// `None` looks in every namespace.
    pub namespace: Option<String>,
}

/// `kind/name` or `kind`, where the kind is any name that kubectl takes: `sts`, `deployments.apps`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResourceRef {
    pub kind: String,
    pub name: Option<String>,
}

impl Targets {
    pub fn is_empty(&self) -> bool {
        self.objects.is_empty() && self.queries.is_empty()
    }
}

impl From<Vec<Object>> for Targets {
    fn from(objects: Vec<Object>) -> Self {
        Self { objects, queries: Vec::new() }
    }
}

impl Query {
    /// Whether an object of the right kind is among those that the query finds.
    pub fn selects(&self, object: &Object) -> bool {
        self.resource.name.as_ref().is_none_or(|name| name == object.name())
            && self.selector.as_ref().is_none_or(|selector| selector.matches(object))
            && self.namespace.as_deref().zip(object.namespace()).is_none_or(|(wanted, own)| wanted == own)
    }

    pub fn is_of_kind(&self, object: &Object, beside: &[&Object]) -> bool {
        Resources::of(beside).named(&self.resource.kind).is_some_and(|kind| kind.kind == object.kind_name())
    }

    /// Those of a source's objects that it finds, or whose pods or PVCs it finds. `None` for a kind that only a cluster knows.
    pub fn among<'o>(&self, objects: &[&'o Object]) -> Option<Vec<&'o Object>> {
        let (resources, name) = (Resources::of(objects), self.resource.name.as_deref());
        let kind = resources.named(&self.resource.kind)?;
        let makes_it = |object: &Object| match kind.known_kind() {
            Kind::Pod => object.pod_template().is_some_and(|pod| {
                name.is_none_or(|name| name.starts_with(&format!("{}-", object.name())))
                    && self.selector.as_ref().is_none_or(|selector| selector.matches_labels(pod.at("metadata.labels")))
            }),
            Kind::PersistentVolumeClaim => name.map_or(!object.items("spec.volumeClaimTemplates").is_empty(), |name| {
                object.pvc_ordinal(name).is_some()
            }),
            _ => false,
        };
        let is_found = |object: &&Object| match object.kind_name() == kind.kind {
            true => self.selects(object),
            false => self.namespace.as_deref() == object.namespace() && makes_it(object),
        };
        Some(objects.iter().copied().filter(is_found).collect())
    }
}

impl ResourceRef {
    /// Whether this is `kind/name` for the object, as far as spelling alone can tell.
    pub fn names(&self, object: &Object) -> bool {
        let kind = self.kind.split('.').next().unwrap_or_default().to_lowercase();
        let own = object.kind_name().to_lowercase();
        self.name.as_deref() == Some(object.name()) && (kind == own || kind.strip_suffix('s') == Some(&own))
    }
}

impl FromStr for ResourceRef {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let (kind, name) = text.split_once('/').map_or((text, None), |(kind, name)| (kind, Some(name)));
        let is_kind = !kind.is_empty() && kind.chars().all(|c| c.is_ascii_alphanumeric() || c == '.' || c == '-');
        let is_name = |name: &str| !matches!(name, "" | "." | "..") && !name.contains(['/', '%', ' ', '*', ',']);
        if !is_kind || !name.is_none_or(is_name) {
            return Err(format!("`{text}` is neither `kind/name` nor `kind`"));
        }
        Ok(Self { kind: kind.to_owned(), name: name.map(str::to_owned) })
    }
}

impl fmt::Display for ResourceRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.kind)?;
        self.name.iter().try_for_each(|name| write!(f, "/{name}"))
    }
}

impl fmt::Display for Query {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.resource)?;
        self.selector.iter().try_for_each(|selector| write!(f, " -l {selector}"))
    }
}
