use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::manifest::Fields;
use crate::plan::{Effect, Intent, Step};

const DATABASE: &str = "
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, namespace: data}
spec: {template: {spec: {containers: [{env: [{valueFrom: {secretKeyRef: {name: login, key: password}}}]}]}}}";

const SETTINGS: &str = "
apiVersion: v1
kind: ConfigMap
metadata: {name: '{{ release.name }}', namespace: data}
data: {size: '{{ values.size }}', debug: '{{ values.debug }}'}";

fn folder(plan: &str) -> StoredPlan {
    let files = [("lifecycle.yaml", plan), ("db.yaml", DATABASE), ("templates/settings.yaml.j2", SETTINGS)];
    let files = files.into_iter().map(|(path, text)| (path.to_owned(), text.to_owned())).collect();
    StoredPlan { path: "lifecycle.yaml".into(), files, executables: ["actions/notify".into()].into(), stranger: false }
}

fn compile(plan: &str) -> Result<Bundle> {
    let values = json!({"size": 2}).as_object().cloned().unwrap();
    PlanFile::open(&folder(plan), "lifecycle.yaml")?.bundle(ReleaseId::new("app", "data")?, &values)
}

fn init(steps: &str) -> Result<Bundle> {
    compile(&format!("manifest_plan:\n  init:\n{steps}"))
}

fn steps(bundle: &Bundle) -> Vec<&Step> {
    bundle.written.as_ref().unwrap().phases[0].in_order()
}

#[test]
fn a_stored_plan_keeps_the_reading_that_it_was_deployed_with() {
    let plan = "values: {debug: no}\nmanifest_plan: {init: [{action: apply, file: settings}]}";
    let deploy = |stored: &StoredPlan| {
        let (release, given) = (ReleaseId::new("app", "data").unwrap(), json!({"size": 2}));
        let bundle = PlanFile::open(stored, &stored.path).unwrap().bundle(release, given.as_object().unwrap()).unwrap();
        (bundle.objects[0].text("data.debug").to_owned(), bundle.written.unwrap().stored)
    };
    let (former, mut current) = (folder(plan), folder(plan));
    current.files.insert(folder::HELM_READING.into(), String::new());
    for (stored, expected) in [(former, "no"), (current, "false")] {
        let (debug, stored_again) = deploy(&stored);
        assert_eq!([debug, deploy(&stored_again).0], [expected; 2]);
    }
}

#[test]
fn a_fault_gives_its_line_and_a_suggestion() {
    let cases = [
        ("  - action: aply", "3: unknown action `aply`", "did you mean `apply`?"),
        ("  - action: ''", "3: the step's `action` is empty", "name one, such as `apply`"),
        (
            "  - {action: apply, file: 15}",
            "3: in `file`: found the integer `15`, expected text",
            "put quotes around it",
        ),
        ("  - action: apply\n    fille: db", "4: unknown field `fille`", "did you mean `file`?"),
        (
            "  - action: apply\n    file: setings",
            "4: there is no manifest or folder `setings`",
            "did you mean `settings`?",
        ),
        ("  - action: scale\n    params:\n      replica: 1", "5: unknown param `replica`", "did you mean `replicas`?"),
        ("  - action: apply\n    delay: soon", "4: in `delay`: `soon` is neither", "schema"),
        ("  - action: delete", "3: `delete` has no targets", "add `file`"),
        ("  - action: run-job\n    file: db", "4: `db` holds no Job", "name a file"),
    ];
    for (steps, message, hint) in cases {
        let failure = init(steps).unwrap_err();
        assert!(failure.message.starts_with(&format!("lifecycle.yaml:{message}")), "{failure}");
        assert!(failure.hints[0].contains(hint), "{failure:?}");
    }
}

#[test]
fn a_value_of_the_wrong_type_is_described_in_the_plans_own_words() {
    for (steps, words) in [
        ("    action: apply", "found a mapping, expected a list"),
        ("  - action:", "found nothing, expected text"),
        ("  - {action: apply, params: [a]}", "found a list, expected a mapping"),
        ("  - {action: apply, skip_if_exists: yes}", "found the text \"yes\", expected true or false"),
        ("  - {action: scale, params: {replicas: -1}}", "found the integer `-1`, expected a whole number, 0 or more"),
        ("  - {action: exec, params: {command: [sleep, 5]}}", "with quotes around any number"),
    ] {
        let failure = init(steps).unwrap_err();
        assert!(failure.message.ends_with(words), "{failure}");
    }
}

