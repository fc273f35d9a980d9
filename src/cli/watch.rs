//! Shows how some releases stand, once or until Ctrl-C.

use std::collections::HashMap;
use std::rc::Rc;

use futures::StreamExt;
use futures::future::try_join_all;
use futures::stream::{self, SelectAll};
use serde::Serialize;

use super::context::{Context, failed_to_read};
use crate::cluster::Cluster;
use crate::doctor::Reach;
use crate::doctor::checkup::live::{Assessment, LiveCheckup};
use crate::plan::ReleaseId;
use crate::report::{FailureKind, Result};
use crate::ui::tree::Watched;
use crate::ui::{Format, Style};

/// By the name of the context, and the release. One that has no record is left out.
pub type Assessments<'a> = HashMap<(&'a str, ReleaseId), Rc<Assessment>>;

pub struct StatusDisplay<'a, V> {
    pub cx: &'a Context,
    pub clusters: Vec<(&'a Cluster, Vec<ReleaseId>)>,
    pub format: Option<Format>,
    pub lines: fn(&V, Style) -> Vec<String>,
}

enum News<'a> {
    Checkup(&'a str, Reach, Result<Vec<Rc<Assessment>>>),
    Caveat(Option<String>),
    /// Only where there is a signal for it.
    #[cfg(unix)]
    Resized,
}

impl<'a, V: Serialize> StatusDisplay<'a, V> {
    pub async fn once(&self, view: impl Fn(&Assessments<'_>) -> Result<V>) -> Result<()> {
        let examined = self.clusters.iter().map(|(cluster, all)| Assessment::of_releases(cluster, all.clone()));
        let mut assessments = Assessments::new();
        for ((cluster, _), examined) in self.clusters.iter().zip(try_join_all(examined).await.map_err(failed_to_read)?)
        {
            for (release, assessment) in examined {
                assessments.insert((&cluster.endpoint().context, release), Rc::new(assessment));
            }
        }
        let view = view(&assessments).map_err(failed_to_read)?;
        self.cx.ui.result(self.format, &view, |style| (self.lines)(&view, style));
        Ok(())
    }

    /// It ends when `view` has nothing more to show, or no one reads the output.
    pub async fn watch(&self, view: impl Fn(&Assessments<'_>) -> Result<Option<V>>) -> Result<()> {
        let (mut news, mut unread) = (SelectAll::new(), Vec::new());
        for (cluster, releases) in &self.clusters {
            let context = cluster.endpoint().context.as_str();
            for reach in Reach::of_releases(releases.clone()) {
                let live = LiveCheckup::new(cluster, reach.clone());
                let caveats = stream::unfold(live.link(), async |mut link| {
                    link.changed().await.ok()?;
                    let caveat = link.borrow().caveat();
                    Some((News::Caveat(caveat), link))
                });
                unread.push((context, reach.clone()));
                let checkups = stream::unfold((live, reach), move |(mut live, reach)| async move {
                    let outcome = live.next().await.map(|()| live.assessments());
                    Some((News::Checkup(context, reach.clone(), outcome), (live, reach)))
                });
                news.extend([caveats.boxed_local(), checkups.boxed_local()]);
            }
        }
        #[cfg(unix)]
        if !news.is_empty()
            && let Ok(mut resized) = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::window_change())
        {
            news.push(stream::poll_fn(move |task| resized.poll_recv(task)).map(|()| News::Resized).boxed_local());
        }
        let (mut display, mut assessments) = (Watched::new(&self.cx.ui, self.format), Assessments::new());
        loop {
            // With no release to follow, there is one view to show.
            let (next, is_last) = (news.next().await, news.is_empty());
            match next {
                Some(News::Caveat(caveat)) => display.set_caveat(caveat),
                // The connection may come back.
                Some(News::Checkup(.., Err(failure))) if failure.kind == FailureKind::Failed => {}
                Some(News::Checkup(context, reach, latest)) => {
                    assessments.retain(|(at, release), _| *at != context || !reach.names(release));
                    for one in latest.map_err(failed_to_read)? {
                        assessments.extend(one.release().map(|release| ((context, release.clone()), one.clone())));
                    }
                    unread.retain(|(at, other)| (*at, other) != (context, &reach));
                }
                _ => {}
            }
            if unread.is_empty() {
                let Some(view) = view(&assessments).map_err(failed_to_read)? else { return Ok(()) };
                if !display.show(&view, (self.lines)(&view, display.style())) || is_last {
                    return Ok(());
                }
            }
        }
    }
}
