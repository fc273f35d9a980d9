use super::{Rule, since};
use crate::doctor::{Checkup, Diagnosis, Fix, LoadedRelease};
use crate::explanation::Doc;
use crate::report::Severity;

pub const RULE: Rule = Rule {
    id: "stuck-pending",
    summary: "The newest revision is pending, which blocks every upgrade",
    doc: DOC,
    fixes: &["unlock", "finish", "roll-back"],
    check,
};

const DOC: Doc = Doc {
    details: "
The finding is an error, and shows each hook's recorded state beside its current state and its log. It is only
info while a run of this plugin holds the release's lock. Helm holds no lock, so first make sure that no
`helm` command is still running.

- `unlock` marks the revision failed and removes an expired lock. It touches no workload and no hook.
- `finish` waits for a hook Job that is still running, runs the hooks that have not succeeded, applies and
  prunes the revision's objects, waits, and marks the revision deployed. For a plan's release, run the same
  command again with `--resume` instead.
- `roll-back` returns to the last successful revision.",
    why: r#"
A client that is killed during an upgrade leaves its revision pending. Helm then refuses every later upgrade
with "another operation (install/upgrade/rollback) is in progress"."#,
    example: "
A CI job was cancelled during `helm upgrade`. Either unblock the release, or complete the upgrade:

```text
$ kubectl lifecycle doctor db -n data --fix stuck-pending
$ kubectl lifecycle doctor db -n data --fix stuck-pending --remedy finish
```",
};

fn check(checkup: &Checkup) -> Vec<Diagnosis> {
    checkup
        .loaded_releases()
        .filter(|loaded| loaded.code().is_pending())
        .map(|loaded| diagnose(checkup, loaded))
        .collect()
}

fn diagnose(checkup: &Checkup, loaded: &LoadedRelease) -> Diagnosis {
    let (status, revision) = (&loaded.version.status, loaded.version.revision());
    let headline = format!("revision {revision} has been {}{}", status.code, since(status.deployed));
    let record = loaded.history.latest().map(|latest| latest.head.id());
    if let Some(holder) = loaded.holder() {
        // If that run has only just died, `unlock` waits its lock out.
        let message = format!("{headline}, and {holder} holds its lock");
        return Diagnosis::new(Severity::Info, message).of(loaded).about(record).fixes([Fix::Unlock]);
    }
    let events = loaded.version.operation().events();
    let hooks = loaded
        .hooks
        .iter()
        .filter(|hook| hook.object.kind().runs_once() && events.iter().any(|event| hook.events.contains(event)));
    let diagnosis = Diagnosis::new(Severity::Error, format!("{headline}, which blocks every upgrade"))
        .of(loaded)
        .about(
            record
                .into_iter()
                .chain(hooks.clone().filter(|hook| loaded.run_of(hook).is_some()).map(|hook| hook.object.id())),
        )
        .evidence(hooks.flat_map(|hook| checkup.hook_evidence(loaded, hook)))
        .evidence([checkup.overview(loaded)])
        .fixes([Some(Fix::Unlock), checkup.finish(loaded), checkup.roll_back(loaded)].into_iter().flatten());
    match status.run {
        Some(_) => {
            diagnosis.advice("The run that left it has died. Run the same command with --resume to continue it")
        }
        None => diagnosis.advice("First make sure that no `helm` command is still running on it. Helm holds no lock, so this cannot be checked"),
    }
}
