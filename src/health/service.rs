//! Services: only a load balancer has something to wait for.

use super::{Health, State, Surroundings, events};
use crate::manifest::{Fields, Object};

pub fn is_load_balancer(service: &Object) -> bool {
    service.text("spec.type") == "LoadBalancer"
}

pub fn assess(service: &Object, around: &Surroundings<'_>) -> Health {
    if !is_load_balancer(service) {
        return Health::new(State::Ready, "exists");
    }
    let ingress = service.items("status.loadBalancer.ingress").iter();
    let mut addresses = ingress
        .filter_map(|entry| entry.filled("ip").or(entry.filled("hostname")))
        .chain(service.texts("spec.externalIPs"));
    match addresses.next() {
        Some(address) => Health::new(State::Ready, format!("at {address}")),
        None => Health::new(State::Blocked, "pending")
            .because("no load balancer has given it an address")
            .with_events(events::about(service, around)),
    }
}

#[cfg(test)]
mod tests {
    use super::super::fixtures::health;
    use super::*;

    #[test]
    fn a_load_balancer_needs_an_address() {
        let with = |ingress: &str| {
            let service = format!(
                "{{apiVersion: v1, kind: Service, metadata: {{name: s}}, spec: {{type: LoadBalancer}},
                  status: {{loadBalancer: {{ingress: {ingress}}}}}}}"
            );
            health(&service, &[])
        };
        assert_eq!(with("[]").state, State::Blocked);
        let ready = with("[{hostname: lb.example}]");
        assert_eq!((ready.state, ready.summary.as_str()), (State::Ready, "at lb.example"));
    }
}
