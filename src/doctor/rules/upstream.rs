//! Follows a workload's trouble to its settings, and through the Services that it names, also into other releases.

use itertools::Itertools;

use crate::doctor::checkup::{Link, MOST_HOPS, Workload};
use crate::doctor::signs::stale::data_writes;
use crate::doctor::{Checkup, Diagnosis};
use crate::manifest::managers::is_by_hand;
use crate::manifest::{Fields, Kind, Object, ObjectId, needs};
use crate::release::owner_of;
use crate::report::{Severity, age, closest, short_duration};
use crate::snapshot::Read;

/// A Service that a client names, and that is down.
struct Hop<'a> {
    client: &'a Workload,
    link: &'a Link,
    server: Option<&'a Workload>,
}

impl Checkup {
    /// Adds what has changed in its settings, and the way to whatever is broken behind the Services that it names.
    pub(super) fn with_root_cause(&self, workload: &Workload, mut diagnosis: Diagnosis) -> Diagnosis {
        diagnosis.evidence.extend(self.edited_sources(workload));
        let hops = self.hops_from(workload);
        let Some((first, last)) = hops.first().zip(hops.last()) else { return diagnosis };
        for Hop { client, link, .. } in &hops {
            let (client, service) =
                (self.shown(workload, &client.live.id()), self.shown(workload, &link.address.service));
            let fault = if link.service.is_some() { "has no ready pod" } else { "does not exist" };
            diagnosis.evidence.push(format!("{client} names {service} in {}, and that {fault}", link.address.setting));
        }
        let is_sure = self.failure_to_reach(workload, first.link).is_some();
        if is_sure {
            diagnosis.severity = Severity::Error;
            // Rolling the client back would not help.
            (diagnosis.fixes, diagnosis.advice) = Default::default();
        }
        let root = last.server.unwrap_or(last.client);
        if let Some(server) = last.server {
            let label = if is_sure { "root cause" } else { "possible cause" };
            diagnosis.evidence.push(format!("{label}: {}", self.standing_of(workload, server)));
            diagnosis.evidence.extend(self.traces_of(&server.live.id()).map(|line| format!("  {line}")));
        }
        match root.release.as_ref().filter(|_| root.release != workload.release) {
            Some(release) => diagnosis.advice(format!("Look at that first: {}", release.command("doctor"))),
            None => diagnosis.advice("Look at that first"),
        }
    }

    /// The Secrets and ConfigMaps of a failing program whose data others have written since it was deployed. A pod that
    /// starts on a bad value is not stale, and no record shows the change.
    fn edited_sources(&self, workload: &Workload) -> Vec<String> {
        let deployed = self.loaded_of(workload).and_then(|loaded| loaded.version.status.deployed);
        let since = deployed.max(workload.live.time("metadata.creationTimestamp"));
        let is_own = |source: &Object| owner_of(source).is_some() && owner_of(source) == workload.release;
        let ids = needs::references(&workload.live).into_iter().map(|need| need.id).dedup();
        let mut lines = Vec::new();
        for source in ids.filter_map(|id| self.snapshot.found(&id)).filter(|_| self.may_wait_for_others(workload)) {
            let writes = data_writes(source)
                .filter(|(manager, time)| Some(*time) > since && (is_by_hand(manager) || !is_own(source)));
            if let Some((manager, time)) = writes.max_by_key(|(_, time)| *time) {
                let (name, ago) = (source.id().short(), short_duration(age(time)));
                lines.push(format!("it reads {name}, which {manager} wrote {ago} ago, after it was deployed"));
            }
        }
        lines
    }

    fn hops_from<'a>(&'a self, start: &'a Workload) -> Vec<Hop<'a>> {
        let (mut hops, mut next) = (Vec::<Hop<'a>>::new(), Some(start));
        while let Some(client) = next.filter(|client| hops.len() < MOST_HOPS && self.may_wait_for_others(client)) {
            let is_passed = |one: &Workload| {
                one.live.id() == client.live.id() || hops.iter().any(|hop| hop.client.live.id() == one.live.id())
            };
            let hop = |link: &'a Link| match &link.service {
                // The first workload's own is a finding of `missing-reference`.
                None => (link.address.is_stated && !hops.is_empty()).then_some(Hop { client, link, server: None }),
                Some(service) if self.is_down(service) && !self.servers_of(service).any(is_passed) => {
                    Some(Hop { client, link, server: self.servers_of(service).next() })
                }
                Some(_) => None,
            };
            let down = self.links_of(client).iter().filter_map(hop);
            let Some(likeliest) = down.min_by_key(|hop| self.failure_to_reach(client, hop.link).is_none()) else {
                break;
            };
            next = likeliest.server;
            hops.push(likeliest);
        }
        hops
    }

    /// A line on each workload that the Service selects, for a finding about its `client`.
    pub(super) fn servers_behind(&self, client: &Workload, service: &Object) -> Vec<String> {
        self.servers_of(service).map(|server| self.standing_of(client, server)).collect()
    }

    fn standing_of(&self, client: &Workload, server: &Workload) -> String {
        let id = server.live.id();
        let owner = server.release.as_ref().filter(|_| server.release != client.release);
        let owner = owner.map(|release| format!(" of the release {}", release.name)).unwrap_or_default();
        let standing = match self.health.get(&id).filter(|_| server.is_active()) {
            Some(health) => {
                health.cause.iter().fold(health.summary.clone(), |summary, cause| format!("{summary}: {cause}"))
            }
            None => "scaled to zero".to_owned(),
        };
        format!("{}{owner} is {standing}", self.shown(client, &id))
    }

    /// The name of a Service that was probably meant.
    pub(super) fn service_like(&self, absent: &ObjectId) -> Option<String> {
        let namespace = absent.namespace.as_deref().filter(|namespace| self.reach.covers(namespace))?;
        let Read::Known(services) = self.snapshot.list_kind(Kind::Service, Some(namespace)) else { return None };
        closest(&absent.name, services.iter().map(Object::name)).map(str::to_owned)
    }
}
