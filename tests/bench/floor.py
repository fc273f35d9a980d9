"""The least that a deploy can cost: one bare request for each object, with no read, check, lock, record or wait."""

import http.client
import json
import subprocess
import threading
import time
import urllib.parse
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from api import Failed, collection
from process import Sample
from rig import Rig

IN_FLIGHT = 32
Manifest = dict[str, Any]


def read(path: Path, environment: dict[str, str]) -> list[Manifest]:
    """Python has no YAML parser of its own, so kubectl converts the file. That is not timed."""
    convert = ["kubectl", "apply", "--dry-run=client", "--validate=false", "--output=json", "--filename", str(path)]
    items = json.loads(subprocess.check_output(convert, env=environment))["items"]
    return [{**item, "metadata": {"name": item["metadata"]["name"]}} for item in items]


def send_all(rig: Rig, operation: str, namespace: str, manifests: list[Manifest], rtt_ms: int, previews: bool) -> Sample:
    """The time includes opening the connections. If it `previews`, each apply has its dry run before the first write."""
    config = json.loads(Path(rig.environment(rtt_ms)["HOME"], ".kube/config").read_text())
    port, threads = urllib.parse.urlsplit(config["clusters"][0]["cluster"]["server"]).port, threading.local()
    headers = {"Authorization": f"Bearer {rig.token}", "Content-Type": "application/apply-patch+yaml"}

    def send(manifest: Manifest, query: str) -> None:
        if not hasattr(threads, "connection"):
            threads.connection = http.client.HTTPSConnection("127.0.0.1", port, context=rig.api.anonymous_tls)
        path = f"{collection(namespace, manifest['kind'].lower() + 's')}/{manifest['metadata']['name']}"
        if operation == "delete":
            threads.connection.request("DELETE", path, headers=headers)
        else:
            threads.connection.request("PATCH", f"{path}?{query}", json.dumps(manifest).encode(), headers)
        reply = threads.connection.getresponse()
        text = reply.read()
        if reply.status >= 300:
            raise Failed(f"{operation} {path}: {reply.status} {text[:300]!r}")

    dry_runs = ["fieldManager=floor&dryRun=All"] if previews and operation != "delete" else []
    rounds = [*dry_runs, "fieldManager=floor"]
    rig.settle()
    started = time.perf_counter()
    with ThreadPoolExecutor(IN_FLIGHT) as pool:
        for query in rounds:
            list(pool.map(send, manifests, [query] * len(manifests)))
    return Sample(time.perf_counter() - started, requests=len(manifests) * len(rounds))
