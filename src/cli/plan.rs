//! `plan [PHASE]`.

use serde_json::json;

use super::address::for_stacks_only;
use super::context::Context;
use super::flags::SourceFlags;
use super::stack::{StackFlags, files};
use crate::plan::{Derivation, Phase, graph};
use crate::report::{Failure, Result};
use crate::stack::{Stack, draw};
use crate::ui::{self, Format, PhaseView};

/// Show the steps in order. Local files need no cluster
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubectl lifecycle plan
  kubectl lifecycle plan delete -f ./chart
  kubectl lifecycle plan init -o mermaid
  kubectl lifecycle plan -e prod --only app --show-values")]
pub struct Args {
    /// The phase to show [default: all]
    phase: Option<String>,
    /// Print the result for a script, or draw the order and the waits
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Output>,
    #[command(flatten)]
    pub source: SourceFlags,
    #[command(flatten)]
    steps: Derivation,
    #[command(flatten)]
    pub stack: StackFlags,
    /// Show the values that a stack gives each release, and where each comes from. Secrets are masked
    #[arg(long, conflicts_with = "phase", help_heading = "Stacks")]
    show_values: bool,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Output {
    Json,
    Yaml,
    Mermaid,
    Dot,
}

pub async fn run(cx: &Context, args: Args) -> Result<()> {
    if let Some(stack) = super::stack::of(cx, &args.source)? {
        return of_stack(cx, stack, &args).await;
    }
    if args.show_values {
        return Err(for_stacks_only("--show-values"));
    }
    let plan = cx.plan(&cx.locate(&args.source).await?, args.steps).await?;

    let phases = match &args.phase {
        Some(name) => vec![plan.phase(name)?],
        None => plan.phases.values().collect(),
    };
    phases.iter().try_for_each(|phase| phase.check())?;
    let views: Vec<_> = phases.iter().map(|phase| PhaseView::of(&plan, phase)).collect();
    let release = &plan.bundle.release;
    let whole =
        json!({"name": release.name, "namespace": release.namespace, "source": plan.bundle.source, "phases": views});
    match args.output {
        Some(Output::Json) => cx.ui.data(Format::Json, &whole),
        Some(Output::Yaml) => cx.ui.data(Format::Yaml, &whole),
        Some(Output::Mermaid) => cx.ui.write(&graph::mermaid(&plan, &phases)),
        Some(Output::Dot) => cx.ui.write(&graph::dot(&plan, &phases)),
        None => cx.ui.print(&ui::phases(&plan, &views, cx.ui.style)),
    }
    Ok(())
}

async fn of_stack(cx: &Context, stack: &Stack, args: &Args) -> Result<()> {
    if args.show_values {
        let format = match args.output {
            Some(Output::Json) => Some(Format::Json),
            Some(Output::Yaml) => Some(Format::Yaml),
            Some(_) => return Err(Failure::usage("values cannot be drawn").hint("use -o json or -o yaml")),
            None => None,
        };
        let view = files::values(cx, stack, &args.stack).await?;
        cx.ui.result(format, &view, |style| ui::stack::values(&view, style));
        return Ok(());
    }
    let (phase, is_reversed) = (args.phase.as_deref(), args.phase.as_deref() == Some(Phase::DELETE));
    let stages = files::stages(stack, &args.stack, phase)?;
    let view = files::view(cx, stack, &stages, phase, args.steps);
    match args.output {
        Some(Output::Json) => cx.ui.data(Format::Json, &view.await?),
        Some(Output::Yaml) => cx.ui.data(Format::Yaml, &view.await?),
        Some(Output::Mermaid) => cx.ui.write(&draw::mermaid(stack, &stages.concat(), is_reversed)),
        Some(Output::Dot) => cx.ui.write(&draw::dot(stack, &stages.concat(), is_reversed)),
        None => cx.ui.print(&ui::stack::plan(&view.await?, phase.is_some(), cx.ui.style)),
    }
    Ok(())
}
