//! The screens that need a cluster, drawn from inline objects. `tests/offline/screens.rs` has those that need none.

use insta::assert_snapshot;

use super::prompt::Wording;
use super::*;
use crate::cluster::Endpoint;
use crate::doctor::checkup::live::samples;
use crate::doctor::{Entry, diagnose};
use crate::engine::{ChangeKind, Changed, Diff, Kept, Removal, Summary};
use crate::manifest::{Kind, Secrets, fixtures};
use crate::workflow::{Heading, Outline, Planned, Purpose, Question, Whereabouts};

const STYLE: Style = Style { has_colour: false, can_redraw: false, columns: Some(100), rows: None };

fn removal(kind: Kind, name: &str, detail: Option<&str>) -> Removal {
    let (id, detail) = (kind.named("shop", name), detail.map(str::to_owned));
    Removal { id, is_data: kind.is_data(), detail, uid: None, live: None }
}

fn alone(release: Planned) -> Outline {
    let heading = Heading { stack: None, environment: None, phase: "update".into() };
    Outline { heading, releases: vec![release], warnings: Vec::new(), findings: Vec::new(), refusal: None }
}

/// A preview, and the question that follows it.
fn confirmation(phase: &str, summary: &Summary) -> String {
    let [context, server, namespace] = ["prod", "https://k8s.example.com", "shop"].map(str::to_owned);
    let endpoint = Endpoint { context: context.clone(), server: server.clone(), namespace: namespace.clone() };
    let target = Event::Target { context, server, namespace, release: "db".into(), phase: phase.into() };
    let outline = alone(Planned {
        summary: summary.clone(),
        ..Planned::new(Whereabouts::new("db", "shop", Some(&endpoint)), Purpose::Run)
    });
    let question = Wording::of(&Question::Destroy(&outline), STYLE);
    joined(
        &[plain::lines(&target, STYLE), preview::lines(&outline, STYLE), question.lead, vec![question.text]].concat(),
    )
}

#[test]
fn preview_of_an_update_that_prunes() {
    let change = |id, kind| Changed { id, kind, validated: true, versions: None };
    let summary = Summary {
        changes: vec![
            change(Kind::ConfigMap.named("shop", "settings"), ChangeKind::Create),
            change(Kind::StatefulSet.named("shop", "db"), ChangeKind::Update),
            change(Kind::Service.named("shop", "db"), ChangeKind::Unchanged),
        ],
        removals: vec![removal(Kind::Deployment, "exporter", None)],
        kept: vec![Kept {
            id: Kind::PersistentVolumeClaim.named("shop", "cache"),
            reason: "data: 1Gi on the PV pvc-1234".into(),
        }],
        not_checked: vec!["you lack permission to list PVs".into()],
        ..Summary::default()
    };
    assert_snapshot!(confirmation("update", &summary));
}

#[test]
fn preview_of_a_purge() {
    let pvc = removal(Kind::PersistentVolumeClaim, "data-db-0", Some("8Gi, reclaim policy Delete (PV pvc-1234)"));
    let summary = Summary {
        removals: vec![removal(Kind::StatefulSet, "db", None), removal(Kind::Service, "db", None), pvc],
        consequences: vec!["runs 1 pre-delete hook".into()],
        ..Summary::default()
    };
    assert_snapshot!(confirmation("delete", &summary));
}

#[test]
fn diff_of_objects() {
    let settings =
        |name, data| format!("---\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}, data: {data}}}\n");
    let login = |password| {
        format!("---\n{{apiVersion: v1, kind: Secret, metadata: {{name: login}}, data: {{password: {password}}}}}\n")
    };
    let old =
        fixtures(&[settings("settings", "{mode: primary}"), settings("legacy", "{a: b}"), login("b2xk")].concat());
    let new = fixtures(&[settings("settings", "{mode: replica}"), login("bmV3")].concat());
    let diff = Diff::between(&old, &new, ["live", "planned"], &Secrets::default());
    let outline = alone(Planned { diff, ..Planned::new(Whereabouts::new("db", "shop", None), Purpose::Run) });
    assert_snapshot!(joined(&preview::comparison(&outline, STYLE)));
}

#[test]
fn doctor_of_a_namespace() {
    let sample = samples::checkup();
    assert_snapshot!(joined(&checkup(&sample, &Entry::all(&sample, &diagnose(&sample), ""), STYLE)));
}

fn view_of(name: &str) -> StatusView {
    let assessment = samples::assessments().into_iter().find(|one| one.release().unwrap().name == name);
    StatusView::of(&assessment.unwrap(), "").unwrap()
}

#[test]
fn status_of_a_crashing_release() {
    assert_snapshot!(joined(&status(&view_of("shop"), STYLE)));
}

#[test]
fn list_of_releases() {
    let histories = samples::assessments().into_iter().filter_map(|one| one.history.clone());
    let mut rows = Vec::from_iter(histories.map(|history| history.row(history.latest().unwrap())));
    rows.sort_by_key(|row| row.name.clone());
    assert_snapshot!(joined(&releases(&rows, true, STYLE)));
}

#[test]
fn history_of_a_release() {
    let sample = samples::checkup();
    assert_snapshot!(joined(&history(&sample.loaded_releases().last().unwrap().history.rows(), STYLE)));
}
