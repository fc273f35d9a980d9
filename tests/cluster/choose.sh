# shellcheck shell=bash
# Sourced by tests/demo and tests/run, at the top of the repository.

# Points LIFECYCLE_TEST_KUBECONFIG and KUBECONFIG at the cluster to use: the one named, else the
# throwaway one. Sets cluster_origin to "named", "running" or "started".
choose_cluster() {
  local exports
  if [[ -n ${LIFECYCLE_TEST_KUBECONFIG:-} && -f $LIFECYCLE_TEST_KUBECONFIG ]]; then
    cluster_origin=named
    export KUBECONFIG=$LIFECYCLE_TEST_KUBECONFIG
  elif [[ -n ${LIFECYCLE_TEST_KUBECONFIG:-} ]]; then
    echo "LIFECYCLE_TEST_KUBECONFIG names $LIFECYCLE_TEST_KUBECONFIG, which is not a file" >&2
    echo "give an absolute path, or unset it to use the throwaway cluster" >&2
    return 1
  elif exports=$(tests/cluster/cluster env); then
    cluster_origin=running
  elif echo "starting a throwaway cluster" >&2 && exports=$(tests/cluster/cluster up); then
    cluster_origin=started
  else
    cat >&2 <<'END'

To use a disposable cluster of your own instead (kind, minikube), name its kubeconfig:
  export LIFECYCLE_TEST_KUBECONFIG=/path/to/kubeconfig
The demo needs kubectl and a default storage class. The tests also need python3, Helm 4 as `helm`,
Helm 3 as `helm3`, cluster-admin rights, and an image with bash, busybox and kubectl:
  export LIFECYCLE_TEST_IMAGE=NAME:TAG
END
    return 1
  fi
  eval "${exports:-}"
  export cluster_origin
}
