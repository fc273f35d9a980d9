//! The flags that several commands share.

pub mod fix;
mod permissions;
mod phase;
mod run;

use clap::Args;
pub use permissions::GuardFlags;
pub use phase::PhaseFlags;
pub use run::{RunFlags, parse_timeout};

pub use crate::cluster::ConnectionFlags;
pub use crate::source::SourceFlags;
use crate::ui::Format;

#[derive(Clone, Copy, Debug, Default, Args)]
pub struct OutputFlag {
    /// Print the result for a script
    #[arg(short = 'o', long = "output", value_name = "FORMAT")]
    pub format: Option<Format>,
}
