//! Ctrl-C, SIGTERM, and the closing of the terminal.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::cluster::locked;
use crate::report::{Failure, FailureKind, Result};
use crate::source::Scratch;
use crate::ui;
use crate::workflow::Interrupt;

/// How long a command that is not writing gets to notice, as it may be blocked reading its input.
const GRACE: Duration = Duration::from_secs(1);

static KEYBOARD: Mutex<Keyboard> = Mutex::new(Keyboard::Ours);

/// Whom Ctrl-C is meant for. The terminal sends it to every process of the job.
#[derive(Clone, Copy)]
enum Keyboard {
    Ours,
    Lent,
    /// The program may have ended before our own copy of the signal is handled.
    Returned(Instant),
}

/// While it lasts, the signals that keys send are another program's.
pub struct KeyboardLoan(());

impl KeyboardLoan {
    pub fn new() -> Self {
        *locked(&KEYBOARD) = Keyboard::Lent;
        Self(())
    }

    fn lasts() -> bool {
        match *locked(&KEYBOARD) {
            Keyboard::Ours => false,
            Keyboard::Lent => true,
            Keyboard::Returned(moment) => moment.elapsed() < GRACE,
        }
    }
}

impl Drop for KeyboardLoan {
    fn drop(&mut self) {
        *locked(&KEYBOARD) = Keyboard::Returned(Instant::now());
    }
}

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
                while incoming.next().await == Origin::Keyboard && KeyboardLoan::lasts() {}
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

/// Where a signal usually comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    Keyboard,
    #[cfg(unix)]
    System,
}

#[cfg(unix)]
struct Incoming(Vec<(Origin, tokio::signal::unix::Signal)>);

#[cfg(unix)]
impl Incoming {
    fn new() -> std::io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        let unless_ignored = [SignalKind::hangup(), SignalKind::quit()].into_iter().filter(|kind| !is_ignored(*kind));
        let kinds = [SignalKind::interrupt(), SignalKind::terminate()].into_iter().chain(unless_ignored);
        let is_of_a_key = |kind| [SignalKind::interrupt(), SignalKind::quit()].contains(&kind);
        let origin = |kind| if is_of_a_key(kind) { Origin::Keyboard } else { Origin::System };
        kinds.map(|kind| Ok((origin(kind), signal(kind)?))).collect::<std::io::Result<_>>().map(Self)
    }

    async fn next(&mut self) -> Origin {
        let (_, index, _) = futures::future::select_all(self.0.iter_mut().map(|(_, it)| Box::pin(it.recv()))).await;
        self.0[index].0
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

    async fn next(&mut self) -> Origin {
        self.0.recv().await;
        Origin::Keyboard
    }
}
