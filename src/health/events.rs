//! Finding the events of an object, and choosing those worth showing.

use jiff::Timestamp;

use super::trouble::one_line;
use super::{Health, Surroundings};
use crate::manifest::{Fields, Object};

const MOST_SHOWN: usize = 3;

/// The events of this very object, and not of an earlier one with its name.
pub fn about<'a>(object: &Object, around: &Surroundings<'a>) -> impl Iterator<Item = &'a Object> {
    around.events.iter().filter(|event| event.filled("involvedObject.uid") == Some(object.uid()))
}

/// Whether an event can bear on a verdict. Most are a pod's routine, and need not be kept.
pub fn is_telling(event: &Object) -> bool {
    is_warning(event) || is_image_pull(event) || event.text("involvedObject.kind") != "Pod"
}

/// A pull starts only once the pod's volumes and network are in place.
pub fn is_image_pull(event: &Object) -> bool {
    event.text("reason") == "Pulling"
}

pub fn is_warning(event: &Object) -> bool {
    event.text("type") == "Warning"
}

/// Reporters differ in which of these fields they fill.
pub fn last_seen(event: &Object) -> Option<Timestamp> {
    let fields = ["series.lastObservedTime", "lastTimestamp", "eventTime", "metadata.creationTimestamp"];
    fields.into_iter().find_map(|field| event.time(field))
}

pub fn latest<'a>(events: impl IntoIterator<Item = &'a Object>) -> Option<&'a Object> {
    events.into_iter().max_by_key(|event| (last_seen(event), event.name()))
}

pub fn message(event: &Object) -> &str {
    let message = event.text("message").trim();
    let message = message.strip_prefix("(combined from similar events): ").unwrap_or(message);
    ["Error creating: ", "Error: "].iter().find_map(|prefix| message.strip_prefix(prefix)).unwrap_or(message)
}

impl Health {
    /// Adds the latest warning of each reason among `events`, unless the cause already says it.
    pub(super) fn with_events<'a>(mut self, events: impl IntoIterator<Item = &'a Object>) -> Self {
        let cause = self.cause.as_deref().unwrap_or_default();
        let mut warnings: Vec<_> = events.into_iter().filter(|event| is_warning(event)).collect();
        warnings.sort_by_key(|event| std::cmp::Reverse((last_seen(event), event.name())));
        let mut reasons = std::collections::HashSet::new();
        warnings.retain(|event| reasons.insert(event.text("reason")) && !cause.contains(&one_line(message(event))));
        let line = |event: &&Object| one_line(&format!("{}: {}", event.text("reason"), message(event)));
        self.events = warnings.iter().take(MOST_SHOWN).rev().map(line).collect();
        self
    }
}

#[cfg(test)]
mod tests {
    use super::super::fixtures::{health, warning};

    const WIDGET: &str = "{apiVersion: example.com/v1, kind: Widget, metadata: {name: w, uid: w},
        status: {conditions: [{type: Ready, status: 'False', message: no licence}]}}";

    #[test]
    fn shows_the_three_latest_reasons_oldest_first() {
        let events = [("A", 1), ("B", 2), ("C", 3), ("D", 4), ("B", 5)]
            .map(|(reason, second)| warning("w", reason, &format!("at {second}"), second));
        assert_eq!(health(WIDGET, &events).events, ["C: at 3", "D: at 4", "B: at 5"]);
    }

    #[test]
    fn leaves_out_the_cause_and_the_events_of_a_namesake() {
        let events = [warning("w", "Denied", "no licence", 1), warning("earlier-w", "Broken", "long ago", 1)];
        assert!(health(WIDGET, &events).events.is_empty());
    }

    #[test]
    fn a_long_message_becomes_one_short_line() {
        let shown = health(WIDGET, &[warning("w", "Panic", &"é\n".repeat(900), 1)]).events.remove(0);
        assert!(shown.starts_with("Panic: é é") && shown.ends_with('…') && shown.chars().count() == 401, "{shown}");
    }
}
