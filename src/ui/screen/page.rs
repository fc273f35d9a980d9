//! One release, or the findings that belong to none.

use std::rc::Rc;
use std::time::Instant;

use itertools::Itertools;
use jiff::Timestamp;

use super::keys::Motion;
use super::log::{Log, LogScope, LogSource};
use super::pager::Pager;
use super::text;
use crate::doctor::checkup::live::{Assessment, LoggedContainer, Node};
use crate::doctor::hooks::HookRow;
use crate::health::{ContainerRef, State};
use crate::manifest::{Object, ObjectId};
use crate::report::Result;
use crate::ui::Style;
use crate::ui::tree::{Branch, branches};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tab {
    Overview,
    Findings,
    Log,
    Events,
    Hooks,
    History,
    Values,
    Manifests,
    /// One live object. A key opens it, and it has no number.
    Yaml,
}

/// Oldest first, each with when it was last seen.
pub type RecentEvents = Result<Vec<(Option<Timestamp>, Object)>>;

pub struct ReleasePage {
    pub assessment: Rc<Assessment>,
    /// `None` while the page has only what the list knew, which lacks the earlier revisions too.
    pub hooks: Option<Vec<HookRow>>,
    pub events: Option<RecentEvents>,
    pub tab: Tab,
    /// Those that point a command at the same cluster.
    pub flags: String,
    /// The path of the node that the user moved to. Until then the cursor follows the first failure.
    chosen: Option<String>,
    pub log: Log,
    /// The text of the tab, or on the history that of the diff.
    pub pager: Pager,
    /// The revision that the user moved to. Until then it is the latest.
    revision: Option<u32>,
    /// The revision to compare with, in place of the one before.
    pub marked: Option<u32>,
    /// The object of [`Tab::Yaml`], and its text once that has been read.
    pub yaml: Option<(ObjectId, Option<Result<String>>)>,
    pub reading_since: Option<Instant>,
}

impl ReleasePage {
    pub fn open(assessment: Rc<Assessment>, flags: String, style: Style) -> Self {
        let tab = if assessment.release().is_some() { Tab::Overview } else { Tab::Findings };
        let (hooks, events, chosen, revision, marked, yaml, reading_since) = Default::default();
        let (log, pager) = (Log::new(), Pager::document(Vec::new()));
        let mut page =
            Self { assessment, hooks, events, tab, flags, chosen, log, pager, revision, marked, yaml, reading_since };
        page.refresh(style);
        page
    }

