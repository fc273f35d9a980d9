//! `plan [PHASE]`.

use serde_json::json;

use super::context::Context;
use super::flags::{SourceFlags, StepFlags};
use crate::report::Result;
use crate::ui::{self, Format, PhaseView};

/// Show the steps in order. Local files need no cluster
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubectl lifecycle plan
  kubectl lifecycle plan delete -f ./chart")]
pub struct Args {
    /// The phase to show [default: all]
    phase: Option<String>,
    /// Print the result for a script
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    #[command(flatten)]
    source: SourceFlags,
    #[command(flatten)]
    steps: StepFlags,
}

pub async fn run(cx: &Context, args: Args) -> Result<()> {
    let plan = cx.plan(&args.source, args.steps.derivation()).await?;
    plan.bundle.warnings.iter().for_each(|warning| cx.ui.warn(warning));
    let phases = match &args.phase {
        Some(name) => vec![plan.phase(name)?],
        None => plan.phases.values().collect(),
    };
    let views: Vec<_> = phases.iter().map(|phase| PhaseView::of(&plan, phase)).collect();
    let release = &plan.bundle.release;
    let whole =
        json!({"name": release.name, "namespace": release.namespace, "source": plan.bundle.source, "phases": views});
    cx.ui.result(args.output, &whole, |style| ui::phases(&plan, &views, style));
    Ok(())
}
