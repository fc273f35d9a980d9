//! Input past the limits is refused with a reason, and without first using up the machine's memory.

use crate::support::manifests::config_map;
use crate::support::{Outcome, Sandbox};

const MIB: usize = 1 << 20;
const DOUBLING: &str =
    "{% set it = namespace(text='x') %}{% for a in range(40) %}{% set it.text = it.text ~ it.text %}{% endfor %}";

#[track_caller]
fn refused(app: &Sandbox, arguments: &str) -> Outcome {
    app.lifecycle_within(512, arguments).exits(2)
}

fn alias_bomb() -> String {
    let level = |n: usize| format!("a{}: &a{} [{}]\n", n + 1, n + 1, format!("*a{n},").repeat(10));
    format!("a0: &a0 x\n{}", (0..12).map(level).collect::<String>())
}

/// The text is refused as a manifest, as a plan and as values.
#[track_caller]
fn is_refused_in_every_role(text: &str, reason: &str) {
    let app = templated("");
    app.write("input/text.yaml", text).write("input/lifecycle.yaml", text);
    refused(&app, "plan -f input/text.yaml --release app").says("text.yaml").says(reason);
    refused(&app, "plan -f input/lifecycle.yaml").says("lifecycle.yaml").says(reason);
    refused(&app, "plan --values input/text.yaml").says("text.yaml").says(reason);
}

fn templated(template: &str) -> Sandbox {
    let app = Sandbox::new();
    app.plan("init: [{action: apply, file: it}]").write("it.yaml.j2", format!("{template}\n{}", config_map("it")));
    app
}

#[test]
fn a_file_that_is_too_large() {
    is_refused_in_every_role(&"#".repeat(32 * MIB + 1), "larger than 32 MiB");
}

#[test]
fn a_stream_that_never_ends() {
    let app = templated("");
    refused(&app, "plan -f /dev/zero --release app").says("larger than 32 MiB");
    refused(&app, "plan --values /dev/zero").says("larger than 32 MiB");
}

#[test]
fn nesting_that_is_too_deep() {
    let indented: String = (0..500).map(|depth| format!("{}a:\n", " ".repeat(depth))).collect();
    for text in ["[".repeat(200_000), r#"{"a":"#.repeat(200_000), "- ".repeat(200_000), indented] {
        is_refused_in_every_role(&text, "nested more than 100 deep");
    }
}

#[test]
fn aliases_that_multiply() {
    is_refused_in_every_role(&alias_bomb(), "aliases expand to more than 64 MiB");
    refused(&templated(&alias_bomb()), "plan").says("it.yaml.j2").says("aliases expand");
}

#[test]
fn a_small_file_of_too_many_values() {
    let app = Sandbox::new();
    app.write("many.json", format!(r#"{{"items": [{}{{}}]}}"#, r#"{"a":0},"#.repeat(500_000)));
    refused(&app, "plan -f many.json --release app").says("many.json").says("too many values");
}

#[test]
fn a_template_that_runs_away() {
    for (template, reason) in [
        ("{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}", "too many steps"),
        ("{% macro again() %}{{ again() }}{% endmacro %}{{ again() }}", "recursion"),
        ("{% set line = 'x' * 1000000 %}{% for a in range(9999) %}{{ line }}{% endfor %}", "larger than 32 MiB"),
        (&format!("{{% for a in range(9999) %}}{}{{% endfor %}}", "#".repeat(MIB)), "larger than 32 MiB"),
        ("{{ 'x' * 999999999999 }}", "too much memory"),
        (DOUBLING, "too much memory"),
    ] {
        refused(&templated(template), "plan").says("it.yaml.j2").says(reason);
    }
}

#[test]
fn assignments_that_ask_for_huge_values() {
    let app = templated("");
    refused(&app, "plan --set a[999999999]=1").says("list index");
    refused(&app, &format!("plan --set {}a=1", "a.".repeat(10_000))).says("nested too deep");
    let sparse = |n| format!("a{n}{}=1", "[65535]".repeat(20));
    refused(&app, &format!("plan --set {}", (0..400).map(sparse).collect::<Vec<_>>().join(","))).says("empty items");
    let each_its_own: String = (0..2000).map(|n| format!(" --set a{n}[65535]=1")).collect();
    refused(&app, &format!("plan {each_its_own}")).says("empty items");
}

#[test]
fn the_limits_are_well_above_a_rendering_of_five_megabytes() {
    let app = Sandbox::new();
    let settings: String = (0..40).map(|n| format!("  setting-{n}: some value of it\n")).collect();
    let object = |n| format!("---\napiVersion: v1\nkind: ConfigMap\nmetadata: {{name: c{n}}}\ndata:\n{settings}");
    let text: String = (0..8000).map(object).collect();
    assert!(text.len() > 10_000_000);
    app.write("large.yaml", text)
        .lifecycle_within(512, "plan init -f large.yaml --release app")
        .succeeds()
        .says("8000 objects");
}

#[test]
fn values_of_very_many_keys_and_a_saved_preview_without_end() {
    let app = templated("");
    app.write("input/many.yaml", (0..250_000).map(|key| format!("k{key}: 1\n")).collect::<String>());
    refused(&app, "plan --values input/many.yaml").says("many.yaml").says("more than 400000 keys and values");
    refused(&app, "run update --saved /dev/zero").says("larger than 128 MiB");
}
