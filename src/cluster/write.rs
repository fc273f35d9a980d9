//! Changing objects. Every call is safe to repeat, so a lost reply does no harm.

use http::Method;
use serde_json::{Value, json};

use super::request::ApiRequest;
use super::{ApiError, ApiVerb, Cluster};
use crate::manifest::{Fields, Kind, Object, ObjectId, Secrets, keys};

const JSON: &str = "application/json";

#[derive(Clone, Copy, Debug)]
pub struct ApplyOptions<'a> {
    pub manager: &'a str,
    pub force: bool,
}

/// Proof that a write may be made. There are two kinds: a change that the guards have cleared, and a release's own
/// records and lock.
pub trait Authority {
    fn covers(&self, verb: ApiVerb, id: &ObjectId) -> bool;
}

/// The only way to change anything.
pub struct Writer<'a, A> {
    cluster: &'a Cluster,
    /// With none, every request is a dry run.
    authority: Option<&'a A>,
}

impl<A> Clone for Writer<'_, A> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<A> Copy for Writer<'_, A> {}

/// The authority of a dry run, which has no value.
pub enum NoAuthority {}

impl Authority for NoAuthority {
    fn covers(&self, _: ApiVerb, _: &ObjectId) -> bool {
        false
    }
}

#[derive(Clone, Debug)]
pub enum Patch {
    Merge(Value),
    Json(Value),
    /// A merge patch of the `status` subresource.
    Status(Value),
    /// Sets the replicas through the `scale` subresource.
    Scale(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Propagation {
    /// What the object owns goes after it.
    Background,
    /// What the object owns stays.
    Orphan,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DeleteOutcome {
    Gone,
    /// Accepted, and held up by finalizers or a grace period.
    Pending,
    /// Another object has the name now, and was left alone.
    Replaced,
}

impl<'a> ApplyOptions<'a> {
    pub fn by(manager: &'a str) -> Self {
        Self { manager, force: false }
    }

    pub fn forced(manager: &'a str) -> Self {
        Self { force: true, ..Self::by(manager) }
    }
}

impl Cluster {
    pub fn writer<'a, A: Authority>(&'a self, authority: &'a A) -> Writer<'a, A> {
        Writer { cluster: self, authority: Some(authority) }
    }

    /// A writer whose applies the server validates and does not store.
    pub fn dry_run(&self) -> Writer<'_, NoAuthority> {
        Writer { cluster: self, authority: None }
    }
}

impl<A: Authority> Writer<'_, A> {
    /// Server-side apply.
    pub async fn apply(self, object: &Object, options: ApplyOptions<'_>) -> Result<Object, ApiError> {
        let path = self.cluster.catalog().exact(object)?.path(&object.id());
        let request = ApiRequest::write(Method::PATCH, path, "application/apply-patch+yaml", object.json())
            .param("fieldManager", options.manager)
            .param("force", options.force)
            .dry_run(self.is_dry(ApiVerb::Patch, &object.id())?);
        self.cluster.send(&request).await.map_err(|error| without_secrets(error, object))?.parse()
    }

    /// Fails if the object exists. One that carries our [`keys::RUN`] annotation after a lost reply is our own.
    pub async fn create(self, object: &Object, options: ApplyOptions<'_>) -> Result<Object, ApiError> {
        let path = self.cluster.catalog().exact(object)?.collection(object.namespace());
        let request = ApiRequest::write(Method::POST, path, JSON, object.json());
        let request =
            request.param("fieldManager", options.manager).dry_run(self.is_dry(ApiVerb::Create, &object.id())?);
        match self.cluster.send_noting_repeats(&request).await {
            Ok(reply) => reply.parse(),
            Err((error, true)) if error.is_already_exists() => {
                let is_ours = |live: &Object| live.annotation(keys::RUN) == object.annotation(keys::RUN);
                self.cluster.get(&object.id()).await?.filter(is_ours).ok_or(error)
            }
            Err((error, _)) => Err(without_secrets(error, object)),
        }
    }

    pub async fn patch(self, id: &ObjectId, patch: Patch, options: ApplyOptions<'_>) -> Result<Object, ApiError> {
        const MERGE: &str = "application/merge-patch+json";
        let (subresource, content_type, body) = match patch {
            Patch::Merge(body) => ("", MERGE, body),
            Patch::Json(body) => ("", "application/json-patch+json", body),
            Patch::Status(body) => ("/status", MERGE, body),
            Patch::Scale(replicas) => ("/scale", MERGE, json!({"spec": {"replicas": replicas}})),
        };
        let path = self.cluster.catalog().serving(id)?.path(id) + subresource;
        let request =
            ApiRequest::write(Method::PATCH, path, content_type, &body).param("fieldManager", options.manager);
        let sent = self.cluster.send(&request.dry_run(self.is_dry(ApiVerb::Patch, id)?)).await;
        let mut patched = Object::from(body);
        patched.set(&["kind"], id.kind.as_str());
        sent.map_err(|error| without_secrets(error, &patched))?.parse()
    }

    /// Deletes the object `id` if it still has `uid`.
    pub async fn delete(self, id: &ObjectId, uid: &str, propagation: Propagation) -> Result<DeleteOutcome, ApiError> {
        self.delete_if(id, json!({"uid": uid}), propagation).await
    }

    /// Deletes the object only if nothing has changed it since it was read.
    pub async fn delete_unchanged(self, live: &Object) -> Result<DeleteOutcome, ApiError> {
        let preconditions = json!({"uid": live.uid(), "resourceVersion": live.resource_version()});
        self.delete_if(&live.id(), preconditions, Propagation::Background).await
    }

    /// Fails for a write that the authority does not cover.
    fn is_dry(self, verb: ApiVerb, id: &ObjectId) -> Result<bool, ApiError> {
        match self.authority {
            Some(authority) if !authority.covers(verb, id) => Err(ApiError::Unjudged(id.short())),
            authority => Ok(authority.is_none()),
        }
    }

    async fn delete_if(
        self,
        id: &ObjectId,
        preconditions: Value,
        propagation: Propagation,
    ) -> Result<DeleteOutcome, ApiError> {
        let policy = if propagation == Propagation::Orphan { "Orphan" } else { "Background" };
        let options = json!({"propagationPolicy": policy, "preconditions": preconditions});
        if self.is_dry(ApiVerb::Delete, id)? {
            return Err(ApiError::Unjudged(id.short()));
        }
        let send = async {
            let request =
                ApiRequest::write(Method::DELETE, self.cluster.catalog().serving(id)?.path(id), JSON, &options);
            self.cluster.send(&request).await?.parse::<Object>()
        };
        match send.await {
            Ok(reply) if reply.is_terminating() => Ok(DeleteOutcome::Pending),
            Ok(_) => Ok(DeleteOutcome::Gone),
            Err(error) if error.is_not_found() => Ok(DeleteOutcome::Gone),
            Err(error) if error.is_failed_precondition() => Ok(DeleteOutcome::Replaced),
            // A Namespace that is already terminating answers with a conflict.
            Err(error) if error.is_conflict() && id.known_kind() == Kind::Namespace => Ok(DeleteOutcome::Pending),
            Err(error) => Err(error),
        }
    }
}

/// The server quotes what it rejects, which for a Secret must not be shown.
fn without_secrets(mut error: ApiError, sent: &Object) -> ApiError {
    if let (ApiError::Status(status), "Secret") = (&mut error, sent.kind_name()) {
        let values = ["data", "stringData"].into_iter().filter_map(|field| sent.at(field).as_object()).flatten();
        let secrets = Secrets::default();
        for text in values.map(|(_, value)| value.unquoted()).filter(|text| text.len() > 3) {
            secrets.add(&text);
        }
        for text in status.causes.iter_mut().map(|(_, cause)| cause).chain([&mut status.message]) {
            *text = secrets.hide(text);
        }
    }
    error
}
