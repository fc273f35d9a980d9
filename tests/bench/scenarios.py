"""One function a scenario. Each takes one sample of its figures, and checks that the work was done."""

import base64
import json
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache, partial

import floor
from api import Failed, collection
from checkpoints import checkpoints
from growth import growth
from process import Sample, measure
from rendering import rendering
from rig import HERE, RESOURCES, Rig
from session import watch_fleet
from stacks import TOOLS as STACK_TOOLS
from stacks import stack, stack_scale
from tools import FLOORS, OPERATIONS, OURS, Release, command, rendered

HOOK_RESOURCES = ["serviceaccounts", "roles", "rolebindings"]
LINT_BYTES = 5_000_000
# Commands that take milliseconds are run this often in each pass.
QUICK_RUNS = 9


def expect(what: str, found, wanted) -> None:
    if found != wanted:
        raise Failed(f"{what}: expected {wanted}, found {found}")


def check_objects(rig: Rig, release: Release, operation: str, _output: str) -> None:
    def is_done(resource: str, item: dict) -> bool:
        if operation == "delete" or resource not in ("configmaps", "secrets"):
            return True
        value = item["data"].get("revision") or base64.b64decode(item["data"]["token"]).decode()
        return value.startswith(operation)

    for resource in RESOURCES:
        ours = [
            item
            for item in rig.api.items(release.namespace, resource)
            if re.fullmatch(r"s\d+", item["metadata"]["name"])
        ]
        done = sum(is_done(resource, item) for item in ours)
        expect(f"{resource} after {operation}", done, 0 if operation == "delete" else release.services)


def cycle(rig: Rig, scenario: str, tool: str, rtt_ms: int, release: Release) -> None:
    # kubectl keeps no record of what to delete.
    for operation in OPERATIONS[:2] if tool == "kubectl" else OPERATIONS:
        key = (scenario, tool, operation, rtt_ms)
        check = partial(check_objects, rig, release, operation)
        if tool in FLOORS:
            manifests = floor.read(rendered(rig, release, operation), rig.environment(0))
            sample = floor.send_all(rig, operation, release.namespace, manifests, rtt_ms, tool == "dry-floor")
            check("")
            rig.keep(key, sample)
        else:
            rig.time(key, command(rig, tool, operation, release), rtt_ms, check)
    if tool == "kubectl":
        rig.empty(release.namespace)


def deploy(rig: Rig, tool: str, rtt_ms: int) -> None:
    cycle(rig, "deploy", tool, rtt_ms, Release(rig.namespace(), rig.options.services))


def scale(rig: Rig, tool: str, rtt_ms: int) -> None:
    cycle(rig, "scale", tool, rtt_ms, Release(rig.namespace(), rig.options.services * 10))


def crowd(rig: Rig, tool: str, rtt_ms: int) -> None:
    namespace, resources = rig.namespace(), ["configmaps", "secrets"]

    def create(number: int) -> None:
        # The name sorts before the release's own, so the first page of a list holds none of those.
        body = {"metadata": {"name": f"other-{number}"}, "data": {"key": "YWJj" * 64}}
        rig.api.text("POST", collection(namespace, resources[number % 2]), body)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(create, range(rig.options.unrelated)))
    cycle(rig, "crowd", tool, rtt_ms, Release(namespace, rig.options.services))
    rig.empty(namespace)


def hooks(rig: Rig, tool: str, rtt_ms: int) -> None:
    release = Release(rig.namespace(), services=0, hook_accounts=rig.options.hook_accounts)
    rig.settle()
    before, wanted = rig.api.revision(), release.hook_accounts

    def check(_output: str) -> None:
        for resource in HOOK_RESOURCES:
            expect(f"{resource} created", rig.api.created_since(before, release.namespace, resource, wanted), wanted)
            names = [item["metadata"]["name"] for item in rig.api.items(release.namespace, resource)]
            expect(f"{resource} left", [name for name in names if name.startswith("hook")], [])

    rig.time(("deploy", tool, "hooks", rtt_ms), command(rig, tool, "create", release), rtt_ms, check)
    rig.empty(release.namespace)


def readiness(rig: Rig, _tool: str, rtt_ms: int) -> None:
    """A load balancer has no provider here, so the benchmark chooses the moment at which it turns ready."""
    namespace, path = rig.namespace(), rig.folder / "balancer.json"
    for number in range(3):
        name = f"balancer-{number}"
        spec = {"type": "LoadBalancer", "allocateLoadBalancerNodePorts": False, "ports": [{"port": 80}]}
        path.write_text(json.dumps({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec}))
        run = [
            rig.options.binary,
            "run",
            "init",
            "-f",
            path,
            "--release",
            name,
            "-n",
            namespace,
            "--timeout=1m",
            "-o",
            "json",
        ]
        with subprocess.Popen(
            run, env=rig.environment(rtt_ms), stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
        ) as child:
            events = map(json.loads, child.stdout)
            expect("a wait", any(event["event"] == "waiting" for event in events), True)
            rig.settle()
            # Different pauses keep a tool that polls from being in step with the change.
            time.sleep(number * 0.09)
            started = time.perf_counter()
            ready = {"status": {"loadBalancer": {"ingress": [{"hostname": "localhost"}]}}}
            rig.api.text("PATCH", f"{collection(namespace, 'services')}/{name}/status", ready)
            expect("the end of the wait", any(event["event"] == "step-finished" for event in events), True)
            seconds = time.perf_counter() - started
            child.stdout.read()
        expect("the exit status", child.returncode, 0)
        rig.keep(("readiness", rtt_ms), Sample(seconds))
    rig.empty(namespace)


