use super::{Check, Guard};
use crate::explanation::Doc;
use crate::guard::facts::Motive;
use crate::guard::others::{Fate, Peers};
use crate::guard::permissions::Flag;
use crate::guard::scene::Scene;
use crate::guard::verdict::Verdict;
use crate::manifest::Kind;
use crate::plan::Intent;
use crate::release::{History, Membership};
use crate::report::{Failure, abridge};
use crate::snapshot::Read;

pub const GUARD: Guard = Guard {
    name: "needed",
    summary: "A release of a stack is not deleted while an installed one needs it",
    doc: DOC,
    if_unknown: "Only the release's own namespace is checked.",
    flags: &[IGNORE_NEEDS],
    check: Check::Outcome(check),
};

const DOC: Doc = Doc {
    details: "
The records of a stack's releases say what each needs. A run of the whole stack goes by its file and its manifests
too.",
    why: "
The release that stays would lose its database or its operator, and might show that only at its next restart.",
    example: "
`app` has `needs: [db]` and is installed, so this is refused.

```text
$ kubectl lifecycle run delete --release db --yes
```",
};

pub const IGNORE_NEEDS: Flag =
    Flag::new("ignore-needs", "Delete a release of a stack, though something still needs it");

pub const ESCAPE: &str = "or go ahead all the same with --ignore-needs";

/// Whether the run deletes an installed release, and has to mind what needs it.
pub fn is_due(scene: &Scene<'_>) -> bool {
    let facts = scene.facts;
    facts.phase.intent == Intent::Remove
        && facts.purpose == Motive::Asked
        && facts.history.is_installed()
        && !scene.allows(&IGNORE_NEEDS)
}

fn check(scene: &Scene<'_>) -> Vec<Verdict> {
    match &scene.facts.others.peers {
        _ if !is_due(scene) => Vec::new(),
        Some((peers, own)) => Vec::from_iter(among_peers(peers, *own)),
        None => by_records(scene),
    }
}

fn among_peers(peers: &Peers, own: usize) -> Option<Verdict> {
    let going = peers.all.get(own)?;
    let mut reasons = Vec::new();
    for (index, user) in peers.all.iter().enumerate().filter(|(_, user)| user.fate == Fate::Stays) {
        if user.needs.contains(&going.release)
            || going.fate == Fate::Pruned && user.recorded_needs.contains(&going.release)
        {
            reasons.push(format!("{} needs it", user.name));
            continue;
        }
        // A release that this one needs may well know its address.
        let is_needed = going.recorded_needs.contains(&user.release);
        let mut uses = peers.links.iter().filter(|link| (link.user, link.provider) == (index, own));
        if let Some(link) = uses.find(|link| !(is_needed && link.wanted.known_kind() == Kind::Service)) {
            reasons.push(format!("{} needs it: {} uses {}", user.name, link.object.id().short(), link.wanted.short()));
        }
    }
    if reasons.is_empty() {
        return None;
    }
    let verb = if going.fate == Fate::Pruned { "pruned" } else { "deleted" };
    let message = format!("{} cannot be {verb} while {}; nothing was changed", going.name, abridge(&reasons, 3));
    Some(Verdict::Refuse(Failure::refused(message).hint(format!("delete or update what needs it first, {ESCAPE}"))))
}

fn by_records(scene: &Scene<'_>) -> Vec<Verdict> {
    let release = &scene.facts.history.id;
    let Some(own) = Membership::of(scene.facts.history) else { return Vec::new() };
    let mut unknown = Vec::new();
    let everywhere = scene.snapshot.releases(None).or_note(&mut unknown);
    let Read::Known(all) = everywhere.map_or_else(|| scene.snapshot.releases(Some(&release.namespace)), Read::Known)
    else {
        return Vec::from_iter(Verdict::not_checked(unknown));
    };
    let needs_it = |other: &&History| {
        other.is_installed()
            && Membership::of(other).is_some_and(|it| it.stack == own.stack && it.needs.contains(release))
    };
    let users: Vec<_> = all.all().iter().filter(needs_it).map(|other| &other.id.name).collect();
    let refusal = (!users.is_empty()).then(|| {
        let (users, stack) = (abridge(&users, 5), own.title());
        Failure::refused(format!("{} is needed by {users}, of the stack {stack}; nothing was changed", release.name))
            .hint(format!("delete {users} first, {ESCAPE}"))
    });
    refusal.map(Verdict::Refuse).into_iter().chain(Verdict::not_checked(unknown)).collect()
}

#[cfg(test)]
mod tests {
    use crate::guard::testing::*;
    use crate::plan::ReleaseId;
    use crate::release::{History, Membership, StatusCode};

    fn member(name: &str, needs: &str, code: StatusCode) -> History {
        let needs = ReleaseId::new(needs, "ns").into_iter().collect();
        let mut version = release(name, Vec::new(), code).version(None).unwrap();
        version.labels = Membership { stack: "shop".into(), needs, ..Membership::default() }.labels();
        History::fixture(&version)
    }

    #[test]
    fn verdicts() {
        let beside = |needs, code| {
            let trial = Trial { history: member("app", "", StatusCode::Deployed), ..live([]) };
            trial.phase("delete").beside(member("web", needs, code))
        };
        let rows = [
            (beside("app", StatusCode::Deployed), None, "refuse: app is needed by web"),
            (beside("app", StatusCode::Deployed).flag("ignore-needs"), None, ""),
            (beside("app", StatusCode::Deployed).phase("update"), None, ""),
            (beside("app", StatusCode::Uninstalled), None, ""),
            (beside("db", StatusCode::Deployed), None, ""),
        ];
        check_table(&super::GUARD, rows);
    }
}
