//! Hands values to Helm, which does the merging: copies of the files, and the `--set` flags as they were typed.

use std::ffi::OsString;
use std::path::Path;

use itertools::Itertools;
use serde_json::{Value, json};

use super::disk::{is_lasting, location, read_bytes};
use super::earlier::Earlier;
use super::given::{Given, Layer, each_file, relative_name, values_text};
use super::integers::{Integers, in_set_syntax};
use super::sops::SopsFormat;
use super::tool::Tool;
use super::{GivenValues, Scratch};
use crate::manifest::{self, Fields, Secrets, yaml};
use crate::plan::values::{self, Assignment, Reading, Typing, Values};
use crate::release::ReleaseVersion;
use crate::report::{Failure, Location, Result, abridge};

/// Helm 4.2 drops a last line with no line end whose length is a multiple of this.
const HELM_BUFFER: usize = 4096;

/// Who decides what stays of the earlier values.
#[derive(Clone, Debug, Default)]
pub enum Reuse {
    /// All stay, unless `--reset-values` is given or they have left their file.
    #[default]
    Native,
    /// Helm does, given these flags of its own.
    Helm(Vec<String>),
}

pub struct ValuesInput<'a> {
    pub flags: &'a GivenValues,
    pub reuse: &'a Reuse,
    /// The revision that has the earlier values.
    pub base: Option<&'a ReleaseVersion>,
    /// The values that a plan gives the chart, with the name of its file. They count as the first file.
    pub planned: Option<(&'a str, Values)>,
    /// The folder of the plan, or else of the chart.
    pub home: &'a Path,
    pub scratch: &'a Scratch,
    pub secrets: &'a Secrets,
}

pub struct ChartValues {
    pub real: Handover,
    /// With each decrypted value altered, if there is any.
    pub altered: Option<Handover>,
    /// Those of this run.
    pub given: Values,
    pub earlier: Earlier,
    pub integers: Integers,
    /// For Helm's messages. Any value may be a secret, until the chart has shown where it goes.
    pub all: Secrets,
}

/// The values as Helm gets them.
pub struct Handover {
    pub for_upgrade: Vec<OsString>,
    /// `helm template` knows no earlier revision.
    pub for_template: Vec<OsString>,
    /// What Helm is to find in its record of the earlier revision: the given values, and the chart's.
    pub config: Value,
    pub defaults: Value,
}

