//! An action under way, beneath the live health of its release.

use super::{FreeArea, page};
use crate::ui::live::board::Screen;
use crate::ui::screen::page::ReleasePage;
use crate::ui::screen::paint;
use crate::ui::screen::run::ActionRun;

pub fn draw(canvas: &mut FreeArea<'_>, run: &ActionRun, page: Option<&ReleasePage>) {
    let (style, width) = (canvas.style, canvas.width());
    if let Some(page) = page {
        canvas.say(&page::title(&page.assessment, style));
    }
    let screen = Screen { rows: canvas.height() * 2 / 3, columns: width };
    let below: Vec<_> = match (run.exchange(), &run.board) {
        (Some(exchange), _) => paint::paragraph(&style.bold(&format!("{exchange}▏")), width),
        (None, Some(board)) => board.frame(screen).iter().map(|line| paint::line(line, width)).collect(),
        (None, None) if run.is_over() => Vec::new(),
        (None, None) => vec![paint::line(&style.dim("Working…"), width)],
    };
    let output = run.output.rows(width, canvas.height().saturating_sub(1 + below.len()));
    canvas.rule(&style.bold(&run.action.title()), &run.output.position().unwrap_or_default());
    canvas.put(output.into_iter().chain(below));
}
