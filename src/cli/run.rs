//! `run PHASE`.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::address::{Naming, for_stacks_only};
use super::context::Context;
use super::flags::{PhaseFlags, RunFlags, SourceFlags};
use super::offer;
use super::sites::Sites;
use super::stack::StackFlags;
use super::subject::RunSubject;
use crate::engine::{Options, Reviewed};
use crate::guard::{GUARDS, flags};
use crate::plan::{CheckpointName, Derivation, Phase, ReleaseId};
use crate::report::{Failure, Result};
use crate::workflow::{self, OnFailure, SavedRun};

/// Run a phase: init, update, restart, delete, test, or any that the plan names
#[derive(Clone, Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubectl lifecycle run init
  kubectl lifecycle run update -f ./chart --set tag=1.4 --rollback-on-failure
  kubectl lifecycle run restart --release db -n data
  kubectl lifecycle run backup --arg file=monday.dump
  kubectl lifecycle run update -e prod --only app
  kubectl lifecycle run delete --purge")]
pub struct Args {
    /// The phase to run
    pub phase: String,
    #[command(flatten)]
    pub source: SourceFlags,
    #[command(flatten)]
    pub steps: Derivation,
    #[command(flatten)]
    pub phase_flags: PhaseFlags,
    /// Run exactly the preview that `diff --save` wrote, if it still holds. It needs no source files
    #[arg(long, value_name = "FILE", conflicts_with_all = ["path", "chart", "GivenValues", "post_renderer", "wait", "no_hooks", "recreate", "crds", "prune", "test"])]
    pub saved: Option<PathBuf>,
    /// With init: start with the data and passwords of another release's checkpoint, to clone, rename or move it
    #[arg(long, value_name = "[NAMESPACE/]RELEASE/NAME", conflicts_with = "saved")]
    pub from_checkpoint: Option<CheckpointAddress>,
    /// If the run fails, return to the last successful revision
    #[arg(long)]
    pub rollback_on_failure: bool,
    #[command(flatten)]
    pub flags: RunFlags,
    #[command(flatten)]
    pub stack: StackFlags,
    /// How many releases of a stack may run at once [default: as many as `needs` allows]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    pub parallel: Option<u16>,
    /// Only Helm's command line has flags for these.
    #[arg(skip)]
    pub hides_notes: bool,
    #[arg(skip)]
    pub undoes_install: bool,
}

#[derive(Clone, Debug)]
pub struct CheckpointAddress {
    namespace: Option<String>,
    release: String,
    name: CheckpointName,
}

impl std::str::FromStr for CheckpointAddress {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (namespace, release, name) = match text.split('/').collect::<Vec<_>>()[..] {
            [release, name] => (None, release, name),
            [namespace, release, name] => (Some(namespace.to_owned()), release, name),
            _ => return Err("write RELEASE/NAME, or NAMESPACE/RELEASE/NAME".into()),
        };
        Ok(Self { namespace, release: release.to_owned(), name: name.parse()? })
    }
}

impl Args {
    pub fn naming(&self) -> Naming<'_> {
        Naming { writes: true, ..Naming::of_source(&self.source, &self.stack) }
    }
}

pub async fn run(cx: &Context, mut args: Args) -> Result<()> {
    args.steps = args.phase_flags.shaping(args.steps, Some(&args.phase))?;
    let options = Options { hides_notes: args.hides_notes, ..args.phase_flags.over(args.flags.options())? };
    if args.from_checkpoint.is_some() && (args.phase != Phase::INIT || cx.stack.is_some()) {
        return Err(Failure::usage("--from-checkpoint goes with `run init` of one release")
            .hint("`checkpoint restore` returns an installed release to a checkpoint of its own"));
    }
    let subject = match &args.saved {
        Some(path) => saved(cx, path, &args).await?,
        None if cx.stack.is_none() && args.parallel.is_some() => return Err(for_stacks_only("--parallel")),
        None => {
            // Any release can be forgotten, even one whose plan cannot delete it.
            let forgets =
                args.phase == Phase::DELETE && options.allows(&flags::PURGE) && options.allows(&flags::KEEP_DATA);
            let phase = Some(args.phase.as_str()).filter(|_| !forgets);
            RunSubject::find(cx, &args.source, &args.stack, &args.phase, phase).await?
        }
    };
    let build = async |options| {
        let mut run = subject.run(Some(&args.phase), args.steps, options).await?;
        if let Some((CheckpointAddress { namespace, release, name }, own)) =
            args.from_checkpoint.as_ref().zip(run.parts.first())
        {
            let source = ReleaseId::new(release, namespace.as_ref().unwrap_or(&own.release.namespace))?;
            run.start_from(&source, name).await?;
        }
        run.parallel = args.parallel.map(usize::from);
        run.on_failure = match (args.rollback_on_failure, args.undoes_install) {
            (false, _) => OnFailure::Stop,
            (true, false) => OnFailure::RollBack,
            (true, true) => OnFailure::RollBackOrUninstall,
        };
        Ok(run)
    };
    let report = offer::run(cx, options.clone(), args.flags.may_ask(), build).await?;
    report.outcome().map_err(|failure| match subject {
        RunSubject::Saved(..) if failure.hints.iter().any(|hint| hint == Reviewed::SAVE_ANEW) => failure,
        RunSubject::Saved(..) => failure.hint("run the same command with --resume to continue from there"),
        _ => failure.hint(format!("carry on with: {}", to_carry_on(cx, &args, &options, &report.unfinished))),
    })
}

