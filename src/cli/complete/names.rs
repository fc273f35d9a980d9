//! The values that come from the plan, the kubeconfig or the cluster. Any trouble gives none.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use clap::{Arg, Parser};

use itertools::Itertools;

use super::Suggestion;
use super::line::TypedLine;
use crate::cli::Cli;
use crate::cli::explain::topics::{self, ExplainTopic};
use crate::cluster::{self, Cluster, ConnectionFlags, DEFAULT_CONCURRENCY, Settings};
use crate::doctor::RULES;
use crate::manifest::Kind;
use crate::plan::{HookEvent, Phase, ReleaseId};
use crate::release::History;
use crate::source::written_phases;

/// The shell stands still meanwhile.
const PATIENCE: Duration = Duration::from_millis(1500);

/// An argument is known by its flag, or else by the name that the usage line gives it.
pub async fn of(arg: &Arg, line: &TypedLine<'_>) -> Vec<Suggestion> {
    let placeholder = arg.get_value_names().and_then(<[_]>::first).map(|name| name.as_str());
    match arg.get_long().or(placeholder).unwrap_or_default().to_lowercase().as_str() {
        "phase" => phases(line).await.into_iter().map(|phase| Suggestion::new(phase.name, phase.description)).collect(),
        "arg" => {
            let named = line.given.iter().find(|(arg, _)| arg.is_positional()).map(|(_, phase)| *phase);
            let phases = phases(line).await.into_iter().filter(|phase| named.is_none_or(|named| named == phase.name));
            let parameters = phases.flat_map(|phase| phase.parameters).unique_by(|one| one.name.clone());
            parameters.map(|one| Suggestion::new(format!("{}=", one.name), one.description)).collect()
        }
        "name" if line.command.get_name() == "explain" => {
            let named = |topic: ExplainTopic| {
                topic.names.into_iter().map(move |name| Suggestion::new(name, Some(topic.summary)))
            };
            topics::all().flat_map(named).unique_by(|one| one.value.clone()).collect()
        }
        other => names(other, line).await.into_iter().map(|name| Suggestion::new(name, None::<&str>)).collect(),
    }
}

async fn names(of: &str, line: &TypedLine<'_>) -> Vec<String> {
    let of_stack = |section| crate::source::stack::names(Path::new(line.value("filename").unwrap_or(".")), section);
    match of {
        "environment" => of_stack("environments"),
        "only" if line.command.get_name() != "doctor" => of_stack("releases"),
        "event" => Some(HookEvent::NAMES.iter().copied().map_into().collect()),
        "fix" => Some(RULES.iter().filter(|rule| !rule.fixes.is_empty()).map(|rule| rule.id.to_owned()).collect()),
        "context" => connection(line).and_then(|options| cluster::contexts(&options).ok()),
        "namespace" => ask(line, namespaces).await,
        "release" => ask(line, releases).await,
        _ => None,
    }
    .unwrap_or_default()
}

async fn phases(line: &TypedLine<'_>) -> Vec<Phase> {
    let (path, is_chart) = (line.value("filename"), line.value("chart").is_some());
    let mut written = written_phases(Path::new(path.unwrap_or("."))).filter(|_| !is_chart);
    if let Some(release) = line.value("release").filter(|_| written.is_none() && path.is_none() && !is_chart) {
        written = ask(line, async |cluster| stored_phases(cluster, release).await).await;
    }
    written.unwrap_or_else(|| Phase::DERIVED.map(|name| Phase::new(name, Vec::new())).into())
}

async fn stored_phases(cluster: &Cluster, release: &str) -> Option<Vec<Phase>> {
    let history = History::load(cluster, &ReleaseId::new(release, &cluster.endpoint().namespace).ok()?).await.ok()?;
    history.recorded_phases().ok().filter(|phases| !phases.is_empty())
}

async fn namespaces(cluster: &Cluster) -> Option<Vec<String>> {
    let listed = cluster.list(&cluster.scope(Kind::Namespace, None).ok()?.metadata_only()).await.ok()?;
    Some(listed.iter().map(|namespace| namespace.name().to_owned()).collect())
}

async fn releases(cluster: &Cluster) -> Option<Vec<String>> {
    let histories = History::list_latest(cluster, Some(&cluster.endpoint().namespace)).await.ok()?;
    Some(histories.into_iter().map(|history| history.id.name).collect())
}

async fn ask<T>(line: &TypedLine<'_>, question: impl AsyncFnOnce(&Cluster) -> Option<T>) -> Option<T> {
    let answer = async {
        let settings = Settings::load(&connection(line)?).await.ok()?.unattended()?;
        question(&Cluster::connect(settings, DEFAULT_CONCURRENCY.into(), Arc::new(|_| {})).await.ok()?).await
    };
    tokio::time::timeout(PATIENCE, answer).await.ok()?
}

/// Where the line's own flags point.
fn connection(line: &TypedLine<'_>) -> Option<ConnectionFlags> {
    let global = line.given.iter().filter(|(arg, _)| arg.is_global_set());
    let flags = global.filter_map(|(arg, value)| Some(format!("--{}={value}", arg.get_long()?)));
    Some(Cli::try_parse_from([String::new()].into_iter().chain(flags)).ok()?.connection.without_empty())
}
