//! docs/commands.md is made from the help. `LIFECYCLE_REGENERATE=1` rewrites it.

use std::path::Path;

use clap::{Arg, Command, CommandFactory};
use indexmap::IndexMap;
use kubectl_lifecycle::Cli;

const INTRODUCTION: &str = "\
# Commands

Generated from the help by `LIFECYCLE_REGENERATE=1 cargo test --test offline reference`.
Every command takes the [connection flags](#connection-flags). A release may be given as an argument, which comes after a phase, or with
`--release`. [Exit codes](ci.md#exit-codes) and [JSON](json.md) are on other pages.
";

fn root() -> Command {
    let mut root = Cli::command();
    root.build();
    root
}

/// Every command that a user can type, parents first.
fn commands(parent: &Command) -> Vec<&Command> {
    let visible = parent.get_subcommands().filter(|command| !command.is_hide_set() && command.get_name() != "help");
    visible.flat_map(|command| [command].into_iter().chain(commands(command))).collect()
}

fn arguments(command: &Command) -> impl Iterator<Item = &Arg> {
    command.get_arguments().filter(|arg| !arg.is_hide_set() && arg.get_long() != Some("help"))
}

fn examples(command: &Command) -> Vec<String> {
    let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    help.lines().filter_map(|line| line.strip_prefix("  ")).map(str::to_owned).collect()
}

fn row(arg: &Arg) -> String {
    let short = arg.get_short().map(|short| format!("-{short}, ")).unwrap_or_default();
    let mut meaning = arg.get_help().map(ToString::to_string).unwrap_or_default();
    if arg.get_action().takes_values() {
        for default in arg.get_default_values() {
            meaning += &format!(" [default: {}]", default.display());
        }
        for value in arg.get_possible_values() {
            let help = value.get_help().map(|help| format!(": {help}")).unwrap_or_default();
            meaning += &format!("<br>`{}`{help}", value.get_name());
        }
    }
    format!("| `{short}{arg}` | {} |\n", meaning.replace('|', "\\|"))
}

fn table(rows: impl IntoIterator<Item = String>) -> String {
    let rows: String = rows.into_iter().collect();
    if rows.is_empty() { rows } else { format!("\n| Argument | Meaning |\n|---|---|\n{rows}") }
}

fn reference() -> String {
    let root = root();
    let all = commands(&root);
    // A flag that several commands list under a heading is explained once, at the end. A command that
    // gives it another meaning explains its own.
    let is_shared = |arg: &Arg| {
        let everywhere = all.iter().flat_map(|command| arguments(command));
        let namesakes =
            everywhere.filter(|other| other.get_help_heading().is_some() && other.get_long() == arg.get_long());
        let listed = |arg: &Arg| (arg.get_help_heading().map(str::to_owned), row(arg));
        let (uses, own): (Vec<_>, _) = (namesakes.map(listed).collect(), listed(arg));
        uses.first() == Some(&own) && uses.iter().filter(|other| **other == own).count() > 1
    };
    let mut shared = IndexMap::<&str, Vec<String>>::new();
    let mut page = INTRODUCTION.to_owned();
    for command in &all {
        let name = command.get_bin_name().unwrap().trim_start_matches("kubectl lifecycle ");
        let about = command.get_long_about().or(command.get_about()).unwrap().to_string();
        let usage = (*command).clone().render_usage().to_string().replace("Usage: ", "");
        page += &format!("\n## {name}\n\n`{usage}`\n\n{}.\n", about.replace("\n\n", ". ").trim_end_matches('.'));
        page += &table(arguments(command).filter(|arg| !is_shared(arg)).map(row));

        let mut taken = IndexMap::<&str, Vec<String>>::new();
        for arg in arguments(command).filter(|arg| is_shared(arg)) {
            let heading = arg.get_help_heading().unwrap();
            let rows = shared.entry(heading).or_default();
            rows.extend((!rows.contains(&row(arg))).then(|| row(arg)));
            if !arg.is_global_set() {
                taken.entry(heading).or_default().push(format!("`--{}`", arg.get_long().unwrap()));
            }
        }
        page += if taken.is_empty() { "" } else { "\n" };
        for (heading, flags) in taken {
            page += &format!("- [{heading}](#{}-flags): {}\n", heading.to_lowercase(), flags.join(" "));
        }
        page += &format!("\n```sh\n{}\n```\n", examples(command).join("\n"));
    }
    for (heading, rows) in shared {
        page += &format!("\n## {heading} flags\n{}", table(rows));
    }
    page
}

#[test]
fn the_reference_is_what_the_help_says() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/commands.md");
    if std::env::var_os("LIFECYCLE_REGENERATE").is_some() {
        std::fs::write(&path, reference()).unwrap();
    }
    let is_fresh = std::fs::read_to_string(path).unwrap() == reference();
    assert!(is_fresh, "docs/commands.md is stale: run this test again with LIFECYCLE_REGENERATE=1");
}

#[test]
fn every_argument_has_help_and_every_command_an_example_that_parses() {
    for command in commands(&root()) {
        let name = command.get_name();
        arguments(command).for_each(|arg| assert!(arg.get_help().is_some(), "{name} {arg} has no help"));
        assert!(!examples(command).is_empty(), "{name} has no example");
        for example in examples(command) {
            // A remark follows two spaces.
            let words = shlex::split(example.split("  ").next().unwrap()).unwrap();
            let ours = words.iter().skip_while(|word| *word != "lifecycle");
            if let Err(error) = Cli::from_words(
                ours.skip(1).take_while(|word| !["|", ">"].contains(&word.as_str())).map(Into::into).collect(),
            ) {
                panic!("{example}: {error}");
            }
        }
    }
}
