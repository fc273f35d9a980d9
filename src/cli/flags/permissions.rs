//! The flags that lift a guard. They are generated from the guards.

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use itertools::Itertools;

use crate::engine::Options;
use crate::guard::{Flag, GUARDS, Permissions};

#[derive(Clone, Debug, Default)]
pub struct GuardFlags {
    pub yes: bool,
    pub permissions: Permissions,
}

const YES: &str = "yes";

fn declared() -> impl Iterator<Item = &'static Flag> {
    GUARDS.iter().flat_map(|guard| guard.flags).unique_by(|flag| flag.name)
}

impl GuardFlags {
    pub fn options(&self) -> Options {
        Options { yes: self.yes, permissions: self.permissions.clone(), ..Options::default() }
    }
}

impl Args for GuardFlags {
    fn augment_args(command: Command) -> Command {
        let switch = |name: &'static str, help| Arg::new(name).long(name).help(help).action(ArgAction::SetTrue);
        let yes =
            switch(YES, "Delete what the preview lists without asking. By itself it never destroys data").short('y');
        let lifting = declared().map(|flag| {
            let arg = flag.requires.iter().fold(switch(flag.name, flag.help), |arg, other| arg.requires(other.name));
            arg.conflicts_with_all(flag.conflicts_with.map(|other| other.name))
        });
        command.next_help_heading("Consent").arg(yes).args(lifting)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for GuardFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let permissions =
            declared().fold(Permissions::default(), |given, flag| given.with(flag, matches.get_flag(flag.name)));
        Ok(Self { yes: matches.get_flag(YES), permissions })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|parsed| *self = parsed)
    }
}
