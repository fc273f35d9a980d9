//! The releases of a stack's preview, and where they are.

use itertools::Itertools;

use crate::engine::ChangeKind;
use crate::report::abridge;
use crate::ui::plain;
use crate::ui::style::{Style, clean};
use crate::ui::table::table;
use crate::workflow::{Outline, Planned, Purpose};

/// One for each release that can be previewed for good only at its turn.
pub fn caveats(outline: &Outline) -> Vec<String> {
    outline.releases.iter().filter_map(|one| Some(format!("{} {}", one.place.release, caveat(one)?))).collect()
}

pub fn caveat(one: &Planned) -> Option<String> {
    let is_shown = one.source.is_some() || one.action == Purpose::Unchanged;
    let (how, after) = (if is_shown { "fully previewed" } else { "previewed" }, abridge(&one.awaits, 4));
    let then = "It is previewed again at its turn, and stops if it would delete more than is listed here";
    (!one.awaits.is_empty()).then(|| format!("can be {how} only after {after}. {then}"))
}

/// A line for each cluster that the releases are in.
pub fn clusters<'a>(releases: impl Iterator<Item = &'a Planned>, style: Style) -> Vec<String> {
    let mut namespaces = indexmap::IndexMap::<_, Vec<_>>::new();
    for place in releases.map(|one| &one.place) {
        let Some(cluster) = place.context.as_ref().zip(place.server.as_ref()) else { continue };
        namespaces.entry(cluster).or_default().push(&place.namespace);
    }
    let line = |((context, server), namespaces): ((&String, &String), Vec<_>)| {
        plain::target(context, server, &abridge(&namespaces.into_iter().unique().collect::<Vec<_>>(), 4), style)
    };
    namespaces.into_iter().map(line).collect()
}

pub fn table_of(outline: &Outline, style: Style) -> Vec<String> {
    let all = &outline.releases;
    let has_contexts = all.iter().filter_map(|one| one.place.context.as_ref()).unique().count() > 1;
    let has_charts = all.iter().any(|one| one.chart.is_some());
    let row = |one: &Planned| {
        let word = one.action.to_string();
        let action = match one.action {
            Purpose::Delete | Purpose::Prune => style.bad(&word),
            Purpose::Unchanged | Purpose::Skip => style.dim(&word),
            _ => style.good(&word),
        };
        let context = has_contexts.then(|| clean(one.place.context.as_deref().unwrap_or("-")));
        let place = [clean(&one.place.release)].into_iter().chain(context).chain([clean(&one.place.namespace)]);
        let chart = has_charts.then(|| one.chart.as_ref().map_or_else(|| "-".to_owned(), |it| clean(&it.to_string())));
        place.chain([action]).chain(chart).chain([clean(&changes(one))]).collect()
    };
    let headings = ["RELEASE", "CONTEXT", "NAMESPACE", "ACTION", "CHART", "CHANGES"];
    let is_shown = |heading: &&str| (has_contexts || *heading != "CONTEXT") && (has_charts || *heading != "CHART");
    table(&Vec::from_iter(headings.into_iter().filter(is_shown)), all.iter().map(row))
}

fn changes(one: &Planned) -> String {
    if one.source.is_none() {
        return one.reason.clone().or(one.action.acts().then(|| "not known yet".to_owned())).unwrap_or_default();
    }
    let [create, update] = [ChangeKind::Create, ChangeKind::Update].map(|kind| one.summary.count(kind));
    let totals =
        super::totals([(create, "to create"), (update, "to update"), (one.summary.removals.len(), "to delete")]);
    totals.or((one.action == Purpose::Update).then(|| "a new revision".to_owned())).unwrap_or_default()
}
