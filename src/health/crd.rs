//! CustomResourceDefinitions: ready once their kind is served.

use super::{Health, State};
use crate::manifest::Object;

pub fn assess(crd: &Object) -> Health {
    match crd.condition("NamesAccepted").filter(|names| names.status() == "False") {
        Some(names) => Health::new(State::Failed, "names rejected").because(names.explanation()),
        None if crd.holding("Established").is_some() => Health::new(State::Ready, "established"),
        None => Health::new(State::Progressing, "not established"),
    }
}

#[cfg(test)]
mod tests {
    use super::super::fixtures::health;
    use super::*;

    #[test]
    fn is_ready_when_established_and_fails_on_a_name_clash() {
        let state = |condition: &str| {
            let crd = format!(
                "{{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {{name: a}},
                  status: {{conditions: [{condition}]}}}}"
            );
            health(&crd, &[]).state
        };
        assert_eq!(state("{type: Established, status: 'False', reason: Installing}"), State::Progressing);
        assert_eq!(state("{type: Established, status: 'True'}"), State::Ready);
        assert_eq!(state("{type: NamesAccepted, status: 'False'}"), State::Failed);
    }
}
