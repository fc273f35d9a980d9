//! The list of releases.

use std::rc::Rc;
use std::time::Instant;

use super::keys::Motion;
use crate::doctor::Reach;
use crate::doctor::checkup::live::Assessment;
use crate::report::Failure;

#[derive(Default)]
pub struct ReleaseList {
    /// The unhealthy first. `None` until the records have been read.
    pub all: Option<Vec<Rc<Assessment>>>,
    pub not_checked: Vec<String>,
    /// Why the last read failed.
    pub failure: Option<Failure>,
    pub reading_since: Option<Instant>,
    pub filter: String,
    /// Until the user moves it, the cursor stays on the first row, and so on whatever is worst.
    chosen: Option<Reach>,
}

impl ReleaseList {
    pub fn set(&mut self, mut all: Vec<Rc<Assessment>>) {
        all.sort_by_cached_key(|one| (one.verdict, one.release().map(|id| (id.namespace.clone(), id.name.clone()))));
        crate::ui::stack::session::group(&mut all);
        self.all = Some(all);
    }

    /// Those that have every word of the filter in their name, namespace, stack, status, health or cause.
    pub fn rows(&self) -> Vec<&Rc<Assessment>> {
        let filter = self.filter.to_lowercase();
        let passes = |one: &&Rc<Assessment>| {
            let name = one.release().map(|id| format!("{}/{}", id.namespace, id.name)).unwrap_or_default();
            let status = one.history.as_ref().and_then(|history| Some(history.latest()?.code.to_string()));
            let health = crate::ui::tree::verdict(one.verdict, crate::ui::Style::default());
            let stack = crate::ui::stack::session::title(one);
            let text = format!("{name} {stack} {} {health} {}", status.unwrap_or_default(), one.cause).to_lowercase();
            filter.split_whitespace().all(|word| text.contains(word))
        };
        self.all.iter().flatten().filter(|one| filter.is_empty() || passes(one)).collect()
    }

    pub fn cursor(&self) -> usize {
        self.rows().iter().position(|one| Some(&one.subject) == self.chosen.as_ref()).unwrap_or(0)
    }

    pub fn step(&mut self, motion: Motion, page: usize) {
        let rows = self.rows();
        self.chosen = rows.get(motion.applied(self.cursor(), rows.len(), page)).map(|one| one.subject.clone());
    }

    pub fn selected(&self) -> Option<Rc<Assessment>> {
        self.rows().get(self.cursor()).copied().cloned()
    }
}
