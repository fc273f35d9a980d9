//! The rows of the session's menus, which are plain since typing filters them, and its table of events.

use jiff::Timestamp;

use super::style::{Style, clean};
use super::table::{columns, table};
use crate::doctor::{Checkup, Diagnosis, Reach};
use crate::health::Health;
use crate::manifest::{Fields, Object};
use crate::plan::ReleaseId;
use crate::release::Row;
use crate::report::{Severity, age, short_duration};

fn mark(gravest: Option<&Diagnosis>) -> &'static str {
    match gravest.map(|one| one.severity) {
        Some(Severity::Error) => "✗",
        Some(_) => "!",
        None => "✓",
    }
}

fn since(moment: Option<Timestamp>) -> String {
    moment.map(|moment| short_duration(age(moment))).unwrap_or_default()
}

/// Each release is given with its gravest finding.
pub fn release_choices(
    checkup: &Checkup,
    releases: &[(&ReleaseId, Option<&Diagnosis>)],
    with_namespace: bool,
) -> Vec<String> {
    let cells = |(id, gravest): &(&ReleaseId, Option<&Diagnosis>)| {
        let case = checkup.cases().find(|case| case.id() == *id);
        let namespace = if with_namespace { format!("{}/", id.namespace) } else { String::new() };
        let healthy = if case.is_some_and(|case| case.is_installed()) { "healthy" } else { "" };
        vec![
            format!("{} {namespace}{}", mark(*gravest), id.name),
            case.map_or_else(|| "unreadable".to_owned(), |case| case.code().to_string()),
            gravest.map_or_else(|| healthy.to_owned(), |one| clean(&one.message)),
        ]
    };
    columns(&releases.iter().map(cells).collect::<Vec<_>>(), 2)
}

/// The way to what belongs to no release.
pub fn unclaimed_choice(found: &[&Diagnosis], reach: &Reach) -> String {
    match found.first() {
        Some(gravest) => format!("{} Outside the releases: {}", mark(Some(gravest)), gravest.message),
        None => format!("  All hooks in {reach}"),
    }
}

pub fn revision_choices(rows: &[Row]) -> Vec<String> {
    let cells =
        |row: &Row| vec![row.revision.to_string(), row.status.to_string(), since(row.updated), clean(&row.details)];
    columns(&rows.iter().map(cells).collect::<Vec<_>>(), 2)
}

pub fn pod_choices(pods: &[(&Object, Health)]) -> Vec<String> {
    let cells = |(pod, health): &(&Object, Health)| {
        vec![clean(pod.name()), clean(&health.summary), clean(health.cause.as_deref().unwrap_or_default())]
    };
    columns(&pods.iter().map(cells).collect::<Vec<_>>(), 2)
}

pub fn events(events: &[(Option<Timestamp>, Object)], style: Style) -> Vec<String> {
    let cells = |(seen, event): &(Option<Timestamp>, Object)| {
        let reason = event.text("reason");
        let subject =
            format!("{}/{}", event.text("involvedObject.kind").to_lowercase(), event.text("involvedObject.name"));
        let reason = if event.text("type") == "Warning" { style.wary(reason) } else { clean(reason) };
        vec![since(*seen), reason, clean(&subject), clean(event.text("message"))]
    };
    table(&["AGE", "REASON", "OBJECT", "MESSAGE"], events.iter().map(cells))
}
