use super::data::on_data;
use super::{Check, Guard};
use crate::explanation::Doc;
use crate::guard::change::Change;
use crate::guard::scene::Scene;
use crate::guard::verdict::Verdict;
use crate::manifest::data::DataRisk;

pub const GUARD: Guard = Guard {
    name: "password",
    summary: "A Secret that may hold a generated password is kept for as long as the data that it opens",
    doc: DOC,
    if_unknown: "The Secret is kept.",
    flags: &[],
    check: Check::Change(check),
};

const DOC: Doc = Doc {
    details: r#"
The guard covers a Secret that a pod or a custom resource with data reads, or did read in a stored revision.
A value that a chart seems to have generated stays with any data of its release, whichever workload reads it.
Even a purge keeps the Secret if the PVC stays. To exempt a Secret, annotate it
`kubectl-lifecycle.dev/data: "false"`."#,
    why: "
Many charts generate a password at install time, and the database stores it on its PVC. If the PVC survives an
uninstall and the Secret does not, a reinstall generates a new password that the database rejects.",
    example: r#"
This keeps the database's PVC, and with it the Secret that holds its password. The preview lists both under
"Keeps".

```text
$ kubectl lifecycle run delete --release db -n data
```"#,
};

fn check(change: &Change, scene: &Scene<'_>) -> Vec<Verdict> {
    // The value that a successor brings is judged as a change of key.
    let Some(delete) =
        change.as_delete().filter(|delete| !delete.cause.has_successor() && !delete.cause.is_contained())
    else {
        return Vec::new();
    };
    let secret = &delete.object;
    if !scene.may_be_generated(secret) && DataRisk::of(secret) != Some(DataRisk::Credentials) {
        return Vec::new();
    }
    let mut answer = scene.opened_by(secret);
    if answer.found.is_empty() && !scene.purges_data() {
        answer.found = answer.absorb(scene.snapshot.released_pvs_opened_by(secret, scene.facts));
    }
    let kept = answer.found.iter().find(|data| data.is_kept());
    let verdict = match kept.or(answer.found.first()) {
        Some(data) => {
            let what = format!("it may hold the password of {}", scene.shown(&data.id()));
            let is_asked_for = delete.cause.insists() && kept.is_none();
            Some(if is_asked_for {
                on_data(change, &delete.cause, what, scene)
            } else {
                Verdict::Keep(format!("data: {what}"))
            })
        }
        None => None,
    };
    [verdict, Verdict::keep_unless_known(answer.unknown), Verdict::not_checked(answer.not_checked)]
        .into_iter()
        .flatten()
        .collect()
}

#[cfg(test)]
mod tests {
    use crate::guard::testing::*;

    #[test]
    fn verdicts() {
        let (login, set, data_pvc) =
            (secret("login", "key", "eA=="), stateful_set("db", "Retain").reading("login"), pvc("data-db-0"));
        let operated = object("Database", "db")
            .with("spec.auth.secretName", "login")
            .annotated(crate::manifest::keys::DATA, "true");
        let rows = [
            (live([&login, &set]), delete(&login, Cause::Recorded), ""),
            (live([&login, &set, &data_pvc]), delete(&login, Cause::Recorded), "keep: data: it may hold the password"),
            (live([&login, &data_pvc]).rendering([&set]), delete(&login, Cause::LeftoverHook), "keep: data"),
            (live([&login, &operated]).rendering([&operated]), delete(&login, Cause::Recorded), "keep: data"),
            (live([&login, &set, &data_pvc]), delete(&login, Cause::Picked), "refuse"),
            (live([&login, &set, &data_pvc]).flag("purge"), delete(&login, Cause::Purged), "keep: data"),
            (
                live([&login, &set]).denying("PersistentVolumeClaim"),
                delete(&login, Cause::Recorded),
                "keep: not checked",
            ),
        ];
        check_table(&super::GUARD, rows);
    }
}
