//! What a release will need of the objects in the cluster, as its latest record shows.

use crate::cluster::Catalog;
use crate::manifest::uses::{role_of, service_accounts_of};
use crate::manifest::{Object, ObjectId, needs};
use crate::plan::{Hook, HookEvent, ReleaseOperation};
use crate::release::History;
use crate::report::Result;

pub struct RecordedNeed {
    pub user: ObjectId,
    /// The event at which the user runs, if it is a hook.
    pub event: Option<HookEvent>,
}

/// Each with the object that is needed.
pub(super) fn needs_of(history: &History, catalog: &Catalog) -> Result<Vec<(ObjectId, RecordedNeed)>> {
    let (version, namespace, is_installed) = (history.version(None)?, &history.id.namespace, history.is_installed());
    let mut all = Vec::new();
    // A workload that is missing now needs its hooks once it is applied again.
    if is_installed {
        for user in catalog.placed(version.objects()?, namespace).iter().filter(|user| !user.kind().runs_once()) {
            for need in needs::references(user) {
                all.push((need.id, RecordedNeed { user: user.id(), event: None }));
            }
        }
    }

    // A hook that an upgrade, a test or a delete will run may need what only the install made.
    let mut hooks = version.hooks()?;
    for hook in &mut hooks {
        catalog.place(&mut hook.object, namespace);
    }
    let is_to_come = |event: &&HookEvent| match is_installed {
        true => !ReleaseOperation::Install.events().contains(event),
        false => **event == HookEvent::PostDelete && version.owes_post_delete(),
    };
    let is_remade = |id: &ObjectId, event: HookEvent| {
        let events = [event, event.pair().filter(|_| is_installed).map_or(event, |[pre, _]| pre)];
        hooks.iter().any(|hook| hook.object.id() == *id && events.iter().any(|event| hook.events.contains(event)))
    };
    for hook in hooks.iter().filter(|hook| hook.object.pod_template().is_some()) {
        let needed = needed_by(&hook.object, &hooks);
        for event in hook.events.iter().filter(is_to_come) {
            for id in needed.iter().filter(|id| !is_remade(id, *event)) {
                all.push((id.clone(), RecordedNeed { user: hook.object.id(), event: Some(*event) }));
            }
        }
    }
    Ok(all)
}

/// What a hook's pods refer to, and the hooks that give their ServiceAccount its RBAC permissions.
fn needed_by(job: &Object, hooks: &[Hook]) -> Vec<ObjectId> {
    let mut needed: Vec<_> = needs::references(job).into_iter().map(|need| need.id).collect();
    for binding in hooks.iter().map(|hook| &hook.object) {
        if service_accounts_of(binding).any(|service_account| needed.contains(&service_account)) {
            needed.extend([binding.id(), role_of(binding)]);
        }
    }
    needed
}
