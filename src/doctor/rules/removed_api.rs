use std::collections::BTreeSet;

use super::Rule;
use crate::doctor::{Checkup, Diagnosis, Fix, LoadedRelease};
use crate::explanation::Doc;
use crate::manifest::{Object, ObjectId};
use crate::plan::ApiMove;
use crate::report::Severity;

pub const RULE: Rule = Rule {
    id: "removed-api",
    summary: "A release's record names an API version that the server no longer serves",
    doc: DOC,
    fixes: &["rewrite-record"],
    check,
};

const DOC: Doc = Doc {
    details: "
The finding is an error for a release that Helm stores, and otherwise a warning.

The fix `rewrite-record` changes `apiVersion` in the latest and the deployed record, and touches no object. A
kind that no longer exists is dropped from the record, after a confirmation. Correct the chart too, or the
next update names the old version again.",
    why: r#"
Helm reads the previous revision's manifest before it does anything. One removed version there blocks upgrade,
rollback and uninstall with "no matches for kind"."#,
    example: "
After the cluster was upgraded to 1.25, the record still names `policy/v1beta1`:

```text
$ kubectl lifecycle doctor db -n data --fix removed-api
```",
};

/// Where the kinds of the group `extensions` went.
const SUCCESSORS: [&str; 3] = ["apps", "networking.k8s.io", "policy"];

fn check(checkup: &Checkup) -> Vec<Diagnosis> {
    checkup.settled().filter_map(|loaded| diagnose(checkup, loaded)).collect()
}

/// `None` if the object's API is served, only does not answer, or comes with a CRD that the release makes.
pub fn move_of(checkup: &Checkup, loaded: &LoadedRelease, object: &Object) -> Option<ApiMove> {
    let (catalog, kind) = (checkup.snapshot.catalog(), object.kind_name());
    if catalog.exact(object).is_ok() || catalog.dead.iter().any(|dead| dead == object.api_version()) {
        return None;
    }
    let groups = [object.group()].into_iter().chain(SUCCESSORS.into_iter().filter(|_| object.group() == "extensions"));
    let to =
        groups.into_iter().find_map(|group| catalog.preferred(group, kind).ok()).map(|served| served.api_version());
    let is_own =
        || loaded.objects.iter().chain(loaded.hooks.iter().map(|hook| &hook.object)).any(|crd| crd.defines(object));
    (to.is_some() || !is_own()).then(|| ApiMove { kind: kind.to_owned(), from: object.api_version().to_owned(), to })
}

fn diagnose(checkup: &Checkup, loaded: &LoadedRelease) -> Option<Diagnosis> {
    // Helm upgrades from the deployed revision, which need not be the latest.
    let base = loaded.history.deployed().filter(|deployed| deployed.revision != loaded.version.revision());
    let base = base.and_then(|record| record.open().ok()?.objects().ok()).unwrap_or_default();
    let objects = loaded.objects.iter().chain(loaded.hooks.iter().map(|hook| &hook.object)).chain(&base);
    let found: BTreeSet<_> =
        objects.filter_map(|object| Some((move_of(checkup, loaded, object)?, object.id()))).collect();
    let moves: BTreeSet<_> = found.iter().map(|(moved, _)| moved.clone()).collect();
    let versions: BTreeSet<_> = moves.iter().map(|moved| moved.from.as_str()).collect();
    let versions = Some(Vec::from_iter(versions).join(" and ")).filter(|_| !moves.is_empty())?;
    let line = |(moved, id): &(ApiMove, ObjectId)| match &moved.to {
        Some(to) => format!("{} is recorded as {}; the server has it as {to}", id.short(), moved.from),
        None => format!("{} is recorded as {}; the server has no such kind any more", id.short(), moved.from),
    };
    let is_helms = loaded.version.store.is_helm();
    // Of the recorded hooks, only those of a delete run again.
    let is_over = |id: &ObjectId| {
        let mut hooks = loaded.hooks.iter().filter(|hook| hook.object.id() == *id).peekable();
        hooks.peek().is_some() && hooks.all(|hook| !hook.events.iter().any(|event| event.is_delete()))
    };
    let (severity, effect) = match is_helms && !found.iter().all(|(_, id)| is_over(id)) {
        true => (Severity::Error, ", so Helm can neither upgrade nor uninstall it"),
        false => (Severity::Warning, ""),
    };
    let diagnosis = Diagnosis::new(severity, format!("the record names {versions}, which is no longer served{effect}"))
        .of(loaded)
        .about(found.iter().map(|(_, id)| id.clone()))
        .evidence(found.iter().take(10).map(line))
        .fixes(is_helms.then(|| Fix::RewriteRecord(moves.iter().cloned().collect())))
        .advice("Correct the source as well, or the next update names it again");
    Some(
        match moves
            .iter()
            .any(|moved| moved.to.is_none() && moved.from.contains('.') && !moved.from.contains(".k8s.io"))
        {
            true => diagnosis.advice("If a CRD was deleted by mistake, install it again instead"),
            false => diagnosis,
        },
    )
}
