//! The flags that only `run` and `diff` take.

use crate::engine::{CrdMode, Options};
use crate::manifest::Selector;
use crate::plan::{Arguments, Derivation, Phase};
use crate::report::{Failure, Result};

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Phase")]
pub struct PhaseFlags {
    /// An argument of this one run, which is never stored; may be repeated
    #[arg(long, value_name = "NAME=VALUE")]
    arg: Vec<String>,
    /// Delete the objects that no step of the plan names any more. For a stack, uninstall the releases that have left its file
    #[arg(long)]
    prune: bool,
    /// Take a checkpoint before the first change, so that `rollback --with-data` can undo the run
    #[arg(long)]
    checkpoint: bool,
    /// End an install or update with the phase `test`. If that fails, so does the revision
    #[arg(long, conflicts_with = "no_hooks")]
    test: bool,
    /// What to do with the CRDs in a chart's crds/ folder
    #[arg(long, value_name = "MODE", default_value = "create")]
    crds: CrdMode,
    /// What the history says of the new revision
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// Labels for the release's record, separated by commas. Earlier ones stay, and KEY=null removes one
    #[arg(long, value_name = "KEY=VALUE", value_delimiter = ',', value_parser = parse_label)]
    labels: Vec<(String, String)>,
}

impl PhaseFlags {
    /// With no `phase`, it is `init` or `update`.
    pub fn shaping(&self, steps: Derivation, phase: Option<&str>) -> Result<Derivation> {
        if self.test && phase.is_some_and(|phase| ![Phase::INIT, Phase::UPDATE].contains(&phase)) {
            return Err(Failure::usage("--test goes with init and update").hint("`run test` tests what is installed"));
        }
        Ok(Derivation { test: self.test, ..steps })
    }

    pub fn over(&self, mut options: Options) -> Result<Options> {
        options.volumes.checkpoint = self.checkpoint;
        let Self { prune, crds, description, labels, .. } = self.clone();
        let (arguments, labels) = (Arguments::parse(&self.arg)?, labels.into_iter().collect());
        Ok(Options { arguments, prune, crds, description, labels, ..options })
    }
}

fn parse_label(text: &str) -> Result<(String, String), String> {
    let (key, value) = text.split_once('=').ok_or("write KEY=VALUE")?;
    if key.starts_with("kubectl-lifecycle.dev/") {
        return Err("that prefix is kept for the plugin's own labels".into());
    }
    Selector::equal(key, value).validated().map(|_| (key.to_owned(), value.to_owned()))
}
