//! Runs the full-screen session: passes it messages, carries out its commands, and keeps the feeds that it needs.

use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use futures::StreamExt;
use futures::channel::mpsc::{self, UnboundedSender};
use secrecy::SecretString;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::feeds::{self, ChosenAction, MessageFeed};
use crate::cli::context::Context;
use crate::cluster::{self, Cluster};
use crate::doctor::Reach;
use crate::plan::ReleaseId;
use crate::report::{Failure, FailureKind, Result};
use crate::ui::screen::{FullScreen, LogSource, Message, RunUpdate, SessionCommand, SessionState, SessionTarget};

/// The least time between two frames, and that between those of a spinner.
const FRAME: Duration = Duration::from_millis(25);
const ANIMATION: Duration = Duration::from_millis(100);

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
        driver.others.push(notices.map(Message::Notice).boxed_local());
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

/// A feed, and what it is of.
struct Slot<K>(Option<(K, MessageFeed)>);

impl<K: PartialEq> Slot<K> {
    /// Replaces the feed if something else is wanted. What the old one has not delivered goes with it.
    fn keep(&mut self, wanted: Option<K>, start: impl FnOnce(&K) -> MessageFeed) {
        if self.0.as_ref().map(|(key, _)| key) != wanted.as_ref() {
            self.0 = wanted.map(|key| (start(&key).fuse().boxed_local(), key)).map(|(feed, key)| (key, feed));
        }
    }

    fn feed(&mut self) -> Option<&mut MessageFeed> {
        self.0.as_mut().map(|(_, feed)| feed)
    }
}

struct Driver<'a> {
    cx: &'a Context,
    session: SessionState,
    cluster: Option<Cluster>,
    releases: Slot<Reach>,
    release: Slot<ReleaseId>,
    log: Slot<LogSource>,
    others: futures::stream::SelectAll<MessageFeed>,
    wants_events: watch::Sender<bool>,
    /// What stops the action under way, and what answers it.
    run: Option<(CancellationToken, UnboundedSender<SecretString>)>,
    turn: usize,
}

impl<'a> Driver<'a> {
    fn new(cx: &'a Context, session: SessionState, cluster: Option<Cluster>) -> Self {
        let (releases, release, log) = (Slot(None), Slot(None), Slot(None));
        let (others, wants_events, run, turn) = Default::default();
        Self { cx, session, cluster, releases, release, log, others, wants_events, run, turn }
    }

    async fn drive(&mut self) -> Result<SessionEnding> {
        let unusable = |error| {
            Failure::failed(format!("cannot use this terminal: {error}"))
                .hint("set TERM=dumb to get plain menus, or use the commands in `kubectl lifecycle --help`")
        };
        let mut screen = FullScreen::take().map_err(unusable)?;
        let (mut input, signalled) = (pin!(screen.input()), self.cx.signals.0.token.clone());
        let (mut drawn, mut is_dirty) = (Instant::now(), true);
        loop {
            self.keep_feeds();
            let frame = if is_dirty { Some(FRAME) } else { self.session.is_animated().then_some(ANIMATION) };
            let message = tokio::select! {
                biased;
                () = signalled.cancelled() => return self.wind_down(interrupted()).await,
                () = sleep_until(drawn + frame.unwrap_or_default()), if frame.is_some() => {
                    if let Err(error) = screen.draw(&self.session) {
                        return self.wind_down(if signalled.is_cancelled() { interrupted() } else { unusable(error) }).await;
                    }
                    (drawn, is_dirty) = (Instant::now(), false);
                    continue;
                }
                message = input.next() => match message {
                    Some(message) => message,
                    None => return self.wind_down(interrupted()).await,
                },
                message = self.next() => message,
            };
            self.run.take_if(|_| matches!(message, Message::Run(RunUpdate::Ended(_))));
            is_dirty = true;
            if let Some(ending) = self.session.update(message).and_then(|command| self.obey(command)) {
                return ending;
            }
        }
    }

    /// The feeds take turns, so that a torrent of log lines cannot hold up a run.
    async fn next(&mut self) -> Message {
        // A feed whose messages are ready never waits, and the lock's heartbeat shares this thread.
        tokio::task::coop::consume_budget().await;
        self.turn += 1;
        std::future::poll_fn(|task| {
            for offset in 0..4 {
                let polled = match (self.turn + offset) % 4 {
                    0 => Some(self.others.poll_next_unpin(task)),
                    1 => self.releases.feed().map(|feed| feed.poll_next_unpin(task)),
                    2 => self.release.feed().map(|feed| feed.poll_next_unpin(task)),
                    _ => self.log.feed().map(|feed| feed.poll_next_unpin(task)),
                };
                if let Some(Poll::Ready(Some(message))) = polled {
                    return Poll::Ready(message);
                }
            }
            Poll::Pending
        })
        .await
    }

    fn keep_feeds(&mut self) {
        let (Some(cluster), session) = (&self.cluster, &self.session) else { return };
        let (open, wants_events) = (session.open_release(), session.wants_events());
        self.wants_events.send_if_modified(|wanted| std::mem::replace(wanted, wants_events) != wants_events);
        self.releases.keep(Some(session.reach()), |reach| feeds::releases(cluster.clone(), reach.clone()));
        self.release.keep(open.and_then(|assessment| assessment.release().cloned()), |id| {
            feeds::release(cluster.clone(), id.clone(), self.wants_events.subscribe())
        });
        self.log.keep(session.wanted_log().cloned(), |source| {
            if let Some(assessment) = open {
                assessment.tell_secrets();
            }
            feeds::log(cluster.clone(), source.clone())
        });
    }

    fn obey(&mut self, command: SessionCommand) -> Option<Result<SessionEnding>> {
        match command {
            SessionCommand::Quit => return Some(Ok(SessionEnding::Quit)),
            SessionCommand::SwitchContext(context) if context != self.session.place().context => {
                return Some(Ok(SessionEnding::Reconnect(Some(context))));
            }
            SessionCommand::SwitchContext(_) | SessionCommand::Reload if self.cluster.is_none() => {
                return Some(Ok(SessionEnding::Reconnect(None)));
            }
            SessionCommand::SwitchContext(_) | SessionCommand::Reload => {
                (self.releases, self.release) = (Slot(None), Slot(None))
            }
            SessionCommand::Interrupt => match self.run.as_ref().filter(|(token, _)| !token.is_cancelled()) {
                Some((token, _)) => token.cancel(),
                None => return Some(Err(interrupted())),
            },
            SessionCommand::Answer(answer) => _ = self.run.as_ref()?.1.unbounded_send(answer),
            SessionCommand::ListNamespaces => self.others.push(feeds::namespaces(self.cluster.clone()?)),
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
                self.others.push(feeds::run(self.cluster.clone()?, job, self.cx.ui.style));
            }
        }
        None
    }

    /// The screen is gone. A run under way still gets to record where it stood, and to release its lock.
    async fn wind_down(&mut self, reason: Failure) -> Result<SessionEnding> {
        FullScreen::give_back();
        let Some((token, _answers)) = self.run.take() else { return Err(reason) };
        token.cancel();
        loop {
            match self.others.next().await {
                Some(Message::Run(RunUpdate::Ended(outcome))) => return Err(outcome.err().unwrap_or(reason)),
                Some(_) => {}
                None => return Err(reason),
            }
        }
    }
}

fn interrupted() -> Failure {
    Failure::new(FailureKind::Interrupted, "interrupted")
}
