//! Hooks, as a table and as a list to tick.

use super::style::{Style, clean};
use super::table::{columns, table};
use crate::doctor::Reach;
use crate::doctor::hooks::{HookRow, HookState};
use crate::report::{age, short_duration};

fn or_dash(text: Option<String>) -> String {
    text.filter(|text| !text.is_empty()).map_or_else(|| "-".to_owned(), |text| clean(&text))
}

fn name(row: &HookRow, reach: &Reach) -> String {
    clean(&row.id.seen_from(reach.namespace().unwrap_or_default()))
}

fn since(row: &HookRow) -> String {
    or_dash(row.created.map(|made| short_duration(age(made))))
}

fn state_text(row: &HookRow) -> String {
    if row.reason.is_empty() { row.state.to_string() } else { clean(&format!("{}: {}", row.state, row.reason)) }
}

pub fn hooks(rows: &[HookRow], reach: &Reach, style: Style) -> Vec<String> {
    let state = |row: &HookRow| match row.state {
        HookState::Failed => style.bad(&state_text(row)),
        HookState::Absent => style.dim(&state_text(row)),
        HookState::Finished | HookState::Unused => state_text(row),
        HookState::Running | HookState::InUse | HookState::Data => style.caution(&state_text(row)),
    };
    let events = |row: &HookRow| or_dash(Some(row.events.join(",")));
    if reach.release().is_none() {
        let cells = |row: &HookRow| {
            vec![
                name(row, reach),
                or_dash(row.release.clone()),
                events(row),
                row.weight.to_string(),
                since(row),
                state(row),
            ]
        };
        return table(&["HOOK", "RELEASE", "EVENTS", "WEIGHT", "AGE", "STATE"], rows.iter().map(cells));
    }
    let cells = |row: &HookRow| {
        let last = or_dash(row.last_result.map(|phase| phase.to_string()));
        vec![
            name(row, reach),
            events(row),
            row.weight.to_string(),
            or_dash(Some(row.delete_policies.join(","))),
            last,
            since(row),
            state(row),
        ]
    };
    table(&["HOOK", "EVENTS", "WEIGHT", "DELETE POLICY", "LAST RESULT", "AGE", "STATE"], rows.iter().map(cells))
}

pub fn hook_choices(rows: &[HookRow], reach: &Reach) -> Vec<String> {
    let tells_release = reach.release().is_none() && rows.iter().any(|row| row.release.is_some());
    let cells = |row: &HookRow| {
        let release = tells_release.then(|| clean(row.release.as_deref().unwrap_or("no release")));
        [name(row, reach)].into_iter().chain(release).chain([since(row), state_text(row)]).collect()
    };
    columns(&rows.iter().map(cells).collect::<Vec<_>>(), 2)
}
