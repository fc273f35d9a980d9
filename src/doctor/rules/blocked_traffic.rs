use std::collections::BTreeMap;

use itertools::Itertools;

use super::Rule;
use crate::doctor::checkup::{Link, Workload};
use crate::doctor::signs::policies::{Connection, Party};
use crate::doctor::{Checkup, Diagnosis};
use crate::explanation::Doc;
use crate::manifest::{Fields, Kind, Object};
use crate::report::{Severity, abridge};

pub const RULE: Rule = Rule {
    id: "blocked-traffic",
    summary: "A NetworkPolicy admits none of the clients that name a Service",
    doc: DOC,
    fixes: &[],
    check,
};

const DOC: Doc = Doc {
    details: "
A client is a workload whose variables, arguments, ConfigMaps or Secrets name the Service. The rule works out
the ingress and egress policies for its pods, the Service's pods and their port. It sends no traffic.

The finding is an error, for the releases of both ends. A client that is kept out while others get in is
reported only if its log says that it cannot connect. With Calico's or Cilium's own policies installed, which
may admit more, the finding is a warning until a log bears it out.",
    why: "
The kubelet's probes are not subject to policies, so both ends stay ready while every connection times out.",
    example: "
A policy admits `app=frontend`, and the client's pods have `app=web`. Compare the two:

```text
$ kubectl lifecycle doctor shop -n shop
$ kubectl describe networkpolicy lockdown -n shop
```",
};

/// Their policies add to Kubernetes' own.
const OTHER_POLICIES: [(&str, &str); 2] =
    [("cilium.io", "CiliumNetworkPolicy"), ("crd.projectcalico.org", "NetworkPolicy")];

struct Client<'a> {
    workload: &'a Workload,
    link: &'a Link,
    blockers: Vec<&'a Object>,
}

fn check(checkup: &Checkup) -> Vec<Diagnosis> {
    let mut by_service = BTreeMap::<_, (&Object, Vec<_>)>::new();
    for workload in checkup.workloads.values().filter(|one| one.is_active() && !checkup.references.policies.is_empty())
    {
        for link in checkup.links_of(workload) {
            if let Some(service) = &link.service
                && let Some(blockers) = blockers(checkup, workload, link, service)
            {
                by_service.entry(service.id()).or_insert((service, Vec::new())).1.push(Client {
                    workload,
                    link,
                    blockers,
                });
            }
        }
    }
    by_service.into_values().flat_map(|(service, clients)| diagnose(checkup, service, &clients)).collect()
}

/// `None` for one of the Service's own workloads, and if it has no pods to go by.
fn blockers<'a>(checkup: &'a Checkup, client: &Workload, link: &Link, service: &Object) -> Option<Vec<&'a Object>> {
    let servers = checkup.pods_behind(service).filter(|pods| !pods.is_empty())?;
    if servers.iter().any(|pod| client.live.has_pod(pod)) {
        return None;
    }
    let party = |pod| {
        let namespace = Object::namespace(pod).and_then(|name| checkup.snapshot.found(&Kind::Namespace.global(name)));
        Party { pod, namespace }
    };
    let from = party(checkup.live_pods(client).next().unwrap_or(&client.live));
    let ports = service.items("spec.ports").iter();
    let ports = ports.filter(|port| link.address.port.is_none_or(|wanted| port["port"] == wanted)).collect_vec();
    let mut all = Vec::new();
    for server in servers {
        let connection = Connection { client: from, server: party(server), ports: ports.clone() };
        match connection.blockers(&checkup.references.policies) {
            none if none.is_empty() => return Some(none),
            blockers => all.extend(blockers),
        }
    }
    Some(all.into_iter().unique_by(|policy| policy.id()).collect())
}

fn diagnose(checkup: &Checkup, service: &Object, clients: &[Client<'_>]) -> Vec<Diagnosis> {
    let failure = |client: &Client<'_>| checkup.failure_to_reach(client.workload, client.link);
    let admits_none = clients.iter().all(|client| !client.blockers.is_empty());
    let is_reported = |client: &&Client<'_>| !client.blockers.is_empty() && (admits_none || failure(client).is_some());
    let blocked = clients.iter().filter(is_reported).collect_vec();
    if blocked.is_empty() {
        return Vec::new();
    }
    let policies = blocked.iter().flat_map(|client| &client.blockers).map(|policy| policy.id()).unique().collect_vec();
    let failure = blocked.iter().find_map(|client| failure(client));
    let is_sure = OTHER_POLICIES.iter().all(|(group, kind)| checkup.snapshot.catalog().preferred(group, kind).is_err());
    let severity = if is_sure || failure.is_some() { Severity::Error } else { Severity::Warning };

    let ends = blocked.iter().map(|client| client.workload).chain(checkup.servers_of(service).filter(|_| admits_none));
    let finding = |end: &Workload| {
        let shown = |id| checkup.shown(end, &id);
        let names = abridge(&blocked.iter().map(|client| shown(client.workload.live.id())).collect_vec(), 3);
        let by = abridge(&policies.iter().cloned().map(shown).collect_vec(), 3);
        let naming = blocked.iter().take(3).map(|Client { workload, link, .. }| {
            format!("{} names it in {}", shown(workload.live.id()), link.address.setting)
        });
        (checkup.finding(end, severity, format!("{names} cannot reach {}, because of {by}", shown(service.id()))))
            .about(policies.iter().cloned().chain([service.id()]))
            .evidence(naming)
            .evidence(failure.clone())
            .advice("Add a rule that admits the client's labels on the port of the Service's pods")
    };
    ends.filter(|end| checkup.examines(end)).unique_by(|end| &end.release).map(finding).collect()
}
