//! Walks a script's tree, following variables, functions and the scripts that it calls.

use std::collections::HashMap;
use std::rc::Rc;

use super::syntax::{self, CommandList, Connector, Item, ShellNode, Word, WordPart};
use super::{Repeat, ScriptContext, ShellCommand, is_known, loops};

/// Limits for one container. They keep recursive or self-multiplying scripts cheap.
const MAX_STEPS: usize = 4000;
const MAX_DEPTH: usize = 48;
const MAX_VALUE_BYTES: usize = 4096;

const SHELLS: [&str; 6] = ["sh", "bash", "ash", "dash", "zsh", "ksh"];
/// Programs that run the rest of their arguments as a command.
const WRAPPERS: [&str; 11] =
    ["exec", "env", "command", "time", "timeout", "nohup", "sudo", "busybox", "tini", "dumb-init", "xargs"];

/// Remembers the scripts it has parsed, since many pods share one.
#[derive(Debug, Default)]
pub struct ScriptReader {
    parsed: HashMap<String, Rc<CommandList>>,
}

impl ScriptReader {
    /// What running `argv` would run.
    pub fn commands(&mut self, argv: &[String], surroundings: &dyn ScriptContext) -> Vec<ShellCommand> {
        let (variables, functions, found) = Default::default();
        let mut walk = ScriptWalk {
            shell: self,
            surroundings,
            variables,
            functions,
            found,
            steps: 0,
            errexit: false,
            may_have_left: false,
        };
        walk.call(argv, ScriptPlace { repeat: Repeat::Once, is_reached: true, must_succeed: true, depth: 0 });
        walk.found
    }
}

/// Where in a script a command stands.
#[derive(Clone, Copy)]
struct ScriptPlace {
    repeat: Repeat,
    is_reached: bool,
    must_succeed: bool,
    depth: usize,
}

impl ScriptPlace {
    fn inverted(self, invert: bool) -> Self {
        match self.repeat {
            _ if !invert => self,
            Repeat::UntilFound => Self { repeat: Repeat::UntilGone, ..self },
            Repeat::UntilGone => Self { repeat: Repeat::UntilFound, ..self },
            _ => Self { must_succeed: false, ..self },
        }
    }

    fn doubtful(self, doubt: bool) -> Self {
        Self { is_reached: self.is_reached && !doubt, ..self }
    }

    fn is_loop_condition(self) -> bool {
        matches!(self.repeat, Repeat::UntilFound | Repeat::UntilGone)
    }
}

struct ScriptWalk<'a> {
    shell: &'a mut ScriptReader,
    surroundings: &'a dyn ScriptContext,
    variables: HashMap<String, String>,
    functions: HashMap<String, Rc<CommandList>>,
    found: Vec<ShellCommand>,
    steps: usize,
    errexit: bool,
    /// An `exit 0` has been passed, so nothing later is sure to run.
    may_have_left: bool,
}

