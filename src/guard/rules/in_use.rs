use super::{Check, Guard};
use crate::explanation::Doc;
use crate::guard::change::{Cause, Change, DeleteMode};
use crate::guard::leftovers::HookInquiry;
use crate::guard::scene::Scene;
use crate::guard::verdict::{Notice, Verdict};
use crate::health;
use crate::manifest::Fields;
use crate::manifest::references::Certainty;
use crate::manifest::uses::service_accounts_of;
use crate::manifest::{Kind, Object, ObjectId};
use crate::plan::Intent;
use crate::release::Ownership;
use crate::report::Failure;
use crate::snapshot::{Answer, Link};

pub const GUARD: Guard = Guard {
    name: "in-use",
    summary: "An object is kept while something that stays still uses it",
    doc: DOC,
    if_unknown: "A leftover hook or a purged password is kept, and the purge of a PVC is refused. Any other object is \
           deleted.",
    flags: &[],
    check: Check::Change(check),
};

const DOC: Doc = Doc {
    details: "
A Secret, ConfigMap, ServiceAccount, PVC, role or class is in use while a pod, a workload, a ServiceAccount,
an Ingress, a PV, a StorageClass, a binding or a custom resource names it. A purge of a PVC that is in use is
refused.

A step that names the object does delete it, unless a workload outside the release uses it.

`hooks clean` and `doctor --fix leftover-hooks` delete a hook only while `hooks list` would show it as
finished, failed or unused. A hook that you pick is deleted even if it is running or in use.",
    why: "
Running pods survive the loss of a Secret or a PVC, and fail only at their next restart. The outage then comes
long after its cause.",
    example: r#"
Another team's Deployment mounts a ConfigMap of `shop`. This deletes the rest of the release, and lists the
ConfigMap under "Keeps" with the name of that Deployment.

```text
$ kubectl lifecycle run delete --release shop -n shop
```"#,
};

fn check(change: &Change, scene: &Scene<'_>) -> Vec<Verdict> {
    let Some(delete) = change.as_delete().filter(|delete| !matches!(delete.mode, DeleteMode::DroppingFinalizers(_)))
    else {
        return Vec::new();
    };
    match (&delete.cause, change.id.known_kind()) {
        (Cause::Along { link, .. }, _) if !matches!(link, Link::Owned | Link::Retention) => Vec::new(),
        (_, Kind::PersistentVolumeClaim) if scene.purges_data() => mounted(&change.id, &delete.cause, scene),
        // A run with a source finishes a revision, and deletes hooks by their policy whatever their state.
        (Cause::Found, _) if scene.facts.plan.bundle.all_objects().next().is_none() => idle(&delete.object, scene),
        (Cause::LeftoverHook | Cause::Found | Cause::Purged, _) => leftover(&delete.object, scene),
        (Cause::Recorded | Cause::Named, _) => ordinary(&change.id, &delete.cause, scene),
        _ => Vec::new(),
    }
}

fn ordinary(id: &ObjectId, cause: &Cause, scene: &Scene<'_>) -> Vec<Verdict> {
    let Answer { mut found, unknown, not_checked } = scene.users_of(id, Certainty::Definite);
    found.retain(|user| !has_ended(user) && !goes_later(user, scene));
    let is_anothers =
        |user: &&Object| user.pod_template().is_some() && user.controller().is_none() && !scene.holds(user);
    let verdict = match (cause, found.iter().find(is_anothers), found.first()) {
        (_, Some(user), _) | (Cause::Recorded, _, Some(user)) => Some(Verdict::Keep(need(user, scene))),
        (_, _, user) => user.map(|user| Verdict::Allow(Notice::Detail(need(user, scene)))),
    };
    verdict.into_iter().chain(Verdict::not_checked([unknown, not_checked].concat())).collect()
}