/// Reads a saved preview, and refuses a command line that contradicts it.
async fn saved<'a>(cx: &Context, path: &Path, args: &Args) -> Result<RunSubject<'a>> {
    let saved = SavedRun::read(path)?;
    let (heading, alone) = (&saved.heading, saved.alone().map(|one| &one.release));
    let stack_flags = [
        ("--environment", cx.environment.is_some()),
        (args.stack.narrowing().unwrap_or_default(), args.stack.narrowing().is_some()),
        ("--parallel", args.parallel.is_some()),
    ];
    if let Some((flag, _)) = stack_flags.iter().find(|(_, is_given)| *is_given && alone.is_some()) {
        return Err(for_stacks_only(flag));
    }
    if alone.is_none() && (args.source.release.is_some() || args.stack.narrowing().is_some()) {
        return Err(Failure::usage("the saved preview of a stack is run whole").hint("narrow it with `diff --only`"));
    }
    if !cx.variables.is_empty() {
        return Err(Failure::usage("a saved preview is rendered already, so --var would have no effect")
            .hint("give it to `diff --save`"));
    }
    let converges = |phase: &str| alone.is_none() && [Phase::INIT, Phase::UPDATE].contains(&phase);
    let namespace = alone.map(|release| &release.namespace).or(saved.namespace.as_ref());
    let named = [
        ("phase", Some(&args.phase).filter(|it| !(converges(it) && converges(&heading.phase))), Some(&heading.phase)),
        ("release", args.source.release.as_ref(), alone.map(|release| &release.name)),
        ("environment", cx.environment.as_ref(), heading.environment.as_ref()),
        ("namespace", cx.connection.namespace.as_ref().filter(|_| namespace.is_some()), namespace),
    ];
    for (what, given, reviewed) in named {
        if let Some(given) = given.filter(|_| given != reviewed) {
            let reviewed = reviewed.map_or_else(|| format!("no {what}"), |reviewed| format!("the {what} {reviewed}"));
            return Err(Failure::refused(format!(
                "the saved preview is for {reviewed}, and not {given}; nothing was changed"
            ))
            .hint(format!("name {reviewed}, or save a new preview with `diff --save`")));
        }
    }
    if let Some(release) = alone {
        cx.events.emit(workflow::target(&cx.settings().await?.endpoint, &args.phase, release));
    }
    let sites = Sites::new(cx, saved.context.as_deref(), saved.namespace.as_deref());
    Ok(RunSubject::Saved(saved, sites))
}

/// A stack's command, without the values of its arguments. The connection flags are added where it is shown.
fn to_carry_on(cx: &Context, args: &Args, options: &Options, unfinished: &[String]) -> String {
    // The other phases would run again on the releases that have finished.
    let is_repeatable = [Phase::INIT, Phase::UPDATE, Phase::DELETE].contains(&args.phase.as_str());
    let only = if is_repeatable { &args.stack.only } else { unfinished };
    let named = |value: Option<clap::builder::PossibleValue>| value.map(|value| value.get_name().to_owned());
    let mut valued = vec![
        ("-f", args.source.paths.first().map(|path| path.display().to_string())),
        ("-e", cx.environment.clone()),
        ("--copy-image", options.volumes.copy_image.clone()),
        ("-n", cx.connection.namespace.clone()),
        ("--parallel", args.parallel.map(|most| most.to_string())),
        ("--timeout", options.timeout.map(|limit| humantime::format_duration(limit).to_string().replace(' ', ""))),
        ("--wait", named(clap::ValueEnum::to_possible_value(&args.steps.wait)).filter(|wait| wait != "auto")),
        ("--crds", named(clap::ValueEnum::to_possible_value(&options.crds)).filter(|mode| mode != "create")),
    ];
    valued.extend(only.iter().map(|name| ("--only", Some(name.clone()))));
    valued.extend(args.stack.selector.iter().filter(|_| is_repeatable).map(|it| ("-l", Some(it.to_string()))));
    valued.extend(cx.variables.iter().map(|variable| ("--var", Some(variable.to_string()))));
    valued.extend(options.arguments.names().map(|name| ("--arg", Some(format!("{name}=VALUE")))));
    let switches = [
        ("prune", options.prune),
        ("checkpoint", options.volumes.checkpoint),
        ("no-hooks", args.steps.no_hooks),
        ("test", args.steps.test),
        ("recreate", args.steps.recreate),
        ("rollback-on-failure", args.rollback_on_failure),
        ("yes", options.yes),
    ];
    let permissions = GUARDS.iter().flat_map(|guard| guard.flags).map(|flag| (flag.name, options.allows(flag)));
    let given = permissions.chain(switches).filter(|(_, is_given)| *is_given).unique();

    let mut words = vec!["run".to_owned(), args.phase.clone()];
    words.extend(valued.into_iter().filter_map(|(flag, value)| Some([flag.to_owned(), value?])).flatten());
    words.extend(given.map(|(name, _)| format!("--{name}")));
    format!("kubectl lifecycle {}", shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default())
}
