//! A distinct secret comes from each source, and no command shows any, in any form that a template gave it.
//!
//! The commands and their formats are read from the parser, so a new one is swept too.

use clap::{Arg, Command, CommandFactory};
use kubectl_lifecycle::Cli;

use super::encrypted::{app, encrypt, with_key};
use crate::support::manifests::{config_map, job, object};
use crate::support::{Cluster, Fields};

const OF_CHARTS: [&str; 13] = [
    "print",
    "b64enc",
    "printf \"app:%s\" | b64enc",
    "b32enc",
    "quote",
    "toJson",
    "urlquery",
    "upper",
    "sha1sum",
    "sha256sum",
    "printf \"%x\"",
    "splitList \"\" | reverse | join \"\"",
    "trunc 9",
];
const OF_PLANS: [&str; 4] = ["string", "upper", "reverse", "tojson"];

/// The words that call `command` on the release, in each of its formats. Whatever writes gets a dry run.
fn lines(command: &Command, start: &str, source: &str) -> Vec<String> {
    if command.has_subcommands() {
        let own = command.get_subcommands().filter(|one| !one.is_hide_set() && one.get_name() != "help");
        return own.flat_map(|one| lines(one, &format!("{start} {}", one.get_name()), source)).collect();
    }
    let has = |flag: &str| command.get_arguments().find(|one| one.get_long() == Some(flag));
    let mut lines = vec![start.to_owned()];
    let mut multiply = |choices: Vec<String>| {
        lines = lines.iter().flat_map(|line| choices.iter().map(move |choice| format!("{line} {choice}"))).collect();
    };
    let is_wanted = |one: &Arg| one.get_id() == "release" || has("keep").is_some();
    for argument in command.get_positionals().filter(|one| one.is_required_set() || is_wanted(one)) {
        let possible: Vec<_> = argument.get_possible_values().iter().map(|it| it.get_name().to_owned()).collect();
        multiply(match argument.get_id().as_str() {
            "phase" => vec!["update".into()],
            "event" => vec!["post-upgrade".into()],
            _ if possible.is_empty() => vec!["app".into()],
            _ => possible,
        });
    }
    multiply(vec![has("values").map_or("", |_| source).to_owned()]);
    let mode = |flag: &Arg| if flag.get_action().takes_values() { "--dry-run=server" } else { "--dry-run" };
    multiply(vec![has("dry-run").map_or("", mode).to_owned()]);
    let formats = has("output").map(|output| output.get_possible_values()).unwrap_or_default();
    multiply(formats.iter().map(|format| format!("-o {}", format.get_name())).chain([String::new()]).collect());
    lines
}

struct Sweep {
    app: Cluster,
    source: &'static str,
    /// All that the cluster has held of the secrets, in whatever form.
    canaries: Vec<String>,
    output: Vec<crate::support::Outcome>,
}

impl Sweep {
    fn deploy(&mut self, command: &str) {
        self.output.push(with_key(&self.app, &format!("{command} {}", self.source)).succeeds());
        let settings = self.app.get("configmap/settings");
        self.canaries.extend(settings.at("data").as_object().unwrap().values().map(Fields::unquoted));
        self.canaries.extend(self.app.get("secret/login").secret_texts().map(|(_, text)| text));
    }

    fn run_every_command(&mut self) {
        let mut root = Cli::command();
        root.build();
        let prints_what_is_stored = |line: &String| {
            ["manifest", "hooks", "values"].iter().any(|part| line.starts_with(&format!(" get {part}")))
        };
        let mut all: Vec<_> =
            lines(&root, "", self.source).into_iter().filter(|line| !prints_what_is_stored(line)).collect();
        all.retain(|line| !line.starts_with(" helm") && !line.starts_with(" new"));
        all.extend(["diff --release app --revisions 1..2", "doctor app --report ../report.md"].map(str::to_owned));
        for line in all {
            // A command that names no source has no key either, so it knows the secrets only from the record.
            let command =
                if line.contains(self.source) { with_key(&self.app, &line) } else { self.app.lifecycle(&line) };
            let outcome = command.run();
            assert!(!outcome.contains("Usage:"), "teach the sweep the arguments of this command\n{outcome}");
            self.output.push(outcome);
        }
        self.output.push(self.app.program("cat", "../report.md").succeeds());
    }

