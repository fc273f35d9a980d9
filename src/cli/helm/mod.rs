//! `helm install|upgrade|uninstall|rollback|test`: Helm's command line, translated to the native commands.

mod flags;
mod line;

use clap::Parser;

pub use line::HelmLine;

use super::context::Context;
use super::{Cli, Command, rollback, run};
use crate::plan::ReleaseId;
use crate::release::{History, StatusCode};
use crate::report::{Failure, FailureKind, Result};
use crate::source::helm_variables;

const ABOUT: &str = "Run one of Helm's own command lines, with our safety rules";

/// Run one of Helm's own command lines, with our safety rules
///
/// It takes the arguments, flags and variables of install, upgrade, uninstall, rollback and test, with Helm's meanings.
/// A deletion needs --yes, and data needs --purge. Only Helm's flags set the connection and the namespace.
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubectl lifecycle helm upgrade --install app ./app -f prod.yaml --atomic --yes
  kubectl lifecycle helm uninstall app -n shop --yes")]
pub struct Args {
    /// What would follow `helm`
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    words: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Install,
    Upgrade,
    Uninstall,
    Rollback,
    Test,
}

impl Verb {
    const ALL: [Self; 5] = [Self::Install, Self::Upgrade, Self::Uninstall, Self::Rollback, Self::Test];

    fn name(self) -> &'static str {
        ["install", "upgrade", "uninstall", "rollback", "test"][self as usize]
    }
}

/// The command is read by [`HelmLine`] when it comes first, so here something came before it.
pub fn misplaced() -> Failure {
    Failure::usage("no flag may come before `helm`, since only Helm's own set the connection there")
        .hint("put them after it, by Helm's names: --kube-context, --kubeconfig, -n")
}

/// Parses words that [`HelmLine`] has made.
pub fn native(words: &[String]) -> Result<Cli> {
    Cli::try_parse_from([&String::new()].into_iter().chain(words)).map_err(|error| {
        let text = error.render().to_string();
        Failure::usage(text.lines().next().unwrap_or_default().trim_start_matches("error: "))
    })
}

pub async fn run(cx: &Context, line: &HelmLine) -> Result<()> {
    helm_variables::check_driver()?;
    let names =
        if line.verb == Verb::Uninstall { &line.operands[..] } else { line.operands.get(..1).unwrap_or_default() };
    for name in names {
        let release = ReleaseId::new(name, &cx.settings().await?.endpoint.namespace)?;
        let history = History::load(&cx.connect_early().await?, &release).await?;
        let Some(words) = translate(line, &history)? else {
            cx.ui.note(format!("there is no release {name}, so there is nothing to uninstall"));
            continue;
        };
        carry_out(cx, line, [words, line.native_flags()].concat()).await?;
    }
    Ok(())
}

/// The native command, less the flags that do not depend on the release. `None` if there is nothing to do.
fn translate(line: &HelmLine, history: &History) -> Result<Option<Vec<String>>> {
    let (name, code) = (&history.id.name, history.latest().map(|latest| latest.code));
    let phase = |phase: &str| vec!["run".to_owned(), phase.to_owned(), format!("--release={name}")];
    let absent = || history.absent().with_kind(FailureKind::Failed);
    let may_be_replaced = line.has("replace") && matches!(code, Some(StatusCode::Failed | StatusCode::Uninstalled));
    let mut words = match line.verb {
        Verb::Install if code.is_some() && !may_be_replaced => {
            return Err(Failure::failed(format!("the release name {name} is still in use"))
                .hint("choose another name, or upgrade that release with `helm upgrade --install`"));
        }
        Verb::Install => phase("init"),
        Verb::Upgrade if history.is_installed() => phase("update"),
        Verb::Upgrade if line.has("install") => phase("init"),
        Verb::Uninstall if code.is_none() && line.has("ignore-not-found") => return Ok(None),
        Verb::Upgrade => return Err(absent().hint("add --install to install it")),
        _ if code.is_none() => return Err(absent()),
        Verb::Uninstall => phase("delete"),
        Verb::Test => phase("test"),
        Verb::Rollback => ["rollback".to_owned()].into_iter().chain(line.operands.clone()).collect(),
    };
    let mut add = |word: &str, is_due: bool| words.extend(is_due.then(|| word.to_owned()));
    let forgets = line.verb == Verb::Uninstall && !line.has("keep-history");
    add("--purge", line.has("purge") || forgets);
    add("--keep-data", forgets && !line.has("purge"));
    if let (Verb::Install | Verb::Upgrade, Some(chart)) = (line.verb, line.operands.get(1)) {
        add(&format!("--chart={chart}"), true);
        add("--reset-values", line.verb == Verb::Install || !history.is_installed() || line.resets_values());
        add("--rollback-on-failure", line.is_atomic());
        // Helm creates a chart's CRDs only when it installs.
        add("--crds=skip", (line.has("skip-crds") || history.is_installed()) && line.value("crds").is_none());
    }
    Ok(Some(words))
}

async fn carry_out(cx: &Context, line: &HelmLine, words: Vec<String>) -> Result<()> {
    let shown = [&words[..], &line.connection()].concat().iter().map(|word| shown(word)).collect::<Vec<_>>().join(" ");
    cx.ui.echo(&format!("kubectl lifecycle {shown}"));
    match native(&words)?.command {
        Some(Command::Run(mut args)) => {
            (args.source.helm, args.hides_notes) = (line.helm_arguments(), line.has("hide-notes"));
            args.undoes_install = true;
            run::run(cx, args).await
        }
        Some(Command::Rollback(mut args)) => {
            args.steps.ignores_plan = true;
            rollback::run(cx, args).await
        }
        _ => Ok(()),
    }
}

/// A word as a shell would take it, without a value that may be a secret.
fn shown(word: &str) -> String {
    let hidden = match word.split_once('=') {
        Some(("--token" | "--post-renderer-args", _)) => word.split('=').next().map(|flag| format!("{flag}=***")),
        Some((flag, assignment)) if flag.starts_with("--set") && flag != "--set-file" => {
            Some(format!("{flag}={}=***", assignment.split(['=', '{']).next().unwrap_or_default()))
        }
        Some(("--repo" | "--chart" | "--values", url)) if url.contains("://") && url.contains('@') => {
            word.split("://").next().zip(url.rsplit('@').next()).map(|(start, rest)| format!("{start}://***@{rest}"))
        }
        _ => None,
    };
    let word = hidden.as_deref().unwrap_or(word);
    let quoted = |text| shlex::try_quote(text).unwrap_or_default();
    word.split_once('=').map_or_else(|| quoted(word).into_owned(), |(flag, value)| format!("{flag}={}", quoted(value)))
}
