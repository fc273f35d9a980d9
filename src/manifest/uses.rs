//! How one object uses another, beyond what its pods [need](super::needs).

use std::collections::HashSet;

use serde_json::Value;

use super::{Fields, Kind, Object, ObjectId};

/// The ServiceAccounts that a binding grants its role to.
pub fn service_accounts_of(binding: &Object) -> impl Iterator<Item = ObjectId> {
    binding.items("subjects").iter().filter(|subject| subject.text("kind") == "ServiceAccount").map(|subject| {
        let namespace = subject.filled("namespace").or(binding.namespace()).unwrap_or_default();
        Kind::ServiceAccount.named(namespace, subject.text("name"))
    })
}

pub fn role_of(binding: &Object) -> ObjectId {
    match (binding.text("roleRef.kind"), binding.text("roleRef.name")) {
        ("Role", name) => Kind::Role.named(binding.namespace().unwrap_or_default(), name),
        (_, name) => Kind::ClusterRole.global(name),
    }
}

/// The kinds that are used by being named.
pub const NAMEABLE: [Kind; 3] = [Kind::Secret, Kind::ConfigMap, Kind::ServiceAccount];

/// What the object may name in fields whose meaning is not known here: an Ingress or an operator's resource in any,
/// a ServiceAccount in its lists of Secrets, and a program that reads through the API in its command line or variables.
pub fn mentions(user: &Object) -> Vec<ObjectId> {
    let (kinds, mut values) = match user.kind() {
        Kind::Other if user.kind_name() == "Ingress" => {
            (&NAMEABLE[..2], vec![user.at("spec"), user.at("metadata.annotations")])
        }
        Kind::Other => (&NAMEABLE[..], vec![user.at("spec")]),
        Kind::ServiceAccount => (&NAMEABLE[..1], vec![user.at("imagePullSecrets"), user.at("secrets")]),
        _ => (&NAMEABLE[..2], user.containers().flat_map(|one| [&one["command"], &one["args"], &one["env"]]).collect()),
    };
    let mut names = HashSet::new();
    while let Some(value) = values.pop() {
        match value {
            Value::Object(fields) => values.extend(fields.values()),
            Value::Array(items) => values.extend(items),
            Value::String(text) => names.extend(text.split(|c: char| !c.is_ascii_alphanumeric() && !"-.".contains(c))),
            _ => {}
        }
    }
    let named =
        |namespace| names.iter().flat_map(move |name| kinds.iter().map(move |kind| kind.named(namespace, name)));
    user.namespace().into_iter().flat_map(named).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::manifest::fixture;

    #[test]
    fn a_command_line_names_secrets_and_no_service_accounts() {
        let pod = fixture(
            "{apiVersion: v1, kind: Pod, metadata: {name: p},
              spec: {containers: [{command: [serve, '--tls=a,prod/b'], args: [kubectl get secret c -o yaml]}]}}",
        );
        let found = mentions(&pod);
        assert!(["a", "b", "c"].iter().all(|name| found.contains(&Kind::Secret.named("ns", name))));
        assert!(!found.contains(&Kind::ServiceAccount.named("ns", "a")));
    }
}
