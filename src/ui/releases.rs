//! Releases: as a list, as a history, and one in full.

use jiff::Timestamp;
use serde::Serialize;

use super::style::{Style, clean};
use super::table::{columns, table};
use crate::doctor::Entry;
use crate::doctor::checkup::live::{Assessment, HealthVerdict, Node};
use crate::engine::ObjectStatus;
use crate::health::ReadinessRule;
use crate::plan::ReleaseId;
use crate::release::{History, Journal, Outcome, RevisionRow, RunEntry};
use crate::report::{Failure, Result, age, short_duration};

const EARLIER_RUNS_SHOWN: usize = 5;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StatusView {
    #[serde(flatten)]
    pub standing: Standing,
    /// Whether it is ready and has no error, as far as could be read.
    pub healthy: bool,
    #[serde(skip)]
    pub verdict: HealthVerdict,
    /// The objects that have a readiness of their own, or are missing or unknown.
    health: Vec<Readiness>,
    pub tree: Vec<Node>,
    pub findings: Vec<Entry>,
    /// The reads that failed.
    pub not_checked: Vec<String>,
    pub last_run: Option<Journal>,
    /// The latest runs, oldest first.
    pub runs: Vec<RunEntry>,
    pub locked_by: Option<String>,
    /// The step that a run is at, and who runs it.
    #[serde(skip)]
    pub under_way: Option<String>,
    pub notes: String,
}

#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum Standing {
    Recorded(RevisionRow),
    /// The user may not read the records.
    Unread(ReleaseId),
}

#[derive(Debug, Serialize)]
struct Readiness {
    #[serde(flatten)]
    pub status: ObjectStatus,
    /// The readiness rule that decided.
    pub rule: Option<ReadinessRule>,
}

impl StatusView {
    /// `flags` are those that point a command at the same cluster.
    pub fn of(assessment: &Assessment, flags: &str) -> Result<Self> {
        let history = assessment.history.as_ref();
        let (standing, version) = match (history, assessment.release()) {
            (Some(history), _) => {
                let latest = history.latest().ok_or_else(|| history.absent())?;
                (Standing::Recorded(history.row(latest)), Some(history.version(None)?))
            }
            (None, Some(release)) => (Standing::Unread(release.clone()), None),
            (None, None) => return Err(Failure::failed("the release has no record")),
        };
        let judged = || assessment.tree.iter().filter(|node| node.is_judged());
        let health = judged().map(|node| Readiness {
            status: ObjectStatus::new(node.name.clone(), node.health.clone(), node.log.clone()),
            rule: node.rule(),
        });
        Ok(Self {
            standing,
            healthy: assessment.is_healthy,
            verdict: assessment.verdict,
            health: health.collect(),
            tree: assessment.tree.clone(),
            findings: assessment.problems().map(|one| one.entry(flags)).collect(),
            not_checked: assessment.not_checked.clone(),
            last_run: history.and_then(|it| Some(Journal { carried: Default::default(), ..it.journal.clone()? })),
            runs: history.map(History::runs).unwrap_or_default().to_vec(),
            locked_by: history.and_then(History::holder).map(str::to_owned),
            under_way: assessment.run_under_way(),
            notes: version.map(|version| version.masked_notes()).unwrap_or_default(),
        })
    }
}

pub(super) fn since(moment: Option<Timestamp>) -> String {
    moment.map_or_else(|| "<unknown>".to_owned(), |moment| short_duration(age(moment)))
}

fn source(row: &RevisionRow) -> String {
    row.source.as_ref().map_or_else(|| "<unreadable>".to_owned(), |source| clean(&source.to_string()))
}

pub fn releases(rows: &[RevisionRow], with_namespace: bool, style: Style) -> Vec<String> {
    let skipped = usize::from(!with_namespace);
    let cells = |row: &RevisionRow| {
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

pub fn history(rows: &[RevisionRow], style: Style) -> Vec<String> {
    let has_checkpoints = rows.iter().any(|row| !row.checkpoints.is_empty());
    let mut headings = vec!["REVISION", "STATUS", "AGE", "SOURCE", "DETAILS"];
    if has_checkpoints {
        headings.insert(4, "CHECKPOINTS");
    }
    let cells = |row: &RevisionRow| {
        let mut cells = vec![row.revision.to_string(), style.status(row.status), since(row.updated), source(row)];
        if has_checkpoints {
            cells.push(clean(&row.checkpoints.join(", ")));
        }
        cells.push(clean(&row.details));
        cells
    };
    table(&headings, rows.iter().map(cells))
}

fn ending(outcome: Outcome, is_locked: bool) -> &'static str {
    match outcome {
        Outcome::Running if is_locked => "under way",
        Outcome::Running => "killed",
        Outcome::Succeeded => "succeeded",
        Outcome::Failed => "failed",
        Outcome::Interrupted => "interrupted",
    }
}

pub fn status(view: &StatusView, style: Style) -> Vec<String> {
    if let Some(rows) = style.rows {
        return super::fitted_status::lines(view, rows, style);
    }
    let (name, namespace, recorded) = match &view.standing {
        Standing::Unread(release) => (&release.name, &release.namespace, vec![("Status:", "unknown".to_owned())]),
        Standing::Recorded(row) => {
            let fields = vec![
                ("Revision:", row.revision.to_string()),
                ("Status:", format!("{}  {}", style.status(row.status), style.dim(&row.details))),
                ("Source:", source(row)),
                ("Updated:", format!("{} ago", since(row.updated))),
            ];
            (&row.name, &row.namespace, fields)
        }
    };
    let mut fields = [vec![("Name:", style.bold(name)), ("Namespace:", namespace.clone())], recorded].concat();
    fields.push(("Health:", super::tree::verdict(view.verdict, style)));
    fields.extend(view.locked_by.as_ref().map(|holder| ("Locked by:", style.caution(holder))));
    let mut lines = columns(&Vec::from_iter(fields.into_iter().map(|(name, value)| vec![name.to_owned(), value])), 2);

    let mut section = |heading: String, body: Vec<String>| {
        if !body.is_empty() {
            lines.extend([String::new(), style.bold(&heading)]);
            lines.extend(body.iter().map(|line| format!("  {line}").trim_end().to_owned()));
        }
    };
    section("Objects:".into(), super::tree::with_evidence(&view.tree, style));
    let narrower = Style { columns: style.columns.map(|columns| columns.saturating_sub(2)), ..style };
    let mut findings: Vec<_> =
        view.findings.iter().flat_map(|entry| super::findings::headline(&entry.finding, narrower)).collect();
    let fixes = format!("`kubectl lifecycle doctor {name} -n {namespace}` has the evidence and the fixes");
    findings.extend((!findings.is_empty()).then(|| style.dim(&fixes)));
    section("Findings:".into(), findings);
    section("Not checked:".into(), view.not_checked.iter().map(|read| clean(read)).collect());
    let earlier = view.runs.iter().rev().skip(1).take(EARLIER_RUNS_SHOWN).rev().map(|run| {
        let when = format!("{} ago", since(Some(run.started)));
        vec![clean(&run.phase), ending(run.outcome, false).to_owned(), when, clean(&format!("by {}", run.holder))]
    });
    section("Earlier runs:".into(), columns(&Vec::from_iter(earlier), 2));
    if let Some(run) = &view.last_run {
        let outcome = ending(run.outcome, view.locked_by.is_some());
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
