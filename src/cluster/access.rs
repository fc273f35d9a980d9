//! Asks the server what the user may do.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use http::Method;
use serde_json::{Value, json};

use super::request::Request;
use super::{ApiError, Cluster, Resource};
use crate::manifest::Fields;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verb {
    Get,
    List,
    Create,
    Patch,
    Delete,
}

/// The right to do one thing to objects of one kind.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Right {
    verb: Verb,
    group: String,
    plural: String,
    subresource: &'static str,
    namespace: Option<String>,
    name: Option<String>,
}

impl Right {
    pub fn new(verb: Verb, resource: &Resource, namespace: Option<&str>, name: Option<&str>) -> Self {
        let namespace = namespace.filter(|_| resource.is_namespaced).map(str::to_owned);
        let (group, plural) = (resource.group.clone(), resource.plural.clone());
        Self { verb, group, plural, subresource: "", namespace, name: name.map(str::to_owned) }
    }

    #[must_use]
    pub fn on(self, subresource: &'static str) -> Self {
        Self { subresource, ..self }
    }

    pub fn is_to_volumes(&self) -> bool {
        self.plural == "persistentvolumes"
    }

    fn verb(&self) -> String {
        format!("{:?}", self.verb).to_lowercase()
    }
}

impl fmt::Display for Right {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let resource = format!("{}.{}", self.plural, self.group);
        let resource = format!("{}/{}", resource.trim_end_matches('.'), self.subresource);
        write!(f, "{} {}", self.verb(), resource.trim_end_matches('/'))?;
        self.namespace.iter().try_for_each(|namespace| write!(f, " in {namespace}"))
    }
}

impl Cluster {
    /// Those of `rights` that the user lacks, one for each verb and kind.
    ///
    /// A right to a whole kind settles all its names at once, so names are asked about only without it.
    pub async fn missing_rights(&self, rights: BTreeSet<Right>) -> Result<Vec<Right>, ApiError> {
        let mut by_kind = BTreeMap::<_, Vec<_>>::new();
        for right in rights {
            by_kind.entry(Right { name: None, ..right.clone() }).or_default().push(right);
        }
        let lacking = self.try_each(by_kind, async |(whole, named)| {
            let is_granted =
                self.may(&whole).await? || !self.try_each(&named, |right| self.may(right)).await?.contains(&false);
            Ok::<_, ApiError>((!is_granted).then_some(whole))
        });
        Ok(lacking.await?.into_iter().flatten().collect())
    }

    pub async fn may(&self, right: &Right) -> Result<bool, ApiError> {
        // The server treats a request for a Namespace as made within it.
        let within = if right.plural == "namespaces" { &right.name } else { &right.namespace };
        let review = json!({"spec": {"resourceAttributes": {
            "verb": right.verb(), "group": right.group, "resource": right.plural,
            "subresource": right.subresource, "namespace": within, "name": right.name,
        }}});
        let path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews".to_owned();
        match self.send(&Request::write(Method::POST, path, "application/json", &review).harmless()).await {
            Ok(reply) => Ok(reply.parse::<Value>()?.flag("status.allowed")),
            // Without the right to ask, the request itself will tell.
            Err(error) if error.is_forbidden() || error.is_not_found() => Ok(true),
            Err(error) => Err(error),
        }
    }
}
