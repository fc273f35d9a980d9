//! What every other test takes for granted.

use crate::support::Cluster;
use crate::support::manifests::job;

#[test]
fn each_test_runs_pods_in_a_namespace_of_its_own() {
    let (ours, theirs) = (Cluster::new(), Cluster::new());
    ours.apply(job("hello", "echo hello from $NS"));
    ours.kubectl("wait job/hello --for condition=Complete --timeout 90s").succeeds();
    ours.kubectl("logs job/hello").succeeds().says(&format!("hello from {}", ours.namespace));
    assert!(!theirs.exists("job/hello"));
}

#[test]
fn the_two_helms_are_the_versions_that_their_names_promise() {
    let app = Cluster::new();
    app.helm("version --short").succeeds().says("v4.");
    app.helm3("version --short").succeeds().says("v3.");
}
