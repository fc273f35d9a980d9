//! `run` on a stack, or on its saved preview.

use super::Sites;
use crate::cli::context::Context;
use crate::cli::run::Args;
use crate::guard::GUARDS;
use crate::plan::Phase;
use crate::report::{Failure, Result};
use crate::stack::Stack;
use crate::workflow::stack::{Report, RunSettings, SavedStack, StackRun};

fn settings<'a>(cx: &'a Context, args: &Args) -> Result<RunSettings<'a>> {
    Ok(RunSettings {
        options: args.phase_flags.over(args.flags.options())?,
        parallel: args.parallel.map(usize::from),
        rolls_back_on_failure: args.rollback_on_failure,
        asker: Some(&cx.ui),
    })
}

pub async fn run(cx: &Context, stack: &Stack, args: &Args) -> Result<()> {
    let (phase, only, how) = (args.phase.as_str(), args.stack.only.as_slice(), args.steps.derivation());
    let run = StackRun { stack, phase, only, how, settings: settings(cx, args)? };
    let Some(Report { outcome, unfinished }) = Sites::of(cx, stack).workflow().run(&run).await? else { return Ok(()) };
    // The other phases would run again on the releases that have finished.
    let only = if [Phase::INIT, Phase::UPDATE, Phase::DELETE].contains(&phase) { only } else { &unfinished };
    outcome.map_err(|failure| failure.hint(format!("carry on with: {}", command(cx, args, &run.settings, only))))
}

/// The command in hand, without the values of its arguments. The connection flags are added where it is shown.
fn command(cx: &Context, args: &Args, settings: &RunSettings<'_>, only: &[String]) -> String {
    let options = &settings.options;
    let mut words = vec!["run".to_owned(), args.phase.clone()];
    let mut add =
        |flag: &str, value: Option<String>| words.extend(value.into_iter().flat_map(|it| [flag.to_owned(), it]));
    add("-f", args.source.paths.first().map(|path| path.display().to_string()));
    add("-e", args.stack.of.environment.clone());
    add("-n", cx.connection.namespace.clone());
    only.iter().for_each(|name| add("--only", Some(name.clone())));
    options.arguments.names().for_each(|name| add("--arg", Some(format!("{name}=VALUE"))));
    add("--parallel", args.parallel.map(|most| most.to_string()));
    add("--timeout", options.timeout.map(|limit| humantime::format_duration(limit).to_string().replace(' ', "")));
    let named = |value: Option<clap::builder::PossibleValue>| value.map(|value| value.get_name().to_owned());
    add("--wait", named(clap::ValueEnum::to_possible_value(&args.steps.wait)).filter(|wait| wait != "auto"));
    add("--crds", named(clap::ValueEnum::to_possible_value(&options.crds)).filter(|mode| mode != "create"));
    let switches = [
        ("prune", options.prune),
        ("no-hooks", args.steps.no_hooks),
        ("recreate", args.steps.recreate),
        ("rollback-on-failure", args.rollback_on_failure),
        ("yes", options.yes),
    ];
    let permissions = GUARDS.iter().flat_map(|guard| guard.flags).map(|flag| (flag.name, options.allows(flag)));
    let given = permissions.chain(switches).filter(|(_, is_given)| *is_given);
    words.extend(itertools::Itertools::unique(given).map(|(name, _)| format!("--{name}")));
    format!("kubectl lifecycle {}", shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default())
}

pub async fn saved(cx: &Context, saved: &SavedStack, args: &Args) -> Result<()> {
    let heading = &saved.heading;
    let converges = |phase: &str| [Phase::INIT, Phase::UPDATE].contains(&phase);
    let phase = Some(&args.phase).filter(|phase| !(converges(phase) && converges(&heading.phase)));
    let named = [
        ("phase", phase, Some(&heading.phase)),
        ("environment", args.stack.of.environment.as_ref(), heading.environment.as_ref()),
        ("namespace", cx.connection.namespace.as_ref().filter(|_| saved.namespace.is_some()), saved.namespace.as_ref()),
    ];
    if let Some((what, Some(given), reviewed)) =
        named.iter().find(|(_, given, reviewed)| given.is_some() && given != reviewed)
    {
        let reviewed = reviewed.map_or_else(|| format!("no {what}"), |reviewed| format!("the {what} {reviewed}"));
        return Err(Failure::refused(format!(
            "the saved preview is for {reviewed}, and not {given}; nothing was changed"
        )));
    }
    if args.source.release.is_some() || !args.stack.only.is_empty() {
        return Err(Failure::usage("the saved preview of a stack is run whole").hint("narrow it with `diff --only`"));
    }
    let sites = Sites::new(cx, saved.context.as_deref(), saved.namespace.as_deref());
    let Some(Report { outcome, .. }) = sites.workflow().run_saved(saved, &settings(cx, args)?).await? else {
        return Ok(());
    };
    outcome.map_err(|failure| failure.hint("to carry on, save a new preview with `diff --save`, and run that"))
}
