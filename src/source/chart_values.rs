//! Hands values to Helm so that each keeps its type and its bytes, and no secret is on the command line.
//!
//! Helm reads every number in a file as a float, and only `--set` gives it an integer. So all values go in files, and
//! the integers are then set again. The record notes which those are, since its JSON cannot tell.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::disk::read_input;
use super::given::is_replaced;
use super::tool::Tool;
use super::{GivenValues, Scratch};
use crate::manifest::{self, Mask, is_secret_key, yaml};
use crate::plan::values::{self, Assignment, Reading, ValueSegment, Values};
use crate::release::ReleaseVersion;
use crate::report::{Failure, Location, Result};

/// A key of ours in Helm's record. Helm ignores it, and drops it when it writes the record again.
const INTEGERS: &str = "kubectl_lifecycle_integers";
/// Go prints a float from here on with an exponent.
const EXPONENT_FROM: u64 = 1_000_000;
/// A smaller number is no secret, whatever its key.
const SMALLEST_SECRET: u64 = 1000;
/// Helm 4.2 drops a last line with no line end whose length is a multiple of this.
const HELM_BUFFER: usize = 4096;

type ValuePath = Vec<ValueSegment>;

pub struct ChartValues {
    pub arguments: Vec<OsString>,
    /// What was given for this run, without the earlier values.
    pub given: Values,
    /// Any of the values may be a secret, until the chart has shown where they go.
    pub mask: Mask,
    integers: Vec<ValuePath>,
}

impl ChartValues {
    pub async fn prepare(earlier: Option<&ReleaseVersion>, flags: &GivenValues, scratch: &Scratch) -> Result<Self> {
        let mut all = earlier.map(|version| version.spec.values.clone()).unwrap_or_default();
        let mut integers = earlier.map(recorded_integers).unwrap_or_default();
        let (mut given, mut files, mut mask) = (Values::new(), Vec::new(), Mask::default());
        mask.add_values(&all);
        files.extend(write(scratch, "earlier.yaml", &all)?);
        for (index, path) in flags.files.iter().enumerate() {
            let (file, layer) = values_file(path, scratch, &format!("values-{index}.yaml")).await?;
            integers.retain(|path| !is_replaced(&keys(path), &layer));
            mask.add_values(&layer);
            values::merge(&mut all, layer.clone());
            values::merge(&mut given, layer);
            files.push(file);
        }

        let mut assignments = flags.json_assignments()?;
        // Helm reads these numbers as floats too.
        integers.retain(|other| {
            !assignments.iter().any(|Assignment { path, .. }| other.starts_with(path) || path.starts_with(other))
        });
        let of_json = assignments.len();
        assignments.extend(flags.assignments()?);
        for Assignment { path, value } in assignments.iter_mut().skip(of_json) {
            if value.as_array().is_some_and(Vec::is_empty) {
                // That is how Helm reads `{}`.
                *value = Value::from([""]);
            }
            integers.retain(|other| !other.starts_with(path) && !path.starts_with(other));
            integers.extend(integers_in(value, path).into_iter().map(|(path, _)| path));
        }
        let given = values::assign(given, &assignments)?;
        let all = Value::Object(values::assign(all, &assignments)?);
        let numbers = integers.into_iter().filter_map(|path| Some((value_at(&all, &path)?.as_i64()?, path)));
        let (secret, public): (Vec<_>, Vec<_>) = numbers.partition(|(number, path)| {
            number.unsigned_abs() >= SMALLEST_SECRET && keys(path).last().is_some_and(|key| is_secret_key(key))
        });
        // As text it prints as the integer would, and can go in a file.
        let as_text = secret.into_iter().map(|(number, path)| Assignment { path, value: number.to_string().into() });
        let as_text: Vec<_> = as_text.collect();

        // A list in a file replaces the one below it, so a list with an assigned item goes whole.
        let whole = |assignment: &Assignment| {
            let path: ValuePath = keys(&assignment.path).into_iter().map(ValueSegment::Key).collect();
            Some(Assignment { value: value_at(&all, &path)?.clone(), path })
        };
        let top: Vec<_> = assignments.iter().chain(&as_text).filter_map(whole).collect();
        let top = values::assign(values::assign(Values::new(), &top)?, &as_text)?;
        mask.add_values(&top);
        files.extend(write(scratch, "set.yaml", &top)?);

        let files = files.into_iter().flat_map(|file| ["--values".into(), file.into()]);
        let sets = public.iter().map(|(number, path)| format!("--set={}={number}", in_set_syntax(path)).into());
        let arguments = files.chain(sets).collect();
        Ok(Self { arguments, given, mask, integers: public.into_iter().map(|(_, path)| path).collect() })
    }

