//! The log of the selected container.

use super::pager::Pager;
use crate::health::ContainerRef;
use crate::ui::clean;

/// A longer line is cut, since all of it would be laid out for each frame.
const LONGEST_LINE: usize = 8192;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogSource {
    pub container: ContainerRef,
    /// A StatefulSet's new pod has the name of the old one.
    pub pod_uid: String,
    /// Whether more may be written to it.
    pub is_growing: bool,
}

pub enum LogUpdate {
    Lines(Vec<String>),
    /// With the reason if it could not be read.
    Ended(Option<String>),
}

pub struct Log {
    pub source: Option<LogSource>,
    pub pager: Pager,
    /// Whether the other instance was asked for.
    pub is_flipped: bool,
    /// Nothing has come from the source yet. The lines may be those of the instance before.
    pub is_awaited: bool,
    pub error: Option<String>,
}

impl Log {
    pub fn new() -> Self {
        Self { source: None, pager: Pager::stream(), is_flipped: false, is_awaited: false, error: None }
    }

    pub fn point_at(&mut self, source: Option<LogSource>) {
        if source == self.source {
            return;
        }
        // A crash loop changes instance all the time, and its log should not blink.
        let container = |source: &Option<LogSource>| {
            source.as_ref().map(|source| (source.pod_uid.clone(), source.container.container.clone()))
        };
        if container(&source) != container(&self.source) {
            self.pager.clear();
        }
        (self.is_awaited, self.error, self.source) = (source.is_some(), None, source);
    }

    pub fn take_in(&mut self, update: LogUpdate) {
        if std::mem::take(&mut self.is_awaited) {
            self.pager.replace(Vec::new());
        }
        match update {
            LogUpdate::Lines(lines) => self.pager.extend(lines.iter().map(|line| shown(line))),
            LogUpdate::Ended(error) => self.error = error,
        }
    }
}

fn shown(line: &str) -> String {
    match line.len() > LONGEST_LINE {
        true => clean(&line[..line.floor_char_boundary(LONGEST_LINE)]) + "…",
        false => clean(line),
    }
}
