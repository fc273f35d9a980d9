//! Draws a session. Every screen has the context and namespace at the top, and its keys at the bottom.

mod dialog;
mod keys;
mod list;
mod log;
mod page;
mod run;

use console::{measure_text_width, truncate_str};
pub use keys::help;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Line;

use super::dialog::Dialog;
use super::paint;
use super::state::SessionState;
use crate::ui::{Style, clean};

/// The part of the screen that is still free. It is filled from its edges inward.
struct FreeArea<'a> {
    buffer: &'a mut Buffer,
    area: Rect,
    style: Style,
}

pub fn draw(session: &SessionState, area: Rect, buffer: &mut Buffer) {
    let style = Style { columns: Some(area.width.into()), ..session.style };
    let mut canvas = FreeArea { buffer, area, style };
    let reading = match session.reading_time().map(|time| time.as_secs()) {
        None => String::new(),
        Some(0) => style.caution("  ↻ reading…"),
        Some(seconds) => style.caution(&format!("  ↻ reading for {seconds}s")),
    };
    canvas.say(&(header(session, canvas.width().saturating_sub(measure_text_width(&reading)), style) + &reading));
    if let Some(caveat) = &session.caveat {
        canvas.say(&style.caution(&format!("! {caveat}")));
    }
    let footer = keys::footer(session, canvas.width(), style);
    canvas.bottom(1).say(&footer);
    if let Some(notice) = &session.notice {
        canvas.bottom(1).say(&style.caution(notice));
    }
    let body = canvas.area;
    match (&session.dialog, &session.run, &session.page) {
        (Some(Dialog::Help(pager)), ..) => canvas.put(pager.rows(canvas.width(), canvas.height())),
        (_, Some(run), page) => run::draw(&mut canvas, run, page.as_ref()),
        (_, _, Some(page)) => page::draw(&mut canvas, page),
        _ => list::draw(&mut canvas, session),
    }
    if let Some(dialog) = &session.dialog {
        dialog::draw(&mut FreeArea { area: body, ..canvas }, dialog);
    }
}

/// A long context, such as an ARN, gives way to the namespace.
fn header(session: &SessionState, width: usize, style: Style) -> String {
    let place = &session.place;
    let own = session.open_release().and_then(|assessment| assessment.subject.namespace());
    let namespace = clean(own.unwrap_or(if place.is_everywhere { "(all)" } else { &place.namespace }));
    let room = width.saturating_sub(measure_text_width(&namespace) + "context   namespace ".len()).max(8);
    let context = clean(&place.context);
    let context = match context.chars().count().checked_sub(room) {
        Some(excess @ 1..) => format!("…{}", String::from_iter(context.chars().skip(excess + 1))),
        _ => context,
    };
    let pair = |name, value: &str| format!("{} {}", style.dim(name), style.accent(value));
    let short = format!("{}  {}", pair("context", &context), pair("namespace", &namespace));
    let long = format!("{short}  {}", style.dim(&place.server));
    if measure_text_width(&long) <= width { long } else { short }
}

impl FreeArea<'_> {
    fn width(&self) -> usize {
        self.area.width.into()
    }

    fn height(&self) -> usize {
        self.area.height.into()
    }

    fn within(&mut self, area: Rect) -> FreeArea<'_> {
        FreeArea { buffer: self.buffer, area, style: Style { columns: Some(area.width.into()), ..self.style } }
    }

    fn at_most(&self, rows: usize) -> u16 {
        u16::try_from(rows).unwrap_or(u16::MAX).min(self.area.height)
    }

    fn top(&mut self, rows: usize) -> FreeArea<'_> {
        let part = Rect { height: self.at_most(rows), ..self.area };
        (self.area.y, self.area.height) = (part.bottom(), self.area.height - part.height);
        self.within(part)
    }

    fn bottom(&mut self, rows: usize) -> FreeArea<'_> {
        let height = self.at_most(rows);
        self.area.height -= height;
        self.within(Rect { y: self.area.bottom(), height, ..self.area })
    }

    /// With a gap after it.
    fn left(&mut self, columns: u16) -> FreeArea<'_> {
        let (part, taken) =
            (Rect { width: columns.min(self.area.width), ..self.area }, (columns + 2).min(self.area.width));
        (self.area.x, self.area.width) = (self.area.x + taken, self.area.width - taken);
        self.within(part)
    }

    fn put(&mut self, lines: impl IntoIterator<Item = Line<'static>>) {
        for line in lines.into_iter().take(self.height()) {
            let row = self.top(1).area;
            self.buffer.set_line(row.x, row.y, &line, row.width);
        }
    }

    fn say(&mut self, text: &str) {
        self.put([paint::line(text, self.width())]);
    }

    /// The first of `lines`, and how many more there are.
    fn say_some(&mut self, lines: &[String], most: usize) {
        let shown = if lines.len() > most { most.saturating_sub(1) } else { most };
        lines.iter().take(shown).for_each(|line| self.say(line));
        if lines.len() > most && most > 0 {
            self.say(&self.style.dim(&format!("… {} more lines", lines.len() - shown)));
        }
    }

    /// `── title ─────── remark ─`.
    fn rule(&mut self, title: &str, remark: &str) {
        let remark = if remark.is_empty() { String::new() } else { format!(" {} ─", clean(remark)) };
        let room = self.width().saturating_sub(measure_text_width(&remark));
        let title = truncate_str(title, room.saturating_sub(3).max(1), "…");
        let fill = "─".repeat(room.saturating_sub(measure_text_width(&title) + 3));
        self.say(&format!("{} {title} {}", self.style.dim("─"), self.style.dim(&(fill + &remark))));
    }

    /// Those of `total` rows that are around the cursor, which has a mark beside its reverse video.
    fn choose(&mut self, total: usize, cursor: usize, rows: impl FnOnce(std::ops::Range<usize>) -> Vec<String>) {
        let (width, height) = (self.width(), self.height());
        let first = cursor.saturating_sub(height * 2 / 3).min(total.saturating_sub(height));
        let line = |(row, index): (String, usize)| match index == cursor {
            true => paint::selected(&format!("› {row}"), width),
            false => paint::line(&format!("  {row}"), width),
        };
        self.put(rows(first..total.min(first + height)).into_iter().zip(first..).map(line));
    }

    fn choose_among(&mut self, rows: &[String], cursor: usize) {
        self.choose(rows.len(), cursor, |range| rows[range].to_vec());
    }
}
