use super::{Check, Guard};
use crate::explanation::Doc;
use crate::guard::change::Change;
use crate::guard::scene::Scene;
use crate::guard::verdict::Verdict;
use crate::release::is_bookkeeping;

pub const GUARD: Guard = Guard {
    name: "history",
    summary: "No step deletes a release's records, journal or lock",
    doc: DOC,
    if_unknown: "",
    flags: &[],
    check: Check::Change(check),
};

const DOC: Doc = Doc {
    details: "
These objects are kept even if a step's selector matches them. Only `run delete --purge` removes a release's
history.",
    why: "
Records are stored as Secrets or ConfigMaps beside the application. A step that deletes by kind or by label
could otherwise erase every revision that you could roll back to.",
    example: "
This step deletes the Secrets in the namespace, but keeps those that hold release records.

```yaml
- action: delete
  params: {resources: secrets}
```",
};

fn check(change: &Change, _: &Scene<'_>) -> Vec<Verdict> {
    let is_history = change.as_delete().is_some_and(|delete| is_bookkeeping(&delete.object));
    Vec::from_iter(is_history.then(|| Verdict::Keep("it is part of a release's history".into())))
}

#[cfg(test)]
mod tests {
    use crate::guard::testing::*;

    #[test]
    fn verdicts() {
        let (record, other) = (object("Secret", "sh.helm.release.v1.app.v1"), object("Secret", "login"));
        let rows = [
            (live([&record]).flag("purge"), delete(&record, Cause::Named), "keep: it is part of a release's history"),
            (live([&other]), delete(&other, Cause::Named), ""),
        ];
        check_table(&super::GUARD, rows);
    }
}
