//! Review, then apply: a preview is saved with its rendered input, and later run only if it still holds.

mod file;

use std::collections::BTreeSet;
use std::rc::Rc;

pub use file::{SavedRelease, SavedRun};
use futures::future::try_join_all;
use itertools::Itertools;
use serde_json::Value;

use self::file::{ClusterIdentity, SavedInput, SavedPart, Standing};
use super::examined::{Examined, Outlook};
use super::peers::Bystander;
use super::run::{Ask, Job, Part, Run, Site};
use super::stack::{Host, cut_short, records_of};
use super::survey::Survey;
use crate::cluster::Cluster;
use crate::engine::{Consent, DryRun, Leeway, Options, Preview, Reviewed};
use crate::guard::{GUARDS, flags};
use crate::manifest::Secrets;
use crate::manifest::{Fields, Kind, Object};
use crate::plan::{Derivation, Intent, Phase};
use crate::release::{History, Journal, RunNumber};
use crate::report::{Failure, Result};
use crate::source::LoadedSource;
use crate::source::stack::Asks;
use crate::stack::Order;

/// How far a saved preview has been run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    NotBegun,
    Begun,
    Done,
}

impl SavedRun {
    /// The survey is a server-side dry run. `given` are the user's own options for each release.
    pub(super) async fn of(survey: &Survey<'_>, given: &[Options]) -> Result<Self> {
        let included: Vec<_> = survey.all.iter().positions(|one| !matches!(one.outlook, Outlook::Skipped(_))).collect();
        let order = survey.order.among(&included.iter().copied().map(Some).collect::<Vec<_>>());
        let releases = included.iter().enumerate().map(async |(place, index)| {
            let (one, options) = (&survey.all[*index], &given[*index]);
            let (Some(preview), Some(loaded), part) = (one.any_preview(), &one.loaded, &one.part) else {
                let (name, awaits) = (&one.part.name, one.awaits.join(", "));
                let message = format!("{name} can be rendered only after {awaits}, so no preview was saved");
                return Err(Failure::refused(message).hint("review and run those first, with --only"));
            };
            if !one.awaits.is_empty() && one.asks() != Asks::Nothing {
                one.events.warn("its templates read the cluster, and what is saved is how they render now");
            }
            let saved = SavedRelease {
                release: part.release.clone(),
                phase: one.phase.clone(),
                cluster: identity(&part.site.cluster).await,
                standing: standing(preview),
                input: input(loaded, part.how, options)?,
                outcome: Reviewed::of(preview),
            };
            Ok(SavedPart {
                name: part.name.clone(),
                context: part.site.context.clone(),
                after: order.before(place).collect(),
                member: part.member.clone(),
                timeout: options.timeout,
                preview: Rc::new(saved),
            })
        });
        let (heading, stack) = (survey.heading(), &survey.common.run.stack);
        Ok(Self {
            heading,
            context: stack.file.as_ref().and_then(|file| file.context.clone()),
            namespace: stack.file.as_ref().and_then(|file| file.namespace.clone()),
            environments: stack.environments.clone(),
            releases: try_join_all(releases).await?,
        })
    }

    /// The run that applies it, with the options that were `given` now.
    pub async fn run(&self, host: &dyn Host, mut given: Options) -> Result<Run> {
        // Only the server can tell whether it still holds.
        given.dry_run = given.dry_run.and(Some(DryRun::Server));
        let part = async |one: &SavedPart| {
            let (site, saved) = (host.site(one.context.as_deref()).await?, &one.preview);
            let options = Options { timeout: given.timeout.or(one.timeout), ..saved.options(given.clone()) };
            let part = Part::new(&site.cluster, &saved.release, Job::Saved(saved.clone()), options);
            Ok::<_, Failure>(Part {
                name: one.name.clone(),
                site,
                how: saved.how(),
                member: one.member.clone(),
                ..part
            })
        };
        let parts = try_join_all(self.releases.iter().map(part)).await?;
        let mut sites = Vec::new();
        for (part, one) in parts.iter().zip(&self.releases).unique_by(|(part, _)| &part.site.context) {
            one.preview.check_cluster(&part.site.cluster).await?;
            sites.push(part.site.clone());
        }
        let needs: Vec<_> = self.releases.iter().map(|one| one.after.clone()).collect();
        let is_sound = needs.iter().flatten().all(|index| *index < needs.len());
        let order = is_sound.then(|| Order::new(&needs).ok()).flatten();
        let order = order.ok_or_else(|| Reviewed::stale("the order of the saved releases is damaged"))?;

        let mut run = Run { order, ask: Ask::BeyondReview, ..Run::new(self.heading.clone(), given, parts) };
        run.stack.environments.clone_from(&self.environments);
        if run.is_stack() {
            let begun = run.parts.iter().filter(|_| run.options.resume).map(|part| (&part.site.cluster, &part.release));
            run.stack.number = Some(cut_short(begun).await?.unwrap_or_else(|| RunNumber::after(None)));
        }
        if let Some(stack) = self.heading.stack.as_ref().filter(|_| run.deletes_members()) {
            run.stack.bystanders = bystanders(stack, &run.parts, &sites).await?;
        }
        Ok(run)
    }
}

