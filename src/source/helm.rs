//! Has Helm render a chart.
//!
//! Helm's own dry run reads every object, one round trip each, and fails on a kind whose CRD is still
//! to come. With its memory driver it does neither, while `lookup` and the capabilities stay real. The
//! driver is seeded with a stub of the last revision, which gives templates the right `.Release`.

use std::path::Path;

use serde_json::{Value, json};
use tokio::process::Command;

use super::chart::Chart;
use super::disk::read_input;
use super::tool::{Output, Tool};
use super::{GivenValues, Loaded, Scratch};
use crate::cluster::Cluster;
use crate::manifest::{self, Object, Scopes};
use crate::plan::values::Values;
use crate::plan::{Bundle, Source, SourceKind};
use crate::release::{History, StoreKind, helm_version};
use crate::report::{Failure, Location, Result};

const PURPOSE: &str = "render the chart";

/// With no cluster Helm knows API versions and not their kinds, and a chart that asks for one of these falls back on a beta.
const SERVED_EVERYWHERE: [&str; 6] = [
    "apps/v1/Deployment",
    "autoscaling/v2/HorizontalPodAutoscaler",
    "batch/v1/CronJob",
    "networking.k8s.io/v1/Ingress",
    "networking.k8s.io/v1/IngressClass",
    "policy/v1/PodDisruptionBudget",
];

pub struct Rendering<'a> {
    pub chart: &'a Chart,
    pub history: &'a History,
    pub is_upgrade: bool,
    pub earlier: &'a Values,
    pub given: &'a GivenValues,
    /// `None` renders offline, with stock capabilities and an empty `lookup`.
    pub cluster: Option<&'a Cluster>,
}

