//! How objects stand, in the form that a wait reports them in.

use super::event::ObjectStatus;
use crate::health::Health;

/// Each object is given by its name, with its health and the end of its log.
pub fn statuses(judged: impl Iterator<Item = (String, Health, Vec<String>)>) -> Vec<ObjectStatus> {
    judged.map(|(name, health, log)| ObjectStatus::new(name, health, log)).collect()
}
