"""Times this plugin, Helm 3, Helm 4, kubectl and bare requests (the floors) in turn, and prints Markdown tables of the medians.

scenarios:
  deploy     create, change and delete the objects of tests/bench/wide, with each tool
  hooks      install a release that has only RBAC hooks, with each tool that runs hooks
  readiness  the time from an object turning ready to the end of the wait
  offline    `--help`, `plan`, and `lint` on 5 MB
  scale      `deploy` with ten times the objects
  crowd      `deploy` in a namespace that holds unrelated objects
  growth     the preview of a delete, and `lint` on a long plan, each at two sizes
  fleet      `list` and `doctor` on many releases
  session    the full-screen session on those releases: its first rows, and its cost when idle
  stack      install 12 charts in three layers, and run that again, against `helmfile sync`
  stack_scale  the same with 10 and with 100 charts, and with 100 whose values are templates
  checkpoints  an update with a snapshot, the downtime of a restore, and a proved copy against `cp -a`

`scale`, `crowd`, `fleet`, `session` and the stacks run at the longest round trip only. Exit status: 0 every target is met,
1 a target is missed, 2 a run failed or did not do its work.
"""

import argparse
from pathlib import Path

SCENARIOS = ["deploy", "hooks", "readiness", "offline", "scale", "crowd", "growth", "fleet", "session", "stack", "stack_scale", "checkpoints"]
TOOLS = ["plain", "chart", "helm3", "helm4", "kubectl", "floor", "dry-floor"]


def some_of(known: list[str]):
    def parse_list(text: str) -> list[str]:
        for word in set(text.split(",")) - set(known):
            raise argparse.ArgumentTypeError(f"{word!r} is not one of {','.join(known)}")
        return [word for word in known if word in text.split(",")]

    return parse_list


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("it must be at least 1")
    return int(text)


def round_trips(text: str) -> list[int]:
    return sorted({abs(int(word)) for word in text.split(",")})


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "tests/bench/run", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    add = parser.add_argument
    add("--binary", type=Path, help="the plugin to measure [default: build the release binary]")
    add("--repeats", type=positive, default=3, metavar="N", help="passes to take medians of [default: %(default)s]")
    add("--scenarios", type=some_of(SCENARIOS), default=SCENARIOS, metavar="A,B", help="[default: all]")
    add(
        "--tools",
        type=some_of(TOOLS),
        default=TOOLS,
        metavar="A,B",
        help=f"of {','.join(TOOLS)}; the first two are this plugin",
    )
    add(
        "--rtt-ms",
        type=round_trips,
        default=[0, 30],
        metavar="A,B",
        help="round trips; 0 uses no relay [default: 0,30]",
    )
    add("--services", type=positive, default=60, metavar="N", help="five objects each [default: %(default)s]")
    add("--hook-accounts", type=positive, default=10, metavar="N", help="three hooks each [default: %(default)s]")
    add("--unrelated", type=positive, default=5000, metavar="N", help="objects, for crowd [default: %(default)s]")
    add("--releases", type=positive, default=200, metavar="N", help="for fleet and session [default: %(default)s]")
    add(
        "--settle",
        type=float,
        default=20,
        metavar="SECONDS",
        help="longest wait for a quiet cluster [default: %(default)s]",
    )
    return parser.parse_args()


if __name__ == "__main__":
    parse()