    pub fn tabs(&self) -> &'static [Tab] {
        use Tab::{Events, Findings, History, Hooks, Log, Manifests, Overview, Values};
        match self.assessment.release() {
            Some(_) => &[Overview, Findings, Log, Events, Hooks, History, Values, Manifests],
            None => &[Findings],
        }
    }

    pub fn turn_to(&mut self, tab: Tab, style: Style) {
        (self.tab, self.pager, self.yaml) = (tab, Pager::document(Vec::new()), None);
        self.log.merge(None);
        self.refresh(style);
    }

    /// With no scope it is the log of the selected container.
    pub fn show_log(&mut self, scope: Option<LogScope>, style: Style) {
        self.turn_to(Tab::Log, style);
        self.log.merge(scope);
        self.aim_log();
    }

    pub fn show_yaml(&mut self, id: ObjectId, style: Style) {
        self.turn_to(Tab::Yaml, style);
        self.yaml = Some((id, None));
        self.refresh(style);
    }

    /// The object whose YAML is shown, with the resource version that the watches last told of.
    pub fn wanted_object(&self) -> Option<(ObjectId, String)> {
        let (id, _) = self.yaml.as_ref()?;
        let mut all = self.assessment.tree.iter().flat_map(Node::all).filter_map(|node| node.live.as_ref());
        let live = all.find(|live| live.name() == id.name && live.id() == *id);
        Some((id.clone(), live.map(Object::resource_version).unwrap_or_default().to_owned()))
    }

    pub fn take_in(&mut self, assessment: Rc<Assessment>, style: Style) {
        let before = self.revisions();
        self.assessment = assessment;
        // These take long to make for a large chart, and change only with the records.
        let is_of_records = matches!(self.tab, Tab::History | Tab::Values | Tab::Manifests);
        if !is_of_records || before != self.revisions() {
            self.refresh(style);
        }
        self.aim_log();
    }

    pub fn refresh(&mut self, style: Style) {
        self.pager.replace(text::of_tab(self, style));
        self.aim_log();
    }

    /// The one that scrolls and is searched on this tab.
    pub fn text(&mut self) -> &mut Pager {
        if self.shows_log() { &mut self.log.pager } else { &mut self.pager }
    }

    pub fn search(&self) -> &str {
        if self.shows_log() { &self.log.pager.search } else { &self.pager.search }
    }

    pub fn shows_log(&self) -> bool {
        matches!(self.tab, Tab::Overview | Tab::Log)
    }

    pub fn branches(&self) -> Vec<Branch<'_>> {
        branches(&self.assessment.tree)
    }

    pub fn cursor(&self) -> usize {
        let all = self.branches();
        let first = |wanted: &dyn Fn(&Node) -> bool| all.iter().position(|branch| wanted(branch.node));
        let chosen = all.iter().position(|branch| Some(&branch.path) == self.chosen.as_ref());
        let telling = most_telling(self.assessment.tree.iter().flat_map(Node::all));
        let is_telling = |node: &Node| telling.is_some_and(|telling| std::ptr::eq(node, telling));
        let failing = first(&|node| is_telling(node) && node.is_unready());
        chosen.or(failing).or_else(|| first(&Node::is_unready)).or_else(|| first(&is_telling)).unwrap_or(0)
    }

    pub fn step(&mut self, motion: Motion) {
        let all = self.branches();
        self.chosen = all.get(motion.applied(self.cursor(), all.len(), 1)).map(|branch| branch.path.clone());
        self.log.is_flipped = false;
        self.aim_log();
    }

    /// The selected container, or the one that tells most about the selected object.
    pub fn container(&self) -> Option<&LoggedContainer> {
        most_telling(self.branches().get(self.cursor())?.node.all())?.container.as_ref()
    }

    pub fn flip_log(&mut self) {
        self.log.is_flipped = !self.log.is_flipped;
        self.log.clear();
        self.aim_log();
    }

    fn aim_log(&mut self) {
        if let Some(merged) = &mut self.log.merged {
            let is_within = |branch: &Branch<'_>| match &merged.scope {
                LogScope::Release => true,
                LogScope::Branch(path) => branch.path.strip_prefix(path).is_some_and(|rest| rest.starts_with(' ')),
            };
            let within = branches(&self.assessment.tree).into_iter().filter(is_within);
            let started = within.filter_map(|branch| branch.node.container.clone()).filter(|one| one.has_started);
            let started = started.unique_by(LoggedContainer::key).collect();
            merged.set(started);
            return self.log.point_at(None);
        }
        let source = self.container().filter(|container| container.has_started).map(|container| {
            let previous = container.source.previous != (self.log.is_flipped && container.source.restarts > 0);
            LogSource {
                container: ContainerRef { previous, ..container.source.clone() },
                pod_uid: container.pod_uid.clone(),
                is_growing: container.is_running && !previous,
            }
        });
        self.log.point_at(source);
    }

    /// The newest first.
    pub fn revisions(&self) -> Vec<u32> {
        let records = self.assessment.history.iter().flat_map(|history| &history.records);
        records.rev().map(|record| record.revision).collect()
    }

    pub fn revision_cursor(&self) -> usize {
        self.revisions().iter().position(|revision| Some(*revision) == self.revision).unwrap_or(0)
    }

    pub fn revision(&self) -> Option<u32> {
        self.revisions().get(self.revision_cursor()).copied()
    }

    /// The earlier first.
    pub fn compared(&self) -> Option<(u32, u32)> {
        let (revision, before) = (self.revision()?, self.revisions().get(self.revision_cursor() + 1).copied());
        let other = self.marked.filter(|marked| *marked != revision).or(before)?;
        Some((other.min(revision), other.max(revision)))
    }

    pub fn step_revision(&mut self, motion: Motion, style: Style) {
        let all = self.revisions();
        self.revision = all.get(motion.applied(self.revision_cursor(), all.len(), 1)).copied();
        self.pager.clear();
        self.refresh(style);
    }

    pub fn mark_revision(&mut self, style: Style) {
        self.marked = self.revision().filter(|revision| Some(*revision) != self.marked);
        self.refresh(style);
    }
}

/// The first container that fails, else the first that runs and is not ready, else the first that runs.
fn most_telling<'a>(nodes: impl Iterator<Item = &'a Node>) -> Option<&'a Node> {
    let rank = |node: &Node, one: &LoggedContainer| {
        (node.health.state < State::Failing, !one.has_started, !node.is_unready(), !one.is_running)
    };
    let ranked = nodes.filter_map(|node| Some((rank(node, node.container.as_ref()?), node)));
    ranked.min_by_key(|(rank, _)| *rank).map(|(_, node)| node)
}
