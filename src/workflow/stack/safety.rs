//! What a deletion in one release would do to the others.

use std::collections::HashSet;
use std::time::Duration;

use futures::future::try_join_all;
use itertools::Itertools;
use tokio::time::Instant;

use super::gather::Site;
use super::part::{Examined, Goal, Outlook, with_crds};
use super::survey::Survey;
use crate::cluster::Scope;
use crate::engine::{Options, Preview};
use crate::guard::flags;
use crate::manifest::{Fields, Kind, Object, ObjectId};
use crate::plan::ReleaseId;
use crate::release::{History, Membership, owner_of};
use crate::report::{Failure, Result, abridge, short_duration};
use crate::source::Loaded;
use crate::stack::{Contents, links};

/// How long the garbage collector gets to notice that an object's owner is gone.
const COLLECTOR: Duration = Duration::from_secs(5);
const ESCAPE: &str = "or go ahead all the same with --ignore-needs";

/// A release that is no part of the run, and may need one that the run deletes.
pub struct OtherRelease {
    pub site: Site,
    pub release: ReleaseId,
    /// What the file says, for a release that it has and that is enabled.
    pub needs: Option<Vec<ReleaseId>>,
}

/// One that stays.
struct Remaining {
    name: String,
    needs: Vec<ReleaseId>,
    /// Only a release that has left the file can be missing from the needs that the file gives.
    needs_if_departed: Vec<ReleaseId>,
}