impl ValuesInput<'_> {
    pub async fn prepare(&self) -> Result<ChartValues> {
        let (mut layers, mut files) = (Vec::new(), Vec::new());
        if let Some((name, values)) = &self.planned {
            files.push(self.written(&values.clone().into())?);
            layers.push(Layer { name: Some((*name).to_owned()), values: values.clone() });
        }
        for path in &self.flags.files {
            let (file, values) = self.values_file(path).await?;
            layers.push(Layer { name: relative_name(path, self.home), values });
            files.push(file);
        }
        let (all, mut assignments) = (Secrets::default(), Vec::new());
        for read in self.flags.assignments(for_masking) {
            match (read, self.reuse) {
                (Ok(more), _) => assignments.extend(more),
                (Err(failure), Reuse::Native) => return Err(failure),
                // Helm may take it, and quotes it if not.
                (Err(_), Reuse::Helm(_)) => self.typed().for_each(|(_, text)| all.add(text)),
            }
        }
        let given = Given { layers, assignments };
        let (now, is_native) = (given.over(Values::new())?, matches!(self.reuse, Reuse::Native));
        // Under the prefix this only tells which file gave a value. Helm keeps all if it is given none.
        let is_kept = !self.flags.reset || !is_native && now.is_empty();
        let mut earlier = Earlier::of(self.base.filter(|_| is_kept), &given)?;
        let integers = Integers::of(self.base.filter(|_| is_native), &earlier.values, &given, &self.flags.set);
        if !is_native {
            (earlier.kept, earlier.dropped) = Default::default();
        } else if !earlier.mangled.is_empty() {
            let keys = abridge(&earlier.mangled, 6);
            return Err(Failure::usage(format!("cannot keep {keys}: a record does not hold bytes that are not UTF-8"))
                .hint("give each again with --set-file, or forget all earlier values with --reset-values"));
        }
        let layers = given.layers.iter().map(|layer| &layer.values);
        for values in layers.chain(self.base.map(|base| &base.spec.values)).chain([&now]) {
            all.add_all_values(values);
        }

        let sets: Vec<_> = integers.arguments().chain(self.sets()?).map(OsString::from).collect();
        // Helm's --set fails where it meets an earlier value of another type, so its way is cleared.
        let cleared = given.assignments.iter().map(|it| Assignment { path: it.path.clone(), value: Value::Null });
        let kept = match earlier.values.is_empty() {
            true => Value::Null,
            false => values::assign(earlier.values.clone(), &cleared.collect_vec())?.into(),
        };
        let real = self.handover(&kept, files.clone(), &sets, Value::clone)?;
        let altered = |value: &Value| self.secrets.altered("", value);
        let mut has_secrets = self.base.is_some_and(|base| altered(&base.spec.values.clone().into()).is_some());
        for (file, layer) in files.iter_mut().zip(&given.layers) {
            if let Some(values) = altered(&layer.values.clone().into()) {
                (*file, has_secrets) = (self.written(&values)?, true);
            }
        }
        let alter = |value: &Value| altered(value).unwrap_or_else(|| value.clone());
        let altered = has_secrets.then(|| self.handover(&kept, files, &sets, alter)).transpose()?;
        Ok(ChartValues { real, altered, given: now, earlier, integers, all })
    }

    /// `pass` is applied to the values of the earlier revision.
    fn handover(
        &self,
        kept: &Value,
        files: Vec<OsString>,
        sets: &[OsString],
        pass: impl Fn(&Value) -> Value,
    ) -> Result<Handover> {
        let flagged = |file| ["--values".into(), file];
        let given: Vec<_> = files.into_iter().flat_map(flagged).chain(sets.iter().cloned()).collect();
        let kept = (!kept.is_null()).then(|| self.written(&pass(kept))).transpose()?;
        let for_template: Vec<_> = kept.into_iter().flat_map(flagged).chain(given.clone()).collect();
        let (for_upgrade, base) = match self.reuse {
            Reuse::Native => (for_template.iter().cloned().chain(["--reset-values".into()]).collect(), None),
            Reuse::Helm(flags) => (given.into_iter().chain(flags.iter().map(OsString::from)).collect(), self.base),
        };
        let config = pass(&json!(base.map(|base| &base.spec.values)));
        Ok(Handover {
            for_upgrade,
            for_template,
            config,
            defaults: pass(&json!(base.and_then(|it| it.chart_values()))),
        })
    }

    fn written(&self, values: &Value) -> Result<OsString> {
        Ok(self.scratch.write_secret(yaml::to_string(values))?.into())
    }

    fn typed(&self) -> impl Iterator<Item = (&str, &String)> {
        let GivenValues { set, set_string, set_json, set_literal, .. } = self.flags;
        let flags = [("set", set), ("set-string", set_string), ("set-json", set_json), ("set-literal", set_literal)];
        flags.into_iter().flat_map(|(flag, texts)| texts.iter().map(move |text| (flag, text)))
    }

    /// Helm runs more than once, so it gets a copy of what a pipe gives to `--set-file`.
    fn sets(&self) -> Result<Vec<String>> {
        let mut sets: Vec<_> = self.typed().map(|(flag, text)| format!("--{flag}={text}")).collect();
        let name_for_helm = |path: &Path| {
            let is_readable = is_url(path) || is_lasting(path);
            let name = if is_readable { path.to_owned() } else { self.scratch.write_secret(read_bytes(path)?)? };
            Ok(name.to_string_lossy().replace('\\', "\\\\").replace(',', "\\,").into())
        };
        for text in &self.flags.set_file {
            for Assignment { path, value } in values::assignments(text, Typing::Text)? {
                let names = match each_file(value, &name_for_helm)? {
                    Value::Array(names) => format!("{{{}}}", names.iter().map(Fields::unquoted).join(",")),
                    name => name.unquoted(),
                };
                sets.push(format!("--set-file={}={names}", in_set_syntax(&path)));
            }
        }
        Ok(sets)
    }

    /// What to pass to Helm for a `--values` argument, and what it holds.
    async fn values_file(&self, path: &Path) -> Result<(OsString, Values)> {
        if is_url(path) {
            return Ok((path.into(), read_by_helm(path, self.scratch).await?));
        }
        let text = values_text(path, self.secrets)?;
        let last_line = text.rsplit('\n').next().unwrap_or_default();
        let ending = if !last_line.is_empty() && last_line.len() % HELM_BUFFER == 0 { "\n" } else { "" };
        // A copy, as Helm reads neither our pipes nor every encoding that we do.
        let copy = self.scratch.write_secret(format!("{text}{ending}"))?;
        let values = match values::from_file(&text, &location(path), Reading::Helm) {
            Ok(values) => values,
            // Helm has the last word on what a chart's values may look like.
            Err(failure) => read_by_helm(&copy, self.scratch).await.map_err(|_| failure)?,
        };
        Ok((copy.into(), values))
    }
}

pub fn is_url(path: &Path) -> bool {
    path.to_string_lossy().contains("://") && !path.exists()
}

/// Helm reads the bytes of `--set-file` itself.
fn for_masking(path: &Path) -> Result<Value> {
    Ok(if is_url(path) { Value::Null } else { String::from_utf8_lossy(&read_bytes(path)?).into() })
}

/// Has Helm fetch and read a values file, through a chart that only prints it.
pub async fn read_by_helm(file: &Path, scratch: &Scratch) -> Result<Values> {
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
    if SopsFormat::of(&json, &file).is_some() {
        return Err(Failure::input(&file, "the file is encrypted with SOPS, and only a local file can be decrypted")
            .hint("download the file, and pass its path to --values"));
    }
    values::from_file(&manifest::decode(json.as_bytes(), &file)?, &file, Reading::Helm)
}
