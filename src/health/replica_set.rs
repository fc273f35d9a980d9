//! ReplicaSets and ReplicationControllers, which keep a number of pods and never update them.

use super::workload::{self, Replicas, Unready};
use super::{Health, Surroundings};
use crate::manifest::Object;

pub fn assess(set: &Object, around: &Surroundings<'_>) -> Health {
    if let Some(health) = workload::unobserved(set) {
        return health;
    }
    let counted = Replicas::of(set);
    let replicas = Replicas { updated: counted.existing, ..counted };
    if replicas.all_serve() {
        return workload::settled(set, replicas, around);
    }
    let refusal = set.holding("ReplicaFailure").filter(|condition| condition.reason() == "FailedCreate");
    let trouble = refusal.map(|condition| workload::cannot_create(&condition.explanation()));
    Unready { workload: set, replicas, is_current: &|_| true, trouble }.explain(around)
}

#[cfg(test)]
mod tests {
    use super::super::State;
    use super::super::fixtures::{Workload, health, verdict};

    #[test]
    fn needs_exactly_the_desired_pods_available() {
        let state = |existing, available| {
            let counts = format!("replicas: {existing}, readyReplicas: {available}, availableReplicas: {available}");
            health(&Workload::new("ReplicaSet", &counts).yaml(), &[]).state
        };
        assert_eq!([state(1, 1), state(1, 0), state(2, 2)], [State::Ready, State::Progressing, State::Progressing]);
    }

    #[test]
    fn says_why_it_cannot_create_pods() {
        let status = "conditions: [{type: ReplicaFailure, status: 'True', reason: FailedCreate, message: quota}]";
        let found = verdict(&Workload::new("ReplicaSet", status).yaml(), &[]);
        assert_eq!(found, (State::Failing, "FailedCreate, quota".into()));
    }
}
