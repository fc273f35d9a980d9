"""The same work at two sizes, to show that its cost is linear."""

import json
from functools import cache
from pathlib import Path

from api import Failed
from process import measure
from rig import Rig

DATABASES = (100, 1000)
STEPS = (1000, 10000)


def database(name: str) -> list[dict[str, object]]:
    """A password, a PVC that no provisioner serves, and a StatefulSet with no pods that uses both."""
    metadata, labels = {"name": name}, {"app": name}
    pod = {
        "containers": [{"name": "main", "image": "unused", "envFrom": [{"secretRef": metadata}]}],
        "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": name}}],
    }
    storage = {"storageClassName": "", "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}
    workload = {"replicas": 0, "selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}
    return [
        {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"password": name}},
        {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": storage},
        {"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": metadata, "spec": workload},
    ]


@cache
def installed_databases(rig: Rig, size: int) -> str:
    """Returns the namespace of the release `databases`."""
    namespace, chart = rig.namespace(), rig.folder / f"databases-{size}"
    (chart / "templates").mkdir(parents=True)
    (chart / "Chart.yaml").write_text("{apiVersion: v2, name: databases, version: 1.0.0}")
    documents = (json.dumps(one, indent=1) for index in range(size) for one in database(f"db{index}"))
    (chart / "templates/all.yaml").write_text("\n---\n".join(documents))
    install = ["run", "init", "-f", chart, "--release", "databases", "-n", namespace, "--wait=none"]
    measure([rig.options.binary, *install], rig.environment(0))
    return namespace


@cache
def long_plan(rig: Rig, size: int) -> Path:
    folder = rig.folder / f"plan-{size}"
    folder.mkdir()
    steps: list[dict[str, str]] = []
    for name in (f"c{index}" for index in range(size // 2)):
        manifest = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}}
        (folder / f"{name}.json").write_text(json.dumps(manifest))
        steps += [{"action": "apply", "file": name}, {"action": "wait-ready"}]
    (folder / "lifecycle.yaml").write_text(json.dumps({"name": "long", "manifest_plan": {"init": steps}}))
    return folder


def growth(rig: Rig, _tool: str, _rtt_ms: int) -> None:
    for size in DATABASES:
        namespace = installed_databases(rig, size)
        preview = ["run", "delete", "--release", "databases", "-n", namespace, "--purge", "--dry-run", "-o", "json"]
        rig.settle()
        sample, output = measure([rig.options.binary, *preview], rig.environment(0))
        if json.loads(output.splitlines()[-1])["delete"] != size * 3:
            raise Failed(f"the preview does not list the {size} databases")
        rig.keep(("preview", str(size)), sample)
    for size in STEPS:
        sample, _ = measure([rig.options.binary, "lint", "-f", long_plan(rig, size)], rig.environment(0))
        rig.keep(("lint-steps", str(size)), sample)
