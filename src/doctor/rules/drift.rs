//! Someone has changed live fields, so that they differ from the record.

use itertools::Itertools;

use super::Rule;
use crate::doctor::edits::{Edit, edits_of, restorable};
use crate::doctor::{Checkup, Diagnosis, LoadedRelease, Remedy};
use crate::release::StatusCode;
use crate::report::{Severity, abridge};

pub const RULE: Rule = Rule { id: "drift", remedies: &["undo-edits"], check };

const MOST_SHOWN: usize = 20;

fn check(checkup: &Checkup) -> Vec<Diagnosis> {
    // The record of any other revision was never applied in full.
    checkup
        .settled()
        .filter(|loaded| loaded.code() == StatusCode::Deployed)
        .filter_map(|loaded| diagnose(checkup, loaded))
        .collect()
}

fn diagnose(checkup: &Checkup, loaded: &LoadedRelease) -> Option<Diagnosis> {
    let edits = edits_of(checkup, loaded);
    let ids = edits.iter().map(|edit| edit.id.clone()).unique().collect_vec();
    let verb = match ids.len() {
        0 => return None,
        1 => "differs",
        _ => "differ",
    };
    let names = abridge(&ids.iter().map(|id| loaded.shown(id)).collect_vec(), 3);
    let is_undone = |edit: &Edit| edit.change.before.is_some();
    let changed =
        loaded.objects.iter().filter(|object| edits.iter().any(|edit| edit.id == object.id() && is_undone(edit)));
    let changed = changed.map(|object| restorable(checkup, object)).collect_vec();
    let diagnosis =
        Diagnosis::new(Severity::Warning, format!("{names} {verb} from revision {}", loaded.version.revision()))
            .of(loaded)
            .about(ids)
            .evidence(edits.iter().take(MOST_SHOWN).map(ToString::to_string))
            .evidence((edits.len() > MOST_SHOWN).then(|| format!("and {} more", edits.len() - MOST_SHOWN)))
            .remedies((!changed.is_empty()).then_some(Remedy::UndoEdits(changed)))
            .advice("To keep a change, put it in the source and update the release");
    Some(match edits.iter().all(is_undone) {
        true => diagnosis,
        false => diagnosis.advice("Applying the record leaves a field that was added. Remove that with `kubectl edit`"),
    })
}
