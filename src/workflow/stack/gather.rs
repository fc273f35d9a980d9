//! Finds where a stack's releases are, and which others name the stack in their records.

use std::collections::BTreeSet;

use futures::future::{join_all, try_join_all};
use itertools::Itertools;

use super::{Host, identity};
use crate::cluster::Cluster;
use crate::plan::ReleaseId;
use crate::release::{History, Membership, StackRecord, StatusCode};
use crate::report::{Failure, Result};
use crate::source::Located;
use crate::source::stack::{Extent, Sources};
use crate::stack::{Member, Stack};
use crate::workflow::Site;

/// A member that takes part.
pub struct Selected {
    pub index: usize,
    pub site: Site,
    pub located: Located,
}

/// A release whose records name the stack.
#[derive(Clone)]
pub struct ListedRelease {
    pub site: Site,
    pub record: StackRecord,
    /// Whether it is of this environment, and of this copy of it.
    pub is_own: bool,
}

pub struct Gathered {
    pub selected: Vec<Selected>,
    /// For each member of the file, selected or not.
    pub ids: Vec<ReleaseId>,
    /// Those of the members, as far as they have any.
    pub recorded: Vec<ListedRelease>,
    /// Those of this environment that the file no longer has, deleted or not.
    pub departed: Vec<ListedRelease>,
    /// Those of other environments, copies and stacks.
    pub elsewhere: Vec<ListedRelease>,
    /// What the stack's records carry.
    pub id: String,
    /// Whether the id is new, because no record is known to be the stack's.
    pub is_new: bool,
    /// Those that would count as departed, if anything tied them to the stack.
    pub untied: Vec<ReleaseId>,
    /// The members that are installed where the file puts them, by index.
    pub installed: BTreeSet<usize>,
    /// Every context in which the stack may have releases, as its records name them.
    pub contexts: BTreeSet<String>,
    /// Whether some records may have been missed, for lack of permission to list them everywhere.
    pub is_partial: bool,
    pub warnings: Vec<String>,
}

impl ListedRelease {
    pub fn is_installed(&self) -> bool {
        self.record.code != StatusCode::Uninstalled
    }
}

impl dyn Host + '_ {
    pub async fn site_of(&self, stack: &Stack, member: &Member) -> Result<Site> {
        self.site(member.context.as_deref().or(stack.context.as_deref())).await
    }

    /// `only` is empty for all the members.
    pub async fn gather(&self, stack: &Stack, sources: &Sources, only: &[String], extent: Extent) -> Result<Gathered> {
        let is_chosen = |member: &Member| member.is_enabled && (only.is_empty() || only.contains(&member.name));
        let selected = join_all(stack.members.iter().enumerate().filter(|(_, member)| is_chosen(member)).map(
            async |(index, member)| {
                let default_namespace = self.namespace(member.context.as_deref()).await;
                let located = sources.locate(stack, member, &default_namespace, extent).await?;
                Ok(Selected { index, site: self.site_of(stack, member).await?, located })
            },
        ));
        let (selected, faults): (Vec<_>, Vec<Failure>) = selected.await.into_iter().partition_result();
        Failure::joined(&faults.into_iter().unique_by(|fault| fault.message.clone()).collect::<Vec<_>>())?;

        let mut ids = Vec::new();
        for (index, member) in stack.members.iter().enumerate() {
            ids.push(match selected.binary_search_by_key(&index, |chosen| chosen.index) {
                Ok(place) => selected[place].located.release.clone(),
                Err(_) => {
                    let default = self.namespace(member.context.as_deref()).await;
                    ReleaseId { name: member.name.clone(), namespace: member.namespace.clone().unwrap_or(default) }
                }
            });
        }
        let mut gathered = Gathered {
            selected,
            ids,
            recorded: Vec::new(),
            departed: Vec::new(),
            elsewhere: Vec::new(),
            id: String::new(),
            is_new: false,
            untied: Vec::new(),
            installed: BTreeSet::new(),
            contexts: BTreeSet::new(),
            is_partial: false,
            warnings: Vec::new(),
        };
        let is_whole = only.iter().any(|name| stack.index_of(name).is_none()) || only.is_empty();
        let listed = self.list_records(stack, &mut gathered, is_whole).await?;
        gathered.sort(stack, listed).await?;
        Ok(gathered)
    }

    /// Looks in the clusters of the selected members. If it `is_whole`, also in all that the stack has ever had a release in.
    async fn list_records(&self, stack: &Stack, gathered: &mut Gathered, is_whole: bool) -> Result<Vec<ListedRelease>> {
        let mut due: Vec<_> = gathered.selected.iter().map(|chosen| chosen.site.clone()).collect();
        // Where every member names its context, there need not be a current one.
        if is_whole && (stack.context.is_some() || due.is_empty()) {
            match self.site(stack.context.as_deref()).await {
                Err(failure) if due.is_empty() => return Err(failure),
                site => due.extend(site),
            }
        }
        let namespaces: BTreeSet<_> = gathered.ids.iter().map(|id| id.namespace.clone()).collect();
        let is_placed = stack.members.iter().all(|member| member.namespace.is_some());
        let (mut listed, mut searched) = (Vec::new(), BTreeSet::new());
        let key = |site: &Site| Membership::context_key(&site.cluster.endpoint().context);
        loop {
            due.retain(|site| searched.insert(key(site)));
            let found =
                try_join_all(due.iter().map(|site| records_of(&site.cluster, &stack.name, &namespaces))).await?;
            for (site, (all, is_partial)) in std::mem::take(&mut due).into_iter().zip(found) {
                gathered.is_partial |= is_partial;
                listed.extend(all.into_iter().map(|record| {
                    let Membership { environment, home, .. } = &record.membership;
                    let is_here = *home == site.cluster.endpoint().namespace
                        || is_placed && namespaces.contains(&record.release.namespace);
                    ListedRelease { is_own: *environment == stack.environment && is_here, site: site.clone(), record }
                }));
            }
            let recorded = listed.iter().filter(|one| one.is_own).flat_map(|one| &one.record.membership.contexts);
            gathered.contexts = recorded.filter(|key| !searched.contains(*key)).cloned().collect();
            let is_recorded = |name: &String| is_whole && gathered.contexts.contains(&Membership::context_key(name));
            for context in self.contexts().into_iter().filter(is_recorded) {
                match self.site(Some(&context)).await {
                    Ok(site) => due.push(site),
                    Err(failure) => {
                        gathered.warnings.push(format!("not checked for releases that left the stack: {failure}"))
                    }
                }
            }
            if due.is_empty() {
                return Ok(listed);
            }
        }
    }
}

