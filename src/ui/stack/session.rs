//! What the session says of stacks. It goes by the records, and needs no file.

use std::collections::HashMap;
use std::rc::Rc;

use itertools::Itertools;

use crate::doctor::checkup::live::{Assessment, HealthVerdict};
use crate::release::Membership;
use crate::report::count;
use crate::ui::style::{Style, clean};

fn membership(one: &Assessment) -> Option<Membership> {
    Membership::of(one.history.as_ref()?)
}

/// Empty for a release of no stack.
pub fn title(one: &Assessment) -> String {
    membership(one).map(|membership| clean(&membership.title())).unwrap_or_default()
}

/// Keeps the releases of a stack together, at the place of the first of them.
pub fn group(all: &mut Vec<Rc<Assessment>>) {
    let mut firsts = HashMap::new();
    let place = |(index, one): (usize, Rc<Assessment>)| match title(&one) {
        none if none.is_empty() => (index, one),
        stack => (*firsts.entry(stack).or_insert(index), one),
    };
    *all = all.drain(..).enumerate().map(place).sorted_by_key(|(place, _)| *place).map(|(_, one)| one).collect();
}

/// How the release's stack stands among `all`, and where the release is in it.
pub fn summary(one: &Assessment, all: &[Rc<Assessment>], style: Style) -> Option<String> {
    let (own, release, stack) = (membership(one)?, one.release()?, title(one));
    let members: Vec<_> =
        all.iter().filter(|it| it.verdict != HealthVerdict::Uninstalled && title(it) == stack).collect();
    let health = match members.iter().filter(|member| member.verdict <= HealthVerdict::NotReady).count() {
        0 => String::new(),
        unwell => format!(", {}", style.bad(&format!("{unwell} in trouble"))),
    };
    let users = members.iter().filter(|member| membership(member).is_some_and(|it| it.needs.contains(release)));
    let users = users.filter_map(|member| Some(&member.release()?.name)).join(", ");
    let links = [("needs", own.needs.iter().map(|need| &need.name).join(", ")), ("needed by", users)];
    let links = links.iter().filter(|(_, names)| !names.is_empty()).map(|(how, names)| format!("; {how} {names}"));
    Some(format!("stack {}: {}{health}{}", style.bold(&stack), count(members.len(), "release"), links.format("")))
}
