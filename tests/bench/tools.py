"""The command line with which each tool does each operation on the `wide` chart."""

from dataclasses import dataclass
from pathlib import Path

from process import measure
from rig import HERE, Rig

CHART = HERE / "wide"
TITLES = {
    "plain": "lifecycle, manifests",
    "chart": "lifecycle, chart",
    "helm3": "Helm 3",
    "helm4": "Helm 4",
    "kubectl": "kubectl",
    "floor": "the floor",
    "dry-floor": "the floor with dry runs",
}
OURS = ["plain", "chart"]
FLOORS = ["floor", "dry-floor"]
HELMS = ["helm3", "helm4"]
OPERATIONS = ["create", "change", "delete"]


@dataclass(frozen=True)
class Release:
    namespace: str
    services: int
    hook_accounts: int = 0
    name: str = "wide"

    def values(self, operation: str) -> str:
        """Each operation has its own `revision`, which is in every ConfigMap and Secret."""
        return f"--set=services={self.services},hookAccounts={self.hook_accounts},revision={operation}"


def rendered(rig: Rig, release: Release, operation: str) -> Path:
    """The chart as plain manifests. Rendering them is not timed."""
    path = rig.folder / f"{release.namespace}-{release.name}-{operation}.yaml"
    template = ["helm", "template", release.name, CHART, "-n", release.namespace, release.values(operation)]
    path.write_text(measure(template, rig.environment(0))[1])
    return path


def command(rig: Rig, tool: str, operation: str, release: Release) -> list:
    if tool == "kubectl":
        return ["kubectl", "apply", "--server-side", "-n", release.namespace, "-f", rendered(rig, release, operation)]
    if tool in HELMS:
        verb = {"create": "install", "change": "upgrade", "delete": "uninstall"}[operation]
        source = [] if operation == "delete" else [CHART, release.values(operation)]
        program = "helm3" if tool == "helm3" else "helm"
        return [
            program,
            verb,
            release.name,
            *source,
            "-n",
            release.namespace,
            "--wait",
            "--qps=1000",
            "--burst-limit=1000",
        ]
    phase = {"create": "init", "change": "update", "delete": "delete"}[operation]
    if operation == "delete":
        source = ["--yes"]
    elif tool == "chart":
        source = ["-f", CHART, release.values(operation)]
    else:
        source = ["-f", rendered(rig, release, operation)]
    return [rig.options.binary, "run", phase, "--release", release.name, "-n", release.namespace, *source]
