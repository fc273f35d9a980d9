//! `new --chart`: a plan that names a chart, with phases to fill in.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::{Args, release_name};
use crate::cli::context::Context;
use crate::manifest::{Kind, Object, needs, yaml};
use crate::report::Result;
use crate::source::{Located, SourceFlags, relative_path};

const PHASES: &str = include_str!("phases.yaml");

/// The folder, the release's name, and the plan's text.
pub async fn plan(cx: &Context, chart: &str, args: &Args) -> Result<(PathBuf, String, String)> {
    let flags = SourceFlags {
        chart: Some(chart.to_owned()),
        chart_version: args.chart_version.clone(),
        repo: args.repo.clone(),
        release: args.dir.as_deref().map(release_name),
        ..SourceFlags::default()
    };
    let located = Located::find(&flags, None, "default", &cx.ui.secrets).await?;
    let name = located.release.name.clone();
    let dir = args.dir.clone().unwrap_or_else(|| name.clone().into());
    // A chart may need values before it renders, and the plan is where those will go.
    let objects = located.load_offline().await.map(|loaded| loaded.bundle.objects).unwrap_or_else(|failure| {
        cx.ui.warn(format!("the phases name no workload yet: {}", failure.details.first().unwrap_or(&failure.message)));
        Vec::new()
    });
    let is_local = args.repo.is_none() && Path::new(chart).exists();
    let reference = match relative_path(Path::new(chart), &dir).filter(|_| is_local) {
        Some(path) if path.starts_with("..") => path,
        Some(path) => format!("./{path}").trim_end_matches('/').to_owned(),
        None => chart.to_owned(),
    };
    let mut text = String::new();
    let keys = [
        ("name", Some(&name)),
        ("chart", Some(&reference)),
        ("version", args.chart_version.as_ref()),
        ("repo", args.repo.as_ref()),
    ];
    for (key, value) in keys.into_iter().filter(|(_, value)| value.is_some()) {
        text += &yaml::to_string(&json!({key: value}));
    }
    let target = json!(main_workload(&objects).map_or("statefulset/NAME".to_owned(), |workload| {
        format!("{}/{}", workload.kind_name().to_lowercase(), workload.name().replacen(&name, "{{ release.name }}", 1))
    }));
    Ok((dir, name, text + &PHASES.replace("@WORKLOAD@", &target.to_string())))
}

/// The one that is likeliest to have the data.
fn main_workload(objects: &[Object]) -> Option<&Object> {
    let workloads = objects.iter().filter(|object| object.kind().is_workload());
    workloads.min_by_key(|workload| (!needs::has_pvcs(workload), workload.kind() != Kind::StatefulSet))
}