/// `doctor` or `hooks clean` found the hook safe to delete, which must still be so.
fn idle(hook: &Object, scene: &Scene<'_>) -> Vec<Verdict> {
    let (own, may_go) = (scene.facts.release(), |other: &Object| scene.is_going(&other.id()));
    let inquiry =
        HookInquiry { snapshot: scene.snapshot, home: Some(&own.namespace), own_run: Some(own), may_go: &may_go };
    let (state, reason) = inquiry.state_of(hook, scene.facts.history.latest().map(|_| own));
    if state.is_safe() { Vec::new() } else { vec![Verdict::Keep(reason)] }
}

/// It cannot be made again from the source, so any sign of use counts.
fn leftover(hook: &Object, scene: &Scene<'_>) -> Vec<Verdict> {
    let mut answer = Answer::<()>::new();
    let mut user_of = |id: &ObjectId| {
        answer.absorb(scene.users_of(id, Certainty::Possible)).into_iter().find(|user| !has_ended(user))
    };
    let mut reason = user_of(&hook.id()).map(|user| need(&user, scene));
    // Another release's run of a hook with this name points it at that release's ServiceAccount.
    let written = scene.facts.manifests().get(&hook.id()).map(|manifest| Vec::from_iter(service_accounts_of(manifest)));
    let is_anothers = |service_account: &ObjectId| {
        written.as_ref().is_some_and(|own| !own.is_empty() && !own.contains(service_account))
    };
    if let Some(service_account) = service_accounts_of(hook)
        .find(|service_account| is_anothers(service_account) || user_of(service_account).is_some())
    {
        reason = Some(format!("it grants permissions to {}", scene.shown(&service_account)));
    }
    reason.map(Verdict::Keep).into_iter().chain(Verdict::keep_unless_known(answer.unknown)).collect()
}

/// A PVC that is deleted under a pod lingers, to be lost at that pod's next restart. A workload with no pod just now
/// would start again without its data.
fn mounted(pvc: &ObjectId, cause: &Cause, scene: &Scene<'_>) -> Vec<Verdict> {
    let Answer { found, unknown, .. } = scene.users_of(pvc, Certainty::Definite);
    let holds_it = |user: &&Object| match user.kind() {
        // A hook may delete it. If none does, the deletion waits for it.
        Kind::Pod if scene.projection.has_run_code => {
            matches!(scene.ownership(scene.controller_of(user).as_ref().unwrap_or(user)), Ownership::Other(_))
        }
        Kind::Pod => true,
        // A plan may stop its own workload to give it an empty volume. A prune has no such intent.
        _ => !user.kind().runs_once() && (!scene.holds(user) || user.is_kept() || *cause == Cause::Recorded),
    };
    let shown = scene.shown(pvc);
    if let Some(user) = found.iter().filter(holds_it).min_by_key(|user| user.kind() != Kind::Pod) {
        let failure =
            Failure::refused(format!("{shown} is in use by {}, which this run does not delete", user.id().short()));
        return vec![Verdict::Refuse(
            failure.hint("first delete that pod or workload, or keep the data with --keep-data"),
        )];
    }
    let (custom, workloads): (Vec<_>, Vec<_>) = unknown.into_iter().partition(|read| read.is_about(Kind::Other));
    let refusal = Verdict::refuse_unless_known(&workloads, || format!("cannot tell whether {shown} is in use"));
    refusal.into_iter().chain(Verdict::not_checked(custom)).collect()
}

fn has_ended(user: &Object) -> bool {
    user.kind().runs_once() && !health::is_running(user)
}

/// A delete takes the release's hooks, and with --purge its volumes, in later steps.
fn goes_later(user: &Object, scene: &Scene<'_>) -> bool {
    let controller = scene.controller_of(user);
    let top = controller.as_ref().unwrap_or(user);
    let is_own_hook = scene.is_leftover_hook(top) && scene.facts.manifests().contains_key(&top.manifest_id());
    let namespace = user.namespace().or(user.filled("spec.claimRef.namespace"));
    let is_purged = user.kind().is_data() && scene.purges_data() && namespace == Some(&scene.facts.release().namespace);
    scene.facts.phase.intent == Intent::Remove && (is_own_hook || is_purged)
}

