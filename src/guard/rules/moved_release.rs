use super::released_volume::FRESH_VOLUME;
use super::{Check, Guard};
use crate::explanation::Doc;
use crate::guard::others::{LeftCopy, Others};
use crate::guard::permissions::Permissions;
use crate::guard::verdict::Verdict;
use crate::manifest::ObjectId;
use crate::report::{Failure, abridge};

pub const GUARD: Guard = Guard {
    name: "moved-release",
    summary: "A stack does not move or rename a release away from its data",
    doc: DOC,
    if_unknown: "The run is refused.",
    flags: &[FRESH_VOLUME],
    check: Check::Member(check),
};

const DOC: Doc = Doc {
    details: "
A release moves when the file gives it another namespace or context. It is renamed when it leaves the file, and a new
one has the same source. With or without data, the preview names the copy that stays behind.",
    why: "
The new release would start an empty database that looks healthy, while the old one runs on unseen.",
    example: "
The stack's `namespace` has changed, and `db` has a PVC in the old one. The first command is refused.

```text
$ kubectl lifecycle run update
$ kubectl lifecycle run update --fresh-volume
```",
};

fn check(others: &Others, permissions: &Permissions) -> Vec<Verdict> {
    let (name, mut verdicts) = (others.own_name(), Vec::new());
    for copy in &others.left_behind {
        let LeftCopy { release, context, data, is_certain } = &**copy;
        let old = format!("{} in the namespace {} (context {context})", release.name, release.namespace);
        let found = abridge(&data.found.iter().map(ObjectId::short).collect::<Vec<_>>(), 10);
        let with_data = if data.found.is_empty() { String::new() } else { format!(", with {found}") };
        let is = if *is_certain { "is" } else { "may be" };
        verdicts
            .push(Verdict::warn(format!("it is installed anew, and {old} {is} the copy that stays behind{with_data}")));
        if permissions.has(&FRESH_VOLUME) {
            continue;
        }
        if data.found.is_empty() {
            verdicts
                .extend(Verdict::refuse_unless_known(&data.unknown, || format!("{name} may leave data with {old}")));
            continue;
        }
        let mut failure = Failure::refused(format!("{name} would start empty, while {old} has the data: {found}"))
            .hint("to keep using the data, give the release its earlier name and place in the stack file")
            .hint(
                "to take the data along, run `checkpoint create --stop`, and install with `run init --from-checkpoint`",
            )
            .hint("--fresh-volume starts empty, and leaves that data where it is");
        if !is_certain {
            failure = failure.hint("if that release is another stack's, give this stack a `name` of its own");
        }
        verdicts.push(Verdict::Refuse(failure));
    }
    verdicts
}

#[cfg(test)]
mod tests {
    use crate::guard::LeftCopy;
    use crate::guard::testing::*;
    use crate::manifest::Kind;
    use crate::plan::ReleaseId;
    use crate::snapshot::Answer;

    fn leaving(old: &Trial) -> Trial {
        let mut data = Answer::new();
        let pvcs =
            old.ask(&Default::default(), |scene| scene.snapshot.list_kind(Kind::PersistentVolumeClaim, Some("ns")));
        data.found.extend(pvcs.or_note(&mut data.unknown).iter().flatten().map(|pvc| pvc.id()));
        let (release, mut trial) = (ReleaseId::new("db", "ns").unwrap(), live([]));
        trial.others.left_behind.push(LeftCopy { release, context: "test".into(), data, is_certain: true }.into());
        trial
    }

    #[test]
    fn verdicts() {
        let (full, denied) = (live([&pvc("data")]), live([]).denying("PersistentVolumeClaim"));
        let rows = [
            (live([]), None, ""),
            (leaving(&live([])), None, "tell: it is installed anew, and db in the namespace ns"),
            (leaving(&full), None, "refuse: the release would start empty, while db in the namespace ns"),
            (leaving(&full).flag("fresh-volume"), None, "tell"),
            (leaving(&denied), None, "refuse: the release may leave data"),
        ];
        check_table(&super::GUARD, rows);
    }
}
