//! Keys, and the cursor movements and typing that they stand for.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Motion {
    Up,
    Down,
    PageUp,
    PageDown,
    First,
    Last,
}

impl Motion {
    pub fn of(key: KeyCode) -> Option<Self> {
        Some(match key {
            KeyCode::Up | KeyCode::Char('k') => Self::Up,
            KeyCode::Down | KeyCode::Char('j') => Self::Down,
            KeyCode::PageUp => Self::PageUp,
            KeyCode::PageDown | KeyCode::Char(' ') => Self::PageDown,
            KeyCode::Home | KeyCode::Char('g') => Self::First,
            KeyCode::End | KeyCode::Char('G') => Self::Last,
            _ => return None,
        })
    }

    /// For where letters are text.
    pub fn while_typing(key: KeyCode) -> Option<Self> {
        Self::of(key).filter(|_| !matches!(key, KeyCode::Char(_)))
    }

    /// The new place among `total` items.
    pub fn applied(self, at: usize, total: usize, page: usize) -> usize {
        let to = match self {
            Self::Up => at.saturating_sub(1),
            Self::Down => at + 1,
            Self::PageUp => at.saturating_sub(page),
            Self::PageDown => at + page,
            Self::First => 0,
            Self::Last => total,
        };
        to.min(total.saturating_sub(1))
    }
}

pub fn is_control(key: KeyEvent, letter: char) -> bool {
    key.code == KeyCode::Char(letter) && key.modifiers.contains(KeyModifiers::CONTROL)
}

/// The keys that were meant. An Esc that is quickly followed by another key arrives as that key with Alt.
pub fn meant(key: KeyEvent) -> Vec<KeyCode> {
    let code = match key.code {
        code if !key.modifiers.contains(KeyModifiers::CONTROL) => Some(code),
        KeyCode::Char('b') => Some(KeyCode::PageUp),
        KeyCode::Char('f') => Some(KeyCode::PageDown),
        KeyCode::Char('h') => Some(KeyCode::Backspace),
        KeyCode::Char('j') => Some(KeyCode::Enter),
        _ => None,
    };
    key.modifiers.contains(KeyModifiers::ALT).then_some(KeyCode::Esc).into_iter().chain(code).collect()
}

pub fn edit(text: &mut String, key: KeyCode) {
    match key {
        KeyCode::Char(letter) if !letter.is_control() => text.push(letter),
        KeyCode::Backspace => _ = text.pop(),
        _ => {}
    }
}
