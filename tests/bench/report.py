"""The figures as Markdown, and how they stand against the targets."""

import operator
import statistics
from dataclasses import dataclass

import stacks
from checkpoints import CONTENTS
from growth import DATABASES, STEPS
from session import IDLE_SECONDS
from tools import HELMS, OPERATIONS, OURS, TITLES

COMPARISONS = {"at least": operator.ge, "over": operator.gt, "at most": operator.le, "under": operator.lt}
# The round trip for which the ratios are set.
FAR_MS = 30


@dataclass
class Target:
    what: str
    figure: float | None
    comparison: str
    limit: float
    unit: str

    def is_met(self) -> bool:
        return COMPARISONS[self.comparison](self.figure, self.limit)

    def row(self) -> list[str]:
        verdict = "met" if self.is_met() else "**missed**"
        return [self.what, f"{self.figure:.2f}{self.unit}", f"{self.comparison} {self.limit:g}{self.unit}", verdict]


def table(title: str, head: list[str], rows: list[list[str]]) -> str:
    lines = ["| " + " | ".join(row) + " |" for row in [head, ["---"] * len(head), *rows]]
    return "\n".join([f"### {title}", "", *lines, "", ""]) if rows else ""


def ratio(above: float | None, below: float | None) -> float | None:
    return above / below if above and below else None


