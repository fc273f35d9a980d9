//! The Secrets that well-known operators make from their resources.

use crate::manifest::{Fields, Kind, Object, ObjectId};

pub fn made_for(resource: &Object) -> Option<ObjectId> {
    let id = (resource.kind() == Kind::Other).then(|| resource.id())?;
    let name = match (id.group.as_str(), id.kind.as_str()) {
        ("cert-manager.io", "Certificate") => resource.filled("spec.secretName")?,
        ("external-secrets.io", "ExternalSecret") => resource.filled("spec.target.name").unwrap_or(&id.name),
        ("bitnami.com", "SealedSecret") => &id.name,
        _ => return None,
    };
    Some(Kind::Secret.named(id.namespace.as_deref()?, name))
}
