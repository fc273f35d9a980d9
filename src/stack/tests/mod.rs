mod rendering;

use std::path::Path;

use self::rendering::Folder;
use super::*;
use crate::manifest::Fields;
use crate::plan::Bundle;

const SHOP: &str = "name: shop
releases:
  operator: {chart: acme/operator, version: 1.2.0, namespace: operators, create_namespace: true, crds: update}
  db: {path: ./db}
  app:
    path: ./app
    needs: [operator, db]
    values: [app.yaml, {replicas: 1, debug: no, 80: web}]
environments:
  prod:
    context: prod
    namespace: shop
    releases:
      app: {values: [prod.yaml], needs: [db]}
      operator: {path: local}
  preview:
    releases:
      operator: {enabled: false, version: 2.0.0}
  bare:
";

fn read(text: &str, environment: Option<&str>) -> Result<Stack> {
    Folder::default().read(text, environment, &[])
}

#[test]
fn an_environment_adds_values_and_replaces_the_rest() {
    let prod = read(SHOP, Some("prod")).unwrap();
    let [operator, _, app] = &prod.members[..] else { panic!() };
    assert_eq!((prod.context.as_deref(), prod.namespace.as_deref()), (Some("prod"), Some("shop")));
    assert_eq!((&operator.origin, operator.crds), (&Origin::Path("deploy/local".into()), Some(CrdMode::Update)));
    let [Layer::File(own), Layer::Inline { values, .. }, Layer::File(added)] = &app.values[..] else { panic!() };
    assert_eq!([own, added], [Path::new("deploy/app.yaml"), Path::new("deploy/prod.yaml")]);
    assert_eq!(json!(values), json!({"replicas": 1, "debug": false, "80": "web"}));
    assert_eq!(prod.order().unwrap().stages(), [vec![0, 1], vec![2]]);
    assert!(!prod.order().unwrap().is_before(0, 2));

    let preview = read(SHOP, Some("preview")).unwrap();
    assert!(!preview.members[0].is_enabled && preview.members[0].origin.to_string() == "acme/operator 2.0.0");
    assert!(read(SHOP, Some("bare")).unwrap().order().unwrap().is_before(0, 2));
    assert_eq!(read("releases: {a: {path: a}}", None).unwrap().name, "my-folder");
}

#[test]
fn each_fault_has_its_line() {
    let cases = [
        ("releases:\n  a: {path: a}\n  b:\n    path: b\n    needs:\n      - a\n      - c", ":7: b needs `c`"),
        ("releases:\n  a: {path: a, needs: [b]}\n  b: {path: b, needs: [a]}", ":3: `needs` has a cycle: a -> b -> a"),
        ("releases:\n  a: {path: a, needs: [a]}", ":2: `needs` has a cycle: a -> a"),
        ("releases:\n  a:\n    path: a\n    need: [b]", ":4: unknown field `need`"),
        ("releases:\n  a:", ":2: a has neither"),
        ("releases:\n  a: {path: a, chart: b}", ":2: a has both"),
        ("releases:\n  a: {path: a, version: '1'}", ":2: a has a `path`"),
        ("releases:\n  a: {chart: a, version: 1.10}", ":2: in `version`"),
        ("releases:\n  a: {path: a, values: [1]}", ":2: in `values[0]`: expected the name of a file"),
        ("releases:\n  a: {path: a, crds: all}", ":2: in `crds`"),
        ("releases:\n  a: {path: ''}", ":2: `path` is empty"),
        ("releases:\n  a: {path: a, namespace: A}", ":2: `A` is not a valid namespace"),
        ("releases:\n  A_b: {path: a}", ":2: `A_b` is not a valid release name"),
        ("releases:\n  a: {path: '{{ x }}'}", ":2: `path` has a `{{ }}` that is not rendered"),
        ("name: a b\nreleases: {a: {path: a}}", ":1: `a b` is not a valid stack name"),
        ("releases:\n  - name: a", ":1: `releases` must be a mapping"),
        ("releases: {}", ":1: the stack has no releases"),
        ("manifest_plan: {}\nreleases: {a: {path: a}}", ":2: a file has `releases` or `manifest_plan`"),
        (
            "releases: {a: {path: a}}\nenvironments:\n  p:\n    releases:\n      b: {}",
            ":5: the environment p changes `b`",
        ),
        ("releases: {a: {path: a}}\nenvironments: {p: {}}", " has environments, so one must be chosen"),
    ];
    for (text, expected) in cases {
        let message = read(text, None).and_then(|stack| stack.order()).unwrap_err().message;
        assert!(message.starts_with(&format!("deploy/lifecycle.yaml{expected}")), "{text}\n{message}");
    }
}

