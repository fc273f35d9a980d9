//! Reads one of Helm's command lines, and puts it in our words.

use std::ffi::OsString;
use std::time::Duration;

use clap::{Arg, ArgAction, ArgMatches, Command};

use super::Verb;
use super::flags::{Arity, FLAGS, HelmFlag, Treatment};
use crate::plan::file::parse_duration;
use crate::report::{Failure, Result};
use crate::source::{HelmArguments, Reuse};

pub struct HelmLine {
    pub verb: Verb,
    /// The release, and then the chart or the revision. For `uninstall`, all are releases.
    pub operands: Vec<String>,
    matches: ArgMatches,
}

const OPERANDS: &str = "operands";

fn arg(flag: &HelmFlag) -> Arg {
    let arg = Arg::new(flag.name).long(flag.name).short(flag.short).action(ArgAction::Append);
    let arg = arg.help(format!("It {}", flag.treatment.describe(flag.name)));
    match flag.arity {
        Arity::Value => arg.allow_hyphen_values(true).value_name("VALUE"),
        Arity::Optional(value) => {
            arg.num_args(0..=1).require_equals(true).default_missing_value(value).value_name("VALUE")
        }
        Arity::Switch => arg.num_args(0..=1).require_equals(true).default_missing_value("true").value_name("BOOL"),
    }
}

fn command() -> Command {
    let is_global = |flag: &&HelmFlag| flag.verbs.len() == Verb::ALL.len();
    let subcommand = |verb: Verb| {
        let (operands, count, aliases) = match verb {
            Verb::Install | Verb::Upgrade => (&["RELEASE", "CHART"][..], 0..=2, &[][..]),
            Verb::Uninstall => (&["RELEASE"][..], 1..=usize::MAX, &["del", "delete", "un"][..]),
            Verb::Rollback => (&["RELEASE", "REVISION"][..], 1..=2, &[][..]),
            Verb::Test => (&["RELEASE"][..], 1..=1, &[][..]),
        };
        let operands =
            Arg::new(OPERANDS).value_names(operands).num_args(0..=(*count.end()).max(2)).action(ArgAction::Append);
        let own = FLAGS.iter().filter(|flag| flag.verbs.contains(&verb) && !is_global(flag));
        Command::new(verb.name())
            .about(format!("As `helm {}`", verb.name()))
            .aliases(aliases)
            .arg(operands)
            .args(own.map(arg))
    };
    let globals = FLAGS.iter().filter(is_global).map(|flag| arg(flag).global(true));
    Command::new("kubectl lifecycle helm")
        .about(super::ABOUT)
        .max_term_width(110)
        .subcommand_required(true)
        .args(globals)
        .subcommands(Verb::ALL.map(subcommand))
}

impl HelmLine {
    pub fn parse(words: impl IntoIterator<Item = OsString>) -> Result<Self, clap::Error> {
        let (name, matches) = command()
            .no_binary_name(true)
            .bin_name("kubectl lifecycle helm")
            .try_get_matches_from(words)?
            .remove_subcommand()
            .unwrap_or_default();
        let verb = Verb::ALL.into_iter().find(|verb| verb.name() == name).unwrap_or(Verb::Test);
        Ok(Self { verb, operands: matches.get_many(OPERANDS).into_iter().flatten().cloned().collect(), matches })
    }

    pub fn values(&self, name: &str) -> Vec<&str> {
        self.matches.try_get_many::<String>(name).ok().flatten().into_iter().flatten().map(String::as_str).collect()
    }

    /// As in Helm, the last one counts, and an empty one is as good as none.
    pub fn value(&self, name: &str) -> Option<&str> {
        self.values(name).pop().filter(|value| !value.is_empty())
    }

    pub fn has(&self, name: &str) -> bool {
        self.value(name).and_then(boolean) == Some(true)
    }

