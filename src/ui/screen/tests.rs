//! Every screen at two sizes, and the keys that lead to it.

mod objects;

use std::rc::Rc;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use proptest::prelude::*;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::dialog::Dialog;
use super::field::{Field, FieldTopic};
use super::keys::Motion;
use super::pager::Pager;
use super::{LogUpdate, Message, RunUpdate, SessionAction, SessionCommand, SessionState, SessionTarget, view};
use crate::doctor::checkup::live::samples;
use crate::engine::{Event, StepInfo, StepRef};
use crate::manifest::fixture;
use crate::report::Failure;
use crate::ui::Style;
use crate::ui::prompt::Wording;
use crate::workflow::Question;

fn session((columns, rows): (u16, u16)) -> SessionState {
    let place = SessionTarget {
        context: "prod".into(),
        server: "https://k8s.example.com".into(),
        namespace: "ns".into(),
        contexts: vec!["staging".into(), "prod".into()],
        ..SessionTarget::default()
    };
    let mut session = SessionState::new(place, Style::default());
    session.update(Message::Resized { columns, rows });
    session.update(Message::Releases { assessments: samples::assessments(), not_checked: Vec::new() });
    session
}

fn press(session: &mut SessionState, keys: &str) -> Option<SessionCommand> {
    let code = |letter| match letter {
        '\r' => KeyCode::Enter,
        '\t' => KeyCode::Tab,
        '\x7f' => KeyCode::Backspace,
        '\x1b' => KeyCode::Esc,
        letter => KeyCode::Char(letter),
    };
    keys.chars().fold(None, |_, letter| session.update(Message::Key(KeyEvent::new(code(letter), KeyModifiers::NONE))))
}

/// Opens the broken release, and answers what the session then asks for.
fn opened(size: (u16, u16)) -> SessionState {
    let mut session = session(size);
    press(&mut session, "\r");
    let assessment = Rc::clone(session.open_release().unwrap());
    session.update(Message::Release { assessment, hooks: samples::hooks() });
    let log = ["starting web 2.0", "reading /etc/web/config.yaml", "FATAL: cannot reach db:5433: connection refused"];
    session.update(Message::Log(LogUpdate::Lines(log.map(str::to_owned).into())));
    let event = "{apiVersion: v1, kind: Event, metadata: {name: e}, type: Warning, reason: BackOff,
        involvedObject: {kind: Pod, name: web-1-a}, message: Back-off restarting failed container main}";
    session.update(Message::Events(Ok(vec![(None, fixture(event))])));
    session
}

fn picture(session: &SessionState, (columns, rows): (u16, u16)) -> String {
    let mut buffer = Buffer::empty(Rect::new(0, 0, columns, rows));
    view::draw(session, buffer.area, &mut buffer);
    let row = |y| String::from_iter((0..columns).map(|x| buffer[(x, y)].symbol())).trim_end().to_owned();
    Vec::from_iter((0..rows).map(row)).join("\n")
}

fn tell(session: &mut SessionState, event: Event) {
    session.update(Message::Run(RunUpdate::Event(Box::new(event))));
}

fn ask(session: &mut SessionState) {
    press(session, "b");
    let [context, server, namespace, release, phase] =
        ["prod", "https://k8s.example.com", "ns", "shop", "rollback"].map(str::to_owned);
    tell(session, Event::Target { context, server, namespace, release, phase });
    session.update(Message::Run(RunUpdate::Asked(Wording::of(&Question::Proceed, Style::default()).into())));
}

fn run(session: &mut SessionState) {
    ask(session);
    press(session, "y\r");
    let step = |title: &str| StepInfo { step_id: "apply".into(), title: title.into(), depth: 0 };
    tell(session, Event::RunStarted { steps: vec![step("apply 2 objects"), step("wait-ready")] });
    let (step, state) =
        (StepRef { index: 0, step_id: "apply".into(), release: "shop".into() }, crate::release::StepState::Done);
    tell(session, Event::StepFinished { step, title: String::new(), state, seconds: 0.2, detail: None });
}

