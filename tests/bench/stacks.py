"""A stack of charts in three layers: against helmfile, and at two sizes."""

import json
import os
import shutil
import subprocess
from functools import cache
from pathlib import Path

from api import Failed
from rig import HERE, Rig

RELEASES = 12
SIZES = (10, 100)
LAYERS = 3
TOOLS = ["lifecycle", "helmfile"]
# The plugin, with variables, a template and expressions in every release's values.
TEMPLATED = "templated"
TEMPLATE = """\
host: {{ release.name }}.{{ release.namespace }}.{{ variables.domain }}
zones:
{% for zone in variables.zones %}  - {{ zone | tojson }}
{% endfor %}"""
RUNS = {"install": "first install", "rerun": "run that changes nothing"}
# Of the chart's 16 objects, these are counted to see that a run did its work.
DEPLOYMENTS = 3


@cache
def helmfile() -> Path:
    """Installed beside the throwaway cluster's tools on first use."""
    cache_home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    prefix = Path(os.environ.get("CLUSTER_TOOLS") or cache_home / "lifecycle-cluster") / "helmfile"
    if not (prefix / "bin/helmfile").exists():
        subprocess.run(["micromamba", "create", "-y", "-q", "-p", prefix, "-c", "conda-forge", "helmfile"], check=True)
    return prefix / "bin/helmfile"


def layered(size: int) -> dict[str, list[str]]:
    """Each release with what it needs: up to four of the layer below it."""
    layers = [[f"r{index}" for index in range(size) if index * LAYERS // size == layer] for layer in range(LAYERS)]
    return {
        name: (below[place:] + below[:place])[:4]
        for below, layer in zip([[], *layers], layers)
        for place, name in enumerate(layer)
    }


def commands(rig: Rig, tool: str, namespace: str, size: int) -> list[str | Path]:
    """Writes a chart for each release, and the tool's file. Both tools wait for readiness, and neither is throttled."""
    folder, releases = rig.folder / namespace, layered(size)
    for name in releases:
        shutil.copytree(HERE / "stack", folder / name)
    if tool != "helmfile":
        members = {name: {"path": name, "needs": needs} for name, needs in releases.items()}
        whole: dict[str, object] = {"name": namespace, "releases": members}
        if tool == TEMPLATED:
            (folder / "common.yaml.j2").write_text(TEMPLATE)
            whole["variables"] = {"domain": "example.com", "zones": ["a", "b", "c"], "tag": "1.0"}
            whole["defaults"] = {"values": ["common.yaml.j2", {"image": {"tag": "{{ variables.tag }}"}}]}
        (folder / "lifecycle.yaml").write_text(json.dumps(whole))
        return [rig.options.binary, "run", "update", "-f", folder, "-n", namespace]
    listed = [
        {"name": name, "namespace": namespace, "chart": f"./{name}", "needs": [f"{namespace}/{need}" for need in needs]}
        for name, needs in releases.items()
    ]
    defaults = {"wait": True, "createNamespace": False, "skipDeps": True}
    (folder / "helmfile.yaml").write_text(f"helmDefaults: {json.dumps(defaults)}\nreleases: {json.dumps(listed)}\n")
    return ["env", "HELM_QPS=1000", "HELM_BURST_LIMIT=1000", helmfile(), "-f", folder / "helmfile.yaml", "sync", "--concurrency=0"]


def install_and_rerun(rig: Rig, tool: str, size: int, rtt_ms: int) -> None:
    namespace = rig.namespace()
    command = commands(rig, tool, namespace, size)

    def check(_output: str) -> None:
        records = [item["metadata"].get("labels", {}) for item in rig.api.items(namespace, "secrets")]
        records = [labels for labels in records if labels.get("owner") == "helm"]
        deployed = sum(labels["status"] == "deployed" for labels in records)
        if (deployed, len(rig.api.items(namespace, "deployments"))) != (size, size * DEPLOYMENTS):
            raise Failed(f"{tool} left {deployed} of {size} releases deployed, or some of their objects missing")
        if tool != "helmfile" and len(records) != size:
            raise Failed("a run that changes nothing added a revision")

    for run in RUNS:
        rig.time(("stack", tool, run, str(size), rtt_ms), command, rtt_ms, check)
    rig.empty(namespace)


def stack(rig: Rig, tool: str, rtt_ms: int) -> None:
    install_and_rerun(rig, tool, RELEASES, rtt_ms)


def stack_scale(rig: Rig, tool: str, rtt_ms: int) -> None:
    for size in SIZES:
        install_and_rerun(rig, tool, size, rtt_ms)
    install_and_rerun(rig, TEMPLATED, SIZES[-1], rtt_ms)
