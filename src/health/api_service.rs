//! APIServices: ready once the API server can reach their backend.

use super::{Health, State};
use crate::manifest::Object;

pub fn assess(service: &Object) -> Health {
    match service.condition("Available") {
        Some(available) if available.holds() => Health::new(State::Ready, "available"),
        Some(available) => Health::new(State::Blocked, "unavailable").because(available.explanation()),
        None => Health::new(State::Progressing, "unavailable"),
    }
}

#[cfg(test)]
mod tests {
    use super::super::fixtures::verdict;
    use super::*;

    #[test]
    fn follows_its_available_condition() {
        let with = |status: &str| {
            let service = format!(
                "{{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {{name: a}},
                  status: {{conditions: [{{type: Available, status: '{status}', message: no endpoints}}]}}}}"
            );
            verdict(&service, &[])
        };
        assert_eq!(with("True").0, State::Ready);
        assert_eq!(with("False"), (State::Blocked, "no endpoints".into()));
    }
}
