//! What a step's targets find in the cluster right now.

use itertools::Itertools;

use crate::cluster::{Cluster, ListScope};
use crate::manifest::Object;
use crate::plan::{Query, Targets};
use crate::report::Result;

/// Where a query looks. `None` if the server does not serve its kind.
pub fn scope_of(cluster: &Cluster, query: &Query) -> Option<ListScope> {
    let resource = cluster.catalog().named(&query.resource.kind).ok()?;
    let scope = ListScope::new(resource, query.namespace.as_deref()).labelled(query.selector.clone());
    Some(query.resource.name.iter().fold(scope, |scope, name| scope.named(name)))
}

pub async fn find(cluster: &Cluster, query: &Query) -> Result<Vec<Object>> {
    let Some(scope) = scope_of(cluster, query) else { return Ok(Vec::new()) };
    match cluster.list(&scope).await {
        Err(error) if error.is_not_found() => Ok(Vec::new()),
        listed => listed.map_err(|error| error.during(format!("cannot look for {query}"))),
    }
}

/// The live objects that the targets name or find.
pub async fn find_all(cluster: &Cluster, targets: &Targets) -> Result<Vec<Object>> {
    let mut named = cluster.get_all(&targets.objects).await;
    let mut found =
        targets.objects.iter().filter_map(|object| named.remove(&object.id())).collect::<Result<Vec<_>, _>>()?;
    found.extend(cluster.try_each(&targets.queries, |query| find(cluster, query)).await?.concat());
    Ok(found.into_iter().unique_by(Object::id).collect())
}
