use super::{Check, Guard};
use crate::explanation::Doc;
use crate::guard::change::{Cause, Change};
use crate::guard::scene::Scene;
use crate::guard::verdict::Verdict;
use crate::manifest::keys;
use crate::release::History;
use crate::release::Ownership;

pub const GUARD: Guard = Guard {
    name: "shared-hook",
    summary: "A leftover hook is kept if another installed release has the same hook",
    doc: DOC,
    if_unknown: "The hook is kept, unless it is in the release's namespace and only other namespaces cannot be read.",
    flags: &[],
    check: Check::Change(check),
};

const DOC: Doc = Doc {
    details: "
The guard searches the records of the releases in every namespace. A hook Job that carries this release's
ownership label is its own, and is deleted.",
    why: "
Helm does not label hooks with their release. Two releases of one chart share any hook that has a fixed name,
so cleaning up after one could break the other.",
    example: "
The releases `a` and `b` both have the hook ServiceAccount `migrator`. This deletes `a`, and keeps the
ServiceAccount for `b`.

```text
$ kubectl lifecycle run delete --release a -n shop
```",
};

fn check(change: &Change, scene: &Scene<'_>) -> Vec<Verdict> {
    let Some(delete) = change.as_delete().filter(|delete| matches!(delete.cause, Cause::LeftoverHook | Cause::Purged))
    else {
        return Vec::new();
    };
    let (hook, own) = (&delete.object, scene.facts.release());
    let is_labelled = change.live.as_ref().is_none_or(|live| scene.ownership(live) == Ownership::Ours);
    // A Job that has our ownership label is this release's own run of it.
    if hook.annotation(keys::HELM_HOOK).is_none() || hook.kind().runs_once() && is_labelled {
        return Vec::new();
    }
    let (mut elsewhere, mut unknown) = (Vec::new(), Vec::new());
    let everywhere = scene.snapshot.releases(None).or_note(&mut elsewhere);
    let releases = everywhere.or_else(|| scene.snapshot.releases(Some(&own.namespace)).or_note(&mut unknown));
    if hook.namespace() != Some(&own.namespace) {
        unknown.append(&mut elsewhere);
    }
    let reason = releases.and_then(|releases| {
        let is_other = |other: &&History| other.id != *own && other.is_installed();
        let shared = releases
            .recording(&hook.manifest_id())
            .find(is_other)
            .map(|other| format!("it is a hook of the release {} too", other.id.name));
        let damaged =
            releases.damaged().filter(is_other).find(|other| !is_labelled && other.id.namespace == own.namespace);
        shared.or(damaged.map(|other| format!("it may be a hook of {}, whose record cannot be read", other.id.name)))
    });
    [reason.map(Verdict::Keep), Verdict::keep_unless_known(unknown), Verdict::not_checked(elsewhere)]
        .into_iter()
        .flatten()
        .collect()
}

#[cfg(test)]
mod tests {
    use crate::guard::testing::*;
    use crate::release::StatusCode;

    #[test]
    fn verdicts() {
        let hook = object("ServiceAccount", "a").hook();
        let other = |code| release("other", vec![hook.clone()], code);
        let rows = [
            (live([&hook]), delete(&hook, Cause::LeftoverHook), ""),
            (
                live([&hook]).beside(other(StatusCode::Deployed)),
                delete(&hook, Cause::LeftoverHook),
                "keep: it is a hook of the release other",
            ),
            (live([&hook]).beside(other(StatusCode::Uninstalled)), delete(&hook, Cause::LeftoverHook), ""),
            (live([&hook]).denying(RECORDS), delete(&hook, Cause::LeftoverHook), "keep: not checked"),
        ];
        check_table(&super::GUARD, rows);
    }
}
