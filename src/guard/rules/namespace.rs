use super::{Check, Guard};
use crate::explanation::Doc;
use crate::guard::change::{Cause, Change, DeleteMode, Operation};
use crate::guard::permissions::Flag;
use crate::guard::scene::Scene;
use crate::guard::verdict::{Safeguard, Verdict};
use crate::manifest::Kind;
use crate::plan::Intent;
use crate::release::Ownership;
use crate::report::Failure;
use crate::report::abridge;
use crate::snapshot::Link;

pub const GUARD: Guard = Guard {
    name: "namespace",
    summary: "The release's namespace is created only on request, and deleted only by `run delete --purge`",
    doc: DOC,
    if_unknown: "",
    flags: &[CREATE_NAMESPACE],
    check: Check::Change(check),
};

const DOC: Doc = Doc {
    details: "
If the release defines its own namespace, that is deleted last. A purge keeps a Namespace that holds anything
which the release did not create.",
    why: "
A typo in `-n` should not install a second copy of the application. Deleting a namespace deletes everything in
it, including the release's records and other people's objects.",
    example: "
The namespace `shop` does not exist, so the first command is refused.

```text
$ kubectl lifecycle run init -f ./shop -n shop
$ kubectl lifecycle run init -f ./shop -n shop --create-namespace
```",
};

pub const CREATE_NAMESPACE: Flag = Flag::new("create-namespace", "Create the release's namespace if it is missing");

fn check(change: &Change, scene: &Scene<'_>) -> Vec<Verdict> {
    let (name, phase) = (&change.id.name, scene.facts.phase);
    let delete = match &change.operation {
        Operation::CreateNamespace if scene.allows(&CREATE_NAMESPACE) => {
            return vec![Verdict::remark(format!("creating the namespace {name}"))];
        }
        Operation::CreateNamespace => {
            let failure = Failure::refused(format!("the namespace {name} does not exist"));
            return vec![Verdict::Refuse(failure.hint("add --create-namespace, or choose another with -n"))];
        }
        Operation::Delete(delete)
            if change.id.known_kind() == Kind::Namespace && delete.mode == DeleteMode::WithDependents =>
        {
            delete
        }
        _ => return Vec::new(),
    };
    let held = if delete.cause.insists() { Vec::new() } else { scene.taken_along(change).found };
    let foreign =
        held.iter().filter(|one| one.link == Link::Content && scene.ownership(&one.object) != Ownership::Ours);
    let foreign: Vec<_> = foreign.map(|one| one.object.id().short()).collect();
    if !foreign.is_empty() {
        return vec![Verdict::Keep(format!(
            "it holds {}, which the release is not known to have made",
            abridge(&foreign, 3)
        ))];
    }
    if *name != scene.facts.release().namespace {
        return Vec::new();
    }
    if phase.intent == Intent::Remove && !matches!(delete.cause, Cause::Along { .. }) {
        return vec![Verdict::Amend(Safeguard::GoLast)];
    }
    let failure =
        Failure::refused(format!("{} deletes the namespace {name}, which holds the release's records", phase.name));
    vec![Verdict::Refuse(failure.hint("only `run delete --purge` can delete it"))]
}

#[cfg(test)]
mod tests {
    use crate::guard::testing::*;

    #[test]
    fn verdicts() {
        let (own, stranger) = (object("Namespace", "ns").ours(), object("ConfigMap", "a"));
        let rows = [
            (live([]), change(&own, false, Operation::CreateNamespace), "refuse: the namespace ns does not exist"),
            (live([]).flag("create-namespace"), change(&own, false, Operation::CreateNamespace), "tell: creating"),
            (live([&own]), delete(&own, Cause::Named), "refuse: update deletes the namespace"),
            (live([&own]).phase("delete"), delete(&own, Cause::Purged), "amend: GoLast"),
            (live([&own, &stranger]).phase("delete"), delete(&own, Cause::Purged), "keep: it holds configmap/a"),
        ];
        check_table(&super::GUARD, rows);
    }
}
