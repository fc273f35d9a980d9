//! What opens over a screen: the keys, a list to pick from, or a line to type.

use super::action::SessionAction;
use super::field::Field;
use super::handover::Handover;
use super::pager::Pager;
use crate::doctor::Reach;
use crate::plan::ReleaseId;

pub enum Dialog {
    Help(Pager),
    Pick(Picker),
    Field(Field),
}

#[derive(Clone)]
pub enum Pick {
    Do(SessionAction),
    HandOver(Handover),
    Report,
    /// `None` is all of them.
    Namespace(Option<String>),
    Context(String),
}

#[derive(Clone)]
pub struct Item {
    pub label: String,
    /// The command that does the same.
    pub command: Option<String>,
    pub pick: Pick,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PickerTopic {
    Fixes,
    Actions,
    Contexts,
    Namespaces,
}

pub struct Picker {
    pub topic: PickerTopic,
    pub items: Vec<Item>,
    pub filter: String,
    pub cursor: usize,
    pub remark: Option<String>,
}

impl Item {
    pub fn new(label: impl Into<String>, pick: Pick) -> Self {
        Self { label: label.into(), command: None, pick }
    }

    pub fn of(action: SessionAction, subject: &Reach, flags: &str) -> Self {
        Self { label: action.title(), command: action.command(subject, flags), pick: Pick::Do(action) }
    }
}

impl Picker {
    pub fn new(topic: PickerTopic, items: Vec<Item>) -> Self {
        Self { topic, items, filter: String::new(), cursor: 0, remark: None }
    }

    /// Whether letters filter it. Elsewhere they are keys.
    pub fn is_typed(&self) -> bool {
        matches!(self.topic, PickerTopic::Contexts | PickerTopic::Namespaces)
    }

    pub fn shown(&self) -> Vec<Item> {
        let filter = self.filter.to_lowercase();
        let mut shown: Vec<_> =
            self.items.iter().filter(|item| item.label.to_lowercase().contains(&filter)).cloned().collect();
        shown.sort_by_key(|item| item.label != self.filter);
        // A user who may not list namespaces can still name one.
        let is_listed = shown.first().is_some_and(|item| item.label == self.filter);
        if self.topic == PickerTopic::Namespaces && !is_listed && ReleaseId::check_namespace(&self.filter).is_ok() {
            shown.push(Item::new(format!("{} (as typed)", self.filter), Pick::Namespace(Some(self.filter.clone()))));
        }
        shown
    }
}
