//! The faults that lie between releases.

use std::collections::HashMap;

use indexmap::IndexMap;
use itertools::Itertools;

use super::rules::{MISSING_NEED, NEEDS_CYCLE, SHARED_OBJECT, UNKNOWN_NEED, UNPINNED_CHART};
use super::{Contents, Member, Order, ReleaseLink, Stack, links};
use crate::lint::ignores;
use crate::manifest::Kind;
use crate::report::{Failure, Finding, Location, Severity, abridge};

fn error(rule: &'static str, location: &Location, message: String, fix: String) -> Finding {
    let (objects, evidence) = Default::default();
    Finding { rule, severity: Severity::Error, objects, message, fix, location: Some(location.clone()), evidence }
}

/// The order of the members, or else what is wrong with their `needs`.
pub fn order(stack: &Stack) -> Result<Order, Vec<Finding>> {
    let mut faults = Vec::new();
    let mut indexes = |member: &Member| {
        for need in member.needs.iter().filter(|need| stack.index_of(&need.name).is_none()) {
            let message = format!("{} needs `{}`, and the stack has no such release", member.name, need.name);
            let Failure { hints, .. } = stack.unknown_member(&need.name);
            faults.push(error(UNKNOWN_NEED.id, &need.location, message, hints.concat()));
        }
        member.needs.iter().filter_map(|need| stack.index_of(&need.name)).collect()
    };
    match Order::new(&stack.members.iter().map(&mut indexes).collect::<Vec<_>>()) {
        Ok(order) if faults.is_empty() => return Ok(order),
        Ok(_) => {}
        Err(cycle) => {
            let members: Vec<_> = cycle.iter().map(|index| &stack.members[*index]).collect();
            let message = format!("`needs` has a cycle: {}", members.iter().map(|one| &one.name).join(" -> "));
            let closing = members.iter().tuple_windows().last();
            let closing = closing.and_then(|(last, first)| last.needs.iter().find(|need| need.name == first.name));
            let location = closing.map_or(&stack.file, |need| &need.location);
            faults.push(error(NEEDS_CYCLE.id, location, message, "remove one of these needs".into()));
        }
    }
    Err(faults)
}

/// For a chart whose version may change from one run to the next.
pub fn unpinned(release: &str, chart: &impl std::fmt::Display, location: &Location) -> Finding {
    let message = format!("{release} takes the newest version of {chart} at each run");
    let fix = "run `kubectl lifecycle pin` and commit lifecycle.lock, or give it an exact `version`".to_owned();
    Finding { severity: Severity::Warning, ..error(UNPINNED_CHART.id, location, message, fix) }
}

/// `contents` has an entry for each member, which is `None` for one that is not looked at. Errors come first.
pub fn check(stack: &Stack, order: &Order, contents: &[Option<Contents>]) -> Vec<Finding> {
    [shared_objects(stack, order, contents), missing_needs(stack, order, contents)].concat()
}

fn shared_objects(stack: &Stack, order: &Order, contents: &[Option<Contents>]) -> Vec<Finding> {
    let (mut definers, mut shared) = (HashMap::<_, Vec<_>>::new(), IndexMap::<_, Vec<_>>::new());
    for (index, one) in contents.iter().enumerate().filter_map(|(index, one)| Some((index, one.as_ref()?))) {
        let hooks = one.hooks.iter().filter(|hook| !hook.has_generated_name()).map(|hook| (hook, true));
        // Whatever one release gets to make first, the other would take for its own data.
        let data = one.shared.iter().filter(|object| object.kind() == Kind::PersistentVolumeClaim);
        for (object, is_hook) in one.objects.iter().chain(data).map(|object| (object, false)).chain(hooks) {
            let earlier = definers.entry((&one.cluster, object.id())).or_default();
            // Hooks of one name do no harm as long as they never run at the same time.
            let takes_turns = |other| order.is_before(other, index) || order.is_before(index, other);
            let clashes =
                |(other, was_hook): &&(usize, bool)| *other != index && !(is_hook && *was_hook && takes_turns(*other));
            if let Some((other, _)) = earlier.iter().find(clashes) {
                shared.entry((*other, index)).or_default().push(object.id());
            }
            earlier.push((index, is_hook));
        }
    }
    let finding = |((first, second), ids): ((usize, usize), Vec<_>)| {
        let (first, second) = (&stack.members[first], &stack.members[second]);
        let objects: Vec<_> = ids.iter().unique().map(ToString::to_string).collect();
        let message = format!("{} and {} both define {}", first.name, second.name, abridge(&objects, 5));
        let fix = "an object can belong to one release only: remove it from the other, or rename it".to_owned();
        Finding { objects, ..error(SHARED_OBJECT.id, &second.location, message, fix) }
    };
    shared.into_iter().map(finding).collect()
}

fn missing_needs(stack: &Stack, order: &Order, contents: &[Option<Contents>]) -> Vec<Finding> {
    let mut all = links(contents);
    let met: std::collections::HashSet<_> = all
        .iter()
        .filter(|link| order.is_before(link.provider, link.user))
        .map(|it| (it.user, it.wanted.clone()))
        .collect();
    // Two releases may well know each other's address.
    let is_mutual =
        |link: &ReleaseLink| link.wanted.known_kind() == Kind::Service && order.is_before(link.user, link.provider);
    all.retain(|link| {
        !met.contains(&(link.user, link.wanted.clone())) && !is_mutual(link) && !ignores(&link.object, MISSING_NEED.id)
    });

    let mut findings = Vec::new();
    for of_user in all.chunk_by(|a, b| a.user == b.user) {
        let member = &stack.members[of_user[0].user];
        let is_possible = |link: &&ReleaseLink| !order.is_before(link.user, link.provider);
        let added = of_user.iter().filter(is_possible).map(|link| &stack.members[link.provider].name);
        let line = format!("needs: [{}]", member.needs.iter().map(|need| &need.name).chain(added).unique().join(", "));
        for group in of_user.chunk_by(|a, b| a.provider == b.provider) {
            let (name, provider) = (&member.name, &stack.members[group[0].provider].name);
            let wanted: Vec<_> = group.iter().map(|link| link.wanted.to_string()).unique().collect();
            let fix = match (is_possible(&&group[0]), member.needs.is_empty()) {
                (true, true) => format!("add this line to {name}:\n{line}"),
                (true, false) => format!("give {name} this line in place of its own:\n{line}"),
                (false, _) => format!("{provider} needs {name}, so move what both use to a release of its own"),
            };
            let message =
                format!("{name} uses {}, which {provider} provides, and has no `needs` for it", abridge(&wanted, 3));
            let uses = group.iter().map(|link| format!("{} uses {}", link.object.id(), link.wanted));
            findings.push(Finding {
                severity: Severity::Warning,
                objects: group.iter().map(|link| link.object.id().to_string()).chain(wanted).unique().collect(),
                evidence: uses.unique().take(6).collect(),
                ..error(MISSING_NEED.id, &member.needs_location, message, fix)
            });
        }
    }
    findings
}
