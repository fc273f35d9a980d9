//! A release as a tree, once or kept live, and the lines of its logs.

use std::io::Write;

use console::{measure_text_width, truncate_str};
use crossterm::{cursor, queue, terminal};

use super::style::{Style, clean};
use super::table::{hang, shortened};
use super::{Format, Ui};
use crate::doctor::checkup::live::{HealthVerdict, Node, Role};
use crate::health::{ContainerRef, State};
use crate::manifest::{Fields, Kind, Object};
use crate::report::{Severity, age, short_duration};

/// One line of a tree.
pub struct Branch<'a> {
    pub node: &'a Node,
    /// The names from the root down, which stay the same while the tree changes.
    pub path: String,
    /// The lines that join it to its parent.
    lead: String,
}

pub fn branches(roots: &[Node]) -> Vec<Branch<'_>> {
    fn add<'a>(all: &mut Vec<Branch<'a>>, branch: Branch<'a>, indent: &str) {
        let (children, path) = (&branch.node.children, branch.path.clone());
        all.push(branch);
        for (index, node) in children.iter().enumerate() {
            let (joint, below) = if index + 1 == children.len() { ("└ ", "  ") } else { ("├ ", "│ ") };
            let branch = Branch { node, path: format!("{path} {}", node.name), lead: format!("{indent}{joint}") };
            add(all, branch, &format!("{indent}{below}"));
        }
    }
    let mut all = Vec::new();
    roots.iter().for_each(|node| add(&mut all, Branch { node, path: node.name.clone(), lead: String::new() }, ""));
    all
}

/// A branch in three parts: its name and summary, its cause, and the remarks on it.
struct Row<'a> {
    start: String,
    cause: Option<&'a str>,
    remarks: Vec<String>,
    state: State,
}

impl Row<'_> {
    fn line(&self, style: Style) -> String {
        let cause = self.cause.map(|cause| style.by_health(self.state, cause));
        let remarks = self.remarks.iter().map(|remark| style.dim(&format!("({remark})")));
        Vec::from_iter([self.start.clone()].into_iter().chain(cause).chain(remarks)).join("  ")
    }

    /// What does not fit beside the name goes beneath it.
    fn wrapped(&self, style: Style) -> Vec<String> {
        let line = self.line(style);
        if style.columns.is_none_or(|columns| measure_text_width(&line) <= columns) {
            return vec![line];
        }
        let cause = self.cause.map(|cause| hang("    ", cause, |text| style.by_health(self.state, text), style));
        let remarks =
            (!self.remarks.is_empty()).then(|| hang("    ", &self.remarks.join("; "), |it| style.dim(it), style));
        [self.start.clone()].into_iter().chain(cause.into_iter().chain(remarks).flatten()).collect()
    }
}

/// `3h old, on node-1, restarted 2m ago after OOMKilled`.
pub fn pod_facts(pod: &Object) -> Option<String> {
    let restarted = ContainerRef::all_of(pod).filter(|(container, _)| container.restarts > 0);
    let ends = restarted.map(|(_, status)| status.at("lastState.terminated"));
    let last = ends.filter_map(|end| Some((end.time("finishedAt")?, end))).max_by_key(|(time, _)| *time);
    let restart = last.map(|(time, end)| {
        let reason = end.filled("reason").filter(|reason| !["Error", "Completed"].contains(reason));
        let why = reason.map_or_else(|| format!("exit {}", end.int("exitCode").unwrap_or_default()), str::to_owned);
        format!("restarted {} ago after {why}", short_duration(age(time)))
    });
    let facts = [
        pod.time("metadata.creationTimestamp").map(|time| format!("{} old", short_duration(age(time)))),
        pod.filled("spec.nodeName").map(|node| format!("on {node}")),
        restart,
    ];
    let facts = Vec::from_iter(facts.into_iter().flatten());
    (pod.kind() == Kind::Pod && !facts.is_empty()).then(|| facts.join(", "))
}

