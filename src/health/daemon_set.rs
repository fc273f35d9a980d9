//! DaemonSets: ready once every node that should run a pod has an updated, available one.

use super::workload::{self, Replicas, Unready, number};
use super::{Health, State, Surroundings};
use crate::manifest::Object;

const TEMPLATE_GENERATION: &str = "deprecated.daemonset.template.generation";
const POD_GENERATION: &str = "pod-template-generation";

pub fn assess(set: &Object, around: &Surroundings<'_>) -> Health {
    if let Some(health) = workload::unobserved(set) {
        return health;
    }
    let replicas = Replicas {
        desired: number(set, "status.desiredNumberScheduled"),
        existing: number(set, "status.currentNumberScheduled"),
        updated: number(set, "status.updatedNumberScheduled"),
        ready: number(set, "status.numberReady"),
        available: number(set, "status.numberAvailable"),
    };
    match replicas {
        Replicas { desired: 0, .. } => Health::new(State::Ready, "0/0 ready, no node matches"),
        _ if replicas.all_serve() && workload::is_on_delete(set) => replicas.ready_on_delete(),
        _ if replicas.all_serve() && replicas.updated >= replicas.desired => replicas.health(State::Ready),
        _ => {
            let is_current = |pod: &Object| match set.annotation(TEMPLATE_GENERATION).zip(pod.label(POD_GENERATION)) {
                Some((wanted, found)) => wanted == found || replicas.updated >= replicas.desired,
                None => workload::has_current_images(set, pod),
            };
            let trouble = workload::creation_failure(set, around).filter(|_| replicas.updated < replicas.desired);
            Unready { workload: set, replicas, is_current: &is_current, trouble }.explain(around)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::fixtures::{Pod, Workload, health};
    use super::*;

    fn set(updated: u32, available: u32) -> Workload {
        let counts = format!(
            "desiredNumberScheduled: 2, currentNumberScheduled: 2, updatedNumberScheduled: {updated},
             numberReady: {available}, numberAvailable: {available}"
        );
        Workload::new("DaemonSet", &counts).set("metadata.annotations", &format!("{{{TEMPLATE_GENERATION}: '2'}}"))
    }

    #[test]
    fn needs_every_node_updated_and_available() {
        let states =
            [(2, 2), (1, 2), (2, 1)].map(|(updated, available)| health(&set(updated, available).yaml(), &[]).state);
        assert_eq!(states, [State::Ready, State::Progressing, State::Progressing]);
    }

    #[test]
    fn on_delete_still_needs_ready_pods() {
        let state =
            |available| health(&set(0, available).set("spec.updateStrategy.type", "OnDelete").yaml(), &[]).state;
        assert_eq!([state(1), state(2)], [State::Progressing, State::Ready]);
    }

    #[test]
    fn no_nodes_is_ready_only_once_the_controller_says_so() {
        let empty = || Workload::new("DaemonSet", "desiredNumberScheduled: 0");
        assert_eq!(health(&empty().yaml(), &[]).summary, "0/0 ready, no node matches");
        assert_eq!(health(&empty().set("status.observedGeneration", "null").yaml(), &[]).state, State::Progressing);
    }

    #[test]
    fn only_a_pod_of_the_latest_template_fails_it() {
        let state = |generation| {
            let pod = Pod::new("app-x").owner("app").label(POD_GENERATION, generation).waiting("InvalidImageName");
            health(&set(1, 1).yaml(), &[pod.yaml()]).state
        };
        assert_eq!([state("1"), state("2")], [State::Progressing, State::Failed]);
    }
}
