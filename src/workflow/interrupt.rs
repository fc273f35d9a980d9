//! How a command is told to stop.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tokio_util::sync::CancellationToken;

#[derive(Clone, Default)]
pub struct Interrupt {
    pub token: CancellationToken,
    runs_in_charge: Arc<AtomicUsize>,
}

impl Interrupt {
    /// While a run writes, it stops by itself, so as to record where it stood.
    pub fn is_run_in_charge(&self) -> bool {
        self.runs_in_charge.load(Ordering::SeqCst) > 0
    }

    /// Leaves interrupts to `run`, which must watch [`Self::token`].
    pub(super) async fn entrust<T>(&self, run: impl Future<Output = T>) -> T {
        self.runs_in_charge.fetch_add(1, Ordering::SeqCst);
        let outcome = run.await;
        self.runs_in_charge.fetch_sub(1, Ordering::SeqCst);
        outcome
    }
}
