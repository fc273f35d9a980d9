//! How each message changes a session.

use crossterm::event::{KeyCode, KeyEventKind};

use super::action::SessionAction;
use super::dialog::{Dialog, Item, Pick, Picker, PickerTopic};
use super::keys::{self, Motion};
use super::list::ReleaseList;
use super::page::{ReleasePage, Tab};
use super::pager::Pager;
use super::run::{ActionRun, ActionStage};
use super::state::{Message, SessionCommand, SessionState};
use super::view;
use crate::doctor::Reach;
use crate::plan::Phase;
use crate::ui::live::board::Screen;

impl SessionState {
    pub fn update(&mut self, message: Message) -> Option<SessionCommand> {
        let style = self.style;
        match (message, &mut self.page) {
            (Message::Key(key), _) if key.kind == KeyEventKind::Release => {}
            (Message::Key(key), _) if keys::is_interrupt(key) => {
                let run = self.run.as_mut().filter(|run| !run.is_over());
                run.into_iter().for_each(|run| (run.stage, run.question) = (ActionStage::Stopping, None));
                return Some(SessionCommand::Interrupt);
            }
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
            (Message::Release { assessment, hooks }, Some(page)) => {
                let is_first = page.hooks.replace(hooks).is_none();
                page.take_in(assessment, style);
                if is_first {
                    page.refresh(style);
                }
            }
            (Message::ReleaseGone, page) => {
                self.notice = page.take().map(|page| format!("{} has been removed", page.assessment.subject));
                self.is_typing = false;
            }
            (Message::Events(events), Some(page)) => {
                page.events = Some(events);
                page.refresh(style);
            }
            (Message::Log(update), Some(page)) => page.log.take_in(update),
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

    fn press(&mut self, key: KeyCode) -> Option<SessionCommand> {
        self.notice = None;
        match key {
            _ if self.dialog.is_some() => self.press_in_dialog(key),
            _ if self.run.is_some() => self.press_in_run(key),
            _ if self.is_typing => self.type_in(key),
            KeyCode::Char('q') => Some(SessionCommand::Quit),
            KeyCode::Char('R') => Some(SessionCommand::Reload),
            KeyCode::Char('?') => self.open(Dialog::Help(Pager::document(view::help(self.style)))),
            KeyCode::Char('/') => {
                self.page.as_mut().map_or(&mut self.list.filter, |page| &mut page.text().search).clear();
                self.is_typing = true;
                None
            }
            _ if self.page.is_some() => self.press_on_page(key),
            _ => self.press_on_list(key),
        }
    }

    fn open(&mut self, dialog: Dialog) -> Option<SessionCommand> {
        self.dialog = Some(dialog);
        None
    }

    fn type_in(&mut self, key: KeyCode) -> Option<SessionCommand> {
        let text = self.page.as_mut().map_or(&mut self.list.filter, |page| &mut page.text().search);
        match key {
            KeyCode::Esc => text.clear(),
            key => keys::edit(text, key),
        }
        self.is_typing = !matches!(key, KeyCode::Esc | KeyCode::Enter);
        match (&mut self.page, Motion::while_typing(key)) {
            (Some(page), _) if key == KeyCode::Enter => {
                self.notice = (!page.text().find_first()).then(|| "there is no match".to_owned());
            }
            (None, Some(motion)) => self.list.step(motion, self.rows / 2),
            _ => {}
        }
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
    fn go_to(&mut self, namespace: Option<String>) {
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
            KeyCode::Esc if tab != tabs[0] => page.turn_to(tabs[0], style),
            KeyCode::Esc => self.page = None,
            KeyCode::Left | KeyCode::Right if page.text().is_unwrapped => page.text().pan(key == KeyCode::Right),
            KeyCode::Tab | KeyCode::Right => page.turn_to(beside(1), style),
            KeyCode::BackTab | KeyCode::Left => page.turn_to(beside(tabs.len() - 1), style),
            KeyCode::Char(digit @ '1'..='9') => page.turn_to(*tabs.get(digit as usize - '1' as usize)?, style),
            KeyCode::Enter if tab == Tab::Overview => page.turn_to(Tab::Log, style),
            KeyCode::Char('m') if tab == Tab::History => page.mark_revision(style),
            KeyCode::Char('w') => page.text().toggle_wrapping(),
            KeyCode::Char('p') if page.shows_log() => match page.container() {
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

    fn press_to_act(&mut self, key: KeyCode) -> Option<SessionCommand> {
        let page = self.page.as_ref()?;
        let (assessment, flags) = (page.assessment.clone(), &self.place.flags);
        let items = |actions: Vec<SessionAction>| {
            actions.into_iter().map(|action| Item::of(action, &assessment.subject, flags))
        };
        let action = match key {
            KeyCode::Char('a') => {
                let all = items(SessionAction::offered(&assessment)).chain([Item::new("Save a report", Pick::Report)]);
                return self.open(Dialog::Pick(Picker::new(PickerTopic::Actions, all.collect())));
            }
            KeyCode::Char('f') => {
                let fixes: Vec<_> = items(SessionAction::fixes(&assessment.findings)).collect();
                if fixes.is_empty() {
                    self.notice = Some("no finding has a fix that can be applied for you".into());
                    return None;
                }
                return self.open(Dialog::Pick(Picker::new(PickerTopic::Fixes, fixes)));
            }
            KeyCode::Char('s') => return self.pick(Pick::Report),
            KeyCode::Char('x') => SessionAction::CleanHooks,
            _ if assessment.release().is_none() => return None,
            KeyCode::Char('b') => SessionAction::RollBack(
                page.revision().filter(|_| page.tab == Tab::History && page.revision_cursor() > 0),
            ),
            KeyCode::Char('r') => SessionAction::Phase(Phase::RESTART.into()),
            KeyCode::Char('t') => SessionAction::Phase(Phase::TEST.into()),
            KeyCode::Char('u') => SessionAction::Unlock,
            _ => return None,
        };
        self.pick(Pick::Do(action))
    }

    fn press_in_dialog(&mut self, key: KeyCode) -> Option<SessionCommand> {
        match (self.dialog.as_mut()?, key) {
            (_, KeyCode::Esc) | (Dialog::Help(_), KeyCode::Enter | KeyCode::Char('?')) => self.dialog = None,
            (Dialog::ReportFile(file), KeyCode::Enter) => {
                let file = Some(file.trim().to_owned()).filter(|file| !file.is_empty())?;
                return self.pick(Pick::Do(SessionAction::Report(file)));
            }
            (Dialog::ReportFile(file), key) => keys::edit(file, key),
            (Dialog::Pick(picker), KeyCode::Enter) => {
                let item = picker.shown().into_iter().nth(picker.cursor)?;
                return self.pick(item.pick);
            }
            (Dialog::Pick(picker), key) if picker.is_typed() && Motion::while_typing(key).is_none() => {
                keys::edit(&mut picker.filter, key);
                picker.cursor = 0;
            }
            (_, KeyCode::Char('q')) => return Some(SessionCommand::Quit),
            (Dialog::Pick(picker), key) => {
                picker.cursor = Motion::of(key)?.applied(picker.cursor, picker.shown().len(), self.rows / 2);
            }
            (Dialog::Help(pager), key) => pager.scroll(Motion::of(key)?),
        }
        None
    }

    fn pick(&mut self, pick: Pick) -> Option<SessionCommand> {
        self.dialog = None;
        match pick {
            Pick::Context(context) => return Some(SessionCommand::SwitchContext(context)),
            Pick::Namespace(namespace) => self.go_to(namespace),
            Pick::Do(action) => return Some(self.start(action, self.page.as_ref()?.assessment.subject.clone(), false)),
            Pick::Report => {
                let name = self.page.as_ref()?.assessment.release().map_or("doctor", |release| &release.name);
                let time = jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S");
                self.dialog = Some(Dialog::ReportFile(format!("{name}-{time}.md")));
            }
        }
        None
    }

    fn start(&mut self, action: SessionAction, subject: Reach, resumes: bool) -> SessionCommand {
        let command = action.command(&subject, &self.place.flags) + if resumes { " --resume" } else { "" };
        self.run = Some(ActionRun::new(action.clone(), subject.clone(), &command, self.style));
        SessionCommand::Perform { action, subject, resumes }
    }

    fn press_in_run(&mut self, key: KeyCode) -> Option<SessionCommand> {
        let run = self.run.as_mut()?;
        match (key, run.stage) {
            _ if run.question.is_some() && Motion::while_typing(key).is_none() => {
                return run.answer(key).map(SessionCommand::Answer);
            }
            (KeyCode::Enter | KeyCode::Esc, ActionStage::Ended { .. }) => self.run = None,
            (KeyCode::Char('q'), ActionStage::Ended { .. }) => return Some(SessionCommand::Quit),
            (KeyCode::Char('r'), ActionStage::Ended { can_resume: true }) => {
                let (action, subject) = (run.action.clone(), run.subject.clone());
                return Some(self.start(action, subject, true));
            }
            (KeyCode::Char('q') | KeyCode::Esc, _) => {
                self.notice = Some("the run is still in progress; Ctrl-C interrupts it".into())
            }
            (key, _) => run.output.scroll(Motion::of(key)?),
        }
        None
    }
}
