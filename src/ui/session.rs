//! The rows of the session's menus, which are plain since typing filters them, and its table of events.

use jiff::Timestamp;

use super::style::{Style, clean};
use super::table::{columns, table};
use crate::doctor::{Checkup, Diagnosis, Reach};
use crate::health::Health;
use crate::manifest::{Fields, Object};
use crate::plan::ReleaseId;
use crate::release::RevisionRow;
use crate::report::{Severity, age, short_duration};

fn mark(most_severe: Option<&Diagnosis>) -> &'static str {
    match most_severe.map(|one| one.severity) {
        Some(Severity::Error) => "✗",
        Some(_) => "!",
        None => "✓",
    }
}

fn since(moment: Option<Timestamp>) -> String {
    moment.map(|moment| short_duration(age(moment))).unwrap_or_default()
}

/// Each release is given with its most severe finding.
pub fn release_choices(
    checkup: &Checkup,
    releases: &[(&ReleaseId, Option<&Diagnosis>)],
    with_namespace: bool,
) -> Vec<String> {
    let cells = |(id, most_severe): &(&ReleaseId, Option<&Diagnosis>)| {
        let loaded = checkup.loaded_releases().find(|loaded| loaded.id() == *id);
        let namespace = if with_namespace { format!("{}/", id.namespace) } else { String::new() };
        let healthy = if loaded.is_some_and(|loaded| loaded.is_installed()) { "healthy" } else { "" };
        vec![
            format!("{} {namespace}{}", mark(*most_severe), id.name),
            loaded.map_or_else(|| "unreadable".to_owned(), |loaded| loaded.code().to_string()),
            most_severe.map_or_else(|| healthy.to_owned(), |one| clean(&one.message)),
        ]
    };
    columns(&releases.iter().map(cells).collect::<Vec<_>>(), 2)
}

/// The way to what belongs to no release.
pub fn unowned_choice(found: &[&Diagnosis], reach: &Reach) -> String {
    match found.first() {
        Some(most_severe) => format!("{} Outside the releases: {}", mark(Some(most_severe)), most_severe.message),
        None => format!("  All hooks in {reach}"),
    }
}

pub fn revision_choices(rows: &[RevisionRow]) -> Vec<String> {
    let cells = |row: &RevisionRow| {
        vec![row.revision.to_string(), row.status.to_string(), since(row.updated), clean(&row.details)]
    };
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
        let reason = if event.text("type") == "Warning" { style.caution(reason) } else { clean(reason) };
        vec![since(*seen), reason, clean(&subject), clean(event.text("message"))]
    };
    table(&["AGE", "REASON", "OBJECT", "MESSAGE"], events.iter().map(cells))
}
