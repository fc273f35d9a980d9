use itertools::Itertools;

use super::needed::{ESCAPE, IGNORE_NEEDS, is_due};
use super::{Check, Guard};
use crate::cluster::ListScope;
use crate::explanation::Doc;
use crate::guard::others::Peers;
use crate::guard::scene::Scene;
use crate::guard::verdict::{Safeguard, Verdict};
use crate::manifest::data::finalizers_of;
use crate::manifest::{Fields, Object};
use crate::release::Ownership;
use crate::report::{Failure, abridge};
use crate::snapshot::{Read, Reason, Unknown};
use crate::stack::Contents;

pub const GUARD: Guard = Guard {
    name: "finalizer",
    summary: "A stack does not delete an operator while it has custom resources to finalize",
    doc: DOC,
    if_unknown: "Without permission to list the resources everywhere, only the stack's namespaces are checked. After \
           any other failure the run is refused.",
    flags: &[IGNORE_NEEDS],
    check: Check::Outcome(check),
};

const DOC: Doc = Doc {
    details: "
An operator is a release that has both a workload and CRDs. If it has only RoleBindings, only their namespaces
count. The operator waits for the resources that are being deleted, and stays for those that the run keeps. Any
other resource with a finalizer refuses the run.",
    why: "
Once its operator has gone, a resource with a finalizer can never be deleted, and nor can its namespace.",
    example: "
Someone created a resource of the stack's operator by hand, so this is refused until that resource is deleted.

```text
$ kubectl lifecycle run delete -e prod --yes
```",
};

/// Owner references can form a loop.
const MAX_OWNERS: usize = 8;

fn check(scene: &Scene<'_>) -> Vec<Verdict> {
    let Some((peers, own)) = scene.facts.others.peers.as_ref().filter(|_| is_due(scene)) else { return Vec::new() };
    let Some(Some(contents)) = peers.contents.get(*own) else { return Vec::new() };
    let mut unknown = Vec::new();
    let (mut leaving, mut kept, mut others) = (Vec::new(), Vec::new(), Vec::new());
    for object in held(contents, peers, scene, &mut unknown) {
        // The operator's own hooks may delete what no other release has.
        let may_go_by_hook = scene.projection.has_run_code && !matches!(scene.ownership(&object), Ownership::Other(_));
        let id = object.id();
        if scene.is_going(&id) || may_go_by_hook {
            continue;
        }
        if is_leaving(&object, scene, MAX_OWNERS) {
            leaving.push(object);
        } else if scene.facts.others.kept.contains(&id) || scene.facts.recorded.contains_key(&id) {
            kept.push(id.seen_from(""));
        } else {
            others.push(id.seen_from(""));
        }
    }

    let name = &scene.facts.history.id.name;
    let (forbidden, failed): (Vec<_>, Vec<_>) = unknown.into_iter().partition(|it| *it.reason() == Reason::Forbidden);
    let mut verdicts = Vec::from_iter(Verdict::not_checked(forbidden));
    verdicts.extend(Verdict::refuse_unless_known(&failed, || format!("cannot tell what {name} has to finalize")));
    if !others.is_empty() {
        let others = abridge(&others, 3);
        let message = format!("{name} cannot be deleted while it has to finalize {others}; nothing was changed");
        verdicts.push(Verdict::Refuse(Failure::refused(message).hint(format!("delete those first, {ESCAPE}"))));
    } else if !kept.is_empty() {
        verdicts.push(Verdict::Keep(format!("kept, to finalize {}", abridge(&kept, 3))));
    } else if !leaving.is_empty() {
        // What the operator's own objects own goes only with them.
        leaving.retain(|object| object.is_terminating() || scene.outlasts(object));
        verdicts.push(Verdict::Amend(Safeguard::AwaitGone(leaving)));
    }
    verdicts
}

/// Whether it is being deleted, or the garbage collector will come for it.
fn is_leaving(object: &Object, scene: &Scene<'_>, depth: usize) -> bool {
    let takes_it = |(id, uid)| match scene.live(&id) {
        Read::Known(Some(owner)) if owner.uid() == uid => depth > 0 && is_leaving(&owner, scene, depth - 1),
        Read::Known(_) => true,
        Read::Unknown(_) => false,
    };
    object.is_terminating() || scene.snapshot.owners_of(object).into_iter().any(takes_it)
}

/// The resources with a finalizer, of the kinds that the release defines and leaves, where its pods may act.
fn held(contents: &Contents, peers: &Peers, scene: &Scene<'_>, unknown: &mut Vec<Unknown>) -> Vec<Object> {
    if !contents.all().any(|object| object.kind().is_workload()) {
        return Vec::new();
    }
    let mut found = Vec::new();
    for crd in contents.definitions().filter(|crd| !scene.is_going(&crd.id())) {
        let served = scene.facts.catalog.preferred(crd.text("spec.group"), crd.text("spec.names.kind"));
        let Ok(resource) = served else { continue };
        let mut list = |namespace| {
            scene.snapshot.list(&ListScope::new(resource.clone(), namespace).metadata_only()).or_note(unknown)
        };
        let namespaces = match contents.reach() {
            Some(reach) => reach,
            None if let Some(everywhere) = list(None) => {
                found.extend(everywhere);
                continue;
            }
            None if !scene.snapshot.is_loaded() => continue,
            None => peers.all.iter().map(|peer| peer.release.namespace.as_str()).collect(),
        };
        found.extend(namespaces.into_iter().filter_map(|namespace| list(Some(namespace))).flatten());
    }
    found.retain(|object| finalizers_of(object).next().is_some());
    found.into_iter().unique_by(Object::id).collect()
}

#[cfg(test)]
mod tests {
    use std::rc::Rc;

    use crate::guard::testing::*;
    use crate::guard::{Others, Peers};
    use crate::manifest::Object;
    use crate::release::StatusCode;
    use crate::stack::Contents;

    #[test]
    fn verdicts() {
        let own = [workload("Deployment", "operator"), widget_crd("v1", "size")];
        let beside = |widget: &Object, is_kept: bool| {
            let contents = vec![Some(Contents::of(&chart("app", own.to_vec()), "test"))];
            let peers = Some((Rc::new(Peers { contents, ..Peers::default() }), 0));
            let others = Others { peers, kept: Vec::from_iter(is_kept.then(|| widget.id())), ..Others::default() };
            Trial { others, ..live([widget]).recording(&own, StatusCode::Deployed).phase("delete") }
        };
        let held = object("Widget", "w").with("metadata.finalizers", serde_json::json!(["example.com/hold"]));
        let rows = [
            (beside(&object("Widget", "w"), false), None, ""),
            (beside(&held, false), None, "refuse: app cannot be deleted while it has to finalize"),
            (beside(&held, false).flag("ignore-needs"), None, ""),
            (beside(&held, true), None, "keep: kept, to finalize"),
            (beside(&held.clone().terminating(), false), None, "amend: AwaitGone"),
            (beside(&held.clone().owned_by(&object("ConfigMap", "gone")), false), None, "amend: AwaitGone"),
            (beside(&held, false).denying("Widget"), None, "not checked"),
        ];
        check_table(&super::GUARD, rows);
    }
}
