//! All that a session knows, what can happen to it, and what it asks of the world.

use std::rc::Rc;

use crossterm::event::KeyEvent;

use super::action::SessionAction;
use super::dialog::Dialog;
use super::list::ReleaseList;
use super::log::{LogSource, LogUpdate};
use super::page::{RecentEvents, ReleasePage, Tab};
use super::run::{ActionRun, RunUpdate};
use crate::doctor::Reach;
use crate::doctor::checkup::live::Assessment;
use crate::doctor::hooks::HookRow;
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
    Release {
        assessment: Rc<Assessment>,
        hooks: Vec<HookRow>,
    },
    ReleaseGone,
    Events(RecentEvents),
    Log(LogUpdate),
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
    /// Whether letters go to the filter or the search.
    pub(super) is_typing: bool,
    /// Shown until the next key.
    pub(super) notice: Option<String>,
}

impl SessionState {
    pub fn new(place: SessionTarget, style: Style) -> Self {
        let (rows, caveat, list, page, run, dialog, is_typing, notice) = Default::default();
        Self { place, style, rows, caveat, list, page, run, dialog, is_typing, notice }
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

    /// Whether the picture changes with time alone.
    pub fn is_animated(&self) -> bool {
        self.run.as_ref().is_some_and(|run| run.board.is_some())
    }
}
