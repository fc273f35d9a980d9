//! Asks the server what the user may do.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use http::Method;
use k8s_openapi::api::authorization::v1::{ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec};
use serde_json::{Value, json};

use super::request::ApiRequest;
use super::{ApiError, Catalog, Cluster};
use crate::manifest::{ApiResource, Fields, ObjectId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum ApiVerb {
    Get,
    List,
    Create,
    Patch,
    Delete,
}

/// The permission to do one thing to objects of one kind.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RbacPermission {
    verb: ApiVerb,
    group: String,
    plural: String,
    subresource: &'static str,
    namespace: Option<String>,
    name: Option<String>,
}

/// Whether a ServiceAccount may do something, in RBAC's words.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct AccessQuestion {
    pub service_account: ObjectId,
    pub verb: String,
    pub group: String,
    /// With its subresource, as in `pods/log`.
    pub resource: String,
    pub namespace: Option<String>,
}

impl fmt::Display for AccessQuestion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.verb, format!("{}.{}", self.resource, self.group).trim_end_matches('.'))?;
        self.namespace.iter().try_for_each(|namespace| write!(f, " in {namespace}"))
    }
}

impl RbacPermission {
    pub fn new(verb: ApiVerb, resource: &ApiResource, namespace: Option<&str>, name: Option<&str>) -> Self {
        let namespace = namespace.filter(|_| resource.is_namespaced).map(str::to_owned);
        let (group, plural) = (resource.group.clone(), resource.plural.clone());
        Self { verb, group, plural, subresource: "", namespace, name: name.map(str::to_owned) }
    }

    /// `None` for a kind that is not served.
    pub fn of(verb: ApiVerb, id: &ObjectId, catalog: &Catalog) -> Option<Self> {
        let name = Some(id.name.as_str()).filter(|name| !name.is_empty() && verb != ApiVerb::List);
        Some(Self::new(verb, &*catalog.serving(id).ok()?, id.namespace.as_deref(), name))
    }

    #[must_use]
    pub fn on(self, subresource: &'static str) -> Self {
        Self { subresource, ..self }
    }

    pub fn is_for_pvs(&self) -> bool {
        self.plural == "persistentvolumes"
    }
}

impl fmt::Display for RbacPermission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let resource = format!("{}.{}", self.plural, self.group);
        let resource = format!("{}/{}", resource.trim_end_matches('.'), self.subresource);
        write!(f, "{} {}", self.verb, resource.trim_end_matches('/'))?;
        self.namespace.iter().try_for_each(|namespace| write!(f, " in {namespace}"))
    }
}

impl Cluster {
    /// Those of `permissions` that the user lacks, one for each verb and kind.
    ///
    /// A permission for a whole kind settles all its names at once, so names are asked about only without it.
    pub async fn missing_permissions(
        &self,
        permissions: BTreeSet<RbacPermission>,
        may: &impl AsyncFn(&RbacPermission) -> Result<bool, ApiError>,
    ) -> Result<Vec<RbacPermission>, ApiError> {
        let mut by_kind = BTreeMap::<_, Vec<_>>::new();
        for permission in permissions {
            by_kind.entry(RbacPermission { name: None, ..permission.clone() }).or_default().push(permission);
        }
        let lacking = self.try_each(by_kind, async |(whole, named)| {
            let is_granted =
                may(&whole).await? || !self.try_each(&named, |permission| may(permission)).await?.contains(&false);
            Ok::<_, ApiError>((!is_granted).then_some(whole))
        });
        Ok(lacking.await?.into_iter().flatten().collect())
    }

    /// Within a namespace, its `admin` role is enough to ask.
    pub async fn allows(&self, question: &AccessQuestion) -> Result<bool, ApiError> {
        let AccessQuestion { service_account, verb, group, resource, namespace } = question;
        let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
        let home = service_account.namespace.as_deref().unwrap_or_default();
        let kind = if namespace.is_some() { "LocalSubjectAccessReview" } else { "SubjectAccessReview" };
        let review = json!({"metadata": {"namespace": namespace}, "spec": {
            "user": format!("system:serviceaccount:{home}:{}", service_account.name),
            "groups": ["system:authenticated", "system:serviceaccounts", format!("system:serviceaccounts:{home}")],
            "resourceAttributes":
                {"verb": verb, "group": group, "resource": resource, "subresource": subresource, "namespace": namespace},
        }});
        let path = self.catalog().preferred("authorization.k8s.io", kind)?.collection(namespace.as_deref());
        let reply = self.send(&ApiRequest::write(Method::POST, path, "application/json", &review).harmless()).await?;
        Ok(reply.parse::<Value>()?.flag("status.allowed"))
    }

    pub async fn may(&self, permission: &RbacPermission) -> Result<bool, ApiError> {
        // The server treats a request for a Namespace as made within it.
        let within = if permission.plural == "namespaces" { &permission.name } else { &permission.namespace };
        let attributes = ResourceAttributes {
            verb: Some(permission.verb.to_string()),
            group: Some(permission.group.clone()),
            resource: Some(permission.plural.clone()),
            subresource: Some(permission.subresource.to_owned()),
            namespace: within.clone(),
            name: permission.name.clone(),
            ..ResourceAttributes::default()
        };
        let spec = SelfSubjectAccessReviewSpec { resource_attributes: Some(attributes), ..Default::default() };
        let review = json!(SelfSubjectAccessReview { spec, ..Default::default() });
        let path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews".to_owned();
        match self.send(&ApiRequest::write(Method::POST, path, "application/json", &review).harmless()).await {
            Ok(reply) => Ok(reply.parse::<SelfSubjectAccessReview>()?.status.is_some_and(|status| status.allowed)),
            // Without the permission to ask, the request itself will tell.
            Err(error) if error.is_forbidden() || error.is_not_found() => Ok(true),
            Err(error) => Err(error),
        }
    }
}
