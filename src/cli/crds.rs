//! `crds`.

use super::context::Context;
use crate::release::resources;

/// Print the optional CRDs that let `kubectl get` and `kubectl wait` see releases
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubectl lifecycle crds | kubectl apply -f -")]
pub struct Args {}

pub fn run(cx: &Context, _args: &Args) {
    cx.ui.write(resources::DEFINITIONS);
}
