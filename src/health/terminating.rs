//! Objects that have been deleted and are still there.

use super::trouble::one_line;
use super::{Health, State};
use crate::manifest::{Fields, Kind, Object};

pub fn assess(object: &Object) -> Health {
    Health { cause: deletion_blocker(object), ..Health::new(State::Blocked, "terminating") }
}

/// Why a deleted object is still there: its finalizers, a Namespace's conditions, a pod's grace period.
pub fn deletion_blocker(terminating: &Object) -> Option<String> {
    if !terminating.is_terminating() {
        return None;
    }
    let mut reasons = Vec::new();
    match (terminating.kind(), terminating.int("metadata.deletionGracePeriodSeconds")) {
        (Kind::Namespace, _) => {
            let problems = terminating.items("status.conditions").iter().filter(|item| item.text("status") == "True");
            reasons.extend(problems.filter_map(|problem| problem.filled("message")).map(one_line));
        }
        (Kind::Pod, Some(grace @ 1..)) => reasons.push(format!("its containers have up to {grace}s to stop")),
        _ => {}
    }
    reasons.extend(terminating.texts("metadata.finalizers").into_iter().map(|finalizer| match finalizer {
        "foregroundDeletion" => "what it owns is being deleted first".to_owned(),
        "kubernetes.io/pvc-protection" => format!("held by the finalizer {finalizer} while a pod uses it"),
        "kubernetes.io/pv-protection" => format!("held by the finalizer {finalizer} while a PVC is bound to it"),
        _ => format!("held by the finalizer {finalizer}"),
    }));
    (!reasons.is_empty()).then(|| reasons.join("; "))
}

#[cfg(test)]
mod tests {
    use super::super::fixtures::verdict;
    use super::*;
    use crate::manifest::fixture;

    const DELETED: &str = "name: a, deletionTimestamp: '2020-01-01T00:00:00Z'";

    #[test]
    fn a_bound_pvc_that_is_being_deleted_is_not_ready() {
        let pvc = format!(
            "{{apiVersion: v1, kind: PersistentVolumeClaim, status: {{phase: Bound}},
              metadata: {{{DELETED}, finalizers: [kubernetes.io/pvc-protection]}}}}"
        );
        let expected = "held by the finalizer kubernetes.io/pvc-protection while a pod uses it";
        assert_eq!(verdict(&pvc, &[]), (State::Blocked, expected.into()));
    }

    #[test]
    fn a_namespace_lists_what_remains() {
        let namespace = fixture(&format!(
            "{{apiVersion: v1, kind: Namespace, metadata: {{{DELETED}}}, status: {{conditions: [
              {{type: NamespaceDeletionDiscoveryFailure, status: 'False', message: all discovered}},
              {{type: NamespaceContentRemaining, status: 'True', message: 1 widget remains}},
              {{type: NamespaceFinalizersRemaining, status: 'True', message: example.com/hold remains}}]}}}}"
        ));
        assert_eq!(deletion_blocker(&namespace).unwrap(), "1 widget remains; example.com/hold remains");
    }

    #[test]
    fn finalizers_hold_nothing_before_a_deletion() {
        assert_eq!(
            deletion_blocker(&fixture("{apiVersion: v1, kind: Secret, metadata: {name: a, finalizers: [a/b]}}")),
            None
        );
    }
}
