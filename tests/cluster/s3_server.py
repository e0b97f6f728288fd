"""A real S3 server, SeaweedFS, in a pod. Tests reach it at its Service's cluster IP."""

import json
import secrets
import subprocess
from dataclasses import dataclass
from pathlib import Path

from tests.cluster.kube import CONTEXT, Namespace, make_pod_spec, wait_until
from tests.support.s3_server import (
    BUCKET,
    CREDENTIALS,
    IDENTITIES_JSON,
    build_server_arguments,
    find_weed,
    wait_for_bucket,
)

PORT = 8000
SECRET_NAME = "results"
_SELECTOR = {"app": "s3"}


@dataclass(frozen=True)
class S3Server:
    namespace: Namespace
    endpoint: str

    def create_location(self, task_namespace, credentials=CREDENTIALS):
        """Create a Secret in `task_namespace`, and return a spec's `s3` for an empty prefix."""
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": SECRET_NAME}}
        task_namespace.apply(secret | {"stringData": credentials})
        url = f"s3://{BUCKET}/{secrets.token_hex(2)}"
        return {"url": url, "endpoint": self.endpoint, "secretName": SECRET_NAME}

    def set_available(self, is_available):
        """Route the Service to the server or to no pod. The data is kept."""
        patch = {"spec": {"selector": _SELECTOR if is_available else {"app": "none"}}}
        self.namespace.run_kubectl("patch", "service", "s3", "-p", json.dumps(patch))


def deploy_s3_server(namespace):
    """Start the server. The test image lacks `weed`, a static program, so it is copied in."""
    weed_path = find_weed()
    arguments = [*build_server_arguments(".", "s3.json", {"s3.port": PORT}), "-s3.ip.bind=0.0.0.0"]
    script = 'printf %s "$0" > s3.json; until [ -x weed ]; do sleep 0.2; done; exec ./weed "$@"'
    pod = make_pod_spec(
        ["sh", "-c", script, IDENTITIES_JSON, *arguments], {"/tmp": {"emptyDir": {}}}
    )
    metadata = {"name": "s3", "labels": _SELECTOR}
    service_spec = {"selector": _SELECTOR, "ports": [{"port": PORT}]}
    namespace.apply(
        {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": service_spec}
    )
    wait_until(lambda: namespace.list_objects("serviceaccounts"), "the default ServiceAccount")
    namespace.apply({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod})
    namespace.run_kubectl("wait", "pod/s3", "--for=condition=Ready", "--timeout=120s")
    command = ["kubectl", "--context", CONTEXT, "-n", namespace.name, "exec", "-i", "s3", "--"]
    with Path(weed_path).open("rb") as program:
        subprocess.run(
            [*command, "sh", "-c", "cat > weed && chmod +x weed"], stdin=program, check=True
        )
    endpoint = f"http://{namespace.get('service', 's3')['spec']['clusterIP']}:{PORT}"
    wait_for_bucket(endpoint)
    return S3Server(namespace, endpoint)
