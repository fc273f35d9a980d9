//! The command line: one file a command, and the one place that picks an exit code.

mod address;
mod checkpoint;
mod complete;
mod completion;
mod context;
mod crds;
mod diff;
mod doctor;
mod explain;
mod flags;
mod follow;
mod get;
mod habits;
mod helm;
mod help;
mod history;
mod hooks;
mod lint;
mod list;
mod logs;
mod new;
mod offer;
mod output_file;
mod pin;
mod plan;
mod rollback;
mod run;
mod schema;
mod session;
mod signals;
mod sites;
mod spelling;
mod stack;
mod status;
mod subject;
mod unlock;
mod watch;

use std::io::IsTerminal;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use self::address::Naming;
use self::context::Context;
use self::flags::ConnectionFlags;
use crate::report::{Failure, FailureKind, Result};
use crate::ui::Ui;

const EXAMPLES: &str = "\
Examples:
  kubectl lifecycle                                 watch and troubleshoot the releases
  kubectl lifecycle run init                        install the plan or chart in this folder
  kubectl lifecycle diff                            see what an update would change
  kubectl lifecycle rollback db -n data             return to the last successful revision
  kubectl lifecycle doctor -A                       find what is stuck, and how to fix it

Exit status: 0 done, 1 failed, 2 bad usage or input, 3 refused or declined, 130 interrupted.";

/// Install, update, restart and remove applications, from a plan file or a Helm chart
#[derive(Debug, Parser)]
#[command(name = "kubectl-lifecycle", bin_name = "kubectl lifecycle", version, after_help = EXAMPLES, max_term_width = 110)]
pub struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    /// The environment of the stack in this folder. It is required if the stack has any
    #[arg(short, long, global = true, value_name = "NAME", help_heading = "Stacks")]
    environment: Option<String>,
    /// Set a variable of that stack; may be repeated. Its value is public
    #[arg(long = "var", global = true, value_name = "NAME=VALUE", help_heading = "Stacks")]
    variables: Vec<crate::stack::GivenVariable>,
    #[command(flatten)]
    connection: ConnectionFlags,
}

#[derive(Debug, Subcommand)]
enum Command {
    Run(run::Args),
    Plan(plan::Args),
    Diff(diff::Args),
    Lint(lint::Args),
    Pin(pin::Args),
    List(list::Args),
    Status(status::Args),
    Logs(logs::Args),
    History(history::Args),
    Get(get::Args),
    Rollback(rollback::Args),
    Checkpoint(checkpoint::Args),
    Helm(helm::Args),
    Hooks(hooks::Args),
    Doctor(doctor::Args),
    Explain(explain::Args),
    Unlock(unlock::Args),
    Crds(crds::Args),
    New(new::Args),
    Schema(schema::Args),
    Completion(completion::Args),
    Options(help::Args),
    #[command(name = "__complete", hide = true)]
    Complete(complete::Args),
}

/// How a command that did its work ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum ExitVerdict {
    Fine,
    /// It found a difference or an error in what it looked at.
    Found,
}

pub fn main() -> ExitCode {
    if std::env::args_os().nth(1).is_some_and(|word| word == "helm") {
        let line = helm::HelmLine::parse(std::env::args_os().skip(2)).unwrap_or_else(|error| error.exit());
        return match line.check().and_then(|()| helm::native(&line.connection())) {
            Ok(cli) => {
                let cx = Context { follows_helm: true, ..Context::new(Ui::default(), cli.connection) };
                carry_out(&cx, async {
                    helm::run(&cx, &line).await.map(|()| ExitVerdict::Fine).map_err(|failure| cx.aim(failure))
                })
            }
            Err(failure) => {
                Ui::default().failure(&failure);
                ExitCode::from(exit_code(Err(failure.kind)))
            }
        };
    }
    let cli =
        Cli::from_words(std::env::args_os().skip(1).collect()).unwrap_or_else(|error| habits::with_tip(error).exit());
    let event_format = cli.command.as_ref().and_then(Command::event_format);
    let ui = Ui::default().with_events_as(event_format);
    let cx = Context {
        environment: cli.environment.filter(|name| !name.is_empty()),
        variables: cli.variables,
        ..Context::new(ui, cli.connection)
    };
    carry_out(&cx, async {
        let cx = match cli.command.as_ref().map_or(Some(Naming::default()), Command::naming) {
            Some(naming) => address::resolve(cx.clone(), naming).await?,
            None => cx.clone(),
        };
        dispatch(&cx, cli.command).await.map_err(|failure| cx.aim(failure))
    })
}

fn carry_out(cx: &Context, command: impl Future<Output = Result<ExitVerdict>>) -> ExitCode {
    cx.signals.listen();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let outcome = runtime
        .map_err(|error| {
            Failure::failed(format!("cannot start the plugin: {error}"))
                .hint("check this process's limit on open files")
        })
        .and_then(|runtime| {
            let outcome = runtime.block_on(cx.signals.guard(command));
            // A lookup of the server's name may still be under way, and must not hold up the exit.
            runtime.shutdown_background();
            outcome
        });
    if let Err(failure) = &outcome {
        cx.ui.failure(failure);
    }
    ExitCode::from(exit_code(outcome.map_err(|failure| failure.kind)))
}

