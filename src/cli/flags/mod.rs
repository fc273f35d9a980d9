//! The flags that several commands share.

mod connection;
pub mod fix;
mod permissions;
mod phase;
mod run;
mod source;

use clap::Args;
pub use connection::ConnectionFlags;
pub use permissions::GuardFlags;
pub use phase::PhaseFlags;
pub use run::{RunFlags, parse_timeout};
pub use source::{SourceFlags, StepFlags};

use crate::ui::Format;

#[derive(Clone, Copy, Debug, Default, Args)]
pub struct OutputFlag {
    /// Print the result for a script
    #[arg(short = 'o', long = "output", value_name = "FORMAT")]
    pub format: Option<Format>,
}