/// A line for each branch, with the summaries in one column.
pub fn lines(branches: &[Branch<'_>], style: Style) -> Vec<String> {
    rows(branches, style).iter().map(|row| row.line(style)).collect()
}

fn rows<'a>(branches: &[Branch<'a>], style: Style) -> Vec<Row<'a>> {
    let head = |branch: &Branch<'_>| {
        format!("{}{} {}", style.dim(&branch.lead), mark(branch.node, style), clean(&branch.node.name))
    };
    let heads: Vec<_> = branches.iter().map(head).collect();
    let widest = heads.iter().map(|head| measure_text_width(head)).max().unwrap_or(0);
    let width = style.columns.map_or(widest, |columns| widest.min(columns / 2));
    let row = |(head, branch): (String, &Branch<'a>)| {
        let node = branch.node;
        let state = if node.is_past { State::Ready } else { node.health.state };
        // The pod beneath it says the same.
        let is_repeated = |cause: &&str| {
            node.children.iter().filter_map(|child| child.health.cause.as_deref()).any(|below| cause.ends_with(below))
        };
        let cause = node.health.cause.as_deref().filter(|cause| !is_repeated(cause));
        let summary = if state == State::Ready { style.dim(&node.health.summary) } else { clean(&node.health.summary) };
        let remarks = [
            (node.role == Role::Hook).then(|| "hook".to_owned()),
            (node.is_past && node.container.is_none()).then(|| "past".to_owned()),
            node.finding.filter(|_| !node.is_unready()).map(|(_, rule)| format!("finding: {rule}")),
            node.live.as_ref().and_then(pod_facts),
        ];
        let start = format!("{}  {summary}", console::pad_str(&head, width, console::Alignment::Left, None));
        Row { start, cause, remarks: remarks.into_iter().flatten().collect(), state }
    };
    heads.into_iter().zip(branches).map(row).collect()
}

/// The tree in at most `most` lines. What is well gives up its branches first, and comes last in any case.
pub fn within(roots: &[Node], most: usize, style: Style) -> Vec<String> {
    const LOG_LINES: usize = 2;
    fn folded(node: &Node) -> Node {
        let children = node.children.iter().filter(|child| child.is_unready()).take(1).map(folded).collect();
        Node { children, ..node.clone() }
    }
    let drawn = |roots: &[Node]| {
        let (mut rows, mut all) = (rows(&branches(roots), style).into_iter(), Vec::new());
        for root in roots {
            all.extend(rows.by_ref().take(root.all().count()).flat_map(|row| row.wrapped(style)));
            let log = root.log.rchunks(LOG_LINES).next().unwrap_or_default();
            all.extend(log.iter().map(|line| format!("  {}", style.dim(&format!("log: {line}")))));
        }
        all
    };
    let whole = drawn(roots);
    let lines = if whole.len() <= most { whole } else { drawn(&Vec::from_iter(roots.iter().map(folded))) };
    shortened(lines, most, ["", "lines"], style)
}

/// The tree, with the rule that judged each object of the release, and beneath its branches its events and log.
pub fn with_evidence(roots: &[Node], style: Style) -> Vec<String> {
    let (mut tree, mut all) = (lines(&branches(roots), style).into_iter(), Vec::new());
    for root in roots {
        let rule = root.rule().filter(|_| root.is_judged()).map(|rule| style.dim(&format!("(rule: {rule})")));
        all.extend(tree.next().map(|head| rule.iter().fold(head, |head, rule| format!("{head}  {rule}"))));
        all.extend(tree.by_ref().take(root.all().count() - 1));
        let events = root.health.events.iter().map(|event| format!("event: {event}"));
        let evidence = events.chain(root.log.iter().map(|line| format!("log: {line}")));
        all.extend(evidence.map(|line| format!("  {}", style.dim(&line))));
    }
    all
}

fn mark(node: &Node, style: Style) -> String {
    match (node.health.state, node.finding.map(|(severity, _)| severity)) {
        _ if node.is_past => style.dim("-"),
        (State::Failing | State::Failed, _) | (_, Some(Severity::Error)) => style.bad("✗"),
        (State::Progressing, _) => style.accent("…"),
        (State::Blocked, _) | (_, Some(_)) => style.caution("!"),
        (State::NoStatus, _) => style.caution("?"),
        (State::Ready, _) => style.good("✓"),
    }
}

