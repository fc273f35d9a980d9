//! `new DIR`.

mod chart;

use std::io::Write;
use std::path::{Path, PathBuf};

use super::context::Context;
use crate::plan::ReleaseId;
use crate::plan::file::FILE_NAMES;
use crate::report::{Failure, Result};
use crate::ui::clean;

/// The plan comes last, so that a folder that has it is complete.
const FILES: [(&str, &str); 3] = [
    ("manifests/config.yaml.j2", include_str!("manifests/config.yaml.j2")),
    ("manifests/deployment.yaml.j2", include_str!("manifests/deployment.yaml.j2")),
    ("lifecycle.yaml", include_str!("lifecycle.yaml")),
];

/// Write a small plan to start from. It overwrites nothing
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubectl lifecycle new shop
  kubectl lifecycle new db --chart acme/postgresql --version 15.0.0")]
pub struct Args {
    /// The folder to write into, which names the release [default: the chart's name]
    #[arg(required_unless_present = "chart")]
    dir: Option<PathBuf>,
    /// Write a plan for this chart: a path, or a chart from a repository or registry
    #[arg(long, value_name = "REF")]
    chart: Option<String>,
    /// The version of that chart
    #[arg(long = "version", value_name = "VERSION", requires = "chart")]
    chart_version: Option<String>,
    /// The repository that has that chart, if Helm does not know it by a name
    #[arg(long, value_name = "URL", requires = "chart")]
    repo: Option<String>,
}

pub async fn run(cx: &Context, args: &Args) -> Result<()> {
    let (dir, name, files) = match (&args.chart, &args.dir) {
        (Some(chart), _) => {
            let (dir, name, plan) = chart::plan(cx, chart, args).await?;
            (dir, name, vec![("lifecycle.yaml", plan)])
        }
        (None, dir) => {
            let dir = dir.clone().unwrap_or_default();
            let name = release_name(&dir);
            let files = FILES.map(|(path, text)| (path, text.replace("@NAME@", &name))).into();
            (dir, name, files)
        }
    };
    let chart = args.chart.is_none().then_some("Chart.yaml");
    let in_the_way = FILE_NAMES.into_iter().chain(chart).chain(files.iter().map(|(path, _)| *path));
    if let Some(taken) = in_the_way.map(|path| dir.join(path)).find(|path| path.symlink_metadata().is_ok()) {
        return Err(Failure::usage(format!("{} already exists; nothing was written", taken.display()))
            .hint("name another folder"));
    }
    let unwritable = |error: std::io::Error| {
        Failure::usage(format!("cannot write into {}: {error}", dir.display())).hint("name another folder")
    };
    for (path, text) in files.iter().map(|(path, text)| (dir.join(path), text)) {
        std::fs::create_dir_all(path.parent().unwrap_or(&dir)).map_err(unwritable)?;
        std::fs::File::create_new(path).and_then(|mut file| file.write_all(text.as_bytes())).map_err(unwritable)?;
    }

    let shown = clean(&dir.display().to_string());
    let quoted = shlex::try_quote(&shown).unwrap_or_default();
    cx.ui.print(&[
        format!("Wrote the plan {name} in {shown}. Next:"),
        format!("  kubectl lifecycle plan -f {quoted}"),
        format!("  kubectl lifecycle run init -f {quoted} -n {name} --create-namespace"),
    ]);
    Ok(())
}

fn release_name(dir: &Path) -> String {
    let whole = std::fs::canonicalize(dir).or_else(|_| std::path::absolute(dir)).unwrap_or_default();
    let name = ReleaseId::name_from(&whole.file_name().unwrap_or_default().to_string_lossy());
    if name.is_empty() { "app".to_owned() } else { name }
}
