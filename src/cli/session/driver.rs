//! Runs the full-screen session: passes it messages, carries out its commands, and lends its terminal.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::channel::mpsc::{self, UnboundedSender};
use secrecy::SecretString;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::feeds::{self, ChosenAction};
use super::handover;
use super::subscriptions::Subscriptions;
use super::suspend::{StopRequests, can_suspend, suspend};
use crate::cli::context::Context;
use crate::cluster::{self, Cluster};
use crate::report::{Failure, FailureKind, Result};
use crate::ui::screen::{FullScreen, Handover, Message, RunUpdate, SessionCommand, SessionState, SessionTarget};

/// The least time between two frames.
const FRAME: Duration = Duration::from_millis(25);

/// Why the full screen is given back.
enum Leave {
    Suspend,
    HandOver(Handover),
    End(SessionEnding),
}

enum SessionEnding {
    Quit,
    /// With the context, if it is another.
    Reconnect(Option<String>),
}

pub async fn run(cx: &Context) -> Result<()> {
    let (mut cx, mut before) = (cx.clone(), None::<SessionTarget>);
    give_back_on_signals(&cx.signals.0.token);
    loop {
        // On the ordinary screen, where a credential helper can ask its questions.
        let (notify, notices) = mpsc::unbounded();
        let (place, connection) = connect(&cx, notify).await;
        if let (Err(failure), None, ..2) = (&connection, &before, place.contexts.len()) {
            return Err(failure.clone());
        }
        let place = before.take().filter(|before| before.context == place.context).unwrap_or(place);
        let mut driver = Driver::new(&cx, SessionState::new(place, cx.ui.style), connection.as_ref().ok().cloned());
        driver.feeds.others.push(notices.map(Message::Notice).boxed_local());
        connection.clone().err().into_iter().for_each(|failure| _ = driver.session.update(Message::Failed(failure)));
        let ending = driver.drive().await?;
        before = Some(driver.session.place().clone());
        match ending {
            SessionEnding::Quit => return connection.map(drop),
            SessionEnding::Reconnect(None) => {}
            SessionEnding::Reconnect(Some(context)) => {
                cx.ui.note(format!("connecting to the context {context}"));
                cx.connection = cx.connection.switched_to(context);
            }
        }
    }
}

async fn connect(cx: &Context, notify: UnboundedSender<String>) -> (SessionTarget, Result<Cluster>) {
    let mut place = SessionTarget {
        context: cx.connection.context.clone().unwrap_or_default(),
        flags: cx.connection.to_repeat(),
        // If the kubeconfig cannot be read, connecting says so.
        contexts: cluster::contexts(&cx.connection).unwrap_or_default(),
        ..SessionTarget::default()
    };
    let connection = async {
        let mut settings = cx.settings().await?;
        // The lines of `-v` would land in the middle of the screen.
        settings.on_request = None;
        let endpoint = settings.endpoint.clone();
        (place.context, place.server, place.namespace) = (endpoint.context, endpoint.server, endpoint.namespace);
        // An outage has a line of its own on the screen, which goes when the outage does.
        let notices =
            move |text: &str| _ = (!text.starts_with("retrying")).then(|| notify.unbounded_send(text.to_owned()));
        Cluster::connect(settings, cx.connection.concurrency.into(), Arc::new(notices)).await
    };
    let connection = connection.await;
    (place, connection)
}

/// The process may exit on another thread soon after a signal, so the terminal cannot wait for this one.
fn give_back_on_signals(token: &CancellationToken) {
    let interrupted = token.clone();
    std::thread::spawn(move || {
        futures::executor::block_on(interrupted.cancelled());
        FullScreen::give_back();
    });
}

struct Driver<'a> {
    cx: &'a Context,
    session: SessionState,
    cluster: Option<Cluster>,
    feeds: Subscriptions,
    stop_requests: StopRequests,
    /// What stops the action under way, and what answers it.
    run: Option<(CancellationToken, UnboundedSender<SecretString>)>,
}

impl<'a> Driver<'a> {
    fn new(cx: &'a Context, session: SessionState, cluster: Option<Cluster>) -> Self {
        Self { cx, session, cluster, feeds: Subscriptions::default(), stop_requests: StopRequests::listen(), run: None }
    }

    async fn drive(&mut self) -> Result<SessionEnding> {
        let mut screen = FullScreen::take().map_err(unusable)?;
        loop {
            let leave = self.show(&mut screen).await?;
            FullScreen::give_back();
            match leave {
                Leave::End(ending) => return Ok(ending),
                Leave::Suspend => suspend().await,
                Leave::HandOver(handover) => self.hand_over(&handover).await?,
            }
            screen.retake().map_err(unusable)?;
        }
    }

