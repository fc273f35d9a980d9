//! How each message changes a session.

use std::time::Instant;

use crossterm::event::{KeyCode, KeyEventKind};

use super::dialog::{Dialog, Item, Pick, Picker, PickerTopic};
use super::keys::{self, Motion};
use super::list::ReleaseList;
use super::log::LogScope;
use super::page::{ReleasePage, Tab};
use super::pager::Pager;
use super::run::ActionStage;
use super::state::{Message, SessionCommand, SessionState, Typing};
use super::view;
use crate::ui::live::board::Screen;

impl SessionState {
    pub fn update(&mut self, message: Message) -> Option<SessionCommand> {
        let style = self.style;
        match (message, &mut self.page) {
            (Message::Key(key), _) if key.kind == KeyEventKind::Release => {}
            (Message::Key(key), _) if keys::is_control(key, 'c') => {
                let run = self.run.as_mut().filter(|run| !run.is_over());
                run.into_iter().for_each(|run| (run.stage, run.question) = (ActionStage::Stopping, None));
                return Some(SessionCommand::Interrupt);
            }
            (Message::Key(key), _) if keys::is_control(key, 'z') => return self.suspend(),
            (Message::StopRequested, _) => return self.suspend(),
            (Message::Key(key), _) => return keys::meant(key).into_iter().find_map(|key| self.press(key)),
            (Message::Resized { columns, rows }, page) => {
                (self.style.columns, self.rows) = (Some(columns.into()), rows.into());
                page.iter_mut().for_each(|page| page.refresh(self.style));
            }
            (Message::Records(assessments), _) if self.list.all.is_none() => self.list.set(assessments),
            (Message::Releases { assessments, not_checked }, page) => {
                // The findings that belong to no release have no feed of their own.
                if let Some(open) = page.as_mut().filter(|page| page.assessment.release().is_none()) {
                    match assessments.iter().find(|one| one.release().is_none()) {
                        Some(strays) => open.take_in(strays.clone(), style),
                        None => *page = None,
                    }
                }
                (self.list.not_checked, self.list.failure) = (not_checked, None);
                self.list.set(assessments);
            }
            (Message::Failed(failure), _) => self.list.failure = Some(failure),
            (Message::Caveat(caveat), _) => self.caveat = caveat,
            (Message::Reading(is_reading), _) => self.list.reading_since = is_reading.then(Instant::now),
            (Message::ReadingRelease(is_reading), page) => page.as_mut()?.reading_since = is_reading.then(Instant::now),
            (Message::Object(text), page) => {
                let page = page.as_mut()?;
                page.yaml.as_mut()?.1 = Some(text);
                page.refresh(style);
            }
            (Message::Release { assessment, hooks }, Some(page)) => {
                let is_first = page.hooks.replace(hooks).is_none();
                page.take_in(assessment, style);
                if is_first {
                    page.refresh(style);
                }
            }
            (Message::ReleaseGone, page) => {
                self.notice = page.take().map(|page| format!("{} has been removed", page.assessment.subject));
                self.typing = None;
            }
            (Message::Events(events), Some(page)) => {
                page.events = Some(events);
                page.refresh(style);
            }
            (Message::Log(update), Some(page)) => page.log.take_in(update, style),
            (Message::Namespaces(listed), _) => {
                if let Some(Dialog::Pick(picker @ Picker { topic: PickerTopic::Namespaces, .. })) = &mut self.dialog {
                    picker.remark = listed.as_ref().err().map(|_| "They cannot be listed. Type a name.".to_owned());
                    let item = |name: String| Item::new(name.clone(), Pick::Namespace(Some(name)));
                    picker.items.truncate(1);
                    picker.items.extend(listed.into_iter().flatten().map(item));
                }
            }
            (Message::Run(update), _) => {
                let screen = Screen { rows: self.rows, columns: style.columns.unwrap_or_default() };
                self.run.as_mut()?.take_in(update, screen, style);
            }
            (Message::Notice(notice), _) => self.notice = Some(notice),
            (Message::Records(_) | Message::Release { .. } | Message::Events(_) | Message::Log(_), _) => {}
        }
        None
    }

    /// A stopped run could not renew its lock, and would go on after another had taken over.
    fn suspend(&mut self) -> Option<SessionCommand> {
        if self.run.as_ref().is_some_and(|run| !run.is_over()) {
            self.notice = Some("a run cannot be suspended; Ctrl-C interrupts it".into());
            return None;
        }
        Some(SessionCommand::Suspend)
    }

    fn press(&mut self, key: KeyCode) -> Option<SessionCommand> {
        self.notice = None;
        match key {
            _ if self.dialog.is_some() => self.press_in_dialog(key),
            _ if self.run.is_some() => self.press_in_run(key),
            _ if self.typing == Some(Typing::LogFilter) => self.type_in_log_filter(key),
            _ if self.typing.is_some() => self.type_in(key),
            KeyCode::Char('q') => Some(SessionCommand::Quit),
            KeyCode::Char('R') => Some(SessionCommand::Reload),
            KeyCode::Char('?') => self.open(Dialog::Help(Pager::document(view::help(self.style)))),
            KeyCode::Char('/') => {
                self.page.as_mut().map_or(&mut self.list.filter, |page| &mut page.text().search).clear();
                self.typing = Some(Typing::Search);
                None
            }
            _ if self.page.is_some() => self.press_on_page(key),
            _ => self.press_on_list(key),
        }
    }

