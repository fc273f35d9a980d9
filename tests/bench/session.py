"""The full-screen session on a pseudo-terminal: how soon it shows the releases, and what it costs when idle."""

import fcntl
import os
import pty
import re
import select
import struct
import subprocess
import termios
import time
from pathlib import Path

from api import Failed
from process import Sample, high_water
from rig import Rig

PATIENCE_SECONDS = 60
# The watches of the last kinds are still being opened when the first verdicts show.
CALM_SECONDS = 3
IDLE_SECONDS = 30
ESCAPES = re.compile(rb"\x1b\[[0-9;?]*[A-Za-z]")


class Terminal:
    def __init__(self) -> None:
        self.master, self.slave = pty.openpty()
        fcntl.ioctl(self.slave, termios.TIOCSWINSZ, struct.pack("HHHH", 24, 80, 0, 0))
        self.received = b""

    def read_for(self, seconds: float, wanted: bytes | None = None) -> bool:
        """Ends early, with True, once the text that it has printed matches `wanted`."""
        deadline = time.monotonic() + seconds
        while not (wanted and re.search(wanted, ESCAPES.sub(b" ", self.received))):
            if not select.select([self.master], [], [], max(0, deadline - time.monotonic()))[0]:
                return False
            self.received += os.read(self.master, 1 << 16)
        return True

    def expect(self, what: str, wanted: bytes) -> None:
        if not self.read_for(PATIENCE_SECONDS, wanted):
            raise Failed(f"the session never showed {what}: {ESCAPES.sub(b' ', self.received)[-600:]!r}")


def cpu_seconds(pid: int) -> float:
    """Of all its threads. The scheduler counts nanoseconds, where `stat` counts ticks of 10 ms."""
    return sum(int(task.read_text().split()[0]) for task in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def watch_fleet(rig: Rig, rtt_ms: int, broken: str) -> None:
    """It starts in one namespace, and the key for all of them is already typed."""
    environment, terminal = {**rig.environment(rtt_ms), "TERM": "xterm-256color"}, Terminal()
    rig.settle()
    os.write(terminal.master, b"A")
    started = time.perf_counter()
    streams = {"stdin": terminal.slave, "stdout": terminal.slave, "stderr": terminal.slave}
    child = subprocess.Popen([rig.options.binary], env=environment, start_new_session=True, **streams)
    try:
        terminal.expect("a row", rb"/r\d+\s+deployed")
        rig.keep(("session-rows", rtt_ms), Sample(time.perf_counter() - started))
        terminal.expect(f"the fault of {broken}", rb"service/" + broken.encode())
        rig.keep(("session-health", rtt_ms), Sample(time.perf_counter() - started))

        terminal.read_for(CALM_SECONDS)
        requests, cpu = rig.requests(), cpu_seconds(child.pid)
        terminal.read_for(IDLE_SECONDS)
        cpu = cpu_seconds(child.pid) - cpu
        if cpu < 0 or child.poll() is not None:
            raise Failed("the session ended while it was idle")
        rig.keep(("session-idle", rtt_ms), Sample(IDLE_SECONDS, high_water(child.pid), rig.requests() - requests, cpu))
        os.write(terminal.master, b"q")
        if child.wait(PATIENCE_SECONDS) != 0:
            raise Failed(f"the session exited {child.returncode}")
    finally:
        child.kill()
        child.wait()
        os.close(terminal.master)
        os.close(terminal.slave)
