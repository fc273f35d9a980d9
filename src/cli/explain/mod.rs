//! `explain [NAME]`.

#[cfg(test)]
mod tests;
pub(super) mod topics;

use itertools::Itertools;

use self::topics::{Category, ExplainTopic};
use super::context::Context;
use crate::report::{Failure, Result, closest};
use crate::ui::explain::{index, page};

/// Explain a lint rule, a doctor rule, a guard or a step. It needs no cluster
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubectl lifecycle explain
  kubectl lifecycle explain wait-deadlock
  kubectl lifecycle explain run-job")]
pub struct Args {
    /// The rule, guard or step. Without it, all of them are listed
    name: Option<String>,
}

pub fn run(cx: &Context, args: &Args) -> Result<()> {
    let style = cx.ui.style;
    let parts: Vec<_> = match &args.name {
        Some(name) => named(name)?
            .iter()
            .map(|topic| page(&format!("{name} ({})", topic.category), &topic.sections(), style))
            .collect(),
        None => {
            let of = |category: Category| {
                let topics = category.topics();
                let rows = topics.iter().flat_map(|topic| topic.names.iter().map(|name| (*name, topic.summary)));
                index(category.title(), rows, style)
            };
            let next = style.dim("`kubectl lifecycle explain NAME` says why one matters, and gives an example.");
            Category::ALL.into_iter().map(of).chain([vec![next]]).collect()
        }
    };
    cx.ui.print(&parts.join(&String::new()));
    Ok(())
}

/// Several categories may have one of that name.
fn named(name: &str) -> Result<Vec<ExplainTopic>> {
    let (found, others): (Vec<_>, Vec<_>) = topics::all().partition(|topic| topic.names.contains(&name));
    if !found.is_empty() {
        return Ok(found);
    }
    let near = closest(name, others.iter().flat_map(|topic| topic.names.iter().copied()).unique());
    let failure = Failure::usage(format!("there is no lint rule, doctor rule, guard or step named `{name}`"));
    let hints = near.map(|near| format!("did you mean `{near}`?"));
    Err(hints.into_iter().fold(failure, Failure::hint).hint("`kubectl lifecycle explain` lists them all"))
}
