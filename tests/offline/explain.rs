//! `explain`, which needs no kubeconfig.

use kubectl_lifecycle::LINT_RULES as RULES;

use crate::support::Sandbox;

#[test]
fn with_no_name_it_lists_every_category() {
    let listed = Sandbox::new().lifecycle("explain").succeeds().says_in_order(&[
        "Lint rules:",
        "Doctor rules:",
        "stuck-pending",
        "Guards:",
        "ownership",
        "Steps:",
        "post-install",
    ]);
    RULES.iter().fold(listed, |listed, rule| listed.says_in_order(&[rule.id, rule.summary]));
}

#[test]
fn a_shared_name_prints_each_of_its_entries() {
    let explain = |name: &str| Sandbox::new().lifecycle(&format!("explain {name}")).succeeds();
    explain("removed-api").says_in_order(&["(lint rule)", "Example:", "(doctor rule)", "Example:"]);
    explain("released-volume").says_in_order(&["(doctor rule)", "(guard)", "--rebind"]);
    explain("pre-upgrade").says("pre-upgrade (step)");
}

#[test]
fn an_unknown_name_is_bad_usage() {
    let app = Sandbox::new();
    assert_eq!(app.lifecycle("explain wait-dedlock").exits(2).says("did you mean `wait-deadlock`?").stdout, "");
    for name in ["", "zzz", "é\u{1b}[2J"] {
        app.lifecycle("explain").arg(name).exits(2).says("lists them all").never_says("\u{1b}");
    }
}

#[test]
fn tab_offers_each_name_once() {
    let offered = Sandbox::new().lifecycle("__complete explain re").succeeds().stdout;
    let names: Vec<_> = offered.lines().map(|line| line.split('\t').next().unwrap()).collect();
    for name in ["removed-api", "released-volume", "resource-policy", "recreate", ":4"] {
        assert_eq!(names.iter().filter(|offered| **offered == name).count(), 1, "{name} in {names:?}");
    }
}
