//! `__complete WORDS`: what Tab offers, in kubectl's protocol for plugins.
//!
//! It prints a candidate a line, with a tab and a description where there is one, and then a directive.
//! It never fails and says nothing on stderr.

mod line;
mod names;

use clap::{Arg, CommandFactory, ValueHint};

pub use self::line::TypedLine;
use super::Cli;
use super::context::Context;
use crate::ui::clean;

const OFFER_FILES: &str = ":0";
const NO_FILES: &str = ":4";
const NO_FILES_OR_SPACE: &str = ":6";

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The words after `kubectl lifecycle`. The last is the one to complete, and may be empty.
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    words: Vec<String>,
}

struct Suggestion {
    value: String,
    help: String,
}

impl Suggestion {
    fn new(value: impl Into<String>, help: Option<impl ToString>) -> Self {
        Self { value: value.into(), help: help.map(|help| help.to_string()).unwrap_or_default() }
    }
}

pub async fn run(cx: &Context, args: Args) {
    let mut root = Cli::command();
    root.build();
    let line = TypedLine::read(&root, &args.words);
    let (candidates, directive) = match line.awaited {
        Some(arg) if takes_path(arg) => (Vec::new(), OFFER_FILES),
        Some(arg) if arg.get_long() == Some("arg") && !line.partial.contains('=') => {
            (values(arg, &line).await, NO_FILES_OR_SPACE)
        }
        Some(arg) => (values(arg, &line).await, NO_FILES),
        None if line.command.has_subcommands() && !line.partial.starts_with('-') => (commands(&line), NO_FILES),
        None => (flags(&line), NO_FILES),
    };
    // A name that could not be printed as it is would not be the name.
    let fits = |one: &Suggestion| one.value.starts_with(line.partial) && clean(&one.value) == one.value;
    let shown = |one: Suggestion| format!("{}\t{}", one.value, clean(&one.help)).trim_end().to_owned();
    let lines: Vec<_> = candidates.into_iter().filter(fits).map(shown).chain([directive.to_owned()]).collect();
    cx.ui.print(&lines);
}

fn takes_path(arg: &Arg) -> bool {
    let is_named_so = arg.get_value_names().unwrap_or_default().iter().any(|name| name == "FILE");
    is_named_so || matches!(arg.get_value_hint(), ValueHint::AnyPath | ValueHint::FilePath | ValueHint::DirPath)
}

fn commands(line: &TypedLine<'_>) -> Vec<Suggestion> {
    let visible = line.command.get_subcommands().filter(|command| !command.is_hide_set());
    visible.map(|command| Suggestion::new(command.get_name(), command.get_about())).collect()
}

fn flags(line: &TypedLine<'_>) -> Vec<Suggestion> {
    let visible = line.command.get_arguments().filter(|arg| !arg.is_hide_set());
    visible.filter_map(|arg| Some(Suggestion::new(format!("--{}", arg.get_long()?), arg.get_help()))).collect()
}

async fn values(arg: &Arg, line: &TypedLine<'_>) -> Vec<Suggestion> {
    let fixed = arg.get_possible_values();
    if fixed.is_empty() {
        return names::of(arg, line).await;
    }
    let visible = fixed.iter().filter(|value| !value.is_hide_set());
    visible.map(|value| Suggestion::new(value.get_name(), value.get_help())).collect()
}
