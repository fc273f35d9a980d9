//! The result of `diff`, or of a dry run, for a script.

use serde::Serialize;

use crate::engine::{ChartChange, Diff, Kept};
use crate::report::{Failure, Finding};
use crate::workflow::{Heading, Outline, Planned};

#[derive(Serialize)]
pub struct DiffDocument<'a> {
    #[serde(flatten)]
    body: DiffBody<'a>,
    refusal: Option<&'a Failure>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum DiffBody<'a> {
    Alone(ReleaseDiff<'a>),
    Stack {
        #[serde(flatten)]
        heading: &'a Heading,
        create: usize,
        update: usize,
        delete: usize,
        unchanged: usize,
        warnings: &'a [String],
        findings: &'a [Finding],
        releases: Vec<ReleaseDiff<'a>>,
    },
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ReleaseDiff<'a> {
    /// Only in a stack.
    #[serde(flatten)]
    planned: Option<&'a Planned>,
    /// In a stack it is among the fields of `planned`.
    #[serde(skip_serializing_if = "Option::is_none")]
    chart: Option<&'a ChartChange>,
    #[serde(flatten)]
    diff: &'a Diff,
    kept: &'a [Kept],
    consequences: &'a [String],
    confirmations: &'a [String],
    purges_history: bool,
    warnings: Vec<&'a String>,
    findings: &'a [Finding],
    remarks: &'a [String],
    not_checked: &'a [String],
}

impl<'a> DiffDocument<'a> {
    pub fn of(outline: &'a Outline) -> Self {
        let body = match outline.alone() {
            Some(one) => {
                let mut own = ReleaseDiff { planned: None, chart: one.chart.as_ref(), ..ReleaseDiff::of(one) };
                own.warnings.extend(&outline.warnings);
                DiffBody::Alone(own)
            }
            None => {
                let (Diff { create, update, delete, unchanged, .. }, Outline { heading, warnings, findings, .. }) =
                    (outline.diff(), outline);
                let releases = outline.releases.iter().map(ReleaseDiff::of).collect();
                DiffBody::Stack { heading, create, update, delete, unchanged, warnings, findings, releases }
            }
        };
        Self { body, refusal: outline.refusal.as_ref() }
    }
}

impl<'a> ReleaseDiff<'a> {
    fn of(one: &'a Planned) -> Self {
        let summary = &one.summary;
        Self {
            planned: Some(one),
            chart: None,
            diff: &one.diff,
            kept: &summary.kept,
            consequences: &summary.consequences,
            confirmations: &summary.confirmations,
            purges_history: summary.purges_history,
            warnings: summary.warnings.iter().collect(),
            findings: &summary.findings,
            remarks: &summary.remarks,
            not_checked: &summary.not_checked,
        }
    }
}