/// The second is whether only some namespaces could be listed.
pub async fn records_of(
    cluster: &Cluster,
    stack: &str,
    namespaces: &BTreeSet<String>,
) -> Result<(Vec<StackRecord>, bool)> {
    let failed = |error: crate::cluster::ApiError| error.during("cannot read the release records");
    match StackRecord::list(cluster, stack, None).await {
        Err(error) if error.is_forbidden() => {}
        listed => return listed.map(|all| (all, false)).map_err(failed),
    }
    let namespaces = namespaces.iter().chain([&cluster.endpoint().namespace]).unique();
    let listed = cluster.each(namespaces, |namespace| StackRecord::list(cluster, stack, Some(namespace))).await;
    let permitted = listed.into_iter().filter(|listed| !listed.as_ref().is_err_and(|error| error.is_forbidden()));
    Ok((permitted.flatten_ok().try_collect().map_err(failed)?, true))
}

impl Gathered {
    /// A release that moved leaves one of the same name behind.
    pub fn shown_name(&self, stack: &Stack, one: &ListedRelease) -> String {
        let release = &one.record.release;
        let namesakes = self.departed.iter().filter(|other| other.record.release.name == release.name);
        match stack.index_of(&release.name).is_some() || namesakes.count() > 1 {
            true => format!("{}/{}", release.namespace, release.name),
            false => release.name.clone(),
        }
    }

    /// The releases that the file says a member needs.
    pub fn needs_of(&self, stack: &Stack, member: &Member) -> Vec<ReleaseId> {
        member.needs.iter().filter_map(|need| Some(self.ids[stack.index_of(&need.name)?].clone())).collect()
    }

    /// The member whose record it is.
    async fn member_of<'s>(&self, stack: &'s Stack, one: &ListedRelease) -> Result<Option<&'s Member>> {
        let (release, recorded) = (&one.record.release, &one.record.membership);
        let Some(index) = stack.index_of(&release.name) else { return Ok(None) };
        let member = &stack.members[index];
        let is_member = match self.selected.iter().find(|chosen| chosen.index == index) {
            Some(chosen) if chosen.located.release != *release => false,
            Some(chosen) if chosen.site.cluster.endpoint() == one.site.cluster.endpoint() => true,
            Some(chosen) => {
                let history = History::load(&chosen.site.cluster, release).await?;
                history.records.iter().any(|record| record.head.uid() == one.record.uid)
            }
            // Its plan may insist on a namespace, and is not read.
            None => {
                let is_alike = recorded.place == Some(identity::place_of(stack, member))
                    && recorded.source == Some(identity::source_of(stack, member));
                self.ids[index] == *release || one.is_own && is_alike
            }
        };
        Ok(is_member.then_some(member))
    }

    /// Tells the members from those that have left, and from those of other environments and stacks.
    async fn sort(&mut self, stack: &Stack, mut listed: Vec<ListedRelease>) -> Result<()> {
        // Two contexts may lead to one cluster.
        listed.sort_by_key(|one| !one.is_own);
        let (mut all, mut needed) = (Vec::new(), Vec::new());
        for one in listed.into_iter().unique_by(|one| one.record.uid.clone()) {
            let member = self.member_of(stack, &one).await?;
            needed.extend(member.iter().flat_map(|_| &one.record.membership.needs).cloned());
            all.push((one, member));
        }
        let inherited = identity::inherited_id(stack, &all);
        self.is_new = inherited.is_none();
        self.id = inherited.unwrap_or_else(|| Membership::new_id(false));
        for (mut one, member) in all {
            let release = one.record.release.clone();
            if one.is_own && member.is_none() && !identity::is_tied(&one, &self.id, &self.ids, &needed) {
                let may_be_own = self.is_new || one.record.membership.fits_id(&self.id);
                self.untied.extend((may_be_own && one.is_installed()).then(|| release.clone()));
                one.is_own = false;
            }
            if member.is_some() {
                self.recorded.push(one.clone());
            }
            let index = stack.index_of(&release.name);
            self.installed.extend(index.filter(|_| member.is_some() && one.is_installed()));
            match index.filter(|index| self.selected.iter().all(|chosen| chosen.index != *index)) {
                Some(index) if one.is_own => {
                    if stack.members[index].namespace.is_none() && one.is_installed() {
                        self.ids[index] = release;
                    }
                }
                _ if member.is_some() => {}
                _ if one.is_own => self.departed.push(one),
                _ => self.elsewhere.push(one),
            }
        }
        let named = stack.members.iter().filter_map(|member| member.context.as_ref().or(stack.context.as_ref()));
        let left = self.departed.iter().filter(|one| one.is_installed()).filter_map(|one| one.site.context.as_ref());
        self.contexts.extend(named.chain(left).map(|context| Membership::context_key(context)));
        Ok(())
    }
}
