//! Ctrl-Z and SIGTSTP. The session catches the signal, so that it can give the terminal back before it stops.

#[cfg(unix)]
mod unix {
    use rustix::process::{Signal, getpgrp, getsid, kill_current_process_group};
    use tokio::signal::unix::{self, SignalKind};

    fn listen_for(signal: Signal) -> Option<unix::Signal> {
        unix::signal(SignalKind::from_raw(signal.as_raw())).ok()
    }

    pub struct StopRequests(Option<unix::Signal>);

    impl StopRequests {
        pub fn listen() -> Self {
            Self(listen_for(Signal::TSTP))
        }

        pub async fn next(&mut self) {
            match &mut self.0 {
                Some(signal) => _ = signal.recv().await,
                None => std::future::pending().await,
            }
        }
    }

    /// A shell with job control gives each job a process group of its own. With no such shell, as under `ssh -t`,
    /// nothing would continue the session.
    pub fn can_suspend() -> bool {
        getsid(None).is_ok_and(|leader| leader != getpgrp())
    }

    /// Stops the whole job, as the terminal would, and returns once it has been continued.
    pub async fn suspend() {
        // Another thread may take the signal, and this one must not draw again before the stop has reached it.
        if let Some(mut continued) = listen_for(Signal::CONT)
            && kill_current_process_group(Signal::STOP).is_ok()
        {
            continued.recv().await;
        }
    }
}

#[cfg(not(unix))]
mod elsewhere {
    pub struct StopRequests;

    impl StopRequests {
        pub fn listen() -> Self {
            Self
        }

        pub async fn next(&mut self) {
            std::future::pending().await
        }
    }

    pub fn can_suspend() -> bool {
        false
    }

    pub async fn suspend() {}
}

#[cfg(not(unix))]
pub use elsewhere::{StopRequests, can_suspend, suspend};
#[cfg(unix)]
pub use unix::{StopRequests, can_suspend, suspend};
