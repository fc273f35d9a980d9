//! A delete spares the leftover hooks and the credentials that something else depends on. Helm marks no hook as a
//! release's, and two releases of one chart share those with fixed names.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::cluster::Scope;
use crate::engine::preview::Previewer;
use crate::health;
use crate::manifest::uses::{NAMEABLE, accounts_of, mentions, role_of};
use crate::manifest::{Kind, Object, ObjectId, needs};
use crate::release::{History, Ownership};
use crate::report::Result;

const WITH_PODS: [Kind; 6] =
    [Kind::Deployment, Kind::StatefulSet, Kind::DaemonSet, Kind::CronJob, Kind::Job, Kind::Pod];

/// Those of the `hooks` that must stay, each with the reason.
pub async fn find(cx: &Previewer<'_>, hooks: &[Object]) -> Result<BTreeMap<ObjectId, String>> {
    if hooks.is_empty() {
        return Ok(BTreeMap::new());
    }
    let scopes = scopes_of_users(cx, hooks);
    let (neighbours, users) = tokio::join!(
        History::survey(cx.cluster, Some(&cx.release.namespace)),
        cx.cluster.each(&scopes, |scope| cx.cluster.list(scope))
    );
    let mut needed = of_neighbours(cx, hooks, &neighbours?);
    let going: HashSet<_> = hooks.iter().map(Object::id).collect();
    let users = users
        .into_iter()
        .flatten()
        .flatten()
        .filter(|user| user.controller().is_none() && !cx.removed.contains(&user.id()));
    let (bindings, users): (Vec<_>, Vec<_>) =
        users.partition(|user| matches!(user.kind(), Kind::RoleBinding | Kind::ClusterRoleBinding));
    for user in users
        .iter()
        .filter(|user| !going.contains(&user.id()) && (!user.kind().runs_once() || health::is_running(user)))
    {
        let named = if user.kind() == Kind::Other { mentions(user) } else { Vec::new() };
        let used = needs::references(user).into_iter().map(|need| need.id).chain(named).filter(|id| going.contains(id));
        needed.extend(used.map(|id| (id, format!("{} needs it", user.id().short()))));
    }
    for binding in &bindings {
        // Another release's run of a hook with this name points it at that release's account.
        let written = hooks.iter().find(|hook| hook.id() == binding.id()).map(|hook| Vec::from_iter(accounts_of(hook)));
        let stays = |account: &ObjectId| {
            needed.contains_key(account) || written.as_ref().is_none_or(|own| !own.is_empty() && !own.contains(account))
        };
        let account =
            accounts_of(binding).find(stays).map(|account| format!("it grants rights to {}", cx.shown(&account)));
        needed.extend(account.map(|reason| (binding.id(), reason)));
        if written.is_none() || needed.contains_key(&binding.id()) {
            needed.insert(role_of(binding), format!("{} grants it", cx.shown(&binding.id())));
        }
    }
    Ok(needed.into_iter().filter(|(id, _)| going.contains(id)).collect())
}

fn scopes_of_users(cx: &Previewer<'_>, hooks: &[Object]) -> Vec<Scope> {
    let (catalog, home) = (cx.cluster.catalog(), Some(cx.release.namespace.as_str()));
    let has = |kinds: &[Kind]| hooks.iter().any(|hook| kinds.contains(&hook.kind()));
    let mut kinds = Vec::new();
    if has(&NAMEABLE) {
        kinds.extend(WITH_PODS.map(|kind| (catalog.of(kind), home)));
        kinds.push((catalog.preferred("networking.k8s.io", "Ingress"), home));
    }
    if has(&[Kind::ClusterRole, Kind::ClusterRoleBinding]) {
        kinds.extend([Kind::ClusterRoleBinding, Kind::RoleBinding].map(|kind| (catalog.of(kind), None)));
    } else if has(&[Kind::Role, Kind::RoleBinding]) {
        kinds.push((catalog.of(Kind::RoleBinding), home));
    }
    kinds.into_iter().filter_map(|(resource, namespace)| Some(Scope::new(resource.ok()?, namespace))).collect()
}

/// Those that another installed release records too, or may.
fn of_neighbours(cx: &Previewer<'_>, hooks: &[Object], neighbours: &[History]) -> HashMap<ObjectId, String> {
    let is_stamped = |hook: &Object| cx.live(&hook.id()).is_none_or(|live| cx.ownership(live) == Ownership::Ours);
    let mut needed = HashMap::new();
    for other in neighbours.iter().filter(|other| other.id != *cx.release && other.is_installed()) {
        let (name, theirs) = (&other.id.name, other.version(None).and_then(|version| version.hooks()).ok());
        let theirs: Option<HashSet<_>> =
            theirs.map(|hooks| cx.placed(hooks.iter().map(|hook| &hook.object)).iter().map(Object::id).collect());
        let reason = |hook: &Object| match &theirs {
            // A Job that bears our stamp is this release's own run of it.
            _ if hook.kind().runs_once() && is_stamped(hook) => None,
            Some(theirs) => {
                theirs.contains(&hook.manifest_id()).then(|| format!("it is a hook of the release {name} too"))
            }
            None => (!is_stamped(hook)).then(|| format!("it may be a hook of {name}, whose record cannot be read")),
        };
        needed.extend(hooks.iter().filter_map(|hook| Some((hook.id(), reason(hook)?))));
    }
    needed
}
