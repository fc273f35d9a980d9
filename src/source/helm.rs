//! Has Helm render a chart.
//!
//! Helm's own dry run reads every object, one round trip each, and fails on a kind whose CRD is still
//! to come. With its memory driver it does neither, while `lookup` and the capabilities stay real. The
//! driver is seeded with a stub of the last revision, which gives templates the right `.Release`, and Helm the values that it
//! may reuse.

use std::path::PathBuf;

use serde_json::{Value, json};
use tokio::process::Command;

use super::chart::Chart;
use super::chart_values::{ChartValues, Handover};
use super::listing::TemplateOutput;
use super::pins::Floating;
use super::scratch::point_at;
use super::secret_fields::Altered;
use super::tool::{Tool, is_helm_3};
use super::{Generated, HelmArguments, LoadedSource, Scratch, generated, helm_variables, sops};
use crate::cluster::Cluster;
use crate::manifest::{self, Manifest, Object, Scopes, SecretField, prose, yaml};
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
    pub values: &'a ChartValues,
    /// Holds the files that `values` names.
    pub scratch: &'a Scratch,
    /// `None` renders offline, with stock capabilities and an empty `lookup`.
    pub cluster: Option<&'a Cluster>,
    pub arguments: &'a HelmArguments,
    pub generated: Generated,
}

/// The files through which Helm sees the cluster and the release, and the values that go with that release.
struct Connection<'a> {
    kubeconfig: PathBuf,
    seed: PathBuf,
    values: &'a Handover,
}

