"""Runs a real Prometheus that scrapes one address."""

import json
import socket
import subprocess
from contextlib import contextmanager

import httpx

from tests.cluster.kube import wait_until


@contextmanager
def run_prometheus(directory, scrape_address):
    """Yield a function that returns the samples of an instant query."""
    job = {
        "job_name": "benchtask",
        "honor_labels": True,
        "scrape_interval": "1s",
        "static_configs": [{"targets": [scrape_address]}],
    }
    config_path = directory / "prometheus.yaml"
    config_path.write_text(json.dumps({"scrape_configs": [job]}))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"127.0.0.1:{listener.getsockname()[1]}"
    command = [
        "prometheus",
        f"--config.file={config_path}",
        f"--storage.tsdb.path={directory / 'data'}",
        f"--web.listen-address={address}",
    ]
    with (
        subprocess.Popen(command) as process,
        httpx.Client(base_url=f"http://{address}", trust_env=False) as client,
    ):

        def is_ready():
            try:
                return client.get("/-/ready").is_success
            except httpx.TransportError:
                return False

        def run_query(expression):
            response = client.get("/api/v1/query", params={"query": expression})
            return response.raise_for_status().json()["data"]["result"]

        try:
            wait_until(is_ready, "Prometheus to start")
            yield run_query
        finally:
            process.terminate()