    pub(super) fn open(&mut self, dialog: Dialog) -> Option<SessionCommand> {
        self.dialog = Some(dialog);
        None
    }

    fn type_in(&mut self, key: KeyCode) -> Option<SessionCommand> {
        let text = self.page.as_mut().map_or(&mut self.list.filter, |page| &mut page.text().search);
        match key {
            KeyCode::Esc => text.clear(),
            key => keys::edit(text, key),
        }
        self.typing.take_if(|_| matches!(key, KeyCode::Esc | KeyCode::Enter));
        match (&mut self.page, Motion::while_typing(key)) {
            (Some(page), _) if key == KeyCode::Enter => {
                self.notice = (!page.text().find_first()).then(|| "there is no match".to_owned());
            }
            (None, Some(motion)) => self.list.step(motion, self.rows / 2),
            _ => {}
        }
        None
    }

    fn type_in_log_filter(&mut self, key: KeyCode) -> Option<SessionCommand> {
        self.typing.take_if(|_| matches!(key, KeyCode::Esc | KeyCode::Enter));
        let log = &mut self.page.as_mut()?.log;
        match key {
            KeyCode::Esc => log.filter.clear(),
            key => keys::edit(&mut log.filter, key),
        }
        log.filter_again();
        None
    }

    fn press_on_list(&mut self, key: KeyCode) -> Option<SessionCommand> {
        match key {
            KeyCode::Enter => {
                self.page = Some(ReleasePage::open(self.list.selected()?, self.place.flags.clone(), self.style))
            }
            KeyCode::Esc => self.list.filter.clear(),
            KeyCode::Char('A') => self.go_to(self.place.is_everywhere.then(|| self.place.namespace.clone())),
            KeyCode::Char('n') => {
                let picker =
                    Picker::new(PickerTopic::Namespaces, vec![Item::new("All namespaces", Pick::Namespace(None))]);
                self.open(Dialog::Pick(Picker { remark: Some("Reading…".into()), ..picker }));
                return Some(SessionCommand::ListNamespaces);
            }
            KeyCode::Char('c') => {
                let items = self.place.contexts.iter().map(|name| Item::new(name, Pick::Context(name.clone())));
                let cursor = self.place.contexts.iter().position(|name| *name == self.place.context).unwrap_or(0);
                self.open(Dialog::Pick(Picker { cursor, ..Picker::new(PickerTopic::Contexts, items.collect()) }));
            }
            key => self.list.step(Motion::of(key)?, self.rows / 2),
        }
        None
    }

    /// `None` is every namespace.
    pub(super) fn go_to(&mut self, namespace: Option<String>) {
        let before = self.reach();
        self.place.is_everywhere = namespace.is_none();
        self.place.namespace = namespace.unwrap_or_else(|| self.place.namespace.clone());
        if self.reach() != before {
            (self.list, self.caveat) = (ReleaseList::default(), None);
        }
    }

    fn press_on_page(&mut self, key: KeyCode) -> Option<SessionCommand> {
        let (style, page) = (self.style, self.page.as_mut()?);
        let (tabs, tab) = (page.tabs(), page.tab);
        let beside = |steps| tabs[(tabs.iter().position(|one| *one == tab).unwrap_or(0) + steps) % tabs.len()];
        match key {
            KeyCode::Esc if !page.text().search.is_empty() => page.text().search.clear(),
            KeyCode::Esc if page.shows_log() && !page.log.filter.is_empty() => return self.type_in_log_filter(key),
            KeyCode::Esc if tab != tabs[0] => page.turn_to(tabs[0], style),
            KeyCode::Esc => self.page = None,
            KeyCode::Left | KeyCode::Right if page.text().is_unwrapped => page.text().pan(key == KeyCode::Right),
            KeyCode::Tab | KeyCode::Right => page.turn_to(beside(1), style),
            KeyCode::BackTab | KeyCode::Left => page.turn_to(beside(tabs.len() - 1), style),
            KeyCode::Char(digit @ '1'..='9') => page.turn_to(*tabs.get(digit as usize - '1' as usize)?, style),
            KeyCode::Enter if tab == Tab::Overview => page.turn_to(Tab::Log, style),
            KeyCode::Char('m') if tab == Tab::History => page.mark_revision(style),
            KeyCode::Char('w') => page.text().toggle_wrapping(),
            KeyCode::Char('&') if page.shows_log() => self.typing = Some(Typing::LogFilter),
            KeyCode::Char('L') if tabs.contains(&Tab::Log) => {
                page.show_log((page.log.scope() != Some(&LogScope::Release)).then_some(LogScope::Release), style);
            }
            KeyCode::Char('p') if page.shows_selection() => match page.container() {
                Some(container) if container.source.restarts > 0 => page.flip_log(),
                _ => self.notice = Some("it has not restarted, and so has no previous instance".into()),
            },
            KeyCode::Char(letter @ ('n' | 'N')) => {
                self.notice = (!page.text().find(letter == 'n')).then(|| "there is no match".to_owned());
            }
            key => match (Motion::of(key), tab) {
                (Some(motion @ (Motion::Up | Motion::Down)), Tab::Overview) => page.step(motion),
                (Some(motion @ (Motion::Up | Motion::Down)), Tab::History) => page.step_revision(motion, style),
                (Some(motion), _) => page.text().scroll(motion),
                (None, _) => return self.press_to_act(key),
            },
        }
        None
    }
}
