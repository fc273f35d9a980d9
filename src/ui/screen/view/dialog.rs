//! A box over the screen.

use ratatui::layout::{Margin, Rect};
use ratatui::widgets::{Block, Clear, Widget};

use super::FreeArea;
use crate::ui::clean;
use crate::ui::screen::dialog::{Dialog, Picker, PickerTopic};
use crate::ui::screen::paint;

const WIDEST: u16 = 100;
/// The rows for the command of the selected action.
const COMMAND: usize = 3;

pub fn draw(canvas: &mut FreeArea<'_>, dialog: &Dialog) {
    match dialog {
        Dialog::Help(_) => {}
        Dialog::Pick(picker) => pick(canvas, picker),
        Dialog::Field(field) => {
            let mut inside = boxed(canvas, &clean(&field.title()), if field.remark.is_empty() { 2 } else { 3 });
            inside.put(paint::paragraph(&format!("{}▏", clean(&field.text)), inside.width()));
            inside.put(paint::paragraph(&inside.style.dim(&field.remark), inside.width()));
        }
    }
}

fn pick(canvas: &mut FreeArea<'_>, picker: &Picker) {
    let (items, style) = (picker.shown(), canvas.style);
    let title = match picker.topic {
        PickerTopic::Fixes => "Fixes",
        PickerTopic::Actions => "Actions",
        PickerTopic::Contexts => "Context",
        PickerTopic::Namespaces => "Namespace",
    };
    let mut inside = boxed(canvas, title, picker.items.len() + if picker.is_typed() { 3 } else { COMMAND });
    if picker.is_typed() {
        inside.say(&format!("{} {}▏", style.dim("filter:"), clean(&picker.filter)));
        picker.remark.iter().for_each(|remark| inside.bottom(1).say(&style.dim(remark)));
    } else {
        let command = items.get(picker.cursor).and_then(|item| item.command.as_ref());
        let command = command.map(|command| style.accent(&format!("$ {command}"))).unwrap_or_default();
        let mut below = inside.bottom(COMMAND);
        below.say("");
        below.put(paint::paragraph(&command, below.width()));
    }
    inside.choose_among(&Vec::from_iter(items.iter().map(|item| clean(&item.label))), picker.cursor);
}

fn boxed<'a>(canvas: &'a mut FreeArea<'_>, title: &str, rows: usize) -> FreeArea<'a> {
    let (area, height) = (canvas.area, canvas.at_most(rows + 2));
    let width = area.width.min(WIDEST);
    let area = Rect { x: area.x + (area.width - width) / 2, y: area.y + (area.height - height) / 2, width, height };
    Clear.render(area, canvas.buffer);
    Block::bordered().title(format!(" {title} ")).render(area, canvas.buffer);
    canvas.within(area.inner(Margin::new(2, 1)))
}
