//! The flags that lift a guard. Each guard declares its own.

use std::collections::BTreeSet;

#[derive(Clone, Copy, Debug)]
pub struct Flag {
    /// Without the dashes in front.
    pub name: &'static str,
    pub help: &'static str,
    pub requires: Option<&'static Flag>,
    pub conflicts_with: Option<&'static Flag>,
}

/// The flags that were given.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Permissions(BTreeSet<&'static str>);

impl Flag {
    pub const fn new(name: &'static str, help: &'static str) -> Self {
        Self { name, help, requires: None, conflicts_with: None }
    }
}

impl Permissions {
    pub fn has(&self, flag: &Flag) -> bool {
        self.0.contains(flag.name)
    }

    #[must_use]
    pub fn with(mut self, flag: &Flag, is_given: bool) -> Self {
        _ = if is_given { self.0.insert(flag.name) } else { self.0.remove(flag.name) };
        self
    }
}
