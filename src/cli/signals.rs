//! Ctrl-C, SIGTERM, and the closing of the terminal.

use std::time::Duration;

use crate::report::{Failure, FailureKind, Result};
use crate::source::Scratch;
use crate::ui;
use crate::workflow::Interrupt;

/// How long a command that is not writing gets to notice, as it may be blocked reading its input.
const GRACE: Duration = Duration::from_secs(1);

#[derive(Clone, Default)]
pub struct Signals(pub Interrupt);

impl Signals {
    /// Runs a command until it ends or is interrupted.
    pub async fn guard<T>(&self, command: impl Future<Output = Result<T>>) -> Result<T> {
        let interrupted = async {
            self.0.token.cancelled().await;
            if self.0.is_run_in_charge() {
                std::future::pending::<()>().await;
            }
        };
        tokio::select! {
            biased;
            outcome = command => outcome.and_then(|done| ui::owed_failure().map(|()| done)),
            () = interrupted => Err(Failure::new(FailureKind::Interrupted, "interrupted")),
        }
    }

    /// On a thread of its own, so that it works whatever the main one is doing. A second signal ends the process at once.
    pub fn listen(&self) {
        let Ok(runtime) = tokio::runtime::Builder::new_current_thread().enable_all().build() else { return };
        let Ok(mut incoming) = runtime.block_on(async { Incoming::new() }) else { return };
        let signals = self.clone();
        std::thread::spawn(move || {
            runtime.block_on(async {
                incoming.next().await;
                signals.0.token.cancel();
                let patience = if signals.0.is_run_in_charge() { GRACE * 30 } else { GRACE };
                _ = tokio::time::timeout(patience, incoming.next()).await;
            });
            Scratch::remove_all();
            _ = console::Term::stderr().is_term().then(|| console::Term::stderr().show_cursor());
            std::process::exit(super::exit_code(Err(FailureKind::Interrupted)).into());
        });
    }
}

#[cfg(unix)]
struct Incoming(Vec<tokio::signal::unix::Signal>);

#[cfg(unix)]
impl Incoming {
    fn new() -> std::io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        let unless_ignored = [SignalKind::hangup(), SignalKind::quit()].into_iter().filter(|kind| !is_ignored(*kind));
        let kinds = [SignalKind::interrupt(), SignalKind::terminate()].into_iter().chain(unless_ignored);
        kinds.map(signal).collect::<std::io::Result<_>>().map(Self)
    }

    async fn next(&mut self) {
        futures::future::select_all(self.0.iter_mut().map(|signal| Box::pin(signal.recv()))).await;
    }
}

/// A handler would undo `nohup`. Only Linux tells what is ignored; elsewhere, `nohup` leaves no terminal on stderr.
#[cfg(unix)]
fn is_ignored(kind: tokio::signal::unix::SignalKind) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").ok();
    let listed = status.as_deref().and_then(|status| status.lines().find_map(|line| line.strip_prefix("SigIgn:")));
    match listed.and_then(|bits| u128::from_str_radix(bits.trim(), 16).ok()) {
        Some(bits) => bits >> (kind.as_raw_value() - 1) & 1 == 1,
        None => !console::Term::stderr().is_term(),
    }
}

#[cfg(windows)]
struct Incoming(tokio::signal::windows::CtrlC);

#[cfg(windows)]
impl Incoming {
    fn new() -> std::io::Result<Self> {
        tokio::signal::windows::ctrl_c().map(Self)
    }

    async fn next(&mut self) {
        self.0.recv().await;
    }
}