#[test]
fn a_slip_in_an_action_name_is_forgiven_with_a_warning() {
    let bundle = init("  - action: Create_Credentials'\n  - {action: apply, file: db}").unwrap();
    assert!(bundle.warnings[0].ends_with(r#"as "create-credentials""#));
    let Effect::FillCredentials(credentials) = &steps(&bundle)[0].action.effects[0] else { panic!() };
    let secrets: Vec<_> = credentials.secrets.iter().map(|(id, keys)| format!("{id} {keys:?}")).collect();
    assert_eq!(secrets, [r#"Secret/login ["password"]"#]);
}

#[test]
fn templates_see_values_over_defaults_and_refuse_undefined_names() {
    let phases = "manifest_plan: {init: [{action: apply, file: settings}]}";
    let bundle = compile(&format!("values: {{size: 1, debug: false}}\n{phases}")).unwrap();
    assert_eq!(
        (bundle.objects[0].name(), bundle.objects[0].at("data")),
        ("app", &json!({"size": "2", "debug": "false"}))
    );
    let lacking =
        compile("manifest_plan: {init: [{action: apply, file: db}], tune: [{action: apply, file: settings}]}");
    let phases = lacking.unwrap().written.unwrap().phases;
    assert_eq!(
        phases["tune"].check().unwrap_err().message,
        "templates/settings.yaml.j2:5: `values.debug` is undefined"
    );
    assert_eq!(phases["init"].check(), Ok(()));
}

#[test]
fn the_namespace_that_all_manifests_name_is_known_before_the_values_are() {
    let folder = folder("manifest_plan: {init: [{action: apply, file: settings}, {action: apply, file: db}]}");
    let plan = PlanFile::open(&folder, "lifecycle.yaml").unwrap();
    assert_eq!(plan.pinned_namespace("app", &Values::new()).unwrap().as_deref(), Some("data"));
}

#[test]
fn a_wait_takes_its_parents_targets_then_the_touched_ones_then_the_workloads() {
    let written = "  - action: wait-ready
  - {action: scale, params: {resources: deploy/a, replicas: 1}}
  - {action: rollout-restart, file: db, post: [{action: wait-ready}]}
  - action: wait-ready";
    let bundle = init(written).unwrap();
    let size = |step: &Step| match step.action.effects.as_slice() {
        [crate::plan::Effect::Wait(wait)] => Some((wait.all_targets().objects.len(), wait.all_targets().queries.len())),
        _ => None,
    };
    let waits: Vec<_> =
        steps(&bundle).into_iter().filter(|step| step.action.name() == "wait-ready").map(size).collect();
    assert_eq!(waits, [(1, 0), (1, 0), (1, 1)].map(Some));
}

#[test]
fn only_used_files_are_stored_and_programs_never_are() {
    let bundle =
        compile("manifest_plan: {backup: [{action: notify}, {action: exec, file: db, params: {command: a 'b c'}}]}");
    let written = bundle.unwrap().written.unwrap();
    assert_eq!(written.stored.files.keys().collect::<Vec<_>>(), ["db.yaml", "lifecycle.yaml"]);
    assert_eq!(written.unused, [Location::file("templates/settings.yaml.j2")]);
    let phase = &written.phases["backup"];
    assert_eq!(phase.intent, Intent::Operate);
    assert!(matches!(&phase.steps[0].action.effects[0], Effect::RunProgram(program) if program.path.is_none()));
    assert!(matches!(&phase.steps[1].action.effects[0], Effect::Exec(exec) if exec.command == ["a", "b c"]));
}

#[test]
fn a_value_that_nothing_reads_and_a_phase_that_only_looks_built_in_draw_warnings() {
    let warnings = compile("manifest_plan: {Delete: []}").unwrap().warnings;
    assert!(warnings[0].ends_with("the built-in one is `delete`"), "{warnings:?}");
    assert_eq!(warnings[1], "the plan never mentions the value `size`");
}

proptest! {
    #[test]
    fn any_steps_give_a_plan_or_a_located_failure(
        text in r#"(\{action: (apply|exec|scale|wait-ready|notify|x)|, file: (db|\.|\.\.)|, (params|pre|post|for|delay|selector|resources): |-?[0-9]{1,22}|[\[\]{}, ]|\PC){0,14}"#
    ) {
        if let Err(failure) = compile(&format!("manifest_plan: {{init: [{text}}}]}}")) {
            prop_assert!(failure.message.contains(".yaml"), "{}", failure);
        }
    }
}