impl ScriptWalk<'_> {
    fn list(&mut self, list: &[Item], place: ScriptPlace) {
        let place = ScriptPlace { depth: place.depth + 1, ..place };
        let mut chains =
            list.split_inclusive(|item| matches!(item.then, Connector::Next | Connector::Background)).peekable();
        while let Some(chain) = chains.next() {
            let is_last = chains.peek().is_none();
            let pipelines: Vec<_> = chain.split_inclusive(|item| item.then != Connector::Pipe).collect();
            // `set -e` overlooks a failure to the left of `&&`.
            let stops_script = self.errexit && pipelines.len() == 1 && !place.is_loop_condition();
            let has_way_out = chain.windows(2).any(|pair| pair[0].then == Connector::Or && !loops::aborts(&pair[1]));
            let is_detached = chain.last().is_some_and(|item| item.then == Connector::Background);
            let must_succeed = place.must_succeed && is_last || stops_script || chain.last().is_some_and(loops::aborts);
            // `while a && b` ends as soon as either one fails.
            let is_compound = place.repeat == Repeat::UntilGone && pipelines.len() > 1;
            let place = ScriptPlace { must_succeed, ..place }.doubtful(has_way_out || is_detached || is_compound);
            for (index, pipeline) in pipelines.into_iter().enumerate() {
                let place = place.inverted(pipeline.first().is_some_and(|item| item.negated));
                let place = place.inverted(loops::seeks_absence(pipeline));
                let place = place.doubtful(index > 0 && !must_succeed || loops::obscures(pipeline));
                pipeline.iter().for_each(|item| self.node(&item.node, place));
            }
        }
    }

    fn node(&mut self, node: &ShellNode, place: ScriptPlace) {
        self.steps += 1;
        if self.steps > MAX_STEPS || place.depth > MAX_DEPTH {
            return;
        }
        let in_body = |body: &CommandList| if loops::sleeps(body) { Repeat::InLoop } else { place.repeat };
        match node {
            ShellNode::Simple(words) => self.simple(words, place),
            ShellNode::Group(list) => self.list(list, place),
            ShellNode::Branches(parts) => parts.iter().for_each(|part| self.list(part, place.doubtful(true))),
            ShellNode::Loop { until, condition, body } => {
                let polled = ScriptPlace { repeat: Repeat::UntilFound, must_succeed: true, ..place };
                self.list(condition, polled.inverted(!until).doubtful(loops::gives_up(body)));
                let repeat = if loops::sleeps(condition) { Repeat::InLoop } else { in_body(body) };
                self.list(body, ScriptPlace { repeat, ..place.doubtful(true) });
            }
            ShellNode::For { name, values, body } => {
                let mut values = self.expand(values, place);
                let is_sure =
                    !values.is_empty() && values.iter().all(|value| is_known(value)) && !loops::gives_up(body);
                let repeat = if is_sure { place.repeat } else { in_body(body) };
                values.resize(values.len().max(1), "$".into());
                for value in values {
                    self.variables.insert(name.clone(), value);
                    self.list(body, ScriptPlace { repeat, ..place.doubtful(!is_sure) });
                }
            }
            ShellNode::Function { name, body } => _ = self.functions.insert(name.clone(), body.clone()),
        }
    }

    fn simple(&mut self, words: &[Word], place: ScriptPlace) {
        let written: Vec<_> = words.iter().map(syntax::literal).collect();
        let is_declaration = |word: &str| ["export", "local", "readonly", "declare"].contains(&word);
        let prefix = written.iter().take_while(|word| is_declaration(word) || assignment(word).is_some()).count();
        let (assignments, call) = words.split_at(prefix);
        for word in assignments {
            if let Some((name, value)) = assignment(&self.text(word, place)) {
                // Set on one path only, it could have either value afterwards.
                let is_unsure = !place.is_reached && self.variable(name).is_some_and(|old| old != value);
                let value = if is_unsure || value.len() > MAX_VALUE_BYTES { "$" } else { value };
                self.variables.insert(name.to_owned(), value.to_owned());
            }
        }
        let inner = ScriptPlace { must_succeed: place.is_loop_condition(), ..place };
        let argv = self.expand(call, inner.inverted(loops::is_inverted_test(&written)));
        self.call(&argv, place);
    }

    fn expand(&mut self, words: &[Word], place: ScriptPlace) -> Vec<String> {
        let splits =
            |part: &WordPart| matches!(part, WordPart::Variable { name, quoted, .. } if !quoted || name == "@");
        let mut argv = Vec::new();
        for word in words {
            match self.text(word, place) {
                text if word.iter().any(splits) => argv.extend(text.split_whitespace().map(str::to_owned)),
                text => argv.push(text),
            }
        }
        argv
    }

    fn text(&mut self, word: &Word, place: ScriptPlace) -> String {
        let mut text = String::new();
        for part in word {
            match part {
                WordPart::Text(literal) => text.push_str(literal),
                WordPart::Variable { name, default, .. } => {
                    let value = self.variable(name).filter(|value| !value.is_empty() || default.is_none());
                    let value = value.or(default.as_deref());
                    text.push_str(value.filter(|value| text.len() + value.len() <= MAX_VALUE_BYTES).unwrap_or("$"));
                }
                WordPart::Output(list) => {
                    self.list(list, place);
                    text.push('$');
                }
            }
        }
        text
    }

    fn variable(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str).or_else(|| self.surroundings.variable(name))
    }

    fn call(&mut self, argv: &[String], place: ScriptPlace) {
        let Some((path, arguments)) = argv.split_first().filter(|_| place.depth <= MAX_DEPTH) else { return };
        let program = path.rsplit('/').next().unwrap_or_default();
        let (surroundings, deeper) = (self.surroundings, ScriptPlace { depth: place.depth + 1, ..place });
        if let Some(body) = self.functions.get(path).cloned() {
            let outer = self.may_have_left;
            self.run(&body, arguments, place);
            self.may_have_left = outer || self.may_have_left && loops::exits_well(&body);
        } else if let Some(script) = surroundings.file(path).filter(|script| is_shell_script(script)) {
            self.script(script, arguments, place);
        } else if SHELLS.contains(&program) || matches!(program, "source" | ".") {
            self.shell_call(arguments, place);
        } else if program == "eval" {
            self.script(&arguments.join(" "), &[], place);
        } else if WRAPPERS.contains(&program) {
            let is_signal = |word: &str| ["TERM", "KILL", "INT"].contains(&word.trim_start_matches("SIG"));
            let is_option =
                |word: &&String| word.starts_with(|c: char| "-${".contains(c) || c.is_ascii_digit()) || is_signal(word);
            let skipped = arguments.iter().take_while(|word| is_option(word) || assignment(word).is_some()).count();
            let gives_up = program == "xargs" || program == "timeout" && !place.must_succeed;
            let mut argv = arguments.split_at(skipped).1.to_vec();
            argv.extend((program == "xargs").then(|| "$".to_owned()));
            self.call(&argv, deeper.doubtful(gives_up));
            self.may_have_left |= program == "exec" && !argv.is_empty();
        } else if program == "set" {
            self.errexit = errexit(arguments).unwrap_or(self.errexit);
        } else if loops::leaves_well(program, arguments.first().map(String::as_str)) {
            self.may_have_left = true;
        } else {
            self.found.push(ShellCommand {
                program: program.to_owned(),
                arguments: arguments.to_vec(),
                repeat: place.repeat,
                is_essential: place.is_reached && place.must_succeed && !self.may_have_left,
            });
        }
    }

    /// `sh -ec SCRIPT NAME ARGUMENTS` or `sh FILE ARGUMENTS`.
    fn shell_call(&mut self, arguments: &[String], place: ScriptPlace) {
        let is_option =
            |word: &&String| word.starts_with('-') || ["pipefail", "errexit", "nounset"].contains(&word.as_str());
        let (options, operands) = arguments.split_at(arguments.iter().take_while(is_option).count());
        let Some((first, rest)) = operands.split_first() else { return };
        let (surroundings, outer) = (self.surroundings, self.errexit);
        self.errexit = errexit(options).unwrap_or(false);
        if options.iter().any(|option| has_letter(option, '-', 'c')) {
            self.script(first, rest.get(1..).unwrap_or_default(), place);
        } else if let Some(script) = surroundings.file(first) {
            self.script(script, rest, place);
        } else {
            self.call(operands, ScriptPlace { depth: place.depth + 1, ..place });
        }
        self.errexit = outer;
    }

    fn script(&mut self, text: &str, arguments: &[String], place: ScriptPlace) {
        let list = self.shell.parsed.get(text).cloned().unwrap_or_else(|| {
            let list = Rc::new(syntax::parse(text));
            self.shell.parsed.insert(text.to_owned(), list.clone());
            list
        });
        self.run(&list, arguments, place);
    }

    /// Walks a script or function, with `arguments` as its `$1`, `$2` and so on.
    fn run(&mut self, list: &CommandList, arguments: &[String], place: ScriptPlace) {
        let numbered = (0..9).map(|index| ((index + 1).to_string(), arguments.get(index).cloned()));
        let given = numbered.chain([("@".to_owned(), Some(arguments.join(" ")))]).collect();
        let outer = self.exchange(given);
        // The caller's `set -e` says nothing of a callee whose failure it tolerates.
        self.list(list, place.doubtful(self.errexit && !place.must_succeed));
        self.exchange(outer);
    }

    /// Sets or unsets variables, and gives their earlier values.
    fn exchange(&mut self, values: Vec<(String, Option<String>)>) -> Vec<(String, Option<String>)> {
        let exchange = |(name, value): (String, Option<String>)| {
            let earlier = self.variables.remove(&name);
            self.variables.extend(value.map(|value| (name.clone(), value)));
            (name, earlier)
        };
        values.into_iter().map(exchange).collect()
    }
}

fn assignment(word: &str) -> Option<(&str, &str)> {
    let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    word.split_once('=').filter(|(name, _)| is_name(name))
}

/// Whether the options turn `-e` on or off.
fn errexit(options: &[String]) -> Option<bool> {
    options.iter().rev().find_map(|option| match option {
        _ if has_letter(option, '+', 'e') => Some(false),
        _ => (has_letter(option, '-', 'e') || option == "errexit").then_some(true),
    })
}

fn has_letter(option: &str, sign: char, letter: char) -> bool {
    option.strip_prefix(sign).is_some_and(|letters| !letters.starts_with(sign) && letters.contains(letter))
}

fn is_shell_script(text: &str) -> bool {
    let interpreter = text.lines().next().and_then(|line| line.strip_prefix("#!"));
    interpreter.is_none_or(|line| line.split([' ', '/']).any(|word| SHELLS.contains(&word)))
}
