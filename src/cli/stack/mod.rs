//! What the commands that do not run anything say of a stack.

pub mod files;
pub mod live;

use itertools::Itertools;

use super::context::Context;
use super::flags::SourceFlags;
use crate::manifest::Selector;
use crate::report::{Failure, Result};
use crate::stack::{Member, Stack};

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Stacks")]
pub struct StackFlags {
    /// Only this release of a stack; may be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub only: Vec<String>,
    /// Only the releases of a stack whose `labels` match, as in tier=web,team!=data; if repeated, any may match
    #[arg(short = 'l', long, value_name = "SELECTOR")]
    pub selector: Vec<Selector>,
}

impl StackFlags {
    /// The flag that narrows the command, if one is given.
    pub fn narrowing(&self) -> Option<&'static str> {
        let flags = [("--only", self.only.is_empty()), ("--selector", self.selector.is_empty())];
        flags.into_iter().find(|(_, is_absent)| !is_absent).map(|(flag, _)| flag)
    }

    /// The releases that both flags allow. Empty for all, so a selector that matches none is an error.
    pub fn names(&self, stack: &Stack) -> Result<Vec<String>> {
        if self.selector.is_empty() {
            return Ok(self.only.clone());
        }
        check_known(stack, &self.only)?;
        let is_chosen = |member: &&Member| {
            (self.only.is_empty() || self.only.contains(&member.name))
                && self.selector.iter().any(|it| member.is_selected_by(it))
        };
        let names: Vec<_> = stack.members.iter().filter(is_chosen).map(|member| member.name.clone()).collect();
        if names.is_empty() {
            let labels =
                stack.members.iter().flat_map(|member| &member.labels).map(|(key, value)| format!("{key}={value}"));
            let (labels, typed) = (Vec::from_iter(labels.unique()), self.selector.iter().join(" or "));
            return Err(Failure::usage(format!("no release of the stack {} matches {typed}", stack.name))
                .suggest(&typed, labels.iter().map(String::as_str))
                .hint("a selector goes by a release's `labels`, and --only by its name"));
        }
        Ok(names)
    }

    /// The indexes of the members that the flags name, or of all.
    fn chosen(&self, stack: &Stack) -> Result<Vec<usize>> {
        let names = self.names(stack)?;
        check_known(stack, &names)?;
        Ok(stack.members.iter().positions(|member| names.is_empty() || names.contains(&member.name)).collect())
    }
}

fn check_known(stack: &Stack, names: &[String]) -> Result<()> {
    names.iter().find(|name| stack.index_of(name).is_none()).map_or(Ok(()), |name| Err(stack.unknown_member(name)))
}

/// The stack that the command is about, which takes none of the flags of a single source.
pub fn of<'a>(cx: &'a Context, source: &SourceFlags) -> Result<Option<&'a std::rc::Rc<Stack>>> {
    let Some(stack) = &cx.stack else { return Ok(None) };
    if !source.values.is_empty() || source.post_renderer.is_some() {
        return Err(Failure::usage("a stack takes its values from its file, and not from flags")
            .hint(format!("put them under a release's `values` in {}, or set a variable with --var", stack.file)));
    }
    Ok(Some(stack))
}