impl Rendering<'_> {
    pub async fn render(&self) -> Result<(LoadedSource, Altered)> {
        let rendered = match self.cluster {
            Some(cluster) => self.online(cluster).await,
            None => async { Ok((self.offline(&self.values.real).await?, self.altered_offline().await)) }.await,
        };
        let (mut loaded, altered) = match rendered {
            Ok(rendered) => rendered,
            Err(failure) => return Err(self.without_secrets(failure).await),
        };
        loaded.bundle.warnings.splice(0..0, self.chart.warnings.iter().cloned());
        Ok((loaded, altered))
    }

    /// A template can put anything into an error. What changes with the decrypted values is masked.
    async fn without_secrets(&self, mut failure: Failure) -> Failure {
        let Some(values) = &self.values.altered else { return failure };
        let again = match self.cluster {
            Some(cluster) => async { self.release(&self.connection(cluster, values).await?, &[]).await }.await,
            None => self.offline(values).await,
        };
        if let Err(other) = again {
            let fields = SecretField::between([&prose(failure.details.clone())], &[prose(other.details)]);
            self.values.all.add_fields(&fields, []);
            failure.details.iter_mut().for_each(|line| *line = self.values.all.hide(line));
        }
        failure
    }

    fn helm(&self) -> Tool<'_> {
        Tool::HELM.hiding(&self.values.all)
    }

    async fn online(&self, cluster: &Cluster) -> Result<(LoadedSource, Altered)> {
        helm_variables::check_driver()?;
        self.chart.floating.iter().try_for_each(Floating::check_may_deploy)?;
        let connection = self.connection(cluster, &self.values.real).await?;
        let is_kept = self.generated == Generated::Kept;
        let had_data = is_kept && generated::had_data_and_a_secret(self.history);
        let (first, crds, altered) = (self.release(&connection, &[]), self.crds(&connection), self.altered(cluster));
        let second = async { if had_data { self.release(&connection, &[]).await.map(Some) } else { Ok(None) } };
        // Two Helms must not download into the chart's folder at once.
        let (mut loaded, crds, mut second, altered) =
            match self.arguments.render.iter().any(|flag| flag == "--dependency-update") {
                true => (first.await?, crds.await?, second.await?, altered.await?),
                false => tokio::try_join!(first, crds, second, altered)?,
            };
        if is_kept && !had_data && generated::finds_data(cluster, &loaded.bundle).await {
            second = Some(self.release(&connection, &[]).await?);
        }
        if let Some(second) = second {
            let warnings = loaded.bundle.warnings.clone();
            loaded = generated::keep(cluster, self.history, loaded, &second.bundle).await?;
            loaded.bundle.warnings = warnings;
        }
        loaded.bundle.crds = crds;
        Ok((loaded, altered))
    }

    async fn altered(&self, cluster: &Cluster) -> Result<Altered> {
        let Some(values) = &self.values.altered else { return Ok(Altered::NotNeeded) };
        let connection = self.connection(cluster, values).await?;
        let rendered = match self.release(&connection, &[]).await {
            // A schema may allow only some values. Helm has this flag since 3.16.
            Err(_) => self.release(&connection, &["--skip-schema-validation"]).await,
            rendered => rendered,
        };
        Ok(rendered.map_or(Altered::Failed, |loaded| Altered::Rendered(loaded.bundle.rendered())))
    }

    async fn altered_offline(&self) -> Altered {
        let Some(values) = self.values.altered.as_ref().filter(|_| self.arguments.guards_names) else {
            return Altered::NotNeeded;
        };
        self.offline(values).await.map_or(Altered::Failed, |loaded| Altered::Rendered(loaded.bundle.rendered()))
    }

    /// What Helm would deploy and record.
    async fn release(&self, connection: &Connection<'_>, flags: &[&str]) -> Result<LoadedSource> {
        let mut command = self.finishing(&["upgrade", "--install", "--output=json"], Some(connection)).await?;
        command.args(&connection.values.for_upgrade).args(flags);
        let output = self.helm().run_patiently(command, PURPOSE).await?;
        // Helm may print progress before the JSON.
        let record =
            output.stdout.lines().rfind(|line| line.starts_with('{')).and_then(|line| serde_json::from_str(line).ok());
        let mut record: Value = record.ok_or_else(|| {
            Failure::usage("helm printed no release").hint("check `helm version`: Helm 3.13 or later is needed")
        })?;
        if record.pointer("/chart/values").is_some_and(sops::is_encrypted_document) {
            return Err(Failure::usage(
                "the chart's own values.yaml is encrypted with SOPS, and Helm cannot decrypt it",
            )
            .hint("move the file out of the chart, and give it to --values"));
        }
        self.values.integers.note_in(&mut record);
        let store = self.history.store.unwrap_or_else(StoreKind::helm_default);
        let mut draft =
            helm_version(record, store).map_err(|error| Failure::from(error).context("cannot read helm's output"))?;
        draft.id = self.history.id.clone();
        draft.subcharts = Some(self.chart.subcharts_digest());
        let mut loaded = LoadedSource::stored(draft)?;
        loaded.bundle.warnings.extend(output.warnings.into_iter().map(reworded));
        Ok(loaded)
    }

    async fn offline(&self, values: &Handover) -> Result<LoadedSource> {
        let served = SERVED_EVERYWHERE.map(|kind| format!("--api-versions={kind}"));
        let (crds, mut rendered) = self.template(&served, values, None).await?;
        if self.arguments.post_renderer.is_some() {
            let mut command = self.finishing(&["template"], None).await?;
            command.args(&values.for_template).args(served);
            let file = Location::file("the post-renderer's output");
            rendered.objects =
                manifest::read_rendering(&self.helm().run(command, PURPOSE).await?.stdout, &file)?.objects;
        }
        let Manifest { objects, warnings, .. } = rendered;
        let scopes = Scopes::of(crds.iter().chain(&objects));
        let source = Source { kind: SourceKind::Chart, name: self.chart.name.clone(), version: None };
        let mut bundle = Bundle { crds, ..Bundle::new(self.history.id.clone(), source, objects) };
        bundle.objects.iter_mut().for_each(|object| scopes.place(object, &self.history.id.namespace));
        bundle.warnings.extend(warnings);
        Ok(LoadedSource::of(bundle))
    }

    /// The contents of `crds/`, in the chart and its enabled subcharts, which only `helm template` prints.
    async fn crds(&self, connection: &Connection<'_>) -> Result<Vec<Object>> {
        if !self.chart.may_have_crds() {
            return Ok(Vec::new());
        }
        // Without --validate Helm 3 uses stock capabilities. Helm 4 refuses it beside --dry-run.
        let flags = [("--validate", is_helm_3().await?), ("--is-upgrade", self.is_upgrade)];
        let flags: Vec<_> = flags.into_iter().filter(|(_, is_due)| *is_due).map(|(flag, _)| flag.to_owned()).collect();
        Ok(self.template(&flags, connection.values, Some(connection)).await?.0)
    }

    /// The objects of `crds/`, and those of the templates.
    async fn template(
        &self,
        flags: &[String],
        values: &Handover,
        connection: Option<&Connection<'_>>,
    ) -> Result<(Vec<Object>, Manifest)> {
        let run = async |action: &[&str]| {
            let mut command = self.command(action, connection);
            command.args(&values.for_template).args(flags);
            let output = self.helm().run_patiently(command, PURPOSE).await?;
            Ok::<_, Failure>((TemplateOutput::new(&output.stdout, &self.chart.name), output.warnings))
        };
        let (listing, warnings) = run(&["template", "--include-crds"]).await?;
        let (crds, mut rest) = match listing.split()? {
            Some(parts) => parts,
            None => listing.split_before(&run(&["template"]).await?.0)?,
        };
        rest.warnings.extend(warnings.into_iter().map(reworded));
        Ok((crds, rest))
    }

    /// The command whose output is deployed.
    async fn finishing(&self, action: &[&str], connection: Option<&Connection<'_>>) -> Result<Command> {
        let mut command = self.command(action, connection);
        if let Some(post_renderer) = &self.arguments.post_renderer {
            post_renderer.add_to(&mut command, self.scratch).await?;
        }
        Ok(command)
    }

    fn command(&self, action: &[&str], connection: Option<&Connection<'_>>) -> Command {
        let (mut command, release) = (Tool::HELM.command(), self.history.target());
        command.args(action).arg(&release.name).arg(&self.chart.path).arg(format!("--namespace={}", release.namespace));
        command.args(&self.arguments.render);
        if let Some(Connection { kubeconfig, seed, .. }) = connection {
            let is_local = self.arguments.needs_no_cluster && !self.is_upgrade;
            command.arg(if is_local { "--dry-run=client" } else { "--dry-run=server" });
            // Variables and not flags, since Helm 3.13 has no --qps and would refuse it.
            command.env("HELM_QPS", "1000").env("HELM_BURST_LIMIT", "1000");
            command.env("HELM_DRIVER", "memory").env("HELM_MEMORY_DRIVER_DATA", seed);
            point_at(&mut command, kubeconfig);
        }
        command
    }

    async fn connection<'v>(&self, cluster: &Cluster, values: &'v Handover) -> Result<Connection<'v>> {
        let id = self.history.target();
        let stub = self.history.latest().filter(|_| self.is_upgrade).map(|latest| {
            json!({
                "name": id.name, "namespace": id.namespace, "version": latest.revision, "manifest": "",
                "info": {"status": "deployed"},
                "apply_method": latest.open().ok().map(|version| version.helm_fields["apply_method"].clone()),
                "chart": {
                    "metadata": {"apiVersion": "v2", "name": self.chart.name, "version": "0.0.0"},
                    "values": values.defaults,
                },
                "config": values.config,
            })
        });
        let seed = self.scratch.write_secret(yaml::to_string(&json!(Vec::from_iter(stub))))?;
        // Helm splits this variable at colons, so a Windows path must go without its drive.
        let seed = seed.components().skip(usize::from(cfg!(windows))).collect();
        let kubeconfig = self.scratch.write_secret(cluster.kubeconfig_for_now(&id.namespace).await?)?;
        Ok(Connection { kubeconfig, seed, values })
    }
}

/// Helm leaves out a hook with an unknown event, and its log does not say that the object is gone.
fn reworded(warning: String) -> String {
    let Some((_, rest)) = warning.split_once("skipping unknown hook") else { return warning };
    let events = rest.rsplit_once("hookTypes=").map_or(rest, |(_, events)| events).trim_matches([':', ' ', '"']);
    format!("Helm leaves out an object of this chart: unknown hook event in `{events}`")
}
