"""Runs one command, and takes its time and its peak memory."""

import os
import re
import resource
import select
import shlex
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from api import Failed

PATIENCE_SECONDS = 600
SAMPLE_SECONDS = 0.005


@dataclass
class Sample:
    seconds: float
    megabytes: float = 0
    requests: int = 0
    cpu_seconds: float = 0


def high_water(pid: int) -> float:
    """In MB. `getrusage` would count the process's children too, and Helm is one of ours."""
    found = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) * 1024 / 1e6 if found else 0


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(command: list, environment: dict[str, str], codes=(0,)) -> tuple[Sample, str]:
    """Returns the figures and the standard output."""
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        started, megabytes, cpu_before = time.perf_counter(), 0.0, children_cpu()
        child = subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr)
        ended = os.pidfd_open(child.pid)
        try:
            while (
                not select.select([ended], [], [], SAMPLE_SECONDS)[0]
                and time.perf_counter() < started + PATIENCE_SECONDS
            ):
                megabytes = max(megabytes, high_water(child.pid))
            sample = Sample(time.perf_counter() - started, megabytes)
        finally:
            os.close(ended)
            child.kill()
            child.wait()
        sample.cpu_seconds = children_cpu() - cpu_before
        stdout.seek(0)
        stderr.seek(0)
        if child.returncode not in codes:
            raise Failed(f"`{shlex.join(map(str, command))}` exited {child.returncode}: {stderr.read()[-1000:]}")
        return sample, stdout.read()