impl Rendering<'_> {
    pub async fn render(&self) -> Result<Loaded> {
        let scratch = Scratch::new()?;
        let Some(cluster) = self.cluster else { return self.offline(&scratch).await };
        let mut command = self.command(&["upgrade", "--install", "--reset-values", "--output=json"], &scratch)?;
        self.connect(&mut command, cluster, &scratch)?;
        let mut listing = self.command(&["template", "--include-crds"], &scratch)?;
        self.connect(&mut listing, cluster, &scratch)?;
        let crds = async { if self.is_upgrade { Ok(Vec::new()) } else { self.crds(listing).await } };
        let (output, crds) = tokio::try_join!(Tool::HELM.run_patiently(command, PURPOSE), crds)?;

        // Helm may print progress before the JSON.
        let record =
            output.stdout.lines().rfind(|line| line.starts_with('{')).and_then(|line| serde_json::from_str(line).ok());
        let record: Value =
            record.ok_or_else(|| Failure::usage("helm printed no release").hint("Helm 3.13 or later is needed"))?;
        let store = self.history.store.unwrap_or_else(StoreKind::helm_default);
        let mut draft =
            helm_version(record, store).map_err(|error| Failure::from(error).context("cannot read helm's output"))?;
        draft.labels = self.history.current()?.map(|current| current.labels).unwrap_or_default();
        draft.subcharts = Some(self.chart.subcharts_digest());
        let mut loaded = Loaded::stored(draft)?;
        loaded.bundle.crds = crds;
        loaded.bundle.warnings.extend(skipped_hooks(&output));
        Ok(loaded)
    }

    async fn offline(&self, scratch: &Scratch) -> Result<Loaded> {
        let mut command = self.command(&["template", "--include-crds"], scratch)?;
        command.args(SERVED_EVERYWHERE.map(|kind| format!("--api-versions={kind}")));
        let output = Tool::HELM.run(command, PURPOSE).await?;
        let read =
            manifest::read_rendering(&output.stdout, &Location::file(format!("rendering of {}", self.chart.name)))?;
        let (crds, objects): (Vec<_>, Vec<_>) = read.objects.into_iter().partition(is_from_crds);
        let scopes = Scopes::of(crds.iter().chain(&objects));
        let source = Source { kind: SourceKind::Chart, name: self.chart.name.clone(), version: None };
        let mut bundle = Bundle { crds, ..Bundle::new(self.history.id.clone(), source, objects) };
        bundle.objects.iter_mut().for_each(|object| scopes.place(object, &self.history.id.namespace));
        bundle.warnings.extend(read.warnings.into_iter().chain(skipped_hooks(&output)));
        Ok(Loaded::of(bundle))
    }

    /// The contents of `crds/`, in the chart and its enabled subcharts, which only `helm template` prints.
    async fn crds(&self, mut listing: Command) -> Result<Vec<Object>> {
        let path = &self.chart.path;
        if path.is_dir() && !path.join("crds").exists() && !path.join("charts").exists() {
            return Ok(Vec::new());
        }
        let mut version = Tool::HELM.command();
        version.args(["version", "--short"]);
        // Without it Helm 3 uses stock capabilities. Helm 4 refuses it beside --dry-run.
        if Tool::HELM.run(version, PURPOSE).await?.stdout.starts_with("v3.") {
            listing.arg("--validate");
        }
        let output = Tool::HELM.run_patiently(listing, PURPOSE).await?;
        let read =
            manifest::read_rendering(&output.stdout, &Location::file(format!("rendering of {}", self.chart.name)))?;
        Ok(read.objects.into_iter().filter(is_from_crds).collect())
    }

    fn command(&self, action: &[&str], scratch: &Scratch) -> Result<Command> {
        let (mut command, release) = (Tool::HELM.command(), &self.history.id);
        command.args(action).arg(&release.name).arg(&self.chart.path).arg(format!("--namespace={}", release.namespace));
        if !self.earlier.is_empty() {
            command.arg("--values").arg(scratch.write("earlier.json", &json!(self.earlier).to_string())?);
        }
        for (index, file) in self.given.files.iter().enumerate() {
            // Helm cannot open our standard input or the pipe of a process substitution.
            let is_pipe = file == Path::new("-") || file.exists() && !file.is_file() || file.starts_with("/dev");
            // Nor does it read every encoding that we do. What is neither file nor pipe may be a URL.
            let text = (is_pipe || file.is_file()).then(|| read_input(file)).transpose()?;
            let file = match text.filter(|text| is_pipe || !std::fs::read(file).is_ok_and(|raw| raw == text.as_bytes()))
            {
                Some(text) => scratch.write(&format!("values-{index}.yaml"), &text)?,
                None => file.clone(),
            };
            command.arg("--values").arg(file);
        }
        command.args(self.given.set.iter().map(|text| format!("--set={text}")));
        command.args(self.given.set_string.iter().map(|text| format!("--set-string={text}")));
        Ok(command)
    }

    fn connect(&self, command: &mut Command, cluster: &Cluster, scratch: &Scratch) -> Result<()> {
        let id = &self.history.id;
        let stub = self.history.latest().filter(|_| self.is_upgrade).map(|latest| {
            json!({
                "name": id.name, "namespace": id.namespace, "version": latest.revision, "manifest": "",
                "info": {"status": "deployed"},
                "apply_method": latest.open().ok().map(|version| version.helm_fields["apply_method"].clone()),
                "chart": {"metadata": {"apiVersion": "v2", "name": self.chart.name, "version": "0.0.0"}},
            })
        });
        let seed = scratch.write("seed.json", &json!(Vec::from_iter(stub)).to_string())?;
        // Helm splits this variable at colons, so a Windows path must go without its drive.
        let seed: std::path::PathBuf = seed.components().skip(usize::from(cfg!(windows))).collect();
        command.args(["--dry-run=server", "--qps=1000", "--burst-limit=1000"]);
        command.env("HELM_DRIVER", "memory").env("HELM_MEMORY_DRIVER_DATA", seed);
        scratch.share_connection(command, cluster, &id.namespace)
    }
}

fn is_from_crds(object: &Object) -> bool {
    let Some(origin) = &object.origin else { return false };
    let folders: Vec<_> = origin.file.split('/').collect();
    folders.contains(&"crds") && !folders.contains(&"templates")
}

/// Helm leaves out a hook with an unknown event, and says so only in its log.
fn skipped_hooks(output: &Output) -> impl Iterator<Item = String> {
    output.stderr.lines().filter_map(|line| line.split_once("skipping unknown hook")).map(|(_, rest)| {
        let events = rest.rsplit_once("hookTypes=").map_or(rest, |(_, events)| events).trim_matches([':', ' ', '"']);
        format!("Helm leaves out an object of this chart: unknown hook event in `{events}`")
    })
}
