//! `doctor [RELEASE]`.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;
use std::time::Duration;

use futures::future::try_join_all;
use itertools::Itertools;

use super::ExitVerdict;
use super::address::{Naming, for_stacks_only};
use super::context::{Context, failed_to_read};
use super::flags::OutputFlag;
use super::flags::fix::{self, FixFlags};
use super::output_file::OutputFile;
use super::stack::live;
use crate::cluster::Cluster;
use crate::doctor::{Checkup, Depth, Diagnosis, Entry, Fix, RULES, Reach, Rule, diagnose};
use crate::guard::flags;
use crate::manifest::ObjectId;
use crate::plan::ResourceRef;
use crate::plan::file::parse_duration;
use crate::report::{Failure, Result, Severity};
use crate::source::stack::file_at;
use crate::ui;
use crate::workflow::Ask;

/// Find what is stuck or broken, and fix it. It needs no files
///
/// It changes nothing without --fix. It exits 1 if it finds an error or a release is not ready; with --fix, 0 once the
/// fixes have worked.
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kubectl lifecycle doctor -A
  kubectl lifecycle doctor db -n data --since 2h
  kubectl lifecycle doctor db -n data --report incident.md
  kubectl lifecycle doctor db -n data --fix stuck-pending
  kubectl lifecycle doctor db -n data --fix stuck-pending --remedy finish
  kubectl lifecycle doctor -n data --fix stuck-terminating --only widget/main")]
pub struct Args {
    /// The release's name [default: the stack in this folder, else the whole namespace]
    release: Option<String>,
    /// Look in every namespace
    #[arg(short = 'A', long, conflicts_with_all = ["release", "filename"])]
    all_namespaces: bool,
    /// How far back restarts, evictions and log lines count [default: 15m]
    #[arg(long, value_name = "DURATION", value_parser = parse_window)]
    since: Option<Duration>,
    /// Apply the first fix of this rule's findings; may be repeated
    #[arg(long, value_name = "RULE", value_delimiter = ',')]
    fix: Vec<String>,
    /// Apply this fix in place of the first
    #[arg(long = "remedy", value_name = "NAME", requires = "fix")]
    fix_name: Option<String>,
    /// Fix only what concerns this object; may be repeated
    #[arg(long, value_name = "KIND/NAME", requires = "fix", value_parser = fix::parse_only)]
    only: Vec<ResourceRef>,
    /// Also write a Markdown file for an incident ticket: findings, what changed, a timeline, events and logs
    #[arg(long, value_name = "FILE", conflicts_with = "fix")]
    report: Option<PathBuf>,
    #[command(flatten)]
    output: OutputFlag,
    #[command(flatten)]
    flags: FixFlags,
    /// Let a fix overrule changes that others made to the fields being applied
    #[arg(long, requires = "fix")]
    force_conflicts: bool,
    /// A stack file or its folder
    #[arg(short = 'f', long, value_name = "PATH")]
    filename: Option<PathBuf>,
}

/// What is examined. A stack has one for each of its namespaces.
struct Examination {
    /// Pointed at its cluster.
    cx: Context,
    cluster: Cluster,
    checkup: Checkup,
    found: Vec<Diagnosis>,
}

impl Examination {
    fn new(cx: Context, cluster: Cluster, checkup: Checkup) -> Self {
        Self { cx, cluster, found: diagnose(&checkup), checkup }
    }

    /// Of a stack's releases in one cluster. A namespace that has none of them is left out.
    async fn of_members(cx: &Context, members: Vec<&live::Found>, depth: Depth) -> Result<Vec<Self>> {
        let Some(first) = members.first() else { return Ok(Vec::new()) };
        let releases = members.iter().map(|one| one.release.clone());
        let mut checkups = Checkup::of_releases(&first.cluster, releases, depth).await.map_err(failed_to_read)?;
        let untraced: HashSet<_> = checkups.iter().flat_map(Checkup::untraced).cloned().collect();
        for one in &members {
            if untraced.contains(&one.release) {
                cx.ui.warn(format!("{} is not installed", one.name));
            } else if one.is_departed {
                cx.ui.warn(format!("{} has left the stack file; `run update --prune` uninstalls it", one.name));
            }
        }
        checkups.retain(|checkup| !checkup.reach.named().iter().all(|release| untraced.contains(release)));
        Ok(checkups.into_iter().map(|checkup| Self::new(first.cx.clone(), first.cluster.clone(), checkup)).collect())
    }

    fn entries(&self) -> Vec<Entry> {
        Entry::all(&self.checkup, &self.found, &self.cx.connection.to_repeat())
    }
}

