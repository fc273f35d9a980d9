//! An object that the release did not create is not changed unless the user says to take it.

use crate::engine::preview::Previewer;
use crate::manifest::Object;
use crate::release::Ownership;
use crate::report::Failure;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Claim {
    Held,
    /// Taken over by `--take-ownership`.
    Adopted,
    Refused,
}

pub fn claim(cx: &mut Previewer<'_>, live: &Object) -> Claim {
    let whose = match cx.ownership(live) {
        Ownership::Ours => return Claim::Held,
        // Helm before 3.2 stamped nothing.
        Ownership::Unstamped if cx.request.draft.store.is_helm() && cx.recorded.contains_key(&live.id()) => {
            return Claim::Held;
        }
        Ownership::Unstamped => "belongs to no release".to_owned(),
        Ownership::Other(owner) => format!("belongs to the release {} in {}", owner.name, owner.namespace),
    };
    let shown = cx.shown(&live.id());
    if cx.options.take_ownership {
        cx.remark(format!("taking over {shown}, which {whose}"));
        return Claim::Adopted;
    }
    cx.refuse(
        Failure::refused(format!("{shown} exists and {whose}"))
            .hint(format!("--take-ownership makes it part of {}", cx.release.name)),
    );
    Claim::Refused
}
