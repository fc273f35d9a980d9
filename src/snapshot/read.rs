//! The outcome of a read. There is no default value: what could not be read is unknown, and never absent.

use std::collections::BTreeMap;
use std::fmt;
use std::rc::Rc;

use indexmap::IndexSet;

use crate::cluster::{ApiError, ApiVerb};
use crate::manifest::Kind;
use crate::report::abridge;

#[derive(Clone, Debug)]
#[must_use]
pub enum Read<T> {
    Known(T),
    Unknown(Unknown),
}

/// What could not be read, and why.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Unknown(Rc<(Subject, Reason)>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Subject {
    pub verb: ApiVerb,
    pub kind: Kind,
    /// In the plural, as RBAC names it.
    pub resource: String,
    pub place: Place,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Place {
    Namespace(String),
    AllNamespaces,
    /// The kind has no namespaces.
    Cluster,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Reason {
    /// The next round loads it.
    NotLoaded,
    Forbidden,
    Failed(String),
}

/// The answer to a question that takes several reads.
#[derive(Clone, Debug)]
#[must_use]
pub struct Answer<T> {
    pub found: Vec<T>,
    /// Reads without which `found` cannot be relied on.
    pub unknown: Vec<Unknown>,
    /// Reads that only an unlikely arrangement would make matter. They are told to the user.
    pub not_checked: Vec<Unknown>,
}

impl<T> Read<T> {
    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Read<U> {
        match self {
            Self::Known(value) => Read::Known(change(value)),
            Self::Unknown(unknown) => Read::Unknown(unknown),
        }
    }

    /// The value, or else `None` with the reason added to `unknowns`.
    pub fn or_note(self, unknowns: &mut Vec<Unknown>) -> Option<T> {
        match self {
            Self::Known(value) => return Some(value),
            Self::Unknown(unknown) => unknowns.push(unknown),
        }
        None
    }
}

impl From<&ApiError> for Reason {
    fn from(error: &ApiError) -> Self {
        if error.is_forbidden() { Self::Forbidden } else { Self::Failed(error.to_string()) }
    }
}

/// The names of kinds, each with whether it is one that we know nothing of.
type Names<'a> = IndexSet<(bool, &'a str)>;

impl Unknown {
    pub fn new(subject: Subject, reason: Reason) -> Self {
        Self(Rc::new((subject, reason)))
    }

    pub fn subject(&self) -> &Subject {
        &self.0.0
    }

    pub fn reason(&self) -> &Reason {
        &self.0.1
    }

    pub fn is_about(&self, kind: Kind) -> bool {
        self.subject().kind == kind
    }

    /// One sentence for each reason and place, such as "you lack permission to list PVCs, pods in shop".
    pub fn sentences<'a>(unknowns: impl IntoIterator<Item = &'a Self>) -> Vec<String> {
        let mut groups = BTreeMap::<_, IndexSet<_>>::new();
        for unknown in unknowns {
            let Subject { verb, kind, resource, place } = unknown.subject();
            let name = match kind {
                Kind::PersistentVolumeClaim => "PVCs",
                Kind::PersistentVolume => "PVs",
                _ => resource,
            };
            groups.entry((unknown.reason(), *verb, place)).or_default().insert((*kind == Kind::Other, name));
        }
        let sentence = |((reason, verb, place), mut names): ((&Reason, ApiVerb, &Place), Names<'_>)| {
            // Built-in kinds first, since a cluster may have hundreds of others.
            names.sort_by_key(|(is_other, _)| *is_other);
            let what = abridge(&names.iter().map(|(_, name)| name).collect::<Vec<_>>(), 6);
            let what = match place {
                Place::Namespace(namespace) => format!("{verb} {what} in {namespace}"),
                Place::AllNamespaces => format!("{verb} {what} in all namespaces"),
                Place::Cluster => format!("{verb} {what}"),
            };
            match reason {
                Reason::Forbidden => format!("you lack permission to {what}"),
                Reason::Failed(error) => format!("the request to {what} failed: {error}"),
                Reason::NotLoaded => format!("no request was made to {what}"),
            }
        };
        groups.into_iter().map(sentence).collect()
    }

    /// "not checked: you lack permission to list PVCs in shop".
    pub fn not_checked<'a>(unknowns: impl IntoIterator<Item = &'a Self>) -> String {
        format!("not checked: {}", Self::sentences(unknowns).join("; "))
    }
}

impl fmt::Display for Unknown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Self::sentences([self]).concat())
    }
}

impl<T> Answer<T> {
    pub fn new() -> Self {
        Self { found: Vec::new(), unknown: Vec::new(), not_checked: Vec::new() }
    }

    /// Takes on what the read found, or else that it failed.
    pub fn add(&mut self, read: Read<impl IntoIterator<Item = T>>) {
        self.found.extend(read.or_note(&mut self.unknown).into_iter().flatten());
    }

    /// Takes on what `other` could not read, and gives what it found.
    pub fn absorb<U>(&mut self, other: Answer<U>) -> Vec<U> {
        self.unknown.extend(other.unknown);
        self.not_checked.extend(other.not_checked);
        other.found
    }
}