#[test]
fn every_screen_at_two_sizes() {
    type SetUp = fn(&mut SessionState);
    let screens: [(&str, SetUp); 20] = [
        ("releases", |session| _ = press(session, "\x1b")),
        ("filter", |session| _ = press(session, "\x1b/healthy")),
        ("stale", |session| {
            press(session, "\x1b");
            session.update(Message::Caveat(Some("stale since 09:30:00, reconnecting: connection refused".into())));
        }),
        ("unreachable", |session| {
            press(session, "\x1bA");
            session.update(Message::Failed(Failure::failed("cannot use the server").hint("check that it is up")));
        }),
        ("contexts", |session| _ = press(session, "\x1bc")),
        ("namespaces", |session| {
            press(session, "\x1bn");
            session.update(Message::Namespaces(Ok(vec!["default".into(), "ns".into()])));
        }),
        ("keys", |session| _ = press(session, "?")),
        ("overview", |_| {}),
        ("findings", |session| _ = press(session, "2")),
        ("log", |session| _ = press(session, "\r/fatal\r")),
        ("events", |session| _ = press(session, "4")),
        ("hooks", |session| _ = press(session, "5")),
        ("history", |session| _ = press(session, "6")),
        ("values", |session| _ = press(session, "7")),
        ("manifests", |session| _ = press(session, "8")),
        ("actions", |session| _ = press(session, "a")),
        ("report", |session| session.dialog = Some(Dialog::Field(Field::new(FieldTopic::ReportFile, "shop.md", "")))),
        ("question", ask),
        ("progress", run),
        ("failure", |session| {
            run(session);
            session.update(Message::Run(RunUpdate::Ended(Err(Failure::failed("deployment/web is not ready")))));
        }),
    ];
    for (name, steps) in screens {
        let at = |size: (u16, u16)| {
            let mut session = opened(size);
            steps(&mut session);
            format!("{}x{}\n{}", size.0, size.1, picture(&session, size))
        };
        let both = [(80, 24), (160, 32)].map(at).join("\n\n");
        assert!(!both.contains(samples::PASSWORD), "{both}");
        insta::assert_snapshot!(name, both);
    }
}

#[test]
fn enter_selects_the_container_that_crashed_and_asks_for_its_previous_log() {
    let mut session = session((80, 24));
    press(&mut session, "\r");
    let wanted = |session: &SessionState| {
        session.wanted_log().map(|log| (log.container.container.clone(), log.container.previous))
    };
    assert_eq!(wanted(&session), Some(("main".into(), true)));
    press(&mut session, "p");
    assert_eq!(wanted(&session), Some(("main".into(), false)));
    press(&mut session, "k");
    assert_eq!(wanted(&session), Some(("proxy".into(), false)));
    press(&mut session, "\x1b");
    assert_eq!(wanted(&session), None);
}

#[test]
fn the_cursor_stays_on_the_release_that_the_user_moved_to() {
    let mut session = session((80, 24));
    press(&mut session, "j");
    let chosen = session.list.selected().unwrap().subject.clone();
    let mut assessments = samples::assessments();
    assessments.retain(|one| one.release().unwrap().name != "shop");
    session.update(Message::Releases { assessments, not_checked: Vec::new() });
    assert_eq!((session.list.cursor(), &session.list.selected().unwrap().subject), (0, &chosen));
}

#[test]
fn only_a_typed_yes_goes_ahead() {
    for (keys, expected) in [("\r", false), ("y\x1b", false), ("q\r", false), ("yy\r", false), ("y\r", true)] {
        let mut session = opened((80, 24));
        ask(&mut session);
        let Some(SessionCommand::Answer(answer)) = press(&mut session, keys) else { panic!("{keys:?} is no answer") };
        let wording = Wording::of(&Question::Proceed, Style::default());
        assert_eq!(wording.is_accepted_by(secrecy::ExposeSecret::expose_secret(&answer)), expected, "{keys:?}");
    }
}

#[test]
fn a_rollback_from_the_history_goes_to_the_selected_revision() {
    let command = press(&mut opened((80, 24)), "6jb");
    assert!(
        matches!(command, Some(SessionCommand::Perform { action: SessionAction::RollBack(Some(1)), .. })),
        "{command:?}"
    );
}

#[test]
fn a_log_follows_until_it_is_scrolled_and_is_searched_from_its_end() {
    let mut pager = Pager::stream();
    let shown = |pager: &Pager| Vec::from_iter(pager.rows(12, 2).iter().map(ToString::to_string));
    pager.extend(["a hit", "b", "c HIT", "d", "e"].map(str::to_owned));
    assert_eq!(shown(&pager), ["d", "e"]);
    pager.scroll(Motion::Up);
    pager.extend(["a line that wraps".to_owned()]);
    assert_eq!(shown(&pager), ["c HIT", "d"]);
    pager.scroll(Motion::Last);
    assert_eq!(shown(&pager), ["a line that ", "  wraps"]);
    pager.search = "hit".into();
    assert!(pager.find_first() && shown(&pager)[0] == "c HIT");
    assert!(pager.find(true) && shown(&pager)[0] == "a hit");
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200,
        rng_seed: proptest::test_runner::RngSeed::Fixed(14),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_keys_size_or_text_can_break_the_screen(
        keys in "[1-8jkgG/?abfmnNpwscAylLdeFDS&! \r\t\x1b]{0,12}",
        size in (0..200_u16, 0..50_u16),
        text in "(\\PC|[\x00-\x1f\u{9b}]|\x1b\\[2J|\x1b\\]0;){0,60}",
    ) {
        let mut session = opened(size);
        session.update(Message::Log(LogUpdate::Lines(vec![text.clone()])));
        session.update(Message::Caveat(Some(text)));
        for key in keys.chars() {
            press(&mut session, &key.to_string());
            prop_assert!(!picture(&session, size).contains(|letter: char| letter.is_control() && letter != '\n'));
        }
    }
}
