use super::ownership::TAKE_OWNERSHIP;
use super::{Check, Guard};
use crate::explanation::Doc;
use crate::guard::others::Others;
use crate::guard::permissions::Permissions;
use crate::guard::verdict::Verdict;
use crate::report::Failure;

pub const GUARD: Guard = Guard {
    name: "other-stack",
    summary: "A stack does not take over a release of another stack",
    doc: DOC,
    if_unknown: "",
    flags: &[TAKE_OWNERSHIP],
    check: Check::Member(check),
};

const DOC: Doc = Doc {
    details: "
It holds even if the release would not change. Another environment of the same stack takes a release over with a
warning.",
    why: "
Two stacks would overwrite each other's values, and one would prune what the other still lists.",
    example: "
`db` has moved from another stack's file to this one. The first command is refused.

```text
$ kubectl lifecycle run update -f ./platform
$ kubectl lifecycle run update -f ./platform --take-ownership
```",
};

fn check(others: &Others, permissions: &Permissions) -> Vec<Verdict> {
    let Some(holder) = others.holder.as_ref().filter(|_| !permissions.has(&TAKE_OWNERSHIP)) else { return Vec::new() };
    let message = format!("{} belongs to the stack {}", others.own_name(), holder.title);
    if holder.is_sibling {
        return vec![Verdict::warn(format!("{message}, and this run takes it over"))];
    }
    vec![Verdict::Refuse(Failure::refused(message).hint("--take-ownership makes it part of this one"))]
}

#[cfg(test)]
mod tests {
    use crate::guard::HoldingStack;
    use crate::guard::testing::*;

    #[test]
    fn verdicts() {
        let held = |is_sibling| {
            let mut trial = live([]);
            trial.others.holder = Some(HoldingStack { title: "shop".into(), is_sibling });
            trial
        };
        let rows = [
            (live([]), None, ""),
            (held(false), None, "refuse: the release belongs to the stack shop"),
            (held(false).flag("take-ownership"), None, ""),
            (held(true), None, "tell"),
        ];
        check_table(&super::GUARD, rows);
    }
}
