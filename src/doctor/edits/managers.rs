//! Who set a field, by an object's `managedFields`.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::doctor::fields::{Difference, Segment};
use crate::manifest::managers::{FieldPath, Installers, OwnedSince, is_by_hand};
use crate::manifest::{Fields, Object};
use crate::release::MANAGER;

#[derive(Clone, Copy)]
pub struct Manager<'a>(&'a Value);

pub struct Managers<'a> {
    ours: Vec<Manager<'a>>,
    others: Vec<Manager<'a>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Hold {
    None,
    /// It has a list or a map on the way as a whole, or else has that as an empty one.
    Enclosing,
    Exact,
}

impl<'a> Manager<'a> {
    pub fn name(self) -> &'a str {
        self.0.text("manager")
    }

    pub fn time(self) -> Option<Timestamp> {
        self.0.time("time")
    }

    pub fn is_by_hand(self) -> bool {
        is_by_hand(self.name())
    }

    fn hold(self, path: &[Segment<'_>]) -> Hold {
        self.follow(path).0
    }

    /// The field in the server's notation, if this manager has just that.
    pub fn path_to(self, path: &[Segment<'_>]) -> Option<FieldPath> {
        let (hold, names) = self.follow(path);
        (hold == Hold::Exact).then_some(names)
    }

    fn follow(self, path: &[Segment<'_>]) -> (Hold, FieldPath) {
        let (mut set, mut names) = (&self.0["fieldsV1"], Vec::new());
        for segment in path {
            let Some(members) = set.as_object() else { return (Hold::None, names) };
            let inner = match segment {
                _ if members.is_empty() && !names.is_empty() => return (Hold::Enclosing, names),
                Segment::Key(key) => members.get_key_value(&format!("f:{key}")),
                Segment::Item(key, name) => members.iter().find(|(member, _)| item_key(member)[key] == **name),
                Segment::Index(_) => return (Hold::Enclosing, names),
            };
            let Some((name, inner)) = inner else { return (Hold::None, names) };
            names.push(name.clone());
            set = inner;
        }
        (Hold::Exact, names)
    }
}

fn item_key(member: &str) -> Value {
    member.strip_prefix("k:").and_then(|key| serde_json::from_str(key).ok()).unwrap_or(json!({}))
}

impl<'a> Managers<'a> {
    /// `own` is the one that applies the release. A step that restarts or scales adds a suffix to ours.
    pub fn of(live: &'a Object, own: &'static str) -> Self {
        let installers = Installers::of(live, own, OwnedSince::Since(None));
        let all =
            live.items("metadata.managedFields").iter().filter(|entry| entry["subresource"] != "status").map(Manager);
        let (ours, others) = all.partition(|one| installers.include(one.name()) || one.name().starts_with(MANAGER));
        Self { ours, others }
    }

    pub fn is_scaled_by_controller(live: &Object) -> bool {
        let mut entries = live.items("metadata.managedFields").iter();
        entries.any(|entry| entry["subresource"] == "scale" && !Manager(entry).is_by_hand())
    }

    /// The latest of the others that has the field, unless we set it to the same.
    pub fn author_of(&self, difference: &Difference<'_>) -> Option<Manager<'a>> {
        let is_ours = difference.new.is_some_and(|new| !new.is_array() && !new.is_object())
            && self.ours.iter().any(|one| one.hold(&difference.path) == Hold::Exact);
        let holders = self.others.iter().filter(|one| !is_ours && one.hold(&difference.path) != Hold::None);
        holders.max_by_key(|one| one.time()).copied()
    }

    pub fn is_owned(&self, difference: &Difference<'_>) -> bool {
        self.ours.iter().chain(&self.others).any(|one| one.hold(&difference.path) != Hold::None)
    }

    /// Whether a field that is gone was taken from us. One that a webhook drops stays listed as ours.
    pub fn has_lost(&self, difference: &Difference<'_>) -> bool {
        let is_listed = self.ours.iter().any(|one| one.hold(&difference.path) == Hold::Exact);
        !self.ours.is_empty() && !is_listed
    }
}
