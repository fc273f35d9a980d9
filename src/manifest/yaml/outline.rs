//! The line of every key and item of a YAML or JSON document, for error messages.

use std::collections::HashMap;

use granit_parser::Event;

use crate::report::Location;

/// Lines by path, where a path reads `manifest_plan.init[0].action`.
#[derive(Debug, Default)]
pub struct YamlOutline(HashMap<String, usize>);

enum Parent {
    Sequence { path: String, next: usize },
    Mapping { path: String, value_path: Option<String> },
}

impl YamlOutline {
    /// Covers as much of the text as parses.
    pub fn of(text: &str) -> Self {
        let (mut lines, mut parents) = (HashMap::new(), Vec::new());
        for (event, span) in super::parser(text).map_while(Result::ok) {
            if matches!(event, Event::SequenceEnd | Event::MappingEnd) {
                parents.pop();
            }
            if !event.is_node() {
                continue;
            }
            let path = match parents.last_mut() {
                None => String::new(),
                Some(Parent::Sequence { path, next }) => {
                    *next += 1;
                    format!("{path}[{}]", *next - 1)
                }
                Some(Parent::Mapping { path, value_path }) => value_path.take().unwrap_or_else(|| {
                    let key = event.scalar().map_or("", |(key, _)| key);
                    value_path.insert(if path.is_empty() { key.into() } else { format!("{path}.{key}") }).clone()
                }),
            };
            lines.entry(path.clone()).or_insert(span.start.line());
            match event {
                Event::SequenceStart(..) => parents.push(Parent::Sequence { path, next: 0 }),
                Event::MappingStart(..) => parents.push(Parent::Mapping { path, value_path: None }),
                _ => {}
            }
        }
        Self(lines)
    }

    pub fn has(&self, path: &str) -> bool {
        self.0.contains_key(path)
    }

    pub fn locate(&self, file: &Location, path: &str) -> Location {
        self.line(path).map_or_else(|| file.clone(), |line| file.at(line))
    }

    /// The line of `path`, or of its nearest ancestor that the text has.
    fn line(&self, path: &str) -> Option<usize> {
        let ancestors = std::iter::successors(Some(path), |path| path.rfind(['.', '[']).map(|end| &path[..end]));
        ancestors.chain([""]).find_map(|path| self.0.get(path).copied())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_keys_items_and_the_nearest_ancestor() {
        let outline = YamlOutline::of("a:\n  - x: 1\n  - x: 2\n    z:\n      - 3\n");
        let lines = ["a", "a[1]", "a[1].z", "a[1].z[0]", "a[1].missing"].map(|path| outline.line(path));
        assert_eq!(lines, [1, 3, 4, 5, 3].map(Some));
    }
}
