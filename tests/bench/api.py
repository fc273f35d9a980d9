"""The benchmark's own calls to the API server. They take no relay and are never counted."""

import base64
import http.client
import json
import ssl
import subprocess
import threading
import urllib.parse


class Failed(Exception):
    """A run failed or did not do its work, so its time means nothing."""


PREFIXES = {
    "deployments": "/apis/apps/v1",
    "roles": "/apis/rbac.authorization.k8s.io/v1",
    "rolebindings": "/apis/rbac.authorization.k8s.io/v1",
}


def collection(namespace: str, resource: str) -> str:
    return f"{PREFIXES.get(resource, '/api/v1')}/namespaces/{namespace}/{resource}"


class Api:
    def __init__(self, kubeconfig: str, folder):
        view = ["kubectl", "config", "view", "--minify", "--flatten", "--output=json", "--kubeconfig", kubeconfig]
        config = json.loads(subprocess.check_output(view))
        self.cluster, self.user = config["clusters"][0]["cluster"], config["users"][0]["user"]
        server = urllib.parse.urlsplit(self.cluster["server"])
        if server.hostname != "127.0.0.1":
            raise Failed(f"the cluster at {server.netloc} is not on 127.0.0.1, which the relay needs")
        self.port = server.port
        authority = base64.b64decode(self.cluster["certificate-authority-data"]).decode()
        self.tls, self.anonymous_tls = (ssl.create_default_context(cadata=authority) for _ in range(2))
        if "client-key-data" in self.user:
            identity = folder / "admin.pem"
            identity.write_bytes(
                b"\n".join(base64.b64decode(self.user[f"client-{part}-data"]) for part in ("certificate", "key"))
            )
            self.tls.load_cert_chain(identity)
        self.threads = threading.local()

    def connect(self) -> http.client.HTTPSConnection:
        return http.client.HTTPSConnection("127.0.0.1", self.port, context=self.tls, timeout=120)

    def open(self, connection, method: str, path: str, body=None) -> http.client.HTTPResponse:
        headers = {"Content-Type": "application/merge-patch+json" if method == "PATCH" else "application/json"}
        if "token" in self.user:
            headers["Authorization"] = f"Bearer {self.user['token']}"
        connection.request(method, path, None if body is None else json.dumps(body), headers)
        reply = connection.getresponse()
        if reply.status >= 300:
            raise Failed(f"{method} {path}: {reply.status} {reply.read().decode()[:300]}")
        return reply

    def text(self, method: str, path: str, body=None) -> str:
        if not hasattr(self.threads, "connection"):
            self.threads.connection = self.connect()
        try:
            return self.open(self.threads.connection, method, path, body).read().decode()
        except (ConnectionError, ssl.SSLEOFError, http.client.ImproperConnectionState):
            # The server closes a connection that has been idle, and Ctrl-C leaves one half read.
            self.threads.connection = self.connect()
            return self.open(self.threads.connection, method, path, body).read().decode()

    def call(self, method: str, path: str, body=None) -> dict:
        return json.loads(self.text(method, path, body))

    def items(self, namespace: str, resource: str) -> list[dict]:
        return self.call("GET", collection(namespace, resource))["items"]

    def revision(self) -> int:
        """Grows by one with every write to the cluster."""
        return int(self.call("GET", "/api/v1/namespaces?limit=1")["metadata"]["resourceVersion"])

    def created_since(self, revision: int, namespace: str, resource: str, expected: int) -> int:
        """How many objects were created after `revision`, though they may be gone again."""
        path = f"{collection(namespace, resource)}?watch=true&timeoutSeconds=3&resourceVersion={revision}"
        connection, created = self.connect(), 0
        for line in self.open(connection, "GET", path):
            created += json.loads(line)["type"] == "ADDED"
            if created == expected:
                break
        connection.close()
        return created