impl Survey<'_> {
    fn going(&self) -> Vec<usize> {
        let is_going = |one: &Examined<'_>| {
            one.part.goal.removes() && one.preview().is_some() && !one.part.options.allows(&flags::IGNORE_NEEDS)
        };
        self.all.iter().positions(|one| is_going(one) && one.history.is_installed()).collect()
    }

    pub fn deletes_releases(&self) -> bool {
        !self.going().is_empty()
    }

    /// Refuses to delete a release while one that stays needs it, by its `needs` or by its manifests.
    pub async fn check_needs(&mut self, others_of_stack: Vec<OtherRelease>) -> Result<()> {
        let passed_over = self.all.iter().filter(|one| matches!(one.outlook, Outlook::Skipped(_)));
        let passed_over = passed_over.map(|one| OtherRelease {
            site: one.part.site.clone(),
            release: one.part.release.clone(),
            needs: None,
        });
        let others_of_stack: Vec<_> = others_of_stack.into_iter().chain(passed_over).collect();
        let histories =
            try_join_all(others_of_stack.iter().map(|one| History::load(&one.site.cluster, &one.release))).await?;

        let mut contents = self.contents.clone();
        let stays = |one: &Examined<'_>| {
            let name = one.part.name.clone();
            (one.part.goal == Goal::Converge).then(|| Remaining {
                name,
                needs: Vec::new(),
                needs_if_departed: Vec::new(),
            })
        };
        let mut remaining: Vec<_> = self.all.iter().map(stays).collect();
        for (one, history) in others_of_stack.into_iter().zip(histories).filter(|(_, history)| history.is_installed()) {
            let bundle = with_crds(Loaded::stored(history.version(None)?)?).bundle;
            let recorded = Vec::from_iter(Membership::of(&history).into_iter().flat_map(|it| it.needs));
            let name = format!("{} in {}", one.release.name, one.release.namespace);
            contents.push(Some(Contents::of(&bundle, &one.site.cluster.endpoint().server)));
            remaining.push(Some(Remaining {
                name,
                needs: one.needs.unwrap_or(recorded.clone()),
                needs_if_departed: recorded,
            }));
        }
        Contents::place_all(&mut contents);
        let links = links(&contents);

        for index in self.going() {
            let Examined { part, history, .. } = &self.all[index];
            let own_needs = Membership::of(history).map(|it| it.needs).unwrap_or_default();
            let reason = |(user, one): (usize, &Option<Remaining>)| {
                let Remaining { name, needs, needs_if_departed } = one.as_ref()?;
                if needs.contains(&part.release)
                    || part.goal == Goal::Prune && needs_if_departed.contains(&part.release)
                {
                    return Some(format!("{name} needs it"));
                }
                // A release that this one needs may well know its address.
                let is_needed = contents[user].as_ref().is_some_and(|it| own_needs.contains(&it.release));
                let mut uses = links.iter().filter(|link| (link.user, link.provider) == (user, index));
                let link = uses.find(|link| !(is_needed && link.wanted.known_kind() == Kind::Service))?;
                Some(format!("{name} needs it: {} uses {}", link.object.id().short(), link.wanted.short()))
            };
            let reasons: Vec<_> = remaining.iter().enumerate().filter_map(reason).collect();
            if !reasons.is_empty() {
                let verb = if part.goal == Goal::Prune { "pruned" } else { "deleted" };
                let message =
                    format!("{} cannot be {verb} while {}; nothing was changed", part.name, abridge(&reasons, 3));
                self.refusals
                    .push(Failure::refused(message).hint(format!("delete or update what needs it first, {ESCAPE}")));
            }
        }
        Ok(())
    }

    /// An operator stays for the custom resources that the run keeps, and the run is refused for any others that stay.
    pub async fn check_finalizers(&mut self) -> Result<()> {
        let going = self.going();
        let found =
            try_join_all(going.iter().map(|index| held(&self.all[*index], self.contents[*index].as_ref()))).await?;
        let mut found: Vec<_> = going.into_iter().zip(found).collect();
        found.sort_by_key(|(index, _)| self.order.before(*index).count());
        for (index, (held, unread)) in found {
            let Some(preview) = self.all[index].preview() else { continue };
            let summaries =
                || self.order.before(index).chain([index]).filter_map(|it| Some(&self.all[it].preview()?.summary));
            let removed: HashSet<_> = summaries().flat_map(|it| &it.removals).map(|removal| &removal.id).collect();
            let kept: HashSet<_> = summaries().flat_map(|it| &it.kept).map(|kept| &kept.id).collect();
            let stays =
                |one: &Held| !removed.contains(&one.object.id()) && !one.may_go_with(preview) && !one.is_leaving();
            let (kept, others): (Vec<_>, Vec<_>) =
                held.into_iter().filter(stays).partition(|it| kept.contains(&it.object.id()));
            let name = self.all[index].part.name.clone();
            if !others.is_empty() {
                let message = format!(
                    "{name} cannot be deleted while it has to finalize {}; nothing was changed",
                    names(&others)
                );
                self.refusals.push(Failure::refused(message).hint(format!("delete those first, {ESCAPE}")));
            } else if !kept.is_empty() {
                for later in (0..self.all.len()).filter(|later| self.order.is_before(index, *later)) {
                    if self.all[later].acts() {
                        self.all[later].outlook = Outlook::Skipped(format!("kept, since {name} needs it"));
                    }
                }
                self.all[index].outlook = Outlook::Skipped(format!("kept, to finalize {}", names(&kept)));
            }
            if let Outlook::Changes(preview) = &mut self.all[index].outlook {
                preview.summary.not_checked.extend(unread);
            }
        }
        Ok(())
    }
}

