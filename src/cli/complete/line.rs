//! Follows an unfinished command line through clap's tree of commands. Pure.

use clap::{Arg, Command};

pub struct TypedLine<'a> {
    /// The innermost command that the line names.
    pub command: &'a Command,
    /// The flags and arguments that have their values.
    pub given: Vec<(&'a Arg, &'a str)>,
    /// What the last word is a value of. `None` if it is a command or a flag.
    pub awaited: Option<&'a Arg>,
    /// The last word, without a leading `--flag=`.
    pub partial: &'a str,
}

impl<'a> TypedLine<'a> {
    /// `root` must be built, so that every command has the global flags.
    pub fn read(root: &'a Command, words: &'a [String]) -> Self {
        let (last, earlier) = words.split_last().map_or(("", words), |(last, earlier)| (last, earlier));
        let mut line = Self { command: root, given: Vec::new(), awaited: None, partial: last };
        for word in earlier {
            line.take(word);
        }
        if last.starts_with('-') {
            line.awaited = None;
            if let Some((flag, Some(value))) = line.flag(last).filter(|_| last.contains('=')) {
                (line.awaited, line.partial) = (Some(flag), value);
            }
        } else if line.awaited.is_none() {
            line.awaited = line.next_positional();
        }
        line
    }

    /// The value of the flag `--long`.
    pub fn value(&self, long: &str) -> Option<&'a str> {
        self.given.iter().rfind(|(arg, _)| arg.get_long() == Some(long)).map(|(_, value)| *value)
    }

    fn take(&mut self, word: &'a str) {
        let is_flag = word.starts_with('-') && word != "-";
        match self.awaited.take() {
            _ if is_flag => match self.flag(word) {
                Some((flag, Some(value))) => self.given.push((flag, value)),
                Some((flag, None)) if !flag.is_require_equals_set() => self.awaited = Some(flag),
                _ => {}
            },
            Some(flag) => self.given.push((flag, word)),
            None => match self.command.find_subcommand(word) {
                Some(command) => self.command = command,
                None => self.given.extend(self.next_positional().map(|arg| (arg, word))),
            },
        }
    }

    /// The flag in `word` that takes a value, and that value if the word has it: `--set=a`, `-ndata`, `-yn`.
    fn flag(&self, word: &'a str) -> Option<(&'a Arg, Option<&'a str>)> {
        let with_values = || self.command.get_arguments().filter(|arg| arg.get_action().takes_values());
        if let Some(long) = word.strip_prefix("--") {
            let (name, value) = long.split_once('=').map_or((long, None), |(name, value)| (name, Some(value)));
            return Some((with_values().find(|arg| arg.get_long() == Some(name))?, value));
        }
        word.chars().skip(1).find_map(|short| {
            let flag = with_values().find(|arg| arg.get_short() == Some(short))?;
            let rest = word.split_once(short).map(|(_, rest)| rest).filter(|rest| !rest.is_empty());
            Some((flag, rest.map(|rest| rest.strip_prefix('=').unwrap_or(rest))))
        })
    }

    fn next_positional(&self) -> Option<&'a Arg> {
        self.command.get_positionals().nth(self.given.iter().filter(|(arg, _)| arg.is_positional()).count())
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn the_last_word_is_placed_however_the_flags_before_it_are_written() {
        let mut root = crate::cli::Cli::command();
        root.build();
        for (text, command, awaited, partial, namespace) in [
            ("", "kubectl-lifecycle", None, "", None),
            ("-n run ru", "kubectl-lifecycle", None, "ru", Some("run")),
            ("-ndata run --yes in", "run", Some("phase"), "in", Some("data")),
            ("run -yn data --dry-run ", "run", Some("phase"), "", Some("data")),
            ("run -f - --namespace=data init ", "run", None, "", Some("data")),
            ("run init --wait=be", "run", Some("wait"), "be", None),
            ("run --nonsense -é --wa", "run", None, "--wa", None),
            ("ls -n=data -o ", "list", Some("format"), "", Some("data")),
            ("hooks run test ", "run", Some("release"), "", None),
        ] {
            let words: Vec<_> = text.split(' ').map(str::to_owned).collect();
            let line = TypedLine::read(&root, &words);
            let read = (line.command.get_name(), line.awaited.map(|arg| arg.get_id().as_str()), line.partial);
            assert_eq!((read, line.value("namespace")), ((command, awaited, partial), namespace), "{text}");
        }
    }
}