fn exit_code(outcome: Result<ExitVerdict, FailureKind>) -> u8 {
    match outcome {
        Ok(ExitVerdict::Fine) => 0,
        Ok(ExitVerdict::Found) | Err(FailureKind::Failed) => 1,
        Err(FailureKind::Usage) => 2,
        Err(FailureKind::Refused) => 3,
        Err(FailureKind::Interrupted) => 130,
    }
}

async fn dispatch(cx: &Context, command: Option<Command>) -> Result<ExitVerdict> {
    let Some(command) = command else {
        match cx.ui.can_converse() {
            true => session::full_screen(cx).await?,
            false if cx.ui.is_interactive() && std::io::stdout().is_terminal() => session::plain(cx).await?,
            false => cx.ui.write(&help::laid_out(Cli::command(), false).render_help().to_string()),
        }
        return Ok(ExitVerdict::Fine);
    };
    match command {
        Command::Diff(args) => return diff::run(cx, args).await,
        Command::Lint(args) => return lint::run(cx, args).await,
        Command::Pin(args) => return pin::run(cx, args).await,
        Command::Doctor(args) => return doctor::run(cx, args).await,
        Command::Unlock(args) => unlock::run(cx, args).await?,
        Command::Run(args) => run::run(cx, args).await?,
        Command::Plan(args) => plan::run(cx, args).await?,
        Command::List(args) => list::run(cx, args).await?,
        Command::Status(args) => status::run(cx, args).await?,
        Command::Logs(args) => logs::run(cx, args).await?,
        Command::History(args) => history::run(cx, args).await?,
        Command::Get(args) => get::run(cx, args).await?,
        Command::Rollback(args) => rollback::run(cx, args).await?,
        Command::Checkpoint(args) => checkpoint::run(cx, args).await?,
        Command::Helm(_) => return Err(helm::misplaced()),
        Command::Hooks(args) => hooks::run(cx, args).await?,
        Command::Explain(args) => explain::run(cx, &args)?,
        Command::Crds(args) => crds::run(cx, &args),
        Command::New(args) => new::run(cx, &args).await?,
        Command::Schema(args) => schema::run(cx, &args),
        Command::Completion(args) => completion::run(cx, args)?,
        Command::Options(_) => help::options(cx),
        Command::Complete(args) => complete::run(cx, args).await,
    }
    Ok(ExitVerdict::Fine)
}

impl Cli {
    /// Reads the words after `kubectl lifecycle`.
    pub fn from_words(words: Vec<std::ffi::OsString>) -> Result<Self, clap::Error> {
        let is_brief = words.iter().any(|word| word == "-h");
        let mut root = help::laid_out(spelling::with_both(Self::command()), is_brief);
        root.build();
        let words = spelling::rewritten(&root, words);
        Self::from_arg_matches(&root.try_get_matches_from(["kubectl-lifecycle".into()].into_iter().chain(words))?)
    }
}

impl Command {
    /// `None` for a command that has no subject, or whose subject a saved preview names.
    fn naming(&self) -> Option<Naming<'_>> {
        Some(match self {
            Self::Run(args) if args.saved.is_some() => return None,
            Self::Run(args) => args.naming(),
            Self::Plan(plan::Args { source, stack, .. }) | Self::Lint(lint::Args { source, stack, .. }) => {
                Naming::of_source(source, stack)
            }
            Self::Diff(args) => args.naming(),
            Self::Status(args) => args.naming(),
            Self::Doctor(args) => args.naming(),
            Self::Logs(logs::Args { release, .. })
            | Self::History(history::Args { release, .. })
            | Self::Get(get::Args { release, .. }) => Naming::of_release(Some(release)),
            Self::Rollback(args) => args.naming(),
            Self::Unlock(unlock::Args { release, .. }) => Naming { writes: true, ..Naming::of_release(Some(release)) },
            Self::Hooks(args) => Naming { writes: args.writes(), ..Naming::of_release(args.release()) },
            Self::Checkpoint(args) => Naming { writes: args.writes(), ..Naming::of_release(Some(args.release())) },
            Self::List(_) => Naming::default(),
            Self::Helm(_) | Self::Explain(_) | Self::Crds(_) | Self::New(_) | Self::Schema(_) => return None,
            Self::Pin(_) | Self::Completion(_) | Self::Complete(_) | Self::Options(_) => return None,
        })
    }

    /// For the commands whose result is a stream of events.
    fn event_format(&self) -> Option<crate::ui::Format> {
        match self {
            Self::Run(args) => args.flags.output.format,
            Self::Rollback(args) => args.flags.output.format,
            Self::Checkpoint(args) => args.event_format(),
            Self::Hooks(args) => args.event_format(),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_flags_are_consistent() {
        Cli::command().debug_assert();
    }
}
