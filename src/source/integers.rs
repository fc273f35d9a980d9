//! Keeps an integer an integer. Helm reads every number in a file as a float, and only `--set` gives it an integer. So
//! the record notes which numbers those are, and a run that keeps them sets them again.

use serde_json::Value;

use super::earlier::is_replaced;
use super::given::Given;
use crate::plan::values::{self, Assignment, Typing, ValueSegment, Values};
use crate::release::ReleaseVersion;

/// A key of ours in Helm's record. Helm ignores it, and drops it when it writes the record again.
const INTEGERS: &str = "kubectl_lifecycle_integers";
/// Go prints a float from here on with an exponent.
const EXPONENT_FROM: u64 = 1_000_000;

type ValuePath = Vec<ValueSegment>;

pub struct Integers {
    kept: Vec<(ValuePath, i64)>,
    given: Vec<ValuePath>,
}

impl Integers {
    /// `kept` are those values of the `earlier` version that the run starts from, and `set` the arguments of `--set`.
    pub fn of(earlier: Option<&ReleaseVersion>, kept: &Values, given: &Given, set: &[String]) -> Self {
        let is_given = |path: &ValuePath| {
            given.layers.iter().any(|layer| is_replaced(&keys(path), &layer.values))
                || given.assignments.iter().any(|other| other.path.starts_with(path) || path.starts_with(&other.path))
        };
        let (kept, paths) = (Value::from(kept.clone()), earlier.map(recorded_integers).unwrap_or_default());
        let paths = paths.into_iter().filter(|path| !is_given(path));
        let set = set.iter().flat_map(|text| values::assignments(text, Typing::Guess)).flatten();
        Self {
            kept: paths.filter_map(|path| value_at(&kept, &path)?.as_i64().map(|number| (path, number))).collect(),
            given: set.flat_map(|Assignment { path, value }| integers_in(&value, &path)).map(|it| it.0).collect(),
        }
    }

    pub fn arguments(&self) -> impl Iterator<Item = String> {
        self.kept.iter().map(|(path, number)| format!("--set={}={number}", in_set_syntax(path)))
    }

    /// For a record that Helm made from these values.
    pub fn note_in(&self, record: &mut Value) {
        let has_numbers = record.get("config").is_some_and(|config| !integers_in(config, &[]).is_empty());
        if let Some(fields) = record.as_object_mut().filter(|_| has_numbers) {
            let paths: Vec<_> = self.kept.iter().map(|(path, _)| path).chain(&self.given).collect();
            fields.insert(INTEGERS.into(), serde_json::json!(paths));
        }
    }
}

/// With no note, a number that would print differently as a float was an integer, unless it was printed as a float.
fn recorded_integers(version: &ReleaseVersion) -> Vec<ValuePath> {
    let noted = version.helm_fields.get(INTEGERS).and_then(|paths| serde_json::from_value(paths.clone()).ok());
    noted.unwrap_or_else(|| {
        let hooks = || version.spec.hooks.iter().map(|hook| &hook.manifest);
        let was_printed = |text: &str| hooks().chain([&version.spec.manifest]).any(|manifest| manifest.contains(text));
        let found = integers_in(&version.spec.values.clone().into(), &[]).into_iter();
        let found =
            found.filter(|(_, number)| number.unsigned_abs() >= EXPONENT_FROM && !was_printed(&as_float(*number)));
        found.map(|(path, _)| path).filter(|path| !path.contains(&ValueSegment::Key(String::new()))).collect()
    })
}

/// As Go prints a large float: `2.0240131e+07`.
fn as_float(number: i64) -> String {
    let text = format!("{:e}", number as f64);
    text.split_once('e').map_or_else(|| text.clone(), |(digits, exponent)| format!("{digits}e+{exponent:0>2}"))
}

fn integers_in(value: &Value, path: &[ValueSegment]) -> Vec<(ValuePath, i64)> {
    let below = |segment, inner| integers_in(inner, &[path, &[segment]].concat());
    match value {
        Value::Object(fields) => {
            fields.iter().flat_map(|(key, field)| below(ValueSegment::Key(key.clone()), field)).collect()
        }
        Value::Array(items) => {
            items.iter().enumerate().flat_map(|(at, item)| below(ValueSegment::Index(at), item)).collect()
        }
        other => other.as_i64().map(|number| (path.to_vec(), number)).into_iter().collect(),
    }
}

fn value_at<'a>(root: &'a Value, path: &[ValueSegment]) -> Option<&'a Value> {
    path.iter().try_fold(root, |value, segment| match segment {
        ValueSegment::Key(key) => value.get(key),
        ValueSegment::Index(index) => value.get(index),
    })
}

/// The keys before the first list.
fn keys(path: &[ValueSegment]) -> Vec<String> {
    path.iter()
        .map_while(|segment| if let ValueSegment::Key(key) = segment { Some(key.clone()) } else { None })
        .collect()
}

pub fn in_set_syntax(path: &[ValueSegment]) -> String {
    let escaped = |c: char| "\\.,=[".contains(c).then_some('\\').into_iter().chain([c]);
    let text = path.iter().map(|segment| match segment {
        ValueSegment::Key(key) => format!(".{}", key.chars().flat_map(escaped).collect::<String>()),
        ValueSegment::Index(index) => format!("[{index}]"),
    });
    text.collect::<String>().chars().skip(1).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_float_prints_as_in_go() {
        assert_eq!([20_240_131, 1_000_000, -12_000_000_000].map(as_float), ["2.0240131e+07", "1e+06", "-1.2e+10"]);
    }

    proptest! {
        #[test]
        fn a_path_reads_back_the_same(first in r"[a.,=\[\]\\{ é]{1,6}", index in 0..9_usize, last in r"[b.,=\[\\]{1,6}") {
            let path = vec![ValueSegment::Key(first), ValueSegment::Index(index), ValueSegment::Key(last)];
            let read = values::assignments(&format!("{}=1", in_set_syntax(&path)), Typing::Guess).unwrap();
            prop_assert_eq!(read, [Assignment { path, value: 1.into() }]);
        }
    }
}
