//! What `run`, `diff`, `plan`, `lint`, `status` and `doctor` do with a stack.

pub mod files;
pub mod live;
pub mod run;
mod sites;

use std::path::{Path, PathBuf};

pub use sites::Sites;

use super::context::Context;
use super::flags::SourceFlags;
use crate::report::{Failure, Result};
use crate::source;
use crate::stack::Stack;

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Stacks")]
pub struct EnvironmentFlag {
    /// The environment of a stack. It is required if the stack has any
    #[arg(short, long, value_name = "NAME")]
    pub environment: Option<String>,
}

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Stacks")]
pub struct StackFlags {
    #[command(flatten)]
    pub of: EnvironmentFlag,
    /// Only this release of a stack; may be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub only: Vec<String>,
}

impl StackFlags {
    /// The stack that `-f` or this folder holds, if the command is not about something else.
    pub fn find(&self, cx: &Context, source: &SourceFlags) -> Result<Option<Stack>> {
        let Some(file) = file_of(source).filter(|_| source.release.is_none() || !source.paths.is_empty()) else {
            return self.check_unused().map(|()| None);
        };
        let options = source.options();
        if options.release.is_some() {
            return Err(Failure::usage("a stack names its own releases").hint("choose among them with --only"));
        }
        if !options.values.is_empty() || options.helm.post_renderer.is_some() {
            return Err(Failure::usage("a stack takes its values from its file, and not from flags")
                .hint(format!("put them under a release's `values` in {}", file.display())));
        }
        let mut stack = source::stack::read(&file, self.of.environment.as_deref())?;
        let place = format!("the stack {}", crate::stack::title(&stack.name, stack.environment.as_deref()));
        let given =
            [("--context", &cx.connection.context, &stack.context), ("-n", &cx.connection.namespace, &stack.namespace)];
        for (flag, given, own) in given {
            if let Some((given, own)) = given.as_ref().zip(own.as_ref()).filter(|(given, own)| given != own) {
                return Err(Failure::usage(format!("{place} runs in {own}, but {flag} says {given}"))
                    .hint(format!("drop {flag}, or change {}", file.display())));
            }
        }
        stack.namespace = stack.namespace.or(cx.connection.namespace.clone());
        Ok(Some(stack))
    }

    /// For `status` and `doctor`, which may be given a release's name. That release is looked up in the stack, if the
    /// command line points at one, or the one in this folder leaves no doubt.
    pub fn find_for(&self, cx: &Context, source: &SourceFlags, name: Option<&str>) -> Result<Option<Stack>> {
        let Some(name) = name else { return self.find(cx, source) };
        let found = self.find(cx, &SourceFlags { release: None, ..source.clone() });
        if self.of.environment.is_none() && source.paths.is_empty() && self.only.is_empty() {
            let has_it = |stack: &Stack| stack.index_of(name).is_some() && cx.connection.namespace.is_none();
            return Ok(found.ok().flatten().filter(has_it));
        }
        found?
            .map(|stack| if stack.index_of(name).is_some() { Ok(stack) } else { Err(stack.unknown_member(name)) })
            .transpose()
    }

    pub fn check_unused(&self) -> Result<()> {
        let given = [("--environment", self.of.environment.is_some()), ("--only", !self.only.is_empty())];
        given.into_iter().find(|(_, is_given)| *is_given).map_or(Ok(()), |(flag, _)| Err(for_stacks_only(flag)))
    }

    /// The indexes of the members that `--only` names, or of all.
    fn chosen(&self, stack: &Stack) -> Result<Vec<usize>> {
        if let Some(unknown) = self.only.iter().find(|name| stack.index_of(name).is_none()) {
            return Err(stack.unknown_member(unknown));
        }
        let is_chosen = |index: &usize| self.only.is_empty() || self.only.contains(&stack.members[*index].name);
        Ok((0..stack.members.len()).filter(is_chosen).collect())
    }
}

fn file_of(source: &SourceFlags) -> Option<PathBuf> {
    match &source.paths[..] {
        _ if source.chart.is_some() => None,
        [] => source::stack::file_at(Path::new(".")),
        [path] => source::stack::file_at(path),
        _ => None,
    }
}

pub fn for_stacks_only(flag: &str) -> Failure {
    Failure::usage(format!("{flag} is for a stack, and this command is not about one"))
        .hint("a stack is a lifecycle.yaml with `releases`; point at it with -f, and leave out --release")
}
