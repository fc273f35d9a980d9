//! The session on a dumb terminal: releases, unhealthy ones first, and numbered menus that lead to their fixes.

use super::{release, shown};
use crate::cli::context::Context;
use crate::cluster::{self, Cluster};
use crate::doctor::{Checkup, Diagnosis, Reach, diagnose};
use crate::manifest::Kind;
use crate::plan::ReleaseId;
use crate::report::Result;
use crate::ui::{self, Menu};

#[derive(Clone)]
enum ListChoice {
    Context,
    Namespace,
    Open(Reach),
    Refresh,
    Quit,
}

pub async fn run(cx: &Context) -> Result<()> {
    let (mut cx, mut is_everywhere) = (cx.clone(), false);
    let mut connection = cx.connect().await;
    loop {
        let choice = match &connection {
            Ok(cluster) => releases(&cx, cluster, is_everywhere).await?,
            // Another context may well answer, unless there is none.
            Err(failure) if cluster::contexts(&cx.connection).unwrap_or_default().len() < 2 => {
                return Err(failure.clone());
            }
            Err(failure) => {
                cx.show_failure(failure);
                let menu =
                    Menu::new("Not connected").add("Quit", ListChoice::Quit).add("Try again", ListChoice::Refresh);
                cx.ui.choose(menu.add("Switch context", ListChoice::Context)).await?
            }
        };
        match (choice, &connection) {
            (None | Some(ListChoice::Quit), _) => return connection.map(drop),
            (Some(ListChoice::Open(reach)), Ok(cluster)) => shown(&cx, release::visit(&cx, cluster, reach).await)?,
            (Some(ListChoice::Context), _) => {
                if let Some(context) = choose_context(&cx).await? {
                    cx.connection = cx.connection.switched_to(context);
                    connection = cx.connect().await;
                }
            }
            (Some(ListChoice::Namespace), Ok(cluster)) => {
                if let Some(namespace) = choose_namespace(&cx, cluster).await? {
                    is_everywhere = namespace.is_none();
                    cx.connection.namespace = namespace.or(cx.connection.namespace);
                }
            }
            _ => connection = cx.connect().await,
        }
    }
}

async fn releases(cx: &Context, cluster: &Cluster, is_everywhere: bool) -> Result<Option<ListChoice>> {
    let endpoint = cluster.endpoint();
    let namespace = cx.connection.namespace.as_ref().unwrap_or(&endpoint.namespace);
    let reach = if is_everywhere { Reach::Cluster } else { Reach::Namespace(namespace.clone()) };
    let place = reach.namespace().unwrap_or("all");
    cx.ui.banner(&endpoint.context, &endpoint.server, place);
    let checkup = match Checkup::of_all(cluster, reach.clone()).await {
        Ok(checkup) => checkup,
        Err(failure) => {
            cx.show_failure(&failure);
            Checkup::default()
        }
    };
    let found = diagnose(&checkup);
    let mut releases: Vec<(&ReleaseId, Option<&Diagnosis>)> = (checkup.loaded_releases().map(|loaded| loaded.id()))
        .chain(checkup.damaged.iter().map(|(history, _)| &history.id))
        .map(|id| (id, found.iter().find(|one| one.release.as_ref() == Some(id) && one.is_problem())))
        .collect();
    releases.sort_by_key(|(id, most_severe)| (most_severe.is_none(), most_severe.map(|one| one.severity), *id));
    if releases.is_empty() {
        cx.ui.tell(&[format!("No releases found in {reach}.")]);
    }

    let mut menu = Menu::new("Release")
        .add(format!("  Switch context ({})", endpoint.context), ListChoice::Context)
        .add(format!("  Switch namespace ({place})"), ListChoice::Namespace);
    let unowned: Vec<_> = found.iter().filter(|one| one.release.is_none()).collect();
    let others = (ui::unowned_choice(&unowned, &reach), ListChoice::Open(reach.clone()));
    let rows = ui::release_choices(&checkup, &releases, is_everywhere);
    let mut entries: Vec<_> = rows
        .into_iter()
        .zip(&releases)
        .map(|(row, (id, _))| (row, ListChoice::Open(Reach::Release((*id).clone()))))
        .collect();
    let with_problems = releases.iter().take_while(|(_, most_severe)| most_severe.is_some()).count();
    entries.insert(if unowned.is_empty() { entries.len() } else { with_problems }, others);
    for (row, choice) in entries {
        menu = menu.add(row, choice);
    }
    cx.ui.choose(menu.add("  Refresh", ListChoice::Refresh).add("  Quit", ListChoice::Quit)).await
}

async fn choose_context(cx: &Context) -> Result<Option<String>> {
    let contexts = cluster::contexts(&cx.connection)?;
    let menu = contexts.into_iter().fold(Menu::with_back("Context"), |menu, name| menu.add(name.clone(), name));
    cx.ui.choose(menu).await
}

/// The inner `None` is every namespace.
async fn choose_namespace(cx: &Context, cluster: &Cluster) -> Result<Option<Option<String>>> {
    let Ok(namespaces) = cluster.list(&cluster.scope(Kind::Namespace, None)?.metadata_only()).await else {
        let typed = cx.ui.ask_line("You lack permission to list namespaces. Type one".into()).await?;
        return Ok(match ReleaseId::check_namespace(&typed) {
            Ok(()) => Some(Some(typed)),
            Err(_) if typed.is_empty() => None,
            Err(failure) => {
                cx.show_failure(&failure);
                None
            }
        });
    };
    let mut menu = Menu::with_back("Namespace").add("All namespaces", None);
    for namespace in namespaces {
        let state = if namespace.is_terminating() { " (terminating)" } else { "" };
        menu = menu.add(format!("{}{state}", namespace.name()), Some(namespace.name().to_owned()));
    }
    cx.ui.choose(menu).await
}
