//! The keys that lead to an action: on a release, in a dialog, and during a run.

use crossterm::event::KeyCode;

use super::action::SessionAction;
use super::dialog::{Dialog, Item, Pick, Picker, PickerTopic};
use super::field::{Field, FieldTopic};
use super::keys::{self, Motion};
use super::page::Tab;
use super::run::{ActionRun, ActionStage};
use super::selection::ObjectKey;
use super::state::{SessionCommand, SessionState};
use crate::doctor::Reach;
use crate::plan::Phase;

impl SessionState {
    pub(super) fn press_to_act(&mut self, key: KeyCode) -> Option<SessionCommand> {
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
            KeyCode::Char(letter) => return self.press_on_object(ObjectKey::of(letter)?),
            _ => return None,
        };
        self.pick(Pick::Do(action))
    }

    pub(super) fn press_in_dialog(&mut self, key: KeyCode) -> Option<SessionCommand> {
        match (self.dialog.as_mut()?, key) {
            (_, KeyCode::Esc) | (Dialog::Help(_), KeyCode::Enter | KeyCode::Char('?')) => self.dialog = None,
            (Dialog::Field(field), KeyCode::Enter) => match field.accepted() {
                Ok(pick) => return self.pick(pick),
                Err(advice) => advice.clone_into(&mut field.remark),
            },
            (Dialog::Field(field), key) => keys::edit(&mut field.text, key),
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

    pub(super) fn pick(&mut self, pick: Pick) -> Option<SessionCommand> {
        self.dialog = None;
        match pick {
            Pick::Context(context) => return Some(SessionCommand::SwitchContext(context)),
            Pick::HandOver(handover) => return Some(SessionCommand::HandOver(handover)),
            Pick::Namespace(namespace) => self.go_to(namespace),
            Pick::Do(action) => return Some(self.start(action, self.page.as_ref()?.assessment.subject.clone(), false)),
            Pick::Report => {
                let name = self.page.as_ref()?.assessment.release().map_or("doctor", |release| &release.name);
                let time = jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S");
                self.dialog = Some(Dialog::Field(Field::new(FieldTopic::ReportFile, format!("{name}-{time}.md"), "")));
            }
        }
        None
    }

    fn start(&mut self, action: SessionAction, subject: Reach, resumes: bool) -> SessionCommand {
        let command = action.command(&subject, &self.place.flags).map(|it| it + if resumes { " --resume" } else { "" });
        self.run = Some(ActionRun::new(action.clone(), subject.clone(), command, self.style));
        SessionCommand::Perform { action, subject, resumes }
    }

    pub(super) fn press_in_run(&mut self, key: KeyCode) -> Option<SessionCommand> {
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
