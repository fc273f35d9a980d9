//! One release: its health, its tabs, and the tab that is open.

use ratatui::style::Modifier;
use ratatui::text::{Line, Span};

use super::log::draw as log;
use super::{FreeArea, list};
use crate::doctor::checkup::live::{Assessment, HealthVerdict};
use crate::report::count;
use crate::ui::screen::page::{ReleasePage, Tab};
use crate::ui::screen::pager::Pager;
use crate::ui::screen::text;
use crate::ui::{self, Style, clean, tree};

/// From this width on, the log is beside the tree and not under it.
const WIDE: usize = 150;

pub fn draw(canvas: &mut FreeArea<'_>, page: &ReleasePage) {
    let style = canvas.style;
    canvas.say(&title(&page.assessment, style));
    canvas.put([tabs(page, canvas.width())]);
    let of_revision = |what| format!("{what} of revision {}, with secrets masked", page.revision().unwrap_or_default());
    match page.tab {
        Tab::Overview => overview(canvas, page),
        Tab::Log => log(canvas, page),
        Tab::History => history(canvas, page),
        Tab::Findings if page.assessment.findings.is_empty() => document(canvas, &page.pager, "Findings"),
        Tab::Findings => document(canvas, &page.pager, &count(page.assessment.findings.len(), "finding")),
        Tab::Yaml => {
            let name = page.yaml.as_ref().map(|(id, _)| clean(&id.short())).unwrap_or_default();
            document(canvas, &page.pager, &format!("{name} as it is now, with secrets masked"));
        }
        Tab::Events => document(canvas, &page.pager, "Events, the newest first"),
        Tab::Hooks => document(canvas, &page.pager, "Hooks, in the order they run"),
        Tab::Values => document(canvas, &page.pager, &of_revision("Values")),
        Tab::Manifests => document(canvas, &page.pager, &of_revision("Manifests")),
    }
}

pub fn title(assessment: &Assessment, style: Style) -> String {
    let (name, verdict) = (style.bold(&list::name(assessment, false)), tree::verdict(assessment.verdict, style));
    let Some(latest) = assessment.history.as_ref().and_then(|history| history.latest()) else {
        return format!("{name}  {verdict}");
    };
    let source = latest.open().map(|version| version.spec.source.identity.to_string()).unwrap_or_default();
    format!(
        "{name}  {verdict}  revision {}, {}  {}",
        latest.revision,
        list::status(assessment, style),
        style.dim(&source)
    )
}

/// Where they do not all fit, only the open one has its name.
fn tabs(page: &ReleasePage, width: usize) -> Line<'static> {
    let all = |has_room: bool| {
        let span = |(tab, number): (&Tab, usize)| match *tab == page.tab {
            true => Span::styled(format!("[{number} {tab:?}]"), Modifier::REVERSED),
            false if has_room => Span::raw(format!("{number} {tab:?}")),
            false => Span::raw(number.to_string()),
        };
        Line::from_iter(page.tabs().iter().zip(1..).map(span).flat_map(|span| [span, Span::raw(" ")]))
    };
    Some(all(true)).filter(|line| line.width() <= width + 1).unwrap_or_else(|| all(false))
}

fn overview(canvas: &mut FreeArea<'_>, page: &ReleasePage) {
    canvas.say_some(&text::brief(&page.assessment, canvas.style), (canvas.height() / 4).max(2));
    if canvas.width() >= WIDE {
        objects(&mut canvas.left(canvas.area.width / 20 * 9), page);
    } else {
        objects(&mut canvas.top((page.branches().len().max(1) + 1).min(canvas.height() / 2)), page);
    }
    log(canvas, page);
}

fn objects(canvas: &mut FreeArea<'_>, page: &ReleasePage) {
    let (branches, cursor, style) = (page.branches(), page.cursor(), canvas.style);
    let place = (branches.len() >= canvas.height()).then(|| format!("{} of {}", cursor + 1, branches.len()));
    canvas.rule("Objects", &place.unwrap_or_default());
    if branches.is_empty() {
        let is_reading = page.assessment.verdict == HealthVerdict::Checking;
        canvas.say(&style.dim(if is_reading { "Reading…" } else { "It has none." }));
    }
    canvas.choose_among(&tree::lines(&branches, style), cursor);
}

fn history(canvas: &mut FreeArea<'_>, page: &ReleasePage) {
    let rows: Vec<_> = page.assessment.history.iter().flat_map(|history| history.rows()).rev().collect();
    let table = ui::history(&rows, canvas.style);
    let Some((headings, lines)) = table.split_first() else { return };
    let mark = |revision| if page.marked == Some(revision) { '*' } else { ' ' };
    let lines: Vec<_> = rows.iter().zip(lines).map(|(row, line)| format!("{}{line}", mark(row.revision))).collect();
    canvas.say(&canvas.style.dim(&format!("   {headings}")));
    canvas.top(lines.len().min((canvas.height() / 3).max(1))).choose_among(&lines, page.revision_cursor());
    let title = page.compared().map(|(from, to)| format!("Changes from revision {from} to {to}"));
    document(canvas, &page.pager, title.as_deref().unwrap_or("Changes"));
}

fn document(canvas: &mut FreeArea<'_>, pager: &Pager, title: &str) {
    let rows = pager.rows(canvas.width(), canvas.height().saturating_sub(1));
    canvas.rule(title, &pager.position().unwrap_or_default());
    canvas.put(rows);
}
