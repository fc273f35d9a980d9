//! The commands of a page. A block is run, or is about the project itself, or is no shell at all. Anything else is an error.

use std::path::Path;

use super::page::{Block, Page};

/// A block of nothing but these installs, tests or benchmarks the project, and is not run.
const OF_THE_PROJECT: [&str; 5] = ["cargo ", "tests/", ".ci/run", "krew/package ", "kubectl krew install "];
const NOT_SHELL: [&str; 4] = ["text", "yaml", "json", "rust"];
/// Generated from `--help` and `explain`. Their examples are about a release that the reader has, often a broken one,
/// so they cannot be pasted. The tests that generate these pages parse each command instead.
const GENERATED: [&str; 3] = ["docs/commands.md", "docs/reference/doctor-rules.md", "docs/reference/guards.md"];

pub struct Commands {
    pub place: String,
    /// For bash with `set -e`.
    pub text: String,
}

pub fn commands(page: &Page) -> Result<Vec<Commands>, String> {
    if GENERATED.iter().any(|path| page.path == Path::new(path)) {
        return Ok(Vec::new());
    }
    for ((_, before), (number, line)) in page.prose.iter().zip(page.prose.iter().skip(1)) {
        if before.trim().is_empty() && (line.starts_with("    ") || line.starts_with('\t')) {
            return Err(format!("{}: put this block in a fence, with its language", page.place(*number)));
        }
    }
    let mut found = Vec::new();
    for block in &page.blocks {
        let place = page.place(block.line);
        let lines = typed(block).map_err(|fault| format!("{place}: {fault}"))?;
        let real: Vec<_> = lines.iter().filter(|line| !line.trim().is_empty() && !line.starts_with('#')).collect();
        match real.iter().filter(|line| is_of_the_project(line)).count() {
            all if all == real.len() => {}
            0 => found.push(Commands { place, text: lines.iter().map(|line| checked(line) + "\n").collect() }),
            _ => {
                return Err(format!(
                    "{place}: give the commands that install or test the project a block of their own"
                ));
            }
        }
    }
    Ok(found)
}

/// What a reader would type.
fn typed(block: &Block) -> Result<Vec<String>, String> {
    match block.language.as_str() {
        "sh" | "bash" => Ok(block.lines.clone()),
        "console" => {
            let mut typed: Vec<String> = Vec::new();
            for line in &block.lines {
                match (line.strip_prefix("$ "), typed.last_mut()) {
                    (Some(command), _) => typed.push(command.to_owned()),
                    (None, Some(last)) if last.ends_with('\\') => typed.push(line.clone()),
                    // With no terminal to ask on, it must refuse.
                    (None, Some(last)) if line.trim_end().ends_with("[y/N]:") => *last += " # exits 3",
                    (None, Some(_)) => {}
                    (None, None) => return Err("a console block starts with `$ ` and a command".to_owned()),
                }
            }
            Ok(typed)
        }
        language if NOT_SHELL.contains(&language) => {
            let is_command = |line: &&String| ["$ ", "kubectl ", "helm "].iter().any(|start| line.starts_with(start));
            match block.lines.iter().find(is_command) {
                Some(line) => Err(format!("`{line}` is a command, so its block must be `sh` or `console`")),
                None => Ok(Vec::new()),
            }
        }
        other => Err(format!("the language is {other:?}, and must be sh, console or one of {NOT_SHELL:?}")),
    }
}

fn is_of_the_project(line: &str) -> bool {
    let words: Vec<_> = line.split_whitespace().skip_while(|word| word.contains('=')).collect();
    OF_THE_PROJECT.iter().any(|start| words.join(" ").starts_with(start))
}

/// A command must succeed, unless its comment starts with the status that it has, as in `# exits 3`.
fn checked(line: &str) -> String {
    let Some((command, comment)) = line.rsplit_once(" # exits ") else { return line.to_owned() };
    let code: String = comment.chars().take_while(char::is_ascii_digit).collect();
    format!("{} && status=0 || status=$?; test $status = {code}", command.trim_end())
}