pub async fn run(cx: &Context, args: Args) -> Result<ExitVerdict> {
    let rules = args.rules()?;
    let report_file = args.report.as_deref().map(OutputFile::for_report).transpose()?;
    let mut examinations = examinations(cx, &args).await?;
    let only = args.picked(&examinations, &rules)?;
    let (mut has_fixed, has_rules) = (false, !rules.is_empty());
    // With -o, stdout is for the findings alone.
    let aside = Context { ui: cx.ui.aside(), events: cx.ui.aside().events(), ..cx.clone() };
    let fixing = if args.output.format.is_some() { &aside } else { cx };
    let options = args.flags.options().allowing(&flags::FORCE_CONFLICTS, args.force_conflicts);
    for rule in rules {
        let chosen: Vec<_> =
            examinations.iter().map(|one| args.choose(rule, &one.found, &only)).collect::<Result<_>>()?;
        if chosen.iter().all(Vec::is_empty) {
            cx.ui.note(format!("nothing to fix: {} has found nothing", rule.id));
        }
        for (one, chosen) in examinations.iter_mut().zip(chosen).filter(|(_, chosen)| !chosen.is_empty()) {
            for (diagnosis, fix) in &chosen {
                let ask = if fix.deploys() && args.release.is_none() { Ask::Always } else { Ask::OnlyToDestroy };
                let applied =
                    fixing.workflow().repair(&one.cluster, &one.checkup, (diagnosis, fix), &options, ask).await;
                let has_written = has_fixed && args.flags.dry_run.is_none();
                applied.map_err(|failure| if has_written { failure.after_a_write() } else { failure })?;
                has_fixed = true;
            }
            one.checkup = Checkup::to_depth(&one.cluster, one.checkup.reach.clone(), one.checkup.depth).await?;
            one.found = diagnose(&one.checkup);
        }
    }
    for Examination { cluster, checkup, found, .. } in &mut examinations {
        let is_told = |one: &&Diagnosis| one.severity == Severity::Error || args.report.is_some() && one.is_problem();
        let with_problems: HashSet<_> = found.iter().filter(is_told).filter_map(|one| one.release.as_ref()).collect();
        checkup.read_histories(cluster, |loaded| with_problems.contains(loaded.id())).await;
    }
    if !(has_fixed && args.flags.dry_run.is_some() && args.output.format.is_none()) {
        if has_rules && args.output.format.is_none() {
            cx.ui.print(&[String::new()]);
        }
        report_all(cx, &examinations.iter().map(|one| (&one.checkup, one.entries())).collect::<Vec<_>>(), args.output);
    }
    if let Some(file) = report_file {
        let mut pages = Vec::new();
        for one in &examinations {
            pages.push(one.checkup.incident(&one.cluster, &one.found, one.entries()).await.markdown());
        }
        file.write(pages.join("\n").as_bytes())?;
        cx.ui.note(format!("wrote the report to {}", file.path.display()));
    }
    if let Some(gone) = examinations.iter().find(|one| one.checkup.lacks_its_namespace() && !has_rules) {
        let failure = Failure::failed(format!("{} does not exist", gone.checkup.reach));
        return Err(failure.hint("`kubectl lifecycle doctor -A` checks every namespace"));
    }
    let is_healthy = examinations.iter().all(|one| one.checkup.is_healthy(&one.found));
    Ok(if is_healthy || has_fixed { ExitVerdict::Fine } else { ExitVerdict::Found })
}

fn parse_window(text: &str) -> Result<Duration, String> {
    Some(parse_duration(text)?).filter(|window| window.as_secs() > 0).ok_or_else(|| "it must be at least 1s".into())
}

async fn examinations(cx: &Context, args: &Args) -> Result<Vec<Examination>> {
    let (cx, cluster, reach) = match (&cx.stack, &args.release) {
        (None, _) if args.filename.as_ref().is_some_and(|path| file_at(path).is_none()) => {
            return Err(for_stacks_only("-f"));
        }
        (None, name) => {
            let reach = cx.reach(name.as_deref(), args.all_namespaces).await?;
            (cx.clone(), cx.connect().await?, reach)
        }
        (Some(stack), _) => {
            let found = live::find(cx, stack, &[]).await?;
            let examinations = live::by_cluster(&found)
                .into_iter()
                .map(|members| Examination::of_members(cx, members, args.depth(true)));
            return Ok(try_join_all(examinations).await?.into_iter().flatten().collect());
        }
    };
    let checkup = examine_to(&cluster, &reach, args.depth(reach.is_by_name())).await?;
    Ok(vec![Examination::new(cx, cluster, checkup)])
}

/// A checkup of a release that there is some trace of.
pub async fn examine(cluster: &Cluster, reach: &Reach) -> Result<Checkup> {
    examine_to(cluster, reach, Depth { searches: !reach.is_by_name(), ..Depth::QUICK }).await
}

async fn examine_to(cluster: &Cluster, reach: &Reach, depth: Depth) -> Result<Checkup> {
    let checkup = Checkup::to_depth(cluster, reach.clone(), depth).await.map_err(failed_to_read)?;
    checkup.check_known().map_err(failed_to_read)?;
    Ok(checkup)
}

pub fn report(cx: &Context, checkup: &Checkup, found: &[Diagnosis], output: OutputFlag) {
    report_all(cx, &[(checkup, Entry::all(checkup, found, &cx.connection.to_repeat()))], output);
}

