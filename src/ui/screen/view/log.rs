//! The log beneath or beside a release's tree, or on its own tab.

use super::FreeArea;
use crate::report::count;
use crate::ui::screen::log::{Log, LogScope, LogSource, MergedLog, name_of};
use crate::ui::screen::page::ReleasePage;
use crate::ui::screen::{paint, text};
use crate::ui::{clean, tree};

/// What stands around the lines of a log.
struct Frame {
    title: String,
    /// Beneath the title.
    facts: Option<String>,
    /// Why lines may be missing.
    gap: Option<String>,
    is_growing: bool,
    /// What it means if there is no line.
    if_empty: &'static str,
}

pub fn draw(canvas: &mut FreeArea<'_>, page: &ReleasePage) {
    let frame = match (&page.log.merged, &page.log.source) {
        (Some(merged), _) => of_many(merged),
        (None, Some(source)) => of_one(canvas, page, source),
        (None, None) => return without_log(canvas, page),
    };
    framed(canvas, &page.log, frame);
}

fn of_one(canvas: &FreeArea<'_>, page: &ReleasePage, source: &LogSource) -> Frame {
    let instance = canvas.style.caution(if source.container.previous { ", previous instance" } else { "" });
    let branches = page.branches();
    let mut all = branches.iter().filter_map(|branch| branch.node.live.as_ref());
    Frame {
        title: format!("Log of {}{instance}", clean(&name_of(&source.container))),
        facts: all.find(|live| live.uid() == source.pod_uid).and_then(tree::pod_facts),
        gap: page.log.error.clone(),
        is_growing: source.is_growing,
        if_empty: match (page.log.is_awaited, source.is_growing) {
            (true, true) => "No line has come yet.",
            (true, false) => "Reading…",
            (false, _) => "It has printed nothing.",
        },
    }
}

fn of_many(merged: &MergedLog) -> Frame {
    let name = match &merged.scope {
        LogScope::Release => "the release",
        LogScope::Branch(path) => path.rsplit(' ').next().unwrap_or_default(),
    };
    let (followed, all) = (merged.containers.len(), count(merged.total, "container"));
    let containers = if followed < merged.total { format!("{followed} of {all}") } else { all };
    let gap = merged.unread.first_key_value().map(|(name, reason)| match merged.unread.len() - 1 {
        0 => format!("{name}: {reason}"),
        others => format!("{name} and {}: {reason}", count(others, "other")),
    });
    Frame {
        title: clean(&format!("Log of {name}, {containers}")),
        facts: None,
        gap,
        is_growing: true,
        if_empty: if followed == 0 { "No container has started." } else { "No line has come yet." },
    }
}

fn framed(canvas: &mut FreeArea<'_>, log: &Log, Frame { mut title, facts, gap, is_growing, if_empty }: Frame) {
    let (style, width) = (canvas.style, canvas.width());
    if !log.filter.is_empty() {
        title += &format!(", with {}", style.accent(&format!("&{}", log.filter)));
    }
    let facts = facts.map(|facts| paint::line(&style.dim(&format!("pod: {facts}")), width));
    let gap = gap.map(|gap| paint::paragraph(&text::not_checked(&gap, style), width)).unwrap_or_default();
    let rows = log.pager.rows(width, canvas.height().saturating_sub(1 + facts.iter().len() + gap.len()));
    let is_following = is_growing && log.pager.is_following();
    canvas.rule(&title, &if is_following { "following".to_owned() } else { log.pager.position().unwrap_or_default() });
    canvas.put(facts);
    if log.pager.is_empty() && gap.is_empty() {
        canvas.say(&style.dim(if log.is_empty() { if_empty } else { "No line passes the filter." }));
    }
    canvas.put(rows.into_iter().chain(gap));
}

/// What has no log is explained by its cause and its events.
fn without_log(canvas: &mut FreeArea<'_>, page: &ReleasePage) {
    let (lineage, style, width) = (page.lineage(), canvas.style, canvas.width());
    let Some((_, selected)) = lineage.first() else { return };
    let facts = page.object().and_then(tree::pod_facts);
    let mut lines = Vec::from_iter(facts.map(|facts| style.dim(&format!("pod: {facts}"))));
    if let Some(health) = lineage.iter().map(|(_, node)| &node.health).find(|health| health.cause.is_some()) {
        lines.extend(health.cause.iter().map(|cause| style.by_health(health.state, cause)));
        lines.extend(health.events.iter().map(|event| clean(&format!("event: {event}"))));
    }
    let why = if page.container().is_some() { "The container has not started" } else { "It has no container" };
    lines.push(style.dim(&format!("{why}, so there is no log.")));
    canvas.rule(&clean(&selected.name), "");
    canvas.put(lines.iter().flat_map(|line| paint::paragraph(line, width)));
}
