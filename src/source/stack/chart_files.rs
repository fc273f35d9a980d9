//! What a chart's files and values say of its rendering, before Helm is asked for one.

use std::io::{self, Read};
use std::path::Path;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::plan::values::Values;
use crate::release::digest;
use crate::source::{Located, SourceInput};

const MAX_DEPTH: usize = 16;
const MAX_UNPACKED: u64 = 64 << 20;

/// What the templates may ask the cluster. Ordered from the least.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Asks {
    #[default]
    Nothing,
    Capabilities,
    Objects,
}

/// A saved preview stores this in its serialized form.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ChartInput {
    /// Of a chart's files and values, or of a plan's programs. `None` if there are none, or a chart's could not be read.
    pub digest: Option<String>,
    pub asks: Asks,
}

impl Located {
    /// A chart that turns out to ask nothing of the cluster is from then on rendered without it.
    pub fn read_chart(&mut self) -> ChartInput {
        let chart = match &self.input {
            SourceInput::Chart(chart) => chart,
            SourceInput::Plan { folder, .. } => return programs_in(&folder.root.join("actions")),
            // Its chart is fetched only when it is rendered.
            SourceInput::ChartPlan(_) => return ChartInput { digest: None, asks: Asks::Objects },
            _ => return ChartInput::default(),
        };
        let given = self.given.read(chart.home(), &self.secrets);
        let values =
            given.and_then(|given| given.over(Values::new())).map(|all| serde_json::Value::from(all).to_string());
        let mut seen = ChartScan::default();
        let input = match (values, seen.visit(&chart.path, Path::new(""))) {
            (Ok(values), Ok(())) => ChartInput {
                asks: seen.asks.max(asks_of(values.as_bytes())),
                digest: Some(digest((seen.digests + &values).as_bytes(), 32)),
            },
            // Helm reports the fault, or can read what we cannot.
            _ => ChartInput { digest: None, asks: Asks::Objects },
        };
        self.helm.needs_no_cluster = input.asks == Asks::Nothing && !seen.limits_version;
        // A post-renderer may read anything, so only running it tells what it gives.
        ChartInput { digest: input.digest.filter(|_| self.helm.post_renderer.is_none()), ..input }
    }
}

/// No record holds a plan's programs, so only a digest can tell that one was edited.
fn programs_in(actions: &Path) -> ChartInput {
    let is_program = |path: &Path| path.is_file() && !path.extension().is_some_and(|it| it == "yaml" || it == "yml");
    if !std::fs::read_dir(actions).into_iter().flatten().flatten().any(|entry| is_program(&entry.path())) {
        return ChartInput::default();
    }
    let mut seen = ChartScan::default();
    // What cannot be read is never taken to be the same.
    let digests =
        seen.visit(actions, Path::new("")).map_or_else(|_| jiff::Timestamp::now().to_string(), |()| seen.digests);
    ChartInput { digest: Some(digest(digests.as_bytes(), 32)), asks: Asks::Nothing }
}

#[derive(Default)]
struct ChartScan {
    digests: String,
    asks: Asks,
    /// Whether it names the versions of Kubernetes that it works on.
    limits_version: bool,
}

impl ChartScan {
    /// `inside` is its path within the chart.
    fn visit(&mut self, path: &Path, inside: &Path) -> io::Result<()> {
        if path.is_dir() && inside.components().count() < MAX_DEPTH {
            let names: Vec<_> = std::fs::read_dir(path)?.map_ok(|entry| entry.file_name()).try_collect()?;
            let mut names = names.into_iter().filter(|name| name != ".git").sorted();
            return names.try_for_each(|name| self.visit(&path.join(&name), &inside.join(name)));
        }
        if !path.is_file() || path.metadata()?.len() > MAX_UNPACKED {
            return Err(io::ErrorKind::InvalidInput.into());
        }
        let mut bytes = std::fs::read(path)?;
        self.digests += &format!("{} {}\n", inside.display(), digest(&bytes, 32));
        if bytes.starts_with(&[0x1f, 0x8b]) {
            let packed = std::mem::take(&mut bytes);
            flate2::read::GzDecoder::new(packed.as_slice()).take(MAX_UNPACKED).read_to_end(&mut bytes)?;
            let is_partly_unread =
                bytes.len() as u64 == MAX_UNPACKED || String::from_utf8_lossy(&bytes).contains(".tgz\0");
            self.asks = if is_partly_unread { Asks::Objects } else { self.asks };
        }
        self.limits_version |= String::from_utf8_lossy(&bytes).contains("kubeVersion");
        // `tpl` can render any file, and any value.
        self.asks = self.asks.max(asks_of(&bytes));
        Ok(())
    }
}

/// Looks only inside `{{ }}`, so that a comment or a CRD's description does not count.
fn asks_of(bytes: &[u8]) -> Asks {
    let of_action = |action: &str| {
        let mut words = action.split(|c: char| !c.is_ascii_alphanumeric());
        match words.clone().any(|word| word == "lookup" || word == "getHostByName") {
            true => Asks::Objects,
            false if words.any(|word| word == "Capabilities") => Asks::Capabilities,
            false => Asks::Nothing,
        }
    };
    // An action may hold `}}` in a string, and then goes on to the next `{{` at the most.
    fn action(rest: &str) -> &str {
        let short = rest.split("}}").next().unwrap_or_default();
        if short.matches('"').count().is_multiple_of(2) && !short.contains('`') { short } else { rest }
    }
    String::from_utf8_lossy(bytes).split("{{").skip(1).map(action).map(of_action).max().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_template_calls_counts() {
        let cases = [
            ("# a lookup table\nname: {{ .Release.Name }} # lookup", Asks::Nothing),
            ("{{- if $.Capabilities.APIVersions.Has \"x\" }}", Asks::Capabilities),
            ("{{ $old := (lookup \"v1\" \"Secret\" \"a\" \"b\") }}", Asks::Objects),
            ("{{ list \"}}\" (lookup \"v1\" \"Secret\" \"a\" \"b\") }}", Asks::Objects),
        ];
        for (text, expected) in cases {
            assert_eq!(asks_of(text.as_bytes()), expected, "{text}");
        }
    }
}
