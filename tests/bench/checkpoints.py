"""What a checkpoint adds to an update, how long a restore keeps the application down, and a proved copy against `cp -a`."""

import json
import os
import subprocess
import time
from dataclasses import dataclass
from functools import cache
from typing import Any

from api import Failed, collection
from process import Sample, high_water, measure
from rig import HERE, Rig

IMAGE = "docker.io/library/busybox:1.37"
CONTENTS = {
    "1 GiB": "head -c 1073741824 /dev/urandom >large",
    "100,000 small files": "for d in $(seq 100); do mkdir $d; for f in $(seq 1000); do echo $d $f >$d/$f; done; done",
}

Object = dict[str, Any]


@dataclass
class Timeline:
    """The events of one run, each with the second at which it came."""

    events: list[tuple[float, Object]]
    megabytes: float

    def at(self, detail: str) -> float:
        for second, event in self.events:
            if event["event"] == "object" and event.get("detail", "").startswith(detail):
                return second
        raise Failed(f"no event says {detail!r}")

    def between(self, first: str, then: str) -> Sample:
        if self.at(then) < self.at(first):
            raise Failed(f"{then!r} came before {first!r}")
        return Sample(self.at(then) - self.at(first), self.megabytes)


def follow(rig: Rig, arguments: list[str]) -> Timeline:
    timeline, command = Timeline([], 0), [rig.options.binary, *arguments, "--yes", "-o", "json"]
    with subprocess.Popen(command, env=rig.environment(0), stdout=subprocess.PIPE, text=True) as child:
        for line in child.stdout or []:
            timeline.events.append((time.perf_counter(), json.loads(line)))
            timeline.megabytes = max(timeline.megabytes, high_water(child.pid))
    if child.returncode != 0:
        raise Failed(f"`{' '.join(arguments)}` exited {child.returncode}: {timeline.events[-1:]}")
    return timeline


@cache
def class_with_snapshots(rig: Rig) -> str:
    if real := os.environ.get("LIFECYCLE_TEST_SNAPSHOT_CLASS"):
        return real
    command = [HERE.parent / "cluster/snapshots", rig.name]
    rig.callback(subprocess.run, [*command, "--remove"])
    driver = rig.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
    rig.callback(driver.kill)
    if not driver.stdout or not driver.stdout.readline():
        raise Failed("the stand-in for a CSI driver did not start")
    return rig.name


def pvc(name: str, storage_class: str) -> Object:
    spec = {"storageClassName": storage_class, "accessModes": ["ReadWriteOnce"]}
    spec["resources"] = {"requests": {"storage": "2Gi"}}
    return {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name}, "spec": spec}


def pod_spec(pvcs: list[str], script: str) -> Object:
    mounts = [{"name": name, "mountPath": f"/{name}"} for name in pvcs]
    return {
        "terminationGracePeriodSeconds": 1,
        "containers": [{"name": "main", "image": IMAGE, "command": ["sh", "-ec", script], "volumeMounts": mounts}],
        "volumes": [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in pvcs],
    }


def deploy(rig: Rig, namespace: str, storage_class: str, arguments: list[str]) -> Sample:
    """The release `files`: a PVC, a Deployment that has it, and a ConfigMap that differs each time."""
    labels = {"app": "files"}
    template = {"metadata": {"labels": labels}, "spec": pod_spec(["data"], "trap exit TERM; sleep 86400 & wait")}
    spec = {"selector": {"matchLabels": labels}, "template": template}
    objects = [
        pvc("data", storage_class),
        {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "files"}, "spec": spec},
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "files"}, "data": {"at": str(time.time())}},
    ]
    file = rig.folder / f"{namespace}.yaml"
    file.write_text("".join(f"---\n{json.dumps(one)}\n" for one in objects))
    command = [rig.options.binary, "run", *arguments, "-f", file, "--release", "files", "-n", namespace]
    return measure(command, rig.environment(0))[0]


def run_pod(rig: Rig, namespace: str, name: str, spec: Object) -> Sample:
    """From its creation until its container has ended."""
    pods, started = collection(namespace, "pods"), time.perf_counter()
    rig.api.call("POST", pods, {"metadata": {"name": name}, "spec": {**spec, "restartPolicy": "Never"}})
    while True:
        statuses = rig.api.call("GET", f"{pods}/{name}")["status"].get("containerStatuses", [])
        if ended := next((status["state"].get("terminated") for status in statuses), None):
            break
        time.sleep(0.1)
    sample = Sample(time.perf_counter() - started)
    if ended["exitCode"] != 0:
        raise Failed(f"the pod {name} exited {ended['exitCode']}")
    rig.api.call("DELETE", f"{pods}/{name}")
    return sample


def purge(rig: Rig, namespace: str) -> None:
    follow(rig, ["run", "delete", "--release", "files", "-n", namespace, "--purge"])


def snapshots(rig: Rig) -> None:
    namespace, storage_class = rig.namespace(), class_with_snapshots(rig)
    deploy(rig, namespace, storage_class, ["init"])
    rig.keep(("update", "plain"), deploy(rig, namespace, storage_class, ["update"]))
    rig.keep(("update", "snapshot"), deploy(rig, namespace, storage_class, ["update", "--checkpoint"]))
    restore = follow(rig, ["rollback", "files", "-n", namespace, "--with-data"])
    restore.between("from volumesnapshot/", "stopped")
    rig.keep(("restore-downtime",), restore.between("stopped", "started"))
    purge(rig, namespace)


def copies(rig: Rig, contents: str) -> None:
    namespace = rig.namespace()
    deploy(rig, namespace, "standard", ["init"])
    rig.api.call("POST", collection(namespace, "persistentvolumeclaims"), pvc("plain", "standard"))
    run_pod(rig, namespace, "fill", pod_spec(["data", "plain"], f"cd /data; {CONTENTS[contents]}; sync -f ."))
    rig.keep(
        ("copy", "cp", contents), run_pod(rig, namespace, "cp", pod_spec(["data", "plain"], "cp -a /data/. /plain"))
    )
    # Otherwise the proved copy would pay for writing the plain one to the disk.
    run_pod(rig, namespace, "flush", pod_spec(["plain"], "sync -f /plain"))
    proved = follow(rig, ["checkpoint", "create", "files", "-n", namespace])
    rig.keep(("copy", "proved", contents), proved.between("stopped", "a proved copy"))
    rig.api.call("DELETE", f"{collection(namespace, 'persistentvolumeclaims')}/plain")
    purge(rig, namespace)


def checkpoints(rig: Rig, _tool: str, _rtt_ms: int) -> None:
    snapshots(rig)
    for contents in CONTENTS:
        copies(rig, contents)
