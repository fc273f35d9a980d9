//! What `doctor` found, release by release.

mod report;

use std::collections::BTreeMap;

use super::style::{Style, clean};
use super::table::hang;
use crate::doctor::{Changes, Checkup, Entry, LoadedRelease};
use crate::report::{age, count, short_duration};

/// How much of a revision's changes is shown. `diff --revisions` has all.
const MOST_CHANGES: usize = 8;

pub fn checkup(checkup: &Checkup, entries: &[Entry], style: Style) -> Vec<String> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for entry in entries {
        groups.entry((entry.namespace.as_deref(), entry.release.as_deref())).or_default().push(entry);
    }
    let key = |loaded: &'_ LoadedRelease| (loaded.id().namespace.clone(), loaded.id().name.clone());
    let loaded_releases: BTreeMap<_, _> = checkup.loaded_releases().map(|loaded| (key(loaded), loaded)).collect();
    let named = |namespace: &str, name: &str| match checkup.reach.namespace() {
        Some(_) => name.to_owned(),
        None => format!("{namespace}/{name}"),
    };
    let (mut lines, is_whole) = (Vec::new(), checkup.gaps().is_empty());
    for ((namespace, name), loaded) in &loaded_releases {
        let group = (Some(namespace.as_str()), Some(name.as_str()));
        if groups.get(&group).is_none_or(|entries| entries.iter().all(|entry| !entry.is_problem)) {
            let leftovers = groups.remove(&group).into_iter().flatten().map(|entry| entry.finding.objects.len()).sum();
            lines.push(healthy(&named(namespace, name), loaded, leftovers, is_whole, style));
        }
    }
    for release in checkup.unrecorded_releases().into_keys() {
        if !groups.contains_key(&(Some(release.namespace.as_str()), Some(release.name.as_str()))) {
            let name = style.bold(&clean(&named(&release.namespace, &release.name)));
            lines.push(format!(
                "{} {name} has no finding in its workloads, and its record was not read",
                style.caution("?")
            ));
        }
    }
    // The most severe go last, where they stay on the screen.
    let mut groups = Vec::from_iter(groups);
    groups.sort_by_key(|(_, entries)| std::cmp::Reverse(entries.iter().map(|entry| entry.finding.severity).min()));
    for ((namespace, name), entries) in groups {
        let loaded = namespace
            .zip(name)
            .and_then(|(namespace, name)| loaded_releases.get(&(namespace.to_owned(), name.to_owned())));
        let assessment =
            loaded.map(|loaded| format!("  revision {}, {}", loaded.version.revision(), style.status(loaded.code())));
        let heading = match (namespace, name) {
            (Some(namespace), Some(name)) => named(namespace, name),
            (Some(namespace), None) => format!("In the namespace {namespace}"),
            (None, _) => "In the cluster".to_owned(),
        };
        lines.extend((!lines.is_empty()).then(String::new));
        lines.push(style.bold(&clean(&heading)) + &assessment.unwrap_or_default());
        for (index, entry) in entries.iter().enumerate() {
            lines.extend((index > 0).then(String::new));
            lines.extend(finding(entry, style));
        }
        if let Some(mut changes) = entries.iter().find_map(|entry| entry.what_changed.clone()) {
            // A finding of drift has listed them already.
            changes.edits.retain(|_| entries.iter().all(|entry| entry.finding.rule != "drift"));
            if changes.revision > 1 || !changes.edits.is_empty() {
                lines.push(String::new());
                lines.extend(what_changed(&changes, MOST_CHANGES, style));
            }
        }
    }
    if lines.is_empty() && !checkup.lacks_its_namespace() {
        let reach = &checkup.reach;
        lines.push(match (checkup.has_read_records(), is_whole) {
            _ if checkup.is_blind() => {
                format!("The releases in {reach} were not checked: you lack permission to read them. Try -n NAMESPACE.")
            }
            (false, _) => format!("No workload in {reach} has a finding. Its release records were not read."),
            (true, false) => format!("Nothing was found in what could be read of {reach}, which has no releases."),
            (true, true) => format!("Nothing is wrong in {reach}, which has no releases."),
        });
    }
    lines
}

fn healthy(name: &str, loaded: &LoadedRelease, leftovers: usize, is_whole: bool, style: Style) -> String {
    let leftovers =
        (leftovers > 0).then(|| format!("; `hooks clean` would remove {}", count(leftovers, "completed hook")));
    let (mark, verdict) = match loaded.holder() {
        Some(holder) => (style.accent("▸"), format!("is being changed by {}", clean(holder))),
        None if !loaded.is_installed() => (style.dim("-"), "has left nothing behind to fix".to_owned()),
        None if !is_whole => (style.caution("?"), "is healthy, as far as it could be checked".to_owned()),
        None => (style.good("✓"), "is healthy".to_owned()),
    };
    let assessment =
        format!("revision {}, {}{}", loaded.version.revision(), loaded.code(), leftovers.unwrap_or_default());
    format!("{mark} {} {verdict}: {}", style.bold(name), style.dim(&assessment))
}

fn finding(entry: &Entry, style: Style) -> Vec<String> {
    let finding = &entry.finding;
    let mut lines = super::findings::headline(finding, style);
    lines.extend(finding.evidence.iter().flat_map(|line| hang("  ", line, clean, style)));
    for effect in &entry.effects {
        let lead =
            if effect.starts_with(' ') { "        ".to_owned() } else { format!("  {} ", style.caution("effect:")) };
        lines.extend(hang(&lead, effect, clean, style));
    }
    for (offer, label) in entry.fixes.iter().zip(["fix:"].into_iter().chain(std::iter::repeat(" or:"))) {
        lines.extend(hang(&format!("  {} ", style.accent(label)), &offer.title, clean, style));
        lines.push(format!("       {}", style.accent(&offer.command)));
    }
    // A command stays on one line, so that it can be pasted.
    let fitting = |advice: &str| if advice.contains("kubectl ") { Style { columns: None, ..style } } else { style };
    let lead = format!("  {} ", style.accent("note:"));
    lines.extend(entry.advice.iter().flat_map(|advice| hang(&lead, advice, clean, fitting(advice))));
    lines
}

fn what_changed(changes: &Changes, most: usize, style: Style) -> Vec<String> {
    let Changes { revision, deployed, previous, summary, edits } = changes;
    let when = deployed.map(|time| format!(", {} ago", short_duration(age(time)))).unwrap_or_default();
    let mut lines = vec![style.bold(&format!("What changed in revision {revision}{when}:"))];
    lines.extend(summary.iter().take(most).flat_map(|line| hang("  ", line, clean, style)));
    if let Some(previous) = previous.filter(|_| summary.len() > most) {
        lines.push(format!(
            "  and {} more, which `diff --revisions {previous}..{revision}` shows",
            summary.len() - most
        ));
    }
    lines.extend((!edits.is_empty()).then(|| style.bold("Edited since:")));
    lines.extend(edits.iter().flat_map(|edit| hang("  ", &edit.to_string(), clean, style)));
    lines
}