    /// Notes in a record that Helm made from these values which of its numbers are integers.
    pub fn note_in(&self, record: &mut Value) {
        let has_numbers = record.get("config").is_some_and(|config| !integers_in(config, &[]).is_empty());
        if let Some(fields) = record.as_object_mut().filter(|_| has_numbers) {
            fields.insert(INTEGERS.into(), serde_json::json!(self.integers));
        }
    }
}

/// As YAML, since Helm reads even JSON as that, and would refuse or alter the characters that JSON leaves unescaped.
fn write(scratch: &Scratch, name: &str, values: &Values) -> Result<Option<PathBuf>> {
    (!values.is_empty()).then(|| scratch.write_secret(name, &yaml::to_string(&values.clone().into()))).transpose()
}

/// What to pass to Helm for a `--values` argument, and what it holds.
async fn values_file(path: &Path, scratch: &Scratch, name: &str) -> Result<(PathBuf, Values)> {
    if path.to_string_lossy().contains("://") && !path.exists() {
        return Ok((path.to_owned(), read_by_helm(path, scratch).await?));
    }
    let text = read_input(path)?;
    let last_line = text.rsplit('\n').next().unwrap_or_default();
    let ending = if !last_line.is_empty() && last_line.len() % HELM_BUFFER == 0 { "\n" } else { "" };
    // A copy, as Helm reads neither our pipes nor every encoding that we do.
    let copy = scratch.write_secret(name, &format!("{text}{ending}"))?;
    let layer = match values::from_file(&text, &Location::file(path.display().to_string()), Reading::Helm) {
        Ok(layer) => layer,
        // Helm has the last word on what a chart's values may look like.
        Err(failure) => read_by_helm(&copy, scratch).await.map_err(|_| failure)?,
    };
    Ok((copy, layer))
}

/// Has Helm fetch and read a values file, through a chart that only prints it.
async fn read_by_helm(file: &Path, scratch: &Scratch) -> Result<Values> {
    let folder = scratch.path().join("echo");
    std::fs::create_dir_all(folder.join("templates")).map_err(|error| Failure::failed(error.to_string()))?;
    scratch.write("echo/Chart.yaml", "{apiVersion: v2, name: echo, version: 1.0.0}\n")?;
    scratch.write("echo/templates/values.yaml", "values: {{ toJson .Values | b64enc | quote }}\n")?;
    let mut command = Tool::HELM.command();
    command.arg("template").arg(folder).arg("--values").arg(file);
    let output = Tool::HELM.run(command, "read a values file").await?;
    let read = || {
        use base64::prelude::*;
        let encoded = output.stdout.lines().find_map(|line| line.strip_prefix("values: "))?.trim_matches('"');
        String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()
    };
    let file = Location::file(file.display().to_string());
    let json = read().ok_or_else(|| {
        Failure::input(&file, "helm did not print these values")
            .hint("download the file, and pass its path to --values")
    })?;
    if super::sops::is_encrypted(&json) {
        return Err(Failure::input(&file, "the file is encrypted with SOPS, and only a local file can be decrypted")
            .hint("download the file, and pass its path to --values"));
    }
    values::from_file(&manifest::decode(json.as_bytes(), &file)?, &file, Reading::Helm)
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

fn in_set_syntax(path: &[ValueSegment]) -> String {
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
    use crate::plan::values::Typing;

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
