//! A release's logs and events.

use super::echo;
use crate::cli::context::Context;
use crate::cluster::Cluster;
use crate::doctor::{Checkup, LoadedRelease};
use crate::health::{self, State, Surroundings};
use crate::manifest::Object;
use crate::report::Result;
use crate::ui::{self, Menu};

const LOG_LINES: usize = 40;
const EVENTS: usize = 30;

pub async fn logs(cx: &Context, cluster: &Cluster, checkup: &Checkup, loaded: &LoadedRelease) -> Result<()> {
    let mut pods: Vec<_> =
        checkup.pods_of(loaded).into_iter().map(|pod| (pod, health::assess(pod, &Surroundings::default()))).collect();
    pods.sort_by_key(|(_, health)| std::cmp::Reverse(health.state.max(State::NoStatus)));
    let pod = match pods.as_slice() {
        [] => {
            cx.ui.note(format!("{} has no pods, and so no logs", loaded.id().name));
            return Ok(());
        }
        [(only, _)] => Some(*only),
        _ => {
            let choices = ui::pod_choices(&pods).into_iter().zip(&pods);
            cx.ui.choose(choices.fold(Menu::with_back("Pod"), |menu, (text, (pod, _))| menu.add(text, *pod))).await?
        }
    };
    if let Some(pod) = pod {
        print_logs(cx, cluster, checkup, pod).await;
    }
    Ok(())
}

async fn print_logs(cx: &Context, cluster: &Cluster, checkup: &Checkup, pod: &Object) {
    let logs = checkup.logs_of(cluster, pod, LOG_LINES).await;
    if logs.is_empty() {
        cx.ui.note(format!("no container of {} has started", pod.name()));
    }
    for log in logs {
        let (namespace, previous) =
            (pod.namespace().unwrap_or_default(), if log.is_previous { " --previous" } else { "" });
        echo(
            cx,
            &format!("kubectl logs {} -c {}{previous} --tail {LOG_LINES} -n {namespace}", pod.name(), log.container),
        );
        match log.lines {
            Ok(lines) if lines.is_empty() => cx.ui.note("it has printed nothing"),
            Ok(lines) => cx.ui.print(&lines.iter().map(|line| ui::clean(line)).collect::<Vec<_>>()),
            Err(reason) => cx.ui.warn(reason),
        }
    }
}

pub async fn events(cx: &Context, cluster: &Cluster, checkup: &Checkup, loaded: &LoadedRelease) -> Result<()> {
    echo(cx, &format!("kubectl events -n {}", loaded.id().namespace));
    let events = checkup.events_of(cluster, loaded).await?;
    match events.rchunks(EVENTS).next() {
        Some(latest) => cx.ui.print(&ui::events(latest, cx.ui.style)),
        None => cx.ui.note(format!("{} has no recent events", loaded.id().name)),
    }
    Ok(())
}
