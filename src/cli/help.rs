//! Lays out the help: `-h` has the flags of every day, `--help` all of a command's own, and `options` the rest.

use clap::{Arg, ArgAction, Args as _, Command};

use super::context::Context;
use super::flags::ConnectionFlags;

const CONNECTION: &str = "Connection";
/// `-h` lists all the flags of a command that has no more than this.
const FEW: usize = 16;
const EVERY_DAY: [&str; 17] = [
    "filename",
    "chart",
    "release",
    "values",
    "set",
    "arg",
    "checkpoint",
    "test",
    "rollback-on-failure",
    "with-data",
    "save",
    "dry-run",
    "resume",
    "timeout",
    "output",
    "yes",
    "purge",
];

/// List the flags that choose a cluster and log in to it. Every command takes them, as kubectl does
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubectl lifecycle options")]
pub struct Args {}

pub fn options(cx: &Context) {
    let bare = Command::new("options").disable_help_flag(true).max_term_width(110).help_template("{all-args}");
    cx.ui.write(&ConnectionFlags::augment_args(bare).render_help().to_string());
}

pub fn laid_out(root: Command, is_brief: bool) -> Command {
    // clap's long form takes three lines for each flag.
    let help = Arg::new("help").short('h').long("help").global(true).action(ArgAction::HelpShort);
    let root = root.disable_help_flag(true).arg(help.help("Print help; -h is shorter").help_heading(None));
    shaped(root, is_brief).mut_args(|arg| match (arg.get_help_heading(), arg.get_long()) {
        (Some(CONNECTION), Some("namespace")) => arg.help_heading(None),
        (Some(CONNECTION), _) => arg.hide_short_help(true).hide_long_help(true),
        _ => arg,
    })
}

fn shaped(mut command: Command, is_brief: bool) -> Command {
    let is_cut = is_brief && command.get_arguments().filter(|arg| !arg.is_global_set()).count() > FEW;
    let more = if is_cut { "--help lists all of this command's flags.\n" } else { "" };
    let examples = command.get_after_help().map(|examples| format!("{examples}\n\n")).unwrap_or_default();
    if let Some(about) = command.get_long_about().filter(|_| !is_brief).cloned() {
        command =
            command.before_help(about).help_template("{before-help}{usage-heading} {usage}\n\n{all-args}{after-help}");
    }
    command
        .after_help(format!("{examples}{more}`kubectl lifecycle options` lists the connection flags."))
        .mut_args(|arg| match is_cut {
            true => in_brief(arg),
            false if is_brief => arg,
            false => with_its_values(arg),
        })
        .mut_subcommands(|inner| shaped(inner, is_brief))
}

fn in_brief(arg: Arg) -> Arg {
    let is_rare = arg.get_long().is_some_and(|long| !EVERY_DAY.contains(&long));
    let help = arg.get_help().map(ToString::to_string).unwrap_or_default();
    let first = help.split([';', '[']).next().and_then(|text| text.split(". ").next()).unwrap_or_default();
    let arg = if arg.is_positional() { arg } else { arg.help_heading(None) };
    arg.help(first.trim_end().to_owned()).hide_short_help(is_rare)
}

fn with_its_values(arg: Arg) -> Arg {
    let values = arg.get_possible_values();
    let explained = values.iter().filter_map(|value| Some(format!("\n  {}: {}", value.get_name(), value.get_help()?)));
    let explained = String::from_iter(explained);
    let Some(help) = arg.get_help().filter(|_| !explained.is_empty()) else { return arg };
    let default = arg.get_default_values().first().map(|value| format!(" [default: {}]", value.display()));
    let help = format!("{help}{}{explained}", default.unwrap_or_default());
    arg.help(help).hide_possible_values(true).hide_default_value(true)
}
