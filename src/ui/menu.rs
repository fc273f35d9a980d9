//! Lists to choose from. Esc always leaves one, and the terminal is put back however it ends.

use dialoguer::theme::{ColorfulTheme, SimpleTheme, Theme};
use dialoguer::{FuzzySelect, MultiSelect};

use super::{Style, Ui, clean, plain};
use crate::report::Result;

/// Items that are filtered by typing.
pub struct Menu<T> {
    title: String,
    /// `None` goes back.
    items: Vec<(String, Option<T>)>,
}

impl<T> Menu<T> {
    pub fn new(title: impl Into<String>) -> Self {
        Self { title: title.into(), items: Vec::new() }
    }

    /// Starts on an item that does nothing.
    pub fn with_back(title: impl Into<String>) -> Self {
        Self { items: vec![("Back".to_owned(), None)], ..Self::new(title) }
    }

    #[must_use]
    pub fn add(mut self, text: impl Into<String>, value: T) -> Self {
        self.items.push((text.into(), Some(value)));
        self
    }
}

impl Ui {
    pub async fn choose<T>(&self, menu: Menu<T>) -> Result<Option<T>> {
        if !self.can_draw_menus() {
            return self.choose_by_number(menu).await;
        }
        let (texts, values): (Vec<_>, Vec<_>) =
            menu.items.into_iter().map(|(text, value)| (fitted(&text, 3), value)).unzip();
        let (title, style, _restore) = (fitted(&menu.title, 20), self.progress_style, Restore::terminal());
        self.tell(&[String::new()]);
        let ask = move || {
            let theme = theme(style);
            let select = FuzzySelect::with_theme(&*theme).with_prompt(format!("{title}:")).items(texts);
            // What was found above the menu must stay in view.
            let height = usize::from(console::Term::stderr().size().0 / 3).max(6);
            select.max_length(height).default(0).report(false).interact_opt()
        };
        let chosen = self.prompt(ask).await?;
        _ = console::Term::stderr().clear_last_lines(1);
        Ok(chosen.and_then(|index| values.into_iter().nth(index)?))
    }

    /// For a terminal that cannot move its cursor. An empty answer leaves.
    async fn choose_by_number<T>(&self, mut menu: Menu<T>) -> Result<Option<T>> {
        menu.items.retain(|(_, value)| value.is_some());
        let numbered =
            menu.items.iter().zip(1..).map(|((text, _), number)| format!("{number:3}. {}", clean(text.trim())));
        self.tell(&Vec::from_iter([String::new()].into_iter().chain(numbered)));
        loop {
            let typed = self.ask_line(format!("{} (a number, or Enter to leave)", clean(&menu.title))).await?;
            match typed.parse::<usize>() {
                _ if typed.is_empty() => return Ok(None),
                Ok(number @ 1..) if number <= menu.items.len() => return Ok(menu.items.swap_remove(number - 1).1),
                _ => self.tell(&[format!("Type a number from 1 to {}.", menu.items.len())]),
            }
        }
    }

    /// Which of the items are ticked in the end. `None` if the user left.
    pub async fn tick(&self, title: &str, items: Vec<String>, ticked: Vec<bool>) -> Result<Option<Vec<bool>>> {
        let (texts, count): (Vec<_>, _) = (items.iter().map(|text| fitted(text, 7)).collect(), items.len());
        let (title, _restore) = (fitted(title, 20), Restore::terminal());
        // The plain theme's boxes show what is ticked without colour.
        let ask =
            move || MultiSelect::new().with_prompt(title).items(texts).defaults(&ticked).report(false).interact_opt();
        Ok(self.prompt(ask).await?.map(|chosen| (0..count).map(|index| chosen.contains(&index)).collect()))
    }

    /// Shows the command that does what was chosen.
    pub fn echo(&self, command: &str) {
        self.tell(&[String::new(), self.progress_style.accent(&format!("$ {command}"))]);
    }

    pub fn banner(&self, context: &str, server: &str, namespace: &str) {
        self.tell(&[String::new(), plain::target(context, server, namespace, self.progress_style)]);
    }
}

fn theme(style: Style) -> Box<dyn Theme> {
    if !style.has_colour {
        return Box::new(SimpleTheme);
    }
    let nothing = console::style(String::new());
    Box::new(ColorfulTheme { prompt_suffix: nothing, ..ColorfulTheme::default() })
}

/// A line that wraps is not wholly erased when the list is redrawn, and the list counts bytes to tell.
fn fitted(text: &str, margin: usize) -> String {
    let (mut text, room) = (clean(text), usize::from(console::Term::stderr().size().1).saturating_sub(margin).max(10));
    if text.len() > room {
        text.truncate(text.floor_char_boundary(room - '…'.len_utf8()));
        text.push('…');
    }
    text
}

/// A signal ends the command while a question still waits for a key, with the cursor hidden and echo off.
pub(super) struct Restore {
    #[cfg(unix)]
    mode: Option<rustix::termios::Termios>,
}

impl Restore {
    pub fn terminal() -> Self {
        Self {
            #[cfg(unix)]
            mode: rustix::termios::tcgetattr(std::io::stdin()).ok(),
        }
    }
}

impl Drop for Restore {
    fn drop(&mut self) {
        #[cfg(unix)]
        if let Some(mode) = &self.mode {
            _ = rustix::termios::tcsetattr(std::io::stdin(), rustix::termios::OptionalActions::Now, mode);
        }
        _ = console::Term::stderr().show_cursor();
    }
}
