//! A phase with a lint error does not start.

use crate::engine::Event;
use crate::engine::preview::Previewer;
use crate::lint::{self, Live};
use crate::manifest::Object;
use crate::report::{Failure, Finding, Result, Severity, count};

const MAX_WARNINGS: usize = 3;

pub fn check(cx: &mut Previewer<'_>) -> Result<()> {
    if cx.options.skip_lint {
        return Ok(());
    }
    let live = Live { existing: cx.existing().filter(|live| !live.is_terminating()).map(Object::id).collect() };
    let findings = lint::check_phase(&cx.request.plan, &cx.request.phase, &live);
    let (errors, others): (Vec<_>, Vec<_>) =
        findings.into_iter().partition(|finding| finding.severity == Severity::Error);
    let warnings: Vec<_> = others.iter().filter(|finding| finding.severity == Severity::Warning).collect();
    for Finding { rule, message, .. } in warnings.iter().take(MAX_WARNINGS) {
        cx.events.warn(format!("{message} [lint: {rule}]"));
    }
    if warnings.len() > MAX_WARNINGS {
        cx.remark(format!("`kubectl lifecycle lint` shows {} more", count(warnings.len() - MAX_WARNINGS, "warning")));
    }
    if errors.is_empty() {
        return Ok(());
    }
    let failure = Failure::refused(format!(
        "lint found {} in {}; nothing was changed",
        count(errors.len(), "error"),
        cx.request.phase.name
    ));
    errors.into_iter().for_each(|finding| cx.events.emit(Event::Finding(finding)));
    Err(failure.hint("fix it as shown above, or run it all the same with --skip-lint"))
}
