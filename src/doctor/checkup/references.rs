//! What workloads refer to: their Secrets and ConfigMaps, the Services that those name, and the workloads behind them.

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;

use super::{Checkup, WORKLOADS, Workload};
use crate::cluster::Cluster;
use crate::doctor::signs::addresses::{Address, addresses_of};
use crate::doctor::signs::stale::{StaleRead, stale_reads};
use crate::manifest::{Fields, Kind, Object, ObjectId, needs};
use crate::plan::ReleaseId;
use crate::release::{History, owner_of};
use crate::report::Result;
use crate::snapshot::{ClusterSnapshot, Read};

/// How many Services a root cause is followed through.
pub const MOST_HOPS: usize = 4;

#[derive(Default)]
pub(in crate::doctor) struct References {
    /// By workload.
    links: HashMap<ObjectId, Vec<Link>>,
    /// The workloads out of reach whose Service is down, and has a client in trouble.
    pub upstream: BTreeSet<ObjectId>,
    pub policies: Vec<Object>,
    /// With their earlier revisions. `None` if that could not be read.
    histories: HashMap<ReleaseId, Option<History>>,
}

#[derive(Clone, Debug)]
pub struct Link {
    pub address: Address,
    /// `None` if it does not exist.
    pub service: Option<Object>,
}

impl Checkup {
    /// What has been read is not read again.
    pub(super) async fn read_references(&mut self, cluster: &Cluster) -> Result<()> {
        let mut clients = self.active_workloads().cloned().collect_vec();
        self.references.upstream.clear();
        for _ in 0..=MOST_HOPS {
            if clients.is_empty() {
                break;
            }
            self.read_links(cluster, &clients).await?;
            let troubled = clients.iter().filter(|client| self.may_wait_for_others(client));
            let services = troubled.flat_map(|client| self.links_of(client)).filter_map(|link| link.service.as_ref());
            let servers = services.filter(|service| self.is_down(service)).flat_map(|service| self.servers_of(service));
            clients = servers.filter(|server| !self.examines(server)).cloned().collect();
            clients.retain(|server| self.references.upstream.insert(server.live.id()));
        }
        self.link_neighbours();
        self.read_histories_of_stale_sources(cluster).await;
        Ok(())
    }

    async fn read_links(&mut self, cluster: &Cluster, clients: &[Workload]) -> Result<()> {
        let needed = clients.iter().flat_map(|client| needs::references(&client.live)).map(|need| need.id);
        let needed = needed.filter(|id| !id.known_kind().is_data()).unique().map(|id| Object::stub(&id)).collect_vec();
        // They are loaded in the same round.
        let home = self.reach.namespace().map(str::to_owned);
        _ = (self.snapshot.list_kind(Kind::Service, home.as_deref()), policies_in(&self.snapshot, home.as_deref()));
        self.snapshot.read(cluster, &needed).await?;

        let addresses = clients.iter().map(|client| (client, self.addresses_of(client))).collect_vec();
        let question = |snapshot: &ClusterSnapshot| {
            Vec::from_iter(addresses.iter().map(|(_, addresses)| links(snapshot, addresses)))
        };
        let mut places = BTreeSet::new();
        for ((client, _), links) in addresses.iter().zip(self.snapshot.ask(cluster, question).await?) {
            let services = links.iter().filter_map(|link| link.service.as_ref());
            let is_troubled = self.may_wait_for_others(client);
            for namespace in services.chain([&client.live]).filter_map(Object::namespace) {
                places.insert((namespace.to_owned(), is_troubled));
            }
            self.references.links.insert(client.live.id(), links);
        }
        self.read_places(cluster, places).await
    }

    /// A guess at a Service in another namespace is worth a request only if something is wrong.
    fn addresses_of(&self, client: &Workload) -> Vec<Address> {
        let mut addresses = addresses_of(&client.live, &|id| self.snapshot.found(id));
        let is_troubled = self.may_wait_for_others(client);
        addresses.retain(|address| address.is_stated || is_troubled || self.is_near(address));
        addresses
    }

    /// The policies of each namespace. Its workloads are needed too if it has any, or if a client is in trouble.
    async fn read_places(&mut self, cluster: &Cluster, places: BTreeSet<(String, bool)>) -> Result<()> {
        let question = |snapshot: &ClusterSnapshot| {
            Vec::from_iter(places.iter().map(|(namespace, _)| policies_in(snapshot, Some(namespace))))
        };
        let (mut scopes, mut policies) = (Vec::new(), std::mem::take(&mut self.references.policies));
        for ((namespace, is_troubled), listed) in places.iter().zip(self.snapshot.ask(cluster, question).await?) {
            // A list that failed is reported as a gap.
            let listed = if let Read::Known(listed) = listed { listed } else { Vec::new() };
            if (*is_troubled || !listed.is_empty()) && !self.has_listed_workloads(namespace) {
                scopes.extend(WORKLOADS.iter().flat_map(|kind| cluster.scope(*kind, Some(namespace))));
                self.namespaces.push(Some(namespace.clone()));
            }
            policies.extend(listed);
        }
        self.references.policies = policies.into_iter().unique_by(Object::id).collect();
        if !self.references.policies.is_empty() {
            let namespaces = places.iter().map(|(name, _)| Object::stub(&Kind::Namespace.global(name))).collect_vec();
            self.snapshot.read(cluster, &namespaces).await?;
        }
        if !scopes.is_empty() {
            self.snapshot.survey(cluster, &[], &scopes).await?;
            self.assess();
        }
        Ok(())
    }

