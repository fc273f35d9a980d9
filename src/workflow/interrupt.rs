//! How a command is told to stop.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio_util::sync::CancellationToken;

#[derive(Clone, Default)]
pub struct Interrupt {
    pub token: CancellationToken,
    is_run_in_charge: Arc<AtomicBool>,
}

impl Interrupt {
    /// While a run writes, it stops by itself, so as to record where it stood.
    pub fn is_run_in_charge(&self) -> bool {
        self.is_run_in_charge.load(Ordering::SeqCst)
    }

    /// Leaves interrupts to `run`, which must watch [`Self::token`].
    pub(super) async fn entrust<T>(&self, run: impl Future<Output = T>) -> T {
        self.is_run_in_charge.store(true, Ordering::SeqCst);
        let outcome = run.await;
        self.is_run_in_charge.store(false, Ordering::SeqCst);
        outcome
    }
}
