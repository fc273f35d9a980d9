"""Takes the turns that the options ask for, and prints the report. `run` starts it with a cluster at hand."""

import json
import os
import platform
import signal
import subprocess
import sys
import time
from pathlib import Path

import options as command_line
import scenarios
from api import Failed
from process import measure
from report import Report
from rig import HERE, Rig


def build() -> Path:
    command = ["cargo", "build", "--release", "--locked", "--message-format=json-render-diagnostics"]
    messages = map(json.loads, subprocess.check_output(command, cwd=HERE).splitlines())
    return Path(next(message["executable"] for message in messages if message.get("executable")))


def setting(rig: Rig) -> str:
    helms = [measure([helm, "version", "--template={{.Version}}"], rig.environment(0))[1] for helm in ("helm3", "helm")]
    kubectl = json.loads(measure(["kubectl", "version", "-o", "json"], rig.environment(0))[1])
    return (
        f"Medians of {rig.options.repeats} on {os.cpu_count()} {platform.machine()} cores, which the cluster shares. "
        f"Kubernetes {kubectl['serverVersion']['gitVersion']}, kubectl {kubectl['clientVersion']['gitVersion']}, "
        f"Helm {' and '.join(helms)}. Requests are counted by the API server, those of child processes included. "
        "Memory is that of the tool's own process."
    )


def main() -> int:
    options, failures = command_line.parse(), []
    options.binary = options.binary.resolve(strict=True) if options.binary else build()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with Rig(options) as rig:
        started = time.monotonic()
        rig.start()
        print(setting(rig), end="\n\n", flush=True)
        try:
            for scenario, tool, rtt_ms in scenarios.turns(options):
                try:
                    scenario(rig, tool, rtt_ms)
                except Failed as failure:
                    failures.append(f"{scenario.__name__}, {tool} at {rtt_ms} ms: {failure}")
                    print(failures[-1], file=sys.stderr)
        except KeyboardInterrupt:
            failures.append("interrupted")
        report = Report(options, rig.samples)
        print(report.markdown(), end="")
        if rig.unsettled:
            print(
                f"The cluster was still busy after {options.settle:g} s, {rig.unsettled} times: the figures may be too high."
            )
        for failure in failures:
            print(f"**Failed:** {failure}")
        print(f"took {time.monotonic() - started:.0f} s", file=sys.stderr)
    return 2 if failures else int(not all(target.is_met() for target in report.targets()))


try:
    sys.exit(main())
except (Failed, OSError, subprocess.CalledProcessError) as error:
    print(f"error: {error}", file=sys.stderr)
    sys.exit(2)