fn need(user: &Object, scene: &Scene<'_>) -> String {
    let how = if user.kind().is_binding() { "grants" } else { "needs" };
    format!("{} {how} it", scene.shown(&user.id()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::guard::testing::*;
    use crate::manifest::Object;
    use crate::release::StatusCode::{Deployed, PendingInstall, Uninstalled};

    #[test]
    fn verdicts() {
        let (login, reader) = (object("Secret", "login"), workload("Deployment", "web").reading("login"));
        let (data_pvc, pod) = (pvc("a"), workload("Pod", "p").mounting("a"));
        let class = object("StorageClass", "fast").with("parameters", serde_json::json!({"csi.storage.k8s.io/provisioner-secret-name": "login", "csi.storage.k8s.io/provisioner-secret-namespace": "ns"}));
        let rows = [
            (live([&login]), delete(&login, Cause::LeftoverHook), ""),
            (live([&login, &reader]), delete(&login, Cause::LeftoverHook), "keep: deployment/web needs it"),
            (live([&login, &reader]), delete(&login, Cause::Named), "keep: deployment/web needs it"),
            (live([&login, &reader.clone().ours()]), delete(&login, Cause::Named), "tell: deployment/web needs it"),
            (live([&login, &class]), delete(&login, Cause::Recorded), "keep: storageclass/fast needs it"),
            (live([&login]).denying("Pod"), delete(&login, Cause::LeftoverHook), "keep: not checked"),
            (live([&login]).denying("Pod"), delete(&login, Cause::Recorded), "not checked"),
            (
                live([&data_pvc, &pod]).flag("purge"),
                delete(&data_pvc, Cause::Purged),
                "refuse: persistentvolumeclaim/a is in use",
            ),
            (live([&data_pvc]).flag("purge").denying("Pod"), delete(&data_pvc, Cause::Purged), "refuse: cannot tell"),
        ];
        check_table(&super::GUARD, rows);
    }

    #[test]
    fn a_hook_that_was_found_goes_only_while_it_is_idle() {
        let (login, reader) = (object("Secret", "login").hook(), workload("Deployment", "web").reading("login"));
        let (running, custom) = (workload("Job", "sync").hook(), object("Widget", "w").hook());
        let ended = running.clone().with("status.conditions", json!([{"type": "Complete", "status": "True"}]));
        let wait = json!([{"name": "wait", "command": ["kubectl", "wait", "--for=condition=complete", "job/sync"]}]);
        let waiter = workload("Deployment", "api").with("spec.template.spec.initContainers", wait);
        let role = object("Role", "r").hook();
        let binding = object("RoleBinding", "b").with("roleRef", json!({"kind": "Role", "name": "r"}));
        let other = |object: &Object, code| release("other", vec![object.clone()], code);
        let found = |hook| delete(hook, Cause::Found);
        let rows = [
            (live([&login]), found(&login), ""),
            (live([&login, &reader]), found(&login), "keep: deployment/web mounts or reads it"),
            (live([&login, &reader]), delete(&login, Cause::Picked), ""),
            (live([&login]).denying("Pod"), found(&login), "keep: not checked"),
            (live([&login]).denying(RECORDS), found(&login), "keep: not checked"),
            (live([&login]).beside(other(&reader, Deployed)), found(&login), "keep: deployment/web needs it, as"),
            (live([&login]).beside(other(&reader, Uninstalled)), found(&login), ""),
            (live([&login]).beside(other(&login, PendingInstall)), found(&login), "keep: its release is pending"),
            (live([&login]).recording([&login], PendingInstall), found(&login), ""),
            (live([&running]), found(&running), "keep: it has not ended"),
            (live([&ended]), found(&ended), ""),
            (live([&ended, &waiter]), found(&ended), "keep: deployment/api waits for it"),
            (live([&role, &binding]), found(&role), "keep: rolebinding/b grants it"),
            (live([&custom]), found(&custom), "keep: it takes effect just by being there"),
            (live([&custom]).rendering([&custom]), found(&custom), ""),
        ];
        check_table(&super::GUARD, rows);
    }
}
