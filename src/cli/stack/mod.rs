//! What the commands that do not run anything say of a stack.

pub mod files;
pub mod live;

use super::context::Context;
use super::flags::SourceFlags;
use crate::report::{Failure, Result};
use crate::stack::Stack;

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Stacks")]
pub struct StackFlags {
    /// Only this release of a stack; may be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub only: Vec<String>,
}

impl StackFlags {
    /// The indexes of the members that `--only` names, or of all.
    fn chosen(&self, stack: &Stack) -> Result<Vec<usize>> {
        if let Some(unknown) = self.only.iter().find(|name| stack.index_of(name).is_none()) {
            return Err(stack.unknown_member(unknown));
        }
        let is_chosen = |index: &usize| self.only.is_empty() || self.only.contains(&stack.members[*index].name);
        Ok((0..stack.members.len()).filter(is_chosen).collect())
    }
}

/// The stack that the command is about, which takes none of the flags of a single source.
pub fn of<'a>(cx: &'a Context, source: &SourceFlags) -> Result<Option<&'a std::rc::Rc<Stack>>> {
    let Some(stack) = &cx.stack else { return Ok(None) };
    if !source.values.is_empty() || source.post_renderer.is_some() {
        return Err(Failure::usage("a stack takes its values from its file, and not from flags")
            .hint(format!("put them under a release's `values` in {}", stack.file)));
    }
    Ok(Some(stack))
}