    /// It reads the keyboard only while it runs, so that no key is taken from whoever has the terminal next.
    async fn show(&mut self, screen: &mut FullScreen) -> Result<Leave> {
        let (mut input, signalled) = (pin!(screen.input()), self.cx.signals.0.token.clone());
        let (mut drawn, mut is_dirty) = (Instant::now(), true);
        loop {
            if let Some(cluster) = &self.cluster {
                self.feeds.keep(cluster, &self.session);
            }
            let frame = if is_dirty { Some(FRAME) } else { self.session.next_tick() };
            let message = tokio::select! {
                biased;
                () = signalled.cancelled() => return Err(self.wind_down(interrupted()).await),
                () = sleep_until(drawn + frame.unwrap_or_default()), if frame.is_some() => {
                    if let Err(error) = screen.draw(&self.session) {
                        let reason = if signalled.is_cancelled() { interrupted() } else { unusable(error) };
                        return Err(self.wind_down(reason).await);
                    }
                    (drawn, is_dirty) = (Instant::now(), false);
                    continue;
                }
                message = input.next() => match message {
                    Some(message) => message,
                    None => return Err(self.wind_down(interrupted()).await),
                },
                () = self.stop_requests.next() => Message::StopRequested,
                message = self.feeds.next() => message,
            };
            self.run.take_if(|_| matches!(message, Message::Run(RunUpdate::Ended(_))));
            is_dirty = true;
            if let Some(leave) = self.session.update(message).and_then(|command| self.obey(command)) {
                return leave;
            }
        }
    }

    /// The feeds go on meanwhile, so that the screen is current when it comes back.
    async fn hand_over(&mut self, handover: &Handover) -> Result<()> {
        let (cx, Some(cluster)) = (self.cx, self.cluster.clone()) else { return Ok(()) };
        let mut program = pin!(handover::run(cx, &cluster, handover));
        loop {
            tokio::select! {
                biased;
                () = cx.signals.0.token.cancelled() => return Err(interrupted()),
                () = &mut program => return Ok(()),
                () = self.stop_requests.next() => if can_suspend() { suspend().await },
                message = self.feeds.next() => drop(self.session.update(message)),
            }
        }
    }

    fn obey(&mut self, command: SessionCommand) -> Option<Result<Leave>> {
        match command {
            SessionCommand::Quit => return Some(Ok(Leave::End(SessionEnding::Quit))),
            SessionCommand::SwitchContext(context) if context != self.session.place().context => {
                return Some(Ok(Leave::End(SessionEnding::Reconnect(Some(context)))));
            }
            SessionCommand::SwitchContext(_) | SessionCommand::Reload if self.cluster.is_none() => {
                return Some(Ok(Leave::End(SessionEnding::Reconnect(None))));
            }
            SessionCommand::SwitchContext(_) | SessionCommand::Reload => self.feeds.forget(),
            SessionCommand::HandOver(handover) => return Some(Ok(Leave::HandOver(handover))),
            SessionCommand::Suspend if can_suspend() => return Some(Ok(Leave::Suspend)),
            SessionCommand::Suspend => {
                self.session.update(Message::Notice("there is no shell to return to; q quits".into()));
            }
            SessionCommand::Interrupt => match self.run.as_ref().filter(|(token, _)| !token.is_cancelled()) {
                Some((token, _)) => token.cancel(),
                None => return Some(Err(interrupted())),
            },
            SessionCommand::Answer(answer) => _ = self.run.as_ref()?.1.unbounded_send(answer),
            SessionCommand::ListNamespaces => self.feeds.others.push(feeds::namespaces(self.cluster.clone()?)),
            SessionCommand::Perform { action, subject, resumes } => {
                // A signal stops the run too, but Ctrl-C stops the run alone.
                let (mut interrupt, (answer, answers)) = (self.cx.signals.0.clone(), mpsc::unbounded());
                interrupt.token = interrupt.token.child_token();
                self.run = Some((interrupt.token.clone(), answer));
                let job = ChosenAction {
                    action,
                    subject,
                    resumes,
                    flags: self.session.place().flags.clone(),
                    interrupt,
                    answers,
                };
                self.feeds.others.push(feeds::run(self.cluster.clone()?, job, self.cx.ui.style));
            }
        }
        None
    }

    /// The screen is gone. A run under way still gets to record where it stood, and to release its lock.
    async fn wind_down(&mut self, reason: Failure) -> Failure {
        FullScreen::give_back();
        let Some((token, _answers)) = self.run.take() else { return reason };
        token.cancel();
        // A feed that is kept and no longer polled would hold on to its place in the queue of requests.
        let mut feeds = std::mem::take(&mut self.feeds).others;
        loop {
            match feeds.next().await {
                Some(Message::Run(RunUpdate::Ended(outcome))) => return outcome.err().unwrap_or(reason),
                Some(_) => {}
                None => return reason,
            }
        }
    }
}

fn interrupted() -> Failure {
    Failure::new(FailureKind::Interrupted, "interrupted")
}

fn unusable(error: std::io::Error) -> Failure {
    Failure::failed(format!("cannot use this terminal: {error}"))
        .hint("set TERM=dumb to get plain menus, or use the commands in `kubectl lifecycle --help`")
}