    fn assert_nothing_was_shown(self) {
        let saw =
            |start: &str, text: &str| self.output.iter().any(|it| it.command.contains(start) && it.contains(text));
        assert!(saw(" logs app", "starting with ***") && saw(" diff", "***") && saw(" rollback app", "***"));
        for outcome in self.output {
            let outcome = self.canaries.iter().fold(outcome, |outcome, canary| outcome.never_says(canary));
            outcome.never_says("Zq8");
        }
    }
}

fn printing() -> String {
    let printer = job("printer", "env | sed -n \"s/^from_[a-z0-9]*=/starting with /p\"");
    let printer = printer.container("envFrom", "[{configMapRef: {name: settings}}, {secretRef: {name: login}}]");
    printer.hook("post-install,post-upgrade", 0, "").to_string()
}

#[test]
fn no_command_shows_a_secret_of_a_chart() {
    let mut sweep = Sweep {
        app: app(),
        source: "--values ../keyed.yaml --values ../whole.bin --values ../plain.yaml",
        canaries: Vec::new(),
        output: Vec::new(),
    };
    let mut settings = "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\ndata:\n".to_owned();
    for (index, function) in OF_CHARTS.iter().enumerate() {
        for value in ["keyed", "whole"] {
            settings += &format!("  from_{value}{index}: {{{{ .Values.{value} | {function} | quote }}}}\n");
        }
    }
    settings += "  from_number: '{{ int .Values.number }}'\n  from_copy: {{ print \"app:\" .Values.plain | b64enc }}\n";
    let login = object("v1", "Secret", "login")
        .set("stringData", "{from_plain: '{{ .Values.plain }}', from_drawn: 'Zq8{{ randAlphaNum 12 }}'}");
    sweep.app.chart(format!("{settings}{login}{}", printing())).write("templates/NOTES.txt", "{{ toYaml .Values }}");
    let rotate = |app: &Cluster, round: u8| {
        encrypt(app, "../keyed.yaml", format!("{{keyed: 'Zq8k{round}\"<a/b c>', number: 4815162{round}}}"));
        encrypt(app, "../whole.bin", format!("whole: Zq8w{round}Tr41nValue"));
        app.write("../plain.yaml", format!("plain: Zq8p{round}Tr41nValue"));
    };
    for (round, command) in [(1, "run init"), (2, "run update")] {
        rotate(&sweep.app, round);
        sweep.deploy(command);
    }
    rotate(&sweep.app, 3);
    sweep.app.kubectl(r#"patch configmap settings -p '{"data": {"from_keyed0": "Zq8ByHand"}}'"#).succeeds();
    sweep.run_every_command();
    sweep.assert_nothing_was_shown();
}

#[test]
fn no_command_shows_a_secret_of_a_plan() {
    let mut sweep = Sweep { app: app(), source: "--values ../keyed.yaml", canaries: Vec::new(), output: Vec::new() };
    let mut settings = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\ndata:\n".to_owned();
    for (index, filter) in OF_PLANS.iter().enumerate() {
        for value in ["keyed", "own"] {
            settings += &format!("  from_{value}{index}: {{{{ values.{value} | {filter} | tojson }}}}\n");
        }
    }
    sweep.app.write("all/settings.yaml.j2", settings).write("all/printer.yaml", printing());
    let fill =
        "{action: create-credentials, params: {secret: login, keys: [from_file, from_drawn], env_file: login.env}}";
    let steps = format!("[{fill}, {{action: apply, file: all}}, {{action: post-upgrade}}]");
    encrypt(&sweep.app, "login.env", "from_file=Zq8fTr41nValue");
    let rotate = |app: &Cluster, round: u8| {
        encrypt(app, "../keyed.yaml", format!("keyed: Zq8k{round}Tr41nValue"));
        encrypt(app, "all/sealed.yaml", config_map("sealed").set("data.short", &format!("Zq8{round}")));
        let plan = format!("values: {{own: Zq8o{round}Tr41nValue}}\nmanifest_plan: {{init: {steps}, update: {steps}}}");
        app.write(".sops.yaml", "creation_rules: [{encrypted_regex: '^(values|data)$'}]");
        encrypt(app, "lifecycle.yaml", plan);
        app.program("rm", ".sops.yaml").succeeds();
    };
    for (round, command) in [(1, "run init"), (2, "run update")] {
        rotate(&sweep.app, round);
        sweep.deploy(command);
    }
    rotate(&sweep.app, 3);
    sweep.run_every_command();
    sweep.assert_nothing_was_shown();
}
