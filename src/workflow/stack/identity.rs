//! Which records are a stack's own. Folders often share a name, and a checkout may be anywhere, so a stack with no name
//! is known by an id that it inherits from the records of its members.

use std::path::{Component, Path};

use itertools::Itertools;
use serde_json::json;

use super::gather::ListedRelease;
use crate::plan::ReleaseId;
use crate::release::{Membership, digest};
use crate::stack::{Member, Origin, Stack};

/// It is the same in every checkout, and for every version of a chart.
pub fn source_of(stack: &Stack, member: &Member) -> String {
    let source = match &member.origin {
        // The rest of an address may hold a login.
        Origin::Chart { reference, .. } => reference.chart.rsplit('/').take(1).collect(),
        Origin::Path(path) => {
            let file = stack.file.to_string();
            let written = Path::new(&file).parent().and_then(|folder| path.strip_prefix(folder).ok()).unwrap_or(path);
            let parts = written.components().filter(|part| *part != Component::CurDir);
            parts.map(|part| part.as_os_str().to_string_lossy()).join("/")
        }
    };
    digest(source.as_bytes(), 16)
}

pub fn place_of(stack: &Stack, member: &Member) -> String {
    digest(json!(stack.place_of(member)).to_string().as_bytes(), 16)
}

/// The id that the records give the stack, if any does. Each comes with the member that it is the record of.
pub fn inherited_id(stack: &Stack, listed: &[(ListedRelease, Option<&Member>)]) -> Option<String> {
    if stack.is_named {
        return Some(Membership::NAMED.to_owned());
    }
    let (mut whole, mut partial, mut deleted, mut is_former) = (Vec::new(), Vec::new(), Vec::new(), false);
    for (one, member) in listed {
        let (Some(member), recorded) = (member, &one.record.membership) else { continue };
        let Some(id) = recorded.id.as_ref() else {
            // A deleted release says nothing of who has the others.
            is_former |= one.is_installed() || listed.iter().all(|(other, _)| !other.is_installed());
            continue;
        };
        let has_others = listed.iter().any(|(other, member)| {
            member.is_none() && other.is_installed() && other.record.membership.id == recorded.id
        });
        match (one.is_installed(), has_others) {
            _ if id == Membership::NAMED => {}
            (true, false) => whole.push(id),
            // With the id come releases to prune, so a like name is not enough.
            (true, true) if recorded.source == Some(source_of(stack, member)) => partial.push(id),
            (false, false) => deleted.push(id),
            _ => {}
        }
    }
    // A file that lists releases of two stacks is the one of which it lists all.
    let partial = partial.into_iter().all_equal_value().ok();
    let id = whole.first().copied().or(partial).or(deleted.first().copied().filter(|_| !is_former));
    id.cloned().or_else(|| is_former.then(|| Membership::new_id(true)))
}

/// Whether a record that is no member's is of the stack with this id. `members` is where the file puts its releases.
pub fn is_tied(one: &ListedRelease, id: &str, members: &[ReleaseId], needed: &[ReleaseId]) -> bool {
    let (release, recorded) = (&one.record.release, &one.record.membership);
    let is_near = |member: &ReleaseId| member.namespace == release.namespace || recorded.needs.contains(member);
    recorded.fits_id(id)
        && (recorded.id.is_some() || id == Membership::NAMED || members.iter().any(is_near) || needed.contains(release))
}
