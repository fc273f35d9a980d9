"""What the scenarios run on: namespaces, relays, a user whose requests are counted, and the figures so far."""

import contextlib
import json
import os
import re
import secrets
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from api import Api, Failed, collection
from process import Sample, measure

HERE = Path(__file__).resolve().parent
QUIET_SECONDS = 0.4
# Leases of the node and the control plane are renewed even when nothing happens.
BACKGROUND_WRITES = 2
RESOURCES = ["serviceaccounts", "secrets", "configmaps", "services", "deployments"]


class Rig(contextlib.ExitStack):
    def __init__(self, options):
        super().__init__()
        self.options = options
        self.name = f"bench-{secrets.token_hex(3)}"
        self.samples: dict[tuple, list[Sample]] = defaultdict(list)
        self.unsettled = 0
        self.namespaces = 0
        self.environments: dict[int, dict[str, str]] = {}

    def start(self) -> None:
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="lifecycle-bench-")))
        self.api = Api(os.environ["LIFECYCLE_TEST_KUBECONFIG"], self.folder)
        self.token = self.make_user()

    def create(self, path: str, body: dict) -> None:
        """Creates an object that goes when the benchmark ends."""
        self.api.call("POST", path, body)
        self.callback(self.api.call, "DELETE", f"{path}/{body['metadata']['name']}")

    def namespace(self) -> str:
        """It stays to the end, because deleting a namespace keeps the cluster busy for seconds."""
        self.namespaces += 1
        name = f"{self.name}-{self.namespaces}"
        self.create("/api/v1/namespaces", {"metadata": {"name": name}})
        return name

    def empty(self, namespace: str) -> None:
        """Deletes a scenario's objects and records, which would otherwise count in the figures of `list` and `doctor`."""
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda resource: self.api.text("DELETE", collection(namespace, resource)), RESOURCES))

    def make_user(self) -> str:
        """The server counts requests by flow schema, so a user with its own is counted with no proxy in the way."""
        home, metadata = self.namespace(), {"name": self.name}
        account = {"name": self.name, "namespace": home}
        self.api.call("POST", collection(home, "serviceaccounts"), {"metadata": metadata})
        self.create(
            "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings",
            {
                "metadata": metadata,
                "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
                "subjects": [{"kind": "ServiceAccount", **account}],
            },
        )
        everything = {"verbs": ["*"], "apiGroups": ["*"], "resources": ["*"], "namespaces": ["*"], "clusterScope": True}
        rule = {
            "subjects": [{"kind": "ServiceAccount", "serviceAccount": account}],
            "resourceRules": [everything],
            "nonResourceRules": [{"verbs": ["*"], "nonResourceURLs": ["*"]}],
        }
        spec = {"priorityLevelConfiguration": {"name": "exempt"}, "matchingPrecedence": 2, "rules": [rule]}
        self.create("/apis/flowcontrol.apiserver.k8s.io/v1/flowschemas", {"metadata": metadata, "spec": spec})
        path = f"{collection(home, 'serviceaccounts')}/{self.name}/token"
        return self.api.call("POST", path, {"spec": {"expirationSeconds": 86400}})["status"]["token"]

    def requests(self) -> int:
        counter = rf'^apiserver_flowcontrol_dispatched_requests_total{{flow_schema="{self.name}".*}} (\S+)$'
        return sum(int(float(count)) for count in re.findall(counter, self.api.text("GET", "/metrics"), re.MULTILINE))

    def relay(self, rtt_ms: int) -> int:
        command = [HERE.parent / "cluster/relay", f"--to={self.api.port}", f"--rtt-ms={rtt_ms}", "--seconds=86400"]
        relay = self.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL))
        self.callback(relay.kill)
        return int(relay.stdout.readline())

    def environment(self, rtt_ms: int) -> dict[str, str]:
        """A home whose kubeconfig is this far from the cluster, with kubectl's discovery cache warm."""
        if rtt_ms not in self.environments:
            home = self.folder / f"home-{rtt_ms}"
            (home / ".kube").mkdir(parents=True)
            server = f"https://127.0.0.1:{self.relay(rtt_ms) if rtt_ms else self.api.port}"
            (home / ".kube/config").touch(0o600)
            (home / ".kube/config").write_text(
                json.dumps(
                    {
                        "apiVersion": "v1",
                        "kind": "Config",
                        "current-context": "bench",
                        "clusters": [{"name": "bench", "cluster": {**self.api.cluster, "server": server}}],
                        "users": [{"name": "bench", "user": {"token": self.token}}],
                        "contexts": [{"name": "bench", "context": {"cluster": "bench", "user": "bench"}}],
                    }
                )
            )
            self.environments[rtt_ms] = {"HOME": str(home), "PATH": os.environ["PATH"]}
            measure(["kubectl", "api-versions"], self.environments[rtt_ms])
            measure(["kubectl", "get", "configmaps"], self.environments[rtt_ms])
        return self.environments[rtt_ms]

    def settle(self) -> None:
        """Waits until the controllers have stopped working on what the last run did."""
        deadline, before = time.monotonic() + self.options.settle, self.api.revision()
        while time.monotonic() < deadline:
            time.sleep(QUIET_SECONDS)
            now = self.api.revision()
            if now - before <= BACKGROUND_WRITES:
                return
            before = now
        self.unsettled += 1

    def time(self, key: tuple, command: list, rtt_ms: int, check, codes=(0,)) -> None:
        """Keeps the figures of a command, if `check`, given its output, finds that it did its work."""
        environment, before = self.environment(rtt_ms), self.requests()
        self.settle()
        sample, output = measure(command, environment, codes)
        sample.requests = self.requests() - before
        if sample.requests == 0:
            raise Failed(f"the server counted no request of {label(key)}")
        check(output)
        self.keep(key, sample)

    def keep(self, key: tuple, sample: Sample) -> None:
        self.samples[key].append(sample)
        print(f"{label(key)}: {sample.seconds:.3f} s", file=sys.stderr)


def label(key: tuple) -> str:
    return " ".join(f"at {part} ms" if isinstance(part, int) else part for part in key)
