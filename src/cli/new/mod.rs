//! `new DIR`.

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
  kubectl lifecycle new shop")]
pub struct Args {
    /// The folder to write into, which names the release
    dir: PathBuf,
}

pub fn run(cx: &Context, args: &Args) -> Result<()> {
    let dir = &args.dir;
    let in_the_way = FILE_NAMES.into_iter().chain(["Chart.yaml"]).chain(FILES.map(|(path, _)| path));
    if let Some(taken) = in_the_way.map(|path| dir.join(path)).find(|path| path.symlink_metadata().is_ok()) {
        return Err(Failure::usage(format!("{} already exists; nothing was written", taken.display()))
            .hint("name another folder"));
    }
    let unwritable = |error: std::io::Error| {
        Failure::usage(format!("cannot write into {}: {error}", dir.display())).hint("name another folder")
    };
    std::fs::create_dir_all(dir.join("manifests")).map_err(unwritable)?;
    let name = release_name(dir);
    for (path, text) in FILES {
        let mut file = std::fs::File::create_new(dir.join(path)).map_err(unwritable)?;
        file.write_all(text.replace("@NAME@", &name).as_bytes()).map_err(unwritable)?;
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
    let whole = std::fs::canonicalize(dir).unwrap_or_default();
    let name = ReleaseId::name_from(&whole.file_name().unwrap_or_default().to_string_lossy());
    if name.is_empty() { "app".to_owned() } else { name }
}
