//! The flags that only `run` and `diff` take.

use crate::engine::{CrdMode, Options};
use crate::plan::Arguments;
use crate::report::Result;

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Phase")]
pub struct PhaseFlags {
    /// An argument of this one run, which is never stored; may be repeated
    #[arg(long, value_name = "NAME=VALUE")]
    arg: Vec<String>,
    /// Delete the objects that no step of the plan names any more
    #[arg(long)]
    prune: bool,
    /// What to do with the CRDs in a chart's crds/ folder
    #[arg(long, value_name = "MODE", default_value = "create")]
    crds: CrdMode,
}

impl PhaseFlags {
    pub fn over(&self, options: Options) -> Result<Options> {
        Ok(Options { arguments: Arguments::parse(&self.arg)?, prune: self.prune, crds: self.crds, ..options })
    }
}