fn report_all(cx: &Context, all: &[(&Checkup, Vec<Entry>)], output: OutputFlag) {
    all.iter().flat_map(|(checkup, _)| checkup.gaps()).unique().for_each(|gap| cx.ui.warn(gap));
    let entries: Vec<_> = all.iter().flat_map(|(_, entries)| entries).collect();
    cx.ui.result(output.format, &entries, |style| {
        // Those with findings go last, where they stay on the screen.
        let all = all.iter().sorted_by_key(|(_, entries)| entries.iter().any(|entry| entry.is_problem));
        all.flat_map(|(checkup, entries)| ui::checkup(checkup, entries, style)).collect()
    });
}

impl Args {
    pub fn naming(&self) -> Naming<'_> {
        let paths = self.filename.as_slice();
        Naming {
            paths,
            writes: !self.fix.is_empty(),
            takes_stack: !self.all_namespaces,
            ..Naming::of_release(self.release.as_deref())
        }
    }

    /// The record of a named release leads to all that a rule reports, except for the hooks that are not Jobs.
    fn depth(&self, is_by_name: bool) -> Depth {
        let searches = !is_by_name || self.fix.iter().any(|rule| rule == "leftover-hooks");
        Depth { window: self.since.unwrap_or(Depth::QUICK.window), searches }
    }

    /// Those of `--fix`, in the order to fix them in.
    fn rules(&self) -> Result<Vec<&'static Rule>> {
        if let Some(unknown) = self.fix.iter().find(|id| RULES.iter().all(|rule| rule.id != *id)) {
            let failure = Failure::usage(format!("there is no rule `{unknown}`"));
            return Err(failure.suggest(unknown, RULES.iter().map(|rule| rule.id)));
        }
        let rules: Vec<_> = RULES.iter().filter(|rule| self.fix.iter().any(|id| id == rule.id)).collect();
        for rule in &rules {
            if rule.fixes.is_empty() {
                let failure = Failure::usage(format!("{} has no automatic fix", rule.id));
                return Err(failure.hint("run `doctor` without --fix to read what to do"));
            }
            if let Some(name) = self.fix_name.as_deref().filter(|name| !rule.fixes.contains(name)) {
                let failure = Failure::usage(format!("{} has no fix `{name}`", rule.id));
                return Err(failure.suggest(name, rule.fixes.iter().copied()));
            }
        }
        Ok(rules)
    }

    /// The objects of `--only`.
    fn picked(&self, examinations: &[Examination], rules: &[&Rule]) -> Result<HashSet<ObjectId>> {
        let Some(Examination { cluster, .. }) = examinations.first() else { return Ok(HashSet::new()) };
        let found = examinations.iter().flat_map(|one| &one.found);
        let fixable = found.filter(|one| !one.fixes.is_empty() && rules.iter().any(|rule| rule.id == one.rule));
        let candidates: BTreeSet<_> = fixable.flat_map(|one| one.objects.clone()).collect();
        let candidates = Vec::from_iter(candidates);
        self.only.iter().map(|only| fix::pick(cluster, only, &candidates, "the objects that can be fixed")).collect()
    }

    fn choose(&self, rule: &Rule, found: &[Diagnosis], only: &HashSet<ObjectId>) -> Result<Vec<(Diagnosis, Fix)>> {
        let is_picked = |one: &&Diagnosis| only.is_empty() || one.objects.iter().any(|id| only.contains(id));
        let found: Vec<_> = found.iter().filter(|one| one.rule == rule.id).filter(is_picked).collect();
        let wanted = self.fix_name.as_deref();
        let fix_of = |one: &Diagnosis| {
            one.fixes.iter().find(|fix| wanted.is_none_or(|name| name == fix.name()))?.clone().narrowed(only)
        };
        let mut chosen: Vec<_> = found.iter().filter_map(|one| Some(((*one).clone(), fix_of(one)?))).collect();
        if let Some(first) = found.first().filter(|_| chosen.is_empty()) {
            let failure = Failure::refused(format!("that fix is not available for this finding: {}", first.message));
            return Err(first.entry("").finding.fix.lines().fold(failure, Failure::hint));
        }
        // Among stuck releases, one that a live run holds is only being changed.
        let is_at_work = |(one, fix): &(Diagnosis, Fix)| matches!(fix, Fix::Unlock) && one.severity == Severity::Info;
        if !chosen.iter().all(is_at_work) {
            chosen.retain(|one| !is_at_work(one));
        }
        let held = chosen.iter().filter(|(_, fix)| matches!(fix, Fix::DropFinalizers { .. }));
        let held: Vec<_> = held.filter_map(|(_, fix)| Some(format!("--only {}", fix.subject()?.short()))).collect();
        if self.flags.yes && only.is_empty() && !held.is_empty() {
            return Err(Failure::refused(
                "--yes removes a finalizer only from an object that you name with --only; nothing was changed",
            )
            .hint(format!("add {}", held.join(" or "))));
        }
        // Two findings may call for the same rollback.
        let mut seen = HashSet::new();
        chosen.retain(|(one, fix)| matches!(fix, Fix::CleanHooks(_)) || seen.insert(fix.identity(one)));
        Ok(chosen)
    }
}
