//! Whether NetworkPolicies let one pod connect to another. What cannot be told counts as admitted.

use std::net::IpAddr;

use ipnet::IpNet;
use serde_json::Value;

use crate::lint::wiring::labels_of;
use crate::manifest::{Fields, Object, Selector};

/// One end of a connection.
#[derive(Clone, Copy)]
pub struct Party<'a> {
    /// A pod, or a workload that has none at the moment.
    pub pod: &'a Object,
    /// `None` if it could not be read.
    pub namespace: Option<&'a Object>,
}

pub struct Connection<'a> {
    pub client: Party<'a>,
    pub server: Party<'a>,
    /// The entries of the Service's `ports` that the client may be using.
    pub ports: Vec<&'a Value>,
}

impl Connection<'_> {
    /// The policies that isolate one end, if none of them admits the other.
    pub fn blockers<'p>(&self, policies: &'p [Object]) -> Vec<&'p Object> {
        let ends = [("Ingress", "from", self.server, self.client), ("Egress", "to", self.client, self.server)];
        if ends.iter().any(|(.., end, _)| end.pod.pod_template().is_some_and(|pod| pod.flag("spec.hostNetwork"))) {
            return Vec::new();
        }
        for (direction, peers, own, other) in ends {
            let isolates = |policy: &&Object| {
                policy.namespace() == own.pod.namespace()
                    && policy.texts("spec.policyTypes").contains(&direction)
                    && selects(policy.at("spec.podSelector"), labels_of(own.pod))
            };
            let admits = |policy: &&Object| {
                policy.at("spec").items(&direction.to_lowercase()).iter().any(|rule| {
                    any_or_all(rule.items(peers), |peer| is_peer(peer, policy, other))
                        && any_or_all(rule.items("ports"), |port| self.may_use(port))
                })
            };
            let isolating: Vec<_> = policies.iter().filter(isolates).collect();
            if !isolating.is_empty() && !isolating.iter().any(admits) {
                return isolating;
            }
        }
        Vec::new()
    }

    /// A policy is about the pod's port, and not the Service's.
    fn may_use(&self, allowed: &Value) -> bool {
        let protocol = |port: &Value| port.filled("protocol").unwrap_or("TCP").to_owned();
        let number = |port: &Value| {
            let mut declared = self.server.pod.containers().flat_map(|container| container.items("ports"));
            port.as_i64().or_else(|| declared.find(|offer| offer["name"] == *port)?.int("containerPort"))
        };
        any_or_all(&self.ports, |port| {
            let is_within = |target| {
                let first = number(&allowed["port"]);
                first.is_some_and(|first| (first..=allowed.int("endPort").unwrap_or(first)).contains(&target))
            };
            protocol(port) == protocol(allowed)
                && (allowed["port"].is_null() || number(&port["targetPort"]).is_none_or(is_within))
        })
    }
}

/// In a policy an empty list means everything.
fn any_or_all<T>(items: &[T], matches: impl Fn(&T) -> bool) -> bool {
    items.is_empty() || items.iter().any(matches)
}

fn selects(selector: &Value, labels: &Value) -> bool {
    Selector::from_spec(selector).is_none_or(|selector| selector.matches_labels(labels))
}

fn is_peer(peer: &Value, policy: &Object, party: Party<'_>) -> bool {
    if let Some(range) = peer.filled("ipBlock.cidr") {
        let Ok(address) = party.pod.text("status.podIP").parse::<IpAddr>() else { return true };
        let holds = |range: &str| range.parse::<IpNet>().is_ok_and(|range| range.contains(&address));
        return holds(range) && !peer.texts("ipBlock.except").into_iter().any(holds);
    }
    let is_in_place = match &peer["namespaceSelector"] {
        Value::Null => party.pod.namespace() == policy.namespace(),
        selector => party.namespace.is_none_or(|namespace| selects(selector, namespace.at("metadata.labels"))),
    };
    is_in_place && selects(&peer["podSelector"], labels_of(party.pod))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::manifest::fixture;

    fn is_blocked(specs: &[String]) -> bool {
        let pod = |app: &str| {
            fixture(&format!(
                "{{apiVersion: v1, kind: Pod, metadata: {{name: {app}, labels: {{app: {app}}}}}, status: {{podIP: 10.1.0.1}},
                  spec: {{containers: [{{ports: [{{name: sql, containerPort: 5432}}]}}]}}}}"
            ))
        };
        let policy = |spec: &String| {
            let head = "apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: p}";
            fixture(&format!("{{{head}, spec: {{{spec}}}}}"))
        };
        let namespace = fixture("{apiVersion: v1, kind: Namespace, metadata: {name: ns, labels: {team: shop}}}");
        let (web, db, port) = (pod("web"), pod("db"), serde_json::json!({"port": 80, "targetPort": "sql"}));
        let [client, server] = [&web, &db].map(|pod| Party { pod, namespace: Some(&namespace) });
        let policies = Vec::from_iter(specs.iter().map(policy));
        !Connection { client, server, ports: vec![&port] }.blockers(&policies).is_empty()
    }

    fn ingress(rules: &str) -> String {
        format!("podSelector: {{matchLabels: {{app: db}}}}, policyTypes: [Ingress], ingress: [{rules}]")
    }

    #[test]
    fn a_rule_must_admit_both_the_peer_and_the_pods_port() {
        for (rules, expected) in [
            ("", true),
            ("{}", false),
            ("{from: [{podSelector: {matchLabels: {app: web}}}], ports: [{port: 5432}]}", false),
            ("{from: [{podSelector: {matchLabels: {app: front}}}]}", true),
            ("{ports: [{port: 80}]}", true),
            ("{ports: [{port: sql}]}", false),
            ("{ports: [{port: 5000, endPort: 6000}]}", false),
            ("{ports: [{port: 5432, protocol: UDP}]}", true),
            ("{from: [{namespaceSelector: {matchLabels: {team: shop}}}]}", false),
            ("{from: [{namespaceSelector: {matchLabels: {team: other}}, podSelector: {}}]}", true),
            ("{from: [{ipBlock: {cidr: 10.0.0.0/8}}]}", false),
            ("{from: [{ipBlock: {cidr: 0.0.0.0/0, except: [10.0.0.0/8]}}]}", true),
        ] {
            assert_eq!(is_blocked(&[ingress(rules)]), expected, "{rules}");
        }
    }

    #[test]
    fn policies_add_up_and_egress_counts() {
        assert!(!is_blocked(&[ingress(""), ingress("{}")]));
        assert!(is_blocked(&[ingress("{}"), "podSelector: {}, policyTypes: [Egress]".into()]));
        assert!(!is_blocked(&["podSelector: {matchLabels: {app: db}}, policyTypes: [Egress]".into()]));
    }
}