/// With no file to go by, the records say who has come to need what.
async fn bystanders(stack: &str, parts: &[Part], sites: &[Site]) -> Result<Vec<Bystander>> {
    let namespaces: BTreeSet<_> = parts.iter().map(|part| part.release.namespace.clone()).collect();
    let mut all = Vec::new();
    for site in sites {
        let (records, _) = records_of(&site.cluster, stack, &namespaces).await?;
        let others = records.iter().filter(|other| parts.iter().all(|part| part.release != other.release));
        all.extend(try_join_all(others.map(|other| Bystander::read(site, &other.release, None))).await?);
    }
    Ok(all)
}

impl SavedRelease {
    /// `given`, with what was chosen when the preview was made.
    fn options(&self, given: Options) -> Options {
        let SavedInput { crd_mode, prune, ref flags, .. } = self.input;
        let description = given.description.clone().or(self.input.description.clone());
        let reviewed =
            GUARDS.iter().flat_map(|guard| guard.flags).filter(|flag| flags.iter().any(|name| name == flag.name));
        let mut options = Options { crds: crd_mode, prune, description, is_compared: true, ..given };
        options.volumes.checkpoint |= self.input.checkpoint;
        reviewed.fold(options, |options, flag| options.allowing(flag, true))
    }

    fn how(&self) -> Derivation {
        let SavedInput { wait, no_hooks, recreate, test, .. } = self.input;
        Derivation { wait, no_hooks, recreate, test, ignores_plan: false }
    }

    pub(super) fn loaded(&self, secrets: &Secrets) -> Result<LoadedSource> {
        let objects = |json: &[Value]| Vec::from_iter(json.iter().cloned().map(Object::from));
        let mut parts = objects(&self.input.record);
        let head = parts.pop().ok_or_else(|| Reviewed::stale("the saved preview holds no source"))?;
        let version = self.input.store.store().decode(&head, &parts);
        let version =
            version.map_err(|error| Reviewed::stale(&format!("the saved source cannot be read: {error:#}")))?;
        let mut loaded = LoadedSource::stored(version.sharing(secrets))?;
        (loaded.bundle.crds, loaded.bundle.ignored) = (objects(&self.input.crds), objects(&self.input.ignored));
        Ok(loaded)
    }

    async fn check_cluster(&self, cluster: &Cluster) -> Result<()> {
        let (then, now) = (&self.cluster, identity(cluster).await);
        if then.uid.as_ref().zip(now.uid.as_ref()).map_or(then.server != now.server, |(then, now)| then != now) {
            return Err(Reviewed::stale(&format!("the preview is for another cluster, which was at {}", then.server)));
        }
        Ok(())
    }

    /// Fails if the release has moved on by any run but this preview's own, or by that one and the run `resumes` not.
    /// In a stack, some releases may be done.
    pub(super) fn stage(&self, history: &History, resumes: bool, is_in_stack: bool) -> Result<Stage> {
        let latest = history.latest().map(|latest| (latest.revision, latest.code));
        let is_purged = self.phase == Phase::DELETE && latest.is_none() && self.standing.latest.is_some();
        let own = self.own_run(history)?;
        let is_unfinished = own.is_some_and(|journal| journal.is_unfinished() || history.lease.is_some());
        if resumes && (is_unfinished || is_purged && history.journal.is_some()) {
            return Ok(Stage::Begun);
        } else if resumes && is_in_stack && (own.is_some() || is_purged) {
            return Ok(Stage::Done);
        } else if is_unfinished {
            let message = "the run of this saved preview has begun, and has not finished; nothing was changed";
            return Err(Failure::refused(message).hint("add --resume to carry on from there"));
        } else if latest == self.standing.latest {
            return Ok(Stage::NotBegun);
        }
        let then = self
            .standing
            .latest
            .map_or("had no revision".into(), |(at, code)| format!("was at revision {at} ({code})"));
        let now = latest.map_or("has no revision".into(), |(at, code)| format!("is at revision {at} ({code})"));
        let stale = Reviewed::stale(&format!("the release {then} when the preview was saved, and now {now}"));
        Err(match own.filter(|_| is_in_stack) {
            Some(_) => stale.hint("if the run of this saved preview was cut short, add --resume to carry on"),
            None => stale,
        })
    }

