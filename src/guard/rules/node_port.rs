//! The server says that a node port is taken, and not by which Service, nor whether this run frees it first.

use super::{Check, Guard};
use crate::guard::change::{Apply, Change, Obstacle};
use crate::guard::scene::Scene;
use crate::guard::verdict::Verdict;
use crate::manifest::{Fields, Kind, Object};
use crate::report::Failure;
use crate::snapshot::Unknown;

pub const GUARD: Guard = Guard {
    name: "node-port",
    rule: "A Service that asks for a node port which another Service holds is refused, also where this run would \
           prune the other one afterwards.",
    if_unknown: "The run is refused.",
    flags: &[],
    check: Check::Change(check),
};

fn check(change: &Change, scene: &Scene<'_>) -> Vec<Verdict> {
    let Some(Apply { wanted, obstacle: Some(Obstacle::NodePortTaken), .. }) = change.as_apply() else {
        return Vec::new();
    };
    let (ports, wanting) = (node_ports(wanted), scene.facts.described(wanted));
    let taken_by = |other: &Object| node_ports(other).into_iter().find(|port| ports.contains(port));
    let mut unknown = Vec::new();
    let mut list = |namespace| scene.snapshot.list_kind(Kind::Service, namespace).or_note(&mut unknown);
    let services = list(None).or_else(|| list(change.id.namespace.as_deref())).into_iter().flatten();
    let holders: Vec<_> = services.filter(|other| other.id() != change.id && taken_by(other).is_some()).collect();
    if holders.is_empty() {
        let failure = Failure::refused(format!("{wanting} asks for a node port that another Service holds"));
        return vec![Verdict::Refuse(failure.details(Unknown::sentences(&unknown)).hint("choose another port"))];
    }
    let refusal = |other: &Object| {
        let (port, holder) =
            (taken_by(&scene.projection.foresee(&other.id(), Some(other))?)?, scene.shown(&other.id()));
        let failure = Failure::refused(format!("{wanting} asks for the node port {port}, which {holder} holds"));
        Some(Verdict::Refuse(
            failure.hint(format!("choose another port, or first free this one by deleting or changing {holder}")),
        ))
    };
    holders.iter().filter(|other| !scene.is_going(&other.id())).filter_map(refusal).collect()
}

fn node_ports(service: &Object) -> Vec<i64> {
    let ports = service.items("spec.ports").iter().filter_map(|port| port.int("nodePort"));
    ports.chain(service.int("spec.healthCheckNodePort")).filter(|port| *port != 0).collect()
}

#[cfg(test)]
mod tests {
    use crate::guard::testing::*;

    #[test]
    fn verdicts() {
        let (old, new) = (node_port_service("old"), node_port_service("new"));
        let taken = || update(&new, &new, Some(Obstacle::NodePortTaken));
        let rows = [
            (live([&old]), update(&old, &old, None), ""),
            (live([&old]), taken(), "refuse: service/new asks for the node port 30000, which service/old holds"),
            (live([&old]).denying("Service"), taken(), "refuse: service/new asks for a node port"),
        ];
        check_table(&super::GUARD, rows);
    }
}
