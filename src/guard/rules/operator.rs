use super::{Check, Guard};
use crate::explanation::Doc;
use crate::guard::change::{Cause, Change};
use crate::guard::scene::Scene;
use crate::guard::verdict::{Notice, Verdict};
use crate::manifest::data::finalizers_of;
use crate::manifest::uses::{role_of, service_accounts_of};
use crate::manifest::{Fields, Kind, Object, ObjectId, needs};
use crate::plan::Intent;
use crate::snapshot::Unknown;

pub const GUARD: Guard = Guard {
    name: "operator",
    summary: "An operator stays for as long as a custom resource that it has to finalize is kept",
    doc: DOC,
    if_unknown: "The operator is kept.",
    flags: &[],
    check: Check::Change(check),
};

const DOC: Doc = Doc {
    details: "
The operator of a resource is each workload of the release whose roles cover the resource's group. If there is none
and the release has the CRD, it is every workload. Its bindings, Services and webhooks stay with it.

The guard is asked again after the pre-delete hooks. So a chart whose hook deletes its own resource is removed whole.",
    why: "
Without its operator the resource no longer works, and can never be deleted.",
    example: "
The first command keeps the release's database resource and its operator. The second deletes both, in that order.

```text
$ kubectl lifecycle run delete --release db -n data --yes
$ kubectl lifecycle run delete --release db -n data --purge --yes
```",
};

fn check(change: &Change, scene: &Scene<'_>) -> Vec<Verdict> {
    let Some(delete) = change.as_delete().filter(|delete| delete.cause == Cause::Recorded) else { return Vec::new() };
    let (object, mut unknown) = (&delete.object, Vec::new());
    if !(object.kind().is_workload()
        || object.kind() == Kind::Service
        || object.kind().is_binding()
        || is_webhook(object))
    {
        return Vec::new();
    }
    for resource in kept_resources(scene, &mut unknown) {
        let operators = operators_of(&resource, scene);
        // One that the run goes on with can finalize it too.
        let is_replaced =
            scene.facts.phase.intent != Intent::Remove && operators.iter().any(|it| scene.facts.is_wanted(&it.id()));
        if is_replaced || !operators.iter().any(|operator| belongs_to(object, operator, scene)) {
            continue;
        }
        let shown = scene.shown(&resource.id());
        return vec![match scene.awaits_hooks() {
            true => Verdict::Allow(Notice::Detail(format!("it stays if the hooks leave {shown}"))),
            false => Verdict::Keep(format!("it is needed to finalize {shown}")),
        }];
    }
    Vec::from_iter(Verdict::keep_unless_known(unknown))
}

/// The live resources with a finalizer that leave the release, and are not deleted.
fn kept_resources(scene: &Scene<'_>, unknown: &mut Vec<Unknown>) -> Vec<Object> {
    let (facts, mut kept) = (scene.facts, Vec::new());
    for id in facts.recorded_resources() {
        if (facts.phase.intent == Intent::Remove || !facts.is_wanted(id)) && !scene.is_going(id) {
            let live = scene.live(id).or_note(unknown).flatten();
            kept.extend(live.filter(|live| finalizers_of(live).next().is_some()));
        }
    }
    kept
}

fn operators_of<'s>(resource: &Object, scene: &Scene<'s>) -> Vec<&'s Object> {
    let manifests = scene.facts.manifests();
    let covers =
        |rule: &serde_json::Value| rule.texts("apiGroups").iter().any(|it| [resource.group(), "*"].contains(it));
    // A role that is not the release's own, such as cluster-admin, may allow anything.
    let may_act = |role: ObjectId| manifests.get(&role).is_none_or(|role| role.items("rules").iter().any(covers));
    let is_operator =
        |workload: &&Object| manifests.values().any(|binding| binds(binding, workload) && may_act(role_of(binding)));
    let workloads = || manifests.values().filter(|object| object.kind().is_workload());
    let operators: Vec<_> = workloads().filter(is_operator).collect();
    let is_defined = manifests.values().any(|crd| crd.defines(resource))
        || crate::release::shipped_crds(scene.facts.draft).any(|crd| crd.defines(resource));
    if operators.is_empty() && is_defined { workloads().collect() } else { operators }
}

fn belongs_to(object: &Object, operator: &Object, scene: &Scene<'_>) -> bool {
    let serves = |service: &Object| {
        service.namespace() == operator.namespace()
            && service.pod_selector().is_some_and(|it| it.matches_pods_of(operator))
    };
    let calls = |webhook: &serde_json::Value| {
        let id = Kind::Service
            .named(webhook.text("clientConfig.service.namespace"), webhook.text("clientConfig.service.name"));
        scene.facts.manifests().get(&id).is_some_and(serves)
    };
    object.id() == operator.id()
        || object.kind() == Kind::Service && serves(object)
        || binds(object, operator)
        || is_webhook(object) && object.items("webhooks").iter().any(calls)
}

fn binds(binding: &Object, workload: &Object) -> bool {
    binding.kind().is_binding()
        && service_accounts_of(binding).any(|subject| subject == needs::service_account_of(workload))
}

fn is_webhook(object: &Object) -> bool {
    matches!(object.kind(), Kind::MutatingWebhookConfiguration | Kind::ValidatingWebhookConfiguration)
}

#[cfg(test)]
mod tests {
    use crate::guard::testing::*;
    use crate::plan::Phase;
    use crate::release::StatusCode;

    #[test]
    fn verdicts() {
        let ([deployment, _, role, binding], web) = (operator("a"), workload("Deployment", "web"));
        let (held, plain) = (object("Database", "a").finalized(), object("Database", "a"));
        let with = |resource| {
            let objects = [&deployment, &role, &binding, &web, resource];
            live(objects).recording(objects, StatusCode::Deployed).phase(Phase::DELETE)
        };
        let rows = [
            (with(&held), delete(&deployment, Cause::Recorded), "keep: it is needed to finalize database/a"),
            (with(&held), delete(&binding, Cause::Recorded), "keep: it is needed to finalize database/a"),
            (with(&held), delete(&web, Cause::Recorded), ""),
            (with(&held), delete(&deployment, Cause::Named), ""),
            (with(&plain), delete(&deployment, Cause::Recorded), ""),
            (with(&plain).denying("Database"), delete(&deployment, Cause::Recorded), "keep: not checked"),
        ];
        check_table(&super::GUARD, rows);
    }
}