class Report:
    def __init__(self, options, samples):
        self.options, self.samples = options, samples
        self.objects, self.far = options.services * 5, options.rtt_ms[-1]

    def median(self, *key, of: str = "seconds") -> float | None:
        samples = self.samples.get(key)
        return statistics.median(getattr(sample, of) for sample in samples) if samples else None

    def cells(self, *key) -> list[str]:
        seconds, requests, megabytes = (self.median(*key, of=field) for field in ("seconds", "requests", "megabytes"))
        if seconds is None:
            return ["", "", ""]
        return [
            f"{seconds:.{2 if seconds >= 0.1 else 3}f}",
            f"{requests:.0f}" if requests else "",
            f"{megabytes:.0f}" if megabytes else "",
        ]

    def comparison(self, rtt_ms: int) -> str:
        head = ["seconds (requests, peak MB)", f"create {self.objects} objects", "change them", "delete them"]
        rows = []
        for tool, title in TITLES.items():
            cells = [self.cells("deploy", tool, operation, rtt_ms) for operation in [*OPERATIONS, "hooks"]]
            if any(cell[0] for cell in cells):
                rows.append([title, *(cell[0] and f"{cell[0]} ({', '.join(filter(None, cell[1:]))})" for cell in cells)])
        return table(f"At a round trip of {rtt_ms} ms", [*head, f"{self.options.hook_accounts * 3} RBAC hooks"], rows)

    def alone(self) -> str:
        options, at = self.options, f"at {self.far} ms"
        keys = {
            **{
                f"{operation} {self.objects * 10} objects, {at}": ("scale", "plain", operation, self.far)
                for operation in OPERATIONS
            },
            **{
                f"{operation} beside {options.unrelated} unrelated objects, {at}": (
                    "crowd",
                    "plain",
                    operation,
                    self.far,
                )
                for operation in OPERATIONS
            },
            **{f"`{name}` on {options.releases} releases, {at}": (name, self.far) for name in ("list", "doctor")},
            f"the session's first rows, of {options.releases} releases, {at}": ("session-rows", self.far),
            f"the session's verdicts on them, {at}": ("session-health", self.far),
            "the session, left idle": ("session-idle", self.far),
            **{f"readiness noticed, at {rtt_ms} ms": ("readiness", rtt_ms) for rtt_ms in options.rtt_ms},
            **{f"preview of a purge of {size} databases": ("preview", str(size)) for size in DATABASES},
            **{f"`lint` on a plan of {size} steps": ("lint-steps", str(size)) for size in STEPS},
            "an update of a release with one PVC": ("update", "plain"),
            "the same with a snapshot, the driver's time included": ("update", "snapshot"),
            "a restore from it, between the last pod's end and the next one's creation": ("restore-downtime",),
            **{f"`cp -a` of {what} in a pod": ("copy", "cp", what) for what in CONTENTS},
            **{f"a proved copy of {what}": ("copy", "proved", what) for what in CONTENTS},
            "`lint` on 5 MB of 2 KB objects": ("lint",),
            "`lint` on 5 MB of 190-byte objects": ("lint-dense",),
        }
        rows = [[what, *self.cells(*key)] for what, key in keys.items() if self.median(*key)]
        rows += [
            [what, self.cells(name)[0], "", ""]
            for what, name in [("`plan`", "plan"), ("`--help`", "help")]
            if self.median(name)
        ]
        return table("This plugin alone", ["", "seconds", "requests", "peak MB"], rows)

    def speedup(
        self, ours: str, operation: str, peers: list[str], rtt_ms: int, comparison: str, limit: float
    ) -> Target:
        times = [self.median("deploy", peer, operation, rtt_ms) for peer in peers]
        figure = ratio(min(times) if all(times) else None, self.median("deploy", ours, operation, rtt_ms))
        peer = "the faster Helm" if peers == HELMS else TITLES[peers[0]]
        source = "manifests" if ours == "plain" else "chart"
        return Target(f"{source}: {operation}, speed against {peer} at {rtt_ms} ms", figure, comparison, limit, "x")

    def above_floor(self, operation: str, limit: float) -> Target:
        figure = ratio(*(self.median("deploy", tool, operation, FAR_MS) for tool in ("plain", "floor")))
        return Target(f"manifests: {operation}, time against the floor at {FAR_MS} ms", figure, "at most", limit, "x")

    def growth(self, scenario: str, what: str, operation: str, field: str, limit: float) -> Target:
        figure = ratio(*(self.median(name, "plain", operation, self.far, of=field) for name in (scenario, "deploy")))
        return Target(
            f"{operation} {what}: {'time' if field == 'seconds' else 'memory'}", figure, "at most", limit, "x"
        )

    def linearity(self, what: str, name: str, sizes: tuple[int, int]) -> list[Target]:
        def tenfold(field: str) -> float | None:
            return ratio(*(self.median(name, str(size), of=field) for size in reversed(sizes)))

        costs = [("CPU", "cpu_seconds"), ("memory", "megabytes")]
        return [Target(f"{sizes[1]} {what} against {sizes[0]}: {cost}", tenfold(field), "at most", 12, "x") for cost, field in costs]

    def stacks(self) -> str:
        sizes = [(tool, stacks.RELEASES) for tool in stacks.TOOLS] + [(stacks.TOOLS[0], size) for size in stacks.SIZES]
        sizes.append((stacks.TEMPLATED, stacks.SIZES[-1]))
        rows = []
        for tool, size in sizes:
            cells = [self.cells("stack", tool, run, str(size), self.far) for run in stacks.RUNS]
            if any(cell[0] for cell in cells):
                rows.append([f"{tool}, {size} charts", *("{} ({}, {})".format(*cell) for cell in cells)])
        return table(f"Stacks, at {self.far} ms", ["seconds (requests, peak MB)", *stacks.RUNS.values()], rows)

    def stack_targets(self) -> list[Target]:
        (ours, peer), (few, many), targets = stacks.TOOLS, stacks.SIZES, []
        for run, title in stacks.RUNS.items():
            speed = ratio(*(self.median("stack", tool, run, str(stacks.RELEASES), FAR_MS) for tool in (peer, ours)))
            targets.append(Target(f"stack: {title}, speed against {peer} at {FAR_MS} ms", speed, "at least", 3, "x"))
            templated = ratio(*(self.median("stack", tool, run, str(many), self.far) for tool in (stacks.TEMPLATED, ours)))
            targets.append(Target(f"stack: {title}, {many} releases with templates against none", templated, "at most", 1.1, "x"))
            for cost, field in [("time", "seconds"), ("memory", "megabytes")]:
                tenfold = ratio(*(self.median("stack", ours, run, str(size), self.far, of=field) for size in (many, few)))
                targets.append(Target(f"stack: {title}, {many} releases against {few}: {cost}", tenfold, "at most", 12, "x"))
        return targets

    def checkpoint_targets(self) -> list[Target]:
        plain, snapshot = (self.median("update", kind) for kind in ("plain", "snapshot"))
        keys = [key for key in self.samples if key[0] in ("update", "restore-downtime", "copy")]
        peak = max((self.median(*key, of="megabytes") for key in keys), default=None)
        targets = [
            Target("what a snapshot adds to an update", snapshot and snapshot - plain, "under", 5, " s"),
            Target("the plugin's share of a restore's downtime", self.median("restore-downtime"), "under", 10, " s"),
            Target("our highest peak memory with checkpoints", peak, "under", 40, " MB"),
        ]
        for what in CONTENTS:
            slowdown = ratio(*(self.median("copy", kind, what) for kind in ("proved", "cp")))
            targets.append(Target(f"a proved copy of {what}, against `cp -a`", slowdown, "at most", 3, "x"))
        return targets

    def targets(self) -> list[Target]:
        def milliseconds(*key) -> float | None:
            return ratio(self.median(*key), 0.001)

        peaks = [self.median(*key, of="megabytes") for key in self.samples if key[0] == "deploy" and key[1] in OURS]
        tenfold, crowded = (
            f"{self.objects * 10} objects against {self.objects}",
            f"with {self.options.unrelated} unrelated objects against none",
        )
        busy, polls = (self.median("session-idle", self.far, of=field) for field in ("cpu_seconds", "requests"))
        targets = [
            *(self.above_floor(operation, limit) for operation, limit in zip(OPERATIONS, (2.0, 1.5, 1.3))),
            self.speedup("plain", "create", ["kubectl"], FAR_MS, "at least", 6),
            self.speedup("plain", "change", ["kubectl"], FAR_MS, "at least", 6),
            self.speedup("plain", "delete", ["helm4"], FAR_MS, "at least", 1),
            self.speedup("plain", "hooks", HELMS, FAR_MS, "at least", 6),
            self.speedup("chart", "create", HELMS, FAR_MS, "at least", 1.5),
            self.speedup("chart", "change", HELMS, FAR_MS, "at least", 4),
            *(
                self.speedup(ours, operation, HELMS, 0, "over", 1)
                for ours in OURS
                for operation in [*OPERATIONS, "hooks"]
            ),
            Target(f"our highest peak memory, {self.objects} objects", max(peaks, default=None), "at most", 28, " MB"),
            *(
                Target(f"readiness noticed at {rtt} ms", milliseconds("readiness", rtt), "under", 100, " ms")
                for rtt in self.options.rtt_ms
            ),
            Target("`plan`", milliseconds("plan"), "under", 20, " ms"),
            Target("`--help`", milliseconds("help"), "under", 20, " ms"),
            Target("`lint` on 5 MB of 2 KB objects", self.median("lint"), "under", 1, " s"),
            *(
                self.growth("scale", tenfold, operation, field, 12)
                for field in ("seconds", "megabytes")
                for operation in OPERATIONS
            ),
            *self.linearity("databases previewed", "preview", DATABASES),
            *self.stack_targets(),
            *self.checkpoint_targets(),
            *self.linearity("steps linted", "lint-steps", STEPS),
            *(self.growth("crowd", crowded, operation, "seconds", 2) for operation in OPERATIONS),
            *(
                Target(f"`{name}` on {self.options.releases} releases", self.median(name, self.far), "under", 3, " s")
                for name in ("list", "doctor")
            ),
            Target("`doctor`'s memory on them", self.median("doctor", self.far, of="megabytes"), "under", 60, " MB"),
            Target("the session's first rows", self.median("session-rows", self.far), "under", 1, " s"),
            Target("the idle session's share of a core", busy and 100 * busy / IDLE_SECONDS, "under", 2, "%"),
            Target(f"the idle session's requests in {IDLE_SECONDS} s", polls, "at most", 0, ""),
        ]
        return [target for target in targets if target.figure is not None]

    def markdown(self) -> str:
        targets = table("Targets", ["", "measured", "target", ""], [target.row() for target in self.targets()])
        return "".join([*map(self.comparison, self.options.rtt_ms), self.alone(), self.stacks(), targets])
