//! A release may be an argument or follow `--release`. Each command declares one, and the other is rewritten to it.

use std::ffi::OsString;

use clap::{Arg, Command};

use super::complete::TypedLine;

const PLACEHOLDER: &str = "RELEASE";
const OTHER: &str = "other-spelling";

fn is_argument(arg: &Arg) -> bool {
    let is_named = arg.get_id() == "release" || arg.get_value_names().is_some_and(|names| names == [PLACEHOLDER]);
    arg.is_positional() && is_named
}

/// Adds the spelling that each command lacks. The parser sees it only if [`rewritten`] could not move it.
pub fn with_both(command: Command) -> Command {
    let has_flag = command.get_arguments().any(|arg| arg.get_long() == Some("release"));
    let other = Arg::new(OTHER).value_name(PLACEHOLDER).help_heading(None);
    let other = other.value_parser(|_: &str| Err::<String, _>("give the release's name once"));
    let has_argument = command.get_arguments().any(is_argument);
    let command = match (has_argument, has_flag) {
        (true, false) => command.arg(other.long("release").help("The release's name, in place of the argument")),
        (false, true) => command.arg(other.help("The release's name, in place of --release")),
        _ => command,
    };
    command.mut_subcommands(with_both)
}

/// `root` must be built. `words` follow the program's name.
pub fn rewritten(root: &Command, mut words: Vec<OsString>) -> Vec<OsString> {
    let texts: Vec<_> = words.iter().map(|word| word.to_string_lossy().into_owned()).collect();
    let other = (0..texts.len()).find_map(|at| {
        let line = TypedLine::read(root, &texts[..=at]);
        let arg = line.awaited.filter(|arg| arg.get_id() == OTHER && !line.partial.starts_with('-'))?;
        Some((at, arg.is_positional(), line.partial, line.command))
    });
    let Some((at, is_positional, name, command)) = other else { return words };
    if is_positional {
        if !texts.iter().any(|text| text.split('=').next() == Some("--release")) {
            words[at] = format!("--release={name}").into();
        }
        return words;
    }
    let flag = if texts[at] == name { at - 1..=at } else { at..=at };
    let mut rest = texts.clone();
    rest.drain(flag.clone());
    let place = (0..=rest.len()).find(|place| {
        let start = [&rest[..*place], &[String::new()]].concat();
        let line = TypedLine::read(root, &start);
        std::ptr::eq(line.command, command) && line.awaited.is_some_and(is_argument)
    });
    if let Some(place) = place {
        words.drain(flag);
        words.insert(place, name.into());
    }
    words
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn either_spelling_becomes_the_declared_one() {
        let mut root = with_both(crate::cli::Cli::command());
        root.build();
        for (typed, expected) in [
            ("history --release db -n data", "history db -n data"),
            ("-n data rollback 3 --release=db", "-n data rollback db 3"),
            ("get --release db values", "get values db"),
            ("checkpoint restore monday --release db", "checkpoint restore db monday"),
            ("run backup --arg a=b db", "run backup --arg a=b --release=db"),
            ("status --release db", "status --release db"),
            ("doctor --release=--fix", "doctor --release=--fix"),
        ] {
            let words = rewritten(&root, typed.split(' ').map(Into::into).collect());
            assert_eq!(words, Vec::from_iter(expected.split(' ')), "{typed}");
        }
    }
}
