use super::Rule;
use crate::doctor::hooks::HookRow;
use crate::doctor::{Checkup, Diagnosis, Fix, LoadedRelease};
use crate::explanation::Doc;
use crate::manifest::keys;
use crate::report::{Severity, count};

pub const RULE: Rule = Rule {
    id: "leftover-hooks",
    summary: "Hook objects remain after they have run, or after their release was deleted",
    doc: DOC,
    fixes: &["clean-hooks"],
    check,
};

const DOC: Doc = Doc {
    details: "
The finding is info for an installed release. It is a warning if the release is deleted, or if no release owns
the hooks. For an installed release that you name, it lists only Jobs and Pods. `hooks list` has the rest.

The fix `clean-hooks` deletes the hooks that have finished or that nothing uses. A hook that is running, is in
use or holds data is deleted only if you pick it in `hooks clean`.",
    why: "
Helm never removes hooks when it uninstalls, and does not label them with their release. Old Jobs,
credentials, RBAC permissions and even running Deployments pile up.",
    example: "
List what `helm uninstall` left in a namespace, then delete what is safe to delete:

```text
$ kubectl lifecycle hooks list -n data
$ kubectl lifecycle doctor -n data --fix leftover-hooks
```",
};

const MOST_SHOWN: usize = 10;

fn check(checkup: &Checkup) -> Vec<Diagnosis> {
    let mut rows = checkup.judged_leftovers();
    // A generated password has the mark of the run that made it, and a delete keeps it on purpose.
    rows.retain(|row| row.live.as_ref().is_none_or(|live| live.label(keys::CREDENTIALS).is_none()));
    let groups = rows.chunk_by(|a, b| a.owner == b.owner && (a.owner.is_some() || a.namespace == b.namespace));
    groups.filter_map(|group| diagnose(checkup, group)).collect()
}

fn diagnose(checkup: &Checkup, group: &[HookRow]) -> Option<Diagnosis> {
    let owner = group.first()?.owner.as_ref();
    let loaded = owner.and_then(|owner| checkup.loaded(owner));
    let is_installed = loaded.is_some_and(LoadedRelease::is_installed);
    // What an installed release still needs is part of it.
    let rows: Vec<_> = group.iter().filter(|row| row.state.is_safe() || !is_installed).collect();
    let hooks = count(rows.len(), "hook object");
    let (severity, message) = match owner {
        // Without the records, a release that is installed cannot be told from one that was deleted.
        _ if rows.is_empty() || !checkup.has_read_records() => return None,
        Some(_) if is_installed => (Severity::Info, format!("{hooks} left from its runs")),
        Some(owner) if loaded.is_some() || checkup.reach.covers(&owner.namespace) => {
            (Severity::Warning, format!("{hooks} left by the deleted release {}", owner.name))
        }
        Some(_) => return None,
        None => (Severity::Warning, format!("{hooks} that no release owns")),
    };
    let safe: Vec<_> = rows.iter().filter(|row| row.state.is_safe()).filter_map(|row| row.to_discard()).collect();
    let line = |row: &&HookRow| {
        format!("{}: {}", row.id.short(), row.to_discard().map(|found| found.reason).unwrap_or_default())
    };
    let has_others = safe.len() < rows.len();
    let diagnosis = Diagnosis::new(severity, message)
        .of(loaded)
        .about(rows.iter().map(|row| row.id.clone()))
        .within(checkup.reach.namespace())
        .evidence(rows.iter().take(MOST_SHOWN).map(line))
        .evidence((rows.len() > MOST_SHOWN).then(|| format!("and {} more", rows.len() - MOST_SHOWN)))
        .fixes((!safe.is_empty()).then_some(Fix::CleanHooks(safe)));
    Some(match has_others {
        true => diagnosis
            .advice("Hooks that are running, are in use or hold data are deleted only if you pick them in `hooks clean`, or name them with its --only"),
        false => diagnosis,
    })
}