def offline(rig: Rig, _tool: str, _rtt_ms: int) -> None:
    rig.settle()
    environment, plan = rig.environment(0), ["plan", "-f", HERE.parent.parent / "examples/postgresql"]
    for name, arguments, word in [("help", ["--help"], "Usage:"), ("plan", plan, "protect-volume")]:
        for _ in range(QUICK_RUNS):
            sample, output = measure([rig.options.binary, *arguments], environment)
            expect(f"`{word}` in the output of {name}", word in output, True)
            rig.samples[(name,)].append(sample)

    small = Release("default", 100)
    large = rendered(
        rig, replace(small, services=LINT_BYTES * 100 // rendered(rig, small, "create").stat().st_size + 1), "create"
    )
    usual = rig.folder / "usual.yaml"
    usual.write_text(rendering(LINT_BYTES))
    for name, path in [("lint", usual), ("lint-dense", large)]:
        with path.open("a") as file:
            file.write("---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: s0}}\n")
        command_line = [rig.options.binary, "lint", "-f", path, "--release", "wide", "-o", "json"]
        sample, output = measure(command_line, environment, (0, 1))
        rules = [finding["rule"] for finding in json.loads(output)]
        expect("the planted fault is found", "duplicate-object" in rules, True)
        rig.keep((name,), sample)


@cache
def installed_fleet(rig: Rig) -> set[tuple[str, str]]:
    """Releases of five objects, twenty to a namespace; half in our records and half in Helm's."""
    namespaces = [rig.namespace() for _ in range(0, rig.options.releases, 20)]
    chart = rig.folder / "fleet"
    (chart / "templates").mkdir(parents=True)
    (chart / "Chart.yaml").write_text("{apiVersion: v2, name: fleet, version: 1.0.0}")
    objects = rendered(rig, Release("default", 1), "create").read_text()
    (chart / "templates/all.yaml").write_text(re.sub(r"\bs0\b", '"{{ .Release.Name }}"', objects))

    def install(number: int) -> tuple[str, str]:
        namespace, name, manifests = namespaces[number // 20], f"r{number}", rig.folder / f"r{number}.yaml"
        manifests.write_text(re.sub(r"\bs0\b", name, objects))
        source = chart if number % 2 else manifests
        measure(
            [rig.options.binary, "run", "init", "-f", source, "--release", name, "-n", namespace, "--wait=none"],
            rig.environment(0),
        )
        return namespace, name

    with ThreadPoolExecutor(4) as pool:
        releases = list(pool.map(install, range(rig.options.releases)))
    # For `doctor` to find.
    rig.api.text("DELETE", f"{collection(releases[-1][0], 'services')}/{releases[-1][1]}")
    return set(releases)


def fleet(rig: Rig, _tool: str, rtt_ms: int) -> None:
    releases, missing = installed_fleet(rig), f"Service/r{rig.options.releases - 1}"

    def check_list(output: str) -> None:
        listed = {(row["namespace"], row["name"]) for row in json.loads(output) if row["status"] == "deployed"}
        expect("releases left out", releases - listed, set())

    def check_doctor(output: str) -> None:
        expect(f"a finding on {missing}", any(missing in finding["objects"] for finding in json.loads(output)), True)

    rig.time(("list", rtt_ms), [rig.options.binary, "list", "-A", "-o", "json"], rtt_ms, check_list)
    rig.time(("doctor", rtt_ms), [rig.options.binary, "doctor", "-A", "-o", "json"], rtt_ms, check_doctor, (0, 1))


def session(rig: Rig, _tool: str, rtt_ms: int) -> None:
    installed_fleet(rig)
    watch_fleet(rig, rtt_ms, f"r{rig.options.releases - 1}")


def turns(options) -> list[tuple]:
    """Each scenario with its tool and round trip. Tools take turns, so that a drift in the machine's speed hits all alike."""
    chosen, far = options.scenarios, options.rtt_ms[-1]
    each = [
        (scenario, tool, rtt_ms) for scenario in (deploy, hooks) for rtt_ms in options.rtt_ms for tool in options.tools
    ]
    each = [turn for turn in each if turn[0] != hooks or turn[1] not in ("kubectl", *FLOORS)]
    each += [(readiness, OURS[0], rtt_ms) for rtt_ms in options.rtt_ms]
    each += [(checkpoints, OURS[0], 0), (offline, OURS[0], 0), (crowd, OURS[0], far), (scale, OURS[0], far)]
    each += [(stack, tool, far) for tool in STACK_TOOLS] + [(stack_scale, STACK_TOOLS[0], far)]
    each = [turn for turn in each if turn[0].__name__ in chosen]
    baseline = (deploy, OURS[0], far)
    if {"scale", "crowd"} & set(chosen) and baseline not in each:
        each.insert(0, baseline)
    # These leave their objects in the cluster, so they come after every pass of the others.
    last = [(fleet, OURS[0], far), (session, OURS[0], far), (growth, OURS[0], 0)]
    last = [turn for turn in last if turn[0].__name__ in chosen]
    return each * options.repeats + [turn for turn in last for _ in range(options.repeats)]
