//! The diff of a stack, for a terminal or a pull request.

use super::preview;
use crate::engine::{Diff, ObjectDiff};
use crate::report::Failure;
use crate::ui::diff::{hooks_to_run, hunks};
use crate::ui::style::Style;
use crate::workflow::stack::StackDiff;

pub fn diff(whole: &StackDiff, style: Style) -> Vec<String> {
    let mut lines = Vec::new();
    for one in whole.releases.iter().filter(|one| one.planned.action.acts()) {
        let place = &one.planned.place;
        lines.push(style.bold(&format!("=== {} {} in {}", one.planned.action, place.release, place.namespace)));
        lines.extend(
            (!one.planned.awaits.is_empty()).then(|| style.dim(&format!("# it {}", preview::caveat(&one.planned)))),
        );
        lines.extend(hunks(&one.diff, style).into_iter().chain(hooks_to_run(&one.diff)));
        lines.push(String::new());
    }
    let StackDiff { create, update, delete, unchanged, .. } = whole;
    lines.push(
        style.bold(&format!("{create} to create, {update} to update, {delete} to delete, {unchanged} unchanged")),
    );
    lines
}

/// One comment, in which the deletions of all the releases come first.
pub fn markdown(whole: &StackDiff, refusal: Option<&Failure>) -> String {
    let StackDiff { create, update, delete, unchanged, .. } = *whole;
    let mut all = Diff { create, update, delete, unchanged, ..Diff::default() };
    for one in &whole.releases {
        let named = |text: &String| format!("{}: {text}", one.planned.place.release);
        let of_release = |object: &ObjectDiff| ObjectDiff { object: named(&object.object), ..object.clone() };
        all.objects.extend(one.diff.objects.iter().map(of_release));
        all.hooks.extend(one.diff.hooks.iter().map(of_release));
        all.hooks_to_run.extend(one.diff.hooks_to_run.iter().map(named));
    }
    let planned: Vec<_> = whole.releases.iter().map(|one| &one.planned).collect();
    let awaiting = planned.iter().filter(|one| !one.awaits.is_empty());
    let caveats = awaiting.map(|one| format!("{} {}", one.place.release, preview::caveat(one)));
    let releases = preview::releases(&planned, Style::default()).into_iter().chain(caveats).collect();
    crate::ui::markdown::page(&format!("{} {}", whole.heading.phase, whole.heading.title()), &all, refusal, releases)
}
