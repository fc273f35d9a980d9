//! `schema`.

use super::context::Context;
use crate::stack;
use crate::ui::Format;

/// Print the JSON Schema of a plan file or a stack, for editors
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubectl lifecycle schema > lifecycle.schema.json")]
pub struct Args {}

pub fn run(cx: &Context, _args: &Args) {
    cx.ui.data(Format::Json, &stack::schema());
}
