//! Most tests share the cluster. One that breaks something for everyone has it alone.

use std::sync::{Condvar, Mutex};

/// How many tests are using the cluster, and whether the one that is wants it alone.
static USE: Mutex<(usize, bool)> = Mutex::new((0, false));
static CHANGED: Condvar = Condvar::new();

/// Unlike an `RwLock`, a waiting loner holds nobody up, so a test may take a second turn during its first.
pub struct Turn;

impl Turn {
    pub fn take(alone: bool) -> Self {
        let must_wait = |(users, is_taken): &mut (usize, bool)| *is_taken || alone && *users > 0;
        let mut current = CHANGED.wait_while(USE.lock().unwrap(), must_wait).unwrap();
        *current = (current.0 + 1, alone);
        Self
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let mut current = USE.lock().unwrap();
        *current = (current.0 - 1, false);
        CHANGED.notify_all();
    }
}