/// At an operator's turn to be deleted: waits until it has finalized what the releases before it have deleted.
pub async fn await_finalized(one: &Examined<'_>, preview: &Preview, contents: Option<&Contents>) -> Result<()> {
    let (started, mut has_told) = (Instant::now(), false);
    let timeout = one.part.options.timeout.unwrap_or(Options::DEFAULT_TIMEOUT);
    let is_removed = |id: ObjectId| preview.summary.removals.iter().any(|removal| removal.id == id);
    while one.history.is_installed() && !one.part.options.allows(&flags::IGNORE_NEEDS) {
        let (mut left, _) = held(one, contents).await?;
        left.retain(|it| {
            !is_removed(it.object.id())
                && !it.may_go_with(preview)
                && owner_of(&it.object).as_ref() != Some(&one.part.release)
        });
        if left.is_empty() {
            break;
        }
        let is_under_way = |it: &Held| it.object.is_terminating() || it.is_leaving() && started.elapsed() < COLLECTOR;
        if !left.iter().all(is_under_way) || started.elapsed() > timeout {
            let waited = short_duration(Duration::from_secs(started.elapsed().as_secs()));
            return Err(Failure::refused(format!(
                "it still has to finalize {} after {waited}, so it stays",
                names(&left)
            ))
            .hint(format!("delete those first, {ESCAPE}")));
        }
        if !std::mem::replace(&mut has_told, true) {
            one.part.output.events.note(format!("waiting until it has finalized {}", names(&left)));
        }
        tokio::time::sleep(Duration::from_millis(250)).await;
    }
    Ok(())
}

/// A custom resource with a finalizer.
struct Held {
    object: Object,
    definition: ObjectId,
}

impl Held {
    fn is_leaving(&self) -> bool {
        self.object.is_terminating() || !self.object.items("metadata.ownerReferences").is_empty()
    }

    /// The operator's own deletion may see to it: by its CRD, or by a hook if no other release has it.
    fn may_go_with(&self, preview: &Preview) -> bool {
        let is_anothers = owner_of(&self.object).is_some_and(|owner| owner != *preview.request().release());
        preview.runs_code() && !is_anothers || preview.summary.removals.iter().any(|gone| gone.id == self.definition)
    }
}

fn names(all: &[Held]) -> String {
    abridge(&Vec::from_iter(all.iter().map(|one| one.object.id().seen_from(""))), 3)
}

/// Those of the kinds that the release defines, where its pods may act. Beside them, what could not be listed.
async fn held(one: &Examined<'_>, contents: Option<&Contents>) -> Result<(Vec<Held>, Vec<String>)> {
    let (cluster, mut found, mut unread) = (&one.part.site.cluster, Vec::new(), Vec::new());
    let Some(contents) = contents.filter(|it| it.all().any(|object| object.kind().is_workload())) else {
        return Ok((found, unread));
    };
    let namespaces: Vec<_> = contents.reach().map_or(vec![None], |reach| reach.into_iter().map(Some).collect());
    let lists = contents.definitions().cartesian_product(namespaces).collect::<Vec<_>>();
    let listed = cluster.each(&lists, async |(crd, namespace)| {
        let resource = cluster.catalog().preferred(crd.text("spec.group"), crd.text("spec.names.kind"))?;
        let list =
            async |at: Option<&str>| cluster.list(&Scope::new(resource.clone(), at).metadata_only().fail_fast()).await;
        match list(*namespace).await {
            Err(error) if error.is_forbidden() && namespace.is_none() => {
                Ok((list(Some(&cluster.endpoint().namespace)).await?, Some(error)))
            }
            listed => listed.map(|objects| (objects, None)),
        }
    });
    for ((crd, _), listed) in lists.iter().zip(listed.await) {
        let (objects, error) = listed.unwrap_or_else(|error| (Vec::new(), Some(error)));
        let error = error.filter(|error| !error.is_not_found());
        if let Some(error) = error {
            let doubt = format!("which {} still have to be finalized", crd.name());
            if !error.is_forbidden() {
                return Err(error.during(format!("{}: cannot tell {doubt}", one.part.name)).hint(ESCAPE));
            }
            unread.push(format!("{doubt}: you lack permission to list them all"));
        }
        let is_custom = |finalizer: &&str| !["orphan", "foregroundDeletion"].contains(finalizer);
        let objects = objects.into_iter().filter(|object| object.texts("metadata.finalizers").iter().any(is_custom));
        found.extend(objects.map(|object| Held { object, definition: crd.id() }));
    }
    Ok((found, unread))
}
