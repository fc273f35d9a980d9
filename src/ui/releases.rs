//! Releases: as a list, as a history, and one in full.

use jiff::Timestamp;
use serde::Serialize;

use super::style::{Style, clean};
use super::table::{columns, table};
use crate::engine::ObjectStatus;
use crate::release::{Journal, Outcome, Row};
use crate::report::{age, short_duration};

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StatusView {
    #[serde(flatten)]
    pub row: Row,
    /// Whether every object is there and ready.
    pub healthy: bool,
    pub health: Vec<ObjectStatus>,
    /// The reads that failed.
    pub not_checked: Vec<String>,
    pub last_run: Option<Journal>,
    pub locked_by: Option<String>,
    pub notes: String,
}

fn since(moment: Option<Timestamp>) -> String {
    moment.map_or_else(|| "<unknown>".to_owned(), |moment| short_duration(age(moment)))
}

fn source(row: &Row) -> String {
    row.source.as_ref().map_or_else(|| "<unreadable>".to_owned(), |source| clean(&source.to_string()))
}

pub fn releases(rows: &[Row], with_namespace: bool, style: Style) -> Vec<String> {
    let skipped = usize::from(!with_namespace);
    let cells = |row: &Row| {
        let all = [
            row.namespace.clone(),
            row.name.clone(),
            row.revision.to_string(),
            style.status(row.status),
            source(row),
            since(row.updated),
        ];
        all.into_iter().skip(skipped).collect()
    };
    table(&["NAMESPACE", "NAME", "REVISION", "STATUS", "SOURCE", "UPDATED"][skipped..], rows.iter().map(cells))
}

pub fn history(rows: &[Row], style: Style) -> Vec<String> {
    let cells = |row: &Row| {
        vec![row.revision.to_string(), style.status(row.status), since(row.updated), source(row), clean(&row.details)]
    };
    table(&["REVISION", "STATUS", "AGE", "SOURCE", "DETAILS"], rows.iter().map(cells))
}

pub fn status(view: &StatusView, style: Style) -> Vec<String> {
    let row = &view.row;
    let fields = [
        ("Name:", style.bold(&row.name)),
        ("Namespace:", row.namespace.clone()),
        ("Revision:", row.revision.to_string()),
        ("Status:", format!("{}  {}", style.status(row.status), style.dim(&row.details))),
        ("Source:", source(row)),
        ("Updated:", format!("{} ago", since(row.updated))),
    ];
    let lock = view.locked_by.as_ref().map(|holder| ("Locked by:", style.wary(holder)));
    let mut lines = columns(
        &fields.into_iter().chain(lock).map(|(name, value)| vec![name.to_owned(), value]).collect::<Vec<_>>(),
        2,
    );

    let mut section = |heading: String, body: Vec<String>| {
        if !body.is_empty() {
            lines.extend([String::new(), style.bold(&heading)]);
            lines.extend(body.iter().map(|line| format!("  {line}").trim_end().to_owned()));
        }
    };
    section("Health:".into(), health(&view.health, style));
    section("Not checked:".into(), view.not_checked.iter().map(|read| clean(read)).collect());
    if let Some(run) = &view.last_run {
        let outcome = match run.outcome {
            Outcome::Running if view.locked_by.is_some() => "under way",
            Outcome::Running => "killed",
            Outcome::Succeeded => "succeeded",
            Outcome::Failed => "failed",
            Outcome::Interrupted => "interrupted",
        };
        let step = |step: &crate::release::StepRecord| {
            let error = style.bad(step.error.as_deref().unwrap_or_default());
            format!(
                "{}{} {}  {error}",
                "  ".repeat(step.depth.min(20)),
                style.step_mark(step.state),
                clean(&step.title)
            )
        };
        section(
            format!("Last run: {}, {outcome}, {} ago, by {}", run.phase, since(Some(run.started)), run.holder),
            run.steps.iter().map(step).collect(),
        );
    }
    section("Notes:".into(), view.notes.trim_end().lines().map(clean).collect());
    lines
}

fn health(statuses: &[ObjectStatus], style: Style) -> Vec<String> {
    let cells = |one: &ObjectStatus| {
        vec![
            clean(&one.object),
            style.by_health(one.state, &one.summary),
            style.by_health(one.state, one.cause.as_deref().unwrap_or_default()),
        ]
    };
    let heads = columns(&statuses.iter().map(cells).collect::<Vec<_>>(), 2);
    let with_evidence = |(head, one): (String, &ObjectStatus)| {
        [head].into_iter().chain(one.evidence().map(|line| format!("  {}", style.dim(&line)))).collect::<Vec<_>>()
    };
    heads.into_iter().zip(statuses).flat_map(with_evidence).collect()
}