    /// The last run, if it is of this very source and began where the preview was saved.
    fn own_run<'h>(&self, history: &'h History) -> Result<Option<&'h Journal>> {
        let (Some(journal), Some(entry)) = (&history.journal, history.runs().last()) else { return Ok(None) };
        let deploys = |phase: &str| [Phase::INIT, Phase::UPDATE].contains(&phase);
        let (then, now) = (self.standing.latest.map(|(revision, _)| revision), history.revision());
        let is_next = match entry.adds_revision {
            true => now == Some(then.unwrap_or(0).saturating_add(1)),
            false => now == then && self.standing.last_run.as_ref() != Some(&journal.run),
        };
        let is_same = journal.fingerprint == self.outcome.fingerprint
            && (journal.phase == self.phase || deploys(&journal.phase) && deploys(&self.phase));
        if !(is_next && is_same && journal.revision == now) {
            return Ok(None);
        }
        // A chart may render differently from the same files and values.
        let (saved, latest) = (self.loaded(&Secrets::default())?.draft(), history.current()?);
        let is_this_rendering = saved.spec.source.chart.is_none()
            || !entry.adds_revision
            || latest.is_some_and(|latest| latest.spec.manifest == saved.spec.manifest);
        Ok(is_this_rendering.then_some(journal))
    }

    /// Fails unless the release's preview is what was reviewed, or what is left of that.
    pub(super) fn check(&self, one: &Examined) -> Result<()> {
        let has_begun = one.part.options.resume;
        let Some(preview) = one.any_preview() else {
            return if has_begun { Ok(()) } else { Err(Reviewed::stale("it would no longer take part in the run")) };
        };
        if !has_begun && standing(preview) != self.standing {
            return Err(Reviewed::stale("the release has had another run since the preview was saved"));
        }
        Consent::of_review(&self.outcome).check(preview, if has_begun { Leeway::AfterOwnWrites } else { Leeway::None })
    }
}

fn input(loaded: &LoadedSource, how: Derivation, options: &Options) -> Result<SavedInput> {
    let mut draft = loaded.draft();
    std::sync::Arc::make_mut(&mut draft.spec).version = draft.spec.version.max(1);
    draft.labels.extend(options.labels.clone());
    let json = |objects: &[Object]| objects.iter().map(|object| object.json().clone()).collect();
    let given = GUARDS.iter().flat_map(|guard| guard.flags).filter(|flag| options.allows(flag)).map(|flag| flag.name);
    let saved_flags = given.filter(|name| ![flags::PURGE.name, flags::UNPROTECT.name].contains(name)).unique();
    Ok(SavedInput {
        store: draft.store,
        record: json(&draft.store.store().encode(&draft)?),
        crds: json(&loaded.bundle.crds),
        ignored: json(&loaded.bundle.ignored),
        wait: how.wait,
        no_hooks: how.no_hooks,
        recreate: how.recreate,
        test: how.test,
        crd_mode: options.crds,
        prune: options.prune,
        checkpoint: options.volumes.checkpoint,
        description: options.description.clone(),
        flags: saved_flags.map(str::to_owned).collect(),
    })
}

fn standing(preview: &Preview) -> Standing {
    let (history, intent) = (&preview.request().history, preview.request().phase.intent);
    let last_run = history.journal.as_ref().filter(|_| intent != Intent::Deploy).map(|journal| journal.run.clone());
    Standing { latest: history.latest().map(|latest| (latest.revision, latest.code)), last_run }
}

/// The server's address may differ from one machine to the next. A role for one namespace has only that to go by.
async fn identity(cluster: &Cluster) -> ClusterIdentity {
    let uid = match cluster.get(&Kind::Namespace.global("kube-system")).await {
        Ok(Some(namespace)) => Some(namespace.uid().to_owned()),
        _ => None,
    };
    ClusterIdentity { server: cluster.endpoint().server.clone(), uid }
}
