use super::*;
use crate::plan::ReleaseId;
use crate::plan::file::{PlanFile, StoredPlan};

/// A plan beside the manifests `api`, `job`, `login` and `claim`.
fn written(phases: &str) -> Plan {
    let files = [
        ("lifecycle.yaml", format!("manifest_plan: {{{phases}}}")),
        ("api.yaml", pods("Deployment/api", "", MOUNTS)),
        ("job.yaml", pods("Job/sync", "", MOUNTS)),
        ("login.yaml", object("Secret/login", "", "")),
        ("claim.yaml", object("PersistentVolumeClaim/data", "", "")),
    ];
    let folder = StoredPlan {
        path: "lifecycle.yaml".into(),
        files: files.into_iter().map(|(path, text)| (path.to_owned(), text)).collect(),
        executables: ["actions/prepare".into()].into(),
        stranger: false,
    };
    let release = ReleaseId::new("app", "ns").unwrap();
    let bundle = PlanFile::open(&folder, "lifecycle.yaml").unwrap().bundle(release, &Default::default()).unwrap();
    Plan::new(bundle, Derivation::default())
}

/// Each step is an action and perhaps a file.
fn phase(name: &str, steps: &[&str]) -> String {
    let step = |step: &&str| format!("{{action: {}}}", step.replace(' ', ", file: "));
    format!("{name}: [{}],", steps.iter().map(step).collect::<Vec<_>>().join(", "))
}

fn findings(phases: &str) -> Vec<String> {
    brief(&of_rules(&written(phases), |rule| rule != "unused-manifest"))
}

#[test]
fn what_a_step_needs_must_be_there_by_the_time_it_is_awaited() {
    let cases: [(&[&str], &[&str]); 6] = [
        (&["apply api", "apply login", "wait-ready"], &[]),
        (&["apply api", "wait-ready", "apply login"], &["Error late-dependency Deployment/api Secret/login"]),
        (&["run-job job", "create-credentials"], &[]),
        (&["prepare", "run-job job", "apply login"], &["Warning late-dependency Job/sync Secret/login"]),
        (&["apply login", "delete login", "run-job job"], &["Error missing-dependency Job/sync Secret/login"]),
        (&["protect-volume claim", "apply claim"], &["Error late-dependency PersistentVolumeClaim/data"]),
    ];
    for (steps, expected) in cases {
        assert_eq!(findings(&phase("init", steps)), expected, "{steps:?}");
    }
}

#[test]
fn a_phase_may_count_on_what_earlier_phases_leave() {
    let late = ["run-job job", "apply login"];
    assert_eq!(findings(&(phase("init", &["apply login"]) + &phase("update", &late))), NONE);
    assert_eq!(findings(&(phase("bootstrap", &["apply login"]) + &phase("init", &late))), NONE);
    assert_eq!(findings(&(phase("init", &late) + &phase("update", &["apply login"]))).len(), 1);
}

#[test]
fn a_step_that_is_skipped_needs_nothing() {
    let plan = written("init: [{action: run-job, file: job, skip_if_exists: true}, {action: apply, file: login}]");
    assert_eq!((refusals(&plan, "init", &[]).len(), refusals(&plan, "init", &["Job/sync"]).len()), (1, 0));
}

#[test]
fn risky_steps_are_warned_of_at_their_line() {
    assert_eq!(findings(&phase("delete", &["delete claim"])), ["Warning removes-data PersistentVolumeClaim/data"]);
    assert_eq!(findings("delete: [{action: delete, params: {resources: pvc}}]"), ["Warning removes-data "]);
    assert_eq!(findings(&phase("restart", &["rollout-restart api"])), ["Warning restart-without-wait Deployment/api"]);
    assert_eq!(findings(&phase("restart", &["rollout-restart api", "wait-ready"])), NONE);
    let unused = of_rules(&written(&phase("init", &["apply api", "apply job", "apply login"])), |_| true);
    assert_eq!(unused.iter().map(|found| found.message.as_str()).collect::<Vec<_>>(), ["no step uses claim.yaml"]);
}
