//! The streams of messages that keep a session's screen current. Dropping one ends its watches.

use std::rc::Rc;

use futures::channel::mpsc::{self, UnboundedSender};
use futures::stream::{self, FuturesUnordered, LocalBoxStream};
use futures::{FutureExt, StreamExt};
use secrecy::SecretString;
use tokio::sync::watch;

use super::perform::{by_key, perform};
use crate::cli::follow::{Followed, Follower};
use crate::cli::signals::Signals;
use crate::cluster::{ApiError, Cluster};
use crate::doctor::Reach;
use crate::doctor::checkup::live::{Assessment, LiveCheckup, LoggedContainer};
use crate::manifest::{Fields, Kind, ObjectId, keys, yaml};
use crate::plan::ReleaseId;
use crate::release::History;
use crate::report::Failure;
use crate::ui::Style;
use crate::ui::screen::{LogSource, LogUpdate, Message, Relay, RunUpdate, SessionAction};
use crate::workflow::{Interrupt, Workflow};

/// How much of a log is read when it is opened.
const LOG_LINES: usize = 2000;
/// And of each log that is merged with others.
const MERGED_LOG_LINES: usize = 500;
const LOG_RETRY: std::time::Duration = std::time::Duration::from_secs(2);

pub type MessageFeed = LocalBoxStream<'static, Message>;

/// What `work` sends, for as long as it runs.
fn sent_by<T: 'static, F: Future<Output = ()> + 'static>(
    work: impl FnOnce(UnboundedSender<T>) -> F,
) -> LocalBoxStream<'static, T> {
    let (sender, receiver) = mpsc::unbounded();
    stream::select(receiver, work(sender).into_stream().filter_map(async |()| None)).boxed_local()
}

/// `work`, and beside it a message for the first value of `state` and for each change.
async fn telling(mut state: watch::Receiver<bool>, tell: impl Fn(bool), work: impl Future<Output = ()>) {
    state.mark_changed();
    let changes = async {
        while state.changed().await.is_ok() {
            tell(*state.borrow());
        }
    };
    tokio::select! {
        biased;
        () = work => {}
        () = changes => {}
    }
}

pub fn releases(cluster: Cluster, reach: Reach) -> MessageFeed {
    sent_by(async move |out| {
        let send = |message| _ = out.unbounded_send(message);
        let mut live = LiveCheckup::new(&cluster, reach.clone());
        let (mut link, reading) = (live.link(), live.reading());
        // The records are one round trip away, and a checkup several. Its failure is the one that is shown.
        let records = async {
            if let Ok(histories) = History::list_latest(&cluster, reach.namespace()).await {
                send(Message::Records(histories.into_iter().map(Assessment::of_record).map(Rc::new).collect()));
            }
        };
        let caveats = async {
            while link.changed().await.is_ok() {
                send(Message::Caveat(link.borrow().caveat()));
            }
        };
        let checkups = async {
            records.await;
            loop {
                send(match live.next().await {
                    Ok(()) => Message::Releases { assessments: live.assessments(), not_checked: live.not_checked() },
                    Err(failure) => Message::Failed(failure),
                });
                // The screen may still have the caveat of a feed that this one replaced.
                send(Message::Caveat(live.link().borrow().caveat()));
            }
        };
        tokio::join!(caveats, telling(reading, |is_reading| send(Message::Reading(is_reading)), checkups));
    })
}

/// The events take a list each time, and so are read only while they are wanted.
pub fn release(cluster: Cluster, id: ReleaseId, mut wants_events: watch::Receiver<bool>) -> MessageFeed {
    sent_by(async move |out| {
        let send = |message| _ = out.unbounded_send(message);
        let mut live = LiveCheckup::new(&cluster, Reach::Release(id.clone()));
        let reading = live.reading();
        let checkups = async {
            loop {
                tokio::select! {
                    () = live.changed() => if let Err(failure) = live.catch_up().await {
                        send(Message::Notice(format!("this page may be out of date: {failure}")));
                        continue;
                    },
                    Ok(()) = wants_events.changed() => {}
                }
                let Some(checkup) = live.checkup() else { continue };
                let Some(assessment) = live.assessment_of(&id) else { return send(Message::ReleaseGone) };
                let loaded = checkup.loaded_releases().next();
                send(Message::Release {
                    assessment,
                    hooks: loaded.map(|loaded| checkup.hooks_of(loaded)).unwrap_or_default(),
                });
                if *wants_events.borrow_and_update() {
                    send(Message::Events(match loaded {
                        Some(loaded) => checkup.events_of(&cluster, loaded).await,
                        None => checkup.check_readable().map(|()| Vec::new()),
                    }));
                }
            }
        };
        telling(reading, |is_reading| send(Message::ReadingRelease(is_reading)), checkups).await;
    })
}