    /// A policy is judged by all of a Service's clients. Those of other releases get no reads of their own.
    fn link_neighbours(&mut self) {
        if self.references.policies.is_empty() {
            return;
        }
        let is_neighbour = |one: &&Workload| {
            one.is_active() && !self.examines(one) && !self.references.upstream.contains(&one.live.id())
        };
        let linked = self.workloads.values().filter(is_neighbour).map(|Workload { live, .. }| {
            let mut addresses = addresses_of(live, &|id| self.snapshot.found(id));
            addresses.retain(|address| self.is_near(address));
            (live.id(), links(&self.snapshot, &addresses))
        });
        let linked = linked.collect_vec();
        self.references.links.extend(linked);
    }

    fn is_near(&self, address: &Address) -> bool {
        address.service.namespace.as_deref().is_some_and(|namespace| self.reach.covers(namespace))
    }

    async fn read_histories_of_stale_sources(&mut self, cluster: &Cluster) {
        let owners = self.active_workloads().flat_map(|workload| {
            self.stale_reads_of(workload).into_iter().filter_map(|read| writer_of(&read, workload))
        });
        let is_unread = |id: &ReleaseId| !self.reach.names(id) && !self.references.histories.contains_key(id);
        let unread = owners.unique().filter(is_unread).filter(|_| !self.lacks_records).collect_vec();
        let read = cluster.each(&unread, async |release| History::load(cluster, release).await.ok()).await;
        self.references.histories.extend(unread.into_iter().zip(read));
    }

    /// One for each Secret or ConfigMap, from the pod that has read it first.
    pub(in crate::doctor) fn stale_reads_of(&self, workload: &Workload) -> Vec<StaleRead> {
        let reads = self.live_pods(workload).flat_map(|pod| stale_reads(pod, &|id| self.snapshot.found(id)));
        let reads = reads.sorted_by_key(|read| read.started).unique_by(|read| (read.source.id(), read.manager.clone()));
        let mut reads = reads.collect_vec();
        for read in &mut reads {
            let history = writer_of(read, workload).and_then(|release| match self.reach.names(&release) {
                true => Some(&self.loaded(&release)?.history),
                false => self.references.histories.get(&release)?.as_ref(),
            });
            if let Some(history) = history {
                read.narrow_by(history);
            }
        }
        reads.retain(|read| !read.keys.is_empty());
        reads
    }

    pub(in crate::doctor) fn links_of(&self, client: &Workload) -> &[Link] {
        self.references.links.get(&client.live.id()).map_or(&[], Vec::as_slice)
    }

    fn has_listed_workloads(&self, namespace: &str) -> bool {
        self.reach.covers(namespace) || self.namespaces.iter().flatten().any(|listed| listed == namespace)
    }

    /// The pods that a Service selects. `None` if it has no selector, or they were not read.
    pub(in crate::doctor) fn pods_behind(&self, service: &Object) -> Option<Vec<&Object>> {
        let (selector, around) = (service.pod_selector()?, self.snapshot.around(service));
        let is_known = self.has_listed_workloads(service.namespace()?) && !around.lacks_pods;
        let is_behind = |pod: &&Object| selector.matches(pod) && !pod.is_terminating();
        (is_known && service.text("spec.type") != "ExternalName")
            .then(|| around.pods.iter().filter(is_behind).collect())
    }

    pub(in crate::doctor) fn is_down(&self, service: &Object) -> bool {
        self.pods_behind(service).is_some_and(|pods| pods.iter().all(|pod| pod.holding("Ready").is_none()))
    }

    /// Charts often give their Jobs the labels of their servers, but a Job serves nothing.
    pub(in crate::doctor) fn servers_of<'a>(&'a self, service: &'a Object) -> impl Iterator<Item = &'a Workload> {
        let selector = service.pod_selector();
        self.workloads.values().filter(move |Workload { live, .. }| {
            live.namespace() == service.namespace()
                && !matches!(live.kind(), Kind::Job | Kind::CronJob)
                && selector.as_ref().is_some_and(|selector| selector.matches_pods_of(live))
        })
    }
}

fn policies_in(snapshot: &ClusterSnapshot, namespace: Option<&str>) -> Read<Vec<Object>> {
    snapshot.list_named("networking.k8s.io", "NetworkPolicy", namespace)
}

/// A Service that could not be read is left out, and reported as a gap.
fn links(snapshot: &ClusterSnapshot, addresses: &[Address]) -> Vec<Link> {
    let link = |address: &Address| match snapshot.get(&address.service) {
        Read::Known(service) => Some(Link { address: address.clone(), service }),
        Read::Unknown(_) => None,
    };
    addresses.iter().filter_map(link).collect()
}

/// Helm puts no ownership label on a hook.
fn writer_of(read: &StaleRead, reader: &Workload) -> Option<ReleaseId> {
    owner_of(&read.source).or_else(|| reader.release.clone())
}
