use super::{Check, Guard};
use crate::explanation::Doc;
use crate::guard::scene::Scene;
use crate::guard::verdict::Verdict;
use crate::report::Failure;

pub const GUARD: Guard = Guard {
    name: "unfinished-swap",
    summary: "While a swap of volumes is half done, only the run that finishes it may start",
    doc: DOC,
    if_unknown: "The run is refused, if the release has data.",
    flags: &[],
    check: Check::Start(check),
};

const DOC: Doc = Doc {
    details: "
A restore, a clone and a migration each record their swap before they touch a PVC. The command that was cut short
finishes it when it is run again, and so does `doctor`.",
    why: "
In the middle of a swap a PVC may be missing. Another run would start the workload on a new, empty one.",
    example: "
A restore was killed, so the update is refused. The second command finishes the restore.

```text
$ kubectl lifecycle run update -f ./db -n data
$ kubectl lifecycle doctor db -n data --fix unfinished-swap
```",
};

fn check(scene: &Scene<'_>) -> Vec<Verdict> {
    if !scene.facts.touches_volumes() || scene.projection.volumes.finishes_swap {
        return Vec::new();
    }
    let (release, mut unknown) = (&scene.facts.history.id, Vec::new());
    let failure = match scene.snapshot.checkpoints(release).or_note(&mut unknown).and_then(|all| all.transfer) {
        Some(Err(failure)) => failure,
        Some(Ok(transfer)) if !transfer.is_swapped => {
            Failure::refused(format!("{} was cut short in the middle of its swap of volumes", transfer.title))
                .hint(format!("run that command again, or `{} --fix unfinished-swap`", release.command("doctor")))
        }
        _ => {
            let doubt = || "cannot tell whether a swap of volumes is half done".to_owned();
            return Vec::from_iter(Verdict::refuse_unless_known(&unknown, doubt));
        }
    };
    vec![Verdict::Refuse(failure)]
}

#[cfg(test)]
mod tests {
    use crate::guard::testing::*;

    #[test]
    fn verdicts() {
        let data = [pvc("data")];
        let rows = [
            (live([&swap_record(false)]).rendering(&data), None, "refuse: the restore of first was cut short"),
            (live([&swap_record(true)]).rendering(&data), None, ""),
            (live([]).rendering(&data).denying("Secret"), None, "refuse: cannot tell"),
            (live([]).denying("Secret"), None, ""),
        ];
        check_table(&super::GUARD, rows);
    }
}
