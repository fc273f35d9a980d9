//! The values that a run keeps from an earlier revision. A file that is given again replaces what it gave before.

use super::given::Given;
use crate::plan::ValueFiles;
use crate::plan::values::{self, Values};
use crate::release::ReleaseVersion;
use crate::report::Result;

#[derive(Default)]
pub struct Earlier {
    /// To lay the given ones over.
    pub values: Values,
    /// Which file gives each value after this run.
    pub files: ValueFiles,
    /// The keys that stay although they were not given.
    pub kept: Vec<String>,
    /// Those of them with U+FFFD, which is what Helm records in place of a byte that is not UTF-8.
    pub mangled: Vec<String>,
    /// The keys that have left their file, each with that file.
    pub dropped: Vec<String>,
}

impl Earlier {
    pub fn of(version: Option<&ReleaseVersion>, given: &Given) -> Result<Self> {
        let (mut earlier, now) = (Self::default(), given.over(Values::new())?);
        if let Some(version) = version {
            earlier.values.clone_from(&version.spec.values);
            earlier.files.clone_from(&version.spec.provenance.value_files);
        }
        for name in given.layers.iter().filter_map(|layer| layer.name.as_ref()) {
            for path in earlier.files.remove(name).unwrap_or_default() {
                values::remove(&mut earlier.values, &path);
                if !is_replaced(&path, &now) {
                    earlier.dropped.push(format!("{} ({name})", path.join(".")));
                }
            }
        }
        for paths in earlier.files.values_mut() {
            paths.retain(|path| !is_replaced(path, &now));
        }
        for (index, layer) in given.layers.iter().enumerate() {
            let Some(name) = &layer.name else { continue };
            let later = given.over_from(index + 1, Values::new())?;
            let paths = values::leaves(&layer.values).into_iter().map(|(path, _)| path);
            earlier.files.entry(name.clone()).or_default().extend(paths.filter(|path| !is_replaced(path, &later)));
        }
        earlier.files.retain(|_, paths| !paths.is_empty());
        for (path, value) in values::leaves(&earlier.values) {
            if !value.is_object() && !is_replaced(&path, &now) {
                earlier.kept.push(path.join("."));
                earlier.mangled.extend(value.to_string().contains(char::REPLACEMENT_CHARACTER).then(|| path.join(".")));
            }
        }
        Ok(earlier)
    }
}

/// Whether laying `over` on a value at `path` replaces it, or a mapping that holds it.
pub fn is_replaced(path: &[String], over: &Values) -> bool {
    let mut above = (1..path.len()).filter_map(|length| values::at(over, &path[..length]));
    values::at(over, path).is_some() || above.any(|above| !above.is_object())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::plan::Bundle;
    use crate::plan::values::Typing;
    use crate::source::given::Layer;

    /// The values after each run, of some files and a `--set`. A file named `-` is a pipe.
    fn after(runs: &[(&[(&str, Value)], &str)]) -> Value {
        let mut last = None;
        for (files, set) in runs {
            let layer = |(name, values): &(&str, Value)| Layer {
                name: Some(name.to_string()).filter(|name| name != "-"),
                values: values.as_object().unwrap().clone(),
            };
            let assignments = values::assignments(set, Typing::Guess).unwrap();
            let given = Given { layers: files.iter().map(layer).collect(), assignments };
            let (earlier, mut bundle) = (Earlier::of(last.as_ref(), &given).unwrap(), Bundle::fixture(""));
            (bundle.values, bundle.provenance.value_files) = (given.over(earlier.values).unwrap(), earlier.files);
            last = Some(ReleaseVersion::draft(&bundle));
        }
        last.unwrap().spec.values.clone().into()
    }

    #[test]
    fn a_key_goes_only_with_the_file_that_last_gave_it() {
        let (full, empty) = (|name| (name, json!({"db": {"debug": true}})), |name| (name, json!({})));
        assert_eq!(after(&[(&[full("a")], "n=1"), (&[], "m=2"), (&[empty("a")], "")]), json!({"n": 1, "m": 2}));
        for runs in [
            [(&[full("a")][..], ""), (&[empty("b")], "")],
            [(&[full("-")], ""), (&[empty("-")], "")],
            [(&[full("a")], "db.debug=true"), (&[empty("a")], "")],
            [(&[full("a"), full("b")], ""), (&[empty("a")], "")],
            [(&[full("a"), full("b")], ""), (&[full("a"), empty("b")], "")],
        ] {
            assert_eq!(after(&runs), json!({"db": {"debug": true}}), "{runs:?}");
        }
    }
}
