//! Runs `kubectl` on the ordinary screen, connected exactly as the session is.

use std::process::Stdio;

use crate::cli::context::Context;
use crate::cli::signals::KeyboardLoan;
use crate::cluster::Cluster;
use crate::report::{Failure, Result};
use crate::source::{Scratch, Tool};
use crate::ui;
use crate::ui::screen::{FullScreen, Handover, TerminalModes};

/// Returns when the user is done with what is on the screen.
pub async fn run(cx: &Context, cluster: &Cluster, handover: &Handover) {
    let _keyboard = KeyboardLoan::new();
    let arguments = handover.arguments();
    let shown = shlex::try_join(arguments.iter().map(String::as_str)).unwrap_or_default();
    cx.ui.echo(&format!("kubectl{} {shown}", cx.connection.to_repeat()));
    if matches!(handover, Handover::Forward { .. }) {
        cx.ui.note("Ctrl-C stops it, and returns to the session");
    }
    let is_report = matches!(handover, Handover::Describe(_));
    // Someone may have given it a secret that no record has. If it cannot be read, kubectl fails too.
    if let Handover::Describe(id) = handover
        && let Ok(live) = cluster.get(id).await
    {
        cx.ui.secrets.add_objects(&live);
    }
    match kubectl(cluster, &arguments, is_report).await {
        Ok(_) if !is_report => return,
        Ok(report) => cx.ui.print(&Vec::from_iter(cx.ui.secrets.hide(&report).lines().map(ui::clean))),
        Err(failure) => cx.show_failure(&failure),
    }
    cx.ui.tell(&[String::new(), "Press any key to return to the session.".to_owned()]);
    FullScreen::await_key().await;
}

/// A report may quote secrets, so it is returned for us to print. Anything else has the terminal to itself.
async fn kubectl(cluster: &Cluster, arguments: &[String], is_report: bool) -> Result<String> {
    let (scratch, _modes) = (Scratch::new()?, TerminalModes::save());
    let mut command = Tool::KUBECTL.command();
    scratch.share_connection(&mut command, cluster, &cluster.endpoint().namespace)?;
    command.args(arguments).stdin(Stdio::inherit()).stdout(if is_report { Stdio::piped() } else { Stdio::inherit() });
    let ended = async { command.spawn()?.wait_with_output().await };
    let output = ended.await.map_err(|error| Tool::KUBECTL.cannot_start(&error, "do that"))?;
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        false => Err(Failure::failed(format!("kubectl ended with {}", output.status))),
    }
}
