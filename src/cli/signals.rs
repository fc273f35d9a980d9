//! Ctrl-C and SIGTERM.

use std::time::Duration;

use crate::report::{Failure, FailureKind, Result};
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
            outcome = command => outcome,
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
            _ = console::Term::stderr().is_term().then(|| console::Term::stderr().show_cursor());
            std::process::exit(super::exit_code(Err(FailureKind::Interrupted)).into());
        });
    }
}

#[cfg(unix)]
struct Incoming([tokio::signal::unix::Signal; 2]);

#[cfg(unix)]
impl Incoming {
    fn new() -> std::io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self([signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?]))
    }

    async fn next(&mut self) {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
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
