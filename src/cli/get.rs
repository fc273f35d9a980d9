//! `get WHAT RELEASE`.

use super::context::{Context, failed_to_read};
use super::flags::OutputFlag;
use crate::release::ReleaseVersion;
use crate::report::Result;
use crate::ui::{Format, clean};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum RecordPart {
    /// The latest spec and the release's status, with secret values masked
    Release,
    /// One revision's spec and status, with secret values masked
    Version,
    /// The objects, unmasked
    Manifest,
    /// The hooks, unmasked
    Hooks,
    /// The values that were given, unmasked
    Values,
    /// The notes
    Notes,
}

/// Print a part of a release's record
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubectl lifecycle get values db -n data
  kubectl lifecycle get manifest db --revision 3")]
pub struct Args {
    /// What to print
    what: RecordPart,
    /// The release's name
    pub release: String,
    /// The revision [default: the latest]
    #[arg(long, value_name = "N")]
    revision: Option<u32>,
    #[command(flatten)]
    output: OutputFlag,
}

pub async fn run(cx: &Context, args: Args) -> Result<()> {
    let (_, mut history) = cx.open(&cx.release(&args.release).await?).await?;
    let version = history.version(args.revision).map_err(failed_to_read)?;
    let (ui, format) = (&cx.ui, args.output.format.unwrap_or(Format::Yaml));
    match (args.what, args.output.format) {
        (RecordPart::Release, _) => {
            history.records.retain(|record| record.revision <= version.revision());
            ui.data(format, &history.release()?);
        }
        (RecordPart::Version, _) => ui.data(format, &version.masked()),
        (RecordPart::Values, _) => ui.stored_data(format, &version.spec.values),
        (RecordPart::Manifest, Some(Format::Json)) => ui.stored_data(format, &version.objects()?),
        (RecordPart::Manifest, _) => ui.write_stored(&version.spec.manifest),
        (RecordPart::Hooks, Some(Format::Json)) => ui.stored_data(format, &version.spec.hooks),
        (RecordPart::Hooks, _) => ui.write_stored(&hooks_text(&version)),
        (RecordPart::Notes, format) => {
            let notes = version.masked_notes();
            ui.result(format, &notes, |_| notes.lines().map(clean).collect());
        }
    }
    Ok(())
}

fn hooks_text(version: &ReleaseVersion) -> String {
    version
        .spec
        .hooks
        .iter()
        .map(|hook| format!("---\n# Source: {}\n{}\n", clean(&hook.path), hook.manifest.trim_end()))
        .collect()
}
