//! The log of the selected container, or those of many containers as one.

use std::collections::{BTreeMap, VecDeque};

use jiff::Timestamp;

use super::pager::{MOST_LINES, Pager};
use crate::doctor::checkup::live::LoggedContainer;
use crate::health::ContainerRef;
use crate::ui::tree::log_line;
use crate::ui::{Style, clean};

/// A longer line is cut, since all of it would be laid out for each frame.
const LONGEST_LINE: usize = 8192;
/// Each takes a stream on the API server, and one on a kubelet.
const MOST_CONTAINERS: usize = 40;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogSource {
    pub container: ContainerRef,
    /// A StatefulSet's new pod has the name of the old one.
    pub pod_uid: String,
    /// Whether more may be written to it.
    pub is_growing: bool,
}

/// Whose logs are merged.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LogScope {
    Release,
    /// All beneath the branch that has this path.
    Branch(String),
}

pub struct MergedLog {
    pub scope: LogScope,
    /// Those that are followed.
    pub containers: Vec<LoggedContainer>,
    /// How many have a log.
    pub total: usize,
    /// Why a log could not be read, by its pod and container.
    pub unread: BTreeMap<String, String>,
}

pub enum LogUpdate {
    Lines(Vec<String>),
    /// With the reason if it could not be read.
    Ended(Option<String>),
    /// A line of a merged log.
    Line {
        source: ContainerRef,
        time: Option<Timestamp>,
        text: String,
    },
    Unread {
        source: ContainerRef,
        reason: String,
    },
}

struct LogLine {
    time: Option<Timestamp>,
    text: String,
    passes_filter: bool,
}

pub struct Log {
    pub source: Option<LogSource>,
    /// It takes the place of `source`.
    pub merged: Option<MergedLog>,
    lines: VecDeque<LogLine>,
    /// Words that a line must have, or after `!` must not have.
    pub filter: String,
    /// The lines that pass the filter.
    pub pager: Pager,
    /// Whether the other instance was asked for.
    pub is_flipped: bool,
    /// Nothing has come from the source yet. The lines may be those of the instance before.
    pub is_awaited: bool,
    pub error: Option<String>,
}

impl MergedLog {
    /// Of too many containers, those that are followed already keep their place.
    pub fn set(&mut self, mut all: Vec<LoggedContainer>) {
        all.sort_by_cached_key(|one| !self.containers.iter().any(|followed| followed.key() == one.key()));
        self.total = all.len();
        all.truncate(MOST_CONTAINERS);
        self.unread.retain(|name, _| all.iter().any(|one| name_of(&one.source) == *name));
        self.containers = all;
    }
}

impl Log {
    pub fn new() -> Self {
        let (source, merged, lines, filter, is_flipped, is_awaited, error) = Default::default();
        Self { source, merged, lines, filter, pager: Pager::stream(), is_flipped, is_awaited, error }
    }

    pub fn clear(&mut self) {
        self.lines.clear();
        self.pager.clear();
    }

    /// Whether there is no line, whatever the filter.
    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    pub fn scope(&self) -> Option<&LogScope> {
        self.merged.as_ref().map(|merged| &merged.scope)
    }

    /// `None` goes back to a single container.
    pub fn merge(&mut self, scope: Option<LogScope>) {
        if scope.as_ref() != self.scope() {
            self.clear();
            let (containers, total, unread) = Default::default();
            self.merged = scope.map(|scope| MergedLog { scope, containers, total, unread });
        }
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
            self.clear();
        }
        (self.is_awaited, self.error, self.source) = (source.is_some(), None, source);
    }

    pub fn take_in(&mut self, update: LogUpdate, style: Style) {
        if std::mem::take(&mut self.is_awaited) {
            self.lines.clear();
            self.pager.replace(Vec::new());
        }
        match (update, &mut self.merged) {
            (LogUpdate::Lines(lines), None) => {
                for line in lines {
                    self.add(None, cut(&line));
                }
            }
            (LogUpdate::Ended(error), None) => self.error = error,
            (LogUpdate::Line { source, time, text }, Some(merged)) => {
                merged.unread.remove(&name_of(&source));
                self.add(time, log_line(&source, &cut(&text), style).trim_end().to_owned());
            }
            (LogUpdate::Unread { source, reason }, Some(merged)) => _ = merged.unread.insert(name_of(&source), reason),
            _ => {}
        }
    }

    /// In the order of time, since each container's tail arrives on its own. A line with no time goes last.
    fn add(&mut self, time: Option<Timestamp>, text: String) {
        let time = time.or(self.lines.back().and_then(|last| last.time));
        let index = self.lines.partition_point(|line| line.time <= time);
        let passes_filter = passes(&text, &self.filter);
        if passes_filter {
            let later = self.lines.range(index..).filter(|line| line.passes_filter).count();
            self.pager.insert_before_last(later, text.clone());
        }
        self.lines.insert(index, LogLine { time, text, passes_filter });
        if self.lines.len() > MOST_LINES && self.lines.pop_front().is_some_and(|line| line.passes_filter) {
            self.pager.drop_first(1);
        }
    }

    /// For when the filter has changed.
    pub fn filter_again(&mut self) {
        self.pager.clear();
        for line in &mut self.lines {
            line.passes_filter = passes(&line.text, &self.filter);
        }
        self.pager.extend(self.lines.iter().filter(|line| line.passes_filter).map(|line| line.text.clone()));
    }
}

fn passes(line: &str, filter: &str) -> bool {
    if filter.is_empty() {
        return true;
    }
    let line = console::strip_ansi_codes(line).to_lowercase();
    filter.to_lowercase().split_whitespace().all(|word| match word.strip_prefix('!') {
        Some(unwanted) => unwanted.is_empty() || !line.contains(unwanted),
        None => line.contains(word),
    })
}

pub fn name_of(source: &ContainerRef) -> String {
    format!("{}/{}", source.pod, source.container)
}

fn cut(line: &str) -> String {
    match line.len() > LONGEST_LINE {
        true => clean(&line[..line.floor_char_boundary(LONGEST_LINE)]) + "…",
        false => clean(line),
    }
}