#[test]
fn only_a_file_with_releases_at_its_top_is_a_stack() {
    assert!([SHOP, "{\"releases\": {}}", "releases:\n  a: [broken"].into_iter().all(is_stack));
    assert!(!["manifest_plan: {releases: []}", "{kind: List, releases: 1}", "# releases"].into_iter().any(is_stack));
}

fn findings(needs: [&str; 2], manifests: [&str; 2]) -> Vec<Finding> {
    let text = format!("releases:\n  a: {{path: a, needs: [{}]}}\n  b: {{path: b, needs: [{}]}}", needs[0], needs[1]);
    let stack = read(&text, None).unwrap();
    let contents = manifests.map(|text| Some(Contents::of(&Bundle::fixture(text), "")));
    lint::check(&stack, &stack.order().unwrap(), &contents)
}

#[test]
fn a_use_without_a_need_gets_the_line_to_add() {
    let named = |kind: &str| format!("{{apiVersion: v1, kind: {kind}, metadata: {{name: db}}}}");
    let pod = |container: &str| {
        format!("{{apiVersion: v1, kind: Pod, metadata: {{name: p}}, spec: {{containers: [{container}]}}}}")
    };
    let crd = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: ws.x.io}, \
               spec: {group: x.io, names: {kind: W}}}";
    let cases = [
        (named("Secret"), pod("{envFrom: [{secretRef: {name: db}}]}"), true),
        (named("Secret"), pod("{envFrom: [{secretRef: {name: db, optional: true}}]}"), false),
        (named("Service"), pod("{env: [{name: URL, value: 'http://db.ns:80'}]}"), true),
        (named("Service"), pod("{command: [sh, -c, 'until nc -z db 80; do sleep 1; done']}"), true),
        (named("Service"), pod("{env: [{name: URL, value: 'http://db.other:80'}]}"), false),
        (crd.to_owned(), "{apiVersion: x.io/v1, kind: W, metadata: {name: w}}".to_owned(), true),
    ];
    for (provided, user, is_missing) in cases {
        let fixes: Vec<_> = findings(["", ""], [&provided, &user]).into_iter().map(|found| found.fix).collect();
        assert_eq!(fixes, Vec::from_iter(is_missing.then_some("add this line to b:\nneeds: [a]")), "{user}");
        assert_eq!(findings(["", "a"], [&provided, &user]), []);
    }
}

#[test]
fn an_object_belongs_to_one_release_and_hooks_may_take_turns() {
    let map = "{apiVersion: v1, kind: ConfigMap, metadata: {name: m}}";
    let hook = "{apiVersion: v1, kind: ConfigMap, metadata: {name: m, annotations: {helm.sh/hook: pre-install}}}";
    assert_eq!(findings(["", "a"], [map, map])[0].message, "a and b both define ConfigMap/m");
    assert_eq!(findings(["", ""], [hook, hook])[0].severity, crate::report::Severity::Error);
    assert_eq!(findings(["", "a"], [hook, hook]), []);
}

#[test]
fn the_schema_takes_a_plan_or_a_stack() {
    let schema = schema();
    assert!(schema.at("properties.releases").is_object() && schema.at("properties.manifest_plan").is_object());
    assert!(schema.at("definitions.Release.properties.needs").is_object() && schema.at("definitions.Step").is_object());
    let keys = schema.items("then.propertyNames.anyOf")[0].texts("enum");
    assert!(keys.contains(&"variables") && !keys.contains(&"manifest_plan"));
    assert_eq!(schema.items("definitions.Release.properties.enabled.anyOf")[1], json!({"type": "string"}));
}
