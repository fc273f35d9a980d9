//! What the release's Roles and bindings allow each ServiceAccount.

use foldhash::HashMap;
use serde_json::Value;

use super::requests::{KubectlRequest, RequestScope};
use crate::manifest::uses::role_of;
use crate::manifest::waits::Index;
use crate::manifest::{Fields, Kind, Object, ObjectId};

/// Keyed by the name of the user or group that the API server knows a ServiceAccount by.
pub struct RbacPermissions<'a>(HashMap<String, Vec<Grant<'a>>>);

/// One binding, and its role.
#[derive(Clone, Debug)]
pub struct Grant<'a> {
    pub binding: ObjectId,
    pub role: ObjectId,
    /// `None` if the rules are not in the release.
    rules: Option<&'a [Value]>,
}

impl<'a> RbacPermissions<'a> {
    pub fn of(objects: &[&'a Object], index: &Index<'a>) -> Self {
        let mut grants = HashMap::<_, Vec<_>>::default();
        for binding in objects.iter().filter(|object| object.kind().is_binding()) {
            let (home, role) = (binding.namespace().unwrap_or_default(), role_of(binding));
            let defined = index.get(&role).filter(|role| role.at("aggregationRule").is_null());
            let grant = Grant { binding: binding.id(), role, rules: defined.map(|role| role.items("rules")) };
            for subject in binding.items("subjects") {
                let holder = match subject.text("kind") {
                    "ServiceAccount" => user(subject.filled("namespace").unwrap_or(home), subject.text("name")),
                    _ => subject.text("name").to_owned(),
                };
                grants.entry(holder).or_default().push(grant.clone());
            }
        }
        Self(grants)
    }

    pub fn grants(&self, service_account: &ObjectId) -> impl Iterator<Item = &Grant<'a>> {
        let namespace = service_account.namespace.as_deref().unwrap_or_default();
        let groups = [&format!("system:serviceaccounts:{namespace}"), "system:serviceaccounts", "system:authenticated"];
        let holders = groups.map(str::to_owned).into_iter().chain([user(namespace, &service_account.name)]);
        holders.filter_map(|holder| self.0.get(&holder)).flatten()
    }
}

impl Grant<'_> {
    /// What cannot be known is taken to be allowed.
    pub fn allows(&self, request: &KubectlRequest<'_>) -> bool {
        let reaches = self.binding.namespace.as_deref().is_none_or(|own| match request.reach {
            RequestScope::Namespace(namespace) => namespace == own,
            RequestScope::UnknownNamespace => true,
            // A Namespace counts as being inside itself.
            RequestScope::Cluster => request.resource.known_kind() == Kind::Namespace && request.name == Some(own),
        });
        let only_reads = matches!(request.verb, "get" | "list" | "watch") && request.resource.plural != "secrets";
        reaches
            && match self.rules {
                Some(rules) => rules.iter().any(|rule| rule_allows(rule, request)),
                None => only_reads || self.role != Kind::ClusterRole.global("view"),
            }
    }
}

fn rule_allows(rule: &Value, request: &KubectlRequest<'_>) -> bool {
    let lists = |field: &str, wanted: &str| rule.texts(field).iter().any(|listed| ["*", wanted].contains(listed));
    let names = rule.texts("resourceNames");
    lists("verbs", request.verb)
        && lists("apiGroups", &request.resource.group)
        && (lists("resources", &request.path())
            || request.subresource.is_some_and(|subresource| lists("resources", &format!("*/{subresource}"))))
        && (names.is_empty() || request.name.is_none_or(|name| names.contains(&name)))
}

fn user(namespace: &str, service_account: &str) -> String {
    format!("system:serviceaccount:{namespace}:{service_account}")
}
