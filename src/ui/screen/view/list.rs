//! The releases, and beneath them more on the selected one.

use console::{Alignment, measure_text_width, pad_str};

use super::FreeArea;
use crate::doctor::checkup::live::{Assessment, HealthVerdict};
use crate::report::count;
use crate::ui::screen::state::SessionState;
use crate::ui::screen::{paint, text};
use crate::ui::stack::session as stack;
use crate::ui::{Style, clean, plain, tree};

/// From this width on, the source and the age have columns.
const WIDE: usize = 130;

pub fn draw(canvas: &mut FreeArea<'_>, session: &SessionState) {
    let (list, style, width) = (&session.list, canvas.style, canvas.width());
    let (rows, all) = (list.rows(), list.all.as_deref().unwrap_or_default());
    let releases = all.iter().filter(|one| one.release().is_some());
    let unwell = releases.clone().filter(|one| one.verdict <= HealthVerdict::NotReady).count();
    let mut title = style.bold(&count(releases.count(), "release"));
    if unwell > 0 {
        title += &format!(", {}", style.bad(&format!("{unwell} in trouble")));
    }
    if !list.filter.is_empty() {
        title += &format!(", {} with {}", rows.len(), style.accent(&format!("/{}", list.filter)));
    }
    let place = (rows.len() > 1).then(|| format!("{} of {}", list.cursor() + 1, rows.len()));
    canvas.rule(if list.all.is_some() { &title } else { "Releases" }, &place.unwrap_or_default());

    let Some(selected) = list.selected() else {
        let gaps = list.not_checked.iter().map(|gap| text::not_checked(gap, style));
        let lines = match &list.failure {
            Some(failure) => plain::failure(failure, style),
            None if list.all.is_none() => vec![style.dim("Reading the releases…")],
            None if !all.is_empty() => vec!["No release matches the filter.".to_owned()],
            None => [format!("No releases found in {}.", clean(&session.reach().to_string()))]
                .into_iter()
                .chain(gaps)
                .collect(),
        };
        return canvas.put(lines.iter().flat_map(|line| paint::paragraph(line, width)));
    };
    // The pane takes what the rows leave, and at least a fifth.
    let pane = canvas.height().saturating_sub(rows.len() + 2).max(canvas.height() / 5);
    preview(&mut canvas.bottom(pane), &selected, stack::summary(&selected, all, style));

    let is_everywhere = session.place.is_everywhere;
    let widest = |cell: &dyn Fn(&Assessment) -> String| rows.iter().map(|one| measure_text_width(&cell(one))).max();
    let name_width = widest(&|one| name(one, is_everywhere)).unwrap_or(0).clamp(4, (width * 3 / 10).max(4));
    let status_width = widest(&|one| status(one, Style::default())).unwrap_or(0).max(6);
    let health_width = widest(&|one| tree::verdict(one.verdict, Style::default())).unwrap_or(0);
    let stack_width = widest(&stack::title).filter(|widest| *widest > 0).map_or(0, |widest| widest.clamp(5, 20));
    let widths = [name_width, stack_width, status_width, 3, health_width, 24, 7];
    let row = |cells: [String; 7], cause: &str| {
        let shown = cells.iter().zip(widths).take(if width >= WIDE { 7 } else { 5 }).filter(|(_, width)| *width > 0);
        String::from_iter(shown.map(|(cell, width)| format!("{}  ", fitted(cell, width)))) + cause
    };
    let headings = ["NAME", "STACK", "STATUS", "REV", "HEALTH", "SOURCE", "UPDATED"].map(str::to_owned);
    canvas.say(&style.dim(&format!("  {}", row(headings, "CAUSE"))));
    let of = |one: &Assessment| {
        let latest = one.history.as_ref().and_then(|history| history.latest());
        let version = latest.filter(|_| width >= WIDE).and_then(|latest| latest.open().ok());
        let cells = [
            name(one, is_everywhere),
            stack::title(one),
            status(one, style),
            latest.map(|latest| latest.revision.to_string()).unwrap_or_default(),
            tree::verdict(one.verdict, style),
            version.as_ref().map(|version| clean(&version.spec.source.identity.to_string())).unwrap_or_default(),
            version.map(|version| crate::ui::releases::since(version.status.deployed)).unwrap_or_default(),
        ];
        row(cells, &clean(&one.cause))
    };
    canvas.choose(rows.len(), list.cursor(), |range| rows[range].iter().map(|one| of(one)).collect());
}

fn fitted(cell: &str, width: usize) -> String {
    let ellipsis = (measure_text_width(cell) > width).then_some("…");
    pad_str(cell, width, Alignment::Left, ellipsis).into_owned()
}

pub fn name(assessment: &Assessment, with_namespace: bool) -> String {
    clean(&match assessment.release() {
        Some(id) if with_namespace => format!("{}/{}", id.namespace, id.name),
        Some(id) => id.name.clone(),
        None => "(no release)".to_owned(),
    })
}

pub fn status(assessment: &Assessment, style: Style) -> String {
    assessment.history.as_ref().and_then(|history| Some(style.status(history.latest()?.code))).unwrap_or_default()
}

fn preview(canvas: &mut FreeArea<'_>, assessment: &Assessment, stack: Option<String>) {
    let style = canvas.style;
    canvas.rule(&style.bold(&name(assessment, false)), "");
    let brief = text::brief(assessment, style);
    let (is_well, mut lines) = (brief.is_empty(), Vec::from_iter(stack.into_iter().chain(brief)));
    if lines.len() + 2 < canvas.height() || is_well {
        lines.extend(tree::with_evidence(&assessment.tree, style));
    }
    canvas.say_some(&lines, canvas.height());
}
