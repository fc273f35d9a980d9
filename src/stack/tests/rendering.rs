//! Variables, expressions and templates.

use std::sync::Arc;

use proptest::prelude::*;

use super::*;
use crate::manifest::yaml;
use crate::plan::values::{self, Reading};

/// Files, and with a `$` environment variables. A file is encrypted if its name says so.
#[derive(Clone, Default)]
pub struct Folder(Vec<(&'static str, String)>);

impl Inputs for Folder {
    fn env(&self, name: &str) -> Option<String> {
        self.file(&format!("${name}")).ok().map(|found| found.text)
    }

    fn file(&self, path: &str) -> Result<Text> {
        let found =
            self.0.iter().find(|(name, _)| *name == path).ok_or_else(|| Failure::usage(format!("no {path}")))?;
        Ok(Text { text: found.1.clone(), was_encrypted: path.contains("sops") })
    }

    fn values(&self, path: &Path) -> Result<Text> {
        self.file(path.to_string_lossy().trim_start_matches("deploy/"))
    }
}

impl Folder {
    fn of(files: &[(&'static str, &str)]) -> Self {
        Self(files.iter().map(|(name, text)| (*name, (*text).to_owned())).collect())
    }

    pub fn read(&self, text: &str, environment: Option<&str>, given: &[&str]) -> Result<Stack> {
        let (variables, secrets): (Vec<_>, _) =
            (given.iter().map(|it| it.parse().unwrap()).collect(), Secrets::default());
        for (_, text) in self.0.iter().filter(|(name, _)| name.ends_with("sops.yaml")) {
            secrets.add_decrypted("", &parsed(text));
        }
        Stack::read(&StackInput {
            text,
            was_encrypted: false,
            path: Path::new("deploy/lifecycle.yaml"),
            unnamed: "My Folder",
            environment,
            variables: &variables,
            inputs: Arc::new(self.clone()),
            secrets: &secrets,
        })
    }
}

fn parsed(text: &str) -> Value {
    values::from_file(text, &Location::file(""), Reading::Helm).unwrap().into()
}

/// Those of its first release, as they are and as they are shown.
fn values_of(stack: &Stack) -> Result<(Value, Value)> {
    let (member, mut all) = (&stack.members[0], Values::new());
    for layer in member.layers() {
        let RenderedLayer::Text { text, .. } = stack.templates.layer(layer, member, "ns")? else { continue };
        values::merge(&mut all, parsed(&text).as_object().unwrap().clone());
    }
    Ok((all.clone().into(), stack.secrets.shown_values(&all).into()))
}

fn with_values(top: &str, values: &str) -> String {
    format!("releases:\n  app:\n    path: app\n    values: [{values}]\n{top}")
}

#[test]
fn only_our_expressions_are_rendered_and_a_whole_one_keeps_its_type() {
    let theirs = "{{release}} {{ .Release.Name }} {{ release.names }} {{ env \"X\" }} {{ variables }} {% if %}";
    let inline = json!({"count": "{{ variables.count }}", "list": "{{- variables.list -}}", "theirs": theirs,
        "text": "{{ release.name }}.{{ release.namespace }}-{{ environment.name }} {{ .Keep }} {{ variables.count }}"});
    let text = with_values("variables: {count: 2, list: [a, {b: no}]}\nenvironments: {prod: }", &inline.to_string());
    let (found, _) = values_of(&Folder::default().read(&text, Some("prod"), &[]).unwrap()).unwrap();
    let expected =
        json!({"count": 2, "list": ["a", {"b": false}], "theirs": theirs, "text": "app.ns-prod {{ .Keep }} 2"});
    assert_eq!(found, expected);
}

#[test]
fn a_variable_sees_what_later_layers_make_of_those_that_it_names() {
    let top = r#"
variables:
  url: "{{ variables.host }}/{{ variables.db.name }}"
  host: "app.{{ variables.domain }}"
  domain: test
  db: {name: a, size: 1}
  token: "{{ env('UNSET') }}"
environments:
  prod: {variables: ["{{ environment.name }}.yaml", more.yaml.j2, {token: given}]}"#;
    let folder = Folder::of(&[
        ("prod.yaml", "{domain: example.com, plain: '{{ variables.domain }}'}"),
        ("more.yaml.j2", "mail: mail.{{ variables.host }}"),
        ("all.j2", "{% for key in variables %}{{ key }}: {{ variables[key] | tojson }}\n{% endfor %}"),
    ]);
    let stack = folder.read(&with_values(top, "all.j2"), Some("prod"), &["db.name=b"]).unwrap();
    let expected = json!({"url": "app.example.com/b", "host": "app.example.com", "domain": "example.com", "token": "given",
        "db": {"name": "b", "size": 1}, "plain": "{{ variables.domain }}", "mail": "mail.app.example.com"});
    assert_eq!(values_of(&stack).unwrap().0, expected);
}

#[test]
fn a_var_takes_the_type_of_what_it_replaces() {
    let cases = [
        ("{x: latest}", "x=1234567", json!("1234567")),
        ("{x: latest}", "x=true", json!("true")),
        ("{x: 1}", "x=3", json!(3)),
        ("{x: 1.5}", "x=1.10", json!("1.10")),
        ("{x: true}", "x=false", json!(false)),
        ("{x: []}", "x=[1]", json!([1])),
        ("{}", "x=1234567", json!("1234567")),
        ("{}", "x=a,b={{ variables.c }}", json!("a,b={{ variables.c }}")),
        ("{}", "x=false", json!(false)),
    ];
    for (declared, given, expected) in cases {
        let text = with_values(&format!("variables: {declared}"), "{v: '{{ variables.x }}'}");
        assert_eq!(
            values_of(&Folder::default().read(&text, None, &[given]).unwrap()).unwrap().0["v"],
            expected,
            "{given}"
        );
    }
    let slip =
        Folder::default().read(&with_values("variables: {tag: a}", "{v: '{{ variables.tag }}'}"), None, &["ta=b"]);
    assert_eq!(slip.unwrap_err().hints, ["did you mean `tag`?"]);
}

#[test]
fn an_error_names_the_file_the_line_and_the_variable() {
    let in_template = [
        ("{{ variables.nope }}", "`variables.nope` is undefined"),
        ("{{ variables.nope.deep | upper }}", "`variables.nope.deep` is undefined"),
        ("{{ variables.nope | tojson }}", "`variables.nope` is undefined"),
        ("{{ variables.nope | b64encode }}", "`variables.nope` is undefined"),
        ("{{ variables.nope | length }}", "`variables.nope` is undefined"),
        ("{{ [variables.nope] }}", "`variables.nope` is undefined"),
        ("{{ variables.other | default(1) ~ variables.nope }}", "`variables.nope` is undefined"),
        ("{% if variables.nope %}{% endif %}", "`variables.nope` is undefined"),
        ("{% for x in variables.nope %}{% endfor %}", "`variables.nope` is undefined"),
        ("{{ values.x }}", "`values.x` is undefined"),
        ("{{ environment.name }}", "`environment.name` is undefined"),
        ("{{ env('NOPE') }}", "the environment variable NOPE is not set"),
        ("{{ env('NOPE') | tojson }}", "the environment variable NOPE is not set"),
        ("{{ file('nope') }}", "no nope"),
        ("{{ .Values.x }}", "this is a Go template"),
        ("{{ range(9999) | list * 9999 }}", ""),
    ];
    for (source, expected) in in_template {
        let folder = Folder::of(&[("a.j2", &format!("a: 1\nb: {source}"))]);
        let message = values_of(&folder.read(&with_values("", "a.j2"), None, &[]).unwrap()).unwrap_err().message;
        assert!(message.starts_with(&format!("deploy/a.j2:2: {expected}")), "{source}\n{message}");
    }
    let in_stack = [
        ("", "\n      {a: 1,\n       b: '{{ variables.nope }}'}", "lifecycle.yaml:6: `variables.nope` is undefined"),
        (
            "variables: {a: \"{{ env('T') }}\"}",
            "{b: '{{ variables.a | default(1) }}'}",
            "lifecycle.yaml:5: the environment variable T",
        ),
        (
            "variables: {a: '{{ variables.b }}', b: '{{ variables.a }}'}",
            "{b: '{{ variables.a }}'}",
            "lifecycle.yaml:5: these variables",
        ),
        ("", "a.yaml.gotmpl", "a.yaml.gotmpl: this is a template of helmfile's"),
        ("namespace: \"{{ env('T') }}\"", "", "lifecycle.yaml:5: `env` gives a secret"),
        ("defaults: {timeout: '{{ release.name }}'}", "", "lifecycle.yaml:5: in `timeout`"),
        ("defaults: {enabled: '{{ release.name }}'}", "", "lifecycle.yaml:5: `enabled` must come to true or false"),
        ("defaults: {tiemout: '{{ variables.a }}'}", "", "lifecycle.yaml:5: unknown field `tiemout`"),
        ("defaults: {labels: {owner: me}}", "", "lifecycle.yaml:5: the label `owner`"),
        ("defaults: {labels: {a: -b}}", "", "lifecycle.yaml:5: `a: -b` is not a valid label"),
        ("repositories: {acme: charts}", "", "lifecycle.yaml:5: `acme` is not a URL"),
    ];
    let unquoted = Folder::default().read(&with_values("name: {{ variables.a }}", ""), None, &[]).unwrap_err();
    assert!(unquoted.hints.concat().contains("put quotes around"), "{unquoted:?}");
    for (top, values, expected) in in_stack {
        let read = Folder::default().read(&with_values(top, values), None, &[]);
        let message = read.and_then(|stack| values_of(&stack)).unwrap_err().message;
        assert!(message.starts_with(&format!("deploy/{expected}")), "{top}{values}\n{message}");
    }
}

#[test]
fn what_is_made_from_a_secret_is_masked_and_stays_out_of_the_other_keys() {
    let folder = Folder::of(&[
        ("$T", "hunter2"),
        ("v.sops.yaml", "{word: opensesame}"),
        ("k.sops", "private text"),
        ("open", "text"),
    ]);
    let top = "variables: [v.sops.yaml, {both: \"{{ variables.word ~ env('T') }}\", host: db}]";
    let values = r#"{a: "{{ env('T') | reverse }}", b: ["{{ variables.both | b64encode }}", "{{ variables.host }}"],
        c: "{{ file('k.sops') | upper }}", d: "{{ file('open') }}", e: "{{ env('U', 'plain') }}"}"#;
    let (real, shown) = values_of(&folder.read(&with_values(top, values), None, &[]).unwrap()).unwrap();
    assert_eq!((&real["a"], &real["c"]), (&json!("2retnuh"), &json!("PRIVATE TEXT")));
    assert_eq!(shown, json!({"a": "***", "b": ["***", "db"], "c": "***", "d": "text", "e": "plain"}));

    let with_chart = |chart: &str| folder.read(&format!("releases: {{a: {{chart: \"{chart}\"}}}}\n{top}"), None, &[]);
    assert_eq!(with_chart("acme/{{ variables.host }}").unwrap().members[0].origin.to_string(), "acme/db");
    for chart in ["{{ variables.word }}", "acme/{{ variables.both | upper }}", "{{ file('k.sops') }}"] {
        assert!(with_chart(chart).unwrap_err().message.contains("`chart` is made from a secret"), "{chart}");
    }
}

#[test]
fn defaults_anchors_and_expressions_reach_every_key() {
    let text = r#"
x-base: &base {crds: update}
x-more: &more {<<: *base, prune: true}
variables: {limit: 90s, v: 1.2.0}
repositories: {acme: "https://charts.example.com"}
namespace: "shop-{{ environment.name }}"
defaults:
  chart: "acme/{{ release.name }}"
  version: "{{ variables.v }}"
  timeout: "{{ variables.limit }}"
  needs: [db]
  labels: {team: shop, tier: web}
  values: ["{{ release.namespace }}.yaml"]
  rollback_on_failure: true
releases:
  db: {<<: *more, path: db, labels: {tier: data}, rollback_on_failure: false, x-note: 1}
  x-ray: {values: [own.yaml], post_renderer: [bin/post, a]}
  debug: {enabled: "{{ not environment.name == 'prod' }}", version: "{{ variables.only_elsewhere }}"}
environments: {prod: {x-note: 1}}"#;
    let stack = Folder::default().read(text, Some("prod"), &[]).unwrap();
    let [db, ray, debug] = &stack.members[..] else { panic!() };
    assert_eq!((&db.origin, db.crds, db.prunes), (&Origin::Path("deploy/db".into()), Some(CrdMode::Update), true));
    assert!(db.needs.is_empty() && !db.rolls_back && ray.rolls_back && ray.needs[0].name == "db" && !debug.is_enabled);
    assert!(
        db.is_selected_by(&"team=shop,tier=data".parse().unwrap())
            && !ray.is_selected_by(&"tier!=web".parse().unwrap())
    );
    let Origin::Chart { reference, .. } = &ray.origin else { panic!() };
    assert_eq!(
        (reference.to_string(), reference.repo.as_deref()),
        ("x-ray 1.2.0".into(), Some("https://charts.example.com"))
    );
    let files = ["deploy/shop-prod.yaml", "deploy/own.yaml"].map(|path| Layer::File(path.into()));
    assert!(ray.layers().eq(&files) && ray.timeout == Some(Duration::from_secs(90)));
    assert_eq!(ray.post_renderer.as_ref().unwrap().program, "./deploy/bin/post");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn any_text_arrives_as_it_was_given(text in r#"[a1 :#'"\\{}<&\n\té😀-]{1,12}"#) {
        let folder = Folder::of(&[("$T", &text), ("a.j2", "b: {{ variables.x | tojson }}")]);
        let stack = with_values("", &format!("{}, a.j2", yaml::json_as_yaml(&json!({"a": "{{ env('T') }}", "c": "<{{ variables.x }}"}))));
        let (found, _) = values_of(&folder.read(&stack, None, &[&format!("x={text}")]).unwrap()).unwrap();
        prop_assert_eq!(found, json!({"a": text, "b": text, "c": format!("<{text}")}));
    }
}
