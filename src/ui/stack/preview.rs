//! The one preview: a line for each release, and then all that is deleted, destroyed and kept.

use std::collections::HashSet;

use itertools::Itertools;

use crate::engine::{ChangeKind, Summary};
use crate::report::abridge;
use crate::ui::plain;
use crate::ui::style::{Style, clean};
use crate::ui::summary::section;
use crate::ui::table::{hang, table};
use crate::workflow::stack::{Action, Outline, Planned};

pub fn lines(outline: &Outline, style: Style) -> Vec<String> {
    let mut lines = vec![format!("{} {}", style.bold(&outline.heading.phase), style.bold(&outline.heading.title()))];
    lines.extend(clusters(outline.releases.iter(), style).iter().map(|line| format!("  {line}")));
    lines.push(String::new());
    lines.extend(super::fitted(releases(&outline.releases.iter().collect::<Vec<_>>(), style), style));

    let summaries = || outline.releases.iter().filter_map(|one| Some((&one.place, one.summary.as_ref()?)));
    let awaiting = outline.releases.iter().filter(|one| !one.awaits.is_empty());
    let awaiting = awaiting.map(|one| (style.accent("note: "), format!("{} {}", one.place.release, caveat(one))));
    let told = summaries().flat_map(|(place, summary)| {
        let remarks = summary.remarks.iter().map(|text| (style.accent("note: "), text));
        let unread = summary.not_checked.iter().map(|text| (style.caution("not checked: "), text));
        remarks.chain(unread).map(|(lead, text)| (lead, text, &place.release))
    });
    // Many releases may have the same thing to say.
    let mut alike = indexmap::IndexMap::<_, Vec<_>>::new();
    told.for_each(|(lead, text, release)| alike.entry((lead, text)).or_default().push(release));
    let told = alike.into_iter().map(|((lead, text), releases)| (lead, format!("{}: {text}", abridge(&releases, 3))));
    let notes: Vec<_> = awaiting.chain(told).flat_map(|(lead, text)| hang(&lead, &text, clean, style)).collect();
    lines.extend((!notes.is_empty()).then(String::new).into_iter().chain(notes));

    for (is_data, heading) in [(false, "Deletes"), (true, "Destroys data in")] {
        let rows = summaries().flat_map(|(place, summary)| {
            summary.removals.iter().filter(|removal| removal.is_data == is_data).map(|removal| {
                let object = format!("- {}: {}", place.release, removal.id.seen_from(&place.namespace));
                (style.bad(&object), removal.detail.clone().unwrap_or_default())
            })
        });
        lines.extend(section(heading, rows.collect(), clean, style));
    }
    // What one release leaves, another may delete.
    let removed: HashSet<_> =
        summaries().flat_map(|(at, it)| it.removals.iter().map(|gone| (&at.server, &gone.id))).collect();
    let kept = summaries().flat_map(|(place, summary)| {
        let object =
            |id: &crate::manifest::ObjectId| format!("= {}: {}", place.release, id.seen_from(&place.namespace));
        summary
            .kept
            .iter()
            .filter(|kept| !removed.contains(&(&place.server, &kept.id)))
            .map(move |kept| (style.good(&object(&kept.id)), kept.reason.clone()))
    });
    lines.extend(section("Keeps", kept.collect(), |reason| style.dim(reason), style));
    let sentences = summaries().flat_map(|(place, Summary { consequences, confirmations, .. })| {
        let consequences = (!consequences.is_empty()).then(|| format!("It {}.", consequences.join(" and ")));
        consequences.into_iter().chain(confirmations.clone()).map(|text| format!("{}: {text}", place.release))
    });
    let sentences: Vec<_> = sentences.flat_map(|text| hang("", &text, |text| style.bold(text), style)).collect();
    lines.extend((!sentences.is_empty()).then(String::new).into_iter().chain(sentences));
    lines.push(String::new());
    lines
}

pub fn caveat(one: &Planned) -> String {
    let when = format!("after {}", abridge(&one.awaits, 4));
    let is_shown = one.summary.is_some() || one.action == Action::Unchanged;
    let how = if is_shown { "can be fully previewed" } else { "can be previewed" };
    format!(
        "{how} only {when}. It is previewed again at its turn, and stops if it would delete more than is listed here"
    )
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

pub fn releases(all: &[&Planned], style: Style) -> Vec<String> {
    let has_contexts = all.iter().filter_map(|one| one.place.context.as_ref()).unique().count() > 1;
    let row = |one: &&Planned| {
        let word = one.action.to_string();
        let action = match one.action {
            Action::Delete | Action::Prune => style.bad(&word),
            Action::Unchanged | Action::Skip => style.dim(&word),
            _ => style.good(&word),
        };
        let context = has_contexts.then(|| clean(one.place.context.as_deref().unwrap_or("-")));
        let place = [clean(&one.place.release)].into_iter().chain(context).chain([clean(&one.place.namespace)]);
        place.chain([action, clean(&changes(one))]).collect()
    };
    let headings = ["RELEASE", "CONTEXT", "NAMESPACE", "ACTION", "CHANGES"];
    table(&Vec::from_iter(headings.into_iter().filter(|it| has_contexts || *it != "CONTEXT")), all.iter().map(row))
}

fn changes(one: &Planned) -> String {
    let Some(summary) = &one.summary else {
        return one.reason.clone().or(one.action.acts().then(|| "not known yet".to_owned())).unwrap_or_default();
    };
    let [create, update] = [ChangeKind::Create, ChangeKind::Update].map(|kind| summary.count(kind));
    let totals = [(create, "to create"), (update, "to update"), (summary.removals.len(), "to delete")];
    match totals.iter().filter(|(number, _)| *number > 0).map(|(number, words)| format!("{number} {words}")).join(", ")
    {
        none if none.is_empty() && one.action == Action::Update => "a new revision".to_owned(),
        totals => totals,
    }
}
