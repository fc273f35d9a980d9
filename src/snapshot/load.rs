//! The requests that fill a snapshot.

use std::rc::Rc;

use super::{ClusterSnapshot, Completeness, Listed, Read, Reason, Releases, Wanted, unknown_list};
use crate::cluster::{ApiError, Cluster, ListScope};
use crate::manifest::data::is_extension;
use crate::manifest::{Object, ObjectId};
use crate::release::History;
use crate::report::{FailureKind, Result};

impl ClusterSnapshot {
    /// The answer to a question, once everything that it asks for is loaded.
    pub async fn ask<T>(&mut self, cluster: &Cluster, question: impl Fn(&Self) -> T) -> Result<T> {
        loop {
            let answer = question(self);
            if !self.load(cluster).await? {
                return Ok(answer);
            }
        }
    }

    /// One round: fetches all that was asked for and missing. False if there was nothing.
    pub async fn load(&mut self, cluster: &Cluster) -> Result<bool> {
        if self.is_loaded() {
            return Ok(false);
        }
        let Wanted { objects, lists, releases } = self.take_wanted();
        let stubs: Vec<_> = objects.iter().map(|id| self.stub(id)).collect();
        let read_list = async |scope: &ListScope| list(cluster, scope, &|_| true).await.map(by_id);
        let read_releases = async |namespace: &Option<String>| {
            let histories = History::list_latest(cluster, namespace.as_deref()).await?;
            Ok(Rc::new(Releases::new(histories, self.catalog.clone())))
        };
        let (mut found, listed, histories) = tokio::join!(
            self.replies.get_all(cluster, &stubs),
            cluster.each(&lists, |scope| self.replies.lists.get(scope.clone(), read_list(scope))),
            cluster.each(&releases, |namespace| self.replies.releases.get(namespace.clone(), read_releases(namespace))),
        );
        for id in objects {
            let read = self.read_of(&id, found.remove(&id).transpose())?;
            self.related.insert(id, read);
        }
        for (scope, listed) in lists.into_iter().zip(listed) {
            self.store_list(scope, listed)?;
        }
        for (namespace, histories) in releases.into_iter().zip(histories) {
            match histories {
                Ok(releases) => _ = self.releases.insert(namespace, Read::Known(releases)),
                Err(failure) if failure.kind == FailureKind::Refused => self.deny_releases(namespace),
                Err(failure) => return Err(failure),
            }
        }
        Ok(true)
    }

    /// Reads those of the objects that have not been read yet, each at its own API version, and all that has been asked for.
    pub async fn read(&mut self, cluster: &Cluster, objects: &[Object]) -> Result<()> {
        let unread: Vec<_> = objects.iter().filter(|object| !self.named.contains_key(&object.id())).collect();
        let replies = self.replies.clone();
        let (mut found, loaded) = tokio::join!(replies.get_all(cluster, unread.iter().copied()), self.load(cluster));
        loaded?;
        for id in unread.into_iter().map(Object::id) {
            if !self.named.contains_key(&id) {
                let read = self.read_of(&id, found.remove(&id).transpose())?;
                self.named.insert(id, read);
            }
        }
        Ok(())
    }

    /// For a caller that has read the releases of a namespace, or of all, already.
    pub fn set_releases(&mut self, namespace: Option<String>, histories: Vec<History>) {
        self.releases.insert(namespace, Read::Known(Rc::new(Releases::new(histories, self.catalog.clone()))));
    }

    pub(super) fn take_wanted(&mut self) -> Wanted {
        self.drop_indexes(|completeness| completeness == Completeness::Partial);
        self.wanted.take()
    }

    pub(super) fn store_list(&mut self, scope: ListScope, listed: Result<Listed, ApiError>) -> Result<()> {
        let read = match listed {
            Ok(objects) => Read::Known(objects),
            // Its CRD has gone since discovery, or the kind keeps no objects.
            Err(error) if error.is_not_found() || error.code() == Some(405) => Read::Known(Rc::default()),
            Err(error) if ends_the_command(&error) => {
                return Err(error.during(format!("cannot list {}", scope.resource.plural)));
            }
            Err(error) => Read::Unknown(self.note_failure(unknown_list(&scope, Reason::from(&error)))),
        };
        self.lists.insert(scope, read);
        Ok(())
    }

    pub(super) fn read_of(
        &mut self,
        id: &ObjectId,
        got: Result<Option<Object>, ApiError>,
    ) -> Result<Read<Option<Object>>> {
        match got {
            Ok(live) => Ok(Read::Known(live)),
            Err(error) if ends_the_command(&error) && self.catalog.serving(id).is_ok() => {
                Err(error.during(format!("cannot read {}", id.short())))
            }
            Err(error) => Ok(Read::Unknown(self.note_failure(self.unknown_object(id, Reason::from(&error))))),
        }
    }

    fn stub(&self, id: &ObjectId) -> Object {
        let mut stub = Object::stub(id);
        self.catalog.serving(id).iter().for_each(|resource| stub.set(&["apiVersion"], resource.api_version()));
        stub
    }
}

pub(super) fn by_id(objects: Vec<Object>) -> Listed {
    Rc::new(objects.into_iter().map(|object| (object.id(), object)).collect())
}

/// A custom kind may have a conversion webhook that is down, which is not worth a minute's wait.
pub(super) async fn list(
    cluster: &Cluster,
    scope: &ListScope,
    wanted: &(dyn Fn(&Object) -> bool + Sync),
) -> Result<Vec<Object>, ApiError> {
    let scope = if is_extension(&scope.resource.group) { scope.clone().fail_fast() } else { scope.clone() };
    Ok(cluster.list_where(&scope, wanted).await?.0)
}

/// With no connection or no login, every other read would fail too.
fn ends_the_command(error: &ApiError) -> bool {
    matches!(error, ApiError::Unreachable(_) | ApiError::Broken(_) | ApiError::Login(_)) || error.code() == Some(401)
}