pub fn log(cluster: Cluster, source: LogSource) -> MessageFeed {
    let updates = sent_by(async move |out| {
        let send = |update| _ = out.unbounded_send(update);
        if !source.is_growing {
            let lines = cluster.log_tail(&source.container, Some(LOG_LINES)).await;
            return send(lines.map_or_else(|error| LogUpdate::Ended(Some(error.to_string())), LogUpdate::Lines));
        }
        let mut reader = cluster.log_reader();
        (reader.tail, reader.follows) = (Some(LOG_LINES), true);
        // The feed is replaced when the container ends, so until then an end is a proxy's or the kubelet's doing.
        loop {
            let outcome = reader.read(&source.container, |line| send(LogUpdate::Lines(vec![line]))).await;
            send(LogUpdate::Ended(outcome.as_ref().err().map(ToString::to_string)));
            if outcome.is_err_and(|error| error.is_forbidden() || error.is_not_found()) {
                return;
            }
            tokio::time::sleep(LOG_RETRY).await;
        }
    });
    updates.map(Message::Log).boxed_local()
}

/// The logs of whichever containers are `wanted`. One that has ended takes no further request.
pub fn merged_log(cluster: Cluster, mut wanted: watch::Receiver<Vec<LoggedContainer>>) -> MessageFeed {
    let updates = sent_by(async move |out| {
        let follow = async |follower: Follower| {
            let (mut reader, source) = (cluster.log_reader(), follower.source());
            reader.tail = Some(MERGED_LOG_LINES);
            let on_line = |time, text| _ = out.unbounded_send(LogUpdate::Line { source: source.clone(), time, text });
            let on_error = |error: &ApiError| {
                _ = out.unbounded_send(LogUpdate::Unread { source: source.clone(), reason: error.to_string() });
            };
            if let Err(error) = follower.run(reader, on_line, on_error).await {
                on_error(&error);
            }
        };
        let (mut followed, mut followers) = (Followed::default(), FuturesUnordered::new());
        wanted.mark_changed();
        loop {
            tokio::select! {
                Ok(()) = wanted.changed() => {
                    followers.extend(followed.update(wanted.borrow().iter()).into_iter().map(&follow));
                }
                Some(()) = followers.next() => {}
                else => return,
            }
        }
    });
    updates.map(Message::Log).boxed_local()
}

/// The watches keep only the metadata of some kinds, so the whole object is read.
pub fn object(cluster: Cluster, id: ObjectId) -> MessageFeed {
    let text = async move {
        let read = cluster.get(&id).await.map_err(|error| error.during(format!("cannot read {}", id.short())))?;
        let mut live = read.ok_or_else(|| Failure::failed(format!("{} no longer exists", id.short())))?;
        live.remove(&["metadata", "managedFields"]);
        live.remove(&["metadata", "annotations", keys::LAST_APPLIED]);
        cluster.secrets().add_objects([&live]);
        Ok(yaml::to_string(cluster.secrets().shown(&live).json()))
    };
    text.map(Message::Object).into_stream().boxed_local()
}

pub fn namespaces(cluster: Cluster) -> MessageFeed {
    let names = async move {
        let listed = cluster.list(&cluster.scope(Kind::Namespace, None)?.metadata_only()).await?;
        Ok(listed.iter().map(|namespace| namespace.name().to_owned()).collect())
    };
    names.map(Message::Namespaces).into_stream().boxed_local()
}

pub struct ChosenAction {
    pub action: SessionAction,
    pub subject: Reach,
    pub resumes: bool,
    pub flags: String,
    pub interrupt: Interrupt,
    pub answers: mpsc::UnboundedReceiver<SecretString>,
}

pub fn run(cluster: Cluster, job: ChosenAction, style: Style) -> MessageFeed {
    let updates = sent_by(async move |out| {
        let ChosenAction { action, subject, resumes, flags, interrupt, answers } = job;
        let relay = Relay::new(out.clone(), answers, style);
        let workflow =
            Workflow { progress: relay.progress(), user: &relay, interrupt: &interrupt, secrets: cluster.secrets() };
        // Kinds may have come and gone since the session began, and a command would see that.
        let work = async {
            cluster.discover().await?;
            perform(&workflow, &cluster, &action, &subject, by_key(resumes), &flags).await
        };
        let outcome = Signals(interrupt.clone()).guard(work).await;
        _ = out.unbounded_send(RunUpdate::Ended(outcome.map_err(|failure| failure.aimed(&flags))));
    });
    updates.map(Message::Run).boxed_local()
}
