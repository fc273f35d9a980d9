use super::{Check, Guard};
use crate::explanation::Doc;
use crate::guard::permissions::Flag;
use crate::guard::scene::Scene;
use crate::guard::verdict::{Notice, Verdict};
use crate::lint;
use crate::manifest::Object;
use crate::report::Failure;
use crate::report::{Severity, count};

pub const GUARD: Guard = Guard {
    name: "lint",
    summary: "A phase that has a lint error does not start",
    doc: DOC,
    if_unknown: "",
    flags: &[SKIP_LINT],
    check: Check::Start(check),
};

const DOC: Doc = Doc {
    details: "
The check covers only the phase that is about to run, and starts from what already exists in the cluster.
Warnings are printed, and do not stop the run.",
    why: "
A lint error means that the phase will fail or hang. Refusing it at once saves waiting for a timeout, and
leaves no half-installed release.",
    example: "
A pre-install hook needs a ServiceAccount that is created only later, so the first command is refused and
prints the fix. The second runs the phase anyway.

```text
$ kubectl lifecycle run init -f ./shop -n shop
$ kubectl lifecycle run init -f ./shop -n shop --skip-lint
```",
};

pub const SKIP_LINT: Flag = Flag::new("skip-lint", "Run despite a lint error");

const MAX_WARNINGS: usize = 3;

fn check(scene: &Scene<'_>) -> Vec<Verdict> {
    let facts = scene.facts;
    if scene.allows(&SKIP_LINT) {
        return Vec::new();
    }
    let existing = scene.snapshot.all_found().filter(|live| !live.is_terminating()).map(Object::id).collect();
    let findings = lint::check_phase(facts.plan, facts.phase, &existing);
    let of = |severity| findings.iter().filter(move |finding| finding.severity == severity);
    let (errors, warnings) = (of(Severity::Error).count(), of(Severity::Warning).count());
    let shown = of(Severity::Warning)
        .take(MAX_WARNINGS)
        .map(|finding| Verdict::warn(format!("{} [lint: {}]", finding.message, finding.rule)));
    let more = (warnings > MAX_WARNINGS).then(|| {
        Verdict::remark(format!("`kubectl lifecycle lint` shows {} more", count(warnings - MAX_WARNINGS, "warning")))
    });
    let refusal = (errors > 0).then(|| {
        let failure = Failure::refused(format!(
            "lint found {} in {}; nothing was changed",
            count(errors, "error"),
            facts.phase.name
        ));
        Verdict::Refuse(failure.hint("fix it as shown above, or run it anyway with --skip-lint"))
    });
    let errors = of(Severity::Error).map(|finding| Verdict::Allow(Notice::Finding(finding.clone())));
    shown.chain(more).chain(errors).chain(refusal).collect()
}

#[cfg(test)]
mod tests {
    use crate::guard::testing::*;

    #[test]
    fn verdicts() {
        let (job, service_account) = (workload("Job", "migrate").running_as("a").hook(), object("ServiceAccount", "a"));
        let rows = [
            (live([]).phase("init").rendering([&service_account]), None, ""),
            (live([]).phase("init").rendering([&job, &service_account]), None, "refuse: lint found"),
            (live([]).phase("init").rendering([&job, &service_account]).flag("skip-lint"), None, ""),
        ];
        check_table(&super::GUARD, rows);
    }
}
