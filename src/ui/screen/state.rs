//! All that a session knows, what can happen to it, and what it asks of the world.

use std::rc::Rc;
use std::time::Duration;

use crossterm::event::KeyEvent;

use super::action::SessionAction;
use super::dialog::Dialog;
use super::handover::Handover;
use super::list::ReleaseList;
use super::log::{LogSource, LogUpdate, MergedLog};
use super::page::{RecentEvents, ReleasePage, Tab};
use super::run::{ActionRun, RunUpdate};
use crate::doctor::Reach;
use crate::doctor::checkup::live::Assessment;
use crate::doctor::hooks::HookRow;
use crate::manifest::ObjectId;
use crate::report::{Failure, Result};
use crate::ui::Style;

/// Where a session points.
#[derive(Clone, Debug, Default)]
pub struct SessionTarget {
    pub context: String,
    pub server: String,
    pub namespace: String,
    pub is_everywhere: bool,
    /// Those that point a command at the same cluster.
    pub flags: String,
    /// All that the kubeconfig has.
    pub contexts: Vec<String>,
}

pub enum Message {
    Key(KeyEvent),
    /// SIGTSTP.
    StopRequested,
    Resized {
        columns: u16,
        rows: u16,
    },
    /// The releases as their records alone have them, ahead of the first checkup.
    Records(Vec<Rc<Assessment>>),
    Releases {
        assessments: Vec<Rc<Assessment>>,
        not_checked: Vec<String>,
    },
    /// The releases cannot be read.
    Failed(Failure),
    /// Why what is shown may be out of date, if it may.
    Caveat(Option<String>),
    /// Whether the releases are being read.
    Reading(bool),
    /// Whether the open release is being read.
    ReadingRelease(bool),
    Release {
        assessment: Rc<Assessment>,
        hooks: Vec<HookRow>,
    },
    ReleaseGone,
    Events(RecentEvents),
    Log(LogUpdate),
    /// The YAML of the object that was asked for.
    Object(Result<String>),
    Namespaces(Result<Vec<String>>),
    Run(RunUpdate),
    Notice(String),
}

#[derive(Debug)]
pub enum SessionCommand {
    Quit,
    /// Ctrl-C: stop the run if there is one to stop, and else the session.
    Interrupt,
    Perform {
        action: SessionAction,
        subject: Reach,
        resumes: bool,
    },
    Answer(secrecy::SecretString),
    ListNamespaces,
    SwitchContext(String),
    /// Read everything again.
    Reload,
    Suspend,
    HandOver(Handover),
}

/// Where typed letters go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Typing {
    /// On the list, that is its filter.
    Search,
    LogFilter,
}

pub struct SessionState {
    pub(super) place: SessionTarget,
    pub(super) style: Style,
    pub(super) rows: usize,
    pub(super) caveat: Option<String>,
    pub(super) list: ReleaseList,
    pub(super) page: Option<ReleasePage>,
    pub(super) run: Option<ActionRun>,
    pub(super) dialog: Option<Dialog>,
    pub(super) typing: Option<Typing>,
    /// Shown until the next key.
    pub(super) notice: Option<String>,
}

impl SessionState {
    pub fn new(place: SessionTarget, style: Style) -> Self {
        let (rows, caveat, list, page, run, dialog, typing, notice) = Default::default();
        Self { place, style, rows, caveat, list, page, run, dialog, typing, notice }
    }

    pub fn place(&self) -> &SessionTarget {
        &self.place
    }

    /// What the list is to be fed from.
    pub fn reach(&self) -> Reach {
        if self.place.is_everywhere { Reach::Cluster } else { Reach::Namespace(self.place.namespace.clone()) }
    }

    /// The release that is to be followed in full.
    pub fn open_release(&self) -> Option<&Rc<Assessment>> {
        self.page.as_ref().map(|page| &page.assessment).filter(|assessment| assessment.release().is_some())
    }

    pub fn wants_events(&self) -> bool {
        self.page.as_ref().is_some_and(|page| page.tab == Tab::Events)
    }

    pub fn wanted_log(&self) -> Option<&LogSource> {
        self.page.as_ref()?.log.source.as_ref()
    }

    pub fn merged_log(&self) -> Option<&MergedLog> {
        self.page.as_ref()?.log.merged.as_ref()
    }

    pub fn wanted_object(&self) -> Option<(ObjectId, String)> {
        self.page.as_ref()?.wanted_object()
    }

    /// How long it has taken so far to read what is on the screen, for the first time or again.
    pub(super) fn reading_time(&self) -> Option<Duration> {
        let release = self.page.as_ref().filter(|page| page.assessment.release().is_some());
        release.map_or(self.list.reading_since, |page| page.reading_since).map(|since| since.elapsed())
    }

    /// How soon the picture changes with time alone: a spinner turns, a read goes on, or a pod grows older.
    pub fn next_tick(&self) -> Option<Duration> {
        if self.run.as_ref().is_some_and(|run| run.board.is_some()) {
            return Some(Duration::from_millis(100));
        }
        let shows_ages = self.page.as_ref().is_some_and(ReleasePage::shows_selection);
        (shows_ages || self.reading_time().is_some()).then_some(Duration::from_secs(1))
    }
}
