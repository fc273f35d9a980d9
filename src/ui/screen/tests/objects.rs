//! The keys for one object, the merged log, and what the screen says while it reads.

use jiff::Timestamp;

use super::*;
use crate::doctor::checkup::live::Assessment;
use crate::health::ContainerRef;
use crate::ui::screen::Handover;

const SIZE: (u16, u16) = (80, 24);
const BACKSPACE: &str = "\x7f";

fn screen_after(keys: &str) -> String {
    let mut session = opened(SIZE);
    press(&mut session, keys);
    picture(&session, SIZE)
}

#[test]
fn kubectl_gets_the_selected_object_as_a_list_of_arguments() {
    let typed = format!("ke{BACKSPACE}{BACKSPACE}psql -c 'select 1; $(x)'\r");
    for (keys, expected) in [
        ("d", "describe|pod/web-1-a|-n|ns"),
        ("kkkd", "describe|deployment.apps/web|-n|ns"),
        ("ke\r", "exec|pod/web-1-a|-n|ns|-c|proxy|-it|--|sh"),
        (&typed, "exec|pod/web-1-a|-n|ns|-c|proxy|-it|--|psql|-c|select 1; $(x)"),
        ("F\r", "port-forward|pod/web-1-a|-n|ns|8080:80"),
        ("kkkF5432 :81\r", "port-forward|deployment.apps/web|-n|ns|5432|:81"),
    ] {
        let command = press(&mut opened(SIZE), keys);
        let Some(SessionCommand::HandOver(handover)) = command else { panic!("{keys:?} gave {command:?}") };
        assert_eq!(Handover::arguments(&handover).join("|"), expected);
    }
}

#[test]
fn a_pod_is_deleted_and_its_workload_scaled_by_a_run() {
    for (keys, expected) in [("D", "Delete pod/web-1-a"), ("S3\r", "Scale deployment/web from 1 to 3")] {
        let command = press(&mut opened(SIZE), keys);
        let Some(SessionCommand::Perform { action, .. }) = command else { panic!("{keys:?} gave {command:?}") };
        assert_eq!(action.title(), expected);
    }
}

#[test]
fn a_key_or_an_entry_that_does_not_apply_says_why_and_does_nothing() {
    for (keys, expected) in [
        ("e", "select a container that is running"),
        ("kkkD", "select a pod to delete"),
        ("jS", "it has no replicas"),
        ("jF", "select a Service"),
        ("jl", "it has no pods"),
        ("2D", "that key needs an object"),
        ("LD", "that key needs an object"),
        ("S\r", "Type a number"),
        ("S-1\r", "Type a number"),
        ("S2147483648\r", "Type a number"),
        ("F --address=0.0.0.0\r", "Type PORT"),
        ("F000\r", "Type PORT"),
        ("ke '\r", "close each quote"),
    ] {
        assert!(press(&mut opened(SIZE), keys).is_none(), "{keys:?}");
        assert!(screen_after(keys).contains(expected), "{keys:?}\n{}", screen_after(keys));
    }
}

#[test]
fn the_yaml_is_asked_for_only_while_it_is_shown() {
    let mut session = opened(SIZE);
    let wanted = |session: &SessionState| session.wanted_object().map(|(id, version)| (id.short(), version));
    press(&mut session, "kkky");
    assert_eq!(wanted(&session), Some(("deployment/web".into(), "10".into())));
    session.update(Message::Object(Ok("kind: Deployment".into())));
    assert!(picture(&session, SIZE).contains("kind: Deployment"));
    press(&mut session, "y");
    assert_eq!(wanted(&session), None);
}

#[test]
fn a_merged_log_is_in_the_order_of_time_and_can_be_filtered() {
    let mut session = opened(SIZE);
    let say = |session: &mut SessionState, container: &str, second, text: &str| {
        let source = ContainerRef::new(&samples::pod("ns", "ready: true"), container);
        let time = Timestamp::from_second(second).ok();
        session.update(Message::Log(LogUpdate::Line { source, time, text: text.into() }));
    };
    let shown = |session: &SessionState| {
        let screen = picture(session, SIZE);
        Vec::from_iter(screen.lines().filter_map(|line| line.strip_prefix("[web-1-a/"))).join(" ")
    };
    press(&mut session, "l");
    assert_eq!((session.merged_log().unwrap().containers.len(), session.wanted_log()), (2, None));
    say(&mut session, "main", 2, "Error b");
    say(&mut session, "main", 4, "d");
    say(&mut session, "proxy", 1, "error a");
    assert_eq!(shown(&session), "proxy] error a main] Error b main] d");
    press(&mut session, "&ERROR\r");
    say(&mut session, "proxy", 3, "error c");
    say(&mut session, "proxy", 0, "hidden");
    assert_eq!(shown(&session), "proxy] error a main] Error b proxy] error c");
    press(&mut session, "& !proxy\r");
    assert_eq!(shown(&session), "main] Error b");
    press(&mut session, "\x1b");
    assert_eq!(shown(&session), "proxy] hidden proxy] error a main] Error b proxy] error c main] d");

    let source = ContainerRef::new(&samples::pod("ns", "ready: true"), "main");
    press(&mut session, "L");
    session.update(Message::Log(LogUpdate::Unread { source, reason: "forbidden".into() }));
    let screen = picture(&session, SIZE);
    assert!(screen.contains("Log of the release") && screen.contains("not checked: web-1-a/main"), "{screen}");
    press(&mut session, "\x1b");
    assert!(session.merged_log().is_none() && session.wanted_log().is_some());
}

#[test]
fn a_pod_shows_its_age_its_node_and_its_last_restart() {
    assert!(screen_after("").contains("pod: 3d old, on node, restarted 5h ago after exit 1"));
}

#[test]
fn it_gives_no_all_clear_before_a_check_and_says_when_it_reads() {
    let mut session = session(SIZE);
    let history = samples::assessments()[0].history.clone().unwrap();
    let assessments = vec![Rc::new(Assessment::of_record(history))];
    session.update(Message::Releases { assessments, not_checked: Vec::new() });
    session.update(Message::Reading(true));
    assert!(picture(&session, SIZE).contains("↻ reading"));
    press(&mut session, "\r2");
    session.update(Message::ReadingRelease(true));
    let screen = picture(&session, SIZE);
    assert!(screen.contains("↻ reading") && screen.contains("Checking…") && !screen.contains("findings"), "{screen}");
    session.update(Message::ReadingRelease(false));
    assert!(!picture(&session, SIZE).contains("↻ reading"));
}

#[test]
fn ctrl_z_suspends_unless_a_run_is_under_way() {
    let ctrl_z = || Message::Key(KeyEvent::new(KeyCode::Char('z'), KeyModifiers::CONTROL));
    let mut session = opened(SIZE);
    assert!(matches!(session.update(ctrl_z()), Some(SessionCommand::Suspend)));
    run(&mut session);
    assert!(session.update(ctrl_z()).is_none() && session.update(Message::StopRequested).is_none());
    assert!(picture(&session, SIZE).contains("a run cannot be suspended"));
}

#[test]
fn every_key_fits_on_one_screen() {
    let keys = screen_after("?");
    assert!(["Everywhere", "save a report", "kubectl port-forward"].iter().all(|text| keys.contains(text)), "{keys}");
}