    fn flags(&self) -> impl Iterator<Item = &'static HelmFlag> {
        FLAGS.iter().filter(|flag| flag.verbs.contains(&self.verb))
    }

    /// The flag as it was given, under the name `to`.
    fn passed(&self, flag: &HelmFlag, to: &str) -> Vec<String> {
        match flag.arity {
            Arity::Switch => Vec::from_iter(self.has(flag.name).then(|| format!("--{to}"))),
            _ if REPEATABLE.contains(&flag.name) => {
                let values = self.values(flag.name).into_iter();
                let values = values.filter(|value| !value.is_empty() || flag.name == "post-renderer-args");
                values.map(|value| format!("--{to}={value}")).collect()
            }
            // Helm waits without a limit.
            _ if flag.name == "timeout" && self.value(flag.name).map(parse_duration) == Some(Ok(Duration::ZERO)) => {
                vec![format!("--{to}=365d")]
            }
            _ => Vec::from_iter(self.value(flag.name).map(|value| format!("--{to}={value}"))),
        }
    }

    /// Refuses what cannot be honoured.
    pub fn check(&self) -> Result<()> {
        let refuse = |flag: String, reason: &str| {
            Err(Failure::usage(format!("Helm's {flag} is not supported: {reason}")).hint("take it out of the command"))
        };
        for flag in self.flags() {
            if flag.arity == Arity::Switch && self.value(flag.name).is_some_and(|value| boolean(value).is_none()) {
                return Err(Failure::usage(format!("--{} takes true or false", flag.name))
                    .hint("write the flag alone, or with =true or =false"));
            }
            let is_given =
                if flag.arity == Arity::Switch { self.has(flag.name) } else { self.value(flag.name).is_some() };
            let taken: &[&str] = match flag.name {
                "color" | "colour" => &["auto"],
                "output" => &["table"],
                "cascade" => &["background", "foreground"],
                "server-side" => &["true", "auto"],
                "wait" => &["true", "false", "watcher", "legacy", "hookOnly"],
                "dry-run" => &["client", "server", "none", "true", "false"],
                _ => &[],
            };
            match (flag.treatment, self.value(flag.name)) {
                (Treatment::Refused(reason), _) if is_given => return refuse(format!("--{}", flag.name), reason),
                (_, Some(value)) if !taken.is_empty() && !taken.contains(&value) => {
                    return refuse(format!("--{}={value}", flag.name), &format!("it takes {}", taken.join(", ")));
                }
                _ => {}
            }
        }
        if self.has("cleanup-on-fail") && !self.is_atomic() {
            return refuse(
                "--cleanup-on-fail".into(),
                "by itself it would leave half a revision; --atomic rolls back, and deletes what the run created",
            );
        }
        if self.has("purge") && self.has("keep-history") {
            return Err(Failure::usage("--purge removes the history too, so it cannot go with --keep-history")
                .hint("leave out one of the two flags"));
        }
        let (least, most, usage) = match self.verb {
            Verb::Install | Verb::Upgrade => (2, 2, "RELEASE CHART"),
            Verb::Uninstall => (1, usize::MAX, "RELEASE..."),
            Verb::Rollback => (1, 2, "RELEASE [REVISION]"),
            Verb::Test => (1, 1, "RELEASE"),
        };
        let fits = (least..=most).contains(&self.operands.len());
        fits.then_some(()).ok_or_else(|| {
            Failure::usage(format!("`helm {}` needs the arguments {usage}", self.verb.name()))
                .hint(format!("`kubectl lifecycle helm {} --help` lists its arguments", self.verb.name()))
        })
    }

    pub fn is_atomic(&self) -> bool {
        self.has("atomic") || self.has("rollback-on-failure")
    }

    /// Our global flags for Helm's, and for its variables.
    pub fn connection(&self) -> Vec<String> {
        let mut words = Vec::new();
        for flag in self.flags() {
            let Treatment::Connection(ours, variable) = flag.treatment else { continue };
            let default =
                std::env::var(variable).ok().filter(|value| !value.is_empty() && self.value(flag.name).is_none());
            words.extend(match default {
                Some(value) if flag.arity == Arity::Switch => {
                    Vec::from_iter((boolean(&value) == Some(true)).then(|| format!("--{ours}")))
                }
                Some(value) if REPEATABLE.contains(&flag.name) => {
                    value.split(',').map(|one| format!("--{ours}={one}")).collect()
                }
                Some(value) => vec![format!("--{ours}={value}")],
                None => self.passed(flag, ours),
            });
        }
        let is_debug =
            self.has("debug") || std::env::var("HELM_DEBUG").is_ok_and(|value| boolean(&value) == Some(true));
        let in_flight = |limit: &str| {
            limit
                .parse::<i64>()
                .map_or_else(|_| limit.to_owned(), |limit| if limit < 1 { 1024 } else { limit.min(1024) }.to_string())
        };
        words.extend(is_debug.then(|| "--v=6".to_owned()));
        words.extend(self.value("burst-limit").map(|limit| format!("--concurrency={}", in_flight(limit))));
        words
    }

    /// The native flags that mean the same whatever the release's state.
    pub fn native_flags(&self) -> Vec<String> {
        let passed = self.flags().filter_map(|flag| {
            if let Treatment::Native(ours) = flag.treatment { Some(self.passed(flag, ours)) } else { None }
        });
        let mut words: Vec<_> = passed.flatten().collect();
        let files = self.values("values").into_iter().flat_map(|list| list.split(','));
        words.extend(files.filter(|file| !file.is_empty()).map(|file| format!("--values={file}")));
        words.extend(match self.value("dry-run") {
            Some("client" | "true") => Some("--dry-run=client".to_owned()),
            Some("server") => Some("--dry-run=server".to_owned()),
            _ => None,
        });
        if matches!(self.verb, Verb::Install | Verb::Upgrade | Verb::Rollback) {
            let waits =
                self.is_atomic() || self.value("wait").is_some_and(|wait| !["false", "hookOnly"].contains(&wait));
            words.push(format!("--wait={}", if waits { "before-hooks" } else { "none" }));
        }
        // Helm gives up only at the timeout.
        words.push("--fail-after=never".into());
        words
    }

    /// For the native command. Helm itself decides, and keeps the earlier values if it is told to or is given none.
    pub fn resets_values(&self) -> bool {
        let gives_any = ["values", "set", "set-string", "set-file", "set-json", "set-literal"]
            .iter()
            .any(|name| self.value(name).is_some());
        self.has("reset-values") || gives_any && !self.has("reuse-values") && !self.has("reset-then-reuse-values")
    }

    pub fn helm_arguments(&self) -> HelmArguments {
        let those = |is_meant: &dyn Fn(&HelmFlag) -> bool| {
            self.flags().filter(|flag| is_meant(flag)).flat_map(|flag| self.passed(flag, flag.name)).collect()
        };
        let fetches = self.has("dependency-update");
        HelmArguments {
            pull: those(&|flag| {
                matches!(flag.treatment, Treatment::Pull | Treatment::Registry | Treatment::PullAndRender)
            }),
            render: those(&|flag| match flag.treatment {
                Treatment::Registry => fetches,
                treatment => matches!(treatment, Treatment::Render | Treatment::PullAndRender),
            }),
            reuse: Reuse::Helm(those(&|flag| matches!(flag.treatment, Treatment::Reuse))),
            ..HelmArguments::default()
        }
    }
}

const REPEATABLE: [&str; 8] =
    ["set", "set-string", "set-file", "set-json", "set-literal", "labels", "post-renderer-args", "kube-as-group"];

/// As Go reads one.
fn boolean(text: &str) -> Option<bool> {
    match text {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Some(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Some(false),
        _ => None,
    }
}