/// A mark and a word, so that colour is never the only sign.
pub fn verdict(verdict: HealthVerdict, style: Style) -> String {
    match verdict {
        HealthVerdict::Unhealthy => style.bad("✗ unhealthy"),
        HealthVerdict::Stuck => style.bad("✗ stuck"),
        HealthVerdict::NotReady => style.caution("… not ready"),
        HealthVerdict::Changing => style.accent("▸ changing"),
        HealthVerdict::Warning => style.caution("! warning"),
        HealthVerdict::Unverified => style.caution("? unverified"),
        HealthVerdict::Checking => style.dim("· checking"),
        HealthVerdict::Healthy => style.good("✓ healthy"),
        HealthVerdict::Uninstalled => style.dim("- removed"),
    }
}

pub fn log_line(source: &ContainerRef, line: &str, style: Style) -> String {
    format!("{} {}\n", style.accent(&format!("[{}/{}]", source.pod, source.container)), clean(line))
}

impl Ui {
    /// Writes to stdout. False once its reader has gone away, when a command that never ends should.
    pub fn write_while_read(&self, text: &str) -> bool {
        write_while_read(&self.secrets.hide_in_message(text))
    }
}

fn write_while_read(text: &str) -> bool {
    let mut stdout = std::io::stdout().lock();
    stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()).is_ok()
}

/// `status --watch`. A terminal is redrawn, and anything else gets the whole status again when it has changed.
pub struct Watched<'a> {
    ui: &'a Ui,
    format: Option<Format>,
    caveat: Option<String>,
    lines: Vec<String>,
    last: Option<String>,
}

impl<'a> Watched<'a> {
    pub fn new(ui: &'a Ui, format: Option<Format>) -> Self {
        Self { ui, format, caveat: None, lines: Vec::new(), last: None }
    }

    fn redraws(&self) -> bool {
        self.format.is_none() && self.ui.style.can_redraw
    }

    /// The one to lay the view out in. On a terminal it has the size as it is now, less the rows that are taken.
    pub fn style(&self) -> Style {
        if !self.redraws() {
            return self.ui.style;
        }
        let (rows, columns) = console::Term::stdout().size();
        let rows = usize::from(rows).saturating_sub(1 + usize::from(self.caveat.is_some()));
        Style { columns: Some(columns.into()), rows: Some(rows), ..self.ui.style }
    }

    pub fn set_caveat(&mut self, caveat: Option<String>) {
        let before = std::mem::replace(&mut self.caveat, caveat);
        match (before, &self.caveat) {
            _ if self.redraws() && self.last.is_some() => _ = self.redraw(),
            (None, Some(caveat)) => self.ui.warn(caveat),
            (Some(_), None) => self.ui.note("the status is current again"),
            _ => {}
        }
    }

    /// `lines` are the view as people see it. False if no one reads the output any more.
    pub fn show(&mut self, view: &impl serde::Serialize, lines: Vec<String>) -> bool {
        let data = serde_json::to_value(view).unwrap_or_default();
        let before = self.last.replace(data.to_string());
        self.lines = lines.iter().map(|line| self.ui.secrets.hide_in_message(line)).collect();
        match self.format {
            None if self.redraws() => {
                // What was on the screen moves into the scrollback.
                let rows = if before.is_none() { console::Term::stdout().size().0.into() } else { 0 };
                self.ui.write_while_read(&"\n".repeat(rows)) && self.redraw().is_ok()
            }
            _ if before == self.last => true,
            None => self.ui.write_while_read(&(super::joined(&self.lines) + "\n")),
            Some(format) => write_while_read(&super::outlet::entry(format, &data, &self.ui.secrets)),
        }
    }

    fn redraw(&self) -> std::io::Result<()> {
        let ((rows, columns), style) = (console::Term::stdout().size(), self.ui.style);
        let lines = self.caveat.iter().map(|caveat| style.caution(caveat)).chain(self.lines.clone()).collect();
        let lines = shortened(lines, usize::from(rows).saturating_sub(1), ["", "lines"], style);
        let mut frame = Vec::new();
        queue!(frame, cursor::MoveTo(0, 0))?;
        for line in lines {
            queue!(frame, terminal::Clear(terminal::ClearType::CurrentLine))?;
            writeln!(frame, "{}", truncate_str(&line, usize::from(columns).max(1), "…"))?;
        }
        queue!(frame, terminal::Clear(terminal::ClearType::FromCursorDown))?;
        let mut stdout = std::io::stdout().lock();
        stdout.write_all(&frame).and_then(|()| stdout.flush())
    }
}
