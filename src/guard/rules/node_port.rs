use super::{Check, Guard};
use crate::explanation::Doc;
use crate::guard::change::{Apply, Change, Obstacle};
use crate::guard::scene::Scene;
use crate::guard::verdict::Verdict;
use crate::manifest::{Fields, Kind, Object};
use crate::report::Failure;
use crate::snapshot::Unknown;

pub const GUARD: Guard = Guard {
    name: "node-port",
    summary: "A Service is refused if it asks for a node port that another Service holds",
    doc: DOC,
    if_unknown: "The run is refused.",
    flags: &[],
    check: Check::Change(check),
};

const DOC: Doc = Doc {
    details: "
The refusal names the other Service. It also applies if this run would prune the other Service afterwards,
because pruning comes too late to free the port.",
    why: "
The server says only that the port is taken, and says so in the middle of the run. Renaming a NodePort Service
is the usual way to hit this.",
    example: "
This Service was called `edge` in the last revision, and `edge` still holds the port. Choose another port, or
delete `edge` first.

```yaml
apiVersion: v1
kind: Service
metadata: {name: gateway}
spec:
  type: NodePort
  ports: [{port: 80, nodePort: 30080}]
```",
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
